/* Barrier, and the collectives that only move data. */
#include "faults.h"
#include <signal.h>
#include <unistd.h>

static bool on_rank_1(void) { return rank_in(MPI_COMM_WORLD) == 1; }

/* Hands the program a finished request, and lets the real barrier run on unwatched. */
static int leave_barrier_early(MPI_Comm comm, MPI_Request *request) {
    MPI_Request abandoned;
    PMPI_Ibarrier(comm, &abandoned);
    return PMPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, request);
}

static int wrap_barrier(struct call *call, MPI_Comm comm) {
    if (FIRES(barrier_hangs_on_rank_1, on_rank_1()))
        while (true) pause();
    if (FIRES(barrier_on_sub_does_not_wait, call->form == BLOCKING && is_sub(comm)))
        return MPI_SUCCESS;
    if (FIRES(ibarrier_last_of_3_does_not_wait,
              call->form == NONBLOCKING && size_of(comm) == 3 && rank_in(comm) == 2))
        return leave_barrier_early(comm, call->request);
    if (FIRES(barrier_init_does_not_wait, call->form == PERSISTENT && size_of(comm) > 1))
        comm = MPI_COMM_SELF;
    return RUN_COLLECTIVE(call, Barrier, barrier, comm);
}
COLLECTIVE(Barrier, barrier, (MPI_Comm comm), (comm))

static int wrap_bcast(struct call *call, void *buffer, int count, MPI_Datatype type, int root,
                      MPI_Comm comm) {
    if (FIRES(bcast_crashes_on_rank_1, on_rank_1())) *(volatile int *)NULL = 0;
    if (FIRES(bcast_exits_silently, on_rank_1())) _exit(0);
    if (FIRES(bcast_kills_rank_1, on_rank_1())) raise(SIGKILL);
    if (FIRES(bcast_returns_error, true)) return MPI_ERR_OTHER;

    if (chosen_fault != NO_FAULT && count > 0 && is_leaf(root, comm)) {
        MPI_Count bytes = bytes_in(count, type);
        struct span last = element(buffer, count - 1, type);
        if (ON(bcast_flips_byte)) flip(call, element(buffer, 0, type));
        if ((ON(bcast_from_root_2_loses_last) && call->form == BLOCKING && root == 2 && count > 1) ||
            (ON(bcast_loses_uneven_remainder) && bytes > 128 * KIB && count % size_of(comm)) ||
            (ON(ibcast_inter_misses_rank_1) && call->form == NONBLOCKING && is_inter(comm) &&
             rank_in(comm) == 1))
            lose(call, last);
        if (ON(bcast_struct_writes_gap) && combiner_of(type) == MPI_COMBINER_STRUCT)
            flip(call, first_gap(buffer, type));
        if (ON(ibcast_swaps_segments) && call->form == NONBLOCKING && bytes > 16 * KIB &&
            bytes <= 64 * KIB)
            swap(call, element(buffer, 0, type), element(buffer, count / 2, type));
        if (ON(bcast_init_stale_on_restart) && call->form == PERSISTENT && root != 0) {
            lose(call, last);
            call->damage.spared_starts = 1;
        }
    }
    return RUN_COLLECTIVE(call, Bcast, bcast, buffer, count, type, root, comm);
}
COLLECTIVE(Bcast, bcast, (void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm),
           (buffer, count, type, root, comm))

/* The last element of a peer's block, where all blocks are alike. */
#define END_OF(peer) block_end(recv, recv_count, (peer) * recv_count, recv_type)

static int wrap_gather(struct call *call, EVEN_PARAMETERS, int root, MPI_Comm comm) {
    if (chosen_fault != NO_FAULT && is_root(root, comm)) {
        int last = peers_of(comm) - 1;
        if (ON(gather_reordered_swaps_blocks) && is_reordered(comm))
            swap(call, END_OF(0), END_OF(last));
        if (ON(igather_in_place_spoils_own) && call->form == NONBLOCKING && send == MPI_IN_PLACE &&
            root > 0)
            flip(call, END_OF(root));
        if ((ON(gather_mixed_types_loses_last) && send != MPI_IN_PLACE && root >= 0 &&
             send_count != recv_count) ||
            (ON(gather_inter_uses_local_size) && is_inter(comm) && last >= size_of(comm)))
            lose(call, END_OF(last));
    }
    return RUN_COLLECTIVE(call, Gather, gather, EVEN_ARGUMENTS, root, comm);
}
COLLECTIVE(Gather, gather, (EVEN_PARAMETERS, int root, MPI_Comm comm), (EVEN_ARGUMENTS, root, comm))

static int wrap_gatherv(struct call *call, GATHERV_PARAMETERS, int root, MPI_Comm comm) {
    if (chosen_fault != NO_FAULT && is_root(root, comm)) {
        int last = peers_of(comm) - 1;
        if ((ON(gatherv_stops_at_empty_block) && has_zero(last, recv_counts)) ||
            (ON(gatherv_init_descending_loses_last) && call->form == PERSISTENT &&
             is_descending(last + 1, displs)))
            lose(call, block_end(recv, recv_counts[last], displs[last], recv_type));
    }
    return RUN_COLLECTIVE(call, Gatherv, gatherv, GATHERV_ARGUMENTS, root, comm);
}
COLLECTIVE(Gatherv, gatherv, (GATHERV_PARAMETERS, int root, MPI_Comm comm),
           (GATHERV_ARGUMENTS, root, comm))

static int wrap_scatter(struct call *call, EVEN_PARAMETERS, int root, MPI_Comm comm) {
    if (ON(scatter_last_root_skips_itself) && recv != MPI_IN_PLACE && is_root(root, comm) &&
        root > 0 && root == size_of(comm) - 1)
        lose(call, END_OF(0));
    if (ON(iscatter_large_misses_rank_3) && call->form == NONBLOCKING && is_leaf(root, comm) &&
        rank_in(comm) == 3 && bytes_in(recv_count, recv_type) > 8 * KIB)
        lose(call, END_OF(0));
    if (ON(scatter_in_place_modifies_send) && recv == MPI_IN_PLACE && is_root(root, comm))
        flip(call, block_end(send, send_count, root * send_count, send_type));
    return RUN_COLLECTIVE(call, Scatter, scatter, EVEN_ARGUMENTS, root, comm);
}
COLLECTIVE(Scatter, scatter, (EVEN_PARAMETERS, int root, MPI_Comm comm),
           (EVEN_ARGUMENTS, root, comm))

#define SCATTERV_PARAMETERS                                                                        \
    const void *send, const int send_counts[], const int displs[], MPI_Datatype send_type,         \
        void *recv, int recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm
#define SCATTERV_ARGUMENTS                                                                         \
    send, send_counts, displs, send_type, recv, recv_count, recv_type, root, comm

static int wrap_scatterv(struct call *call, SCATTERV_PARAMETERS) {
    if (ON(iscatterv_ignores_gaps) && call->form == NONBLOCKING && is_root(root, comm)) {
        int last = peers_of(comm) - 1;
        if (last > 0 && send_counts[last] > 0 &&
            displs[last] > displs[last - 1] + send_counts[last - 1] && log_firing()) {
            int *packed = lasting_copy(displs, (last + 1) * sizeof *displs);
            packed[last] = displs[last - 1] + send_counts[last - 1];
            displs = packed;
        }
    }
    if (ON(scatterv_resized_loses_last) && is_leaf(root, comm) &&
        combiner_of(recv_type) == MPI_COMBINER_RESIZED)
        lose(call, END_OF(0));
    return RUN_COLLECTIVE(call, Scatterv, scatterv, SCATTERV_ARGUMENTS);
}
COLLECTIVE(Scatterv, scatterv, (SCATTERV_PARAMETERS), (SCATTERV_ARGUMENTS))

static int wrap_allgather(struct call *call, EVEN_PARAMETERS, MPI_Comm comm) {
    if (ON(allgather_in_place_on_3_swaps) && send == MPI_IN_PLACE && size_of(comm) == 3 &&
        rank_in(comm) == 2)
        swap(call, END_OF(0), END_OF(1));
    if ((ON(allgather_medium_loses_last) && call->form == BLOCKING &&
         bytes_in(recv_count, recv_type) >= 2 * KIB && bytes_in(recv_count, recv_type) < 16 * KIB) ||
        (ON(allgather_init_inter_loses_last) && call->form == PERSISTENT && is_inter(comm)))
        lose(call, END_OF(peers_of(comm) - 1));
    return RUN_COLLECTIVE(call, Allgather, allgather, EVEN_ARGUMENTS, comm);
}
COLLECTIVE(Allgather, allgather, (EVEN_PARAMETERS, MPI_Comm comm), (EVEN_ARGUMENTS, comm))

static int wrap_allgatherv(struct call *call, GATHERV_PARAMETERS, MPI_Comm comm) {
    if (FIRES(allgatherv_alone_ignores_displ, send != MPI_IN_PLACE && !is_inter(comm) &&
                                                  size_of(comm) == 1 && displs[0] > 0 &&
                                                  recv_counts[0] > 0)) {
        static const int start[] = {0};
        displs = start;
    }
    if (ON(iallgatherv_in_place_loses_first) && call->form == NONBLOCKING && send == MPI_IN_PLACE &&
        recv_counts[0] != recv_counts[size_of(comm) - 1])
        lose(call, block_end(recv, recv_counts[0], displs[0], recv_type));
    return RUN_COLLECTIVE(call, Allgatherv, allgatherv, GATHERV_ARGUMENTS, comm);
}
COLLECTIVE(Allgatherv, allgatherv, (GATHERV_PARAMETERS, MPI_Comm comm), (GATHERV_ARGUMENTS, comm))

static int wrap_alltoall(struct call *call, EVEN_PARAMETERS, MPI_Comm comm) {
    if (ON(alltoall_flips_byte)) flip(call, END_OF(peers_of(comm) - 1));
    if (ON(alltoall_overruns)) flip(call, element(recv, peers_of(comm) * recv_count, recv_type));
    if (ON(alltoall_modifies_buffer) && send != MPI_IN_PLACE)
        flip(call, element(send, peers_of(comm) * send_count - 1, send_type));
    if (ON(alltoall_in_place_large_keeps_last) && send == MPI_IN_PLACE &&
        bytes_in(recv_count, recv_type) > 32 * KIB)
        lose(call, END_OF(size_of(comm) - 1));
    if (ON(ialltoall_tiny_on_4_swaps) && call->form == NONBLOCKING && peers_of(comm) == 4 &&
        bytes_in(recv_count, recv_type) < 4)
        swap(call, END_OF(1), END_OF(3));
    if (ON(alltoall_vector_writes_gap) && recv_count > 0 &&
        combiner_of(recv_type) == MPI_COMBINER_VECTOR)
        flip(call, first_gap(recv, recv_type));
    return RUN_COLLECTIVE(call, Alltoall, alltoall, EVEN_ARGUMENTS, comm);
}
COLLECTIVE(Alltoall, alltoall, (EVEN_PARAMETERS, MPI_Comm comm), (EVEN_ARGUMENTS, comm))

static int wrap_alltoallv(struct call *call, ALLTOALLV_PARAMETERS, MPI_Comm comm) {
    for (int peer = 0; chosen_fault != NO_FAULT && peer < peers_of(comm); peer++)
        if ((ON(alltoallv_skips_one_way_peer) && send != MPI_IN_PLACE && send_counts[peer] == 0) ||
            (ON(alltoallv_in_place_descending_keeps) && send == MPI_IN_PLACE &&
             peer != rank_in(comm) && is_descending(size_of(comm), recv_displs)))
            lose(call, block_end(recv, recv_counts[peer], recv_displs[peer], recv_type));
    return RUN_COLLECTIVE(call, Alltoallv, alltoallv, ALLTOALLV_ARGUMENTS, comm);
}
COLLECTIVE(Alltoallv, alltoallv, (ALLTOALLV_PARAMETERS, MPI_Comm comm), (ALLTOALLV_ARGUMENTS, comm))

static int wrap_alltoallw(struct call *call, ALLTOALLW_PARAMETERS(int), MPI_Comm comm) {
    for (int peer = 0; chosen_fault != NO_FAULT && peer < peers_of(comm); peer++)
        if ((ON(alltoallw_assumes_first_type) &&
             bytes_in(1, recv_types[peer]) > bytes_in(1, recv_types[0])) ||
            (ON(ialltoallw_inter_loses_last) && call->form == NONBLOCKING && is_inter(comm)))
            lose(call, block_end((char *)recv + recv_displs[peer], recv_counts[peer], 0,
                                 recv_types[peer]));
    return RUN_COLLECTIVE(call, Alltoallw, alltoallw, ALLTOALLW_ARGUMENTS, comm);
}
COLLECTIVE(Alltoallw, alltoallw, (ALLTOALLW_PARAMETERS(int), MPI_Comm comm),
           (ALLTOALLW_ARGUMENTS, comm))
