/* Compares a file with the stored one and an earlier run's, and makes its row if neither can be reused. */
#include "ops/import/ingest.h"

#include "ops/import/moves.h"
#include "ops/import/resume.h"
#include "ops/import/seen_paths.h"
#include "ops/import/stamps.h"
#include "pack/typed_labels.h"
#include "table/attributes.h"
#include "util/hash.h"

#include <sys/stat.h>

static bool has_size(const floe_found *file, const floe_entry *entry) {
    return entry->path && (entry->size == file->size || file->size == FLOE_UNKNOWN_LENGTH);
}

bool floe_ingest_may_skip(const floe_import *import, const floe_found *file) {
    return !file->relabelled && has_size(file, &file->stored) && file->stored.mode == file->mode &&
           ((import->filter.options.flags & FLOE_ADD_CHECKSUM) ||
            file->stored.modified_us == file->modified_us);
}

/* ---- Labels ---- */

/* From a store, a mirror takes a file's labels as they are there. */
static bool mirrors_labels(const floe_import *import, const floe_found *file) {
    return file->origin.path && import->filter.options.flags & FLOE_ADD_MIRROR;
}

static floe_status inherit(floe_import *import, const floe_found *file, floe_view changes, floe_buf *out,
                           floe_error *err) {
    return floe_txn_inherit_labels(import->txn, file->stored.path ? &file->stored : NULL, changes, out, err);
}

/* Those of a file that has `own` labels in another store or a row of Parquet, and `changes` from a table. */
static floe_status copy_labels(floe_import *import, const floe_found *file, floe_view own, floe_view changes,
                               floe_buf *out, floe_error *err) {
    floe_buf brought = {0}, stored = {0};
    floe_status s =
        changes.len ? floe_attributes_merge(own, changes, &brought, err) : floe_buf_set(&brought, own, err);
    bool merges = !mirrors_labels(import, file) && file->stored.path;
    /* A mirror too notes what it saw, so that the commit keeps a label that another writer sets meanwhile. */
    if (!s) s = inherit(import, file, floe_view_of(""), &stored, err);
    if (!s && merges) s = inherit(import, file, floe_buf_view(&brought), out, err);
    /* A merge drops the keys whose value is null, which a plain copy should keep. */
    if (!s && (!merges || !stored.len || floe_view_equal(floe_buf_view(&stored), floe_buf_view(&brought)))) {
        s = floe_buf_set(out, floe_buf_view(&brought), err);
    } else if (!s && changes.len) {
        s = floe_buf_set(&stored, floe_buf_view(out), err);
        if (!s) s = floe_attributes_merge(floe_buf_view(&stored), changes, out, err);
    }
    floe_buf_release(&brought);
    floe_buf_release(&stored);
    return s;
}

/* Sets `import->labels` to those that the file gets if it is written. */
static floe_status find_labels(floe_import *import, const floe_found *file, floe_error *err) {
    floe_buf *out = &import->labels;
    floe_view changes;
    char *own = NULL;
    FLOE_TRY(floe_labelling_take(import->labelling, file->path, &changes, err));
    floe_status s = FLOE_OK;
    if (file->origin.flags & FLOE_ENTRY_HAS_ATTRIBUTES)
        s = floe_store_attributes(file->source->store, &file->origin, &own, err);
    if (s) return floe_wrap(err, s, "cannot read the labels of %s", floe_found_quote(file));
    s = own || file->labels.len || mirrors_labels(import, file)
            ? copy_labels(import, file,
                          own ? floe_view_of(own) : floe_view_at(file->labels.data, file->labels.len),
                          changes, out, err)
            : inherit(import, file, changes, out, err);
    floe_free(own);
    return s == FLOE_INVALID ? floe_wrap(err, s, "cannot annotate %s", floe_quote_view(file->path)) : s;
}

/* Lays `import->labels`, which are those of a new file, over those that the file had before it moved. */
static floe_status keep_labels(floe_import *import, const floe_found *file, const floe_entry *from,
                               floe_error *err) {
    if (mirrors_labels(import, file) || !floe_entry_has_labels(from)) return FLOE_OK;
    floe_buf old = {0};
    floe_view changes;
    floe_status s = floe_txn_read_labels(import->txn, from, &old, err);
    if (!s && file->labels.len)
        s = floe_attributes_merge(floe_buf_view(&old), file->labels, &import->labels, err);
    if (!s && file->labels.len) s = floe_buf_set(&old, floe_buf_view(&import->labels), err);
    if (!s) s = floe_labelling_take(import->labelling, file->path, &changes, err);
    if (!s)
        s = changes.len ? floe_attributes_merge(floe_buf_view(&old), changes, &import->labels, err)
                        : floe_buf_set(&import->labels, floe_buf_view(&old), err);
    floe_buf_release(&old);
    if (!s || s == FLOE_INTERRUPTED) return s;
    return floe_wrap(err, s, "cannot keep the labels of %s, which has moved to %s", floe_quote(from->path),
                     floe_quote_view(file->path));
}

/* ---- Looking up ---- */

void floe_ingest_set_stored(floe_found *file, const floe_entry *stored) {
    if (!stored) return;
    file->stored = *stored;
    file->stored.path = (const char *)file->path.data;
}

/* A member's path may come twice, and keeping the second would take back the labels that the first was given.
 */
static bool can_defer_labels(const floe_import *import, const floe_found *file) {
    return !import->seen && !file->origin.path && floe_labelling_can_defer(import->labelling);
}

bool floe_ingest_needs_row(const floe_import *import, const floe_found *file) {
    bool labelled = floe_entry_has_labels(&file->stored);
    if (!floe_ingest_may_skip(import, file)) return labelled || has_size(file, &file->stored);
    return labelled && (import->labelling || file->origin.path) && !can_defer_labels(import, file);
}

static floe_status note_relabelled(floe_import *import, floe_found *file, floe_error *err) {
    floe_view changes;
    bool deferred = false;
    if (can_defer_labels(import, file) && floe_ingest_may_skip(import, file))
        FLOE_TRY(floe_labelling_defer(import->labelling, file->path, &deferred, err));
    if (deferred) return FLOE_OK;
    FLOE_TRY(floe_labelling_take(import->labelling, file->path, &changes, err));
    bool brings_labels = changes.len || file->labels.len || floe_entry_has_labels(&file->origin) ||
                         mirrors_labels(import, file);
    if (!brings_labels || !floe_ingest_may_skip(import, file)) return FLOE_OK;
    floe_buf before = {0};
    floe_status s = inherit(import, file, floe_view_of(""), &before, err);
    if (!s) s = find_labels(import, file, err);
    const floe_typed_columns *typed = floe_txn_typed(import->txn);
    if (!s) s = floe_labels_conform_in(typed, &before, FLOE_CONFORM_LENIENT, file->path, err);
    if (!s) s = floe_labels_conform_in(typed, &import->labels, 0, file->path, err);
    file->relabelled = !floe_view_equal(floe_buf_view(&before), floe_buf_view(&import->labels));
    floe_buf_release(&before);
    return s;
}

floe_status floe_ingest_look_up(floe_import *import, floe_found *file, floe_error *err) {
    FLOE_TRY(note_relabelled(import, file, err));
    FLOE_TRY(floe_resume_find(import->txn, floe_found_entry(file, 0), &file->leftover, err));
    if (!has_size(file, &file->leftover)) file->leftover = (floe_entry){0};
    if (!file->may_have_moved) return FLOE_OK;
    const floe_entry_record *candidate;
    FLOE_TRY(floe_mirror_moves_find(import->moves, file, NULL, &candidate, err));
    file->may_have_moved = candidate || file->size == FLOE_UNKNOWN_LENGTH;
    return FLOE_OK;
}

/* ---- Rows ---- */

static floe_row row_of(const floe_import *import, const floe_found *file, uint64_t checksum) {
    floe_entry entry = floe_found_entry(file, checksum);
    return floe_row_of_entry(&entry, floe_buf_view(&import->labels));
}

static floe_status refer(floe_import *import, const floe_found *file, const floe_entry *bytes, bool same_file,
                         floe_error *err) {
    FLOE_TRY(find_labels(import, file, err));
    if (same_file && bytes != &file->stored) FLOE_TRY(keep_labels(import, file, bytes, err));
    floe_row row = row_of(import, file, bytes->checksum);
    return floe_txn_append_reference(import->txn, &row, bytes, same_file, err);
}

/* Every file ends up here once. It is `kept` if the store has it already. */
static floe_status note(floe_import *import, const floe_found *file, const uint64_t *checksum, bool kept,
                        floe_error *err) {
    if (!import->seen) return FLOE_OK;
    floe_seen_file facts = {file->source_number,
                            file->size,
                            checksum,
                            S_ISLNK(file->mode),
                            kept,
                            file->is_row,
                            file->is_row ? floe_hash(file->labels) : 0};
    return floe_seen_add_file(import->seen, file->path, &facts, err);
}

static void remember_stamp(floe_import *import, const floe_entry *row, uint64_t stamp) {
    if (stamp && !floe_txn_is_dry_run(import->txn)) floe_stamps_add(import->stamps, row, stamp);
}

floe_status floe_ingest_note_written(floe_import *import, const floe_found *file, const uint64_t *checksum,
                                     floe_error *err) {
    floe_entry row = floe_found_entry(file, checksum ? *checksum : 0);
    if (checksum) remember_stamp(import, &row, file->stamp);
    return note(import, file, checksum, false, err);
}

floe_status floe_ingest_refer(floe_import *import, const floe_found *file, const floe_entry *other,
                              floe_error *err) {
    FLOE_TRY(refer(import, file, other, other == &file->stored, err));
    return floe_ingest_note_written(import, file, &other->checksum, err);
}

floe_status floe_ingest_move(floe_import *import, const floe_found *file, const floe_entry *from, bool moved,
                             floe_error *err) {
    if (!import->seen) return refer(import, file, from, moved, err);
    /* It has a row already, unless a later member has taken its place. */
    const floe_entry *own = NULL;
    if (moved) FLOE_TRY(floe_txn_find(import->txn, file->path, &own, err));
    if (!own || own->checksum != from->checksum || own->modified_us != from->modified_us) return FLOE_OK;
    floe_found last = *file;
    last.mode = own->mode;
    return refer(import, &last, from, true, err);
}

floe_status floe_ingest_append(floe_import *import, const floe_found *file, const floe_view *content,
                               uint64_t checksum, floe_error *err) {
    FLOE_TRY(find_labels(import, file, err));
    floe_row row = row_of(import, file, checksum);
    if (!content)
        return (file->is_member ? floe_txn_append_open : floe_txn_append_begin)(import->txn, &row, err);
    FLOE_TRY(floe_txn_append(import->txn, &row, *content, err));
    return floe_ingest_note_written(import, file, &checksum, err);
}

/* ---- Bytes that need not be written ---- */

static floe_status use_stored(floe_import *import, const floe_found *file, floe_error *err) {
    if (!floe_ingest_may_skip(import, file)) return floe_ingest_refer(import, file, &file->stored, err);
    FLOE_TRY(floe_txn_keep(import->txn, file->path, &file->stored, err));
    return note(import, file, &file->stored.checksum, true, err);
}

static floe_status use_candidate(floe_import *import, const floe_found *file, floe_entry candidate,
                                 floe_error *err) {
    candidate.path = "";
    FLOE_TRY(floe_mirror_moves_note_new(import->moves, file, candidate.checksum, err));
    return import->seen ? floe_ingest_refer(import, file, &candidate, err)
                        : floe_ingest_note_written(import, file, &candidate.checksum, err);
}

static floe_status use_leftover(floe_import *import, const floe_found *file, floe_error *err) {
    floe_resume_note_used(import->txn, &file->leftover);
    return floe_ingest_refer(import, file, &file->leftover, err);
}

floe_status floe_ingest_reuse(floe_import *import, const floe_found *file, uint64_t checksum, bool *reused,
                              floe_error *err) {
    const floe_entry_record *candidate = NULL;
    *reused = true;
    if (has_size(file, &file->stored) && file->stored.checksum == checksum) {
        if (floe_ingest_may_skip(import, file)) remember_stamp(import, &file->stored, file->stamp);
        return use_stored(import, file, err);
    }
    if (file->may_have_moved)
        FLOE_TRY(floe_mirror_moves_find(import->moves, file, &checksum, &candidate, err));
    if (candidate) return use_candidate(import, file, candidate->entry, err);
    *reused = has_size(file, &file->leftover) && file->leftover.checksum == checksum;
    return *reused ? use_leftover(import, file, err) : FLOE_OK;
}

typedef enum { DIFFERS, MAY_BE_SAME, IS_SAME } likeness;

/* Whether the file has the content of `row`, which is of its path. Without a stamp, the row may have come
 * from another source, so a time that no program can have set counts in two cases only: an interrupted run
 * had the same sources, and with the cache turned off every import would read everything. */
static likeness compare(floe_import *import, const floe_found *file, const floe_entry *row) {
    if (!has_size(file, row)) return DIFFERS;
    if (import->filter.options.flags & FLOE_ADD_CHECKSUM) return MAY_BE_SAME;
    if (!file->size) return IS_SAME;
    if (row->modified_us != file->modified_us || row->mode != file->mode) return MAY_BE_SAME;
    floe_stamp_match match = floe_stamps_match(import->stamps, floe_stamps_key(row), file->stamp);
    if (match == FLOE_STAMP_SAME) return IS_SAME;
    bool time_counts = file->natural_time && (row == &file->leftover || !floe_store_cache_dir(import->store));
    if (match == FLOE_STAMP_OTHER || !time_counts) return MAY_BE_SAME;
    remember_stamp(import, row, file->stamp);
    return IS_SAME;
}

/* Renaming a folder leaves the stamps of its files as they were. */
static floe_status reuse_by_stamp(floe_import *import, floe_found *file, bool *reused, floe_error *err) {
    const floe_entry_record *candidate;
    FLOE_TRY(floe_mirror_moves_find(import->moves, file, NULL, &candidate, err));
    *reused = !(import->filter.options.flags & FLOE_ADD_CHECKSUM) &&
              floe_stamps_match(import->stamps, candidate->stamps_key, file->stamp) == FLOE_STAMP_SAME;
    file->compare = !*reused;
    return *reused ? use_candidate(import, file, candidate->entry, err) : FLOE_OK;
}

floe_status floe_ingest_reuse_unread(floe_import *import, floe_found *file, bool *reused, floe_error *err) {
    if (file->origin.path) return floe_ingest_reuse(import, file, file->origin.checksum, reused, err);
    likeness stored = compare(import, file, &file->stored);
    if ((*reused = stored == IS_SAME)) return use_stored(import, file, err);
    likeness leftover = compare(import, file, &file->leftover);
    /* An earlier run wrote the file only if the stored one was no match, but that may have changed since. */
    if (leftover == IS_SAME && !(stored == MAY_BE_SAME && floe_ingest_may_skip(import, file)))
        return floe_ingest_reuse(import, file, file->leftover.checksum, reused, err);
    if (file->may_have_moved) return reuse_by_stamp(import, file, reused, err);
    file->compare = stored == MAY_BE_SAME || leftover == MAY_BE_SAME;
    return FLOE_OK;
}
