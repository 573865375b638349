/* Converts packs of format 1. Each becomes a pack with the same id, and a listing with the same rows in the
 * same order, so that positions and deletion vectors carry over.
 *
 * Both have names that follow from the old pack's, and nobody sees an object until it is whole. So the next
 * run finds what a killed one has finished. They are created only if absent, and never removed on a failure,
 * since another run may be about to commit them. */
#ifndef FLOE_OPS_UPGRADE_CONVERT_H
#define FLOE_OPS_UPGRADE_CONVERT_H

#include "iceberg/rewrite.h"
#include "table/store.h"

typedef struct {
    floe_new_file file; /* borrows from `storage`. Without a name until it exists */
    floe_buf storage;
    bool written; /* by this process */
} floe_converted;

/* Set the first group of fields, and leave the rest zero. */
typedef struct {
    uint64_t id, rows, size;
    int64_t sequence_number, first_row_id; /* of its entry, which order it among the others */

    uint64_t listing_id;
    floe_converted pack, listing;
} floe_old_pack;

void floe_old_pack_release(floe_old_pack *pack);

typedef struct {
    floe_backend *backend; /* cold: a hot tier may have what the store has lost */
    const floe_tuning *tuning;
    const floe_metadata *base; /* the table of format 1 that the commit will build on */
    bool no_compression;
    bool dry_run;       /* reads and converts, but drops the bytes */
    bool single_writer; /* the storage may lack conditional writes */
    /* Told of each pack, on the caller's thread. May be NULL. */
    floe_status (*converted)(void *context, const floe_old_pack *pack, floe_error *err);
    void *context;
} floe_conversion;

/* A gc or a purge of an earlier release takes any listing for an abandoned pack, and may remove it by its
 * name at any time after its own commit. So each such commit gives the listings new ids, which it cannot have
 * seen. */
uint64_t floe_converted_listing_id(const floe_metadata *base, uint64_t pack);

/* Converts several at a time, and checks every file against its checksum. All is durable when it returns. It
 * may be called again with a later base, and then does only what that calls for. A pack that is missing or
 * damaged is FLOE_CORRUPT. */
floe_status floe_old_packs_convert(const floe_conversion *conversion, floe_old_pack *const *packs,
                                   size_t count, floe_error *err);

/* For qsort: pointers to packs, in the order that the content snapshot must have. */
int floe_old_packs_order(const void *left, const void *right);

/* For floe_rewrite_rules, whose context is a floe_map of converted packs by id. Any other file stays. */
floe_file_fate floe_old_pack_fate(void *packs, const char *name);
floe_status floe_old_pack_remap(void *packs, const char *name, const floe_bitmap *deleted, floe_bitmap *out,
                                floe_error *err);

/* The branch that a version was committed to, as far as its descendants tell. Else NULL. */
const char *floe_version_branch(const floe_metadata *metadata, const floe_snapshot *snapshot);

#endif
