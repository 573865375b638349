/* Reads old metadata files, and replaces them with stubs. */
#include "iceberg/catalog/private.h"

#include <assert.h>
#include <stdlib.h>

typedef struct floe_emptied_file {
    uint64_t number;
    char commit_id[FLOE_COMMIT_ID_SIZE]; /* empty if another engine wrote it */
} old_file;

floe_status floe_catalog_load_old(floe_catalog *catalog, uint64_t number, floe_metadata **out,
                                  floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    floe_buf text = {0};
    *out = NULL;
    floe_status s = floe_backend_get(catalog->backend, floe_metadata_name(number, name), 0, FLOE_METADATA_MAX,
                                     &text, err);
    if (!s && text.len) s = floe_metadata_decode(&text, number, name, out, err);
    floe_buf_release(&text);
    return s;
}

floe_status floe_catalog_find_foreign(floe_catalog *catalog, const uint64_t *numbers, size_t count,
                                      bool *foreign, floe_error *err) {
    floe_probe starts[FLOE_CATALOG_BATCH] = {0};
    assert(count <= FLOE_CATALOG_BATCH);
    for (size_t i = 0; i < count; i++) floe_probe_commit_id(&starts[i], numbers[i]);
    floe_probes_start(catalog->backend, starts, count);
    floe_status s = floe_probes_wait(catalog->backend, starts, count, err);
    for (size_t i = 0; !s && i < count; i++) {
        char commit_id[FLOE_COMMIT_ID_SIZE];
        floe_metadata_peek_commit_id(floe_probe_bytes(&starts[i]), commit_id);
        foreign[i] = starts[i].arrived && !*commit_id;
    }
    floe_probes_release(catalog->backend, starts, count);
    return s;
}

/* FLOE_CORRUPT if the file is too short to tell. */
static floe_status read_commit_id(floe_catalog *catalog, old_file *file, floe_error *err) {
    floe_probe probe = {0};
    floe_probe_commit_id(&probe, file->number);
    FLOE_TRY(floe_backend_read(catalog->backend, &probe.read, err));
    floe_metadata_peek_commit_id(floe_view_at(probe.start, sizeof probe.start), file->commit_id);
    return FLOE_OK;
}

static floe_status write_stub(floe_catalog *catalog, const old_file *file, floe_error *err) {
    char name[FLOE_METADATA_NAME_SIZE];
    floe_buf stub = {0};
    floe_status s = floe_metadata_stub(file->commit_id, &stub, err);
    assert(s || stub.len <= FLOE_STUB_MAX);
    if (!s)
        s = floe_backend_put(catalog->backend, floe_metadata_name(file->number, name), 0,
                             floe_buf_view(&stub), err);
    floe_buf_release(&stub);
    return s;
}

floe_status floe_catalog_retire(floe_catalog *catalog, uint64_t number, floe_error *err) {
    old_file file = {.number = number};
    floe_status s = read_commit_id(catalog, &file, err);
    if (s) return s == FLOE_CORRUPT ? FLOE_OK : s;
    return write_stub(catalog, &file, err);
}

floe_status floe_catalog_lend(floe_catalog *catalog, floe_space_loan *loan, uint64_t number) {
    char name[FLOE_METADATA_NAME_SIZE];
    old_file file = {.number = number};
    if (!floe_array_reserve(loan->emptied, loan->cap, loan->count + 1)) return FLOE_NO_MEMORY;
    FLOE_TRY(read_commit_id(catalog, &file, NULL));
    FLOE_TRY(floe_backend_put(catalog->backend, floe_metadata_name(number, name), 0, floe_view_of(""), NULL));
    loan->emptied[loan->count++] = file;
    return FLOE_OK;
}

bool floe_catalog_lend_rest(floe_catalog *catalog, floe_space_loan *loan) {
    if (loan->exhausted) return false;
    loan->exhausted = true;
    return !floe_backend_remove(catalog->backend, &(const char *){FLOE_HINT_NAME}, 1, NULL);
}

void floe_catalog_take_back(floe_catalog *catalog, floe_space_loan *loan) {
    for (size_t i = 0; i < loan->count; i++)
        if (write_stub(catalog, &loan->emptied[i], NULL)) break;
    free(loan->emptied);
}
