/* Error classes and handlers. Wrong errors from other chapters' calls are in their files. */
#include "faults.h"

int MPI_Error_class(int code, int *class) {
    int error = PMPI_Error_class(code, class);
    if (FIRES(error_class_of_user_code_unknown, code > MPI_ERR_LASTCODE && *class != code))
        *class = MPI_ERR_UNKNOWN;
    return error;
}

int MPI_Error_string(int code, char *text, int *length) {
    int error = PMPI_Error_string(code, text, length);
    if (FIRES(error_string_length_counts_nul, error == MPI_SUCCESS)) ++*length;
    return error;
}

int MPI_Comm_call_errhandler(MPI_Comm comm, int code) {
    if (FIRES(call_errhandler_passes_other, code != MPI_ERR_OTHER)) code = MPI_ERR_OTHER;
    return PMPI_Comm_call_errhandler(comm, code);
}

int MPI_Win_call_errhandler(MPI_Win win, int code) {
    if (FIRES(win_call_errhandler_calls_nothing, true)) return MPI_SUCCESS;
    return PMPI_Win_call_errhandler(win, code);
}

int MPI_Comm_get_errhandler(MPI_Comm comm, MPI_Errhandler *handler) {
    if (FIRES(get_errhandler_answers_for_world, comm != MPI_COMM_WORLD && comm != MPI_COMM_SELF))
        comm = MPI_COMM_WORLD;
    return PMPI_Comm_get_errhandler(comm, handler);
}
