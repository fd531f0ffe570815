/* Neighbourhood collectives. */
#include "faults.h"

static int sources_of(MPI_Comm comm) {
    int count = 0;
    switch (topology_of(comm)) {
    case MPI_CART:
        PMPI_Cartdim_get(comm, &count);
        return 2 * count;
    case MPI_GRAPH:
        PMPI_Graph_neighbors_count(comm, rank_in(comm), &count);
        break;
    case MPI_DIST_GRAPH:
        PMPI_Dist_graph_neighbors_count(comm, &count, &(int){0}, &(int){0});
    }
    return count;
}

/* The two neighbours in a Cartesian communicator's first dimension. */
static bool first_neighbours(MPI_Comm comm, int *below, int *above) {
    return topology_of(comm) == MPI_CART && sources_of(comm) > 0 &&
           PMPI_Cart_shift(comm, 0, 1, below, above) == MPI_SUCCESS;
}

static int wrap_neighbor_allgather(struct call *call, EVEN_PARAMETERS, MPI_Comm comm) {
    int below, above;
    if (ON(neighbor_allgather_writes_edge) && first_neighbours(comm, &below, &above) &&
        below == MPI_PROC_NULL)
        flip(call, element(recv, recv_count - 1, recv_type));
    if (ON(ineighbor_allgather_graph_loses_last) && call->form == NONBLOCKING &&
        topology_of(comm) == MPI_GRAPH)
        lose(call, element(recv, sources_of(comm) * recv_count - 1, recv_type));
    return RUN_COLLECTIVE(call, Neighbor_allgather, neighbor_allgather, EVEN_ARGUMENTS, comm);
}
COLLECTIVE(Neighbor_allgather, neighbor_allgather, (EVEN_PARAMETERS, MPI_Comm comm),
           (EVEN_ARGUMENTS, comm))

static int wrap_neighbor_allgatherv(struct call *call, GATHERV_PARAMETERS, MPI_Comm comm) {
    if (ON(neighbor_allgatherv_descending_loses) && is_descending(sources_of(comm), displs))
        lose(call, block_end(recv, recv_counts[0], displs[0], recv_type));
    return RUN_COLLECTIVE(call, Neighbor_allgatherv, neighbor_allgatherv, GATHERV_ARGUMENTS, comm);
}
COLLECTIVE(Neighbor_allgatherv, neighbor_allgatherv, (GATHERV_PARAMETERS, MPI_Comm comm),
           (GATHERV_ARGUMENTS, comm))

static int wrap_neighbor_alltoall(struct call *call, EVEN_PARAMETERS, MPI_Comm comm) {
    int below, above;
    if (ON(neighbor_alltoall_same_peer_swaps) && call->form == BLOCKING &&
        first_neighbours(comm, &below, &above) && below == above && below != MPI_PROC_NULL)
        swap(call, element(recv, recv_count - 1, recv_type),
             element(recv, 2 * recv_count - 1, recv_type));
    return RUN_COLLECTIVE(call, Neighbor_alltoall, neighbor_alltoall, EVEN_ARGUMENTS, comm);
}
COLLECTIVE(Neighbor_alltoall, neighbor_alltoall, (EVEN_PARAMETERS, MPI_Comm comm),
           (EVEN_ARGUMENTS, comm))

static int wrap_neighbor_alltoallv(struct call *call, ALLTOALLV_PARAMETERS, MPI_Comm comm) {
    if (ON(neighbor_alltoallv_uses_outdegree) && topology_of(comm) == MPI_DIST_GRAPH) {
        int in, out;
        PMPI_Dist_graph_neighbors_count(comm, &in, &out, &(int){0});
        if (in > out) lose(call, block_end(recv, recv_counts[out], recv_displs[out], recv_type));
    }
    return RUN_COLLECTIVE(call, Neighbor_alltoallv, neighbor_alltoallv, ALLTOALLV_ARGUMENTS, comm);
}
COLLECTIVE(Neighbor_alltoallv, neighbor_alltoallv, (ALLTOALLV_PARAMETERS, MPI_Comm comm),
           (ALLTOALLV_ARGUMENTS, comm))

static int wrap_neighbor_alltoallw(struct call *call, ALLTOALLW_PARAMETERS(MPI_Aint),
                                   MPI_Comm comm) {
    if (ON(neighbor_alltoallw_init_stale) && call->form == PERSISTENT && sources_of(comm) > 0) {
        lose(call, block_end((char *)recv + recv_displs[0], recv_counts[0], 0, recv_types[0]));
        call->damage.spared_starts = 1;
    }
    return RUN_COLLECTIVE(call, Neighbor_alltoallw, neighbor_alltoallw, ALLTOALLW_ARGUMENTS, comm);
}
COLLECTIVE(Neighbor_alltoallw, neighbor_alltoallw, (ALLTOALLW_PARAMETERS(MPI_Aint), MPI_Comm comm),
           (ALLTOALLW_ARGUMENTS, comm))
