/* Deletes files and folders by name. */
#include "pack/path.h"
#include "txn/txn.h"
#include "util/options.h"

typedef struct {
    floe_txn *txn;
    floe_overlay *overlay;
    unsigned flags;
    floe_buf key;
} deletion;

/* What `path` names: a file, or else the first file of a folder, whose prefix is then in `key`. */
static floe_status resolve(deletion *d, const char *path, const floe_entry **first, bool *is_file,
                           floe_error *err) {
    if (!path || !*path)
        return floe_path_check(floe_view_of(path), err); /* an unset variable is not the root */
    FLOE_TRY(floe_path_folder(path, &d->key, err));
    FLOE_TRY(floe_overlay_find(d->overlay, floe_view_of(path), first, err));
    if ((*is_file = *first)) return FLOE_OK;
    return floe_overlay_seek(d->overlay, floe_buf_view(&d->key), d->key.len, first, err);
}

static floe_status check(deletion *d, const char *path, floe_error *err) {
    const floe_entry *first = NULL;
    bool is_file = false;
    FLOE_TRY(resolve(d, path, &first, &is_file, err));
    if (first && !is_file && !(d->flags & FLOE_DELETE_RECURSIVE))
        return floe_fail(err, FLOE_INVALID, "%s is a folder: deleting it has to be recursive",
                         floe_quote(path));
    if (!first && !(d->flags & FLOE_DELETE_IGNORE_MISSING))
        return floe_fail(err, FLOE_NOT_FOUND, "no such file or folder in the store: %s", floe_quote(path));
    return FLOE_OK;
}

static floe_status remove_named(deletion *d, const char *path, floe_error *err) {
    const floe_entry *file = NULL;
    bool is_file = false;
    FLOE_TRY(resolve(d, path, &file, &is_file, err));
    if (is_file) return floe_txn_remove(d->txn, floe_view_of(path), err);
    for (size_t within = d->key.len, count = 1; file; count++) {
        if (count % 4096 == 0) FLOE_TRY(floe_check_interrupt(floe_store_env(d->txn->store), err));
        FLOE_TRY(floe_buf_set(&d->key, floe_view_of(file->path), err));
        FLOE_TRY(floe_txn_remove(d->txn, floe_buf_view(&d->key), err));
        floe_buf_byte(&d->key, 0); /* the least key after the path */
        FLOE_TRY(floe_buf_status(&d->key, err));
        FLOE_TRY(floe_overlay_seek(d->overlay, floe_buf_view(&d->key), within, &file, err));
    }
    return FLOE_OK;
}

/* Starts over if the base expires, which does neither step any harm. */
static floe_status for_each(deletion *d, const char *const *paths, size_t count,
                            floe_status (*step)(deletion *d, const char *path, floe_error *err),
                            floe_error *err) {
    floe_status s;
    do {
        s = floe_txn_prepare_overlay(d->txn, err);
        for (size_t i = 0; !s && i < count; i++)
            if (!(s = floe_finder_look_ahead(d->overlay->finder, paths, count, i, err)))
                s = step(d, paths[i], err);
    } while (floe_txn_refresh_expired(d->txn, s));
    return s;
}

floe_status floe_txn_delete(floe_txn *txn, const char *const *paths, size_t count, unsigned flags,
                            floe_error *err) {
    deletion d = {txn, &txn->overlay, .flags = flags};
    FLOE_TRY(floe_flags_check(flags, FLOE_DELETE_RECURSIVE | FLOE_DELETE_IGNORE_MISSING, err));
    FLOE_TRY(floe_txn_check_open(txn, err));
    floe_status s = for_each(&d, paths, count, check, err);
    if (!s) s = floe_txn_fail_if(txn, for_each(&d, paths, count, remove_named, err));
    floe_buf_release(&d.key);
    return s;
}
