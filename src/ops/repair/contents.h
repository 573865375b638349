/* What one version holds, as far as its manifests, vectors and index still tell. */
#ifndef FLOE_OPS_REPAIR_CONTENTS_H
#define FLOE_OPS_REPAIR_CONTENTS_H

#include "iceberg/manifest_list.h"
#include "ops/repair/listings.h"
#include "txn/row_set.h"

/* A listing in one version. */
typedef struct {
    floe_known_listing *listing;
    char *path; /* as manifests spell it, or NULL */
    bool held;  /* false if only a vector names it */
    bool guessed;
    const floe_known_listing *converted_to; /* of a pack of format 1 that is left out for that reason */
    int64_t sequence_number, first_row_id;  /* 0 and negative if no manifest tells */
    floe_vector_place vector;               /* owns its name */
    int64_t vector_sequence_number;
    floe_bitmap *deleted;
    floe_bitmap *revived; /* rows that were deleted, and are taken for live in a guess */
    bool deletions_known;
    bool inherited;                 /* `deleted` is that of an ancestor, and may have grown since */
    bool entry_stays, vector_stays; /* a sound manifest has it */
} floe_part;

/* Starts as {0}. */
typedef struct {
    floe_manifest_list list;
    floe_map parts;                  /* by listing id */
    bool lacks[FLOE_MANIFEST_KINDS]; /* a manifest of this kind cannot be read, or the list cannot */
    int64_t least_sequence_number;   /* of the listings that the unreadable manifests had, or 0 */
    bool has_bad_vector;
    bool foreign; /* it has files that only another engine reads */
} floe_contents;

void floe_contents_release(floe_contents *contents);
/* The part for a listing, which is added if need be. */
floe_status floe_contents_part(floe_evidence *evidence, floe_contents *contents, uint64_t id, floe_part **out,
                               floe_error *err);

/* Reads the manifest list, and those manifests and vectors that no earlier call has. Their listings become
 * known, and are held as far as it is certain which rows the version has. */
floe_status floe_contents_inspect(floe_evidence *evidence, const floe_metadata *metadata,
                                  const floe_snapshot *snapshot, floe_contents *out, floe_error *err);

/* Whether an inspection has met the manifest with this stored path. */
bool floe_manifest_is_known(const floe_evidence *evidence, const char *path);
/* Whether an inspection has met the vector at this place, and found it sound. */
bool floe_vector_is_known(const floe_evidence *evidence, const floe_vector_place *vector);
/* After an inspection, once references are traced: whether a manifest, and all that it names, can stay. */
bool floe_manifest_is_sound(const floe_evidence *evidence, const floe_manifest *manifest);
/* A hash of the manifests of inspected contents that are not sound, or 0 if all are. */
uint64_t floe_contents_hash_unsound(const floe_evidence *evidence, const floe_contents *contents);
/* Frees all that is known of packs, listings, manifests, vectors and indexes, and keeps the inventory. */
void floe_evidence_forget(floe_evidence *evidence);

/* After an inspection: fills in the parts. With `all_vectors` it also loads the vectors that could stay. */
floe_status floe_contents_load(floe_evidence *evidence, const floe_metadata *metadata,
                               floe_contents *contents, bool all_vectors, floe_error *err);

/* Notes in the listings which of their rows the loaded contents have. */
floe_status floe_contents_hold(const floe_contents *contents, floe_error *err);

/* Whether it is certain which rows are live. */
bool floe_contents_are_known(const floe_contents *contents);

#endif
