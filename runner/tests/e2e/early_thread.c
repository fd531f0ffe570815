/* A library that starts a thread as it loads, which holds a lock for a while that MPI_Init needs. */
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int is_locked;

static void *set_up(void *nothing)
{
    pthread_mutex_lock(&lock);
    is_locked = 1;
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;)
        ;
    pthread_mutex_unlock(&lock);
    for (;;)
        pause();
    return nothing;
}

__attribute__((constructor)) static void load(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, set_up, NULL);
    while (!is_locked)
        ;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    pthread_mutex_lock(&lock);
    return PMPI_Init_thread(argc, argv, required, provided);
}
