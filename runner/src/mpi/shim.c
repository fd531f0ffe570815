/* What only a C compiler can get from mpi.h: macros, sizes, and typed calls for the runner's own
 * use. A spec's calls do not come through here; they are looked up by name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(sizeof(MPI_Aint) == 8 && sizeof(MPI_Count) == 8, "addresses and counts have 64 bits");
_Static_assert(sizeof(MPI_Comm) == sizeof(MPI_Request) && sizeof(MPI_Comm) == sizeof(MPI_Datatype),
               "all handles have one size");
_Static_assert(sizeof(MPI_Status) <= 32, "a long loop compares four words of each status");
_Static_assert(MPI_BSEND_OVERHEAD <= 1024, "buffer_attach allocates 1024 bytes for each message");

const size_t mpispec_handle_bytes = sizeof(MPI_Comm);
const size_t mpispec_status_bytes = sizeof(MPI_Status);
const size_t mpispec_status_offsets[3] = {
    offsetof(MPI_Status, MPI_SOURCE), offsetof(MPI_Status, MPI_TAG), offsetof(MPI_Status, MPI_ERROR)};

/* Returns 0 for a name that is not listed. */
int mpispec_constant(const char *name, intptr_t *value)
{
#define C(constant)                     \
    if (strcmp(name, #constant) == 0) { \
        *value = (intptr_t)(constant);  \
        return 1;                       \
    }
    C(MPI_ANY_SOURCE) C(MPI_ANY_TAG) C(MPI_PROC_NULL) C(MPI_ROOT) C(MPI_UNDEFINED)
    C(MPI_BSEND_OVERHEAD) C(MPI_IDENT) C(MPI_CONGRUENT) C(MPI_SIMILAR) C(MPI_UNEQUAL) C(MPI_CART)
    C(MPI_GRAPH) C(MPI_DIST_GRAPH) C(MPI_COMM_TYPE_SHARED) C(MPI_ORDER_C) C(MPI_ORDER_FORTRAN)
    C(MPI_DISTRIBUTE_BLOCK) C(MPI_DISTRIBUTE_CYCLIC) C(MPI_DISTRIBUTE_NONE)
    C(MPI_DISTRIBUTE_DFLT_DARG) C(MPI_TYPECLASS_INTEGER) C(MPI_TYPECLASS_REAL)
    C(MPI_TYPECLASS_COMPLEX) C(MPI_COMBINER_NAMED) C(MPI_COMBINER_DUP) C(MPI_COMBINER_CONTIGUOUS)
    C(MPI_COMBINER_VECTOR) C(MPI_COMBINER_HVECTOR) C(MPI_COMBINER_INDEXED) C(MPI_COMBINER_HINDEXED)
    C(MPI_COMBINER_INDEXED_BLOCK) C(MPI_COMBINER_HINDEXED_BLOCK) C(MPI_COMBINER_STRUCT)
    C(MPI_COMBINER_SUBARRAY) C(MPI_COMBINER_DARRAY) C(MPI_COMBINER_RESIZED) C(MPI_LOCK_EXCLUSIVE)
    C(MPI_LOCK_SHARED) C(MPI_MODE_NOCHECK) C(MPI_MODE_NOSTORE) C(MPI_MODE_NOPUT)
    C(MPI_MODE_NOPRECEDE) C(MPI_MODE_NOSUCCEED) C(MPI_WIN_FLAVOR_CREATE) C(MPI_WIN_FLAVOR_ALLOCATE)
    C(MPI_WIN_FLAVOR_DYNAMIC) C(MPI_WIN_FLAVOR_SHARED) C(MPI_WIN_SEPARATE) C(MPI_WIN_UNIFIED)
    C(MPI_WIN_BASE) C(MPI_WIN_SIZE) C(MPI_WIN_DISP_UNIT) C(MPI_WIN_CREATE_FLAVOR) C(MPI_WIN_MODEL)
    C(MPI_KEYVAL_INVALID) C(MPI_TAG_UB) C(MPI_HOST) C(MPI_IO) C(MPI_WTIME_IS_GLOBAL)
    C(MPI_LASTUSEDCODE) C(MPI_THREAD_SINGLE) C(MPI_THREAD_FUNNELED) C(MPI_THREAD_SERIALIZED)
    C(MPI_THREAD_MULTIPLE) C(MPI_MAX_INFO_KEY) C(MPI_MAX_INFO_VAL) C(MPI_MAX_OBJECT_NAME)
    C(MPI_MAX_ERROR_STRING) C(MPI_MAX_PROCESSOR_NAME) C(MPI_SUCCESS) C(MPI_ERR_BUFFER)
    C(MPI_ERR_COUNT) C(MPI_ERR_TYPE) C(MPI_ERR_TAG) C(MPI_ERR_COMM) C(MPI_ERR_RANK)
    C(MPI_ERR_REQUEST) C(MPI_ERR_ROOT) C(MPI_ERR_GROUP) C(MPI_ERR_OP) C(MPI_ERR_TOPOLOGY)
    C(MPI_ERR_DIMS) C(MPI_ERR_ARG) C(MPI_ERR_UNKNOWN) C(MPI_ERR_TRUNCATE) C(MPI_ERR_OTHER)
    C(MPI_ERR_INTERN) C(MPI_ERR_IN_STATUS) C(MPI_ERR_PENDING) C(MPI_ERR_KEYVAL) C(MPI_ERR_NO_MEM)
    C(MPI_ERR_BASE) C(MPI_ERR_INFO_KEY) C(MPI_ERR_INFO_VALUE) C(MPI_ERR_INFO_NOKEY) C(MPI_ERR_INFO)
    C(MPI_ERR_WIN) C(MPI_ERR_SIZE) C(MPI_ERR_DISP) C(MPI_ERR_LOCKTYPE) C(MPI_ERR_ASSERT)
    C(MPI_ERR_RMA_CONFLICT) C(MPI_ERR_RMA_SYNC) C(MPI_ERR_RMA_RANGE) C(MPI_ERR_RMA_ATTACH)
    C(MPI_ERR_RMA_SHARED) C(MPI_ERR_RMA_FLAVOR) C(MPI_ERR_UNSUPPORTED_OPERATION) C(MPI_CHAR)
    C(MPI_WCHAR) C(MPI_SIGNED_CHAR) C(MPI_UNSIGNED_CHAR) C(MPI_SHORT) C(MPI_UNSIGNED_SHORT)
    C(MPI_INT) C(MPI_UNSIGNED) C(MPI_LONG) C(MPI_UNSIGNED_LONG) C(MPI_LONG_LONG)
    C(MPI_UNSIGNED_LONG_LONG) C(MPI_INT8_T) C(MPI_UINT8_T) C(MPI_INT16_T) C(MPI_UINT16_T)
    C(MPI_INT32_T) C(MPI_UINT32_T) C(MPI_INT64_T) C(MPI_UINT64_T) C(MPI_AINT) C(MPI_OFFSET)
    C(MPI_COUNT) C(MPI_FLOAT) C(MPI_DOUBLE) C(MPI_LONG_DOUBLE) C(MPI_C_FLOAT_COMPLEX)
    C(MPI_C_DOUBLE_COMPLEX) C(MPI_C_LONG_DOUBLE_COMPLEX) C(MPI_C_BOOL) C(MPI_BYTE) C(MPI_PACKED)
    C(MPI_2INT) C(MPI_SHORT_INT) C(MPI_LONG_INT) C(MPI_FLOAT_INT) C(MPI_DOUBLE_INT)
    C(MPI_LONG_DOUBLE_INT) C(MPI_MAX) C(MPI_MIN) C(MPI_SUM) C(MPI_PROD) C(MPI_LAND) C(MPI_LOR)
    C(MPI_LXOR) C(MPI_BAND) C(MPI_BOR) C(MPI_BXOR) C(MPI_MAXLOC) C(MPI_MINLOC) C(MPI_REPLACE)
    C(MPI_NO_OP) C(MPI_COMM_WORLD) C(MPI_COMM_SELF) C(MPI_COMM_NULL) C(MPI_DATATYPE_NULL)
    C(MPI_OP_NULL) C(MPI_GROUP_NULL) C(MPI_GROUP_EMPTY) C(MPI_REQUEST_NULL) C(MPI_MESSAGE_NULL)
    C(MPI_MESSAGE_NO_PROC) C(MPI_WIN_NULL) C(MPI_INFO_NULL) C(MPI_INFO_ENV) C(MPI_ERRHANDLER_NULL)
    C(MPI_ERRORS_RETURN) C(MPI_ERRORS_ARE_FATAL) C(MPI_IN_PLACE) C(MPI_BOTTOM) C(MPI_STATUS_IGNORE)
    C(MPI_STATUSES_IGNORE) C(MPI_UNWEIGHTED) C(MPI_WEIGHTS_EMPTY)
    C(MPI_COMM_NULL_COPY_FN) C(MPI_COMM_DUP_FN) C(MPI_COMM_NULL_DELETE_FN)
    C(MPI_TYPE_NULL_COPY_FN) C(MPI_TYPE_DUP_FN) C(MPI_TYPE_NULL_DELETE_FN)
    C(MPI_WIN_NULL_COPY_FN) C(MPI_WIN_DUP_FN) C(MPI_WIN_NULL_DELETE_FN)
    C(MPI_ERR_LASTCODE) C(MPI_VERSION) C(MPI_SUBVERSION) C(MPI_MAX_LIBRARY_VERSION_STRING)
    C(MPI_T_BIND_NO_OBJECT) C(MPI_T_BIND_MPI_COMM) C(MPI_T_PVAR_CLASS_STATE)
    C(MPI_T_PVAR_CLASS_LEVEL) C(MPI_T_PVAR_CLASS_SIZE) C(MPI_T_PVAR_CLASS_PERCENTAGE)
    C(MPI_T_PVAR_CLASS_HIGHWATERMARK) C(MPI_T_PVAR_CLASS_LOWWATERMARK) C(MPI_T_PVAR_CLASS_COUNTER)
    C(MPI_T_PVAR_CLASS_AGGREGATE) C(MPI_T_PVAR_CLASS_TIMER) C(MPI_T_PVAR_CLASS_GENERIC)
    C(MPI_T_ERR_INVALID_NAME) C(MPI_T_ERR_INVALID_HANDLE) C(MPI_T_ERR_INVALID_INDEX)
    C(MPI_T_ERR_CVAR_SET_NOT_NOW) C(MPI_T_ERR_CVAR_SET_NEVER) C(MPI_T_ERR_PVAR_NO_STARTSTOP)
    C(MPI_T_ERR_PVAR_NO_WRITE) C(MPI_T_ERR_PVAR_NO_ATOMIC) C(MPI_T_PVAR_SESSION_NULL)
    C(MPI_T_PVAR_HANDLE_NULL) C(MPI_T_CVAR_HANDLE_NULL)
    return 0;
}

/* At most `capacity` bytes of how the loaded library names itself, with a NUL. */
void mpispec_library_version(char *text, size_t capacity)
{
    /* Not MPI_MAX_LIBRARY_VERSION_STRING: the library may not be the one of this header. */
    static char whole[1 << 16];
    int length = 0;
    /* With QMPI, even a PMPI_ call would fix the chain of tools before the spec's is known. */
    int (*below_tools)(void *, int, char *, int *) = dlsym(RTLD_DEFAULT, "QMPI_Get_library_version");
    if (below_tools)
        below_tools(NULL, 0, whole, &length);
    else
        PMPI_Get_library_version(whole, &length);
    strncat(text, whole, capacity - 1);
}

/* How the headers name their library, or the one that it derives from. */
const char *mpispec_header_version(void)
{
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)
#if defined(OMPI_MAJOR_VERSION)
    return "Open MPI " TEXT(OMPI_MAJOR_VERSION) "." TEXT(OMPI_MINOR_VERSION) "." TEXT(
        OMPI_RELEASE_VERSION);
#elif defined(MPICH_VERSION)
    return "MPICH " MPICH_VERSION;
#else
    return "";
#endif
}

/* The runner's own traffic stays on this communicator and on PMPI_ calls, which tools do not see. */
static MPI_Comm private_world;

int mpispec_init(int *rank, int *size)
{
    int provided;
    /* At any higher level, Open MPI 4 takes locks in each call that most programs never meet. */
    int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SINGLE, &provided);
    if (code != MPI_SUCCESS)
        return code;
    PMPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    PMPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    PMPI_Comm_rank(MPI_COMM_WORLD, rank);
    PMPI_Comm_size(MPI_COMM_WORLD, size);
    return PMPI_Comm_dup(MPI_COMM_WORLD, &private_world);
}

int mpispec_finalize(void)
{
    return MPI_Finalize();
}

/* An error counts as a message, so that the receive meets it. */
int mpispec_has_message(int source)
{
    int flag = 0;
    return PMPI_Iprobe(source, 0, private_world, &flag, MPI_STATUS_IGNORE) != MPI_SUCCESS || flag;
}

/* A negative rank means that there is nothing to send, or to receive. */
int mpispec_exchange(const void *out, int out_bytes, int dest, void *in, int in_bytes, int source)
{
    if (source < 0)
        return dest < 0 ? MPI_SUCCESS : PMPI_Send(out, out_bytes, MPI_BYTE, dest, 0, private_world);
    if (dest < 0)
        return PMPI_Recv(in, in_bytes, MPI_BYTE, source, 0, private_world, MPI_STATUS_IGNORE);
    return PMPI_Sendrecv(out, out_bytes, MPI_BYTE, dest, 0, in, in_bytes, MPI_BYTE, source, 0,
                         private_world, MPI_STATUS_IGNORE);
}

/* `text` has room for 1024 bytes. Returns the error's class, or -1. */
int mpispec_explain(int code, char *text)
{
    _Static_assert(MPI_MAX_ERROR_STRING <= 1024, "the caller's array is long enough");
    int class = -1, length = 0;
    PMPI_Error_string(code, text, &length);
    MPI_Error_class(code, &class);
    return class;
}
