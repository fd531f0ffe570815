/* MPICH over UCX spins while it waits, whatever its settings say. With more ranks than cores each
 * message then costs a time slice. This wraps UCX's progress function to give the core away. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <sched.h>

static int yields;

void mpispec_yield_when_idle(void)
{
    yields = 1;
}

#ifdef MPICH_VERSION
unsigned ucp_worker_progress(void *worker)
{
    static unsigned (*progress)(void *);
    if (!progress)
        progress = (unsigned (*)(void *))dlsym(RTLD_NEXT, "ucp_worker_progress");
    unsigned events = progress(worker);
    if (yields && events == 0)
        sched_yield();
    return events;
}
#endif
