/* Memory that the library has provided, which has no guard zones. */
static struct buffer *adopt(void *data, long bytes)
{
    struct buffer *b = calloc(1, sizeof *b);
    *b = (struct buffer){data, .copy = malloc(bytes + 1), .length = bytes};
    return b;
}

static void read_data(struct buffer *b, const char *from, long bytes, const struct type *type)
{
    const struct type *t;
    EACH_ELEMENT(type, bytes)
        store(t, (char *)b->data + at, load(t, from + at));
}

/* Accesses race for the element that is `offset` bytes into the data, so it may hold any of
 * these values. If there are too many to list, none is. */
static void allow(struct buffer *b, long offset, const struct type *t, int count, const long double *choices)
{
    long at = locate(&t, offset), parts = t->scalar[1] ? 2 : 1;
    struct value v = load(t, (char *)b->data + at);
    for (int k = 0; k < count || k == 0; k++)
        if (!count || (v.part[0] == choices[k * parts] && v.part[parts - 1] == choices[k * parts + parts - 1]))
            store(t, b->copy + b->origin + at, v);
}
