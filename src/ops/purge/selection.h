/* Which files are to be erased. No I/O. */
#ifndef FLOE_OPS_PURGE_SELECTION_H
#define FLOE_OPS_PURGE_SELECTION_H

#include "ops/purge/near.h"
#include "pack/format1/pack1.h"
#include "util/map.h"

#include <floeberg/erasure.h>

typedef struct floe_name {
    unsigned marks;
    const struct floe_name *original; /* of a copy */
    uint64_t stamp;                   /* for whoever must count a name once */
    size_t length;
    char text[];
} floe_name;

typedef struct {
    floe_purge_options options; /* whose pointers are borrowed */
    floe_map given, found;      /* of floe_name */
    uint64_t files;             /* the found names that have rows */
    uint64_t stamps;            /* the last that was handed out */
    /* Changes whenever a path or a content may have come to be selected that was not before. */
    uint64_t generation;
    bool has_leftovers;         /* something matched outside the versions */
    char link[FLOE_QUOTE_SIZE]; /* the path of a selected symbolic link, in quotes, or "" */

    floe_map contents;   /* by content key: the first found name that had it */
    floe_map acquitted;  /* paths that share a content key with a selected file, but not its bytes */
    uint64_t copy_count; /* the found names that are copies */
    bool copies_unsettled;

    /* Of the rows that do not meet the conditions. */
    floe_nearest *nearest;       /* for each condition */
    char alike[FLOE_QUOTE_SIZE]; /* the path of one that all but does, in quotes, or "" */
} floe_selection;

/* Equal bytes have equal keys. */
static inline uint64_t floe_content_key(uint64_t size, uint64_t checksum) { return checksum + size; }

/* Refuses bad paths, and an empty choice. Release `selection` on failure too. */
floe_status floe_selection_init(floe_selection *selection, const floe_purge_options *options,
                                floe_error *err);
void floe_selection_release(floe_selection *selection);
/* Of the paths and the conditions, in any order. */
uint64_t floe_selection_hash(const floe_selection *selection);

/* Threads may ask these while nothing is noted. */
bool floe_selection_has_path(const floe_selection *selection, floe_view path);
/* Whether the row should be gone after the purge: it is selected, or may be a copy that is not to be kept. */
bool floe_selection_is_trace(const floe_selection *selection, const floe_pack1_row *row);
/* For a row that is not selected: whether it may have the bytes of one that is. */
bool floe_selection_suspects(const floe_selection *selection, const floe_pack1_row *row);

/* Takes in a row of some version. If it meets the conditions, its path is selected from now on. */
floe_status floe_selection_note(floe_selection *selection, const floe_pack1_row *row, bool *selected,
                                floe_error *err);
/* Takes in a selected path that was found outside the versions. */
void floe_selection_note_leftover(floe_selection *selection, floe_view path);

/* The one record of a selected path, which lasts as long as the selection. */
floe_status floe_selection_name(floe_selection *selection, floe_view path, floe_name **out, floe_error *err);

/* ---- Copies ---- */

/* The selected file that a suspect has its size and its checksum from. */
const floe_name *floe_selection_original(const floe_selection *selection, const floe_entry *suspect);
floe_status floe_selection_acquit(floe_selection *selection, const floe_entry *suspect, floe_error *err);
floe_status floe_selection_add_copy(floe_selection *selection, floe_view path, const floe_name *original,
                                    floe_error *err);
/* Says that a row of `path` stays. If it is a copy, so does its name. */
void floe_selection_spare_name(floe_selection *selection, floe_view path);
/* Once that was said of all such rows: selects the paths of the other copies. */
void floe_selection_settle_copies(floe_selection *selection);
/* Whether `path` is a copy that loses some of its rows. */
bool floe_selection_has_part_of(const floe_selection *selection, floe_view path);

/* ---- The outcome ---- */

/* Once all rows are noted: FLOE_INVALID for a path that was only ever a folder, unless that is allowed. */
floe_status floe_selection_check_folders(const floe_selection *selection, floe_error *err);
/* How many of the given paths met no row. */
size_t floe_selection_missing(const floe_selection *selection);
/* How many met no leftover either, and the least of them. */
size_t floe_selection_unmatched(const floe_selection *selection, const char **example);

typedef enum { FLOE_NAME_ERASED, FLOE_NAME_COPY } floe_name_kind;
/* In byte order. The caller frees `*out`. */
floe_status floe_selection_list(const floe_selection *selection, floe_name_kind kind, const floe_name ***out,
                                size_t *count, floe_error *err);
/* Gives them to the options' `erased` or `copy_found`. */
floe_status floe_selection_tell(const floe_selection *selection, floe_name_kind kind, floe_error *err);

#endif
