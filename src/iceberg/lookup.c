/* Starts reads side by side, and tells answers from failures. */
#include "iceberg/lookup.h"

#include "iceberg/hint.h"

#include <stdlib.h>

void floe_lookup_whole(floe_lookup *l, uint64_t number) {
    l->read = (floe_read){floe_version_name(number, l->name), FLOE_READ_WHOLE, .length = FLOE_METADATA_MAX};
}

void floe_lookup_commit_id(floe_lookup *l, uint64_t number) {
    l->read = (floe_read){floe_version_name(number, l->name), .length = sizeof l->start, .data = l->start};
}

/* Another engine's file has no commit id at its start. */
void floe_lookup_identity(floe_lookup *l, const floe_metadata *metadata) {
    (metadata->commit_id[0] ? floe_lookup_commit_id : floe_lookup_whole)(l, metadata->number);
}

void floe_lookup_presence(floe_lookup *l, uint64_t number, bool compressed) {
    l->read = (floe_read){(compressed ? floe_compressed_version_name : floe_version_name)(number, l->name),
                          FLOE_READ_TAIL, .length = 1, .data = l->start};
}

void floe_lookup_hint(floe_lookup *l) {
    l->read = (floe_read){FLOE_HINT_NAME, FLOE_READ_WHOLE, .length = FLOE_HINT_MAX};
}

void floe_lookups_start(floe_backend *backend, floe_lookup *lookups, size_t count) {
    for (floe_lookup *l = lookups; l < lookups + count; l++)
        l->under_way = l->read.name && !floe_backend_read_start(backend, &l->read, &l->error);
}

static bool is_answer(const floe_backend *backend, const floe_lookup *l) {
    floe_status s = l->error.status;
    if (!s || floe_version_is_absent(backend, s)) return true;
    if (l->read.name != l->name) return s == FLOE_CORRUPT || s == FLOE_DENIED; /* the hint is dispensable */
    return s == FLOE_CORRUPT && l->read.kind == FLOE_READ_RANGE;
}

floe_status floe_lookups_wait(floe_backend *backend, floe_lookup *lookups, size_t count, floe_error *err) {
    for (floe_lookup *l = lookups; l < lookups + count; l++) {
        if (l->under_way) l->arrived = !floe_backend_read_wait(backend, &l->read, &l->error);
        l->under_way = false;
        if (l->arrived) l->error.status = FLOE_OK;
        if (!is_answer(backend, l)) return floe_error_copy(err, &l->error);
    }
    return FLOE_OK;
}

void floe_lookups_release(floe_backend *backend, floe_lookup *lookups, size_t count) {
    for (floe_lookup *l = lookups; l < lookups + count; l++) {
        if (l->under_way) floe_backend_read_cancel(backend, &l->read);
        if (l->arrived && l->read.kind == FLOE_READ_WHOLE) free(l->read.data);
        *l = (floe_lookup){0};
    }
}

floe_view floe_lookup_bytes(const floe_lookup *l) {
    return l->arrived ? floe_view_at(l->read.data, l->read.length) : floe_view_of("");
}

bool floe_lookup_matches(const floe_lookup *l, const floe_metadata *metadata) {
    floe_view text = floe_buf_view(&metadata->text);
    if (l->read.kind == FLOE_READ_WHOLE) return floe_view_equal(text, floe_lookup_bytes(l));
    return l->arrived && floe_view_starts(text, floe_lookup_bytes(l));
}
