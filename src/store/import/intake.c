/* Sets a file beside the store's and an earlier run's, and makes its row. */
#include "store/import/intake.h"

#include "store/attributes.h"
#include "store/import/census.h"
#include "store/import/stamps.h"

#include <sys/stat.h>

static bool is_alike(const floe_found *file, const floe_entry *entry) {
    return entry->path && entry->mode == file->mode &&
           (entry->size == file->size || file->size == FLOE_UNKNOWN_LENGTH);
}

bool floe_intake_may_skip(const floe_import *import, const floe_found *file) {
    return !file->relabelled && is_alike(file, &file->stored) &&
           ((import->filter.options.flags & FLOE_ADD_CHECKSUM) ||
            file->stored.modified_us == file->modified_us);
}

static floe_status stored_attributes(floe_import *import, const floe_found *file, char **out,
                                     floe_error *err) {
    *out = NULL;
    if (!(file->stored.flags & FLOE_ENTRY_HAS_ATTRIBUTES)) return FLOE_OK;
    FLOE_TRY(floe_txn_make_readable(import->txn, &file->stored, err));
    return floe_store_attributes(import->store, &file->stored, out, err);
}

/* From a store, a mirror takes a file's labels as they are there. */
static bool mirrors_labels(const floe_import *import, const floe_found *file) {
    return file->origin.path && import->filter.options.flags & FLOE_ADD_MIRROR;
}

floe_status floe_intake_meet(floe_import *import, floe_found *file, const floe_entry *stored,
                             floe_error *err) {
    floe_view changes;
    if (stored) {
        file->stored = *stored;
        file->stored.path = (const char *)file->path.data;
    }
    FLOE_TRY(floe_labelling_take(import->labelling, file->path, &changes, err));
    bool brings_labels =
        changes.len || file->origin.flags & FLOE_ENTRY_HAS_ATTRIBUTES || mirrors_labels(import, file);
    if (!brings_labels || !floe_intake_may_skip(import, file)) return FLOE_OK;
    char *before, *after;
    FLOE_TRY(stored_attributes(import, file, &before, err));
    floe_status s = floe_intake_attributes(import, file, &after, err);
    file->relabelled = !floe_view_equal(floe_view_of(before), floe_view_of(after));
    floe_free(after);
    floe_free(before);
    return s;
}

/* Replaces `*labels`, which may be NULL for none. */
static floe_status lay_over(const floe_found *file, char **labels, floe_view changes, floe_error *err) {
    floe_buf merged = {0};
    floe_status s = floe_attributes_merge(floe_view_of(*labels), changes, &merged, err);
    floe_free(*labels);
    *labels = !s && merged.len ? (char *)floe_buf_string(&merged) : NULL;
    if (!*labels) floe_buf_release(&merged);
    return s ? floe_wrap(err, s, "cannot annotate %s", floe_quote_view(file->path)) : FLOE_OK;
}

/* Labels that are taken whole keep their nulls, which a merge would drop. */
static floe_status add_labels_of_origin(const floe_found *file, char **labels, floe_error *err) {
    char *own;
    floe_status s = floe_store_attributes(file->feed->store, &file->origin, &own, err);
    if (s) return floe_wrap(err, s, "cannot read the labels of %s", floe_found_quote(file));
    if (!*labels) {
        *labels = own;
        return FLOE_OK;
    }
    if (strcmp(*labels, own)) s = lay_over(file, labels, floe_view_of(own), err);
    floe_free(own);
    return s;
}

floe_status floe_intake_attributes(floe_import *import, const floe_found *file, char **out, floe_error *err) {
    floe_view changes;
    *out = NULL;
    FLOE_TRY(floe_labelling_take(import->labelling, file->path, &changes, err));
    if (!mirrors_labels(import, file)) FLOE_TRY(stored_attributes(import, file, out, err));
    floe_status s =
        file->origin.flags & FLOE_ENTRY_HAS_ATTRIBUTES ? add_labels_of_origin(file, out, err) : FLOE_OK;
    if (!s && changes.len) s = lay_over(file, out, changes, err);
    if (!s) return FLOE_OK;
    floe_free(*out);
    *out = NULL;
    return s;
}

floe_status floe_intake_find_leftover(floe_import *import, floe_found *file, floe_error *err) {
    floe_entry row = {.path = (const char *)file->path.data};
    bool found;
    FLOE_TRY(floe_txn_find_leftover(import->txn, file->path, &row, &found, err));
    if (!found || !is_alike(file, &row) || row.modified_us != file->modified_us) return FLOE_OK;
    char *wanted, *packed = NULL;
    floe_status s = floe_intake_attributes(import, file, &wanted, err);
    if (!s && (row.flags & FLOE_ENTRY_HAS_ATTRIBUTES))
        s = floe_store_attributes(import->store, &row, &packed, err);
    if (!s && floe_view_equal(floe_view_of(wanted), floe_view_of(packed))) file->leftover = row;
    floe_free(wanted);
    floe_free(packed);
    return s;
}

/* Every file ends up here once. It is `kept` if the store has it already. */
static floe_status note(floe_import *import, const floe_found *file, const uint64_t *checksum, bool kept,
                        floe_error *err) {
    if (!import->census) return FLOE_OK;
    floe_census_file facts = {file->source, file->size, checksum, S_ISLNK(file->mode), kept};
    return floe_census_add_file(import->census, file->path, &facts, err);
}

static void remember_stamp(floe_import *import, const floe_found *file, const floe_entry *row) {
    if (file->stamp && !floe_txn_is_dry_run(import->txn)) floe_stamps_add(import->stamps, row, file->stamp);
}

floe_status floe_intake_note_written(floe_import *import, const floe_found *file, const uint64_t *checksum,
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
                  : floe_txn_take_leftover(import->txn, file->path, row, err));
    return note(import, file, &row->checksum, kept, err);
}

floe_status floe_intake_spare(floe_import *import, const floe_found *file, uint64_t checksum, bool *spared,
                              floe_error *err) {
    bool is_stored = floe_intake_may_skip(import, file) && file->stored.checksum == checksum;
    const floe_entry *row = is_stored ? &file->stored : &file->leftover;
    if (!(*spared = is_alike(file, row) && row->checksum == checksum)) return FLOE_OK;
    remember_stamp(import, file, row);
    return use_row(import, file, row, err);
}

typedef enum { DIFFERS, MAY_BE_SAME, IS_SAME } verdict;

/* Whether the file has the content of `row`, whose size, time and mode it has. Where this machine has not
 * seen the row before, a time counts only if no program can have set it. */
static verdict judge(floe_import *import, const floe_found *file, const floe_entry *row) {
    if (file->origin.path) return file->origin.checksum == row->checksum ? IS_SAME : DIFFERS;
    if (import->filter.options.flags & FLOE_ADD_CHECKSUM) return MAY_BE_SAME;
    if (!file->size) return IS_SAME;
    floe_stamp_match match = floe_stamps_match(import->stamps, row, file->stamp);
    if (match == FLOE_STAMP_SAME) return IS_SAME;
    if (match == FLOE_STAMP_OTHER || !file->natural_time) return MAY_BE_SAME;
    remember_stamp(import, file, row);
    return IS_SAME;
}

floe_status floe_intake_spare_unread(floe_import *import, floe_found *file, bool *spared, floe_error *err) {
    verdict stored = floe_intake_may_skip(import, file) ? judge(import, file, &file->stored) : DIFFERS;
    if ((*spared = stored == IS_SAME)) return use_row(import, file, &file->stored, err);
    FLOE_TRY(floe_intake_find_leftover(import, file, err));
    verdict leftover = file->leftover.path ? judge(import, file, &file->leftover) : DIFFERS;
    file->compare = stored == MAY_BE_SAME || leftover == MAY_BE_SAME;
    *spared = !file->compare && leftover == IS_SAME;
    return *spared ? use_row(import, file, &file->leftover, err) : FLOE_OK;
}

floe_status floe_intake_append(floe_import *import, const floe_found *file, const floe_view *content,
                               uint64_t checksum, floe_error *err) {
    char *attributes;
    FLOE_TRY(floe_intake_attributes(import, file, &attributes, err));
    floe_pack_row row = {.path = file->path,
                         .size = file->size,
                         .modified_us = file->modified_us,
                         .checksum = checksum,
                         .mode = file->mode,
                         .attributes = floe_view_of(attributes),
                         .row_id = -1,
                         .updated_sequence_number = -1};
    floe_status s = content ? floe_txn_append(import->txn, &row, *content, err)
                            : floe_txn_append_begin(import->txn, &row, err);
    floe_free(attributes);
    return s || !content ? s : floe_intake_note_written(import, file, &checksum, err);
}
