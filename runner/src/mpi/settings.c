/* Reads control variables, to see whether a setting in the environment has taken effect. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { ABSENT, UNREADABLE, NUMBER, TEXT };

static bool as_number(MPI_Datatype type, const void *value, long long *number)
{
    if (type == MPI_INT)
        *number = *(const int *)value;
    else if (type == MPI_UNSIGNED)
        *number = *(const unsigned *)value;
    else if (type == MPI_C_BOOL)
        *number = *(const bool *)value;
    else if (type == MPI_UNSIGNED_LONG || type == MPI_UNSIGNED_LONG_LONG || type == MPI_COUNT)
        *number = *(const long long *)value;
    else
        return false;
    return true;
}

static void name_item(MPI_T_enum names, long long number, char *text, int capacity)
{
    int items = 0, length = 0, value;
    PMPI_T_enum_get_info(names, &items, NULL, &length);
    for (int item = 0; item < items; item++) {
        length = capacity;
        if (PMPI_T_enum_get_item(names, item, &value, text, &length) == MPI_SUCCESS &&
            value == number)
            return;
    }
    text[0] = 0;
}

/* For a NUMBER, `text` is its name, if it has one. */
int mpispec_read_setting(const char *name, long long *number, char *text, int capacity)
{
    /* MPI_T stays initialised: MPICH 4.0 cannot initialise it a second time. */
    static bool is_ready;
    int index, level, bind, count, no_name = 0, no_description = 0, kind = UNREADABLE;
    MPI_Datatype type;
    MPI_T_enum names;
    MPI_T_cvar_handle handle;
    if (!is_ready && PMPI_T_init_thread(MPI_THREAD_SINGLE, &level) != MPI_SUCCESS)
        return UNREADABLE;
    is_ready = true;
    if (PMPI_T_cvar_get_index(name, &index) != MPI_SUCCESS)
        return ABSENT;
    if (PMPI_T_cvar_get_info(index, NULL, &no_name, &level, &type, &names, NULL, &no_description,
                             &bind, &level) != MPI_SUCCESS ||
        bind != MPI_T_BIND_NO_OBJECT ||
        PMPI_T_cvar_handle_alloc(index, NULL, &handle, &count) != MPI_SUCCESS)
        return UNREADABLE;
    /* Open MPI copies a whole string, whatever count it gave. No variable is longer than this. */
    char *value = calloc((size_t)count + (1 << 17), sizeof(long long));
    if (value && PMPI_T_cvar_read(handle, value) == MPI_SUCCESS) {
        if (type == MPI_CHAR && snprintf(text, capacity, "%s", value) < capacity)
            kind = TEXT;
        else if (count == 1 && as_number(type, value, number))
            kind = NUMBER;
        if (kind == NUMBER && names != MPI_T_ENUM_NULL)
            name_item(names, *number, text, capacity);
    }
    free(value);
    PMPI_T_cvar_handle_free(&handle);
    return kind;
}
