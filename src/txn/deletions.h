/* The rows that a commit deletes, and the vectors and removed packs that come of them. */
#ifndef FLOE_TXN_DELETIONS_H
#define FLOE_TXN_DELETIONS_H

#include "txn/packer.h"

#include <floeberg/dv.h>

/* Starts as {0}. */
typedef struct {
    floe_map rows; /* a bitmap by pack id */
    floe_dv_writer *writer;
    char puffin_name[32];

    /* For floe_stage. */
    floe_new_vector *vectors;
    size_t vector_count, vector_cap;
    const char **removed;
    size_t removed_count, removed_cap;
} floe_deletions;

void floe_deletions_release(floe_deletions *deletions);

/* Notes the row of a committed file. */
floe_status floe_deletions_add(floe_deletions *deletions, const floe_entry *file, floe_error *err);
/* Joins the noted rows with their packs' vectors. FLOE_CONFLICT if one of them is not live in `files`, which
 * it borrows from here on. */
floe_status floe_deletions_join(floe_deletions *deletions, floe_store *store, const floe_files *files,
                                floe_error *err);
/* Removes the packs that have no live row, as a purge or another engine may leave them. Borrows `files`. */
floe_status floe_deletions_remove_spent(floe_deletions *deletions, const floe_files *files, floe_error *err);
/* Deletes the rows of a new pack that later changes replaced. Borrows `pack`. */
floe_status floe_deletions_add_new(floe_deletions *deletions, const char *location, const floe_new_pack *pack,
                                   floe_error *err);
/* Writes the Puffin file, if there is any vector, and completes `vectors`. */
floe_status floe_deletions_write(floe_deletions *deletions, const floe_world *world, floe_outbox *outbox,
                                 floe_error *err);

#endif
