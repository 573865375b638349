/* The steps that purge.c takes with the result of a search of the packs, in their order. */
#ifndef FLOE_OPS_PURGE_STEPS_H
#define FLOE_OPS_PURGE_STEPS_H

#include "ops/purge/pack_search.h"

/* ---- unmatched.c: refuses a purge that would not find what it was asked for ---- */

typedef enum {
    FLOE_MATCH_ENOUGH,  /* everything matched, or the options let it pass */
    FLOE_MATCH_RESUMED, /* the same purge was cut short, and has taken it out of the versions */
    FLOE_MATCH_REFUSED  /* tells this FLOE_NOT_FOUND from that for a missing object */
} floe_match;

/* After the first search. FLOE_NOT_FOUND, with what is near, if a given path or the conditions match nothing
 * in the storage. */
floe_status floe_unmatched_check(floe_pack_search *search, bool purged_before, floe_match *out,
                                 floe_error *err);

/* Warns of what was allowed to match nothing, and of labels that all but matched. */
void floe_unmatched_warn(const floe_pack_search *search, bool resumed);

/* ---- duplicates.c: other files that have the bytes of a selected one. Users know them as copies ---- */

/* Starts as {0}. It outlasts the selected files, so that a later round can still tell a copy. */
typedef struct {
    floe_map digests; /* of the selected contents that were read */
    floe_map read;    /* by content key: one of the selected contents with this key was read */
} floe_duplicates;

void floe_duplicates_release(floe_duplicates *duplicates);

/* After a search of `metadata`: does with its suspects what the options say. FLOE_EXISTS if there is a copy
 * and they say nothing, or if a suspect came when there was nothing left to compare it with. */
floe_status floe_duplicates_settle(floe_duplicates *duplicates, floe_pack_search *search,
                                   const floe_metadata *metadata, floe_error *err);

/* ---- copy.c: copies packs without their erased rows ---- */

/* Gives a copy to each hit that needs one and has none. The other rows keep their order and their lineage,
 * and are checked against their checksums. */
floe_status floe_copy_hits(floe_pack_search *search, floe_write_queue *write_queue, floe_error *err);

/* Adds to `out` where the `deleted` rows of a pack are in its copy. */
floe_status floe_copy_remap(const floe_searched_pack *pack, const floe_bitmap *deleted, floe_bitmap *out,
                            floe_error *err);

/* ---- indexes.c: rewrites indexes without the selected names, and with the rows of copied packs moved ----
 */

/* Reads and writes each shard once, however many snapshots share it. It serves one try of one commit. */
typedef struct floe_index_eraser floe_index_eraser;

/* Borrows both. The search's hits have their copies. */
floe_status floe_index_eraser_new(floe_pack_search *search, floe_write_queue *write_queue,
                                  floe_index_eraser **out, floe_error *err);
void floe_index_eraser_free(floe_index_eraser *eraser);

typedef enum {
    FLOE_INDEX_STAYS,
    FLOE_INDEX_REPLACED,
    FLOE_INDEX_DROPPED /* it is damaged, so it cannot be cleared of a name */
} floe_index_fate;

floe_status floe_index_erase(floe_index_eraser *eraser, floe_draft *draft, const floe_snapshot *snapshot,
                             floe_index_fate *out, floe_error *err);

#endif
