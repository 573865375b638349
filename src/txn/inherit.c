/* Gives a file the labels of the one that it replaces.
 *
 * Looking each one up at once would cost a round trip a put. So a put goes into the open pack without labels,
 * and gets them together with many others, before that pack is finished or anything looks at it. */
#include "index/value.h"
#include "table/attributes.h"
#include "txn/txn.h"

#include <stdlib.h>

floe_status floe_txn_read_labels(floe_txn *txn, const floe_entry *file, floe_buf *out, floe_error *err) {
    floe_buf_clear(out);
    if (file && floe_packer_is_open(&txn->packer, file))
        return floe_buf_set(out, floe_pack1_writer_attributes(txn->packer.small.writer, file->row), err);
    if (!floe_entry_has_labels(file)) return FLOE_OK;
    char *text;
    FLOE_TRY(floe_txn_make_readable(txn, file, err));
    FLOE_TRY(floe_store_attributes(txn->store, file, &text, err));
    floe_status s = floe_buf_set(out, floe_view_of(text), err);
    free(text);
    return s;
}

floe_status floe_txn_inherit_labels(floe_txn *txn, const floe_entry *replaced, floe_view changes,
                                    floe_buf *out, floe_error *err) {
    floe_buf stored = {0};
    floe_buf *labels = changes.len ? &stored : out;
    floe_status s =
        floe_state_explain(txn->store, txn->base, floe_txn_read_labels(txn, replaced, labels, err), err);
    if (s && replaced)
        s = floe_wrap(err, s, "cannot keep the attributes of %s%s", floe_quote(replaced->path),
                      floe_is_damage(s) ? ", so delete it first or run repair" : "");
    floe_view read = floe_buf_view(labels);
    if (!s && changes.len) s = floe_attributes_merge(read, changes, out, err);
    bool own = replaced && floe_txn_owns(txn, replaced);
    /* No note says the same as a note of no labels, and a new file's row shows all its changes. */
    if (!s && replaced && (changes.len || (read.len && !own)))
        s = floe_dependencies_add(&txn->dependencies, floe_view_of(replaced->path),
                                  own ? FLOE_DEP_RELABELLED : FLOE_DEP_INHERITED, own ? NULL : replaced,
                                  floe_labels_hash(read), changes, err);
    floe_buf_release(&stored);
    return s;
}

/* ---- Pending puts ---- */

typedef struct floe_pending_put {
    size_t path_at;
    floe_entry own, stored; /* of `own`, only the pack and the row */
} pending_put;

floe_status floe_txn_inherit_later(floe_txn *txn, floe_view path, floe_error *err) {
    floe_pending_puts *w = &txn->pending;
    const floe_open_pack *pack = &txn->packer.small;
    if (!floe_array_reserve(w->puts, w->cap, w->count + 1)) return floe_no_memory(err);
    w->puts[w->count++] = (pending_put){w->paths.len, .own = {.pack = pack->id, .row = pack->rows - 1}};
    floe_buf_view_append(&w->paths, path);
    floe_buf_byte(&w->paths, 0);
    FLOE_TRY(floe_buf_status(&w->paths, err));
    return w->count < FLOE_PREFETCH_PATHS ? FLOE_OK : floe_txn_inherit_pending(txn, err);
}

static int by_stored_pack(const void *a, const void *b) {
    const pending_put *left = a, *right = b;
    return left->stored.pack != right->stored.pack ? floe_order(left->stored.pack, right->stored.pack)
                                                   : floe_order(left->path_at, right->path_at);
}

/* A pack has only so much room for labels. Past that, the file goes into the next one. */
static floe_status copy_with_labels(floe_txn *txn, const pending_put *put, floe_view labels,
                                    floe_error *err) {
    const floe_entry *placed;
    FLOE_TRY(floe_txn_make_readable(txn, &put->own, err));
    FLOE_TRY(floe_overlay_find(&txn->overlay, floe_view_of(put->stored.path), &placed, err));
    floe_entry file = *placed;
    file.path = put->stored.path;
    floe_pack1_row row = floe_pack1_row_of_entry(&file, labels);
    txn->has_labels = true;
    return floe_packer_copy(&txn->packer, &file, &row, err);
}

static floe_status give_labels(floe_txn *txn, const pending_put *put, floe_error *err) {
    floe_buf *labels = &txn->pending.labels;
    const floe_entry *found;
    bool amended;
    FLOE_TRY(floe_overlay_find(&txn->overlay, floe_view_of(put->stored.path), &found, err));
    if (!found || !floe_entries_same_row(found, &put->own) || floe_entry_has_labels(found)) return FLOE_OK;
    floe_entry own = *found;
    own.path = put->stored.path;
    FLOE_TRY(floe_txn_inherit_labels(txn, &put->stored, floe_view_of(""), labels, err));
    floe_status s = floe_packer_amend(&txn->packer, &own, floe_buf_view(labels), &amended, err);
    if (!s && !amended) s = copy_with_labels(txn, put, floe_buf_view(labels), err);
    return floe_txn_fail_if(txn, s);
}

/* May be called again, on a newer base. */
static floe_status give_all(floe_txn *txn, pending_put *puts, size_t count, floe_error *err) {
    const char *paths[FLOE_PREFETCH_PATHS];
    floe_overlay *overlay = &txn->overlay;
    size_t labelled = 0;
    FLOE_TRY(floe_txn_open_overlay(txn, err));
    for (size_t i = 0; i < count; i++) paths[i] = (const char *)txn->pending.paths.data + puts[i].path_at;
    if (floe_store_is_remote(txn->store))
        FLOE_TRY(floe_finder_look_ahead(overlay->finder, paths, count, 0, err));
    for (size_t i = 0; i < count; i++) {
        const floe_entry *stored;
        FLOE_TRY(floe_overlay_find_below(overlay, floe_view_of(paths[i]), &stored, err));
        puts[i].stored = floe_entry_has_labels(stored) ? *stored : (floe_entry){0};
        puts[i].stored.path = paths[i];
        labelled += floe_entry_has_labels(stored);
    }
    if (!labelled) return FLOE_OK;
    qsort(puts, count, sizeof *puts, by_stored_pack);
    for (size_t i = 0; i < count; i++)
        if (floe_entry_has_labels(&puts[i].stored)) FLOE_TRY(give_labels(txn, &puts[i], err));
    return FLOE_OK;
}

floe_status floe_txn_inherit_pending(floe_txn *txn, floe_error *err) {
    floe_pending_puts *w = &txn->pending;
    size_t count = w->count;
    floe_status s;
    if (!count) return FLOE_OK;
    w->count = 0;
    do s = give_all(txn, w->puts, count, err);
    while (floe_txn_refresh_expired(txn, s));
    floe_buf_clear(&w->paths);
    return floe_txn_fail_if(txn, s);
}
