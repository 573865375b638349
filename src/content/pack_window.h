/* Reads files out of packs that may be cut or damaged, and tells whether they are intact. It needs no suffix,
 * and no store that opens. */
#ifndef FLOE_CONTENT_PACK_WINDOW_H
#define FLOE_CONTENT_PACK_WINDOW_H

#include "content/pages.h"

typedef struct {
    uint64_t pack_key, offset;
    floe_buf bytes;
} floe_pack_stretch;

/* Set the first three fields, and leave the others zero. It reads ahead while the files come in order. */
typedef struct {
    floe_backend *backend;
    floe_status (*before_request)(void *context, floe_error *err); /* may be NULL */
    void *context;

    floe_pack_stretch raw, compressed; /* each kind lies in order, but not the two together */
    floe_page_reader pages;
    floe_buf file;
} floe_pack_window;

void floe_pack_window_release(floe_pack_window *window);

/* Lends the content until the next call. A file that reaches past `pack_bytes` is not intact. */
floe_status floe_pack_window_read(floe_pack_window *window, const floe_entry *entry, uint64_t pack_bytes,
                                  floe_view *out, bool *intact, floe_error *err);
/* For a file of any size. The sink may get the bytes before they are checked, so that they are read only
 * once. */
floe_status floe_pack_window_stream(floe_pack_window *window, const floe_entry *entry, uint64_t pack_bytes,
                                    floe_sink sink, bool *intact, floe_error *err);

#endif
