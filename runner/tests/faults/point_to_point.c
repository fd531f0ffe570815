/* Sends, receives and probes. */
#include "faults.h"

#define SEND_PARAMETERS                                                                            \
    const void *buffer, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm
#define SEND_ARGUMENTS buffer, count, type, dest, tag, comm

enum mode { STANDARD, SYNCHRONOUS, BUFFERED, READY };

static enum mode faulty_mode(enum mode mode, enum form form, MPI_Count bytes, int dest,
                             MPI_Comm comm) {
    if (mode == SYNCHRONOUS &&
        (FIRES(issend_empty_completes_early, form == NONBLOCKING && bytes == 0) ||
         FIRES(issend_to_self_completes_early,
               form == NONBLOCKING && !is_inter(comm) && dest == rank_in(comm)) ||
         FIRES(ssend_init_completes_early, form == PERSISTENT && bytes <= 256) ||
         FIRES(ssend_small_returns_early, form == BLOCKING && bytes <= 64)))
        return STANDARD;
    if (mode == BUFFERED &&
        (FIRES(bsend_large_waits_for_receiver, form == BLOCKING && bytes > 32 * KIB) ||
         FIRES(bsend_init_waits_for_receiver, form == PERSISTENT)))
        return SYNCHRONOUS;
    return mode;
}

static int send_in_mode(struct call *call, enum mode mode, SEND_PARAMETERS) {
    static int (*const blocking[])(SEND_PARAMETERS) = {PMPI_Send, PMPI_Ssend, PMPI_Bsend,
                                                       PMPI_Rsend};
    static int (*const with_request[][4])(SEND_PARAMETERS, MPI_Request *) = {
        [NONBLOCKING] = {PMPI_Isend, PMPI_Issend, PMPI_Ibsend, PMPI_Irsend},
        [PERSISTENT] = {PMPI_Send_init, PMPI_Ssend_init, PMPI_Bsend_init, PMPI_Rsend_init},
    };
    enum form form = call->form;

    if (chosen_fault != NO_FAULT && dest != MPI_PROC_NULL) {
        MPI_Count bytes = bytes_in(count, type);
        bool plain = mode == STANDARD && form == BLOCKING;
        if (ON(send_modifies_buffer) && count > 0) flip(call, element(buffer, 0, type));
        if (ON(isend_large_modifies_buffer) && form == NONBLOCKING && bytes >= 256 * KIB)
            flip(call, element(buffer, count - 1, type));
        if (FIRES(send_short_at_4_kib, plain && bytes == 4 * KIB) ||
            FIRES(irsend_doubles_short,
                  mode == READY && form == NONBLOCKING && type == MPI_DOUBLE && count > 1) ||
            FIRES(ibsend_derived_short,
                  mode == BUFFERED && form == NONBLOCKING && is_derived(type) && bytes > 0))
            count--;
        if (FIRES(send_tag_cut_to_16_bits, plain && tag > 0xffff)) tag &= 0xffff;
        if (FIRES(send_init_captures_data, mode == STANDARD && form == PERSISTENT && bytes > 0 &&
                                               bytes <= 16 && !is_derived(type)))
            buffer = lasting_copy(buffer, count * extent_of(type));
        mode = faulty_mode(mode, form, bytes, dest, comm);
    }
    if (FIRES(bsend_to_proc_null_fails, mode == BUFFERED && dest == MPI_PROC_NULL))
        return MPI_ERR_RANK;
    return RUN(call, form == BLOCKING ? blocking[mode](SEND_ARGUMENTS)
                                      : with_request[form][mode](SEND_ARGUMENTS, call->request));
}

#define SEND_MODE(Name, name, mode)                                                                \
    int MPI_##Name(SEND_PARAMETERS) {                                                              \
        return send_in_mode(&(struct call){BLOCKING}, mode, SEND_ARGUMENTS);                       \
    }                                                                                              \
    int MPI_I##name(SEND_PARAMETERS, MPI_Request *request) {                                       \
        return send_in_mode(&(struct call){NONBLOCKING, request}, mode, SEND_ARGUMENTS);           \
    }                                                                                              \
    int MPI_##Name##_init(SEND_PARAMETERS, MPI_Request *request) {                                 \
        return send_in_mode(&(struct call){PERSISTENT, request}, mode, SEND_ARGUMENTS);            \
    }

SEND_MODE(Send, send, STANDARD)
SEND_MODE(Ssend, ssend, SYNCHRONOUS)
SEND_MODE(Bsend, bsend, BUFFERED)
SEND_MODE(Rsend, rsend, READY)

#define RECV_PARAMETERS                                                                            \
    void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm
#define RECV_ARGUMENTS buffer, count, type, source, tag, comm

static bool next_tag(MPI_Status *status) {
    status->MPI_TAG++;
    return true;
}

static bool wildcard_tag(MPI_Status *status) {
    status->MPI_TAG = MPI_ANY_TAG;
    return true;
}

static bool first_source(MPI_Status *status) {
    bool changes = status->MPI_SOURCE != 0;
    status->MPI_SOURCE = 0;
    return changes;
}

static bool one_byte_if_empty(MPI_Status *status) {
    if (received_bytes(status) != 0) return false;
    set_received_bytes(status, 1);
    return true;
}

static void plan_data_damage(struct call *call, RECV_PARAMETERS) {
    enum form form = call->form;
    MPI_Count bytes = bytes_in(count, type);
    if (bytes <= 0) return;
    struct span first = element(buffer, 0, type), last = element(buffer, count - 1, type);

    if (ON(recv_flips_byte)) flip(call, first);
    if (ON(recv_overruns)) flip(call, (struct span){last.at + last.length, 1});
    if (ON(irecv_odd_length_overruns) && form == NONBLOCKING && bytes > KIB && bytes % 2)
        flip(call, (struct span){last.at + last.length, 1});
    if ((ON(recv_loses_last_fragment) && form == BLOCKING && bytes > 64 * KIB && bytes % KIB) ||
        (ON(recv_from_self_loses_derived) && is_derived(type) && !is_inter(comm) &&
         source == rank_in(comm)) ||
        (ON(recv_at_bottom_loses_data) && buffer == MPI_BOTTOM) ||
        (ON(recv_short_int_loses_last) && type == MPI_SHORT_INT && count > 1))
        lose(call, last);
    if (ON(irecv_megabyte_flips_middle) && form == NONBLOCKING && bytes >= MIB)
        flip(call, element(buffer, count / 2, type));
    if (ON(recv_misaligned_loses_first) && type == MPI_DOUBLE && (uintptr_t)buffer % 8)
        lose(call, first);
    if (ON(recv_hvector_writes_gap) && combiner_of(type) == MPI_COMBINER_HVECTOR)
        flip(call, first_gap(buffer, type));
    if (ON(recv_init_stale_from_third_start) && form == PERSISTENT) {
        lose(call, last);
        call->damage.spared_starts = 2;
    }
}

static void plan_status_damage(struct call *call, int source, int tag, MPI_Comm comm) {
    enum form form = call->form;
    if (source == MPI_PROC_NULL) {
        if (ON(recv_proc_null_status_has_tag) && form == BLOCKING)
            call->damage.edit_status = next_tag;
        if (ON(irecv_proc_null_status_has_source) && form == NONBLOCKING)
            call->damage.edit_status = first_source;
        return;
    }
    if (ON(recv_wrong_status_tag)) call->damage.edit_status = next_tag;
    if (ON(recv_init_status_keeps_any_tag) && form == PERSISTENT && tag == MPI_ANY_TAG)
        call->damage.edit_status = wildcard_tag;
    if (ON(recv_inter_any_source_is_0) && source == MPI_ANY_SOURCE && is_inter(comm))
        call->damage.edit_status = first_source;
    if (ON(irecv_empty_message_counts_1) && form == NONBLOCKING)
        call->damage.edit_status = one_byte_if_empty;
}

static int wrap_recv(struct call *call, RECV_PARAMETERS) {
    if (chosen_fault != NO_FAULT) {
        if (source != MPI_PROC_NULL) plan_data_damage(call, RECV_ARGUMENTS);
        plan_status_damage(call, source, tag, comm);
    }
    return RUN(call, call->form == BLOCKING      ? PMPI_Recv(RECV_ARGUMENTS, call->status)
                     : call->form == NONBLOCKING ? PMPI_Irecv(RECV_ARGUMENTS, call->request)
                                                 : PMPI_Recv_init(RECV_ARGUMENTS, call->request));
}

/* A tag below that of the source's first message, on one that waits behind it. */
static int overtaking_tag(int source, MPI_Comm comm) {
    MPI_Status first;
    PMPI_Probe(source, MPI_ANY_TAG, comm, &first);
    for (int tag = 0; tag < first.MPI_TAG && tag < 128; tag++) {
        int waiting;
        PMPI_Iprobe(source, tag, comm, &waiting, MPI_STATUS_IGNORE);
        if (waiting && log_firing()) return tag;
    }
    return MPI_ANY_TAG;
}

static int world_rank_of(int rank, MPI_Comm comm) {
    MPI_Group group, world;
    int translated;
    PMPI_Comm_group(comm, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_translate_ranks(group, 1, &rank, world, &translated);
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    return translated;
}

int MPI_Recv(RECV_PARAMETERS, MPI_Status *status) {
    if (ON(recv_any_tag_takes_lowest_tag) && tag == MPI_ANY_TAG && source >= 0)
        tag = overtaking_tag(source, comm);
    int error = wrap_recv(&(struct call){BLOCKING, .status = status}, RECV_ARGUMENTS);

    if (FIRES(recv_truncation_to_nothing_passes, count == 0 && class_of(error) == MPI_ERR_TRUNCATE))
        return MPI_SUCCESS;
    if (FIRES(recv_large_truncation_is_other,
              class_of(error) == MPI_ERR_TRUNCATE && bytes_in(count, type) > 8 * KIB))
        return MPI_ERR_OTHER;
    if (error != MPI_SUCCESS || status == MPI_STATUS_IGNORE || source == MPI_PROC_NULL) return error;

    if (FIRES(recv_any_source_gives_world_rank,
              source == MPI_ANY_SOURCE && is_reordered(comm) &&
                  world_rank_of(status->MPI_SOURCE, comm) != status->MPI_SOURCE))
        status->MPI_SOURCE = world_rank_of(status->MPI_SOURCE, comm);
    if (FIRES(recv_short_message_writes_on,
              type == MPI_INT && received_bytes(status) < bytes_in(count, type)))
        ((char *)buffer)[received_bytes(status)] ^= 0x10;
    return error;
}

NONBLOCKING_FORM(recv, (RECV_PARAMETERS), (RECV_ARGUMENTS))

int MPI_Recv_init(RECV_PARAMETERS, MPI_Request *request) {
    return wrap_recv(&(struct call){PERSISTENT, request}, RECV_ARGUMENTS);
}

#define SENDRECV_PARAMETERS                                                                        \
    const void *send, int send_count, MPI_Datatype send_type, int dest, int send_tag, void *recv,  \
        int recv_count, MPI_Datatype recv_type, int source, int recv_tag, MPI_Comm comm
#define SENDRECV_ARGUMENTS                                                                         \
    send, send_count, send_type, dest, send_tag, recv, recv_count, recv_type, source, recv_tag, comm
#define REPLACE_PARAMETERS                                                                         \
    void *buffer, int count, MPI_Datatype type, int dest, int send_tag, int source, int recv_tag,  \
        MPI_Comm comm
#define REPLACE_ARGUMENTS buffer, count, type, dest, send_tag, source, recv_tag, comm

int MPI_Sendrecv(SENDRECV_PARAMETERS, MPI_Status *status) {
    struct call call = {BLOCKING};
    if (ON(sendrecv_without_dest_loses_data) && dest == MPI_PROC_NULL)
        lose(&call, element(recv, recv_count - 1, recv_type));
    int error = RUN(&call, PMPI_Sendrecv(SENDRECV_ARGUMENTS, status));
    if (FIRES(sendrecv_status_has_send_tag, status != MPI_STATUS_IGNORE && recv_tag == MPI_ANY_TAG &&
                                                status->MPI_TAG != send_tag))
        status->MPI_TAG = send_tag;
    return error;
}

int MPI_Sendrecv_replace(REPLACE_PARAMETERS, MPI_Status *status) {
    struct call call = {BLOCKING};
    if (ON(sendrecv_replace_large_keeps_last) && bytes_in(count, type) > 16 * KIB)
        lose(&call, element(buffer, count - 1, type));
    if (ON(sendrecv_replace_writes_gap) && count > 0) flip(&call, first_gap(buffer, type));
    return RUN(&call, PMPI_Sendrecv_replace(REPLACE_ARGUMENTS, status));
}

#ifdef HAS_MPI_4
int MPI_Isendrecv(SENDRECV_PARAMETERS, MPI_Request *request) {
    struct call call = {NONBLOCKING, request};
    if (ON(isendrecv_receives_send_count) && recv_count > send_count)
        lose(&call, element(recv, send_count, recv_type));
    return RUN(&call, PMPI_Isendrecv(SENDRECV_ARGUMENTS, request));
}

int MPI_Isendrecv_replace(REPLACE_PARAMETERS, MPI_Request *request) {
    struct call call = {NONBLOCKING, request};
    if (ON(isendrecv_replace_derived_keeps_last) && is_derived(type))
        lose(&call, element(buffer, count - 1, type));
    return RUN(&call, PMPI_Isendrecv_replace(REPLACE_ARGUMENTS, request));
}
#endif

int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status *status) {
    int error = PMPI_Probe(source, tag, comm, status);
    if (FIRES(probe_count_capped_at_64_kib,
              status != MPI_STATUS_IGNORE && received_bytes(status) > 64 * KIB))
        set_received_bytes(status, 64 * KIB);
    return error;
}

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status) {
    int error = PMPI_Iprobe(source, tag, comm, flag, status);
    if (ON(iprobe_falls_back_to_any_tag) && !*flag) {
        error = PMPI_Iprobe(source, MPI_ANY_TAG, comm, flag, status);
        if (*flag) log_firing();
    }
    if (FIRES(iprobe_proc_null_finds_nothing, source == MPI_PROC_NULL)) *flag = 0;
    return error;
}

int MPI_Mprobe(int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status) {
    struct call call = {BLOCKING, .status = status};
    if (ON(mprobe_any_source_is_0) && source == MPI_ANY_SOURCE)
        call.damage.edit_status = first_source;
    return RUN(&call, PMPI_Mprobe(source, tag, comm, message, status));
}

int MPI_Improbe(int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
                MPI_Status *status) {
    int error = PMPI_Improbe(source, tag, comm, flag, message, status);
    if (FIRES(improbe_status_keeps_any_tag,
              *flag && source != MPI_PROC_NULL && tag == MPI_ANY_TAG && status != MPI_STATUS_IGNORE))
        wildcard_tag(status);
    return error;
}

int MPI_Mrecv(void *buffer, int count, MPI_Datatype type, MPI_Message *message, MPI_Status *status) {
    MPI_Message before = *message;
    int error = PMPI_Mrecv(buffer, count, type, message, status);
    if (FIRES(mrecv_no_proc_keeps_handle, before == MPI_MESSAGE_NO_PROC)) *message = before;
    return error;
}

int MPI_Imrecv(void *buffer, int count, MPI_Datatype type, MPI_Message *message,
               MPI_Request *request) {
    struct call call = {NONBLOCKING, request};
    if (ON(imrecv_large_loses_first) && bytes_in(count, type) > 4 * KIB)
        lose(&call, element(buffer, 0, type));
    return RUN(&call, PMPI_Imrecv(buffer, count, type, message, request));
}

int MPI_Get_count(const MPI_Status *status, MPI_Datatype type, int *count) {
    int error = PMPI_Get_count(status, type, count);
    if (FIRES(get_count_rounds_down, *count == MPI_UNDEFINED && bytes_in(1, type) > 0))
        *count = received_bytes(status) / bytes_in(1, type);
    return error;
}
