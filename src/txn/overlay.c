/* Finds files in a journal first, and then in the version below it. Also finds clashes of a file with a
 * folder. */
#include "txn/overlay.h"

floe_status floe_overlay_init(floe_overlay *o, floe_store *store, floe_state *base, floe_journal *journal,
                              floe_error *err) {
    *o = (floe_overlay){.changes.journal = journal};
    FLOE_TRY(floe_finder_take(store, base, &o->finder, err));
    return floe_finder_take(store, base, &o->walker, err);
}

void floe_overlay_release(floe_overlay *o) {
    floe_journal_cursor_release(&o->changes);
    floe_finder_give(o->finder);
    floe_finder_give(o->walker);
    floe_buf_release(&o->key);
    *o = (floe_overlay){0};
}

floe_status floe_overlay_find(floe_overlay *o, floe_view path, const floe_entry **out, floe_error *err) {
    *out = NULL;
    FLOE_TRY(floe_journal_find(&o->changes, path, err));
    if (!o->changes.at) return floe_overlay_find_below(o, path, out, err);
    *out = o->changes.at->file;
    return FLOE_OK;
}

floe_status floe_overlay_find_below(floe_overlay *o, floe_view path, const floe_entry **out,
                                    floe_error *err) {
    const floe_finder *walk = o->walker;
    bool found = walk->positioned && walk->entry && floe_view_equal(walk->path, path);
    *out = NULL;
    if (found)
        o->found = *walk->entry;
    else
        FLOE_TRY(floe_finder_find(o->finder, path, &o->found, &found, err));
    if (!found) return FLOE_OK;
    FLOE_TRY(floe_buf_set(&o->key, path, err));
    o->found.path = floe_buf_string(&o->key);
    *out = &o->found;
    return FLOE_OK;
}

floe_status floe_overlay_seek(floe_overlay *o, floe_view path, size_t within, const floe_entry **out,
                              floe_error *err) {
    floe_finder *base = o->walker;
    *out = NULL;
    FLOE_TRY(floe_finder_seek(base, path, within, err));
    FLOE_TRY(floe_journal_seek(&o->changes, path, err));
    for (const floe_journal_record *own;
         (own = o->changes.at) && floe_view_starts(own->path, (floe_view){path.data, within});) {
        int order = base->entry ? floe_view_compare(own->path, base->path) : -1;
        if (order > 0) break;
        if ((*out = own->file)) return FLOE_OK;
        if (!order) FLOE_TRY(floe_finder_step(base, err));
        FLOE_TRY(floe_journal_step(&o->changes, err));
    }
    *out = base->entry;
    return FLOE_OK;
}

floe_status floe_clash(floe_view file, floe_view inside, floe_error *err) {
    return floe_fail(err, FLOE_EXISTS, "%s cannot be both a file and the folder of %s: remove one of them",
                     floe_quote_view(file), floe_quote_view(inside));
}

floe_status floe_overlay_check_clash(floe_overlay *o, floe_view path, floe_view previous, floe_error *err) {
    size_t checked = 0; /* the folders that `previous` lies in are not files */
    while (checked < floe_min(path.len, previous.len) && path.data[checked] == previous.data[checked])
        checked++;
    for (size_t end = checked; end < path.len; end++) {
        const floe_entry *file = NULL;
        floe_view folder = {path.data, end};
        if (path.data[end] == '/') FLOE_TRY(floe_overlay_find(o, folder, &file, err));
        if (file) return floe_clash(folder, path, err);
    }

    /* New files inside `path` get their own call. */
    floe_finder *base = o->walker;
    if (!base->index->files) return FLOE_OK;
    floe_buf_set(&o->key, path, NULL);
    floe_buf_byte(&o->key, '/');
    FLOE_TRY(floe_buf_status(&o->key, err));
    FLOE_TRY(floe_finder_enter(base, floe_buf_view(&o->key), err));
    while (base->entry) {
        FLOE_TRY(floe_journal_find(&o->changes, base->path, err));
        if (!o->changes.at || o->changes.at->file) return floe_clash(path, base->path, err);
        FLOE_TRY(floe_finder_step(base, err));
    }
    return FLOE_OK;
}
