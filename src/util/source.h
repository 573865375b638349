/* The inside of a source, for the planner and for parsers that avoid copies. */
#ifndef FLOE_UTIL_SOURCE_H
#define FLOE_UTIL_SOURCE_H

#include "util/buf.h"

struct floe_source {
    floe_source_ops ops;
    /* Optional: `ops.start`, where only `needed` must be filled. See floe_read. */
    floe_status (*start_sparse)(void *self, const floe_range *range, const floe_range *needed, void **ticket,
                                floe_error *err);
    void *self;
    uint64_t length;
    char name[];
};

/* FLOE_CORRUPT unless the range lies within the source. */
floe_status floe_source_check(const floe_source *source, uint64_t offset, uint64_t length, floe_error *err);

/* A range without a copy if the source can lend it, or else read into `scratch`, which is emptied first.
 * The range is checked before `scratch` grows. */
floe_status floe_source_view(floe_source *source, uint64_t offset, uint64_t length, floe_buf *scratch,
                             floe_view *out, floe_error *err);

static inline floe_status floe_sink_write(floe_sink sink, floe_view bytes, floe_error *err) {
    return bytes.len ? sink.write(sink.self, bytes, err) : FLOE_OK;
}

#endif
