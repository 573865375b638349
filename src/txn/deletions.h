/* The rows that a commit deletes. A listing gets a deletion vector for them, or is removed if none is left.
 */
#ifndef FLOE_TXN_DELETIONS_H
#define FLOE_TXN_DELETIONS_H

#include "iceberg/change.h"
#include "table/store.h"
#include "txn/output.h"
#include "txn/row_set.h"

/* Starts as {0}. */
typedef struct {
    floe_row_set rows; /* of committed listings. The caller adds them */
    floe_dv_writer *writer;
    char puffin_name[32];

    /* For floe_change_write. */
    floe_new_vector *vectors;
    size_t vector_count, vector_cap;
    const char **removed;
    size_t removed_count, removed_cap;
} floe_deletions;

void floe_deletions_release(floe_deletions *deletions);

/* Joins `rows` with their listings' vectors. FLOE_CONFLICT if one of them is not live in `files`, which
 * it borrows from here on. Also removes the empty listings that a purge or another engine may leave. */
floe_status floe_deletions_join(floe_deletions *deletions, floe_store *store, const floe_files *files,
                                floe_error *err);
/* Deletes the rows of a new listing that later changes replaced. Borrows `listing`. */
floe_status floe_deletions_add_new(floe_deletions *deletions, const char *location,
                                   const floe_new_object *listing, floe_error *err);
/* Writes the Puffin file, if there is any vector, and completes `vectors`. */
floe_status floe_deletions_write(floe_deletions *deletions, const floe_env *env,
                                 floe_write_queue *write_queue, floe_error *err);

#endif
