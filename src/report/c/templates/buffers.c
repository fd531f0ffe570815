/* A C type. `least` to `most` are the integers that it holds exactly. */
struct scalar {
    int bytes, floating;
    wide least, most;
    long double (*load)(const void *);
    void (*store)(void *, long double);
};

#define SCALAR(NAME, T, floating, least, most) \
    static long double load_##NAME(const void *p) { T v; memcpy(&v, p, sizeof v); return v; } \
    static void store_##NAME(void *p, long double x) { T v = floating ? (T)x : (T)(wide)x; memcpy(p, &v, sizeof v); } \
    static const struct scalar NAME = {sizeof(T), floating, least, most, load_##NAME, store_##NAME};

SCALAR(I8, int8_t, 0, INT8_MIN, INT8_MAX)

SCALAR(I16, int16_t, 0, INT16_MIN, INT16_MAX)

SCALAR(I32, int32_t, 0, INT32_MIN, INT32_MAX)

SCALAR(I64, int64_t, 0, INT64_MIN, INT64_MAX)

SCALAR(U1, uint8_t, 0, 0, 1)

SCALAR(U8, uint8_t, 0, 0, UINT8_MAX)

SCALAR(U16, uint16_t, 0, 0, UINT16_MAX)

SCALAR(U32, uint32_t, 0, 0, UINT32_MAX)

SCALAR(U64, uint64_t, 0, 0, UINT64_MAX)

SCALAR(F32, float, 1, -0x1000000, 0x1000000)

SCALAR(F64, double, 1, -0x20000000000000, 0x20000000000000)

SCALAR(F128, long double, 1, -0x20000000000000, 0x20000000000000)

/* A datatype as the standard defines it. `bytes` counts each element as its C type. */
struct type {
    long bytes, size, extent;
    const struct scalar *scalar[2];
    int is_pair;
{%- if derived %}
    const struct part { long at, blocks, stride, count; const struct type *of; } *parts;
{%- endif %}
};

{{ types }}

/* Where the element lies that is `offset` bytes into the data. Sets `*type` to its own type. */
static long locate(const struct type **type, long offset)
{
{%- if derived %}
    long at = offset / (*type)->bytes * (*type)->extent;
    offset %= (*type)->bytes;
    for (const struct part *p = (*type)->parts; p; p++) {
        long block = p->count * p->of->bytes;
        if (offset < p->blocks * block) {
            *type = p->of;
            return at + p->at + offset / block * p->stride + locate(type, offset % block);
        }
        offset -= p->blocks * block;
    }
    return at;
{%- else %}
    return offset;
{%- endif %}
}

/* Runs a statement for each element, with its type `t` and its displacement `at`. */
#define EACH_ELEMENT(whole, length) \
    for (long offset = 0, at; offset < (length) && (t = whole, at = locate(&t, offset), (void)at, 1); offset += t->bytes)

/* One element. Only complex numbers and pairs have a second part. */
struct value { long double part[2]; };

static struct value load(const struct type *t, const char *element)
{
    struct value v = {0};
    for (int k = 0; k < 2 && t->scalar[k]; k++)
        v.part[k] = t->scalar[k]->load(element + k * t->bytes / 2);
    return v;
}

static void store(const struct type *t, char *element, struct value v)
{
    for (int k = 0; k < 2 && t->scalar[k]; k++)
        t->scalar[k]->store(element + k * t->bytes / 2, v.part[k]);
}

/* A source of elements. */
struct data {
    struct value (*next)(struct data *, const struct type *, long offset);
    const long double *list;
    long length, used;
    long double start, step;
    uint64_t key;
    const struct operation *op;
    int first, last, ranks;
    long skip;
};

static struct value next_listed(struct data *d, const struct type *t, long offset)
{
    struct value v = {0};
    for (int k = 0; k < 2 && t->scalar[k]; k++, d->used++)
        v.part[k] = d->list ? d->list[d->used % d->length] : d->start + d->step * d->used;
    return v;
}

/* These numbers, over and over. */
static struct data values(long length, const long double *list)
{
    return (struct data){next_listed, list, length};
}

static struct data series(long double start, long double step)
{
    return (struct data){next_listed, .start = start, .step = step};
}

#define ANYTHING ((struct data){0})

/* Memory between guard zones, and a copy of it as it must be after the call. */
struct buffer {
    void *data;
    char *start, *copy;
    long length, origin;
    int filler, kept, blocks;
    struct block { long at, bytes; const struct type *type; double tolerance; } *block;
};

static struct buffer *reset(struct buffer *b)
{
    memset((char *)b->data - b->origin, b->filler, b->length);
    memset(b->copy, b->filler, b->length);
    b->blocks = 0;
    return b;
}

/* The bytes from `low` to `high` around an address that is `offset` past a multiple of 64. */
static struct buffer *buffer(long low, long high, int offset, int filler)
{
    long guard = high - low < 64 ? 64 : high - low < 4096 ? high - low : 4096;
    struct buffer *b = calloc(1, sizeof *b);
    *b = (struct buffer){.length = high - low + 2 * guard, .origin = guard - low, .filler = filler};
    if (!(b->start = malloc(b->length + 64)) || !(b->copy = malloc(b->length)))
        fail("out of memory");
    b->data = b->start + b->origin + (offset - (uintptr_t)(b->start + b->origin)) % 64;
    return reset(b);
}

/* Each rank has its own filler around its input, so that a copied gap shows. */
#define FILLER (0x40 + rank % 32)

#define input(bytes) buffer(0, bytes, 0, FILLER)

#define output(bytes) buffer(0, bytes, 0, POISON)

static struct buffer *reuse(struct buffer *b, int filler)
{
    b->kept = 1;
    b->filler = filler;
    return reset(b);
}

static void write_data(char *base, long bytes, const struct type *type, struct data data)
{
    const struct type *t;
    EACH_ELEMENT(type, bytes)
        store(t, base + at, data.next(&data, t, offset));
}

static void fill(struct buffer *b, long at, long count, const struct type *type, struct data data)
{
    write_data((char *)b->data + at, count * type->bytes, type, data);
    memcpy(b->copy, (char *)b->data - b->origin, b->length);
}

static struct block *expect_bytes(struct buffer *b, long at, long bytes, const struct type *type, struct data data)
{
    if (data.next)
        write_data(b->copy + b->origin + at, bytes, type, data);
    b->block = realloc(b->block, (b->blocks + 1) * sizeof *b->block);
    b->block[b->blocks] = (struct block){at, bytes, type, data.next ? 0 : INFINITY};
    return &b->block[b->blocks++];
}

#define expect(b, at, count, type, data) expect_bytes(b, at, (count) * (type)->bytes, type, data)

/* As a tolerance: a logical operation on one operand may turn any true value into 1. */
#define OR_ONE (-1)

static void check_block(struct buffer *b, struct block *block, long from, long to)
{
    const struct type *t;
    long element = 0;
    EACH_ELEMENT(block->type, to) {
        char *actual = (char *)b->data + block->at + at, *copy = b->copy + b->origin + block->at + at;
        for (int k = 0; k < 2 && offset >= from && block->tolerance != INFINITY; k++) {
            long double x = load(t, actual).part[k], y = load(t, copy).part[k];
            if (x != y && !(block->tolerance < 0 ? x == 1 && y : fabsl(x - y) <= block->tolerance))
                fail("element %ld, at byte %ld: expected %.21Lg, got %.21Lg%s", element, block->at + at, y, x,
                     is_poison(actual, t->bytes) ? " (never written)" : "");
        }
        if (from == 0)
            memcpy(copy, actual, t->bytes);
        element++;
    }
}

/* These bytes of the data must be there, though the receive is not complete. */
#define check_part(b, from, to) ((b)->blocks ? check_block(b, (b)->block, from, to) : (void)0)

/* Checks what was expected, and that all other bytes are as they were. Frees the buffer. */
static void check(struct buffer *b)
{
    unsigned char *actual = (unsigned char *)b->data - b->origin, *copy = (unsigned char *)b->copy;
    for (int k = 0; k < b->blocks; k++)
        check_block(b, &b->block[k], 0, b->block[k].bytes);
    for (long k = memcmp(actual, copy, b->length) ? 0 : b->length; k < b->length; k++)
        if (actual[k] != copy[k])
            fail("byte %ld of the %s buffer: overwritten with %#04x", k - b->origin,
                 b->blocks || b->filler == POISON ? "receive" : "send", actual[k]);
    if (!b->kept)
        free(b->start), free(b->copy), free(b->block), free(b);
}
