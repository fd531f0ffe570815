/* MPI_T's performance variables, without its macros. The calls go through the MPI_ names, so that a
 * profiler sees them. */
#include <mpi.h>
#include <stddef.h>

struct mpispec_pvar {
    char name[256], description[1024];
    /* Positions in the lists below, or -1. */
    int class, type, binding;
    int continuous;
};

#define POSITION(result, type, value, ...)                      \
    do {                                                        \
        const type list[] = {__VA_ARGS__};                      \
        result = -1;                                            \
        for (size_t i = 0; i < sizeof list / sizeof *list; i++) \
            if (list[i] == value)                               \
                result = (int)i;                                \
    } while (0)

static MPI_T_pvar_session session;

/* MPI_T is never finalized: that would unload components that Open MPI still uses. */
int mpispec_pvar_count(int *count)
{
    static int started;
    int provided, code = MPI_SUCCESS;
    if (!started && (code = MPI_T_init_thread(MPI_THREAD_SINGLE, &provided)) == MPI_SUCCESS)
        code = MPI_T_pvar_session_create(&session);
    started = code == MPI_SUCCESS;
    return started ? MPI_T_pvar_get_num(count) : code;
}

int mpispec_pvar_describe(int index, struct mpispec_pvar *pvar)
{
    int name = sizeof pvar->name - 1, description = sizeof pvar->description - 1;
    int verbosity, class, binding, read_only, atomic;
    MPI_Datatype type;
    MPI_T_enum values;
    int code = MPI_T_pvar_get_info(index, pvar->name, &name, &verbosity, &class, &type, &values,
                                   pvar->description, &description, &binding, &read_only,
                                   &pvar->continuous, &atomic);
    if (code != MPI_SUCCESS)
        return code;
    POSITION(pvar->class, int, class, MPI_T_PVAR_CLASS_STATE, MPI_T_PVAR_CLASS_LEVEL,
             MPI_T_PVAR_CLASS_SIZE, MPI_T_PVAR_CLASS_PERCENTAGE, MPI_T_PVAR_CLASS_HIGHWATERMARK,
             MPI_T_PVAR_CLASS_LOWWATERMARK, MPI_T_PVAR_CLASS_COUNTER, MPI_T_PVAR_CLASS_AGGREGATE,
             MPI_T_PVAR_CLASS_TIMER, MPI_T_PVAR_CLASS_GENERIC);
    POSITION(pvar->type, MPI_Datatype, type, MPI_INT, MPI_UNSIGNED, MPI_LONG, MPI_UNSIGNED_LONG,
             MPI_LONG_LONG, MPI_UNSIGNED_LONG_LONG, MPI_COUNT, MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T,
             MPI_UINT64_T, MPI_CHAR, MPI_C_BOOL, MPI_DOUBLE);
    POSITION(pvar->binding, int, binding, MPI_T_BIND_NO_OBJECT, MPI_T_BIND_MPI_COMM,
             MPI_T_BIND_MPI_DATATYPE, MPI_T_BIND_MPI_ERRHANDLER, MPI_T_BIND_MPI_FILE,
             MPI_T_BIND_MPI_GROUP, MPI_T_BIND_MPI_OP, MPI_T_BIND_MPI_REQUEST, MPI_T_BIND_MPI_WIN,
             MPI_T_BIND_MPI_MESSAGE, MPI_T_BIND_MPI_INFO);
    return MPI_SUCCESS;
}

/* `object` points to a handle. A variable is never stopped: in Open MPI, stopping one of the
 * monitoring variables stops them all. */
int mpispec_pvar_open(int index, void *object, int start, MPI_T_pvar_handle *handle, int *length)
{
    int code = MPI_T_pvar_handle_alloc(session, index, object, handle, length);
    if (code == MPI_SUCCESS && start && (code = MPI_T_pvar_start(session, *handle)) != MPI_SUCCESS)
        MPI_T_pvar_handle_free(session, handle);
    return code;
}

int mpispec_pvar_read(MPI_T_pvar_handle handle, void *values)
{
    return MPI_T_pvar_read(session, handle, values);
}

void mpispec_pvar_close(MPI_T_pvar_handle handle)
{
    MPI_T_pvar_handle_free(session, &handle);
}

/* Lets the library move other ranks' messages on, and sends none. */
void mpispec_progress(void)
{
    int flag;
    PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
}
