/* The live files of a snapshot. */
#ifndef FLOE_ICEBERG_FILES_H
#define FLOE_ICEBERG_FILES_H

#include "iceberg/metadata.h"

#include <floeberg/backend.h>

/* Where a deletion vector lies. */
typedef struct {
    const char *name;   /* the Puffin file's object name */
    uint64_t file_size; /* of the Puffin file */
    uint64_t offset, length, cardinality;
} floe_vector_place;

typedef struct {
    const char *path; /* as stored: what a vector's `referenced-data-file` must be */
    const char *name; /* the object name */
    uint64_t rows, size;
    int64_t first_row_id; /* negative if none was assigned */
    int64_t sequence_number, file_sequence_number;
    floe_vector_place vector;           /* all zero if it has none */
    uint32_t manifest, vector_manifest; /* the positions, in the manifest list, of those that list them */
    bool may_have_links;                /* false if the manifest's bounds of `mode` rule out symbolic links */

    /* The rest is from the manifest's metrics too, and is zero where they do not tell. */
    bool has_one_pack; /* all rows refer to `pack` */
    uint64_t pack;
    uint64_t items, weight; /* of a pack of the content snapshot */
    floe_view nulls, lower_bounds,
        upper_bounds; /* the manifest's maps, which last as long as the floe_files */
} floe_data_file;

/* Of one column, in some rows. */
typedef struct {
    uint64_t nulls;
    floe_view lower, upper; /* in Iceberg's single-value form. Empty where there is no bound */
} floe_bounds;

/* False if the manifest does not tell of that column, as when the listing lacks it or it has lists. */
bool floe_data_file_bounds(const floe_data_file *file, int32_t field_id, floe_bounds *out);

/* Never changes, so threads may share it. It does not borrow the metadata. */
typedef struct {
    int64_t snapshot_id;
    floe_data_file *files; /* in byte order of their names */
    size_t count;

    /* The rest is for this folder alone. */
    struct floe_manifest_list *list;
    struct floe_text_block *texts;
} floe_files;

/* Takes two round trips. A NULL snapshot has no files. Equality deletes, position delete files, partitions
 * and files outside the table are FLOE_UNSUPPORTED; two vectors for one file are FLOE_CORRUPT. */
floe_status floe_files_load(floe_backend *backend, const floe_metadata *metadata,
                            const floe_snapshot *snapshot, floe_files **out, floe_error *err);
void floe_files_free(floe_files *files);

/* By object name, such as "data/0123456789abcdef.parquet". NULL if it is not live. */
const floe_data_file *floe_files_find(const floe_files *files, const char *name);

/* Whether a commit that merges manifests would leave fewer. */
bool floe_files_fit_fewer_manifests(const floe_files *files);

#endif
