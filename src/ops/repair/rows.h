/* The rows of listings, from the best evidence there is. Those of a broken listing are put together from its
 * intact columns, from indexes, which have all of a row but its labels, and from other rows of the same file.
 */
#ifndef FLOE_OPS_REPAIR_ROWS_H
#define FLOE_OPS_REPAIR_ROWS_H

#include "ops/repair/listings.h"

#define FLOE_LOST_AND_FOUND "lost+found"

typedef struct {
    floe_known_listing *listing;
    uint32_t index;
    floe_row row;
    bool lost_labels; /* any that it has are those of another row */
} floe_known_row;

/* Examines the unseen listings, and gathers the rows of the broken ones. */
floe_status floe_rows_gather(floe_evidence *evidence, floe_error *err);

typedef struct {
    bool (*wanted)(void *context, const floe_known_listing *listing); /* NULL for all */
    floe_columns columns;                                             /* at least these are filled in */
    floe_status (*visit)(void *context, const floe_known_row *row, floe_error *err);
    void *context;
} floe_known_rows_visitor;

/* Visits the rows that are known of examined listings, one listing after another and each in order. */
floe_status floe_known_rows_visit(floe_evidence *evidence, floe_known_rows_visitor visitor, floe_error *err);

#endif
