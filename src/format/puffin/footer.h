/* The footer of a Puffin file: magic, a JSON payload, its length, flags, magic. */
#ifndef FLOE_FORMAT_PUFFIN_FOOTER_H
#define FLOE_FORMAT_PUFFIN_FOOTER_H

#include <floeberg/puffin.h>

#include "util/buf.h"
#include "util/cursor.h"

#define FLOE_PUFFIN_MAGIC "PFA1"

enum {
    FLOE_PUFFIN_MAGIC_LENGTH = 4,
    FLOE_PUFFIN_TRAILER_LENGTH = 12, /* what follows the payload */
    FLOE_PUFFIN_FLAG_COMPRESSED = 1
};

/* Starts as {0}. */
typedef struct {
    floe_puffin_blob **blobs; /* each is one allocation with all that it points to */
    size_t blob_count, blob_cap;
    floe_puffin_property *properties; /* likewise */
    size_t property_count;
} floe_puffin_footer;

/* Every blob must end by `blobs_end`. The caller releases `footer` on failure too. */
floe_status floe_puffin_footer_parse(floe_cursor *payload, uint64_t blobs_end, floe_puffin_footer *footer,
                                     floe_error *err);
void floe_puffin_footer_release(floe_puffin_footer *footer);

/* These build a payload in `json`, which starts empty. On failure they leave it as it was. */
floe_status floe_puffin_footer_add(floe_buf *json, const floe_puffin_blob *blob, floe_error *err);
floe_status floe_puffin_footer_finish(floe_buf *json, const floe_puffin_property *properties, size_t count,
                                      floe_error *err);

#endif
