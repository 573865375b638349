/* Moves and copies files and folders by name. All sources are listed first, so that a refusal changes
 * nothing, and so that a file may take the place of another source. */
#include "pack/path.h"
#include "txn/row_writer.h"
#include "txn/txn.h"
#include "util/options.h"

enum { SORT_SHARE = 4 };

typedef struct {
    floe_txn *txn;
    bool moves, force;
    const char *source, *dest;
    const char *at;
    floe_state *version;  /* the one that `at` names */
    floe_buf from, to;    /* what the old and the new paths start with: all of them, for a single file */
    floe_sorter *sources; /* entries, by their old paths */
    floe_row_writer rows;
    floe_buf path, ahead;
} transfer;

static const char *verb(const transfer *t) { return t->moves ? "move" : "copy"; }

static floe_status new_path(transfer *t, floe_view old, floe_view *out, floe_error *err) {
    floe_buf_set(&t->path, floe_buf_view(&t->to), NULL);
    floe_buf_view_append(&t->path, floe_view_from(old, t->from.len));
    *out = floe_buf_view(&t->path);
    return floe_buf_status(&t->path, err);
}

/* ---- Listing the sources ---- */

static floe_status add_source(void *context, const floe_entry *file, floe_error *err) {
    transfer *t = context;
    floe_view old = floe_view_of(file->path), path;
    if (!floe_sorter_count(t->sources) && !strcmp(file->path, t->source)) {
        FLOE_TRY(floe_buf_set(&t->from, old, err));
        FLOE_TRY(floe_buf_set(&t->to, floe_view_of(t->dest), err));
        FLOE_TRY(floe_path_check(floe_buf_view(&t->to), err));
    }
    FLOE_TRY(new_path(t, old, &path, err));
    if (path.len > FLOE_MAX_PATH) return floe_path_check(path, err);
    FLOE_TRY(floe_sorter_add(t->sources, old, floe_entry_bytes(file), err));
    return floe_row_writer_add(&t->rows, path, file, NULL, err);
}

static floe_status list_own_view(transfer *t, floe_error *err) {
    floe_overlay *overlay = &t->txn->overlay;
    floe_buf *key = &t->ahead;
    const floe_entry *file;
    FLOE_TRY(floe_overlay_find(overlay, floe_view_of(t->source), &file, err));
    if (file) return add_source(t, file, err);
    FLOE_TRY(floe_buf_set(key, floe_buf_view(&t->from), err));
    for (size_t count = 1;; count++) {
        FLOE_TRY(floe_overlay_seek(overlay, floe_buf_view(key), t->from.len, &file, err));
        if (!file) return FLOE_OK;
        if (count % 4096 == 0) FLOE_TRY(floe_check_interrupt(floe_store_env(t->txn->store), err));
        FLOE_TRY(add_source(t, file, err));
        /* With its NUL, the path is the least key that sorts after it. */
        FLOE_TRY(floe_buf_set(key, floe_view_at(file->path, strlen(file->path) + 1), err));
    }
}

static floe_status list_version(transfer *t, floe_error *err) {
    floe_finder *finder;
    uint64_t count;
    FLOE_TRY(floe_finder_take(t->txn->store, t->version, &finder, err));
    floe_status s = floe_finder_each(finder, t->source, true, add_source, t, &count, err);
    if (!s && !count) s = floe_finder_missing(finder, t->source, err);
    floe_finder_give(finder);
    return s;
}

static floe_status list_sources(transfer *t, floe_error *err) {
    floe_txn *txn = t->txn;
    floe_sorter_free(t->sources);
    t->sources = NULL;
    floe_row_writer_release(&t->rows);
    t->rows = (floe_row_writer){txn, t->at ? t->version : txn->base,
                                t->moves ? FLOE_ROW_IDS_KEPT : FLOE_ROW_IDS_NEW, .reports = true};
    FLOE_TRY(floe_sorter_new(floe_store_tuning(txn->store)->sort_bytes / SORT_SHARE, &t->sources, err));
    FLOE_TRY(t->at ? list_version(t, err) : list_own_view(t, err));
    if (floe_sorter_count(t->sources)) return FLOE_OK;
    return floe_fail(err, FLOE_NOT_FOUND, "no such file or folder in the store: %s", floe_quote(t->source));
}

/* ---- The destination ---- */

static floe_view without_slash(const floe_buf *prefix) {
    return (floe_view){prefix->data, prefix->len - (prefix->data[prefix->len - 1] == '/')};
}

static floe_status check_dest(transfer *t, floe_error *err) {
    floe_overlay *overlay = &t->txn->overlay;
    floe_view source = without_slash(&t->from), dest = without_slash(&t->to);
    bool is_file = dest.len == t->to.len;
    const floe_entry *found;
    if (!t->at && (floe_view_equal(dest, source) || floe_path_inside(dest, source)))
        return floe_fail(err, FLOE_INVALID, "cannot %s %s %s itself", verb(t), floe_quote_view(source),
                         dest.len == source.len ? "onto" : "into");
    for (size_t end = 1; end < t->to.len; end++) {
        if (t->to.data[end] != '/') continue;
        FLOE_TRY(floe_overlay_find(overlay, (floe_view){dest.data, end}, &found, err));
        if (found)
            return floe_fail(err, FLOE_EXISTS, "cannot %s %s to %s: %s is a file", verb(t),
                             floe_quote_view(source), floe_quote_view(dest), floe_quote(found->path));
    }
    floe_buf_set(&t->path, dest, NULL);
    floe_buf_byte(&t->path, '/');
    FLOE_TRY(floe_buf_status(&t->path, err));
    FLOE_TRY(floe_overlay_seek(overlay, floe_buf_view(&t->path), t->path.len, &found, err));
    if (found && is_file)
        return floe_fail(err, FLOE_EXISTS,
                         "cannot %s %s to %s, which is a folder: give the file's whole new path", verb(t),
                         floe_quote_view(source), floe_quote_view(dest));
    if (is_file) FLOE_TRY(floe_overlay_find(overlay, dest, &found, err));
    if (!found || t->force) return FLOE_OK;
    return floe_fail(err, FLOE_EXISTS, "%s exists already, so the %s has to be forced", floe_quote_view(dest),
                     verb(t));
}

static floe_status plan(transfer *t, floe_error *err) {
    FLOE_TRY(floe_path_folder(t->source, &t->from, err));
    FLOE_TRY(floe_path_folder(t->dest, &t->to, err));
    FLOE_TRY(floe_txn_prepare_overlay(t->txn, err));
    FLOE_TRY(list_sources(t, err));
    return check_dest(t, err);
}

/* ---- Changing ---- */

/* A file that the transaction has put may have the stored one's labels, so that one must not change either.
 */
static floe_status remove_source(transfer *t, const floe_entry *file, floe_error *err) {
    floe_txn *txn = t->txn;
    floe_view path = floe_view_of(file->path);
    if (floe_txn_owns(txn, file)) FLOE_TRY(floe_txn_find_stored(txn, path, &file, err));
    FLOE_TRY(floe_dependencies_note(&txn->dependencies, path, file ? FLOE_DEP_MOVED : FLOE_DEP_OWN_LABELS,
                                    file, err));
    return floe_packer_point(&txn->packer, path, NULL, err);
}

static floe_status claim_dest(transfer *t, floe_view path, floe_error *err) {
    floe_txn *txn = t->txn;
    if (t->force) return floe_txn_replace_unchanged(txn, path, err);
    FLOE_TRY(floe_journal_find(&txn->file.earlier, path, err));
    if (txn->file.earlier.at) return FLOE_OK; /* it was removed, and has its note */
    return floe_dependencies_note(&txn->dependencies, path, FLOE_DEP_ABSENT, NULL, err);
}

static floe_status note_batch(transfer *t, size_t count, floe_error *err) {
    const char *paths[FLOE_PREFETCH_PATHS];
    floe_buf_clear(&t->ahead);
    for (size_t i = 0; i < count; i++) {
        const floe_sorted *record;
        floe_view path;
        FLOE_TRY(floe_sorter_next(t->sources, &record, err));
        floe_entry file = floe_entry_from_bytes(record->value.data, (const char *)record->key.data);
        FLOE_TRY(t->moves ? remove_source(t, &file, err) : floe_txn_note_source(t->txn, &file, err));
        FLOE_TRY(new_path(t, record->key, &path, err));
        floe_buf_view_append(&t->ahead, path);
        floe_buf_byte(&t->ahead, 0);
    }
    FLOE_TRY(floe_buf_status(&t->ahead, err));
    const char *path = floe_buf_string(&t->ahead);
    for (size_t i = 0; i < count; i++, path += strlen(path) + 1) paths[i] = path;
    if (t->force) FLOE_TRY(floe_txn_look_ahead(t->txn, paths, count, err));
    for (size_t i = 0; i < count; i++) FLOE_TRY(claim_dest(t, floe_view_of(paths[i]), err));
    return floe_check_interrupt(floe_store_env(t->txn->store), err);
}

static floe_status change(transfer *t, floe_error *err) {
    FLOE_TRY(floe_sorter_rewind(t->sources, err));
    for (uint64_t left = floe_sorter_count(t->sources), count; left; left -= count)
        FLOE_TRY(note_batch(t, (size_t)(count = floe_min(left, FLOE_PREFETCH_PATHS)), err));
    return floe_row_writer_run(&t->rows, err);
}

/* `at` may name a version that is newer than the transaction's. A restored backup can take its packs away,
 * and leaves no mark. */
static floe_status find_version(transfer *t, floe_error *err) {
    floe_metadata *head;
    FLOE_TRY(floe_store_newest_metadata(t->txn->store, &head, err));
    floe_status s = floe_ref_state(head, t->at, &t->version, err);
    if (!s && floe_state_version(t->version) > (uint64_t)t->txn->began->metadata->last_sequence_number)
        t->txn->packer.refers_to_unseen = true;
    floe_metadata_release(head);
    return s;
}

static floe_status run(transfer t, unsigned flags, floe_error *err) {
    FLOE_TRY(floe_flags_check(flags, FLOE_TRANSFER_FORCE, err));
    FLOE_TRY(floe_txn_check_open(t.txn, err));
    /* An unset variable is not the root. */
    if (!t.source || !*t.source || !t.dest || !*t.dest) return floe_path_check(floe_view_of(""), err);
    t.force = flags & FLOE_TRANSFER_FORCE;
    if (t.at) FLOE_TRY(find_version(&t, err));
    floe_status s;
    do s = plan(&t, err);
    while (floe_txn_refresh_expired(t.txn, s));
    /* A forced change looks files up, and that may replace the base. */
    floe_state *source = s ? NULL : floe_state_retain(t.rows.source);
    if (!s) s = floe_txn_fail_if(t.txn, change(&t, err));
    floe_state_release(source);
    floe_state_release(t.version);
    floe_sorter_free(t.sources);
    floe_row_writer_release(&t.rows);
    floe_buf *buffers[] = {&t.from, &t.to, &t.path, &t.ahead};
    for (size_t i = 0; i < FLOE_COUNT(buffers); i++) floe_buf_release(buffers[i]);
    return s;
}

floe_status floe_txn_move(floe_txn *txn, const char *source, const char *dest, unsigned flags,
                          floe_error *err) {
    return run((transfer){txn, .moves = true, .source = source, .dest = dest}, flags, err);
}

floe_status floe_txn_copy(floe_txn *txn, const char *source, const char *dest, const char *at, unsigned flags,
                          floe_error *err) {
    return run((transfer){txn, .source = source, .dest = dest, .at = at}, flags, err);
}
