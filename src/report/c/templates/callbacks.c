/* A callback that the next call must run exactly once. */
struct callback {
    enum { DELETE, COPY, NO_COPY, HANDLE_ERROR } kind;
    int keyval;
    intptr_t object, value, copied;
    int returns;
    void (*steps)(int);
    int turn, ran;
};

/* Those of one call. A callback's own calls can have callbacks too. */
static struct { struct callback *list; int length, in_order; } awaited[200];

static int nesting;

static void add_callback(struct callback c)
{
    int at = awaited[nesting].length++;
    awaited[nesting].list = realloc(awaited[nesting].list, (at + 1) * sizeof c);
    awaited[nesting].list[at] = c;
}

#define expect_callback(kind, keyval, object, value, copied, returns, steps, turn) \
    add_callback((struct callback){kind, keyval, (intptr_t)(object), value, copied, returns, steps, turn})

#define expect_in_order() (awaited[nesting].in_order = 1)

static void check_callbacks(void)
{
    for (int k = 0; k < awaited[nesting].length; k++)
        if (!awaited[nesting].list[k].ran)
            fail("the callback with the value %ld never ran", (long)awaited[nesting].list[k].value);
    awaited[nesting].length = awaited[nesting].in_order = 0;
}

static struct callback *run_callback(int kind, intptr_t object, int keyval, void *value, void *extra_state)
{
    struct callback *c = awaited[nesting].list, *end = c + awaited[nesting].length;
    const char *call = last_call;
    int line = last_line, skipped = 0;
    for (; c < end && (c->ran || c->keyval != keyval || (c->kind == NO_COPY ? COPY : c->kind) != kind); c++)
        skipped |= !c->ran;
    if (c == end)
        fail("a callback ran twice, or should not have run, with the value %ld", (long)(intptr_t)value);
    if (skipped && awaited[nesting].in_order)
        fail("the callback of the attribute with value %ld ran before its turn", (long)c->value);
    /* The handler of a call that fails may be given any error. */
    if (kind == HANDLE_ERROR && !c->value)
        REQUIRE((intptr_t)value != MPI_SUCCESS);
    else
        EQUAL(value, c->value);
    EQUAL(object, c->object);
    REQUIRE(extra_state == &nesting);
    c->ran = 1;
    nesting++;
    if (c->steps)
        c->steps(c->turn);
    nesting--;
    last_call = call, last_line = line;
    return c;
}

{% for object in ["Comm", "Datatype", "Win"] -%}
static int delete_{{ object | lower }}_attr(MPI_{{ object }} object, int keyval, void *value, void *extra_state)
{
    return run_callback(DELETE, (intptr_t)object, keyval, value, extra_state)->returns;
}

static int copy_{{ object | lower }}_attr(MPI_{{ object }} object, int keyval, void *extra_state, void *value, void *copy, int *flag)
{
    struct callback *c = run_callback(COPY, (intptr_t)object, keyval, value, extra_state);
    if ((*flag = c->kind == COPY))
        *(void **)copy = (void *)c->copied;
    return c->returns;
}

{% for number in range(end=error_handlers) -%}
static void {{ object | lower }}_error_handler_{{ number }}(MPI_{{ object }} *object, int *code, ...)
{
    run_callback(HANDLE_ERROR, (intptr_t)*object, {{ number }}, (void *)(intptr_t)*code, &nesting);
}

{% endfor -%}
{% endfor -%}
