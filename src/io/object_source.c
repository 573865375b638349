/* An object in a backend, as a source. */
#include "io/backend.h"
#include "util/source.h"

#include <stdlib.h>

typedef struct {
    floe_backend *backend;
    unsigned flags;
    char name[];
} object_source;

static floe_status start_sparse(void *self, const floe_range *range, const floe_range *needed, void **ticket,
                                floe_error *err) {
    object_source *object = self;
    floe_read *read = *ticket = malloc(sizeof *read);
    if (!read) return floe_no_memory(err);
    *read = (floe_read){.name = object->name,
                        .flags = object->flags,
                        .offset = range->offset,
                        .length = range->length,
                        .data = range->data,
                        .needed = needed};
    floe_status s = floe_backend_read_start(object->backend, read, err);
    if (s) free(read);
    return s;
}

static floe_status start_read(void *self, const floe_range *range, void **ticket, floe_error *err) {
    return start_sparse(self, range, NULL, ticket, err);
}

static floe_status wait_read(void *self, void *ticket, floe_error *err) {
    floe_status s = floe_backend_read_wait(((object_source *)self)->backend, ticket, err);
    free(ticket);
    return s;
}

static void cancel_read(void *self, void *ticket) {
    floe_backend_read_cancel(((object_source *)self)->backend, ticket);
    free(ticket);
}

/* Batches come through the planner, which overlaps them with start and wait. */
static floe_status read_ranges(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    for (size_t i = 0; i < count; i++) {
        void *ticket;
        FLOE_TRY(start_read(self, &ranges[i], &ticket, err));
        FLOE_TRY(wait_read(self, ticket, err));
    }
    return FLOE_OK;
}

static uint64_t merge_gap(void *self) { return floe_backend_merge_gap(((object_source *)self)->backend); }

floe_status floe_backend_open_source(floe_backend *backend, const char *name, uint64_t length, unsigned flags,
                                     floe_source **out, floe_error *err) {
    static const floe_source_ops ops = {.size = sizeof ops,
                                        .read = read_ranges,
                                        .start = start_read,
                                        .wait = wait_read,
                                        .cancel = cancel_read,
                                        .merge_gap = merge_gap,
                                        .close = free};
    *out = NULL;
    size_t size = strlen(name) + 1;
    char *url = floe_backend_url(backend, name);
    object_source *object = url ? malloc(sizeof *object + size) : NULL;
    floe_status s;
    if (object) {
        object->backend = backend;
        object->flags = flags;
        memcpy(object->name, name, size);
        s = floe_source_open(&ops, object, url, length, out, err);
        if (!s) (*out)->start_sparse = start_sparse;
    } else {
        s = floe_no_memory(err);
    }
    free(url);
    return s;
}
