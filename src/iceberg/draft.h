/* The next metadata of a table, while it is being put together. */
#ifndef FLOE_ICEBERG_DRAFT_H
#define FLOE_ICEBERG_DRAFT_H

#include "iceberg/metadata.h"

typedef struct {
    const floe_metadata *base; /* borrowed */
    const floe_env *env;
    json_t *root;    /* a copy of the base's, to change at will */
    int64_t time_ms; /* of the commit: never before any time in the base */
    floe_buf snapshot, log_entry;
    floe_buf content;                 /* the content snapshot, unless it stays as it is */
    struct floe_snapshot_edit *edits; /* NULL, or one for each of the base's snapshots */
} floe_draft;

/* Release `draft` on failure too. That leaves it {0}. */
floe_status floe_draft_init(floe_draft *draft, const floe_metadata *base, const floe_env *env,
                            floe_error *err);
void floe_draft_release(floe_draft *draft);

/* Who a new snapshot is. Its manifests say so too, so this is settled before they are written. With
 * FLOE_CONTENT_TAG for its branch, it is the content snapshot, which comes after any new version. */
typedef struct {
    int64_t id, parent_id, sequence_number, first_row_id;
    const char *branch; /* that it is committed to, or NULL. Its manifest list tells a repair */
} floe_snapshot_identity;
floe_snapshot_identity floe_draft_identity(const floe_draft *draft, const char *branch);
static inline bool floe_identity_is_content(const floe_snapshot_identity *identity) {
    return identity->branch && !strcmp(identity->branch, FLOE_CONTENT_TAG);
}
/* The same of a snapshot that exists, without a branch. */
floe_status floe_snapshot_identify(const floe_snapshot *snapshot, floe_snapshot_identity *out,
                                   floe_error *err);

/* At most once for a branch. `added_rows` is how many row ids its manifest list assigns. Moves its branch to
 * it, and puts the author into `summary`. */
floe_status floe_draft_add_snapshot(floe_draft *draft, const floe_snapshot_identity *identity,
                                    const char *manifest_list, uint64_t added_rows, json_t *summary,
                                    floe_error *err);

/* Makes or replaces the content snapshot. */
floe_status floe_draft_set_content(floe_draft *draft, const floe_snapshot_identity *identity,
                                   int64_t schema_id, const char *manifest_list, uint64_t added_rows,
                                   json_t *summary, floe_error *err);

/* Makes a table of format 1 one of format 2, before anything is written for the draft. `schema` becomes its
 * only one, and that of every version, and `properties` are set. A ref named FLOE_CONTENT_TAG gets a free
 * name, which goes to `renamed`; that is empty if there is no such ref. The snapshots' files are left to the
 * caller. */
enum { FLOE_RENAMED_REF_SIZE = 48 };
floe_status floe_draft_upgrade(floe_draft *draft, const floe_schema *schema, const floe_property *properties,
                               char renamed[FLOE_RENAMED_REF_SIZE], floe_error *err);

/* Makes or moves a ref, and keeps its other settings. Moving main is logged. */
floe_status floe_draft_set_ref(floe_draft *draft, const char *name, int64_t snapshot_id, bool is_branch,
                               floe_error *err);
/* Any but main. */
void floe_draft_drop_ref(floe_draft *draft, const char *name);

/* A NULL value removes the property. */
floe_status floe_draft_set_property(floe_draft *draft, const char *key, const char *value, floe_error *err);

/* Gives the table another location and a new UUID. The snapshots are left to the caller. */
floe_status floe_draft_move(floe_draft *draft, const char *location, floe_error *err);

/* Both take a version of the base, and the second also its content snapshot. No ref may name one that is
 * dropped. */
floe_status floe_draft_drop_snapshot(floe_draft *draft, const floe_snapshot *snapshot, floe_error *err);
/* Gives the snapshot another manifest list, unless that is NULL, and other values in its summary, where NULL
 * removes one. */
floe_status floe_draft_edit_snapshot(floe_draft *draft, const floe_snapshot *snapshot,
                                     const char *manifest_list, const floe_property *summary,
                                     size_t summary_count, floe_error *err);

/* The metadata that follows the base, with a new commit id. */
floe_status floe_draft_finish(floe_draft *draft, floe_metadata **out, floe_error *err);

#endif
