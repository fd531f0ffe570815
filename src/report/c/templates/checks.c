typedef __int128 wide;

static int rank;

static const char *case_name;

static const char *last_call = "MPI_Init_thread";

static int last_line;

/* While this is set, an output that is not as expected only makes the case a skip. */
static int *excused;

static const char *excuse;

static void fail(const char *format, ...)
{
    char text[2048];
    va_list arguments;
{%- if optional %}
    if (excused) {
        *excused = printf("skip: %s\n", excuse) != 0;
        excused = NULL;
        return;
    }
{%- endif %}
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "FAIL {% if several %}%s, {% endif %}rank %d, %.*s on line %d: %s\n",{% if several %} case_name,{% endif %} rank,
            (int)strcspn(last_call, "("), last_call, last_line, text);
    exit(1);
}

#define CALL(call) (last_call = #call, last_line = __LINE__, call)

static void succeed(int code)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    if (code == MPI_SUCCESS)
        return;
    PMPI_Error_string(code, text, &length);
    fail("expected success, got error %d: %s", code, text);
}

#define OK(call) succeed(CALL(call))

static void may_lack(int code, int *missing, const char *reason)
{
    int lacks = code == MPI_T_ERR_INVALID_NAME || code == MPI_T_ERR_CVAR_SET_NOT_NOW || code == MPI_T_ERR_CVAR_SET_NEVER;
    if (!lacks)
        succeed(code);
    excused = missing, excuse = reason;
    succeed(code);
}

#define MAY_LACK(call, missing, reason) may_lack(CALL(call), &(missing), reason)

static int class_of(int code)
{
    int found = code;
    if (code != MPI_SUCCESS)
        MPI_Error_class(code, &found);
    return found;
}

#define ANY_ERROR (-2)

/* The list of classes ends with -1. */
static void refuse(int code, const char *names, const int *classes)
{
    int right = code != MPI_SUCCESS && classes[0] == ANY_ERROR;
    for (; *classes != -1; classes++)
        right |= code == *classes || class_of(code) == *classes;
    if (!right && code == MPI_SUCCESS)
        fail("expected %s, got success", names);
    if (!right)
        fail("expected %s, got error class %d", names, class_of(code));
}

#define FAILS(call, ...) refuse(CALL(call), #__VA_ARGS__, (int[]){__VA_ARGS__, -1})

#define POISON 0xa5

#define CLEAR(variable) memset(&(variable), POISON, sizeof(variable))

static int is_poison(const void *start, size_t bytes)
{
    while (bytes && ((const unsigned char *)start)[bytes - 1] == POISON)
        bytes--;
    return bytes == 0;
}

static void equal(const char *name, long long value, long long expected)
{
    if (value != expected)
        fail("%s: expected %lld, got %lld", name, expected, value);
}

#define EQUAL(value, expected) equal(#value, (intptr_t)(value), (intptr_t)(expected))

#define REQUIRE(condition) ((condition) ? (void)0 : fail("expected %s", #condition))

#define WRITTEN(v) (is_poison(&(v), sizeof(v)) ? fail("%s was never written", #v) : (void)0)

#define UNTOUCHED(v) (is_poison(&(v), sizeof(v)) ? (void)0 : fail("it wrote to %s", #v))

#define FLAG(flag, expected) (WRITTEN(flag), equal(#flag, (flag) != 0, expected))

static void one_of(const char *name, const int *items, int length, int choices, const int *allowed)
{
    while (choices && memcmp(items, allowed + (choices - 1) * length, length * sizeof(int)))
        choices--;
    for (int k = 0; k < length && !choices; k++)
        if (items[k] != allowed[k])
            fail("%s[%d]: expected %d, got %d", name, k, allowed[k], items[k]);
}

#define ONE_OF(items, length, choices, allowed) (one_of(#items, items, length, choices, allowed), UNTOUCHED(items[length]))

/* The pairs of a key and an item must be the expected ones. */
static void in_any_order(const char *name, const int *items, const int *expected, const int *keys, const int *expected_keys, int length)
{
    for (int k = 0; k < length; k++) {
        int missing = 0;
        for (int j = 0; j < length; j++)
            missing += (expected[j] == expected[k] && expected_keys[j] == expected_keys[k]) -
                       (items[j] == expected[k] && keys[j] == expected_keys[k]);
        if (missing > 0)
            fail("%s: %d is missing", name, expected[k]);
    }
}

#define IN_ANY_ORDER(items, expected, keys, expected_keys, length) \
    (in_any_order(#items, items, expected, keys, expected_keys, length), UNTOUCHED(items[length]))

/* The list of texts ends with NULL. An empty one stands for any text. */
static void check_text(const char *text, size_t capacity, const char **allowed)
{
    int right = !allowed[0];
    if (!memchr(text, 0, capacity) || !is_poison(text + capacity, 1))
        fail("the text does not end within %zu bytes", capacity);
    for (int k = 0; allowed[k]; k++)
        right |= strcmp(text, allowed[k]) == 0;
    if (!right)
        fail("expected \"%s\", got \"%s\"", allowed[0], text);
}

#define TEXT(text, capacity, ...) check_text(text, capacity, (const char *[]){__VA_ARGS__})

/* An array that outlives the call, since a request may still need it. */
#define ARRAY(T, ...) \
    ((T *)memcpy(malloc(sizeof((T[]){__VA_ARGS__})), (T[]){__VA_ARGS__}, sizeof((T[]){__VA_ARGS__})))

/* Something that must not happen yet is given 3 ms in which to happen. */
static int is_patient(double *since)
{
    if (*since == 0)
        *since = MPI_Wtime();
    return MPI_Wtime() - *since < 0.003;
}

#define POLL(call, flag) \
    for (CLEAR(flag); OK(call), !(flag); CLEAR(flag)) \
        sched_yield()

#define POLL_BRIEFLY(call, flag) \
    for (double since = 0; CLEAR(flag), OK(call), !(flag) && is_patient(&since);) \
        sched_yield()
