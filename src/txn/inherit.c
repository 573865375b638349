/* Gives a file the labels of the one that it replaces.
 *
 * Looking each one up at once would cost a round trip a put. So a put goes into the open listing without
 * labels, and gets them together with many others, before that listing is finished or anything looks at it.
 */
#include "pack/typed_labels.h"
#include "table/attributes.h"
#include "txn/txn.h"

#include <stdlib.h>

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
    uint64_t listing;
    uint32_t row;
} pending_put;

floe_status floe_txn_inherit_later(floe_txn *txn, floe_view path, floe_error *err) {
    floe_pending_puts *w = &txn->pending;
    const floe_entry *own = txn->packer.added;
    if (!floe_array_reserve(w->puts, w->cap, w->count + 1)) return floe_no_memory(err);
    w->puts[w->count++] = (pending_put){w->paths.len, own->listing, own->row};
    floe_buf_view_append(&w->paths, path);
    floe_buf_byte(&w->paths, 0);
    FLOE_TRY(floe_buf_status(&w->paths, err));
    return w->count < FLOE_PREFETCH_PATHS ? FLOE_OK : floe_txn_inherit_pending(txn, err);
}

/* The stored files that have labels, and the puts that replace them. */
typedef struct {
    floe_entry files[FLOE_PREFETCH_PATHS];
    const pending_put *puts[FLOE_PREFETCH_PATHS];
    size_t count;
} heirs;

static floe_status give_labels(floe_txn *txn, const pending_put *put, const floe_entry *stored,
                               floe_error *err) {
    floe_buf *labels = &txn->pending.labels;
    const floe_entry *found;
    FLOE_TRY(floe_overlay_find(&txn->overlay, floe_view_of(stored->path), &found, err));
    if (!found || found->listing != put->listing || found->row != put->row || floe_entry_has_labels(found))
        return FLOE_OK;
    floe_entry own = *found;
    own.path = stored->path;
    FLOE_TRY(floe_txn_inherit_labels(txn, stored, floe_view_of(""), labels, err));
    FLOE_TRY(floe_labels_conform_in(txn->packer.typed, labels, 0, floe_view_of(own.path), err));
    txn->has_labels = true;
    return floe_txn_fail_if(txn, floe_packer_relabel(&txn->packer, &own, floe_buf_view(labels), -1, err));
}

static floe_status find_heirs(floe_txn *txn, size_t count, heirs *out, floe_error *err) {
    const pending_put *puts = txn->pending.puts;
    const char *paths[FLOE_PREFETCH_PATHS];
    FLOE_TRY(floe_txn_open_overlay(txn, err));
    for (size_t i = 0; i < count; i++) paths[i] = (const char *)txn->pending.paths.data + puts[i].path_at;
    if (floe_store_is_remote(txn->store))
        FLOE_TRY(floe_finder_look_ahead(txn->overlay.finder, paths, count, 0, err));
    out->count = 0;
    for (size_t i = 0; i < count; i++) {
        const floe_entry *stored;
        FLOE_TRY(floe_overlay_find_below(&txn->overlay, floe_view_of(paths[i]), &stored, err));
        if (!floe_entry_has_labels(stored)) continue;
        out->files[out->count] = *stored;
        out->files[out->count].path = paths[i];
        out->puts[out->count++] = &puts[i];
    }
    return FLOE_OK;
}

/* May be called again, on a newer base. */
static floe_status give_all(floe_txn *txn, size_t count, heirs *h, floe_error *err) {
    FLOE_TRY(find_heirs(txn, count, h, err));
    FLOE_TRY(floe_txn_read_labels_ahead(txn, h->files, h->count, err));
    for (size_t i = 0; i < h->count; i++) FLOE_TRY(give_labels(txn, h->puts[i], &h->files[i], err));
    return FLOE_OK;
}

floe_status floe_txn_inherit_pending(floe_txn *txn, floe_error *err) {
    floe_pending_puts *w = &txn->pending;
    size_t count = w->count;
    floe_status s;
    if (!count) return FLOE_OK;
    w->count = 0;
    heirs *h = malloc(sizeof *h);
    do s = h ? give_all(txn, count, h, err) : floe_no_memory(err);
    while (floe_txn_refresh_expired(txn, s));
    free(h);
    floe_buf_clear(&w->paths);
    return floe_txn_fail_if(txn, s);
}
