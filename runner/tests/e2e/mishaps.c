/* Ways for a job to go wrong that no spec is expected to find. MISHAP names one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is(const char *mishap)
{
    return strcmp(getenv("MISHAP"), mishap) == 0;
}

static int is_on_rank_1(const char *mishap)
{
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank == 1 && is(mishap);
}

static int is_damaged, broadcasts, is_disk_slow, is_verdict_late, is_send_damaged, own_connection;

/* As a library's transport could make one. */
static int connect_on_loopback(void)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&place;
    socklen_t length = sizeof place;
    int listener = socket(AF_INET, SOCK_STREAM, 0), connection = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, address, length) || listen(listener, 1) || getsockname(listener, address, &length) ||
        connect(connection, address, length))
        abort();
    return connection;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    if (is("init_crashes") || (is("threads_crash") && required != MPI_THREAD_SINGLE))
        abort();
    const char *segment = getenv("MISHAP_SEGMENT");
    if (segment && mmap(NULL, 1, PROT_READ, MAP_SHARED, open(segment, O_CREAT, 0600), 0) == MAP_FAILED)
        abort();
    if (is("connections_are_listed"))
        own_connection = connect_on_loopback();
    return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Win_free(MPI_Win *win)
{
    is_disk_slow = is_on_rank_1("record_is_slow_to_read");
    return PMPI_Win_free(win);
}

/* The runner's record of windows is a file without a name. */
off_t lseek64(int file, off_t offset, int whence)
{
    struct stat status;
    if (is_disk_slow && whence == SEEK_SET && fstat(file, &status) == 0 && status.st_nlink == 0) {
        is_disk_slow = 0;
        fputs("the disk is slow\n", stderr);
        sleep(5);
    }
    return syscall(SYS_lseek, file, offset, whence);
}

int MPI_Barrier(MPI_Comm comm)
{
    if (is_on_rank_1("barrier_is_slow_and_bcast_hangs"))
        usleep(20000);
    is_verdict_late = is_on_rank_1("counters_are_slow_to_judge");
    is_send_damaged = is_on_rank_1("own_message_is_damaged");
    return PMPI_Barrier(comm);
}

/* How the runner waits for rank 0's verdict on the counters. */
int PMPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    if (is_verdict_late && source == 0 && tag == 0) {
        is_verdict_late = 0;
        fputs("the verdict is late\n", stderr);
        sleep(5);
    }
    return ((__typeof__(PMPI_Iprobe) *)dlsym(RTLD_NEXT, "PMPI_Iprobe"))(source, tag, comm, flag, status);
}

/* How the runner's own messages go up and down the tree of ranks. */
int PMPI_Send(const void *out, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm)
{
    if (is_send_damaged)
        ((char *)out)[count - 1] ^= 1;
    return ((__typeof__(PMPI_Send) *)dlsym(RTLD_NEXT, "PMPI_Send"))(out, count, type, dest, tag, comm);
}

/* How the ranks exchange their records of windows. */
int PMPI_Sendrecv(const void *out, int count, MPI_Datatype type, int dest, int tag, void *in, int room,
                  MPI_Datatype in_type, int source, int in_tag, MPI_Comm comm, MPI_Status *status)
{
    if (is("long_own_message_is_damaged") && count > 20000)
        ((char *)out)[count - 1] ^= 1;
    return ((__typeof__(PMPI_Sendrecv) *)dlsym(RTLD_NEXT, "PMPI_Sendrecv"))(
        out, count, type, dest, tag, in, room, in_type, source, in_tag, comm, status);
}

static const char *promptness(int connection)
{
    int is_prompt;
    socklen_t length = sizeof is_prompt;
    if (getsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &is_prompt, &length) != 0)
        return NULL;
    return is_prompt ? "prompt" : "delayed";
}

static void list_connections(void)
{
    fprintf(stderr, "its own connection is %s\n", promptness(own_connection));
    for (int file = 0; file < 1024; file++)
        if (file != own_connection && promptness(file))
            fprintf(stderr, "another is %s\n", promptness(file));
}

int MPI_Finalize(void)
{
    if (is_on_rank_1("connections_are_listed"))
        list_connections();
    if (is_on_rank_1("finalize_crashes"))
        abort();
    return PMPI_Finalize();
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    if (is("allreduce_is_lost_and_bcast_interrupted"))
        return MPI_SUCCESS;
    is_damaged = is("allreduce_damages_bcast");
    return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    if (is_damaged)
        return MPI_SUCCESS;
    if (is("allreduce_is_lost_and_bcast_interrupted")) {
        /* As a launcher does when some rank has called MPI_Abort. */
        kill(getppid(), SIGTERM);
        for (;;)
            pause();
    }
    while (is("barrier_is_slow_and_bcast_hangs"))
        pause();
    if (is_on_rank_1("bcast_is_left_out"))
        return MPI_SUCCESS;
    if (is_on_rank_1("bcast_fails_on_rank_1"))
        return MPI_ERR_OTHER;
    if (is_on_rank_1("bcast_aborts")) {
        PMPI_Abort(comm, 0);
        /* MPICH 5's may return before its launcher has killed the rank. */
        for (;;)
            pause();
    }
    if (is_on_rank_1("third_bcast_crashes") && ++broadcasts == 3) {
        fwrite("last\0 words\n", 1, 12, stderr);
        abort();
    }
    if (is_on_rank_1("bcast_waits_for_ever")) {
        FILE *file = fopen("stuck.draft", "w");
        fprintf(file, "%d %d", (int)getpid(), (int)getppid());
        fclose(file);
        rename("stuck.draft", "stuck");
        for (;;)
            pause();
    }
    return PMPI_Bcast(buffer, count, type, root, comm);
}
