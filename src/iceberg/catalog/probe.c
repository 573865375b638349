/* Sends small reads of the catalog's files side by side, and tells answers from failures. */
#include "iceberg/catalog/private.h"

#include <stdlib.h>

void floe_probe_whole(floe_probe *p, uint64_t number) {
    p->read = (floe_read){floe_metadata_name(number, p->name), FLOE_READ_WHOLE, .length = FLOE_METADATA_MAX};
}

void floe_probe_commit_id(floe_probe *p, uint64_t number) {
    p->read = (floe_read){floe_metadata_name(number, p->name), .length = sizeof p->start, .data = p->start};
}

/* Another engine's file has no commit id at its start. */
void floe_probe_identity(floe_probe *p, const floe_metadata *metadata) {
    (metadata->commit_id[0] ? floe_probe_commit_id : floe_probe_whole)(p, metadata->number);
}

void floe_probe_presence(floe_probe *p, uint64_t number, bool compressed) {
    p->read = (floe_read){(compressed ? floe_metadata_compressed_name : floe_metadata_name)(number, p->name),
                          FLOE_READ_TAIL, .length = 1, .data = p->start};
}

void floe_probe_hint(floe_probe *p) {
    p->read = (floe_read){FLOE_HINT_NAME, FLOE_READ_WHOLE, .length = FLOE_HINT_MAX};
}

void floe_probes_start(floe_backend *backend, floe_probe *probes, size_t count) {
    for (floe_probe *p = probes; p < probes + count; p++)
        p->under_way = p->read.name && !floe_backend_read_start(backend, &p->read, &p->error);
}

static bool is_answer(const floe_backend *backend, const floe_probe *p) {
    floe_status s = p->error.status;
    if (!s || floe_is_absent(backend, s)) return true;
    if (p->read.name != p->name) return s == FLOE_CORRUPT || s == FLOE_DENIED; /* the hint is dispensable */
    return s == FLOE_CORRUPT && p->read.kind == FLOE_READ_RANGE;
}

floe_status floe_probes_wait(floe_backend *backend, floe_probe *probes, size_t count, floe_error *err) {
    for (floe_probe *p = probes; p < probes + count; p++) {
        if (p->under_way) p->arrived = !floe_backend_read_wait(backend, &p->read, &p->error);
        p->under_way = false;
        if (p->arrived) p->error.status = FLOE_OK;
        if (!is_answer(backend, p)) return floe_error_copy(err, &p->error);
    }
    return FLOE_OK;
}

void floe_probes_release(floe_backend *backend, floe_probe *probes, size_t count) {
    for (floe_probe *p = probes; p < probes + count; p++) {
        if (p->under_way) floe_backend_read_cancel(backend, &p->read);
        if (p->arrived && p->read.kind == FLOE_READ_WHOLE) free(p->read.data);
        *p = (floe_probe){0};
    }
}

floe_view floe_probe_bytes(const floe_probe *p) {
    return p->arrived ? floe_view_at(p->read.data, p->read.length) : floe_view_of("");
}

bool floe_probe_matches(const floe_probe *p, const floe_metadata *metadata) {
    floe_view text = floe_buf_view(&metadata->text);
    if (p->read.kind == FLOE_READ_WHOLE) return floe_view_equal(text, floe_probe_bytes(p));
    return p->arrived && floe_view_starts(text, floe_probe_bytes(p));
}
