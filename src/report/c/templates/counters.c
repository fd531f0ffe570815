/* The sum of some MPI_T variables, and how it has changed. */
struct counter {
    const char *name;
    int as_change, parts, count, is_level, readings;
    struct { MPI_T_pvar_handle handle; MPI_Datatype type; } part[256];
    double scale, *value;
};

static MPI_T_pvar_session tool_session;

/* Finds the variables that match a name, unless an earlier name has found some. */
static void watch(struct counter *c, const char *pattern, int wanted_class, double scale, void *object)
{
    static int started;
    int variables = 0, provided;
    if (!started++) {
        OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
        OK(MPI_T_pvar_session_create(&tool_session));
    }
    if (!c->parts)
        OK(MPI_T_pvar_get_num(&variables));
    for (int k = 0; k < variables && c->parts < 256; k++) {
        char name[1024];
        int length = sizeof name, none = 0, verbosity, found_class, binding, read_only, continuous, atomic;
        MPI_T_enum names;
        if (MPI_T_pvar_get_info(k, name, &length, &verbosity, &found_class, &c->part[c->parts].type, &names, NULL,
                                &none, &binding, &read_only, &continuous, &atomic) != MPI_SUCCESS ||
            fnmatch(pattern, name, 0) || (wanted_class != -1 && wanted_class != found_class) ||
            MPI_T_pvar_handle_alloc(tool_session, k, object, &c->part[c->parts].handle, &c->count) != MPI_SUCCESS)
            continue;
        if (!continuous)
            OK(MPI_T_pvar_start(tool_session, c->part[c->parts].handle));
        c->is_level |= found_class == MPI_T_PVAR_CLASS_LEVEL || found_class == MPI_T_PVAR_CLASS_HIGHWATERMARK ||
                       found_class == MPI_T_PVAR_CLASS_LOWWATERMARK;
        c->value = calloc(c->count + 1, sizeof(double));
        c->scale = scale;
        c->parts++;
    }
}

#define WATCH(c, pattern, wanted_class, scale, handle) \
    watch(c, pattern, wanted_class, scale, ARRAY(__typeof__(handle), handle))

static void add_reading(struct counter *c, double factor)
{
    void *raw = calloc(c->count + 1, 8);
    for (int p = 0; p < c->parts; p++) {
        MPI_Datatype t = c->part[p].type;
        OK(MPI_T_pvar_read(tool_session, c->part[p].handle, raw));
        for (int k = 0; k < c->count; k++)
            c->value[k] += factor * (t == MPI_DOUBLE ? ((double *)raw)[k] : t == MPI_INT ? ((int *)raw)[k] :
                                     t == MPI_UNSIGNED ? ((unsigned *)raw)[k] : ((uint64_t *)raw)[k]);
    }
    free(raw);
}

static void read_first(struct counter *c)
{
    if (c->readings++ == 0 && c->as_change)
        add_reading(c, -c->scale);
}

/* At the end of a case, a faster rank's next message could already be in a queue. */
static void read_second(struct counter *c, int is_end)
{
    if (c->readings != 1)
        return;
    add_reading(c, c->scale);
    c->readings = c->is_level && (is_end || c->as_change) ? -1 : 2;
    for (int p = 0; p < c->parts; p++)
        OK(MPI_T_pvar_handle_free(tool_session, &c->part[p].handle));
}

#define EVERY (-1)

static void bound(struct counter *c, int index, double least, double most)
{
    int is_read = c->parts && c->readings == 2;
    if (!is_read && c->readings != -2 && rank == 0)
        printf("skip: %s %s\n", c->name, c->parts ? "cannot be read undisturbed" : "is not in this library");
    c->readings = is_read ? 2 : -2;
    for (int k = 0; k < c->count && is_read; k++)
        if ((index == EVERY || index == k) && !(c->value[k] >= least && c->value[k] <= most))
            fail("%s[%d]: expected %.15g to %.15g, got %.15g", c->name, k, least, most, c->value[k]);
}
