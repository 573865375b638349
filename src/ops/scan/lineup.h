/* The live rows of one version, lined up in the order of positions: by pack, then by item, then by path.
 *
 * Each pack has slots in that order. An item has one slot for each live row that refers to it, and an empty
 * one if there is none. So a slot is just the item's number, unless files of the pack share their bytes. A
 * lineup leads from a slot to its row and back. Subsets share it, and say which slots they have.
 *
 * A partial lineup takes some listings for all that there are. Its files come in the same order, but where
 * they share bytes with those of other listings, their slots differ from those in the whole lineup. */
#ifndef FLOE_OPS_SCAN_LINEUP_H
#define FLOE_OPS_SCAN_LINEUP_H

#include "ops/scan/runs.h"
#include "pack/listing_cache.h"
#include "table/packs.h"

#include <floeberg/dv.h>

/* Slots and rows are numbered across the version, with the place of their pack or listing in the upper bits.
 */
static inline uint64_t floe_slot_number(uint64_t pack, uint32_t slot) { return pack << 32 | slot; }
static inline size_t floe_slot_pack(uint64_t number) { return (size_t)(number >> 32); }
static inline uint32_t floe_slot_index(uint64_t number) { return (uint32_t)number; }

static inline uint64_t floe_row_number(uint64_t listing, uint32_t row) {
    return listing * FLOE_LISTING_MAX_ROWS + row;
}
static inline size_t floe_row_listing(uint64_t number) { return (size_t)(number / FLOE_LISTING_MAX_ROWS); }
static inline uint32_t floe_row_index(uint64_t number) { return (uint32_t)(number % FLOE_LISTING_MAX_ROWS); }

typedef struct {
    uint64_t id;
    const floe_data_file *file;
} floe_lineup_listing;

/* It borrows from its state. Threads may share it. */
typedef struct {
    atomic_size_t references;
    const floe_packs *packs;
    floe_map listings_by_id;
    floe_runs rows_by_slot, slots_by_row;
    uint64_t rows, row_groups; /* of all listings, deleted ones included */
    bool scattered;            /* many rows lie far from those of the neighbouring slots */
    bool may_have_links;
    floe_data_file *partial; /* a copy of its listings, or NULL if it has all of the version's */
    floe_lineup_listing listings[];
} floe_lineup;

/* Told of each pack that has live rows, in order. It takes over `filled`, the slots that are not empty, where
 * NULL stands for all. */
typedef floe_status (*floe_lineup_visitor)(void *context, const floe_stored_pack *pack, uint32_t slots,
                                           floe_bitmap *filled, floe_error *err);

/* Reads deletion vectors, the references of listings, and the paths of the files that share their bytes. Of
 * format 1 it reads no pack. */
floe_status floe_lineup_new(floe_store *store, const floe_files *files, const floe_packs *packs,
                            floe_lineup_visitor visit, void *context, floe_lineup **out, floe_error *err);
floe_lineup *floe_lineup_retain(floe_lineup *lineup);
void floe_lineup_release(floe_lineup *lineup);

#endif
