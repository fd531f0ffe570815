/* Partitioned communication. */
#include "faults.h"

#ifdef HAS_MPI_4
int MPI_Precv_init(void *buffer, int partitions, MPI_Count count, MPI_Datatype type, int source,
                   int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request) {
    struct call call = {PERSISTENT, request};
    if (ON(precv_odd_partitions_lose_last) && partitions > 1 && partitions % 2)
        lose(&call, element(buffer, partitions * count - 1, type));
    if (ON(precv_stale_on_restart) && partitions * count > 0) {
        lose(&call, element(buffer, 0, type));
        call.damage.spared_starts = 1;
    }
    return RUN(&call,
               PMPI_Precv_init(buffer, partitions, count, type, source, tag, comm, info, request));
}

int MPI_Pready_range(int low, int high, MPI_Request request) {
    if (FIRES(pready_range_of_one_is_ignored, low == high)) return MPI_SUCCESS;
    return PMPI_Pready_range(low, high, request);
}

int MPI_Parrived(MPI_Request request, int partition, int *flag) {
    int error = PMPI_Parrived(request, partition, flag);
    if (ON(parrived_answers_for_partition_0) && !*flag && partition > 0) {
        error = PMPI_Parrived(request, 0, flag);
        if (*flag) log_firing();
    }
    return error;
}
#endif
