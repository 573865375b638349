/* Where the selected files lie, in the packs of all versions. */
#ifndef FLOE_OPS_PURGE_PACK_SEARCH_H
#define FLOE_OPS_PURGE_PACK_SEARCH_H

#include "ops/purge/selection.h"
#include "table/rows.h"
#include "txn/pack1_output.h"

/* A pack with more than one row is far shorter than 4 GiB. */
typedef struct {
    uint32_t row, offset;
} floe_row_place;

typedef struct {
    char name[FLOE_PACK_NAME_SIZE];
    floe_data_file file; /* as the oldest version that has it says, but without a path or a vector */
    bool held;           /* by a version of the last search */
    bool searched;
    floe_bitmap *erased; /* its selected rows, or NULL for none */
    uint64_t erased_rows, erased_bytes;
    floe_new_pack *copy;    /* with the other rows, once that is written */
    floe_row_place *places; /* of each of those in the copy */
} floe_searched_pack;

/* Rows of any packs, which own their paths. Starts as {0}. */
typedef struct {
    floe_entry *entries;
    size_t count, cap;
} floe_row_list;

floe_status floe_row_list_add(floe_row_list *list, const floe_pack1_row *row, uint64_t pack, uint64_t index,
                              floe_error *err);
/* Leaves it empty. */
void floe_row_list_release(floe_row_list *list);

/* Set the first two fields, and leave the others zero. Packs never change, so each is searched once, unless
 * the selection grows. */
typedef struct {
    floe_store *store;
    floe_selection *selection;
    floe_map packs;         /* by id */
    floe_map cleared;       /* hashes of the names of packs and shards that can stay as they are */
    floe_row_list suspects; /* other rows with the size and the checksum of a selected one, until released */
    uint64_t generation;
} floe_pack_search;

void floe_pack_search_release(floe_pack_search *search);

/* Searches the packs of every snapshot. A data file of another engine is FLOE_UNSUPPORTED. */
floe_status floe_pack_search_run(floe_pack_search *search, const floe_metadata *metadata, floe_error *err);

/* Has a row of the pack `id` erased, whatever its path.  */
floe_status floe_pack_search_mark(floe_pack_search *search, uint64_t id, uint64_t row, uint64_t size,
                                  floe_error *err);

/* A hit is a pack that some version holds, and that has selected rows. The second gives NULL for any other.
 */
static inline bool floe_is_hit(const floe_searched_pack *pack) { return pack->held && pack->erased; }
floe_searched_pack *floe_pack_search_hit(const floe_pack_search *search, uint64_t id);
static inline bool floe_searched_pack_is_dropped(const floe_searched_pack *pack) {
    return pack->erased_rows == pack->file.rows;
}
void floe_searched_pack_forget_copy(floe_searched_pack *pack);

/* Visits the packs that `wanted` picks, or all for NULL, in the order of their names. Damage is a failure. */
floe_status floe_pack_search_visit(floe_pack_search *search, bool (*wanted)(const floe_searched_pack *pack),
                                   floe_pack_visitor visit, void *context, floe_progress *totals,
                                   floe_error *err);

#endif
