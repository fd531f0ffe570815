/* A PMPI layer that makes a correct MPI library wrong in one chosen way.
 *
 *   $MPICC -Wall -Werror -shared -fPIC *.c -o libfaults.so
 *   $MPIRUN -n 2 env LD_PRELOAD=$PWD/libfaults.so MPISPEC_FAULT=bcast_flips_byte PROGRAM
 *
 * table.h lists the faults. Without MPISPEC_FAULT every call passes through. Each time the
 * fault fires, its name is appended to the file MPISPEC_FAULT_LOG. Not thread-safe. */
#ifndef FAULTS_H
#define FAULTS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Open MPI 5 has the MPI 4 calls wrapped here, though it declares version 3.1. A wrapper for
 * a call that the library lacks would make the call seem present. */
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_MPI_4 1
#endif

/* The helpers' short names must not displace the program's or the library's. */
#pragma GCC visibility push(hidden)

#define KIB 1024
#define MIB (1024 * KIB)

/* choice.c */

enum fault {
    NO_FAULT,
#define BROAD(name, description) FAULT_##name,
#define NARROW BROAD
#include "table.h"
#undef NARROW
#undef BROAD
};

extern enum fault chosen_fault;
bool is_due(void);
bool log_firing(void);

#define ON(name) (chosen_fault == FAULT_##name && is_due())
/* For a fault that acts at once. One that sets up damage uses ON: damage logs itself. */
#define FIRES(name, condition) (ON(name) && (condition) && log_firing())

/* inspect.c */

struct span {
    char *at;
    size_t length;
};

int rank_in(MPI_Comm comm);
int size_of(MPI_Comm comm);
/* The size of the group that ranks in arguments refer to. */
int peers_of(MPI_Comm comm);
bool is_inter(MPI_Comm comm);
/* The world's processes in another order. */
bool is_reordered(MPI_Comm comm);
/* An intracommunicator of several of the world's processes, but not all. */
bool is_sub(MPI_Comm comm);
bool is_root(int root, MPI_Comm comm);
/* Whether this process is one of those that a root other than itself serves. */
bool is_leaf(int root, MPI_Comm comm);
int topology_of(MPI_Comm comm);
int class_of(int error);

MPI_Count bytes_in(MPI_Count count, MPI_Datatype type);
MPI_Aint extent_of(MPI_Datatype type);
int combiner_of(MPI_Datatype type);
bool is_derived(MPI_Datatype type);
int received_bytes(const MPI_Status *status);
void set_received_bytes(MPI_Status *status, int bytes);
bool is_descending(int count, const int values[]);
bool has_zero(int count, const int values[]);

/* From the first to the last byte of data. Empty for a negative index or an empty type. */
struct span element(const void *buffer, MPI_Count index, MPI_Datatype type);
/* The last element of the block that a `v` collective has for one peer. */
struct span block_end(const void *buffer, int count, int displ, MPI_Datatype type);
/* The first byte within the first element that the type does not cover, if any. */
struct span first_gap(const void *buffer, MPI_Datatype type);
/* A copy that is never freed, since the library may read it until some later call. */
void *lasting_copy(const void *data, size_t length);

/* damage.c: what happens to an operation's results once it is complete. */

enum harm { UNHARMED, LOSE, FLIP, SWAP, COPY };

struct damage {
    enum harm harm;
    struct span span;
    char *other;
    void *before;
    bool (*edit_status)(MPI_Status *status);
    /* How many starts of a persistent request go well first. */
    int spared_starts;
};

enum form { BLOCKING, NONBLOCKING, PERSISTENT };

struct call {
    enum form form;
    MPI_Request *request;
    MPI_Status *status;
    MPI_Info info;
    struct damage damage;
};

/* The span keeps what it held before the operation. */
void lose(struct call *call, struct span span);
/* The span's first byte changes. */
void flip(struct call *call, struct span span);
void swap(struct call *call, struct span span, struct span other);
void overwrite(struct call *call, struct span span, struct span source);

void arm(struct damage *damage);
void inflict(struct damage *damage, MPI_Status *status);
/* Go before and after the library's call. `end` returns `error`. */
void begin(struct call *call);
int end(struct call *call, int error);
#define RUN(call, library_call) (begin(call), end(call, library_call))

bool any_damage_pending(void);
void request_started(MPI_Request request);
void request_completed(MPI_Request request, MPI_Status *status);
void request_freed(MPI_Request request);

#pragma GCC visibility pop

/* One function, `wrap_name(call, arguments...)`, serves all three forms of a call. */

#define LIST(...) __VA_ARGS__

#define NONBLOCKING_FORM(name, parameters, arguments)                                              \
    int MPI_I##name(LIST parameters, MPI_Request *request) {                                       \
        return wrap_##name(&(struct call){NONBLOCKING, request}, LIST arguments);                  \
    }

#ifdef HAS_MPI_4
#define PERSISTENT_COLLECTIVE(Name, name, parameters, arguments)                                   \
    int MPI_##Name##_init(LIST parameters, MPI_Info info, MPI_Request *request) {                  \
        return wrap_##name(&(struct call){PERSISTENT, request, .info = info}, LIST arguments);     \
    }
#define INIT_COLLECTIVE(call, Name, ...) PMPI_##Name##_init(__VA_ARGS__, call->info, call->request)
#else
#define PERSISTENT_COLLECTIVE(...)
#define INIT_COLLECTIVE(...) MPI_ERR_INTERN
#endif

#define COLLECTIVE(Name, name, parameters, arguments)                                              \
    int MPI_##Name(LIST parameters) {                                                              \
        return wrap_##name(&(struct call){BLOCKING}, LIST arguments);                              \
    }                                                                                              \
    NONBLOCKING_FORM(name, parameters, arguments)                                                  \
    PERSISTENT_COLLECTIVE(Name, name, parameters, arguments)

#define RUN_COLLECTIVE(call, Name, name, ...)                                                      \
    RUN(call, call->form == BLOCKING      ? PMPI_##Name(__VA_ARGS__)                               \
              : call->form == NONBLOCKING ? PMPI_I##name(__VA_ARGS__, call->request)               \
                                          : INIT_COLLECTIVE(call, Name, __VA_ARGS__))

/* The signatures that the ordinary and the neighbourhood collectives share. */

#define EVEN_PARAMETERS                                                                            \
    const void *send, int send_count, MPI_Datatype send_type, void *recv, int recv_count,          \
        MPI_Datatype recv_type
#define EVEN_ARGUMENTS send, send_count, send_type, recv, recv_count, recv_type

#define GATHERV_PARAMETERS                                                                         \
    const void *send, int send_count, MPI_Datatype send_type, void *recv, const int recv_counts[], \
        const int displs[], MPI_Datatype recv_type
#define GATHERV_ARGUMENTS send, send_count, send_type, recv, recv_counts, displs, recv_type

#define ALLTOALLV_PARAMETERS                                                                       \
    const void *send, const int send_counts[], const int send_displs[], MPI_Datatype send_type,    \
        void *recv, const int recv_counts[], const int recv_displs[], MPI_Datatype recv_type
#define ALLTOALLV_ARGUMENTS                                                                        \
    send, send_counts, send_displs, send_type, recv, recv_counts, recv_displs, recv_type

#define ALLTOALLW_PARAMETERS(Displ)                                                                \
    const void *send, const int send_counts[], const Displ send_displs[],                          \
        const MPI_Datatype send_types[], void *recv, const int recv_counts[],                      \
        const Displ recv_displs[], const MPI_Datatype recv_types[]
#define ALLTOALLW_ARGUMENTS                                                                        \
    send, send_counts, send_displs, send_types, recv, recv_counts, recv_displs, recv_types

#endif
