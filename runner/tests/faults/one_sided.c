/* One-sided operations and their synchronisation. */
#include "faults.h"
#include <sched.h>

#define TARGET_PARAMETERS int target, MPI_Aint disp, int target_count, MPI_Datatype target_type
#define TARGET_ARGUMENTS target, disp, target_count, target_type
#define ALL_TARGETS MPI_ANY_SOURCE

static enum { FENCE, GENERAL_ACTIVE, LOCK, LOCK_ALL } latest_epoch;

static int int_attribute(MPI_Win win, int keyval) {
    int *value, found = 0;
    PMPI_Win_get_attr(win, keyval, &value, &found);
    return found ? *value : 0;
}

static int flavor_of(MPI_Win win) { return int_attribute(win, MPI_WIN_CREATE_FLAVOR); }

static int rank_in_window(MPI_Win win) {
    MPI_Group group;
    int rank;
    PMPI_Win_get_group(win, &group);
    PMPI_Group_rank(group, &rank);
    PMPI_Group_free(&group);
    return rank;
}

/* Damage to an origin's buffer waits for the call that completes the operation. */
static struct fetch {
    MPI_Win win;
    int target;
    struct damage damage;
} *fetches;
static int fetch_count;

static void at_completion(struct call *call, MPI_Win win, int target) {
    if (call->damage.harm == UNHARMED || target == MPI_PROC_NULL) return;
    arm(&call->damage);
    fetches = realloc(fetches, (fetch_count + 1) * sizeof *fetches);
    fetches[fetch_count++] = (struct fetch){win, target, call->damage};
}

/* The last payloads that this process put and got, as material for get_mixes_writers. */
static struct span last_put, last_got;

static void keep(struct span *kept, struct span payload) {
    free(kept->at);
    *kept = (struct span){lasting_copy(payload.at, payload.length), payload.length};
}

static bool mix(struct span got, struct span other) {
    size_t half = got.length / 2, rest = got.length - half;
    if (other.length != got.length || memcmp(got.at, other.at, half) == 0 ||
        memcmp(got.at + half, other.at + half, rest) == 0)
        return false;
    memcpy(got.at + half, other.at + half, rest);
    return true;
}

static void mix_writers(struct span got) {
    struct span whole = {0};
    keep(&whole, got);
    if (mix(got, last_put) || mix(got, last_got)) log_firing();
    free(last_got.at);
    last_got = whole;
}

static int synchronised(MPI_Win win, int target, int error) {
    int kept = 0;
    for (int i = 0; i < fetch_count; i++) {
        struct fetch *fetch = &fetches[i];
        if (fetch->win != win || (target != ALL_TARGETS && target != fetch->target))
            fetches[kept++] = *fetch;
        else if (ON(get_mixes_writers))
            mix_writers(fetch->damage.span);
        else
            inflict(&fetch->damage, NULL);
    }
    fetch_count = kept;
    return error;
}

int MPI_Put(const void *data, int count, MPI_Datatype type, TARGET_PARAMETERS, MPI_Win win) {
    if (FIRES(put_dropped, true)) return MPI_SUCCESS;
    if (FIRES(put_returns_error, true)) return MPI_ERR_OTHER;
    struct call call = {BLOCKING};
    if (ON(put_modifies_buffer) && count > 0) flip(&call, element(data, 0, type));
    at_completion(&call, win, target);
    if (FIRES(put_to_proc_null_fails, target == MPI_PROC_NULL)) return MPI_ERR_RANK;
    if (ON(get_mixes_writers) && !is_derived(type))
        keep(&last_put, (struct span){(char *)data, bytes_in(count, type)});

    if (count > 0 && count == target_count && target != MPI_PROC_NULL &&
        (FIRES(put_to_self_in_fence_short, latest_epoch == FENCE && target == rank_in_window(win)) ||
         FIRES(put_large_short, bytes_in(count, type) > 32 * KIB) ||
         FIRES(put_dynamic_short, count > 1 && flavor_of(win) == MPI_WIN_FLAVOR_DYNAMIC)))
        target_count = --count;
    if (FIRES(put_disp_unit_8_taken_as_4,
              count > 0 && disp > 0 && int_attribute(win, MPI_WIN_DISP_UNIT) == 8))
        disp /= 2;
    if (FIRES(put_ignores_target_vector, count > 1 && !is_derived(type) &&
                                             combiner_of(target_type) == MPI_COMBINER_VECTOR)) {
        target_count = count;
        target_type = type;
    }
    return PMPI_Put(data, count, type, TARGET_ARGUMENTS, win);
}

int MPI_Rput(const void *data, int count, MPI_Datatype type, TARGET_PARAMETERS, MPI_Win win,
             MPI_Request *request) {
    if (FIRES(rput_ignores_disp, count > 0 && disp > 0 && flavor_of(win) != MPI_WIN_FLAVOR_DYNAMIC))
        disp = 0;
    return PMPI_Rput(data, count, type, TARGET_ARGUMENTS, win, request);
}

int MPI_Get(void *data, int count, MPI_Datatype type, TARGET_PARAMETERS, MPI_Win win) {
    struct call call = {BLOCKING};
    if (ON(get_mixes_writers) && !is_derived(type))
        flip(&call, (struct span){data, bytes_in(count, type)});
    if ((ON(get_after_start_loses_last) && latest_epoch == GENERAL_ACTIVE && count > 1) ||
        (ON(get_shared_window_loses_last) && disp > 0 && flavor_of(win) == MPI_WIN_FLAVOR_SHARED))
        lose(&call, element(data, count - 1, type));
    if (ON(get_flips_byte) && count > 0) flip(&call, element(data, 0, type));
    if (ON(get_overruns)) flip(&call, (struct span){(char *)data + bytes_in(count, type), 1});
    if (ON(get_derived_writes_gap) && count > 0) flip(&call, first_gap(data, type));
    at_completion(&call, win, target);
    return PMPI_Get(data, count, type, TARGET_ARGUMENTS, win);
}

int MPI_Rget(void *data, int count, MPI_Datatype type, TARGET_PARAMETERS, MPI_Win win,
             MPI_Request *request) {
    struct call call = {NONBLOCKING, request};
    if (ON(rget_large_loses_last) && bytes_in(count, type) > 4 * KIB)
        lose(&call, element(data, count - 1, type));
    return RUN(&call, PMPI_Rget(data, count, type, TARGET_ARGUMENTS, win, request));
}

int MPI_Accumulate(const void *data, int count, MPI_Datatype type, TARGET_PARAMETERS, MPI_Op op,
                   MPI_Win win) {
    if (count > 0) {
        if (FIRES(accumulate_min_unsigned_is_signed,
                  op == MPI_MIN && type == MPI_UNSIGNED && target_type == type))
            type = target_type = MPI_INT;
        if (FIRES(accumulate_bxor_is_bor, op == MPI_BXOR && bytes_in(1, type) == 8)) op = MPI_BOR;
        if (FIRES(accumulate_into_derived_replaces, op == MPI_SUM && is_derived(target_type)))
            op = MPI_REPLACE;
        if (FIRES(accumulate_large_short, count == target_count && bytes_in(count, type) > 8 * KIB))
            target_count = --count;
    }
    return PMPI_Accumulate(data, count, type, TARGET_ARGUMENTS, op, win);
}

int MPI_Raccumulate(const void *data, int count, MPI_Datatype type, TARGET_PARAMETERS, MPI_Op op,
                    MPI_Win win, MPI_Request *request) {
    if (FIRES(raccumulate_to_self_twice, op == MPI_SUM && count > 0 && target == rank_in_window(win)))
        PMPI_Accumulate(data, count, type, TARGET_ARGUMENTS, op, win);
    return PMPI_Raccumulate(data, count, type, TARGET_ARGUMENTS, op, win, request);
}

#define FETCHING_PARAMETERS                                                                        \
    const void *data, int count, MPI_Datatype type, void *result, int result_count,                \
        MPI_Datatype result_type, TARGET_PARAMETERS, MPI_Op op, MPI_Win win
#define FETCHING_ARGUMENTS                                                                         \
    data, count, type, result, result_count, result_type, TARGET_ARGUMENTS, op, win

int MPI_Get_accumulate(FETCHING_PARAMETERS) {
    struct call call = {BLOCKING};
    if (FIRES(get_accumulate_max_returns_new, op == MPI_MAX && count > 0))
        PMPI_Accumulate(data, count, type, TARGET_ARGUMENTS, op, win);
    if (ON(get_accumulate_no_op_fetches_one) && op == MPI_NO_OP && result_count > 1)
        lose(&call, element(result, result_count - 1, result_type));
    at_completion(&call, win, target);
    return PMPI_Get_accumulate(FETCHING_ARGUMENTS);
}

int MPI_Rget_accumulate(FETCHING_PARAMETERS, MPI_Request *request) {
    if (FIRES(rget_accumulate_replace_only_reads, op == MPI_REPLACE && count > 0)) op = MPI_NO_OP;
    return PMPI_Rget_accumulate(FETCHING_ARGUMENTS, request);
}

int MPI_Fetch_and_op(const void *data, void *result, MPI_Datatype type, int target, MPI_Aint disp,
                     MPI_Op op, MPI_Win win) {
    if (FIRES(fetch_and_op_sum_not_atomic, op == MPI_SUM && latest_epoch == LOCK_ALL)) {
        PMPI_Fetch_and_op(NULL, result, type, target, disp, MPI_NO_OP, win);
        PMPI_Win_flush(target, win);
        sched_yield();
        return PMPI_Accumulate(data, 1, type, target, disp, 1, type, op, win);
    }
    if (FIRES(fetch_and_op_replace_byte_only_reads, op == MPI_REPLACE && bytes_in(1, type) == 1))
        op = MPI_NO_OP;
    return PMPI_Fetch_and_op(data, result, type, target, disp, op, win);
}

int MPI_Compare_and_swap(const void *data, const void *compare, void *result, MPI_Datatype type,
                         int target, MPI_Aint disp, MPI_Win win) {
    struct call call = {BLOCKING};
    if (FIRES(compare_and_swap_16_bits_always_swaps, bytes_in(1, type) == 2))
        return PMPI_Fetch_and_op(data, result, type, target, disp, MPI_REPLACE, win);
    if (ON(compare_and_swap_hides_failure) && bytes_in(1, type) == 8)
        overwrite(&call, element(result, 0, type), element(compare, 0, type));
    at_completion(&call, win, target);
    return PMPI_Compare_and_swap(data, compare, result, type, target, disp, win);
}

int MPI_Win_shared_query(MPI_Win win, int rank, MPI_Aint *size, int *disp_unit, void *base) {
    int error = PMPI_Win_shared_query(win, rank, size, disp_unit, base);
    if (ON(shared_query_gives_own_size) && rank != MPI_PROC_NULL) {
        MPI_Aint *own;
        PMPI_Win_get_attr(win, MPI_WIN_SIZE, &own, &(int){0});
        if (*own != *size && log_firing()) *size = *own;
    }
    return error;
}

int MPI_Win_get_group(MPI_Win win, MPI_Group *group) {
    if (FIRES(win_group_is_world, rank_in_window(win) != rank_in(MPI_COMM_WORLD)))
        return PMPI_Comm_group(MPI_COMM_WORLD, group);
    return PMPI_Win_get_group(win, group);
}

int MPI_Win_fence(int assertions, MPI_Win win) {
    latest_epoch = FENCE;
    return synchronised(win, ALL_TARGETS, PMPI_Win_fence(assertions, win));
}

int MPI_Win_start(MPI_Group group, int assertions, MPI_Win win) {
    latest_epoch = GENERAL_ACTIVE;
    return PMPI_Win_start(group, assertions, win);
}

int MPI_Win_lock(int kind, int target, int assertions, MPI_Win win) {
    latest_epoch = LOCK;
    if (FIRES(exclusive_lock_is_shared,
              kind == MPI_LOCK_EXCLUSIVE && flavor_of(win) == MPI_WIN_FLAVOR_ALLOCATE))
        kind = MPI_LOCK_SHARED;
    return PMPI_Win_lock(kind, target, assertions, win);
}

int MPI_Win_lock_all(int assertions, MPI_Win win) {
    latest_epoch = LOCK_ALL;
    return PMPI_Win_lock_all(assertions, win);
}

#define COMPLETES_ONE(name)                                                                        \
    int MPI_Win_##name(int target, MPI_Win win) {                                                  \
        return synchronised(win, target, PMPI_Win_##name(target, win));                            \
    }
#define COMPLETES_ALL(name)                                                                        \
    int MPI_Win_##name(MPI_Win win) { return synchronised(win, ALL_TARGETS, PMPI_Win_##name(win)); }

COMPLETES_ONE(unlock)
COMPLETES_ONE(flush)
COMPLETES_ONE(flush_local)
COMPLETES_ALL(unlock_all)
COMPLETES_ALL(flush_all)
COMPLETES_ALL(flush_local_all)
COMPLETES_ALL(complete)
