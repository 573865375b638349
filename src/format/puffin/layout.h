/* The fixed parts of a Puffin file: magic, blobs, magic, payload, payload length, flags, magic. */
#ifndef FLOE_FORMAT_PUFFIN_LAYOUT_H
#define FLOE_FORMAT_PUFFIN_LAYOUT_H

#define FLOE_PUFFIN_MAGIC "PFA1"

enum {
    FLOE_PUFFIN_MAGIC_LENGTH = 4,
    FLOE_PUFFIN_TRAILER_LENGTH = 12, /* what follows the payload */
    FLOE_PUFFIN_FLAG_COMPRESSED = 1
};

#endif
