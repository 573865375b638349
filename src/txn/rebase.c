/* Checks a transaction's dependencies against the version that it is about to be committed on, the head, and
 * merges labels. If the head is the version that was read, there is nothing to compare, and nothing is read.
 *
 * A condition either holds or refuses the commit. A file that compaction or purge has moved to another row is
 * the same file, so rows that differ are compared by content, time, mode and labels.
 *
 * Labels are merged, key by key, from three sides: those that the transaction read ("before"), those of its
 * own row ("ours") and those of the head ("theirs"). Our changes are laid over theirs. It is a conflict if
 * they gave one of our keys a third value. A path with no note had no labels when it was read. Content is
 * never merged: ours wins if the transaction put it, and theirs stays if it only annotated the file.
 *
 * Labels lie in a file's row, so a merge writes the file again. It also notes the head's file as the one that
 * was read, for the next try. */
#include "index/value.h"
#include "table/properties.h"
#include "txn/copier.h"
#include "txn/label_changes.h"
#include "txn/txn.h"

#include <assert.h>
#include <stdlib.h>

enum { BATCH_BYTES = 4 << 20, NUMBER_BYTES = 8, SORT_SHARE = 4 };

/* As many paths as the index is asked for at once. */
typedef struct {
    size_t count;
    const char *paths[FLOE_PREFETCH_PATHS];
    size_t ends[FLOE_PREFETCH_PATHS];    /* of each path's notes */
    floe_entry own[FLOE_PREFETCH_PATHS]; /* the transaction's new file there, if `has_own` */
    bool has_own[FLOE_PREFETCH_PATHS];
    floe_buf text, notes;
} batch;

typedef struct {
    floe_txn *txn;
    floe_state *head;
    bool raced; /* the head is not the version that was read */
    floe_finder *finder;
    const floe_sorted *next_note;
    floe_journal_cursor next_change;
    batch batch;
    floe_sorter *rewrites; /* by the pack and row of their content */

    /* The current path. */
    const char *path;
    floe_entry found;
    const floe_entry *now; /* the head's file, or NULL */
    bool has_theirs;
    floe_buf before, ours, theirs, changes, merged, key, value;
} rebase;

/* ---- Conditions ---- */

static floe_status conflict(const char *path, const char *what, floe_error *err) {
    return floe_fail(err, FLOE_CONFLICT, "another writer %s %s; nothing was committed", what,
                     floe_quote(path));
}

static floe_status changed(const rebase *r, floe_error *err) {
    return conflict(r->path, r->now ? "changed" : "deleted", err);
}

static const floe_entry *file_of(const floe_dependency *note) { return note->has_file ? &note->file : NULL; }

static floe_status load_theirs(rebase *r, floe_error *err) {
    if (!r->has_theirs) FLOE_TRY(floe_txn_read_labels(r->txn, r->now, &r->theirs, err));
    r->has_theirs = true;
    return FLOE_OK;
}

static bool has_hash(const floe_dependency *note, const floe_buf *labels) {
    return labels->len && note->labels_hash == floe_hash(floe_buf_view(labels));
}

/* If the file's pack has gone since, nobody can tell what the other writer changed. */
static floe_status load_before(rebase *r, const floe_dependency *note, floe_error *err) {
    floe_status s =
        note->is_lost ? FLOE_EXPIRED : floe_txn_read_labels(r->txn, file_of(note), &r->before, err);
    return floe_is_damage(s) || s == FLOE_EXPIRED ? changed(r, err) : s;
}

/* Whether the labels are known to be the same without reading any. */
static bool labels_are_known_same(const floe_entry *a, const floe_entry *b) {
    if (!floe_entry_has_labels(a) && !floe_entry_has_labels(b)) return true;
    return a && b && floe_entries_same_row(a, b);
}

/* Whether the head's file has the labels that the note's had. */
static floe_status compare_labels(rebase *r, const floe_dependency *note, bool *same, floe_error *err) {
    *same = labels_are_known_same(file_of(note), r->now);
    if (*same || !floe_entry_has_labels(file_of(note)) || !floe_entry_has_labels(r->now)) return FLOE_OK;
    FLOE_TRY(load_theirs(r, err));
    if (!note->labels_hash) FLOE_TRY(load_before(r, note, err));
    *same = note->labels_hash ? has_hash(note, &r->theirs)
                              : floe_view_equal(floe_buf_view(&r->before), floe_buf_view(&r->theirs));
    return FLOE_OK;
}

static floe_status check_unchanged(rebase *r, const floe_dependency *note, floe_error *err) {
    if (!note->has_file) return r->now ? conflict(r->path, "added", err) : FLOE_OK;
    bool same = r->now && floe_entries_alike(&note->file, r->now);
    if (same) FLOE_TRY(compare_labels(r, note, &same, err));
    return same ? FLOE_OK : changed(r, err);
}

static bool have_same_content(const floe_entry *file, const floe_entry *other) {
    return other && other->size == file->size && other->checksum == file->checksum &&
           other->mode == file->mode;
}

/* ---- Labels ---- */

/* Lays `changes` over theirs. `before` and `theirs` are loaded. */
static floe_status merge(rebase *r, floe_view changes, floe_error *err) {
    floe_status s = floe_label_changes_apply(floe_buf_view(&r->before), changes, floe_buf_view(&r->theirs),
                                             &r->merged, err);
    if (s != FLOE_CONFLICT && s != FLOE_INVALID) return s;
    return floe_wrap(err, FLOE_CONFLICT, "another writer %s %s, so nothing was committed",
                     r->now ? "changed" : "deleted", floe_quote(r->path));
}

/* Setting a key to the value that it had writes nothing, but still conflicts with another value for it. */
static floe_status check_changes(rebase *r, const floe_dependency *origin, floe_view changes,
                                 floe_error *err) {
    bool same;
    FLOE_TRY(compare_labels(r, origin, &same, err));
    if (same) return FLOE_OK;
    FLOE_TRY(load_theirs(r, err));
    FLOE_TRY(load_before(r, origin, err));
    return merge(r, changes, err);
}

/* Turns a missing object into a conflict if gc or purge has run, since either may have removed it. */
static floe_status blame_maintenance(floe_txn *txn, floe_status s, floe_error *err) {
    floe_state *head;
    if ((!floe_is_damage(s) && s != FLOE_EXPIRED) || floe_store_load_head(txn->store, txn->base, &head, NULL))
        return s;
    if (floe_sweeps_differ(txn->began->metadata, head->metadata))
        s = floe_fail(err, FLOE_CONFLICT, "gc or purge ran meanwhile, so nothing was committed: try again");
    floe_state_release(head);
    return s;
}

/* The key is the place of the content and the path. The value is the content's entry, the head's, the changes
 * and the new labels. */
static floe_status plan_rewrite(rebase *r, const floe_entry *content, floe_error *err) {
    uint8_t entry[FLOE_VALUE_MAX];
    if (!r->rewrites)
        FLOE_TRY(
            floe_sorter_new(floe_store_tuning(r->txn->store)->sort_bytes / SORT_SHARE, &r->rewrites, err));
    floe_buf_clear(&r->key);
    floe_buf_be(&r->key, content->pack, NUMBER_BYTES);
    floe_buf_be(&r->key, content->row, NUMBER_BYTES);
    floe_buf_text(&r->key, r->path);
    floe_buf_clear(&r->value);
    floe_buf_counted(&r->value, floe_value_encode(content, entry));
    floe_buf_counted(&r->value, r->now ? floe_value_encode(r->now, entry) : floe_view_of(""));
    floe_buf_counted(&r->value, floe_buf_view(&r->theirs));
    floe_buf_counted(&r->value, floe_buf_view(&r->changes));
    floe_buf_counted(&r->value, floe_buf_view(&r->merged));
    FLOE_TRY(floe_buf_status(&r->key, err));
    FLOE_TRY(floe_buf_status(&r->value, err));
    return floe_sorter_add(r->rewrites, floe_buf_view(&r->key), floe_buf_view(&r->value), err);
}

/* `own` is the transaction's file, whose labels came from `origin`. So did its content, if it is a `copy`. */
static floe_status rebase_file(rebase *r, const floe_entry *own, const floe_dependency *origin, bool copy,
                               floe_error *err) {
    const floe_entry *content = copy && !floe_entries_alike(own, r->now) ? r->now : own;
    bool same;
    if (content == own && !origin->is_lost && labels_are_known_same(file_of(origin), r->now)) return FLOE_OK;
    FLOE_TRY(load_theirs(r, err));
    if (content == own && has_hash(origin, &r->theirs)) return FLOE_OK;
    FLOE_TRY(blame_maintenance(r->txn, floe_txn_read_labels(r->txn, own, &r->ours, err), err));
    same = floe_view_equal(floe_buf_view(&r->ours), floe_buf_view(&r->theirs));
    if (content == own && same) return FLOE_OK;

    if (has_hash(origin, &r->ours) || has_hash(origin, &r->theirs))
        FLOE_TRY(
            floe_buf_set(&r->before, floe_buf_view(has_hash(origin, &r->ours) ? &r->ours : &r->theirs), err));
    else
        FLOE_TRY(load_before(r, origin, err));
    FLOE_TRY(floe_label_changes_find(floe_buf_view(&r->before), floe_buf_view(&r->ours), &r->changes, err));
    FLOE_TRY(merge(r, floe_buf_view(&r->changes), err));
    same = floe_view_equal(floe_buf_view(&r->ours), floe_buf_view(&r->merged));
    return content == own && same ? FLOE_OK : plan_rewrite(r, content, err);
}

/* ---- One path ---- */

/* What the notes on a path say of the transaction's file there. */
typedef struct {
    floe_dependency origin;
    bool has_origin, own_labels, annotated, own_content;
} path_notes;

static floe_status take_note(rebase *r, const floe_dependency *note, path_notes *seen, floe_error *err) {
    switch (note->kind) {
    case FLOE_DEP_ABSENT:
    case FLOE_DEP_CHECKSUM: return floe_dependency_check(note, r->path, r->now, err);
    case FLOE_DEP_UNCHANGED: return check_unchanged(r, note, err);
    case FLOE_DEP_CONTENT: return have_same_content(&note->file, r->now) ? FLOE_OK : changed(r, err);
    case FLOE_DEP_REMOVED: seen->own_labels = true; return r->now ? check_unchanged(r, note, err) : FLOE_OK;
    case FLOE_DEP_OWN_LABELS: seen->own_labels = true; return FLOE_OK;
    case FLOE_DEP_OWN_CONTENT: seen->own_content = true; return FLOE_OK;
    case FLOE_DEP_ANNOTATED:
    case FLOE_DEP_INHERITED:
        seen->annotated |= note->kind == FLOE_DEP_ANNOTATED;
        seen->origin = *note;
        seen->has_origin = true;
        break;
    case FLOE_DEP_RELABELLED: break;
    }
    if (seen->annotated && !r->now) return changed(r, err);
    return note->changes.len && !seen->own_labels ? check_changes(r, &seen->origin, note->changes, err)
                                                  : FLOE_OK;
}

static floe_status rebase_change(rebase *r, const floe_entry *own, path_notes *seen, floe_error *err) {
    const floe_txn_hooks *hooks = &r->txn->packer.hooks;
    floe_dependency *origin = &seen->origin;
    bool copy = seen->annotated && !seen->own_content && floe_entries_alike(own, &origin->file);
    /* An import that wrote the file only for its labels would otherwise have skipped it. */
    if (!copy && origin->changes.len && !seen->own_content && have_same_content(own, file_of(origin)) &&
        !have_same_content(own, r->now))
        return changed(r, err);
    /* A dry run cannot read its own rows back, and a merge would not change what it reports. */
    if (floe_txn_is_dry_run(r->txn)) return FLOE_OK;
    if (hooks->find_origin && !seen->has_origin &&
        (floe_entry_has_labels(own) || floe_entry_has_labels(r->now)))
        FLOE_TRY(hooks->find_origin(hooks->context, own, origin, err));
    return origin->kind == FLOE_DEP_OWN_LABELS ? FLOE_OK : rebase_file(r, own, origin, copy, err);
}

static floe_status rebase_path(rebase *r, const char *path, floe_view notes, floe_entry *own,
                               floe_error *err) {
    path_notes seen = {0};
    bool exists;
    r->path = r->found.path = path;
    r->has_theirs = false;
    FLOE_TRY(floe_finder_find(r->finder, floe_view_of(path), &r->found, &exists, err));
    r->now = exists ? &r->found : NULL;
    for (floe_cursor c = floe_cursor_at(notes, "a temporary file", 0); floe_cursor_left(&c);) {
        floe_view encoded;
        floe_dependency note;
        FLOE_TRY(floe_cursor_counted(&c, "a note", &encoded, err));
        FLOE_TRY(floe_dependency_decode(encoded, path, &note, err));
        FLOE_TRY(take_note(r, &note, &seen, err));
    }
    if (seen.own_labels || !own) return FLOE_OK;
    own->path = path;
    return rebase_change(r, own, &seen, err);
}

/* ---- All paths ---- */

/* Without a race, only what the caller has stated can be untrue. */
static floe_status next_note(rebase *r, floe_error *err) {
    do FLOE_TRY(floe_sorter_next(r->txn->dependencies.sorter, &r->next_note, err));
    while (r->next_note && !r->raced &&
           !(FLOE_DEP_STATED >> floe_dependency_kind_of(r->next_note->value) & 1));
    return FLOE_OK;
}

/* Takes the least path of the notes and the journal. */
static floe_status take_path(rebase *r, batch *b, floe_error *err) {
    const floe_journal_record *change = r->next_change.at;
    int order = !change ? -1 : !r->next_note ? 1 : floe_view_compare(r->next_note->key, change->path);
    floe_view path = order < 0 ? r->next_note->key : change->path;
    floe_buf_append(&b->text, path.data, path.len + 1);
    FLOE_TRY(floe_buf_status(&b->text, err));
    path.data = b->text.data + b->text.len - path.len - 1;
    while (r->next_note && floe_view_equal(r->next_note->key, path)) {
        floe_buf_counted(&b->notes, r->next_note->value);
        FLOE_TRY(next_note(r, err));
    }
    b->has_own[b->count] = order >= 0 && change->file && !floe_packer_is_undone(&r->txn->packer, change);
    if (b->has_own[b->count]) b->own[b->count] = *change->file;
    b->ends[b->count++] = b->notes.len;
    return order >= 0 ? floe_journal_step(&r->next_change, err) : FLOE_OK;
}

static floe_status rebase_batch(rebase *r, floe_error *err) {
    batch *b = &r->batch;
    FLOE_TRY(floe_check_interrupt(floe_store_env(r->txn->store), err));
    floe_buf_clear(&b->text);
    floe_buf_clear(&b->notes);
    for (b->count = 0; b->count < FLOE_PREFETCH_PATHS && b->notes.len < BATCH_BYTES;) {
        if (!r->next_note && !r->next_change.at) break;
        FLOE_TRY(take_path(r, b, err));
    }
    FLOE_TRY(floe_buf_status(&b->notes, err));
    const char *path = floe_buf_string(&b->text);
    for (size_t i = 0; i < b->count; i++, path += strlen(path) + 1) b->paths[i] = path;
    if (floe_store_is_remote(r->txn->store))
        FLOE_TRY(floe_finder_look_ahead(r->finder, b->paths, b->count, 0, err));
    for (size_t i = 0, start = 0; i < b->count; start = b->ends[i++]) {
        floe_view notes = {floe_buf_view(&b->notes).data + start, b->ends[i] - start};
        FLOE_TRY(rebase_path(r, b->paths[i], notes, b->has_own[i] ? &b->own[i] : NULL, err));
    }
    return FLOE_OK;
}

static floe_status rebase_all(rebase *r, floe_error *err) {
    floe_txn *txn = r->txn;
    FLOE_TRY(floe_finder_take(txn->store, r->head, &r->finder, err));
    if (txn->dependencies.sorter) {
        FLOE_TRY(floe_sorter_rewind(txn->dependencies.sorter, err));
        FLOE_TRY(next_note(r, err));
    }
    if (r->raced) FLOE_TRY(floe_journal_seek(&r->next_change, floe_view_of(""), err));
    while (r->next_note || r->next_change.at) FLOE_TRY(rebase_batch(r, err));
    return FLOE_OK;
}

/* ---- Writing files again ---- */

static floe_status rewrite(floe_copier *copier, const floe_sorted *planned, floe_error *err) {
    floe_view path = floe_view_from(planned->key, (size_t)2 * NUMBER_BYTES), source, head, theirs, changes,
              merged;
    floe_view *fields[] = {&source, &head, &theirs, &changes, &merged};
    floe_cursor c = floe_cursor_at(planned->value, "a temporary file", 0);
    floe_entry content = {.path = (const char *)path.data}, now = content;
    for (size_t i = 0; i < FLOE_COUNT(fields); i++)
        FLOE_TRY(floe_cursor_counted(&c, "a field", fields[i], err));
    FLOE_TRY(floe_value_decode(floe_cursor_at(source, c.object, 0), &content, err));
    if (head.len) FLOE_TRY(floe_value_decode(floe_cursor_at(head, c.object, 0), &now, err));
    FLOE_TRY(floe_dependencies_add(&copier->txn->dependencies, path, FLOE_DEP_INHERITED,
                                   head.len ? &now : NULL, floe_labels_hash(theirs), changes, err));
    floe_pack1_row row = floe_pack1_row_of_entry(&content, merged);
    return floe_copier_add(copier, &content, &row, err);
}

static floe_status rewrite_all(floe_txn *txn, floe_sorter *rewrites, floe_error *err) {
    floe_copier copier = {.txn = txn};
    const floe_sorted *planned;
    floe_status s = floe_write_queue_wait(txn->packer.write_queue, err);
    if (!s) s = floe_sorter_rewind(rewrites, err);
    while (!s && !(s = floe_sorter_next(rewrites, &planned, err)) && planned)
        s = rewrite(&copier, planned, err);
    if (!s) s = floe_copier_flush(&copier, err);
    if (!s) s = floe_packer_finish(&txn->packer, err);
    floe_copier_release(&copier);
    return floe_txn_fail_if(txn, blame_maintenance(txn, s, err));
}

floe_status floe_txn_rebase(floe_txn *txn, floe_state *head, bool stale_labels, floe_error *err) {
    assert(txn->phase != FLOE_TXN_FAILED && !txn->pending.count && !txn->packer.small.writer);
    bool raced = stale_labels || head->metadata != txn->began->metadata;
    if (!raced && !txn->has_unchecked) return FLOE_OK;
    rebase *r = calloc(1, sizeof *r);
    if (!r) return floe_no_memory(err);
    r->txn = txn;
    r->head = head;
    r->raced = raced;
    r->next_change.journal = txn->journal;
    floe_status s = floe_state_explain(txn->store, head, rebase_all(r, err), err);
    floe_finder_give(r->finder);
    floe_journal_cursor_release(&r->next_change);
    if (!s && r->rewrites) s = rewrite_all(txn, r->rewrites, err);
    floe_sorter_free(r->rewrites);
    floe_buf *buffers[] = {&r->batch.text, &r->batch.notes, &r->before, &r->ours, &r->theirs,
                           &r->changes,    &r->merged,      &r->key,    &r->value};
    for (size_t i = 0; i < FLOE_COUNT(buffers); i++) floe_buf_release(buffers[i]);
    free(r);
    return s;
}
