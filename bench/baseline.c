/* The work of the specs in this folder, and of specs/monitoring.toml, as one would write it in C. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size, failures;

static void allreduce(void)
{
    for (int k = 0, sum; k < 4000000; k++)
        MPI_Allreduce(&k, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void ping_pong(void)
{
    char ball[8] = "";
    for (int k = 0; k < 4000000; k++) {
        if (rank == 0)
            MPI_Send(ball, 8, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(ball, 8, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(ball, 8, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    }
}

static void bcast(void)
{
    enum { COUNT = (64 << 20) / 8 };
    int64_t *data = malloc(COUNT * sizeof *data);
    for (int k = 0; k < 40; k++) {
        for (int64_t i = 0; i < COUNT; i++)
            data[i] = rank == 0 ? i + k : -1;
        MPI_Bcast(data, COUNT, MPI_INT64_T, 0, MPI_COMM_WORLD);
        for (int64_t i = 0; i < COUNT; i++)
            failures |= data[i] != i + k;
    }
    free(data);
}

enum { LEN = 13, WINDOW = 20 };

/* A counter's least change: for the rank itself (-1 if it must be 0), and for each other peer. */
struct bound {
    const char *name;
    int class;
    long own, other;
    int per_peer;
};

static void measure(void (*work)(void), const struct bound *bounds, int count)
{
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handles[8];
    MPI_Comm world = MPI_COMM_WORLD;
    size_t *before = calloc((size_t)(count + 1) * size, sizeof *before), *after = before + count * size;
    int found[8], index, length;
    MPI_T_pvar_session_create(&session);
    for (int b = 0; b < count; b++) {
        found[b] = MPI_T_pvar_get_index(bounds[b].name, bounds[b].class, &index) == MPI_SUCCESS &&
                   MPI_T_pvar_handle_alloc(session, index, &world, &handles[b], &length) == MPI_SUCCESS;
        if (found[b]) {
            MPI_T_pvar_start(session, handles[b]);
            MPI_T_pvar_read(session, handles[b], before + b * size);
        }
    }
    work();
    for (int b = 0; b < count; b++) {
        if (!found[b])
            continue;
        MPI_T_pvar_read(session, handles[b], after);
        for (int peer = 0; peer < (bounds[b].per_peer ? size : 1); peer++) {
            long change = after[peer] - before[b * size + peer];
            long least = bounds[b].per_peer && peer == rank ? bounds[b].own : bounds[b].other;
            failures |= least < 0 ? change != 0 : change < least;
        }
    }
    free(before);
}

static void expect_text(const char *got, int letter)
{
    for (int i = 0; i < LEN; i++)
        failures |= got[i] != (char)letter;
}

static void collectives(void)
{
    char one[LEN], *all = malloc(LEN * size), *other = malloc(LEN * size);
    for (int root = 0, sum; root < size; root++) {
        memset(one, rank, LEN);
        MPI_Allgather(one, LEN, MPI_CHAR, all, LEN, MPI_CHAR, MPI_COMM_WORLD);
        MPI_Scatter(all, LEN, MPI_CHAR, one, LEN, MPI_CHAR, root, MPI_COMM_WORLD);
        expect_text(one, rank);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        failures |= sum != size * (size - 1) / 2;
        MPI_Alltoall(all, LEN, MPI_CHAR, other, LEN, MPI_CHAR, MPI_COMM_WORLD);
        for (int peer = 0; peer < size; peer++)
            expect_text(other + peer * LEN, rank);
        MPI_Bcast(one, LEN, MPI_CHAR, root, MPI_COMM_WORLD);
        expect_text(one, root);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Gather(one, LEN, MPI_CHAR, all, LEN, MPI_CHAR, root, MPI_COMM_WORLD);
        MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, root, MPI_COMM_WORLD);
    }
    free(all);
    free(other);
}

static void rings(void)
{
    char out[LEN], in[LEN];
    memset(out, rank, LEN);
    for (int round = 0; round < size; round++)
        for (int shift = 1; shift < size; shift++) {
            int to = (rank + shift) % size, from = (rank + size - shift) % size;
            if (rank < to)
                MPI_Send(out, LEN, MPI_CHAR, to, rank, MPI_COMM_WORLD);
            MPI_Recv(in, LEN, MPI_CHAR, from, from, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            expect_text(in, from);
            if (rank > to)
                MPI_Send(out, LEN, MPI_CHAR, to, rank, MPI_COMM_WORLD);
        }
}

static void one_sided(void)
{
    char memory[WINDOW] = "", out[LEN], in[LEN];
    MPI_Win win;
    MPI_Win_create(memory, WINDOW, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    memset(out, rank, LEN);
    for (int round = 0; round < size; round++) {
        for (int target = 0; target < size; target++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
            MPI_Put(out, LEN, MPI_CHAR, target, 0, LEN, MPI_CHAR, win);
            MPI_Win_unlock(target, win);
        }
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
        expect_text(memory, memory[0]);
        MPI_Win_unlock(rank, win);
        for (int target = 0; target < size; target++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
            MPI_Get(in, LEN, MPI_CHAR, target, 0, LEN, MPI_CHAR, win);
            MPI_Win_unlock(target, win);
            expect_text(in, in[0]);
        }
    }
    MPI_Win_free(&win);
}

static void locks(void)
{
    char memory[WINDOW] = "", data[LEN] = "";
    MPI_Win win;
    MPI_Win_create(memory, WINDOW, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int k = 0; k < 1000000; k++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Put(data, LEN, MPI_CHAR, 0, 0, LEN, MPI_CHAR, win);
        MPI_Win_unlock(0, win);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(data, LEN, MPI_CHAR, 0, 0, LEN, MPI_CHAR, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Win_free(&win);
}

static void monitoring(void)
{
    const int SIZE = MPI_T_PVAR_CLASS_SIZE, COUNT = MPI_T_PVAR_CLASS_COUNTER, SUM = MPI_T_PVAR_CLASS_AGGREGATE;
    long n = size;
    int provided;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    measure(collectives, (struct bound[]){
        {"coll_monitoring_messages_count", SIZE, -1, 4 * (n + 1), 1},
        {"coll_monitoring_messages_size", SIZE, -1, 30 * n + 43, 1},
        {"coll_monitoring_o2a_count", COUNT, 0, 2, 0},
        {"coll_monitoring_o2a_size", SUM, 0, 26 * (n - 1), 0},
        {"coll_monitoring_a2o_count", COUNT, 0, 2, 0},
        {"coll_monitoring_a2o_size", SUM, 0, 17 * (n - 1), 0},
        {"coll_monitoring_a2a_count", COUNT, 0, 4 * n, 0},
        {"coll_monitoring_a2a_size", SUM, 0, 30 * n * (n - 1), 0}}, 8);
    measure(rings, (struct bound[]){
        {"pml_monitoring_messages_count", SIZE, -1, n, 1},
        {"pml_monitoring_messages_size", SIZE, -1, LEN * n, 1}}, 2);
    measure(one_sided, (struct bound[]){
        {"osc_monitoring_messages_sent_count", SIZE, n, n, 1},
        {"osc_monitoring_messages_recv_count", SIZE, n, n, 1},
        {"osc_monitoring_messages_sent_size", SIZE, LEN * n, LEN * n, 1},
        {"osc_monitoring_messages_recv_size", SIZE, LEN * n, LEN * n, 1}}, 4);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } works[] = {{"allreduce", allreduce}, {"ping-pong", ping_pong}, {"bcast", bcast}, {"locks", locks},
                 {"monitoring", monitoring}};
    const char *wanted = argc > 1 ? argv[1] : "";
    if (strcmp(wanted, "monitoring") == 0)
        setenv("OMPI_MCA_pml_monitoring_enable", "2", 1);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (size_t w = 0; w < sizeof works / sizeof *works; w++)
        if (strcmp(wanted, works[w].name) == 0)
            works[w].run();
    MPI_Finalize();
    return failures;
}
