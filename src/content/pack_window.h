/* Reads files out of packs that may be cut or damaged, and tells whether they are intact. It needs no suffix,
 * and no store that opens. */
#ifndef FLOE_CONTENT_PACK_WINDOW_H
#define FLOE_CONTENT_PACK_WINDOW_H

#include "content/ref.h"
#include "util/buf.h"

/* Set the first three fields, and leave the others zero. It reads ahead while the files come in order. */
typedef struct {
    floe_backend *backend;
    floe_status (*before_request)(void *context, floe_error *err); /* may be NULL */
    void *context;

    uint64_t pack, offset;
    floe_buf bytes;
} floe_pack_window;

static inline void floe_pack_window_release(floe_pack_window *window) { floe_buf_release(&window->bytes); }

/* Lends the content until the next call. A file that reaches past `pack_bytes` is not intact. */
floe_status floe_pack_window_read(floe_pack_window *window, floe_content_ref ref, uint64_t pack_bytes,
                                  floe_view *out, bool *intact, floe_error *err);
/* For a file of any size. The sink gets the bytes before they are checked, so they are read only once. */
floe_status floe_pack_window_stream(floe_pack_window *window, floe_content_ref ref, uint64_t pack_bytes,
                                    floe_sink sink, bool *intact, floe_error *err);

#endif
