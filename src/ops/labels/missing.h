/* Counts the rows that name no file, and explains the first. */
#ifndef FLOE_OPS_LABELS_MISSING_H
#define FLOE_OPS_LABELS_MISSING_H

#include "ops/labels/labels.h"
#include "ops/labels/places.h"

typedef struct {
    const floe_labels_origin *origin;
    floe_places places;
    floe_view base; /* the folder that the table's paths lie below */
    bool are_ignored;
    uint64_t count;
    floe_error first;
} floe_missing_rows;

/* FLOE_NOT_FOUND, unless they are ignored. The message then shows a file with a name like `path`, if there is
 * one, and the option that would make the row name it. `path` includes the base. */
floe_status floe_missing_rows_add(floe_missing_rows *missing, uint64_t place, const char *path,
                                  floe_error *err);

/* The same for a row that the filters leave out, but only if its path is a mere part of a file's. */
floe_status floe_missing_rows_add_if_partial(floe_missing_rows *missing, uint64_t place, const char *path,
                                             floe_error *err);

#endif
