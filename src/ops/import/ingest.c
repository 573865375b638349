/* Compares a file with the stored one and an earlier run's, and makes its row if neither can be reused. */
#include "ops/import/ingest.h"

#include "ops/import/resume.h"
#include "ops/import/seen_paths.h"
#include "ops/import/stamps.h"
#include "table/attributes.h"

#include <sys/stat.h>

static bool is_alike(const floe_found *file, const floe_entry *entry) {
    return entry->path && entry->mode == file->mode &&
           (entry->size == file->size || file->size == FLOE_UNKNOWN_LENGTH);
}

bool floe_ingest_may_skip(const floe_import *import, const floe_found *file) {
    return !file->relabelled && is_alike(file, &file->stored) &&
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

/* Those of a file that has `own` labels in another store, and `changes` from a table. */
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

floe_status floe_ingest_labels(floe_import *import, const floe_found *file, floe_error *err) {
    floe_buf *out = &import->labels;
    floe_view changes;
    char *own = NULL;
    FLOE_TRY(floe_labelling_take(import->labelling, file->path, &changes, err));
    floe_status s = FLOE_OK;
    if (file->origin.flags & FLOE_ENTRY_HAS_ATTRIBUTES)
        s = floe_store_attributes(file->source->store, &file->origin, &own, err);
    if (s) return floe_wrap(err, s, "cannot read the labels of %s", floe_found_quote(file));
    s = own || mirrors_labels(import, file) ? copy_labels(import, file, floe_view_of(own), changes, out, err)
                                            : inherit(import, file, changes, out, err);
    floe_free(own);
    return s == FLOE_INVALID ? floe_wrap(err, s, "cannot annotate %s", floe_quote_view(file->path)) : s;
}

/* ---- Rows that exist ---- */

floe_status floe_ingest_note_stored(floe_import *import, floe_found *file, const floe_entry *stored,
                                    floe_error *err) {
    floe_view changes;
    if (stored) {
        file->stored = *stored;
        file->stored.path = (const char *)file->path.data;
    }
    FLOE_TRY(floe_labelling_take(import->labelling, file->path, &changes, err));
    bool brings_labels =
        changes.len || file->origin.flags & FLOE_ENTRY_HAS_ATTRIBUTES || mirrors_labels(import, file);
    if (!brings_labels || !floe_ingest_may_skip(import, file)) return FLOE_OK;
    floe_buf before = {0};
    floe_status s = inherit(import, file, floe_view_of(""), &before, err);
    if (!s) s = floe_ingest_labels(import, file, err);
    file->relabelled = !floe_view_equal(floe_buf_view(&before), floe_buf_view(&import->labels));
    floe_buf_release(&before);
    return s;
}

floe_status floe_ingest_find_leftover(floe_import *import, floe_found *file, floe_error *err) {
    floe_entry row = {.path = (const char *)file->path.data};
    bool found;
    FLOE_TRY(floe_resume_find_row(import->txn, file->path, &row, &found, err));
    if (!found || !is_alike(file, &row) || row.modified_us != file->modified_us) return FLOE_OK;
    char *packed = NULL;
    FLOE_TRY(floe_ingest_labels(import, file, err));
    if (row.flags & FLOE_ENTRY_HAS_ATTRIBUTES)
        FLOE_TRY(floe_store_attributes(import->store, &row, &packed, err));
    if (floe_view_equal(floe_buf_view(&import->labels), floe_view_of(packed))) file->leftover = row;
    floe_free(packed);
    return FLOE_OK;
}

/* Every file ends up here once. It is `kept` if the store has it already. */
static floe_status note(floe_import *import, const floe_found *file, const uint64_t *checksum, bool kept,
                        floe_error *err) {
    if (!import->seen) return FLOE_OK;
    floe_seen_file facts = {file->source_number, file->size, checksum, S_ISLNK(file->mode), kept};
    return floe_seen_add_file(import->seen, file->path, &facts, err);
}

static void remember_stamp(floe_import *import, const floe_found *file, const floe_entry *row) {
    if (file->stamp && !floe_txn_is_dry_run(import->txn)) floe_stamps_add(import->stamps, row, file->stamp);
}

floe_status floe_ingest_note_written(floe_import *import, const floe_found *file, const uint64_t *checksum,
                                     floe_error *err) {
    if (checksum)
        remember_stamp(import, file,
                       &(floe_entry){.path = (const char *)file->path.data,
                                     .size = file->size,
                                     .modified_us = file->modified_us,
                                     .checksum = *checksum});
    return note(import, file, checksum, false, err);
}

/* `row` is the file's stored or leftover one. */
static floe_status use_row(floe_import *import, const floe_found *file, const floe_entry *row,
                           floe_error *err) {
    bool kept = row == &file->stored;
    FLOE_TRY(kept ? floe_txn_keep(import->txn, file->path, row, err)
                  : floe_resume_use_row(import->txn, file->path, row, err));
    return note(import, file, &row->checksum, kept, err);
}

floe_status floe_ingest_reuse(floe_import *import, const floe_found *file, uint64_t checksum, bool *reused,
                              floe_error *err) {
    bool is_stored = floe_ingest_may_skip(import, file) && file->stored.checksum == checksum;
    const floe_entry *row = is_stored ? &file->stored : &file->leftover;
    if (!(*reused = is_alike(file, row) && row->checksum == checksum)) return FLOE_OK;
    remember_stamp(import, file, row);
    return use_row(import, file, row, err);
}

typedef enum { DIFFERS, MAY_BE_SAME, IS_SAME } likeness;

/* Whether the file has the content of `row`, whose size, time and mode it has. Where this machine has not
 * seen the row before, a time counts only if no program can have set it. */
static likeness compare(floe_import *import, const floe_found *file, const floe_entry *row) {
    if (file->origin.path) return file->origin.checksum == row->checksum ? IS_SAME : DIFFERS;
    if (import->filter.options.flags & FLOE_ADD_CHECKSUM) return MAY_BE_SAME;
    if (!file->size) return IS_SAME;
    floe_stamp_match match = floe_stamps_match(import->stamps, row, file->stamp);
    if (match == FLOE_STAMP_SAME) return IS_SAME;
    if (match == FLOE_STAMP_OTHER || !file->natural_time) return MAY_BE_SAME;
    remember_stamp(import, file, row);
    return IS_SAME;
}

floe_status floe_ingest_reuse_unread(floe_import *import, floe_found *file, bool *reused, floe_error *err) {
    likeness stored = floe_ingest_may_skip(import, file) ? compare(import, file, &file->stored) : DIFFERS;
    if ((*reused = stored == IS_SAME)) return use_row(import, file, &file->stored, err);
    FLOE_TRY(floe_ingest_find_leftover(import, file, err));
    likeness leftover = file->leftover.path ? compare(import, file, &file->leftover) : DIFFERS;
    file->compare = stored == MAY_BE_SAME || leftover == MAY_BE_SAME;
    *reused = !file->compare && leftover == IS_SAME;
    return *reused ? use_row(import, file, &file->leftover, err) : FLOE_OK;
}

/* ---- New rows ---- */

floe_status floe_ingest_append(floe_import *import, const floe_found *file, const floe_view *content,
                               uint64_t checksum, floe_error *err) {
    FLOE_TRY(floe_ingest_labels(import, file, err));
    floe_pack1_row row = {.path = file->path,
                          .size = file->size,
                          .checksum = checksum,
                          .modified_us = file->modified_us,
                          .mode = file->mode,
                          .attributes = floe_buf_view(&import->labels),
                          .row_id = -1,
                          .updated_sequence_number = -1};
    if (!content)
        return (file->is_member ? floe_txn_append_open : floe_txn_append_begin)(import->txn, &row, err);
    FLOE_TRY(floe_txn_append(import->txn, &row, *content, err));
    return floe_ingest_note_written(import, file, &checksum, err);
}
