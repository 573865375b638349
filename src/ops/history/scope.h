/* Any number of files and folders that a comparison is limited to, in bounded memory.
 *
 * A scope is a set of names. A name is a file's path, or what the paths in a folder start with: the folder
 * and a slash, or nothing for the root. */
#ifndef FLOE_OPS_HISTORY_SCOPE_H
#define FLOE_OPS_HISTORY_SCOPE_H

#include "util/buf.h"
#include "util/sorter.h"

typedef struct {
    floe_sorter *names;
    size_t memory;
    const floe_sorted *next; /* of the pass that is under way */
    floe_buf name;           /* the one before it, if `started` */
    bool started;
} floe_scope;

/* The files and folders in `paths`, of which "" is everything. A trailing slash asks for a folder. The caller
 * releases the scope, on failure too. */
floe_status floe_scope_init(floe_scope *scope, size_t memory, const char *const *paths, size_t count,
                            floe_error *err);
void floe_scope_release(floe_scope *scope);

static inline bool floe_name_is_folder(floe_view name) { return !name.len || name.data[name.len - 1] == '/'; }

/* Starts a pass, which is made with one of the next two calls. */
floe_status floe_scope_rewind(floe_scope *scope, floe_error *err);
/* Moves `scope->name` to the next name, in byte order, that lies in no folder of the scope. */
floe_status floe_scope_step(floe_scope *scope, bool *ended, floe_error *err);
/* For paths in byte order. If `path` is in the scope, `scope->name` is the name that covers it. */
floe_status floe_scope_covers(floe_scope *scope, floe_view path, bool *out, floe_error *err);

/* Notes in `renames` that `name` is to make way for `older`. Both are files, or both are folders. */
floe_status floe_scope_note_rename(floe_sorter *renames, floe_view name, floe_view older, floe_error *err);
/* Makes all those changes at once, so names may swap. It uses `renames` up. */
floe_status floe_scope_rename(floe_scope *scope, floe_sorter *renames, floe_error *err);

#endif
