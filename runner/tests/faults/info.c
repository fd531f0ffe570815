/* Info objects. */
#include "faults.h"

static int keys_in(MPI_Info info) {
    int count = 0;
    PMPI_Info_get_nkeys(info, &count);
    return count;
}

static bool has_key(MPI_Info info, const char *key) {
    char other[MPI_MAX_INFO_KEY + 1];
    for (int i = 0; i < keys_in(info); i++)
        if (PMPI_Info_get_nthkey(info, i, other) == MPI_SUCCESS && strcmp(key, other) == 0)
            return true;
    return false;
}

int MPI_Info_set(MPI_Info info, const char *key, const char *value) {
    if (FIRES(info_set_keeps_old_value, has_key(info, key))) return MPI_SUCCESS;
    if (FIRES(info_set_cuts_long_value, strlen(value) > 63)) value = strndup(value, 63);
    return PMPI_Info_set(info, key, value);
}

int MPI_Info_delete(MPI_Info info, const char *key) {
    if (FIRES(info_delete_missing_key_passes, !has_key(info, key))) return MPI_SUCCESS;
    return PMPI_Info_delete(info, key);
}

int MPI_Info_dup(MPI_Info old, MPI_Info *info) {
    int error = PMPI_Info_dup(old, info);
    if (FIRES(info_dup_drops_third_key, keys_in(old) > 2)) {
        char key[MPI_MAX_INFO_KEY + 1];
        PMPI_Info_get_nthkey(*info, 2, key);
        PMPI_Info_delete(*info, key);
    }
    return error;
}

#ifdef HAS_MPI_4
int MPI_Info_get_string(MPI_Info info, const char *key, int *length, char *value, int *flag) {
    int error = PMPI_Info_get_string(info, key, length, value, flag);
    if (FIRES(info_get_string_length_lacks_nul, *flag)) --*length;
    return error;
}
#endif
