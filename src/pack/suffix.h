/* A pack's decoded and checked suffix: the size, checksum and place of each item. It shows a pack of format 1
 * in the same way, with an item for each row. It does not change, so threads may share it. */
#ifndef FLOE_PACK_SUFFIX_H
#define FLOE_PACK_SUFFIX_H

#include "pack/item.h"

typedef struct floe_pack_suffix floe_pack_suffix;

typedef struct {
    uint64_t id;
    bool format_1;
    uint64_t items, file_size; /* 0 if unknown. Knowing them mostly saves the second request */
} floe_pack_wanted;

/* Reads it as floe_sealed_load does. FLOE_CORRUPT if it is that of another pack. */
floe_status floe_pack_suffix_load(floe_backend *backend, floe_pack_wanted pack, unsigned flags,
                                  floe_pack_suffix **out, floe_error *err);
/* Reads that of any pack, of either format. One of format 1 does not know its id, and is given `id`. */
floe_status floe_pack_suffix_read(floe_source *source, uint64_t id, floe_pack_suffix **out, floe_error *err);
void floe_pack_suffix_free(floe_pack_suffix *suffix);

typedef struct {
    uint64_t id;
    bool format_1;
    uint64_t items, weight;
    uint64_t rows, row_groups; /* Parquet's */
    uint64_t file_size, start; /* the length of the whole pack, and where its suffix starts */
} floe_pack_facts;

const floe_pack_facts *floe_pack_suffix_facts(const floe_pack_suffix *suffix);
static inline uint64_t floe_pack_suffix_items(const floe_pack_suffix *suffix) {
    return floe_pack_suffix_facts(suffix)->items;
}
/* `number` must be less than the count of items. */
floe_pack_item floe_pack_suffix_item(const floe_pack_suffix *suffix, uint64_t number);

/* The XXH3 of each chunk of an item's plain bytes. NULL, with a count of 0, for an item that has none. Two
 * kinds have them: a long file of format 1, for each FLOE_CHUNK_BYTES, and one that is divided and
 * compressed, for each piece. */
const uint64_t *floe_pack_suffix_chunks(const floe_pack_suffix *suffix, uint64_t number, size_t *count);
/* One piece of the pack's divided and compressed item, as if it were a compressed item with a page of its
 * own. `index` must be less than the count of chunks. Pieces lie in order, with short gaps. */
floe_pack_item floe_pack_suffix_piece(const floe_pack_suffix *suffix, uint64_t index);

/* The memory that it takes. */
size_t floe_pack_suffix_footprint(const floe_pack_suffix *suffix);
/* Moves the items of an unshared suffix to a mapped temporary file, or returns false and changes nothing. */
bool floe_pack_suffix_spill(floe_pack_suffix *suffix);

/* What floe_pack_writer_finish said of this pack, which is of format 2. `out` borrows from `storage`, whose
 * content is replaced. */
floe_status floe_pack_suffix_describe(const floe_pack_suffix *suffix, floe_buf *storage, floe_new_file *out,
                                      floe_error *err);

#endif
