/* Preloaded, it makes QMPI wrong in the way that FAULT names, for a chain of three tools. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int outermost_in(const char *fault, int tool)
{
    return tool == 1 && strcmp(getenv("FAULT"), fault) == 0;
}

int QMPI_Get_function(int tool, enum QMPI_Functions_enum call, void (**next)(void), int *next_tool)
{
    return REAL(QMPI_Get_function)(tool + outermost_in("skips", tool), call, next, next_tool);
}

int QMPI_Get_tool_storage(QMPI_Context context, int tool, void **storage)
{
    return REAL(QMPI_Get_tool_storage)(context, tool + outermost_in("storage", tool), storage);
}
