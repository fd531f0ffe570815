/* Which fault is chosen, and the log of its firings. */
#include "faults.h"
#include <stdio.h>

static const struct {
    const char *name, *kind, *description;
} table[] = {
    {"", "", ""},
#define BROAD(name, description) {#name, "broad", description},
#define NARROW(name, description) {#name, "narrow", description},
#include "table.h"
};
static const size_t table_length = sizeof table / sizeof *table;

enum fault chosen_fault;

/* With `name@N`, how many chances the fault lets pass before it takes just one. */
static long chances_to_pass = -1;

bool is_due(void) {
    static long chances;
    return chances_to_pass < 0 || chances++ == chances_to_pass;
}

__attribute__((constructor)) static void choose_fault(void) {
    const char *name = getenv("MPISPEC_FAULT");
    if (!name) return;
    size_t length = strcspn(name, "@");
    if (name[length]) chances_to_pass = atol(name + length + 1);
    for (chosen_fault = NO_FAULT; chosen_fault < table_length; chosen_fault++)
        if (strlen(table[chosen_fault].name) == length && memcmp(name, table[chosen_fault].name, length) == 0)
            return;
    for (size_t i = 1; i < table_length; i++)
        fprintf(stderr, "%-6s %s: %s\n", table[i].kind, table[i].name, table[i].description);
    fprintf(stderr, "MPISPEC_FAULT=%s is none of the faults above\n", name);
    abort();
}

bool log_firing(void) {
    const char *path = getenv("MPISPEC_FAULT_LOG");
    if (!path) return true;
    FILE *log = fopen(path, "a");
    if (!log) {
        perror(path);
        abort();
    }
    fprintf(log, "%s\n", table[chosen_fault].name);
    fclose(log);
    return true;
}
