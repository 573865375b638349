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
 * A merge writes a new row for the bytes that stay, with the row id that goes with them. It also notes the
 * head's file as the one that was read, for the next try. */
#include "pack/typed_labels.h"
#include "txn/label_changes.h"
#include "txn/row_writer.h"
#include "txn/txn.h"

#include <assert.h>
#include <stdlib.h>

enum { BATCH_BYTES = 4 << 20 };

/* As many paths as the index is asked for at once. */
typedef struct {
    size_t count;
    const char *paths[FLOE_PREFETCH_PATHS];
    size_t ends[FLOE_PREFETCH_PATHS]; /* of each path's notes */
    /* The transaction's new file there, and the head's. One that does not exist has no path. */
    floe_entry own[FLOE_PREFETCH_PATHS], now[FLOE_PREFETCH_PATHS];
    floe_entry labelled[3 * FLOE_PREFETCH_PATHS]; /* those whose labels are likely to be read */
    size_t labelled_count;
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
    floe_row_writer merged_rows;
    floe_dependencies merged_notes; /* the transaction's own cannot grow while they are read */

    /* The current path. */
    const char *path;
    const floe_entry *now; /* the head's file, or NULL */
    bool has_theirs;
    floe_buf before, ours, theirs, changes, merged;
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

/* All sides are spelled for the same columns, so that a conversion is no change. */
static floe_status read_labels(rebase *r, const floe_entry *file, floe_buf *out, floe_error *err) {
    FLOE_TRY(floe_txn_read_labels(r->txn, file, out, err));
    return floe_labels_conform_in(r->txn->packer.typed, out, FLOE_CONFORM_LENIENT, floe_view_of(r->path),
                                  err);
}

static floe_status load_theirs(rebase *r, floe_error *err) {
    if (!r->has_theirs) FLOE_TRY(read_labels(r, r->now, &r->theirs, err));
    r->has_theirs = true;
    return FLOE_OK;
}

static bool has_hash(const floe_dependency *note, const floe_buf *labels) {
    return labels->len && note->labels_hash == floe_hash(floe_buf_view(labels));
}

/* If the file's listing has gone since, nobody can tell what the other writer changed. */
static floe_status load_before(rebase *r, const floe_dependency *note, floe_error *err) {
    floe_status s = note->is_lost ? FLOE_EXPIRED : read_labels(r, file_of(note), &r->before, err);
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
    FLOE_TRY(floe_labels_conform(r->txn->packer.typed, changes, FLOE_CONFORM_LENIENT | FLOE_CONFORM_CHANGES,
                                 floe_view_of(r->path), &r->changes, err));
    return merge(r, floe_buf_view(&r->changes), err);
}

static floe_status plan_rewrite(rebase *r, const floe_entry *content, floe_error *err) {
    floe_view path = floe_view_of(r->path), merged = floe_buf_view(&r->merged);
    FLOE_TRY(floe_dependencies_add(&r->merged_notes, path, FLOE_DEP_INHERITED, r->now,
                                   floe_labels_hash(floe_buf_view(&r->theirs)), floe_buf_view(&r->changes),
                                   err));
    return floe_row_writer_add(&r->merged_rows, path, content, &merged, err);
}

/* `own` is the transaction's file, whose labels came from `origin`. So did its content, if it is a `copy`. */
static floe_status rebase_file(rebase *r, const floe_entry *own, const floe_dependency *origin, bool copy,
                               floe_error *err) {
    const floe_entry *content = copy && !floe_entries_alike(own, r->now) ? r->now : own;
    bool same;
    if (content == own && !origin->is_lost && labels_are_known_same(file_of(origin), r->now)) return FLOE_OK;
    FLOE_TRY(load_theirs(r, err));
    if (content == own && has_hash(origin, &r->theirs)) return FLOE_OK;
    FLOE_TRY(floe_txn_blame_maintenance(r->txn, read_labels(r, own, &r->ours, err), err));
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
    if (note->has_file && !(r->now && floe_entries_same_row(&note->file, r->now)))
        r->txn->row_ids.in_doubt = true;
    switch (note->kind) {
    case FLOE_DEP_SOURCE: return FLOE_OK;
    case FLOE_DEP_ABSENT:
    case FLOE_DEP_CHECKSUM: return floe_dependency_check(note, r->path, r->now, err);
    case FLOE_DEP_UNCHANGED: return check_unchanged(r, note, err);
    case FLOE_DEP_CONTENT: return have_same_content(&note->file, r->now) ? FLOE_OK : changed(r, err);
    case FLOE_DEP_REMOVED: seen->own_labels = true; return r->now ? check_unchanged(r, note, err) : FLOE_OK;
    case FLOE_DEP_MOVED: seen->own_labels = true; return check_unchanged(r, note, err);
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
    if (hooks->find_origin && !seen->has_origin && floe_packer_row_is_adopted(&r->txn->packer, own) &&
        (floe_entry_has_labels(own) || floe_entry_has_labels(r->now)))
        FLOE_TRY(hooks->find_origin(hooks->context, own, origin, err));
    return origin->kind == FLOE_DEP_OWN_LABELS ? FLOE_OK : rebase_file(r, own, origin, copy, err);
}

static floe_cursor notes_of(const batch *b, size_t i) {
    size_t start = i ? b->ends[i - 1] : 0;
    return floe_cursor_at((floe_view){floe_buf_view(&b->notes).data + start, b->ends[i] - start},
                          "a temporary file", 0);
}

static floe_status read_note(floe_cursor *notes, const char *path, floe_dependency *out, floe_error *err) {
    floe_view encoded;
    FLOE_TRY(floe_cursor_counted(notes, "a note", &encoded, err));
    return floe_dependency_decode(encoded, path, out, err);
}

static floe_status rebase_path(rebase *r, size_t i, floe_error *err) {
    const batch *b = &r->batch;
    path_notes seen = {0};
    r->path = b->paths[i];
    r->has_theirs = false;
    r->now = b->now[i].path ? &b->now[i] : NULL;
    for (floe_cursor notes = notes_of(b, i); floe_cursor_left(&notes);) {
        floe_dependency note;
        FLOE_TRY(read_note(&notes, r->path, &note, err));
        FLOE_TRY(take_note(r, &note, &seen, err));
    }
    return seen.own_labels || !b->own[i].path ? FLOE_OK : rebase_change(r, &b->own[i], &seen, err);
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
    bool has_own = order >= 0 && change->file && !floe_packer_is_undone(&r->txn->packer, change);
    b->own[b->count] = has_own ? *change->file : (floe_entry){0};
    b->ends[b->count++] = b->notes.len;
    return order >= 0 ? floe_journal_step(&r->next_change, err) : FLOE_OK;
}

static void expect_labels(batch *b, const floe_entry *file) {
    if (file->path && floe_entry_has_labels(file)) b->labelled[b->labelled_count++] = *file;
}

/* Finds the head's file. Labels are read only where that is not the row that the transaction read. */
static floe_status find_now(rebase *r, size_t i, floe_error *err) {
    batch *b = &r->batch;
    floe_dependency note = {0};
    bool exists;
    b->now[i].path = b->paths[i];
    if (b->own[i].path) b->own[i].path = b->paths[i];
    FLOE_TRY(floe_finder_find(r->finder, floe_view_of(b->paths[i]), &b->now[i], &exists, err));
    if (!exists) b->now[i].path = NULL;
    bool own_labels = false;
    for (floe_cursor notes = notes_of(b, i); !note.has_file && floe_cursor_left(&notes);) {
        FLOE_TRY(read_note(&notes, b->paths[i], &note, err));
        own_labels |= note.kind == FLOE_DEP_OWN_LABELS;
        note.has_file &= note.kind != FLOE_DEP_SOURCE && note.kind != FLOE_DEP_CONTENT &&
                         note.kind != FLOE_DEP_ABSENT && note.kind != FLOE_DEP_CHECKSUM;
    }
    if (!exists ||
        (note.has_file ? floe_entries_same_row(&note.file, &b->now[i]) : own_labels || !b->own[i].path))
        return FLOE_OK;
    expect_labels(b, &b->now[i]);
    if (note.has_file) expect_labels(b, &note.file);
    expect_labels(b, &b->own[i]);
    return FLOE_OK;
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
    b->labelled_count = 0;
    for (size_t i = 0; i < b->count; i++) FLOE_TRY(find_now(r, i, err));
    FLOE_TRY(floe_txn_read_labels_ahead(r->txn, b->labelled, b->labelled_count, err));
    for (size_t i = 0; i < b->count; i++) FLOE_TRY(rebase_path(r, i, err));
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

static floe_status write_merged(rebase *r, floe_error *err) {
    floe_txn *txn = r->txn;
    floe_status s = floe_dependencies_join(&txn->dependencies, &r->merged_notes, err);
    if (!s) s = floe_row_writer_run(&r->merged_rows, err);
    if (!s) s = floe_packer_finish(&txn->packer, err);
    return floe_txn_fail_if(txn, floe_txn_blame_maintenance(txn, s, err));
}

floe_status floe_txn_rebase(floe_txn *txn, floe_state *head, bool stale_labels, floe_error *err) {
    assert(txn->phase != FLOE_TXN_FAILED && !txn->pending.count && !txn->packer.listing.writer);
    bool raced = stale_labels || head->metadata != txn->began->metadata;
    if (!raced && !txn->has_unchecked) return floe_txn_check_row_ids(txn, head, err);
    rebase *r = calloc(1, sizeof *r);
    if (!r) return floe_no_memory(err);
    r->txn = txn;
    r->head = head;
    r->raced = raced;
    r->next_change.journal = txn->journal;
    r->merged_rows = (floe_row_writer){txn, head, .row_ids = FLOE_ROW_IDS_KEPT};
    r->merged_notes.memory = txn->dependencies.memory;
    floe_status s = floe_state_explain(txn->store, head, rebase_all(r, err), err);
    floe_finder_give(r->finder);
    floe_journal_cursor_release(&r->next_change);
    if (!s) s = floe_txn_check_row_ids(txn, head, err);
    if (!s && r->merged_notes.sorter) s = write_merged(r, err);
    floe_row_writer_release(&r->merged_rows);
    floe_dependencies_release(&r->merged_notes);
    floe_buf *buffers[] = {&r->batch.text, &r->batch.notes, &r->before, &r->ours,
                           &r->theirs,     &r->changes,     &r->merged};
    for (size_t i = 0; i < FLOE_COUNT(buffers); i++) floe_buf_release(buffers[i]);
    free(r);
    return s;
}
