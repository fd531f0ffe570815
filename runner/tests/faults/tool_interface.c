/* MPI_T performance variables. */
#include "faults.h"

static struct variable {
    MPI_T_pvar_handle handle;
    MPI_Datatype type;
    int count;
    struct variable *older;
} *newest;

int MPI_T_pvar_handle_alloc(MPI_T_pvar_session session, int index, void *object,
                            MPI_T_pvar_handle *handle, int *count) {
    int error = PMPI_T_pvar_handle_alloc(session, index, object, handle, count);
    if (!ON(pvar_undercounts) || error != MPI_SUCCESS) return error;
    struct variable variable = {*handle, MPI_DATATYPE_NULL, *count, newest};
    int unused;
    MPI_T_enum values;
    PMPI_T_pvar_get_info(index, NULL, &(int){0}, &unused, &unused, &variable.type, &values, NULL,
                         &(int){0}, &unused, &unused, &unused, &unused);
    newest = lasting_copy(&variable, sizeof variable);
    return error;
}

int MPI_T_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *values) {
    int error = PMPI_T_pvar_read(session, handle, values);
    struct variable *variable = newest;
    while (variable && variable->handle != handle) variable = variable->older;
    if (!FIRES(pvar_undercounts, variable && error == MPI_SUCCESS)) return error;

    MPI_Datatype type = variable->type;
    for (int i = 0; i < variable->count; i++) {
        if (type == MPI_INT) ((int *)values)[i] /= 2;
        if (type == MPI_UNSIGNED) ((unsigned *)values)[i] /= 2;
        if (type == MPI_UNSIGNED_LONG) ((unsigned long *)values)[i] /= 2;
        if (type == MPI_UNSIGNED_LONG_LONG) ((unsigned long long *)values)[i] /= 2;
        if (type == MPI_COUNT) ((MPI_Count *)values)[i] /= 2;
        if (type == MPI_DOUBLE) ((double *)values)[i] /= 2;
    }
    return error;
}
