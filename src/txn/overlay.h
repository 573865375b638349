/* The files of a version with a journal's changes on top. */
#ifndef FLOE_TXN_OVERLAY_H
#define FLOE_TXN_OVERLAY_H

#include "table/finder.h"
#include "txn/journal.h"

/* An entry is lent, with its path, until the next call or change. That path must not be passed back. */
typedef struct {
    floe_journal_cursor changes;
    floe_finder *finder, *walker; /* two, so that a lookup does not cost a walk its place */
    floe_entry found;
    floe_buf key;
} floe_overlay;

/* Release it after a failure too. */
floe_status floe_overlay_init(floe_overlay *overlay, floe_store *store, floe_state *base,
                              floe_journal *journal, floe_error *err);
void floe_overlay_release(floe_overlay *overlay);

floe_status floe_overlay_find(floe_overlay *overlay, floe_view path, const floe_entry **out, floe_error *err);
/* The same in the version alone. */
floe_status floe_overlay_find_below(floe_overlay *overlay, floe_view path, const floe_entry **out,
                                    floe_error *err);
/* The first file at or after `path` that starts with its first `within` bytes, or NULL. */
floe_status floe_overlay_seek(floe_overlay *overlay, floe_view path, size_t within, const floe_entry **out,
                              floe_error *err);

/* FLOE_EXISTS: `inside` lies below the file `file`. */
floe_status floe_clash(floe_view file, floe_view inside, floe_error *err);
/* FLOE_EXISTS if the new file `path` lies below a file, or is the name of a folder of the base. It is called
 * in ascending order; `previous` is the path of the call before, or empty. */
floe_status floe_overlay_check_clash(floe_overlay *overlay, floe_view path, floe_view previous,
                                     floe_error *err);

#endif
