/* Which files are to be erased. No I/O. */
#ifndef FLOE_STORE_ERASURE_SELECTION_H
#define FLOE_STORE_ERASURE_SELECTION_H

#include "store/pack.h"
#include "util/map.h"

#include <floeberg/erasure.h>

typedef struct {
    unsigned marks;
    uint64_t stamp; /* for whoever must count a name once */
    size_t length;
    char text[];
} floe_name;

typedef struct {
    floe_purge_options options; /* whose pointers are borrowed */
    floe_map given, found;      /* of floe_name */
    uint64_t files;             /* the found names that have rows */
    uint64_t stamps;            /* the last that was handed out */
} floe_selection;

/* Refuses bad paths, and an empty choice. Release `selection` on failure too. */
floe_status floe_selection_init(floe_selection *selection, const floe_purge_options *options,
                                floe_error *err);
void floe_selection_release(floe_selection *selection);

/* Threads may ask these while nothing is noted. */
bool floe_selection_has_path(const floe_selection *selection, floe_view path);
bool floe_selection_has_row(const floe_selection *selection, const floe_pack_row *row);

/* Takes in a row of some version. If it meets the conditions, its path is selected from now on. */
floe_status floe_selection_note(floe_selection *selection, const floe_pack_row *row, bool *selected,
                                floe_error *err);
/* Changes whenever a path may have come to be selected that was not before. */
static inline uint64_t floe_selection_generation(const floe_selection *selection) {
    return selection->options.where_count ? selection->files : 0;
}

/* The one record of a selected path, which lasts as long as the selection. */
floe_status floe_selection_name(floe_selection *selection, floe_view path, floe_name **out, floe_error *err);

/* Once all rows are noted: FLOE_INVALID for a path that was only ever a folder, unless that is allowed. */
floe_status floe_selection_check_folders(const floe_selection *selection, floe_error *err);
/* How many of the given paths met no row, and the least of them. */
size_t floe_selection_unmatched(const floe_selection *selection, const char **example);
/* Calls the options' `erased`. */
floe_status floe_selection_tell(const floe_selection *selection, floe_error *err);

#endif
