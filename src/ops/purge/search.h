/* Which rows of the listings of all versions go, and with them which items of the packs.
 *
 * An item is *named* while a row that stays refers to it. A deleted row counts, since a purge of its path
 * would still find it. All other items go: those of the erased rows, and those that have no row at all, which
 * could be anybody's. */
#ifndef FLOE_OPS_PURGE_SEARCH_H
#define FLOE_OPS_PURGE_SEARCH_H

#include "ops/purge/ranks.h"
#include "ops/purge/selection.h"
#include "table/rows.h"
#include "txn/output.h"

/* What takes the place of a pack or a listing. */
typedef struct {
    floe_new_object *object; /* NULL until it is written */
    uint64_t basis;          /* a hash of what it was written from, which a rival's commit may change */
    floe_ranks *ranks;       /* of the pack's named items, or of the listing's erased rows */
} floe_replacement;

typedef struct {
    uint64_t id, items, size;
    bool held;                   /* by the content snapshot of the last search */
    floe_bitmap *named, *erased; /* the items of rows that stay, and of rows that go. NULL for none */
    floe_replacement replacement;
    uint64_t first_place; /* that of the replacement's first item, in floe_item_places */
    bool is_raw; /* no item is compressed, which its writer may have been asked for. Known while it is copied
                  */
    uint64_t last_listing; /* that has put it among its `packs` */
} floe_searched_pack;

typedef struct {
    uint64_t id;
    char name[FLOE_LISTING_NAME_SIZE];
    floe_data_file file; /* as the oldest version that has it says, but without a path or a vector */
    bool held;           /* by a version of the last search */
    bool searched;
    floe_bitmap *erased;        /* its rows that go, or NULL for none */
    floe_searched_pack **packs; /* that its other rows refer to. One may come more than once */
    size_t pack_count, pack_cap;
    bool changes; /* it is held, and loses rows or refers to a pack that changes */
    floe_replacement replacement;
} floe_searched_listing;

/* A row that is not selected, but belongs to a file that loses a row, or has the size and the checksum of
 * one. It owns its path, and does not know its place in the pack. */
typedef struct {
    floe_entry entry;
    floe_followed_file *file; /* NULL if it is another file */
    int64_t sequence_number;
} floe_suspect;

/* Starts as {0}. */
typedef struct {
    floe_suspect *rows;
    size_t count, cap;
} floe_suspects;

floe_status floe_suspects_add(floe_suspects *list, const floe_row *row, uint64_t listing, uint32_t index,
                              floe_followed_file *file, floe_error *err);
/* Leaves it empty. */
void floe_suspects_release(floe_suspects *list);

/* Set the first two fields, and leave the others zero. Listings never change, so each is searched once,
 * unless the selection grows or another listing leaves. */
typedef struct {
    floe_store *store;
    floe_selection *selection;
    floe_map listings, packs; /* by id */
    floe_map cleared; /* hashes of the names of listings, packs and shards that can stay as they are */
    floe_suspects moved, alike; /* with a `file`, and without. The caller judges and releases them */
    uint64_t generation;
} floe_search;

void floe_search_release(floe_search *search);

/* The first step of a search, after which floe_search_visit works. */
floe_status floe_search_find_listings(floe_search *search, const floe_metadata *metadata, floe_error *err);
/* Searches the listings of every version in the metadata of `head`. A data file of another engine is
 * FLOE_UNSUPPORTED. */
floe_status floe_search_run(floe_search *search, floe_state *head, floe_error *err);

/* The verdicts on a suspect. Once one is erased, the search is behind and must run again. */
floe_status floe_search_erase(floe_search *search, const floe_entry *suspect, floe_error *err);
floe_status floe_search_keep(floe_search *search, const floe_entry *suspect, floe_error *err);
/* Notes it as a copy, and does with it what the options say. */
floe_status floe_search_take_copy(floe_search *search, const floe_entry *suspect, const floe_name *original,
                                  floe_error *err);
static inline bool floe_search_is_behind(const floe_search *search) {
    return search->generation != search->selection->generation;
}

/* Once all suspects are judged: works out which listings change. */
floe_status floe_search_conclude(floe_search *search, floe_error *err);

static inline bool floe_pack_changes(const floe_searched_pack *pack) {
    return pack && pack->held && (uint64_t)floe_bitmap_cardinality(pack->named) < pack->items;
}
static inline bool floe_pack_is_dropped(const floe_searched_pack *pack) {
    return !floe_bitmap_cardinality(pack->named);
}
static inline bool floe_listing_is_dropped(const floe_searched_listing *listing) {
    return (uint64_t)floe_bitmap_cardinality(listing->erased) == listing->file.rows;
}
/* NULL unless there is such a listing, and it changes. */
floe_searched_listing *floe_search_changing_listing(const floe_search *search, uint64_t id);

void floe_replacement_forget(floe_replacement *replacement);

/* Visits these columns of the held listings that `wanted` picks, or of all for NULL, in the order of their
 * names. Damage is a failure. `totals`, if not NULL, counts their rows. */
floe_status floe_search_visit(floe_search *search, bool (*wanted)(const floe_searched_listing *listing),
                              floe_rows_walk walk, floe_progress *totals, floe_error *err);

#endif
