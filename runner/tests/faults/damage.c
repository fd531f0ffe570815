/* Spoils an operation's results when it completes, whichever form it has. */
#include "faults.h"

static void plan(struct call *call, enum harm harm, struct span span, char *other) {
    if (span.length == 0) return;
    call->damage.harm = harm;
    call->damage.span = span;
    call->damage.other = other;
}

void lose(struct call *call, struct span span) { plan(call, LOSE, span, NULL); }

void flip(struct call *call, struct span span) { plan(call, FLIP, span, NULL); }

void swap(struct call *call, struct span span, struct span other) {
    if (span.length == other.length) plan(call, SWAP, span, other.at);
}

void overwrite(struct call *call, struct span span, struct span source) {
    if (span.length == source.length) plan(call, COPY, span, source.at);
}

void arm(struct damage *damage) {
    if (damage->harm == LOSE) damage->before = lasting_copy(damage->span.at, damage->span.length);
}

static bool spoil_data(struct damage *damage) {
    if (damage->harm == UNHARMED) return false;
    struct span span = damage->span;
    if (damage->harm == FLIP) {
        span.at[0] ^= 0x10;
        return true;
    }
    char *source = damage->harm == LOSE ? damage->before : damage->other;
    bool changes = memcmp(span.at, source, span.length) != 0;
    for (size_t i = 0; i < span.length; i++) {
        char right = span.at[i];
        span.at[i] = source[i];
        if (damage->harm == SWAP) source[i] = right;
    }
    free(damage->before);
    damage->before = NULL;
    return changes;
}

void inflict(struct damage *damage, MPI_Status *status) {
    bool has_status = status && status != MPI_STATUS_IGNORE;
    if (spoil_data(damage)) log_firing();
    if (damage->edit_status && has_status && damage->edit_status(status)) log_firing();
}

static struct pending {
    MPI_Request request;
    struct damage damage;
    bool persistent, armed;
} *pending;
static size_t pending_count;

bool any_damage_pending(void) { return pending_count > 0; }

static struct pending *find(MPI_Request request) {
    for (size_t i = 0; i < pending_count; i++)
        if (pending[i].request == request) return &pending[i];
    return NULL;
}

void begin(struct call *call) {
    if (call->form != PERSISTENT) arm(&call->damage);
}

int end(struct call *call, int error) {
    if (error != MPI_SUCCESS) return error;
    if (call->form == BLOCKING) {
        inflict(&call->damage, call->status);
        return error;
    }
    /* The handle may be that of a request which was freed through PMPI. */
    request_freed(*call->request);
    if (call->damage.harm != UNHARMED || call->damage.edit_status) {
        bool persistent = call->form == PERSISTENT;
        pending = realloc(pending, (pending_count + 1) * sizeof *pending);
        pending[pending_count++] =
            (struct pending){*call->request, call->damage, persistent, .armed = !persistent};
    }
    return error;
}

void request_started(MPI_Request request) {
    struct pending *found = find(request);
    if (!found || found->damage.spared_starts-- > 0) return;
    arm(&found->damage);
    found->armed = true;
}

void request_completed(MPI_Request request, MPI_Status *status) {
    struct pending *found = find(request);
    if (!found || !found->armed) return;
    inflict(&found->damage, status);
    found->armed = false;
    if (!found->persistent) request_freed(request);
}

void request_freed(MPI_Request request) {
    struct pending *found = find(request);
    if (!found) return;
    free(found->damage.before);
    *found = pending[--pending_count];
}
