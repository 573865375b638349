/* Finds the files of one version, and carries on with a rebuilt index if the stored one is damaged. */
#ifndef FLOE_TABLE_FINDER_H
#define FLOE_TABLE_FINDER_H

#include "table/store.h"

/* Serves one thread at a time. */
typedef struct floe_finder {
    floe_store *store;
    floe_state *state;
    floe_index *index;
    floe_index_cursor cursor;
    struct floe_finder *next_idle;

    /* After a seek or a step: the first file at or after `floor` that shares its first `within` bytes, or
     * NULL; and its path. */
    const floe_entry *entry;
    floe_view path;
    floe_buf floor;
    size_t within;
    bool positioned;
} floe_finder;

/* A finder of `state`, or of the store's version if that is NULL. Finders are reused, with their loaded
 * blocks, so give each one back. */
floe_status floe_finder_take(floe_store *store, floe_state *state, floe_finder **out, floe_error *err);
/* In store.c, which keeps the idle finders of its version. The second returns NULL if there is none. */
void floe_finder_give(floe_finder *finder);
floe_finder *floe_store_idle_finder(floe_store *store, const floe_state *state);

/* Leaves `out->path` alone. Seek again before the next step. */
floe_status floe_finder_find(floe_finder *finder, floe_view path, floe_entry *out, bool *found,
                             floe_error *err);
/* Only files that start with the first `within` bytes of `path` count, so the tombstones past them cost
 * nothing; nor does the call if the finder is already on the answer. `path` must not be the finder's own. */
floe_status floe_finder_seek(floe_finder *finder, floe_view path, size_t within, floe_error *err);
/* Moves to the first file that starts with `prefix`. */
static inline floe_status floe_finder_enter(floe_finder *finder, floe_view prefix, floe_error *err) {
    return floe_finder_seek(finder, prefix, prefix.len, err);
}
/* Moves on from a file. */
floe_status floe_finder_step(floe_finder *finder, floe_error *err);

/* Call it before looking up each of `paths[i]` in turn: now and then it fetches what the next ones need. */
floe_status floe_finder_look_ahead(floe_finder *finder, const char *const *paths, size_t count, size_t i,
                                   floe_error *err);

/* Visits the file at `path` or, if `folders` allows, the files in the folder of that name. A trailing slash
 * asks for a folder. `*count` is how many there were. */
typedef floe_status (*floe_entry_visitor)(void *context, const floe_entry *entry, floe_error *err);
floe_status floe_finder_each(floe_finder *finder, const char *path, bool folders, floe_entry_visitor visit,
                             void *context, uint64_t *count, floe_error *err);

/* Says why `path` was not found. */
floe_status floe_finder_missing(floe_finder *finder, const char *path, floe_error *err);

/* floe_listing_open, of `state` or for NULL the store's version, and only with the files that `keeps`, unless
 * that is NULL. In lookup.c. */
typedef bool (*floe_entry_test)(const void *context, const floe_entry *entry);
floe_status floe_listing_open_some(floe_store *store, floe_state *state, floe_entry_test keeps,
                                   const void *context, const char *path, unsigned flags, floe_listing **out,
                                   floe_error *err);

#endif
