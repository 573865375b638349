/* Packs of made-up items, in memory, and a plain way to read them back. */
#ifndef TESTS_SUPPORT_ITEMS_H
#define TESTS_SUPPORT_ITEMS_H

#include "pack/suffix.h"
#include "pack/writer.h"

/* Noise does not compress. Text shrinks to a fifth, and base 16 to just over half. A decoy passes the trial,
 * but does not shrink. */
typedef enum { NOISE, TEXT, BASE_16, DECOY } content_kind;
void fill_content(uint64_t *random, content_kind kind, uint8_t *data, size_t size);

/* Starts as {0}. */
typedef struct {
    floe_buf *contents;
    floe_pack_item *items; /* once written, as the writer placed them */
    size_t count, contents_cap, items_cap;
    floe_buf metrics;
    floe_new_file file; /* without its name */
} made_items;

void made_items_add(made_items *made, uint64_t *random, content_kind kind, size_t size);
void made_items_release(made_items *made);

/* How the items come: whole, or in parts of `part` bytes, with or without their size. */
typedef struct {
    size_t part;
    bool unknown_size;
} delivery;

floe_status made_items_write(made_items *made, floe_backend *backend, uint64_t id,
                             const floe_pack_options *options, delivery how, floe_error *err);
/* The bytes of such a pack. */
floe_buf made_items_pack(made_items *made, uint64_t id, const floe_pack_options *options);

/* Reads an item from the bytes of its pack as `content` does, and checks each of its checksums. `suffix` is
 * needed only for one that is divided and compressed. */
floe_status read_item(floe_view pack, const floe_pack_suffix *suffix, floe_pack_item item, floe_buf *out,
                      floe_error *err);

#endif
