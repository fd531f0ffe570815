/* Starting, completing and cancelling requests. Completion also inflicts pending damage. */
#include "faults.h"

/* Completion nulls the handles by which damage is found. NULL when there is none to find. */
static MPI_Request *remember(int count, const MPI_Request requests[]) {
    if (!any_damage_pending() || count <= 0) return NULL;
    return lasting_copy(requests, count * sizeof *requests);
}

/* Without `indices` the first `done` requests completed. Frees `handles`. */
static void completed(MPI_Request handles[], int done, const int indices[], MPI_Status statuses[]) {
    for (int i = 0; handles && i < done; i++)
        request_completed(handles[indices ? indices[i] : i],
                          statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[i]);
    free(handles);
}

static int nulls_among(int count, const MPI_Request requests[]) {
    int nulls = 0;
    for (int i = 0; i < count; i++) nulls += requests[i] == MPI_REQUEST_NULL;
    return nulls;
}

static void swap_statuses(MPI_Status *a, MPI_Status *b) {
    MPI_Status kept = *a;
    *a = *b;
    *b = kept;
}

int MPI_Start(MPI_Request *request) {
    request_started(*request);
    return PMPI_Start(request);
}

int MPI_Startall(int count, MPI_Request requests[]) {
    if (FIRES(startall_starts_only_4, count > 4)) count = 4;
    for (int i = 0; i < count; i++) request_started(requests[i]);
    return PMPI_Startall(count, requests);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    MPI_Request handle = *request;
    int error = PMPI_Wait(request, status);
    request_completed(handle, status);
    if (FIRES(wait_null_status_not_empty, handle == MPI_REQUEST_NULL && status != MPI_STATUS_IGNORE))
        status->MPI_TAG = 0;
    if (FIRES(wait_hides_truncation, class_of(error) == MPI_ERR_TRUNCATE)) return MPI_SUCCESS;
    return error;
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status) {
    MPI_Request handle = *request;
    int error = PMPI_Test(request, flag, status);
    if (*flag) request_completed(handle, status);
    if (FIRES(test_null_is_incomplete, handle == MPI_REQUEST_NULL)) *flag = 0;
    if (FIRES(test_nulls_persistent_request, *flag && *request != MPI_REQUEST_NULL))
        *request = MPI_REQUEST_NULL;
    return error;
}

int MPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status) {
    int error = PMPI_Request_get_status(request, flag, status);
    if (*flag) request_completed(request, status);
    if (FIRES(request_get_status_has_no_count,
              *flag && status != MPI_STATUS_IGNORE && received_bytes(status) > 0))
        set_received_bytes(status, 0);
    return error;
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[]) {
    MPI_Request *handles = remember(count, requests);
    int error = PMPI_Waitall(count, requests, statuses);
    completed(handles, count, NULL, statuses);
    if (statuses == MPI_STATUSES_IGNORE) return error;

    for (int i = 8; ON(waitall_statuses_wrap_at_8) && i < count; i++)
        if (log_firing()) statuses[i] = statuses[i % 8];
    if (FIRES(waitall_returns_first_error, class_of(error) == MPI_ERR_IN_STATUS))
        for (int i = 0; i < count; i++)
            if (statuses[i].MPI_ERROR != MPI_SUCCESS) return statuses[i].MPI_ERROR;
    return error;
}

int MPI_Testall(int count, MPI_Request requests[], int *flag, MPI_Status statuses[]) {
    MPI_Request *handles = remember(count, requests);
    int error = PMPI_Testall(count, requests, flag, statuses);
    completed(handles, *flag ? count : 0, NULL, statuses);
    if (ON(testall_false_frees_first) && !*flag && requests[0] != MPI_REQUEST_NULL) {
        int done;
        PMPI_Test(requests, &done, MPI_STATUS_IGNORE);
        if (done) log_firing();
    }
    return error;
}

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status) {
    MPI_Request *handles = remember(count, requests);
    int error = PMPI_Waitany(count, requests, index, status);
    completed(handles, *index != MPI_UNDEFINED, index, status);
    if (FIRES(waitany_all_null_gives_0, *index == MPI_UNDEFINED)) *index = 0;
    return error;
}

int MPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status) {
    MPI_Request *handles = remember(count, requests);
    int error = PMPI_Testany(count, requests, index, flag, status);
    completed(handles, *flag && *index != MPI_UNDEFINED, index, status);
    if (FIRES(testany_all_null_is_incomplete, *flag && *index == MPI_UNDEFINED)) *flag = 0;
    if (FIRES(testany_index_skips_nulls, *flag && nulls_among(*index, requests) > 0))
        *index -= nulls_among(*index, requests);
    return error;
}

int MPI_Waitsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status statuses[]) {
    MPI_Request *handles = remember(count, requests);
    int error = PMPI_Waitsome(count, requests, done, indices, statuses);
    completed(handles, *done, indices, statuses);
    if (FIRES(waitsome_swaps_statuses, *done > 1 && statuses != MPI_STATUSES_IGNORE))
        swap_statuses(&statuses[0], &statuses[*done - 1]);
    return error;
}

int MPI_Testsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status statuses[]) {
    MPI_Request *handles = remember(count, requests);
    int error = PMPI_Testsome(count, requests, done, indices, statuses);
    completed(handles, *done, indices, statuses);
    if (FIRES(testsome_all_null_gives_0, *done == MPI_UNDEFINED)) *done = 0;
    if (FIRES(testsome_reports_at_most_2, *done > 2)) *done = 2;
    return error;
}

int MPI_Request_free(MPI_Request *request) {
    request_freed(*request);
    return PMPI_Request_free(request);
}

static bool last_cancel_was_late;

int MPI_Cancel(MPI_Request *request) {
    if (ON(cancel_too_late_claims_success)) {
        int done;
        PMPI_Request_get_status(*request, &done, MPI_STATUS_IGNORE);
        last_cancel_was_late = done;
    }
    return PMPI_Cancel(request);
}

int MPI_Test_cancelled(const MPI_Status *status, int *flag) {
    int error = PMPI_Test_cancelled(status, flag);
    if (FIRES(cancelled_receive_not_reported, *flag)) *flag = 0;
    if (FIRES(cancel_too_late_claims_success, last_cancel_was_late && !*flag)) *flag = 1;
    last_cancel_was_late = false;
    return error;
}
