/* Cartesian and graph topologies. */
#include "faults.h"

static void reverse(int count, int values[]) {
    for (int i = 0; i < count / 2; i++) {
        int kept = values[i];
        values[i] = values[count - 1 - i];
        values[count - 1 - i] = kept;
    }
}

int MPI_Dims_create(int nodes, int count, int dims[]) {
    bool all_free = true;
    for (int i = 0; i < count; i++) all_free &= dims[i] == 0;
    int error = PMPI_Dims_create(nodes, count, dims);
    if (FIRES(dims_create_3d_ascends, count == 3 && all_free && is_descending(count, dims)))
        reverse(count, dims);
    return error;
}

int MPI_Cart_shift(MPI_Comm comm, int direction, int disp, int *source, int *dest) {
    if (FIRES(cart_shift_goes_one_step, abs(disp) > 1)) disp /= abs(disp);
    if (FIRES(cart_shift_back_goes_forward, disp < 0 && direction > 0)) disp = -disp;
    return PMPI_Cart_shift(comm, direction, disp, source, dest);
}

int MPI_Cart_rank(MPI_Comm comm, const int coords[], int *rank) {
    int count = 0, error = PMPI_Cart_rank(comm, coords, rank);
    if (ON(cart_rank_negative_is_proc_null)) PMPI_Cartdim_get(comm, &count);
    for (int i = 0; i < count; i++)
        if (FIRES(cart_rank_negative_is_proc_null, coords[i] < 0)) *rank = MPI_PROC_NULL;
    return error;
}

int MPI_Cart_coords(MPI_Comm comm, int rank, int count, int coords[]) {
    int error = PMPI_Cart_coords(comm, rank, count, coords);
    if (FIRES(cart_coords_3d_reversed, count == 3 && coords[0] != coords[2])) reverse(count, coords);
    return error;
}

int MPI_Cart_get(MPI_Comm comm, int count, int dims[], int periods[], int coords[]) {
    int error = PMPI_Cart_get(comm, count, dims, periods, coords);
    if (FIRES(cart_get_repeats_first_period, count > 1 && periods[1] != periods[0]))
        periods[1] = periods[0];
    return error;
}

int MPI_Cart_sub(MPI_Comm old, const int keep[], MPI_Comm *comm) {
    int error = PMPI_Cart_sub(old, keep, comm);
    if (!ON(cart_sub_forgets_periods) || error != MPI_SUCCESS) return error;
    int count, dim, period, coord;
    PMPI_Cartdim_get(*comm, &count);
    if (count != 1) return error;
    PMPI_Cart_get(*comm, 1, &dim, &period, &coord);
    if (period && log_firing()) {
        MPI_Comm right = *comm;
        PMPI_Cart_create(right, 1, &dim, &(int){0}, false, comm);
        PMPI_Comm_free(&right);
    }
    return error;
}

int MPI_Graph_neighbors(MPI_Comm comm, int rank, int room, int neighbours[]) {
    if (FIRES(graph_neighbors_answers_for_caller, rank != rank_in(comm))) rank = rank_in(comm);
    return PMPI_Graph_neighbors(comm, rank, room, neighbours);
}

int MPI_Dist_graph_neighbors(MPI_Comm comm, int in, int sources[], int source_weights[], int out,
                             int dests[], int dest_weights[]) {
    int error = PMPI_Dist_graph_neighbors(comm, in, sources, source_weights, out, dests, dest_weights);
    if (ON(dist_graph_dest_weight_is_1) && out > 0 && dest_weights != MPI_UNWEIGHTED) {
        int degree, weighted;
        PMPI_Dist_graph_neighbors_count(comm, &(int){0}, &degree, &weighted);
        if (weighted && degree > 0 && dest_weights[0] != 1 && log_firing()) dest_weights[0] = 1;
    }
    return error;
}

int MPI_Dist_graph_neighbors_count(MPI_Comm comm, int *in, int *out, int *weighted) {
    int error = PMPI_Dist_graph_neighbors_count(comm, in, out, weighted);
    if (FIRES(dist_graph_always_weighted, !*weighted)) *weighted = 1;
    return error;
}
