/* Manifest lists: which manifests make up a snapshot. */
#ifndef FLOE_ICEBERG_MANIFEST_LIST_H
#define FLOE_ICEBERG_MANIFEST_LIST_H

#include "format/avro/avro.h"
#include "iceberg/draft.h"
#include "io/write_queue.h"

/* Iceberg's own codes. */
typedef enum { FLOE_DATA_MANIFEST, FLOE_DELETE_MANIFEST, FLOE_MANIFEST_KINDS } floe_manifest_kind;
typedef enum { FLOE_EXISTING, FLOE_ADDED, FLOE_DELETED, FLOE_ENTRY_STATUSES } floe_entry_status;

enum { FLOE_NO_ROW_ID = -1 };

typedef struct {
    char *path;
    uint64_t length;
    floe_manifest_kind kind;
    bool partitioned;
    int64_t spec_id, snapshot_id, sequence_number, min_sequence_number, first_row_id;
    uint64_t files[FLOE_ENTRY_STATUSES], rows[FLOE_ENTRY_STATUSES];
} floe_manifest;

static inline uint64_t floe_manifest_live_files(const floe_manifest *manifest) {
    return manifest->files[FLOE_EXISTING] + manifest->files[FLOE_ADDED];
}
static inline uint64_t floe_manifest_live_rows(const floe_manifest *manifest) {
    return manifest->rows[FLOE_EXISTING] + manifest->rows[FLOE_ADDED];
}

/* Starts as {0}, and owns the paths. */
typedef struct floe_manifest_list {
    floe_manifest *manifests;
    size_t count, cap;
} floe_manifest_list;

typedef struct {
    uint64_t files, rows, bytes;
} floe_tally;

extern const floe_avro_layout floe_manifest_list_layout;
/* The keys of a summary that give a list's tallies. */
extern const char *const floe_total_files_key[FLOE_MANIFEST_KINDS];
extern const char *const floe_total_rows_key[FLOE_MANIFEST_KINDS];

/* The live files and rows of one kind. A list has no sizes. */
floe_tally floe_manifest_list_tally(const floe_manifest_list *list, floe_manifest_kind kind);

void floe_manifest_list_release(floe_manifest_list *list);
/* Adds a copy of `manifest`, with `path` in place of its own. */
floe_status floe_manifest_list_add(floe_manifest_list *list, const floe_manifest *manifest, floe_view path,
                                   floe_error *err);

/* These add to `list`, which the caller releases on failure too. A NULL snapshot has no manifests.
 * They check that the list is all that `snapshot` has. */
floe_status floe_manifest_list_read(floe_avro_reader *reader, const char *object,
                                    const floe_snapshot *snapshot, floe_manifest_list *list, floe_error *err);
floe_status floe_manifest_list_load(floe_backend *backend, const floe_metadata *metadata,
                                    const floe_snapshot *snapshot, floe_manifest_list *list, floe_error *err);

/* FLOE_UNSUPPORTED if a manifest with live files belongs to a partitioned table. */
floe_status floe_manifest_list_check(const floe_manifest_list *list, floe_error *err);

/* In the header: the branch that the snapshot was committed to. A list that was rewritten lacks it. */
#define FLOE_LIST_BRANCH_KEY "floeberg.branch"
/* The store's format. A list of format 1 lacks it. */
#define FLOE_LIST_FORMAT_KEY "floeberg.format"

/* Replaces `out` with the file. */
floe_status floe_manifest_list_encode(const floe_manifest_list *list, const floe_snapshot_identity *snapshot,
                                      floe_buf *out, floe_error *err);

/* Where new manifests and lists go. */
typedef struct {
    floe_write_queue *write_queue;
    const floe_env *env;
    const char *location; /* of the table */
    const json_t *root;   /* of its next metadata */
    int64_t schema_id;    /* of the files */
} floe_manifest_output;

/* For a version. */
floe_manifest_output floe_manifest_output_of(const floe_draft *draft, floe_write_queue *write_queue);

/* Each writes one file under a new name: the first, one that starts with `kind`. `*path` is as stored, from
 * malloc. */
floe_status floe_avro_put(floe_manifest_output to, const char *kind, const floe_buf *file, char **path,
                          floe_error *err);
floe_status floe_manifest_list_put(floe_manifest_output to, const floe_manifest_list *list,
                                   const floe_snapshot_identity *snapshot, char **path, floe_error *err);

#endif
