/* The steps that purge.c takes with the result of a search of the listings, in their order. */
#ifndef FLOE_OPS_PURGE_STEPS_H
#define FLOE_OPS_PURGE_STEPS_H

#include "iceberg/draft.h"
#include "ops/purge/search.h"

/* ---- filtering.c: what must be known of a filter before a search uses it ---- */

/* Starts as {0}. */
typedef struct {
    floe_typed_columns *typed;
    floe_map kept;
    bool judged;
    int64_t sequence_number, snapshot_id; /* of the head that it has judged */
    char spared[FLOE_QUOTE_SIZE];         /* the first of `kept`, in quotes */
    floe_error unknown_name;              /* has no status if there is none */
} floe_filtering;

void floe_filtering_release(floe_filtering *filtering);
/* Before each search, of the same `head`. FLOE_EXISTS if a changed path stops the purge. */
floe_status floe_filtering_update(floe_filtering *filtering, floe_search *search, floe_state *head,
                                  floe_error *err);

/* ---- unmatched.c: refuses a purge that would not find what it was asked for ---- */

typedef enum {
    FLOE_MATCH_ENOUGH,  /* everything matched, or the options let it pass */
    FLOE_MATCH_RESUMED, /* the same purge was cut short, and has taken it out of the versions */
    FLOE_MATCH_REFUSED  /* tells this FLOE_NOT_FOUND from that for a missing object */
} floe_match;

/* After the first search. FLOE_NOT_FOUND, with what is near, if a given path or the conditions match nothing
 * in the storage. */
floe_status floe_unmatched_check(floe_search *search, const floe_filtering *filtering, bool purged_before,
                                 floe_match *out, floe_error *err);

/* Warns of what was allowed to match nothing, and of labels that all but matched. */
void floe_unmatched_warn(const floe_search *search, const floe_filtering *filtering, bool resumed);

/* ---- moves.c: the other names of a file that goes ---- */

/* Judges and releases the search's `moved`. `live_names` starts as {0}, and keeps what earlier calls found.
 */
floe_status floe_moves_judge(floe_search *search, const floe_metadata *metadata, floe_map *live_names,
                             floe_error *err);

/* ---- duplicates.c: other files that have the bytes of a selected one. Users know them as copies ---- */

/* Starts as {0}. It outlasts the selected files, so that a later round can still tell a copy. */
typedef struct {
    floe_map digests;    /* of the selected contents that were read */
    floe_map read;       /* by content key: one of the selected contents with this key was read */
    floe_map live_names; /* for floe_moves_judge */
} floe_duplicates;

void floe_duplicates_release(floe_duplicates *duplicates);

/* After a search of `head`: does with its suspects what the options say, and concludes it. FLOE_EXISTS if
 * there is a copy and they say nothing, or if a suspect came when there was nothing left to compare it with.
 */
floe_status floe_duplicates_settle(floe_duplicates *duplicates, floe_search *search, floe_state *head,
                                   floe_error *err);

/* ---- copy_packs.c: copies packs without the items that are not named ---- */

typedef struct {
    uint64_t erased_items, erased_bytes, nameless_bytes;
    uint64_t rewritten, dropped; /* packs */
    uint64_t bytes_to_write;     /* an estimate */
} floe_pack_losses;

/* Reads the suffixes of the packs that change. */
floe_status floe_pack_losses_count(const floe_search *search, floe_pack_losses *out, floe_error *err);

/* Where each item of the copies lies, for the indexes: in memory, and beyond a limit in a temporary file.
 * Starts as {0}. */
typedef struct {
    floe_buf newest;
    uint64_t spilled; /* the bytes before those */
    int fd;           /* open if there are any */
} floe_item_places;

void floe_item_places_release(floe_item_places *places);

/* Gives a replacement to each pack that needs one and has none that fits. The items keep their order, are
 * checked against their checksums, and get new pages. */
floe_status floe_packs_copy(floe_search *search, floe_write_queue *write_queue, floe_item_places *places,
                            floe_error *err);

/* The number of a named item in its pack's replacement. */
static inline uint32_t floe_pack_renumber(const floe_searched_pack *pack, uint32_t item) {
    return floe_rank(pack->replacement.ranks, item);
}
/* Makes `entry`, which refers to a named item of `pack`, refer to the replacement. */
floe_status floe_pack_move_entry(const floe_searched_pack *pack, const floe_item_places *places,
                                 floe_entry *entry, floe_error *err);

/* ---- copy_listings.c: copies listings without their erased rows, and with references to the new packs ----
 */

/* As floe_packs_copy, which comes first. The other rows keep their order and their lineage. */
floe_status floe_listings_copy(floe_search *search, floe_write_queue *write_queue, floe_error *err);

/* The number of a row that stays, in its listing's replacement. */
static inline uint32_t floe_listing_renumber(const floe_searched_listing *listing, uint32_t row) {
    return row - floe_rank(listing->replacement.ranks, row);
}
/* Adds to `out` where the `deleted` rows of a listing are in its replacement. */
floe_status floe_listing_remap(const floe_searched_listing *listing, const floe_bitmap *deleted,
                               floe_bitmap *out, floe_error *err);

/* ---- indexes.c: rewrites indexes without the erased names, and with what was copied at its new place ----
 */

/* Reads and writes each shard once, however many snapshots share it. It serves one try of one commit. */
typedef struct floe_index_eraser floe_index_eraser;

/* Borrows all three. What changes has its replacement. */
floe_status floe_index_eraser_new(floe_search *search, const floe_item_places *places,
                                  floe_write_queue *write_queue, floe_index_eraser **out, floe_error *err);
void floe_index_eraser_free(floe_index_eraser *eraser);

typedef enum {
    FLOE_INDEX_STAYS,
    FLOE_INDEX_REPLACED,
    FLOE_INDEX_DROPPED /* it is damaged, so it cannot be cleared of a name */
} floe_index_fate;

floe_status floe_index_erase(floe_index_eraser *eraser, floe_draft *draft, const floe_snapshot *snapshot,
                             floe_index_fate *out, floe_error *err);

#endif
