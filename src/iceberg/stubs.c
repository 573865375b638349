/* Reads old metadata files, and replaces them with stubs. */
#include "iceberg/stubs.h"

#include "iceberg/metadata_text.h"
#include "iceberg/versions.h"
#include "io/backend.h"

floe_status floe_version_load(floe_backend *backend, uint64_t number, floe_metadata **out, floe_error *err) {
    char name[FLOE_VERSION_NAME_SIZE];
    floe_buf text = {0};
    *out = NULL;
    floe_status s =
        floe_backend_get(backend, floe_version_name(number, name), 0, FLOE_METADATA_MAX, &text, err);
    if (!s && text.len) s = floe_metadata_decode(&text, number, name, out, err);
    floe_buf_release(&text);
    return s;
}

floe_status floe_version_commit_id(floe_backend *backend, uint64_t number, char out[FLOE_COMMIT_ID_SIZE],
                                   floe_error *err) {
    char name[FLOE_VERSION_NAME_SIZE];
    uint8_t start[FLOE_METADATA_IDENTITY_SIZE];
    floe_read read = {.name = floe_version_name(number, name), .length = sizeof start, .data = start};
    FLOE_TRY(floe_backend_read(backend, &read, err));
    floe_metadata_peek_commit_id(floe_view_at(start, sizeof start), out);
    return FLOE_OK;
}

floe_status floe_version_write_stub(floe_backend *backend, uint64_t number, const char *commit_id,
                                    floe_error *err) {
    char name[FLOE_VERSION_NAME_SIZE];
    floe_buf stub = {0};
    floe_status s = floe_metadata_stub(commit_id, &stub, err);
    if (!s) s = floe_backend_put(backend, floe_version_name(number, name), 0, floe_buf_view(&stub), err);
    floe_buf_release(&stub);
    return s;
}

/* A stub without its commit id would tell a stalled writer that its commit was another's. */
floe_status floe_version_stub(floe_backend *backend, uint64_t number, floe_error *err) {
    char commit_id[FLOE_COMMIT_ID_SIZE];
    floe_status s = floe_version_commit_id(backend, number, commit_id, err);
    if (s) return s == FLOE_CORRUPT ? FLOE_OK : s;
    return floe_version_write_stub(backend, number, commit_id, err);
}
