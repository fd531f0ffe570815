/* Groups and communicators. */
#include "faults.h"

static int members_of(MPI_Group group) {
    int size = 0;
    PMPI_Group_size(group, &size);
    return size;
}

/* Puts a group's members in the world's order, and logs if that changes it. */
static MPI_Group in_world_order(MPI_Group group) {
    MPI_Group world, ordered;
    int result;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_intersection(world, group, &ordered);
    PMPI_Group_free(&world);
    PMPI_Group_compare(group, ordered, &result);
    if (result != MPI_IDENT) log_firing();
    return ordered;
}

int MPI_Group_union(MPI_Group a, MPI_Group b, MPI_Group *group) {
    int error = PMPI_Group_union(a, b, group);
    if (ON(group_union_sorts)) *group = in_world_order(*group);
    return error;
}

int MPI_Group_intersection(MPI_Group a, MPI_Group b, MPI_Group *group) {
    if (FIRES(group_intersection_follows_smaller, members_of(b) > 1 && members_of(b) < members_of(a)))
        return PMPI_Group_intersection(b, a, group);
    return PMPI_Group_intersection(a, b, group);
}

int MPI_Group_difference(MPI_Group a, MPI_Group b, MPI_Group *group) {
    if (FIRES(group_minus_empty_is_empty, members_of(a) > 0 && members_of(b) == 0)) b = a;
    return PMPI_Group_difference(a, b, group);
}

int MPI_Group_excl(MPI_Group old, int count, const int ranks[], MPI_Group *group) {
    if (FIRES(group_excl_descending_misses_last, is_descending(count, ranks))) count--;
    return PMPI_Group_excl(old, count, ranks, group);
}

int MPI_Group_range_incl(MPI_Group old, int count, int ranges[][3], MPI_Group *group) {
    int error = PMPI_Group_range_incl(old, count, ranges, group);
    if (ON(group_range_negative_stride_sorts) && count > 0 && ranges[0][2] < 0)
        *group = in_world_order(*group);
    return error;
}

int MPI_Group_range_excl(MPI_Group old, int count, int ranges[][3], MPI_Group *group) {
    if (FIRES(group_range_excl_takes_one_range, count > 1)) count = 1;
    return PMPI_Group_range_excl(old, count, ranges, group);
}

int MPI_Group_translate_ranks(MPI_Group from, int count, const int ranks[], MPI_Group to,
                              int translated[]) {
    int error = PMPI_Group_translate_ranks(from, count, ranks, to, translated);
    for (int i = 0; i < count; i++)
        if (FIRES(translate_proc_null_is_undefined, ranks[i] == MPI_PROC_NULL))
            translated[i] = MPI_UNDEFINED;
    return error;
}

int MPI_Group_compare(MPI_Group a, MPI_Group b, int *result) {
    int error = PMPI_Group_compare(a, b, result);
    if (FIRES(group_compare_only_sizes, *result == MPI_UNEQUAL && members_of(a) == members_of(b)))
        *result = MPI_SIMILAR;
    return error;
}

int MPI_Comm_compare(MPI_Comm a, MPI_Comm b, int *result) {
    int error = PMPI_Comm_compare(a, b, result);
    if (FIRES(comm_compare_ignores_order, *result == MPI_SIMILAR)) *result = MPI_CONGRUENT;
    if (FIRES(comm_compare_inter_dup_is_ident, *result == MPI_CONGRUENT && is_inter(a)))
        *result = MPI_IDENT;
    return error;
}

static bool handles_errors(MPI_Comm comm) {
    MPI_Errhandler handler;
    PMPI_Comm_get_errhandler(comm, &handler);
    bool handles = handler != MPI_ERRORS_ARE_FATAL;
    PMPI_Errhandler_free(&handler);
    return handles;
}

int MPI_Comm_split(MPI_Comm old, int color, int key, MPI_Comm *comm) {
    if (FIRES(split_negative_key_is_0, key < 0)) key = 0;
    if (FIRES(split_color_cut_to_8_bits, color > 0xff)) color &= 0xff;
    if (FIRES(split_reordered_ties_by_world, key == 0 && is_reordered(old)))
        key = rank_in(MPI_COMM_WORLD);
    int error = PMPI_Comm_split(old, color, key, comm);
    if (FIRES(split_forgets_errhandler,
              error == MPI_SUCCESS && *comm != MPI_COMM_NULL && handles_errors(*comm)))
        PMPI_Comm_set_errhandler(*comm, MPI_ERRORS_ARE_FATAL);
    return error;
}

int MPI_Comm_split_type(MPI_Comm old, int kind, int key, MPI_Info info, MPI_Comm *comm) {
    if (FIRES(split_type_ignores_key, key != 0 && key != rank_in(old))) key = 0;
    return PMPI_Comm_split_type(old, kind, key, info, comm);
}

int MPI_Comm_create_group(MPI_Comm old, MPI_Group group, int tag, MPI_Comm *comm) {
    if (ON(create_group_sorts)) group = in_world_order(group);
    return PMPI_Comm_create_group(old, group, tag, comm);
}

int MPI_Comm_create(MPI_Comm old, MPI_Group group, MPI_Comm *comm) {
    int error = PMPI_Comm_create(old, group, comm);
    if (FIRES(comm_create_empty_gives_self, members_of(group) == 0))
        return PMPI_Comm_dup(MPI_COMM_SELF, comm);
    return error;
}

int MPI_Comm_dup(MPI_Comm old, MPI_Comm *comm) {
    if (FIRES(dup_forgets_graph, topology_of(old) == MPI_GRAPH))
        return PMPI_Comm_split(old, 0, 0, comm);
    return PMPI_Comm_dup(old, comm);
}

int MPI_Intercomm_merge(MPI_Comm inter, int high, MPI_Comm *comm) {
    if (FIRES(merge_uneven_inverts_high, size_of(inter) != peers_of(inter))) high = !high;
    return PMPI_Intercomm_merge(inter, high, comm);
}

int MPI_Comm_remote_size(MPI_Comm comm, int *size) {
    int error = PMPI_Comm_remote_size(comm, size);
    if (FIRES(remote_size_is_local, *size != size_of(comm))) *size = size_of(comm);
    return error;
}

int MPI_Comm_remote_group(MPI_Comm comm, MPI_Group *group) {
    int error = PMPI_Comm_remote_group(comm, group);
    if (ON(remote_group_sorts)) *group = in_world_order(*group);
    return error;
}
