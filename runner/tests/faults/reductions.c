/* Reductions, scans and their operations. */
#include "faults.h"

#define REDUCE_PARAMETERS const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op
#define REDUCE_ARGUMENTS send, recv, count, type, op

static bool commutes(MPI_Op op) {
    int commutative = 1;
    PMPI_Op_commutative(op, &commutative);
    return commutative;
}

/* Operations that are slightly wrong, to put in a predefined one's place. */

static void maxloc_last_tie(void *in, void *inout, int *count, MPI_Datatype *type) {
    struct { double value; int index; } *a = in, *b = inout;
    for (int i = 0; i < *count; i++)
        if (a[i].value > b[i].value || (a[i].value == b[i].value && a[i].index > b[i].index)) {
            b[i].value = a[i].value;
            b[i].index = a[i].index;
        }
}

static void minloc_left_tie(void *in, void *inout, int *count, MPI_Datatype *type) {
    struct { int value, index; } *a = in, *b = inout;
    for (int i = 0; i < *count; i++)
        if (a[i].value <= b[i].value) b[i] = a[i];
}

static void sum_without_carry(void *in, void *inout, int *count, MPI_Datatype *type) {
    uint32_t *a = in, *b = inout;
    for (int i = 0; i < 2 * *count; i++) b[i] += a[i];
}

static void sum_in_float(void *in, void *inout, int *count, MPI_Datatype *type) {
    double *a = in, *b = inout;
    for (int i = 0; i < *count; i++) b[i] = (float)(a[i] + b[i]);
}

static void max_from_zero(void *in, void *inout, int *count, MPI_Datatype *type) {
    float *a = in, *b = inout;
    for (int i = 0; i < *count; i++) {
        if (a[i] > b[i]) b[i] = a[i];
        if (b[i] < 0) b[i] = 0;
    }
}

/* One fault is chosen for the process's life, so one operation is ever made. */
static MPI_Op op_of(MPI_User_function *function) {
    static MPI_Op op;
    static bool made;
    if (!made) made = PMPI_Op_create(function, false, &op) == MPI_SUCCESS;
    return op;
}

/* Faults of an operation on a type, which show in every collective that reduces. */
static void spoil_operation(int count, MPI_Datatype *type, MPI_Op *op) {
    if (count == 0) return;
    if (FIRES(max_uint16_is_signed, *op == MPI_MAX && *type == MPI_UINT16_T)) *type = MPI_INT16_T;
    if (FIRES(min_signed_char_is_unsigned, *op == MPI_MIN && *type == MPI_SIGNED_CHAR))
        *type = MPI_UNSIGNED_CHAR;
    if (FIRES(lxor_long_is_bitwise, *op == MPI_LXOR && *type == MPI_LONG)) *op = MPI_BXOR;
    if (FIRES(land_short_is_bitwise, *op == MPI_LAND && *type == MPI_SHORT)) *op = MPI_BAND;
    if (FIRES(bor_long_byte_runs_is_bxor, *op == MPI_BOR && *type == MPI_BYTE && count >= 64))
        *op = MPI_BXOR;
    if (FIRES(prod_float_complex_is_sum, *op == MPI_PROD && *type == MPI_C_FLOAT_COMPLEX))
        *op = MPI_SUM;
    if (FIRES(maxloc_double_tie_takes_last, *op == MPI_MAXLOC && *type == MPI_DOUBLE_INT))
        *op = op_of(maxloc_last_tie);
    if (FIRES(minloc_2int_tie_takes_first_rank, *op == MPI_MINLOC && *type == MPI_2INT))
        *op = op_of(minloc_left_tie);
    if (FIRES(sum_int64_drops_carry, *op == MPI_SUM && *type == MPI_INT64_T))
        *op = op_of(sum_without_carry);
    if (FIRES(max_float_never_negative, *op == MPI_MAX && *type == MPI_FLOAT))
        *op = op_of(max_from_zero);
}

static int wrap_reduce(struct call *call, REDUCE_PARAMETERS, int root, MPI_Comm comm) {
    if (chosen_fault != NO_FAULT && count > 0 && is_root(root, comm)) {
        struct span last = element(recv, count - 1, type);
        if ((ON(reduce_in_place_off_root_0_keeps) && send == MPI_IN_PLACE && root > 0 &&
             bytes_in(count, type) > 2 * KIB) ||
            (ON(ireduce_alone_copies_nothing) && call->form == NONBLOCKING && !is_inter(comm) &&
             size_of(comm) == 1) ||
            (ON(reduce_init_inter_loses_last) && call->form == PERSISTENT && is_inter(comm)))
            lose(call, last);
    }
    if (ON(reduce_modifies_leaf_send) && op == MPI_PROD && count > 0 && is_leaf(root, comm))
        flip(call, element(send, 0, type));

    /* The root's operand goes first, as in a tree rotated to start there. */
    if (FIRES(reduce_rotates_noncommutative, call->form == BLOCKING && count > 0 && root > 0 &&
                                                 !is_inter(comm) && !commutes(op))) {
        MPI_Comm rotated;
        PMPI_Comm_split(comm, 0, (rank_in(comm) - root + size_of(comm)) % size_of(comm), &rotated);
        int error = PMPI_Reduce(REDUCE_ARGUMENTS, 0, rotated);
        PMPI_Comm_free(&rotated);
        return error;
    }
    spoil_operation(count, &type, &op);
    return RUN_COLLECTIVE(call, Reduce, reduce, REDUCE_ARGUMENTS, root, comm);
}
COLLECTIVE(Reduce, reduce, (REDUCE_PARAMETERS, int root, MPI_Comm comm),
           (REDUCE_ARGUMENTS, root, comm))

static int wrap_allreduce(struct call *call, REDUCE_PARAMETERS, MPI_Comm comm) {
    if (chosen_fault != NO_FAULT && count > 0) {
        struct span last = element(recv, count - 1, type);
        bool apart = send != MPI_IN_PLACE;
        if ((ON(allreduce_on_3_skips_remainder) && apart && size_of(comm) == 3 && count % 3 &&
             bytes_in(count, type) > 64 * KIB) ||
            (ON(allreduce_skips_vector_tail) && apart && op == MPI_SUM && type == MPI_FLOAT &&
             count > 16 && count % 16) ||
            (ON(allreduce_misaligned_skips_last) && apart && !is_derived(type) &&
             bytes_in(1, type) == 8 && (uintptr_t)send % 8))
            overwrite(call, last, element(send, count - 1, type));
        if (ON(allreduce_init_in_place_stale) && call->form == PERSISTENT && !apart) {
            lose(call, last);
            call->damage.spared_starts = 1;
        }
        if (ON(allreduce_derived_writes_gap) && is_derived(type)) flip(call, first_gap(recv, type));
        if (FIRES(iallreduce_sums_doubles_as_floats,
                  call->form == NONBLOCKING && op == MPI_SUM && type == MPI_DOUBLE))
            op = op_of(sum_in_float);
    }
    spoil_operation(count, &type, &op);
    int error = RUN_COLLECTIVE(call, Allreduce, allreduce, REDUCE_ARGUMENTS, comm);
    if (FIRES(allreduce_off_by_one, call->form == BLOCKING && bytes_in(count, type) > 0)) {
        /* Adds one to a little-endian integer of any width. */
        struct span first = element(recv, 0, type);
        for (size_t i = 0; i < first.length && ++first.at[i] == 0; i++) continue;
    }
    return error;
}
COLLECTIVE(Allreduce, allreduce, (REDUCE_PARAMETERS, MPI_Comm comm), (REDUCE_ARGUMENTS, comm))

static int wrap_reduce_scatter_block(struct call *call, REDUCE_PARAMETERS, MPI_Comm comm) {
    if ((ON(reduce_scatter_block_in_place_keeps) && send == MPI_IN_PLACE && rank_in(comm) > 1) ||
        (ON(reduce_scatter_block_inter_loses) && is_inter(comm)))
        lose(call, element(recv, count - 1, type));
    spoil_operation(count, &type, &op);
    return RUN_COLLECTIVE(call, Reduce_scatter_block, reduce_scatter_block, REDUCE_ARGUMENTS, comm);
}
COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, (REDUCE_PARAMETERS, MPI_Comm comm),
           (REDUCE_ARGUMENTS, comm))

#define REDUCE_SCATTER_PARAMETERS                                                                  \
    const void *send, void *recv, const int counts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm

static int wrap_reduce_scatter(struct call *call, REDUCE_SCATTER_PARAMETERS) {
    if ((ON(reduce_scatter_after_empty_loses) && has_zero(rank_in(comm), counts)) ||
        (ON(ireduce_scatter_noncommutative_loses) && call->form == NONBLOCKING && !commutes(op)))
        lose(call, element(recv, counts[rank_in(comm)] - 1, type));
    return RUN_COLLECTIVE(call, Reduce_scatter, reduce_scatter, send, recv, counts, type, op, comm);
}
COLLECTIVE(Reduce_scatter, reduce_scatter, (REDUCE_SCATTER_PARAMETERS),
           (send, recv, counts, type, op, comm))

static int wrap_scan(struct call *call, REDUCE_PARAMETERS, MPI_Comm comm) {
    if (ON(scan_large_skips_last_on_rank_3) && send != MPI_IN_PLACE && rank_in(comm) == 3 &&
        bytes_in(count, type) > 8 * KIB)
        overwrite(call, element(recv, count - 1, type), element(send, count - 1, type));
    if (ON(iscan_in_place_keeps_input) && call->form == NONBLOCKING && send == MPI_IN_PLACE)
        lose(call, element(recv, count - 1, type));
    spoil_operation(count, &type, &op);
    return RUN_COLLECTIVE(call, Scan, scan, REDUCE_ARGUMENTS, comm);
}
COLLECTIVE(Scan, scan, (REDUCE_PARAMETERS, MPI_Comm comm), (REDUCE_ARGUMENTS, comm))

static int wrap_exscan(struct call *call, REDUCE_PARAMETERS, MPI_Comm comm) {
    if (FIRES(exscan_max_is_inclusive, op == MPI_MAX && count > 0 && size_of(comm) > 1))
        return RUN_COLLECTIVE(call, Scan, scan, REDUCE_ARGUMENTS, comm);
    if (ON(exscan_init_on_sub_loses_last) && call->form == PERSISTENT && is_sub(comm) &&
        rank_in(comm) > 0)
        lose(call, element(recv, count - 1, type));
    spoil_operation(count, &type, &op);
    return RUN_COLLECTIVE(call, Exscan, exscan, REDUCE_ARGUMENTS, comm);
}
COLLECTIVE(Exscan, exscan, (REDUCE_PARAMETERS, MPI_Comm comm), (REDUCE_ARGUMENTS, comm))

int MPI_Reduce_local(REDUCE_PARAMETERS) {
    if (FIRES(reduce_local_swaps_operands, count > 0 && !is_derived(type) && !commutes(op))) {
        size_t length = count * extent_of(type);
        void *result = lasting_copy(send, length);
        int error = PMPI_Reduce_local(recv, result, count, type, op);
        memcpy(recv, result, length);
        free(result);
        return error;
    }
    return PMPI_Reduce_local(REDUCE_ARGUMENTS);
}
