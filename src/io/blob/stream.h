/* Reading a blob through a window, which it keeps filled as the policy says. */
#ifndef FLOE_IO_BLOB_STREAM_H
#define FLOE_IO_BLOB_STREAM_H

#include "io/blob/window.h"

typedef struct {
    floe_window window;
    uint64_t cap; /* the buffer size */
    uint64_t run; /* bytes read since the window last started afresh */
} floe_stream;

/* Borrows `origin`. A stream must not move, and serves one thread at a time. */
void floe_stream_init(floe_stream *stream, floe_origin *origin, uint64_t cap);
void floe_stream_release(floe_stream *stream);

/* Ranges lie within the blob. */
floe_status floe_stream_read(floe_stream *stream, uint64_t offset, size_t length, uint8_t *data,
                             floe_error *err);
/* Requests up to `cap` bytes ahead, but none past the range. */
floe_status floe_stream_copy(floe_stream *stream, uint64_t offset, uint64_t length, uint64_t cap,
                             floe_sink sink, floe_error *err);
/* Reads a range of a blob with checksums if the window has all of it, and moves nothing. */
floe_status floe_stream_peek(floe_stream *stream, floe_range range, bool *found, floe_error *err);

#endif
