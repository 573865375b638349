/* Turns a change of a table's files into a new snapshot: its manifests, their list and its metadata. */
#ifndef FLOE_ICEBERG_CHANGE_H
#define FLOE_ICEBERG_CHANGE_H

#include "iceberg/draft.h"
#include "iceberg/files.h"
#include "iceberg/new_file.h"
#include "iceberg/schema.h"
#include "io/write_queue.h"

enum { FLOE_MANIFEST_ENTRIES = 2048 };

/* Replaces the vector of a live file, whose rows it must include, or belongs to a file of the same change. */
typedef struct {
    const char *data_name;
    floe_vector_place place;
} floe_new_vector;

/* All names are object names. */
typedef struct {
    const char *branch;      /* NULL for main. Any other must exist */
    const char *operation;   /* "append", "overwrite", "delete" or "replace" */
    const floe_files *files; /* of the branch's head. If NULL, they are loaded when the change needs them */
    const floe_new_file *added;
    size_t added_count;
    const floe_new_vector *vectors;
    size_t vector_count;
    const char *const *removed; /* data files; their vectors go with them */
    size_t removed_count;
    const floe_property *summary; /* beside the standard values */
    size_t summary_count;
    size_t manifest_entries; /* the most in one manifest. Default: FLOE_MANIFEST_ENTRIES */
    bool merge_manifests;    /* write as few as will hold the entries, whatever it costs */
    /* If not NULL, the change applies to the files of this version in place of the branch's head. */
    const floe_snapshot *from;
    bool follows_from; /* that is also its parent, and the branch need not exist */

    /* For the content snapshot only. */
    bool anew; /* it is to hold just `added`. The old one is not read */
    const int64_t
        *sequence_numbers; /* if not NULL: for each added pack, that of the commit that first added it */
} floe_change;

/* Puts the manifests and their list in `write_queue`. The new snapshot goes into `draft`, which may be
 * committed once they are durable. An append reads the manifest list, and no manifest unless small ones are
 * due to merge. */
floe_status floe_change_write(floe_backend *backend, floe_write_queue *write_queue, const floe_schema *schema,
                              const floe_change *change, floe_draft *draft, floe_error *err);

/* The same for the content snapshot, whose files are packs, with `schema`. They are ordered as they were
 * added. Call it after the draft has got its new version, if it gets one. The change has no branch, operation
 * or vectors. */
floe_status floe_content_change_write(floe_backend *backend, floe_write_queue *write_queue,
                                      const floe_schema *schema, const floe_change *change, floe_draft *draft,
                                      floe_error *err);

#endif
