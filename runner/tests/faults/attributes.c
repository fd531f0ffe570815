/* Attributes and their callbacks, including those that MPI_Finalize runs. */
#include "faults.h"

/* The call during which the library runs a callback. */
static enum { OTHER_CALL, SETTING, DUPLICATING_WITH_INFO, IDUPLICATING, FINALIZING } during;
#define DURING(what, library_call)                                                                 \
    ({                                                                                             \
        __typeof__(during) outer = during;                                                         \
        during = what;                                                                             \
        int error = library_call;                                                                  \
        during = outer;                                                                            \
        error;                                                                                     \
    })

/* The program's callbacks. The library gets this as the extra state of ours. */
static struct key {
    MPI_Comm_copy_attr_function *copy;
    MPI_Comm_delete_attr_function *delete;
    void *extra;
    int keyval;
    bool freed;
    struct key *older;
} *newest_key;

/* MPI_COMM_SELF's attributes, in the order of setting. */
static struct attribute {
    struct key *key;
    void *value;
} *on_self;
static int on_self_count;

static void *value_being_set;
static bool on_last_rank;

static struct key *key_of(int keyval) {
    struct key *key = newest_key;
    while (key && key->keyval != keyval) key = key->older;
    return key;
}

static void forget_on_self(struct key *key) {
    int kept = 0;
    for (int i = 0; i < on_self_count; i++)
        if (on_self[i].key != key) on_self[kept++] = on_self[i];
    on_self_count = kept;
}

static int copy_from_comm(MPI_Comm comm, int keyval, void *state, void *value, void *copy, int *flag) {
    struct key *key = state;
    *flag = 0;
    if (!key->copy || FIRES(idup_skips_copy_callback, during == IDUPLICATING) ||
        FIRES(dup_with_info_skips_copy_callback, during == DUPLICATING_WITH_INFO) ||
        FIRES(dup_skips_freed_key, key->freed))
        return MPI_SUCCESS;
    int error = key->copy(comm, keyval, key->extra, value, copy, flag);
    if (FIRES(dup_ignores_copy_refusal, !*flag) ||
        FIRES(dup_ignores_copied_value, *flag && *(void **)copy != value)) {
        *(void **)copy = value;
        *flag = 1;
    }
    return error;
}

static int run_delete(MPI_Comm comm, struct key *key, void *value) {
    return key->delete ? key->delete(comm, key->keyval, value, key->extra) : MPI_SUCCESS;
}

static int delete_at_finalize(struct key *key, void *value) {
    bool reordered = ON(callbacks_reordered) || (ON(callbacks_reordered_on_last_rank) && on_last_rank);
    if (reordered && on_self_count > 0) {
        if (on_self[0].key != key) log_firing();
        key = on_self[0].key;
        value = on_self[0].value;
    }
    forget_on_self(key);
    if (FIRES(callback_never, true)) return MPI_SUCCESS;
    if (FIRES(callback_twice, true)) run_delete(MPI_COMM_SELF, key, value);
    return run_delete(MPI_COMM_SELF, key, value);
}

static int delete_from_comm(MPI_Comm comm, int keyval, void *value, void *state) {
    struct key *key = state;
    if (comm == MPI_COMM_SELF && during == FINALIZING) return delete_at_finalize(key, value);
    if (comm == MPI_COMM_SELF) forget_on_self(key);
    if (FIRES(comm_free_skips_freed_key, key->freed && during == OTHER_CALL)) return MPI_SUCCESS;
    if (FIRES(overwrite_deletes_new_value, during == SETTING && value != value_being_set))
        value = value_being_set;
    return run_delete(comm, key, value);
}

int MPI_Comm_create_keyval(MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *delete,
                           int *keyval, void *extra) {
    if (chosen_fault == NO_FAULT) return PMPI_Comm_create_keyval(copy, delete, keyval, extra);
    struct key *key = lasting_copy(&(struct key){copy, delete, extra, .older = newest_key}, sizeof *key);
    int error = PMPI_Comm_create_keyval(copy_from_comm, delete_from_comm, keyval, key);
    key->keyval = *keyval;
    newest_key = key;
    return error;
}

int MPI_Comm_free_keyval(int *keyval) {
    struct key *key = key_of(*keyval);
    if (key) key->freed = true;
    return PMPI_Comm_free_keyval(keyval);
}

int MPI_Comm_set_attr(MPI_Comm comm, int keyval, void *value) {
    value_being_set = value;
    int error = DURING(SETTING, PMPI_Comm_set_attr(comm, keyval, value));
    struct key *key = key_of(keyval);
    if (key && comm == MPI_COMM_SELF && error == MPI_SUCCESS) {
        on_self = realloc(on_self, (on_self_count + 1) * sizeof *on_self);
        on_self[on_self_count++] = (struct attribute){key, value};
    }
    return error;
}

int MPI_Comm_get_attr(MPI_Comm comm, int keyval, void *value, int *flag) {
    int error = PMPI_Comm_get_attr(comm, keyval, value, flag);
    if (FIRES(null_attribute_not_found, error == MPI_SUCCESS && *flag && !*(void **)value)) *flag = 0;
    return error;
}

int MPI_Comm_idup(MPI_Comm old, MPI_Comm *comm, MPI_Request *request) {
    return DURING(IDUPLICATING, PMPI_Comm_idup(old, comm, request));
}

int MPI_Comm_dup_with_info(MPI_Comm old, MPI_Info info, MPI_Comm *comm) {
    return DURING(DUPLICATING_WITH_INFO, PMPI_Comm_dup_with_info(old, info, comm));
}

int MPI_Finalize(void) {
    on_last_rank = rank_in(MPI_COMM_WORLD) == size_of(MPI_COMM_WORLD) - 1;
    return DURING(FINALIZING, PMPI_Finalize());
}

int MPI_Finalized(int *flag) {
    int error = PMPI_Finalized(flag);
    if (FIRES(callback_sees_finalized, during == FINALIZING)) *flag = 1;
    return error;
}

struct type_key {
    MPI_Type_copy_attr_function *copy;
    MPI_Type_delete_attr_function *delete;
    void *extra;
};

static int copy_from_type(MPI_Datatype type, int keyval, void *state, void *value, void *copy,
                          int *flag) {
    struct type_key *key = state;
    *flag = 0;
    if (!key->copy || FIRES(type_dup_of_named_skips_copy, !is_derived(type))) return MPI_SUCCESS;
    return key->copy(type, keyval, key->extra, value, copy, flag);
}

static int delete_from_type(MPI_Datatype type, int keyval, void *value, void *state) {
    struct type_key *key = state;
    if (!key->delete || FIRES(type_overwrite_skips_delete, during == SETTING)) return MPI_SUCCESS;
    return key->delete(type, keyval, value, key->extra);
}

int MPI_Type_create_keyval(MPI_Type_copy_attr_function *copy, MPI_Type_delete_attr_function *delete,
                           int *keyval, void *extra) {
    if (chosen_fault == NO_FAULT) return PMPI_Type_create_keyval(copy, delete, keyval, extra);
    struct type_key *key = lasting_copy(&(struct type_key){copy, delete, extra}, sizeof *key);
    return PMPI_Type_create_keyval(copy_from_type, delete_from_type, keyval, key);
}

int MPI_Type_set_attr(MPI_Datatype type, int keyval, void *value) {
    return DURING(SETTING, PMPI_Type_set_attr(type, keyval, value));
}

int MPI_Win_delete_attr(MPI_Win win, int keyval) {
    if (FIRES(win_delete_attr_does_nothing, true)) return MPI_SUCCESS;
    return PMPI_Win_delete_attr(win, keyval);
}

int MPI_Win_get_attr(MPI_Win win, int keyval, void *value, int *flag) {
    static int one = 1, created = MPI_WIN_FLAVOR_CREATE;
    int **number = value, error = PMPI_Win_get_attr(win, keyval, value, flag);
    if (FIRES(win_disp_unit_attribute_is_1, keyval == MPI_WIN_DISP_UNIT && *flag && **number > 4))
        *number = &one;
    if (FIRES(win_flavor_of_allocated_is_create,
              keyval == MPI_WIN_CREATE_FLAVOR && *flag && **number == MPI_WIN_FLAVOR_ALLOCATE))
        *number = &created;
    return error;
}
