/* Datatype constructors, queries, and packing. */
#include "faults.h"

/* Replaces a type with one of the same data and other bounds. */
static void rebound(MPI_Datatype *type, MPI_Aint lb, MPI_Aint extent) {
    MPI_Datatype right = *type;
    PMPI_Type_create_resized(right, lb, extent, type);
    PMPI_Type_free(&right);
}

static MPI_Aint lb_of(MPI_Datatype type) {
    MPI_Aint lb = 0;
    PMPI_Type_get_extent(type, &lb, &(MPI_Aint){0});
    return lb;
}

/* Replaces a type with one whose bounds are those of its data, and logs if that changes them. */
static void drop_padding(MPI_Datatype *type) {
    MPI_Aint lb, extent;
    PMPI_Type_get_true_extent(*type, &lb, &extent);
    if (bytes_in(1, *type) > 0 && extent != extent_of(*type) && log_firing())
        rebound(type, lb, extent);
}

int MPI_Type_contiguous(int count, MPI_Datatype old, MPI_Datatype *type) {
    int error = PMPI_Type_contiguous(count, old, type);
    if (ON(contiguous_forgets_resizing) && combiner_of(old) == MPI_COMBINER_RESIZED)
        drop_padding(type);
    return error;
}

int MPI_Type_vector(int count, int length, int stride, MPI_Datatype old, MPI_Datatype *type) {
    if (FIRES(vector_of_vector_strides_by_size,
              count > 1 && length > 0 && combiner_of(old) == MPI_COMBINER_VECTOR &&
                  bytes_in(1, old) != extent_of(old)))
        return PMPI_Type_create_hvector(count, length, bytes_in(stride, old), old, type);
    int error = PMPI_Type_vector(count, length, stride, old, type);
    if (FIRES(vector_negative_stride_lb_is_0, stride < 0 && lb_of(*type) < 0))
        rebound(type, 0, extent_of(*type));
    return error;
}

int MPI_Type_create_hvector(int count, int length, MPI_Aint stride, MPI_Datatype old,
                            MPI_Datatype *type) {
    if (FIRES(hvector_rounds_stride,
              count > 1 && length > 0 && extent_of(old) > 0 && stride % extent_of(old)))
        stride -= stride % extent_of(old);
    return PMPI_Type_create_hvector(count, length, stride, old, type);
}

int MPI_Type_indexed(int count, const int lengths[], const int displs[], MPI_Datatype old,
                     MPI_Datatype *type) {
    for (int i = 0; i + 1 < count; i++)
        if (FIRES(indexed_stops_at_empty_block, lengths[i] == 0 && lengths[i + 1] > 0)) count = i;
    return PMPI_Type_indexed(count, lengths, displs, old, type);
}

int MPI_Type_create_hindexed(int count, const int lengths[], const MPI_Aint displs[],
                             MPI_Datatype old, MPI_Datatype *type) {
    if (FIRES(hindexed_single_block_ignores_displ, count == 1 && lengths[0] > 0 && displs[0] != 0))
        return PMPI_Type_contiguous(lengths[0], old, type);
    return PMPI_Type_create_hindexed(count, lengths, displs, old, type);
}

static int ascending(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int MPI_Type_create_indexed_block(int count, int length, const int displs[], MPI_Datatype old,
                                  MPI_Datatype *type) {
    if (FIRES(indexed_block_sorts_displs, length > 0 && is_descending(count, displs))) {
        int *sorted = lasting_copy(displs, count * sizeof *displs);
        qsort(sorted, count, sizeof *sorted, ascending);
        displs = sorted;
    }
    return PMPI_Type_create_indexed_block(count, length, displs, old, type);
}

int MPI_Type_create_hindexed_block(int count, int length, const MPI_Aint displs[], MPI_Datatype old,
                                   MPI_Datatype *type) {
    if (FIRES(hindexed_block_of_derived_is_short, count > 0 && length > 1 && is_derived(old)))
        length = 1;
    return PMPI_Type_create_hindexed_block(count, length, displs, old, type);
}

int MPI_Type_create_struct(int count, const int lengths[], const MPI_Aint displs[],
                           const MPI_Datatype types[], MPI_Datatype *type) {
    int error = PMPI_Type_create_struct(count, lengths, displs, types, type);
    if (ON(struct_lacks_tail_padding) && count > 1 && !is_derived(types[count - 1]))
        drop_padding(type);
    return error;
}

int MPI_Type_create_subarray(int dimensions, const int sizes[], const int subsizes[],
                             const int starts[], int order, MPI_Datatype old, MPI_Datatype *type) {
    if (FIRES(subarray_3d_fortran_is_c, dimensions == 3 && order == MPI_ORDER_FORTRAN))
        order = MPI_ORDER_C;
    int error = PMPI_Type_create_subarray(dimensions, sizes, subsizes, starts, order, old, type);
    if (ON(subarray_1d_has_tight_bounds) && dimensions == 1) drop_padding(type);
    return error;
}

int MPI_Type_create_darray(int size, int rank, int dimensions, const int sizes[],
                           const int distributions[], const int blocks[], const int grid[], int order,
                           MPI_Datatype old, MPI_Datatype *type) {
    for (int i = 0; i < dimensions; i++)
        if (FIRES(darray_ignores_cyclic_block,
                  distributions[i] == MPI_DISTRIBUTE_CYCLIC && blocks[i] > 1 && grid[i] > 1)) {
            int *single = lasting_copy(blocks, dimensions * sizeof *blocks);
            single[i] = 1;
            blocks = single;
        }
    return PMPI_Type_create_darray(size, rank, dimensions, sizes, distributions, blocks, grid, order,
                                   old, type);
}

int MPI_Type_create_resized(MPI_Datatype old, MPI_Aint lb, MPI_Aint extent, MPI_Datatype *type) {
    if (FIRES(resized_negative_lb_is_0, lb < 0)) lb = 0;
    return PMPI_Type_create_resized(old, lb, extent, type);
}

int MPI_Type_dup(MPI_Datatype old, MPI_Datatype *type) {
    int error = PMPI_Type_dup(old, type);
    if (ON(type_dup_forgets_resizing) && combiner_of(old) == MPI_COMBINER_RESIZED) {
        drop_padding(type);
        PMPI_Type_commit(type);
    }
    return error;
}

int MPI_Type_size(MPI_Datatype type, int *size) {
    int error = PMPI_Type_size(type, size);
    if (FIRES(type_size_of_pair_has_padding, type == MPI_LONG_INT)) *size = extent_of(type);
    return error;
}

int MPI_Type_get_extent(MPI_Datatype type, MPI_Aint *lb, MPI_Aint *extent) {
    int error = PMPI_Type_get_extent(type, lb, extent);
    if (FIRES(negative_extent_reported_positive, *extent < 0)) *extent = -*extent;
    return error;
}

int MPI_Type_get_true_extent(MPI_Datatype type, MPI_Aint *lb, MPI_Aint *extent) {
    int error = PMPI_Type_get_true_extent(type, lb, extent);
    if (FIRES(true_extent_follows_resizing, combiner_of(type) == MPI_COMBINER_RESIZED &&
                                                bytes_in(1, type) > 0 && *extent != extent_of(type)))
        *extent = extent_of(type);
    return error;
}

int MPI_Type_get_envelope(MPI_Datatype type, int *integers, int *addresses, int *types,
                          int *combiner) {
    int error = PMPI_Type_get_envelope(type, integers, addresses, types, combiner);
    if (FIRES(envelope_of_dup_is_contiguous, *combiner == MPI_COMBINER_DUP))
        *combiner = MPI_COMBINER_CONTIGUOUS;
    return error;
}

int MPI_Get_elements(const MPI_Status *status, MPI_Datatype type, int *count) {
    int whole = 0, error = PMPI_Get_elements(status, type, count);
    if (ON(get_elements_of_part_undefined)) PMPI_Get_count(status, type, &whole);
    if (FIRES(get_elements_of_part_undefined, whole == MPI_UNDEFINED && *count != MPI_UNDEFINED))
        *count = MPI_UNDEFINED;
    return error;
}

int MPI_Pack(const void *data, int count, MPI_Datatype type, void *packed, int size, int *position,
             MPI_Comm comm) {
    struct call call = {BLOCKING};
    if (ON(pack_at_odd_position_flips) && *position % 2 && count > 0 && bytes_in(1, type) > 1)
        flip(&call, (struct span){(char *)packed + *position, 1});
    return RUN(&call, PMPI_Pack(data, count, type, packed, size, position, comm));
}

int MPI_Unpack(const void *packed, int size, int *position, void *data, int count, MPI_Datatype type,
               MPI_Comm comm) {
    struct call call = {BLOCKING};
    if (ON(unpack_indexed_writes_gap) && count > 0 && combiner_of(type) == MPI_COMBINER_INDEXED)
        flip(&call, first_gap(data, type));
    if (ON(unpack_large_loses_last) && bytes_in(count, type) > 32 * KIB)
        lose(&call, element(data, count - 1, type));
    return RUN(&call, PMPI_Unpack(packed, size, position, data, count, type, comm));
}

int MPI_Pack_size(int count, MPI_Datatype type, MPI_Comm comm, int *size) {
    if (FIRES(pack_size_of_structs_counts_one,
              count > 1 && combiner_of(type) == MPI_COMBINER_STRUCT))
        count = 1;
    return PMPI_Pack_size(count, type, comm, size);
}
