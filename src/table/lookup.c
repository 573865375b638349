/* Finding files by name, and listing folders. */
#include "pack/path.h"
#include "table/links.h"
#include "util/options.h"
#include "util/parallel_for.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { WORTH_A_THREAD = 400 /* lookups */ };

static floe_status stat_with(floe_finder *finder, const char *path, bool links_above, floe_entry *out,
                             floe_error *err) {
    bool found;
    out->path = path;
    FLOE_TRY(floe_finder_find(finder, floe_view_of(path), out, &found, err));
    if (!found && links_above && !floe_path_check(floe_view_of(path), NULL))
        FLOE_TRY(floe_link_find_above(finder, floe_view_of(path), out, &found, err));
    return found ? FLOE_OK : floe_finder_missing(finder, path, err);
}

floe_status floe_store_stat(floe_store *store, const char *path, floe_entry *out, floe_error *err) {
    return floe_store_stat_many(store, &path, 1, out, err);
}

typedef struct {
    const floe_finder *owner;
    const char *const *paths;
    floe_entry *out;
} lookups;

/* With a cursor of its own, since a finder would rebuild a damaged index, and warn of it. */
static size_t find_slice(void *context, size_t first, size_t count) {
    const lookups *l = context;
    floe_index_cursor cursor;
    if (floe_index_cursor_init(&cursor, l->owner->index, NULL)) return 0;
    size_t at = first;
    for (bool found; at < first + count; at++) {
        l->out[at].path = l->paths[at];
        if (floe_index_find(&cursor, floe_view_of(l->paths[at]), &l->out[at], &found, NULL) || !found) break;
    }
    floe_index_cursor_release(&cursor);
    return at - first;
}

floe_status floe_lookup_many(floe_finder *finder, const char *const *paths, size_t count, bool links_above,
                             floe_entry *out, floe_error *err) {
    floe_store *store = finder->store;
    floe_status s = FLOE_OK;
    size_t done = 0;
    if (!floe_store_is_remote(store) && count >= 2 * WORTH_A_THREAD)
        done =
            floe_parallel_for(floe_store_tuning(store)->no_threads ? 1 : floe_store_settings(store)->threads,
                              count, WORTH_A_THREAD, find_slice, &(lookups){finder, paths, out});
    for (size_t i = done; !s && i < count; i++) {
        if (floe_store_is_remote(store)) s = floe_finder_look_ahead(finder, paths, count, i, err);
        if (!s) s = stat_with(finder, paths[i], links_above, &out[i], err);
    }
    return s;
}

floe_status floe_store_stat_many(floe_store *store, const char *const *paths, size_t count, floe_entry *out,
                                 floe_error *err) {
    floe_finder *finder;
    FLOE_TRY(floe_finder_take(store, NULL, &finder, err));
    floe_status s = floe_lookup_many(finder, paths, count, false, out, err);
    floe_finder_give(finder);
    return s;
}

floe_status floe_store_follow(floe_store *store, const char *path, floe_entry *out, floe_error *err) {
    return floe_store_follow_many(store, &path, 1, out, err);
}

floe_status floe_store_follow_many(floe_store *store, const char *const *paths, size_t count, floe_entry *out,
                                   floe_error *err) {
    floe_finder *finder;
    FLOE_TRY(floe_finder_take(store, NULL, &finder, err));
    floe_status s = floe_lookup_many(finder, paths, count, true, out, err);
    if (!s) s = floe_links_follow(finder, out, count, false, err);
    floe_finder_give(finder);
    return s;
}

struct floe_listing {
    floe_finder *finder;
    floe_buf prefix;
    floe_buf name; /* of the entry below: the one file that was asked for, or the last subfolder */
    floe_entry entry;
    bool recursive;
    floe_entry_test keeps;
    const void *context;
    enum { AT_START, ON_FILE, ON_FOLDER, BEFORE_LONE_FILE, ENDED } place;
};

floe_status floe_listing_open_some(floe_store *store, floe_state *state, floe_entry_test keeps,
                                   const void *context, const char *path, unsigned flags, floe_listing **out,
                                   floe_error *err) {
    *out = NULL;
    FLOE_TRY(floe_flags_check(flags, FLOE_LISTING_RECURSIVE, err));
    floe_listing *l = calloc(1, sizeof *l);
    if (!l) return floe_no_memory(err);
    l->recursive = flags & FLOE_LISTING_RECURSIVE;
    l->keeps = keeps;
    l->context = context;
    bool is_file = false;
    floe_status s = floe_path_folder(path, &l->prefix, err);
    if (!s) s = floe_buf_set(&l->name, floe_view_of(path), err);
    if (!s) s = floe_finder_take(store, state, &l->finder, err);
    if (!s && l->name.len) s = floe_finder_find(l->finder, floe_view_of(path), &l->entry, &is_file, err);
    l->place = !is_file ? AT_START : !keeps || keeps(context, &l->entry) ? BEFORE_LONE_FILE : ENDED;
    if (s)
        floe_listing_close(l);
    else
        *out = l;
    return s;
}

floe_status floe_listing_open(floe_store *store, const char *path, unsigned flags, floe_listing **out,
                              floe_error *err) {
    return floe_listing_open_some(store, NULL, NULL, NULL, path, flags, out, err);
}

static floe_status skip_unwanted(floe_listing *l, floe_error *err) {
    floe_finder *finder = l->finder;
    for (size_t count = 1; finder->entry && !l->keeps(l->context, finder->entry); count++) {
        if (count % 4096 == 0) FLOE_TRY(floe_check_interrupt(floe_store_env(finder->store), err));
        FLOE_TRY(floe_finder_step(finder, err));
    }
    return FLOE_OK;
}

static floe_status move_on(floe_listing *l, floe_error *err) {
    if (l->place == ON_FILE && l->finder->positioned) return floe_finder_step(l->finder, err);
    if (l->place == ON_FILE) return floe_fail(err, FLOE_INVALID, "the listing has failed");
    if (l->place == AT_START) return floe_finder_enter(l->finder, floe_buf_view(&l->prefix), err);
    l->name.data[l->name.len - 1] = '/' + 1; /* the least key past everything in the subfolder */
    return floe_finder_seek(l->finder, floe_buf_view(&l->name), l->prefix.len, err);
}

floe_status floe_listing_next(floe_listing *l, const floe_entry **out, floe_error *err) {
    *out = NULL;
    if (l->place == BEFORE_LONE_FILE) {
        l->entry.path = floe_buf_string(&l->name);
        *out = &l->entry;
        l->place = ENDED;
    }
    if (l->place == ENDED) return FLOE_OK;
    FLOE_TRY(move_on(l, err));
    if (l->keeps) FLOE_TRY(skip_unwanted(l, err));
    if (!l->finder->entry) {
        l->place = ENDED;
        return FLOE_OK;
    }
    floe_view path = l->finder->path;
    const uint8_t *slash =
        l->recursive ? NULL : memchr(path.data + l->prefix.len, '/', path.len - l->prefix.len);
    if (!slash) {
        l->place = ON_FILE;
        *out = l->finder->entry;
        return FLOE_OK;
    }
    FLOE_TRY(floe_buf_set(&l->name, (floe_view){path.data, (size_t)(slash + 1 - path.data)}, err));
    l->entry = (floe_entry){.path = floe_buf_string(&l->name), .mode = S_IFDIR | 0755};
    l->place = ON_FOLDER;
    *out = &l->entry;
    return FLOE_OK;
}

void floe_listing_close(floe_listing *l) {
    if (!l) return;
    floe_finder_give(l->finder);
    floe_buf_release(&l->prefix);
    floe_buf_release(&l->name);
    free(l);
}
