/* What a repair has learned of a store's objects. All of it is read past the hot tier, which would hide what
 * the store has lost. */
#ifndef FLOE_OPS_REPAIR_EVIDENCE_H
#define FLOE_OPS_REPAIR_EVIDENCE_H

#include "ops/repair/findings.h"
#include "table/inventory.h"

/* In the summary of a snapshot that a repair wrote or changed: how many of its files that repair gave up. */
#define FLOE_SUMMARY_LOST "floeberg.lost"
enum { FLOE_REPAIR_SORT_BYTES = 16 << 20 };

/* Set the first group of fields, and leave the others zero. */
typedef struct {
    floe_backend *backend;
    const floe_env *env;
    const floe_store_options *callbacks;
    floe_pool *pool;
    floe_index_io *index_io;
    floe_catalog *catalog;

    floe_inventory objects;
    uint64_t hint;                              /* 0 if it is missing or malformed */
    char unfinished_purge[FLOE_ITEM_NAME_SIZE]; /* the mark of one, or "" */

    /* Objects never change, so this holds for as long as nothing removes any. */
    floe_map packs, listings;             /* see packs.h and listings.h */
    floe_map manifests;                   /* what is known of each, by the hash of its path */
    floe_map content_manifests;           /* likewise */
    floe_map sound_vectors, sound_shards; /* sets */
    floe_sorter *broken_rows;             /* see rows.c */
    uint64_t inspections;
    bool took_all_packs;          /* also those that no version was known to need */
    bool lost_and_found_is_taken; /* by a file */
    floe_findings damage;
    floe_progress done;
} floe_evidence;

/* Lists the store, in place of an earlier inventory. */
floe_status floe_evidence_list(floe_evidence *evidence, floe_error *err);

/* Notes that the object `name` is damaged if that is what `failure` says, and else hands the failure on. */
floe_status floe_evidence_note(floe_evidence *evidence, const char *name, const floe_error *failure,
                               floe_error *err);
/* The same for an object that is known by its stored path. */
floe_status floe_evidence_note_path(floe_evidence *evidence, const floe_metadata *metadata, const char *path,
                                    const floe_error *failure, floe_error *err);
/* Reports progress, and asks whether to stop. */
floe_status floe_evidence_report(floe_evidence *evidence, floe_error *err);

/* Looks for the one bit of `bytes` whose flip makes them pass `check`, and leaves it flipped. The work grows
 * with the square of the length, so only the last FLOE_MENDABLE_BYTES are tried. */
enum { FLOE_MENDABLE_BYTES = 64 << 10 };
typedef struct {
    size_t at;
    uint8_t bit; /* 0 if there is none */
} floe_flip;
typedef bool (*floe_flip_check)(floe_buf *bytes, size_t flipped, void *context);
floe_status floe_flip_back(floe_buf *bytes, floe_flip_check check, void *context, const floe_env *env,
                           floe_flip *out, floe_error *err);

#endif
