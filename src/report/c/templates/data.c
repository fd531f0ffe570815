#define GOLDEN 0x9e3779b97f4a7c15u

static uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t bits = (a << 23 | a >> 41) ^ (b + 1) * GOLDEN;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93u;
    return bits ^ bits >> 29;
}

/* Test data is made from this, from a number for the communicator, and from a count of calls. */
static uint64_t seed;

#define use_seed(number) (seed = number)

#define WORLD {{ world }}

/* How often it has been asked about this channel before. */
static uint64_t tally(uint64_t channel)
{
    static struct tally { uint64_t channel, count; struct tally *next; } *lists[1024];
    struct tally **t = &lists[channel % 1024];
    while (*t && (*t)->channel != channel)
        t = &(*t)->next;
    if (!*t)
        (*t = calloc(1, sizeof **t))->channel = channel;
    return (*t)->count++;
}

/* Pseudo-random bytes, none of them POISON, that are an ordinary value of the type. */
static struct value next_random(struct data *d, const struct type *t, long offset)
{
    unsigned char bytes[32];
    struct value v = {0};
    for (long k = 0; k < t->bytes; k++) {
        uint64_t word = d->key + ((offset + k) / 8 + 1) * GOLDEN;
        bytes[k] = (word ^ word >> 32) >> (offset + k) % 8 * 8;
        bytes[k] ^= bytes[k] == POISON;
    }
    for (int k = 0; k < 2 && t->scalar[k]; k++) {
        const struct scalar *s = t->scalar[k];
        unsigned char *p = bytes + k * t->bytes / 2, *top = p + (s->bytes < 8 ? s->bytes : 8) - 1;
        double narrow;
        if (s->floating)
            *top = ((*top & 0xdf) | (~*top >> 1 & 0x20)) & ~((*top == 0x85) << 2);
        if (s->most == 1)
            *p &= 1;
        v.part[k] = s->bytes > 8 ? *(double *)memcpy(&narrow, p, 8) : s->load(p);
    }
    return v;
}

static struct data message_data(int receives, uint64_t comm_id, uint64_t from, uint64_t to, uint64_t tag, long bytes)
{
    uint64_t pair = mix(seed ^ comm_id, from << 32 | to);
    uint64_t serial = tally(mix(pair, 2 * tag + receives));
    return (struct data){next_random, .key = mix(mix(pair, tag << 32 ^ serial), bytes)};
}

/* The data of the next message to a rank of the world. */
#define next_to(comm_id, to, tag, bytes) message_data(0, comm_id, rank, to, tag, bytes)

#define next_from(comm_id, from, tag, bytes) message_data(1, comm_id, from, rank, tag, bytes)

/* What the data of the present collective call is made from. */
static uint64_t call_key;

static void next_collective(uint64_t comm_id)
{
    call_key = mix(seed ^ comm_id, tally(seed ^ comm_id));
}

/* A block of the send buffer of a rank of the world. */
static struct data block_of(uint64_t from, long index)
{
    return (struct data){next_random, .key = mix(call_key, from << 32 | index)};
}

/* The random bits of one operand. One rank, with `behind == 0`, decides the result. */
struct draw { uint64_t shared, own; int behind, ranks; wide least, most; int floating; };

/* `operand` picks values with which the result is defined, and exact in any order. */
struct operation {
    wide (*operand)(struct draw);
    struct value (*apply)(const struct type *, struct value a, struct value b);
    int multiplies, locates;
};

static wide within(uint64_t bits, wide least, wide most)
{
    return least + (wide)((unsigned __int128)bits * (most - least + 1) >> 64);
}

static wide any_operand(struct draw d)
{
    return within(d.own, d.least, d.most);
}

static wide small_operand(struct draw d)
{
    return within(d.own, 1, d.most < 100 ? d.most : 100);
}

static wide sum_operand(struct draw d)
{
    wide small = d.most >> (33 - __builtin_clz(d.ranks)), room = small * (d.ranks - 1);
    if (d.behind == 0)
        return within(d.own, d.least + room < 0 ? d.least + room : 0, d.most - room);
    return within(d.own, d.least > -small ? d.least : -small, small);
}

static wide prod_operand(struct draw d)
{
    wide factor = (d.behind <= 3 ? within(d.own, 2, 3) : 1) * (d.floating ? 8 : 1);
    if (d.behind == 0)
        return any_operand(d) / 32 ? any_operand(d) / 32 : 1;
    return d.least < 0 && (d.own & 1) ? -factor : factor;
}

static wide extreme_operand(struct draw d)
{
    return (d.shared & 7) || d.behind > 1 ? any_operand(d) : d.shared & 8 ? d.most : d.least;
}

static wide true_operand(struct draw d)
{
    wide picked = (d.own & 6) == 0 ? 1 : (d.own & 6) == 2 ? (d.most + 1) / 2 : any_operand(d);
    return picked ? picked : 1;
}

static wide land_operand(struct draw d)
{
    return d.behind || !(d.shared & 1) ? true_operand(d) : 0;
}

static wide lor_operand(struct draw d)
{
    return !(d.shared & 1) && (!d.behind || !(d.own & 8)) ? true_operand(d) : 0;
}

static wide lxor_operand(struct draw d)
{
    return d.own & 1 ? 0 : true_operand(d);
}

static wide bor_operand(struct draw d)
{
    uint64_t bits = d.own;
    for (int k = 0; d.ranks >> k; k++)
        bits &= mix(d.own, k);
    return bits;
}

static wide band_operand(struct draw d)
{
    return ~(uint64_t)bor_operand(d);
}

static struct value loc_operand(const struct scalar *s, struct draw d)
{
    wide tied = within(mix(~d.shared, within(d.own, 0, 2)), s->least, s->most);
    return (struct value){.part = {tied / (s->floating ? 8.0L : 1), within(mix(d.own, 0), 0, INT32_MAX)} };
}

static struct value complex_factor(struct draw d)
{
    static const int factors[] = {1, 1, 1, -2, -2, 1, 2, 0, 1, 0, 0, 1, -1, 0, 0, -1};
    const int *f = factors + (d.behind > 3 ? 8 : 0) + 2 * (d.own & 3);
    return (struct value){.part = {f[0], f[1]} };
}

/* The value as the type holds it. */
static struct value narrowed(const struct type *t, struct value v)
{
    char element[32];
    store(t, element, v);
    return load(t, element);
}

static struct value operand_of(struct data *data, int who, const struct type *t, long offset)
{
    struct value v = {0};
    struct draw d = {.shared = mix(data->key, data->skip + offset), .ranks = data->ranks};
    d.own = mix(d.shared, who);
    d.behind = (who + d.ranks - within(d.shared, 0, d.ranks - 1)) % d.ranks;
{%- if two_parts %}
    if (data->op->locates)
        return loc_operand(t->scalar[0], d);
    if (data->op->multiplies && t->scalar[1] && d.behind)
        return complex_factor(d);
{%- endif %}
    for (int k = 0; k < 2 && t->scalar[k]; k++, d.own = mix(d.own, 0)) {
        d.least = t->scalar[k]->least, d.most = t->scalar[k]->most, d.floating = t->scalar[k]->floating;
        v.part[k] = data->op->operand(d) / (d.floating ? 8.0L : 1);
    }
    return narrowed(t, v);
}

static struct value next_reduced(struct data *d, const struct type *t, long offset)
{
    struct value v = operand_of(d, d->last, t, offset);
    for (int who = d->last - 1; who >= d->first; who--)
        v = narrowed(t, d->op->apply(t, operand_of(d, who, t, offset), v));
    return v;
}

/* The reduction, from byte `skip` on, over the ranks `first` to `last` of a group of `ranks`
 * whose first member is `leader` in the world. */
static struct data reduced(const struct operation *with, int first, int last, int ranks, int leader, long skip)
{
    return (struct data){next_reduced, .key = call_key + leader, .op = with, .first = first,
                         .last = last, .ranks = ranks, .skip = skip};
}

#define operand(with, who, ranks, leader) reduced(with, who, who, ranks, leader, 0)

{% for operation in operations -%}
static struct value {{ operation.name }}_apply(const struct type *t, struct value a, struct value b)
{
{{ operation.body }}}

static const struct operation {{ operation.constant }} = { {{- operation.fields -}} };

{% endfor -%}

/* The datatypes that user operations are called with. */
static struct { MPI_Datatype handle; const struct type *type; } described[256];

static void describe(MPI_Datatype handle, const struct type *type)
{
    int k = 0;
    while (k < 255 && described[k].type && described[k].handle != handle)
        k++;
    described[k].handle = handle;
    described[k].type = type;
}

static void combine(struct value (*apply)(const struct type *, struct value, struct value),
                    char *a, char *b, long count, MPI_Datatype handle)
{
    const struct type *t, *whole = NULL;
    for (int k = 0; k < 256 && !whole; k++)
        whole = described[k].handle == handle ? described[k].type : NULL;
    if (!whole)
        fail("the operation was called with a type that the call was not given");
    EACH_ELEMENT(whole, count * whole->bytes)
        store(t, b + at, apply(t, load(t, a + at), load(t, b + at)));
}

{% for operation in operations -%}
{% for variant in ["", "_c"] -%}
static void {{ operation.name }}{{ variant }}_function(void *a, void *b, {% if variant %}MPI_Count{% else %}int{% endif %} *count, MPI_Datatype *handle)
{
    combine({{ operation.name }}_apply, a, b, *count, *handle);
}

{% endfor -%}
{% endfor -%}
