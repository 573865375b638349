/* Table metadata: the content of one v<N>.metadata.json. */
#ifndef FLOE_ICEBERG_METADATA_H
#define FLOE_ICEBERG_METADATA_H

#include "iceberg/typed_columns.h"
#include "util/buf.h"
#include "util/env.h"

#include <jansson.h>
#include <stdatomic.h>

#define FLOE_MAIN_BRANCH "main"
/* The tag of the content snapshot, which lists the packs. It is no version, and no look-up here finds it. */
#define FLOE_CONTENT_TAG "floeberg_content"
/* Ends a message that starts with "another engine has". */
#define FLOE_WAY_BACK ": restore a version from before it did"
/* Ends a message about damage that `repair` mends. */
#define FLOE_RUN_REPAIR "run floeberg repair"
#define FLOE_METADATA_MAX (512 * FLOE_MIB)
enum { FLOE_NO_SNAPSHOT = -1, FLOE_COMMIT_ID_SIZE = 33 };

typedef struct {
    const char *key, *value;
} floe_property;

/* Lasts as long as its metadata. */
typedef struct {
    int64_t id;
    int64_t parent_id; /* FLOE_NO_SNAPSHOT for none. The parent may have expired */
    int64_t sequence_number;
    int64_t time_ms;
    floe_view text;         /* one JSON object */
    _Atomic(json_t *) json; /* `text`, parsed on first use, so that a long history loads fast */
} floe_snapshot;

/* A NULL snapshot is version 0. */
static inline uint64_t floe_snapshot_version(const floe_snapshot *snapshot) {
    return snapshot ? (uint64_t)snapshot->sequence_number : 0;
}
static inline int64_t floe_snapshot_time_us(const floe_snapshot *snapshot) {
    return (int64_t)((uint64_t)snapshot->time_ms * 1000);
}

/* Never changes, so threads may share it. Its strings last as long as it does. */
typedef struct {
    uint64_t number; /* the N of its file's name */
    uint64_t format; /* of the store: 1 or 2 */
    const char *uuid, *location;
    int64_t last_sequence_number, last_updated_ms, next_row_id;
    floe_snapshot *snapshots; /* the versions, by ascending sequence number */
    size_t snapshot_count;
    floe_snapshot *content;    /* NULL in format 1, and before the first pack */
    floe_typed_columns *typed; /* as floeberg last set them, whatever another engine has done since */
    int64_t last_column_id;
    floe_buf text;                       /* the stored bytes */
    char commit_id[FLOE_COMMIT_ID_SIZE]; /* empty if another engine wrote the file */

    /* The rest is for this folder alone. */
    json_t *root;           /* without snapshots, their log, the checksum and the commit id */
    floe_view snapshot_log; /* the text between its brackets */
    floe_buf respelled;     /* snapshots and their log, if `text` does not have them in our layout */
    floe_snapshot **by_id;
    atomic_size_t references;
} floe_metadata;

/* Flat columns. The one with the id 1 identifies a row. */
typedef struct {
    const floe_parquet_field *columns;
    size_t count;
} floe_schema;

/* The first metadata of a table: number 1, no snapshot. `properties`
 * ends with a NULL key. Refuses a location that other engines could not read. */
floe_status floe_metadata_create(const char *location, const floe_schema *schema,
                                 const floe_property *properties, const floe_env *env, floe_metadata **out,
                                 floe_error *err);

/* Takes over `text` and leaves it empty, on failure too. `object` names it in messages. For a stub, succeeds
 * with `*out` NULL. A table that is not floeberg's, or is of a later format, is FLOE_UNSUPPORTED. */
floe_status floe_metadata_decode(floe_buf *text, uint64_t number, const char *object, floe_metadata **out,
                                 floe_error *err);

/* Returns its argument. Both accept NULL. */
floe_metadata *floe_metadata_retain(floe_metadata *metadata);
void floe_metadata_release(floe_metadata *metadata);

/* These return NULL for what is not there. */
const char *floe_metadata_property(const floe_metadata *metadata, const char *key);
const floe_snapshot *floe_metadata_snapshot(const floe_metadata *metadata, int64_t id);
const floe_snapshot *floe_metadata_snapshot_at(const floe_metadata *metadata, int64_t sequence_number);
/* A branch or a tag. `is_branch` may be NULL. Before the first commit there is no main branch. */
const floe_snapshot *floe_metadata_ref(const floe_metadata *metadata, const char *name, bool *is_branch);

typedef struct {
    const char *name;
    const floe_snapshot *snapshot;
    bool is_branch;
    void *position;
} floe_ref;
/* Moves `ref`, which starts as {0}, to the next branch or tag, in no particular order. False at the end. */
bool floe_metadata_next_ref(const floe_metadata *metadata, floe_ref *ref);

/* A value of the summary, such as "operation" or "total-records". `*out` is NULL if there is none. */
floe_status floe_snapshot_summary(const floe_snapshot *snapshot, const char *key, const char **out,
                                  floe_error *err);
/* A count of the summary. Leaves `*out` alone if there is none. */
floe_status floe_snapshot_figure(const floe_snapshot *snapshot, const char *key, uint64_t *out,
                                 floe_error *err);
/* 0 if it states none. */
floe_status floe_snapshot_first_row_id(const floe_snapshot *snapshot, int64_t *out, floe_error *err);
/* Negative if it states none. */
floe_status floe_snapshot_schema_id(const floe_snapshot *snapshot, int64_t *out, floe_error *err);
/* The stored path of the manifest list. */
floe_status floe_snapshot_manifest_list(const floe_snapshot *snapshot, const char **out, floe_error *err);

#endif
