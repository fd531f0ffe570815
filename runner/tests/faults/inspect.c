/* Questions about a call's arguments, by which a fault decides whether and where to strike. */
#include "faults.h"

int rank_in(MPI_Comm comm) {
    int rank = -1;
    PMPI_Comm_rank(comm, &rank);
    return rank;
}

int size_of(MPI_Comm comm) {
    int size = 0;
    PMPI_Comm_size(comm, &size);
    return size;
}

int peers_of(MPI_Comm comm) {
    int size = size_of(comm);
    if (is_inter(comm)) PMPI_Comm_remote_size(comm, &size);
    return size;
}

bool is_inter(MPI_Comm comm) {
    int inter = 0;
    PMPI_Comm_test_inter(comm, &inter);
    return inter;
}

bool is_reordered(MPI_Comm comm) {
    int result = MPI_UNEQUAL;
    PMPI_Comm_compare(comm, MPI_COMM_WORLD, &result);
    return result == MPI_SIMILAR;
}

bool is_sub(MPI_Comm comm) {
    return !is_inter(comm) && size_of(comm) > 1 && size_of(comm) < size_of(MPI_COMM_WORLD);
}

bool is_root(int root, MPI_Comm comm) { return root == (is_inter(comm) ? MPI_ROOT : rank_in(comm)); }

bool is_leaf(int root, MPI_Comm comm) { return root >= 0 && !is_root(root, comm); }

int topology_of(MPI_Comm comm) {
    int topology = MPI_UNDEFINED;
    PMPI_Topo_test(comm, &topology);
    return topology;
}

int class_of(int error) {
    int class = error;
    PMPI_Error_class(error, &class);
    return class;
}

MPI_Count bytes_in(MPI_Count count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (type != MPI_DATATYPE_NULL) PMPI_Type_size_x(type, &size);
    return count * size;
}

MPI_Aint extent_of(MPI_Datatype type) {
    MPI_Aint lb, extent = 0;
    PMPI_Type_get_extent(type, &lb, &extent);
    return extent;
}

int combiner_of(MPI_Datatype type) {
    int integers, addresses, types, combiner = MPI_COMBINER_NAMED;
    if (type != MPI_DATATYPE_NULL)
        PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    return combiner;
}

bool is_derived(MPI_Datatype type) { return combiner_of(type) != MPI_COMBINER_NAMED; }

int received_bytes(const MPI_Status *status) {
    int bytes = 0;
    PMPI_Get_count(status, MPI_BYTE, &bytes);
    return bytes;
}

void set_received_bytes(MPI_Status *status, int bytes) {
    PMPI_Status_set_elements(status, MPI_BYTE, bytes);
}

bool is_descending(int count, const int values[]) {
    return count > 1 && values[0] > values[count - 1];
}

bool has_zero(int count, const int values[]) {
    for (int i = 0; i < count; i++)
        if (values[i] == 0) return true;
    return false;
}

static struct span span_at(const void *buffer, MPI_Count index, MPI_Datatype type) {
    MPI_Aint lb, length;
    if (bytes_in(1, type) == 0) return (struct span){0};
    PMPI_Type_get_true_extent(type, &lb, &length);
    return (struct span){(char *)((intptr_t)buffer + index * extent_of(type) + lb), length};
}

struct span element(const void *buffer, MPI_Count index, MPI_Datatype type) {
    return index < 0 ? (struct span){0} : span_at(buffer, index, type);
}

struct span block_end(const void *buffer, int count, int displ, MPI_Datatype type) {
    return count <= 0 ? (struct span){0} : span_at(buffer, displ + count - 1, type);
}

struct span first_gap(const void *buffer, MPI_Datatype type) {
    struct span whole = element(buffer, 0, type);
    size_t size = bytes_in(1, type);
    if (whole.length <= size || whole.length > MIB) return (struct span){0};

    /* Unpacking ones over zeros shows which bytes the type covers. */
    char *ones = memset(malloc(size), 1, size), *map = calloc(1, whole.length);
    intptr_t lb = (intptr_t)whole.at - (intptr_t)buffer;
    PMPI_Unpack(ones, size, &(int){0}, (void *)((intptr_t)map - lb), 1, type, MPI_COMM_SELF);
    struct span gap = {whole.at + strnlen(map, whole.length), 1};
    free(ones);
    free(map);
    return gap;
}

void *lasting_copy(const void *data, size_t length) {
    void *copy = malloc(length + 1);
    return length ? memcpy(copy, data, length) : copy;
}
