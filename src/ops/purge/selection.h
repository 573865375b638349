/* Which files are to be erased. No I/O.
 *
 * A *selected* path loses all of its rows. Any other path may lose some: those of a moved file or of a copy.
 * Its name is erased only if no row of it stays. */
#ifndef FLOE_OPS_PURGE_SELECTION_H
#define FLOE_OPS_PURGE_SELECTION_H

#include "expression/expression.h"
#include "ops/purge/near.h"
#include "pack/row.h"
#include "util/map.h"

#include <floeberg/erasure.h>

typedef struct floe_name {
    unsigned marks;
    const struct floe_name *original; /* of a copy */
    uint64_t stamp;                   /* for whoever must count a name once */
    size_t length;
    char text[];
} floe_name;

/* A file that loses a row. Its other rows, under any name, have the same row id and the same bytes. */
typedef struct {
    const floe_name *name;
    int64_t sequence_number; /* of the latest row that it loses */
    bool lives_on;           /* under another name */

    /* The latest row that meets the conditions, and whether a later one has another name. */
    floe_name *matched;
    int64_t matched_sequence_number;
    bool moved_on;
} floe_followed_file;

typedef struct {
    floe_purge_options options; /* whose pointers are borrowed */
    floe_map given, found;      /* of floe_name */
    uint64_t stamps;            /* the last that was handed out */
    /* Changes whenever a row that was noted before may have to be judged differently. */
    uint64_t generation;
    bool has_leftovers;         /* something matched outside the versions */
    char link[FLOE_QUOTE_SIZE]; /* the path of a selected symbolic link, in quotes, or "" */

    floe_map followed;   /* of floe_followed_file */
    floe_map contents;   /* by content key: the first found name that had it */
    floe_map acquitted;  /* paths that share a content key with a selected file, but not its bytes */
    uint64_t copy_count; /* the found names that are copies */

    /* For conditions and an expression. Both are borrowed from a floe_filtering. */
    const floe_typed_columns *typed;
    const floe_map *kept; /* by their hashes, the changed paths that stay */

    /* Of the rows that do not meet the conditions. */
    floe_nearest *nearest;       /* for each condition */
    char alike[FLOE_QUOTE_SIZE]; /* the path of one that all but does, in quotes, or "" */
} floe_selection;

/* Equal bytes have equal keys. */
static inline uint64_t floe_content_key(uint64_t size, uint64_t checksum) { return checksum + size; }
/* The same for all rows of one file, under any name. */
uint64_t floe_file_key(const floe_row *row);

/* Refuses bad paths, and an empty choice. Release `selection` on failure too. */
floe_status floe_selection_init(floe_selection *selection, const floe_purge_options *options,
                                floe_error *err);
void floe_selection_release(floe_selection *selection);
/* Of the paths and the conditions, in any order. */
uint64_t floe_selection_hash(const floe_selection *selection);

static inline bool floe_selection_has_conditions(const floe_selection *selection) {
    return selection->options.where_count || selection->options.expression;
}
/* Whether the row is among the given paths and meets the conditions, be its path changed or not. */
bool floe_selection_matches(const floe_selection *selection, const floe_row *row);

/* Threads may ask these while nothing is noted. */
bool floe_selection_erases_name(const floe_selection *selection, floe_view path);
/* Whether `path` loses some rows, and keeps others. */
bool floe_selection_has_part_of(const floe_selection *selection, floe_view path);
/* Whether the row should be gone after the purge: its name is erased, or it may be a copy that is not to be
 * kept. */
bool floe_selection_is_trace(const floe_selection *selection, const floe_row *row);
/* Whether a file that goes has this size and this checksum. */
bool floe_selection_has_content(const floe_selection *selection, uint64_t size, uint64_t checksum);
/* For a row that stays so far: whether it may have the bytes of one that goes. */
bool floe_selection_suspects(const floe_selection *selection, const floe_row *row);

/* ---- A pass over the rows of all versions ---- */

/* Forgets which rows stay, before all are noted again. */
void floe_selection_start_over(floe_selection *selection);

/* Takes in a row with its lineage. `*erased` says whether it was already known to go, and is set if it is
 * selected. `has_item` is false if gc has removed its bytes. `*file` is NULL unless the file loses a row. */
floe_status floe_selection_note(floe_selection *selection, const floe_row *row, bool has_item, bool *erased,
                                floe_followed_file **file, floe_error *err);
/* After a pass that left the generation alone: selects the paths that met the conditions. A path that the
 * file was moved away from is left out, since whatever else has had that name is another file. */
void floe_selection_select_matches(floe_selection *selection);
/* Says that `path` loses a row that was noted as staying. */
floe_status floe_selection_note_loss(floe_selection *selection, floe_view path, floe_error *err);
/* Takes in a selected path that was found outside the versions. */
void floe_selection_note_leftover(floe_selection *selection, floe_view path);

/* The one record of a path, which lasts as long as the selection. */
floe_status floe_selection_name(floe_selection *selection, floe_view path, floe_name **out, floe_error *err);

/* ---- Copies ---- */

/* The selected file that a suspect has its size and its checksum from. */
const floe_name *floe_selection_original(const floe_selection *selection, const floe_entry *suspect);
floe_status floe_selection_acquit(floe_selection *selection, const floe_entry *suspect, floe_error *err);
floe_status floe_selection_add_copy(floe_selection *selection, floe_view path, const floe_name *original,
                                    floe_error *err);

/* ---- The outcome ---- */

/* Once all rows are noted: FLOE_INVALID for a path that was only ever a folder, unless that is allowed. */
floe_status floe_selection_check_folders(const floe_selection *selection, floe_error *err);
/* How many of the given paths met no row. */
size_t floe_selection_missing(const floe_selection *selection);
/* How many met no leftover either, and the least of them. */
size_t floe_selection_unmatched(const floe_selection *selection, const char **example);

typedef enum {
    FLOE_NAME_ERASED,
    FLOE_NAME_COPY,
    FLOE_NAME_SHARED /* it is no copy and loses rows, but stays for the sake of another file */
} floe_name_kind;

/* `least` may be NULL. */
size_t floe_selection_count(const floe_selection *selection, floe_name_kind kind, const char **least);
/* In byte order. The caller frees `*out`. */
floe_status floe_selection_list(const floe_selection *selection, floe_name_kind kind, const floe_name ***out,
                                size_t *count, floe_error *err);
/* Gives them to the options' `erased` or `copy_found`. */
floe_status floe_selection_tell(const floe_selection *selection, floe_name_kind kind, floe_error *err);

#endif
