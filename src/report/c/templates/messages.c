static MPI_Status status;

static MPI_Request request[{{ requests }}];

/* For a number that the standard leaves open. */
#define OPEN INT64_MIN

/* What a status must say. `count` and `elements` are in units of `unit`. */
struct envelope { int source, tag; MPI_Datatype unit; int64_t count, elements; int cancelled; };

static int is_cancelled(MPI_Status *s)
{
    int flag;
    succeed(MPI_Test_cancelled(s, &flag));
    return flag != 0;
}

static struct envelope read_status(MPI_Status *s, MPI_Datatype unit)
{
    {% if large %}MPI_Count{% else %}int{% endif %} count, elements;
    succeed(MPI_Get_count{% if large %}_c{% endif %}(s, unit, &count));
    succeed(MPI_Get_elements{% if large %}_c{% endif %}(s, unit, &elements));
    return (struct envelope){s->MPI_SOURCE, s->MPI_TAG, unit, count, elements, is_cancelled(s)};
}

static void compare_envelopes(struct envelope seen, struct envelope expected)
{
    equal("MPI_Test_cancelled", seen.cancelled, 0);
    equal("status source", seen.source, expected.source);
    equal("status tag", seen.tag, expected.tag);
    if (expected.count != OPEN)
        equal("MPI_Get_count", seen.count, expected.count);
    if (expected.elements != OPEN)
        equal("MPI_Get_elements", seen.elements, expected.elements);
}

#define ENVELOPE(source, tag, unit, count, elements) ((struct envelope){source, tag, unit, count, elements})

#define check_status(s, source, tag, unit, count, elements) \
    compare_envelopes(read_status(s, unit), ENVELOPE(source, tag, unit, count, elements))

/* With wildcards, only a status tells which message a receive took. So each rank lists the
 * messages that it will get, and its receives are judged in the order of their posting. */
struct letter {
    uint64_t comm_id;
    int from, source, tag;
    long times, bytes, size;
    struct data data;
    struct letter *next;
};

static struct letter *letters;

#define TEST_DATA ((struct data){0})

/* `times` messages from a rank that is `from` in the world and `source` in the communicator. */
static void incoming(uint64_t comm_id, int from, int source, int tag, long times, long bytes, long size, struct data data)
{
    static struct letter *last;
    struct letter *l = malloc(sizeof *l);
    *l = (struct letter){comm_id, from, source, tag, times, bytes, size, data};
    last = *(letters ? &last->next : &letters) = l;
}

struct receipt {
    uint64_t comm_id;
    int source, tag, complete, truncated, line;
    const char *call;
    struct buffer *into;
    long room;
    const struct type *type;
    struct envelope seen;
    struct receipt *next;
};

static struct receipt *receipts;

static struct receipt *post(uint64_t comm_id, int source, int tag)
{
    static struct receipt *last;
    struct receipt *r = malloc(sizeof *r);
    *r = (struct receipt){comm_id, source, tag};
    return last = *(receipts ? &last->next : &receipts) = r;
}

/* A probe has no buffer. */
static struct receipt *into(struct receipt *r, struct buffer *b, long count, const struct type *type, MPI_Datatype unit)
{
    r->into = b, r->room = count * type->bytes, r->type = type, r->seen.unit = unit;
    return r;
}

static void judge(struct receipt *r)
{
    const struct type *t;
    struct letter *l = letters;
    int source = r->source == MPI_ANY_SOURCE ? r->seen.source : r->source;
    last_call = r->call, last_line = r->line;
    while (l && !(l->times && l->comm_id == r->comm_id && l->source == source && (r->tag == MPI_ANY_TAG || r->tag == l->tag)))
        l = l->next;
    if (!l)
        fail("status source: got %d, which has no such message left to send", source);
    struct envelope expected = {source, l->tag, r->seen.unit, OPEN, OPEN};
    equal("truncation", r->truncated, r->into && l->bytes > r->room);
    if (!r->truncated) {
        expected.count = !r->type->size ? 0 : l->size % r->type->size ? MPI_UNDEFINED : l->size / r->type->size;
        expected.elements = 0;
        EACH_ELEMENT(r->type, r->type->size ? l->bytes : 0)
            expected.elements = t->is_pair || expected.elements == OPEN || offset + t->bytes > l->bytes ? OPEN : expected.elements + 1;
    }
    compare_envelopes(r->complete == 1 ? r->seen : expected, expected);
    if (!r->into)
        return;
    struct data data = next_from(l->comm_id, l->from, l->tag, l->bytes);
    l->times--;
    expect_bytes(r->into, 0, r->truncated ? r->room : l->bytes, r->type, r->truncated ? ANYTHING : l->data.next ? l->data : data);
    check(r->into);
    while (letters && !letters->times)
        letters = letters->next;
}

/* The receive is complete. `s` is NULL if its status was ignored. */
static void arrived(struct receipt *r, MPI_Status *s, int truncated)
{
    if (s)
        r->seen = read_status(s, r->seen.unit);
    r->complete = s ? 1 : 2, r->truncated = truncated, r->call = last_call, r->line = last_line;
    if (r->into && r->into->kept) {
        struct buffer *now = buffer(-r->into->origin, r->into->length - r->into->origin, 0, POISON);
        memcpy((char *)now->data - r->into->origin, (char *)r->into->data - r->into->origin, r->into->length);
        memcpy(now->copy + now->origin - r->into->origin, r->into->copy, r->into->length);
        r->into = now;
    }
    while (receipts && receipts->complete) {
        judge(r = receipts);
        receipts = r->next;
        free(r);
    }
}

/* What a request has to show when it is complete. */
struct held {
    struct buffer *sent, *received;
    int active, persistent, truncates, line;
    const char *call;
    enum { NOT_ASKED, TOO_LATE, CANCELLED } cancel;
    int has_envelope;
    struct envelope envelope;
{%- if wildcards %}
    struct receipt *receipt;
{%- endif %}
};

static struct held held[{{ requests }}];

/* Either buffer may be NULL. */
static struct held *hold(int slot, struct buffer *sent, struct buffer *received)
{
    held[slot] = (struct held){sent, received, .active = 1, .call = last_call, .line = last_line};
    if (request[slot] == MPI_REQUEST_NULL)
        fail("the request is MPI_REQUEST_NULL");
    return &held[slot];
}

static void hold_persistent(int slot, struct buffer *sent, struct buffer *received)
{
    hold(slot, sent ? reuse(sent, FILLER) : NULL, received ? reuse(received, received->filler) : NULL);
    held[slot].active = 0;
    held[slot].persistent = 1;
}

/* Before a start. */
static void activate(int slot)
{
    struct held *h = &held[slot];
    *h = (struct held){h->sent ? reset(h->sent) : NULL, h->received ? reset(h->received) : NULL,
                       .active = 1, .persistent = 1, .call = h->call, .line = h->line};
}

#define expect_status(slot, ...) (held[slot].has_envelope = 1, held[slot].envelope = ENVELOPE(__VA_ARGS__))

static void check_request_status(struct held *h, MPI_Status *s)
{
    if (s && h->cancel != NOT_ASKED)
        equal("MPI_Test_cancelled", is_cancelled(s), h->cancel == CANCELLED);
    if (s && h->has_envelope)
        compare_envelopes(read_status(s, h->envelope.unit), h->envelope);
}

/* The request is complete. `s` is NULL if its status was ignored. */
static void finish(int slot, MPI_Status *s, int truncated)
{
    struct held *h = &held[slot];
    const char *call = last_call;
    int line = last_line;
    if (!truncated && (request[slot] == MPI_REQUEST_NULL) == h->persistent)
        fail("the request was %sset to MPI_REQUEST_NULL", h->persistent ? "" : "not ");
    check_request_status(h, s);
    last_call = h->call, last_line = h->line, h->active = 0;
    if (h->sent)
        check(h->sent);
{%- if wildcards %}
    if (h->receipt) {
        arrived(h->receipt, s, truncated);
        last_call = call, last_line = line;
        return;
    }
{%- endif %}
    equal("truncation", truncated, h->truncates);
    if (h->received)
        check(h->received);
    last_call = call, last_line = line;
}

/* In a list of slots: MPI_REQUEST_NULL. */
#define NO_REQUEST (-1)

/* Added to a slot: its request must not complete yet. */
#define PENDING (1 << 30)

/* The arguments and the state of a Wait or Test call, which is repeated until all is complete. */
static struct {
    enum { ONE = 0, ALL = 1, ANY = 2, SOME = 4, POLLS = 8, PEEKS = 16, NO_STATUS = 32 } how;
    int length, *slots, *indices, count, flag, due, pending, over;
    MPI_Request *requests;
    MPI_Status *statuses;
    double since;
} list;

static void open_list(int how, int length, const int *slots)
{
    list.how = how, list.length = length, list.over = 0, list.since = 0;
    list.slots = memcpy(realloc(list.slots, (length + 1) * sizeof(int)), slots, length * sizeof(int));
    list.indices = realloc(list.indices, (length + 1) * sizeof(int));
    list.requests = realloc(list.requests, (length + 1) * sizeof(MPI_Request));
    list.statuses = realloc(list.statuses, (length + 1) * sizeof(MPI_Status));
}

static int call_again(void)
{
    list.due = list.pending = 0;
    for (int k = 0; k < list.length; k++) {
        int slot = list.slots[k];
        list.requests[k] = slot < 0 ? MPI_REQUEST_NULL : request[slot % PENDING];
        list.pending |= slot >= PENDING;
        list.due |= slot >= 0 && slot < PENDING && held[slot].active;
    }
    list.due &= (list.how & (ANY | SOME)) || !list.pending;
    CLEAR(list.count), CLEAR(list.flag);
    memset(list.statuses, POISON, (list.length + 1) * sizeof(MPI_Status));
    return !list.over && (list.due || !list.pending || ((list.how & POLLS) && is_patient(&list.since)));
}

static void take_report(int index, MPI_Status *s, int code)
{
    if (index < 0 || index >= list.length)
        fail("the index %d is impossible", index);
    int slot = list.slots[index], error = class_of(code);
    if (slot >= PENDING)
        fail("request %d completed, but it cannot yet", index);
    if ((slot < 0 || !held[slot].active) && (list.how & (ANY | SOME)))
        fail("request %d is reported, but it is not active", index);
    if (slot < 0 || !held[slot].active) {
        if (s)
            check_status(s, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_BYTE, 0, OPEN);
        return;
    }
    if (error == MPI_ERR_IN_STATUS)
        error = s ? class_of(s->MPI_ERROR) : held[slot].truncates ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
    if (error == MPI_ERR_PENDING)
        return;
    if (error != MPI_ERR_TRUNCATE)
        succeed(error);
    if (list.how & PEEKS) {
        check_request_status(&held[slot], s);
        list.over = 1;
        return;
    }
    request[slot] = list.requests[index];
    finish(slot, s, error == MPI_ERR_TRUNCATE);
    list.slots[index] = held[slot].persistent ? slot : NO_REQUEST;
}

static void take_reports(int code)
{
    int how = list.how, has_flag = (how & POLLS) && !(how & SOME), idle = !list.due && !list.pending;
    int flag = !has_flag || list.flag || code != MPI_SUCCESS, undefined = list.count == MPI_UNDEFINED;
    int reports = !flag || undefined ? 0 : how & SOME ? list.count : how & ANY ? 1 : list.length;
    if (class_of(code) != (how & (ALL | SOME) ? MPI_ERR_IN_STATUS : MPI_ERR_TRUNCATE))
        succeed(code);
    if (has_flag && code == MPI_SUCCESS)
        WRITTEN(list.flag);
    if ((idle && !flag) || ((how & (ANY | SOME)) && undefined != (idle || !flag)) || reports < 0 ||
        reports > list.length || ((how & SOME) && !(how & POLLS) && list.count == 0))
        fail("its flag, index or count is wrong, with %s request active", idle ? "no" : "a");
    if (idle && (how & ANY) && !(how & NO_STATUS))
        check_status(list.statuses, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_BYTE, 0, OPEN);
    for (int k = 0; k < reports; k++)
        take_report(how & SOME ? list.indices[k] : how & ANY ? list.count : k,
                    how & NO_STATUS ? NULL : &list.statuses[k], code);
    for (int k = 0; k < list.length && code == MPI_SUCCESS; k++)
        if (list.requests[k] != (list.slots[k] < 0 ? MPI_REQUEST_NULL : request[list.slots[k] % PENDING]))
            fail("the handle of request %d was changed, though it is not complete", k);
    list.over |= idle || (!(how & (ANY | SOME)) && flag && code == MPI_SUCCESS);
    if (!reports)
        sched_yield();
}

#define COMPLETE(how, length, slots, call) \
    for (open_list(how, length, slots); call_again();) \
        take_reports(CALL(call))

static MPI_Status statuses[{{ statuses }}];
