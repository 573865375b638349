/* The paths that a folder follows, and the stored files among them.
 *
 * They are kept as strings, each with its NUL: "" for everything, one that ends in a slash for a folder, and
 * any other for a file. No string at all means that no pull has chosen yet, which counts as everything. */
#ifndef FLOE_OPS_SYNC_SCOPE_H
#define FLOE_OPS_SYNC_SCOPE_H

#include "table/finder.h"

/* Adds the paths as users give them: each may be a file or a folder, now or later. FLOE_NOT_FOUND for one
 * that names nothing in `state`. */
floe_status floe_scope_paths_add(floe_buf *kept, floe_store *store, floe_state *state,
                                 const char *const *paths, size_t count, floe_error *err);
/* Sorts them, and drops those that others cover. */
floe_status floe_scope_paths_tidy(floe_buf *kept, floe_error *err);
static inline bool floe_scope_paths_are_all(const floe_buf *kept) { return kept->len == 1; }

/* Steps through the stored files at those paths, in byte order. */
typedef struct {
    const char **paths;
    size_t count, cap, at;
    floe_finder *finder;
    const floe_entry *entry; /* NULL at the end */
} floe_sync_scope;

/* Borrows `kept`, which is tidy. Release the scope after a failure too. */
floe_status floe_sync_scope_begin(floe_sync_scope *scope, const floe_buf *kept, floe_store *store,
                                  floe_state *state, floe_error *err);
floe_status floe_sync_scope_step(floe_sync_scope *scope, floe_error *err);
/* Whether the steps would have come to a stored file at `path`. */
bool floe_sync_scope_covers(const floe_sync_scope *scope, floe_view path);
void floe_sync_scope_release(floe_sync_scope *scope);

#endif
