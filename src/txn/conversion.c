/* Converts the rows of a version that are encoded for other columns than the transaction's.
 *
 * A conversion is a record of the journal whose row lies in a listing that `converts`. It is no change of the
 * file, so it has no dependency and cannot conflict. The commit takes it only where the path still has one of
 * the `converted` rows, and that set is cut down to the live rows in each try. So a try reads only the rows
 * that other writers have added since the last one. */
#include "pack/typed_labels.h"
#include "table/packs.h"
#include "txn/txn.h"

#include <stdlib.h>

typedef struct {
    floe_txn *txn;
    const floe_typed_columns *typed;
    floe_row_set converted, examined, due;
    floe_journal_cursor changes;
    floe_files files; /* those that the next walk reads */
    floe_progress done;
    floe_buf rest, text;
    floe_entry *entries;
    size_t entries_cap;
} converting;

void floe_txn_use_columns(floe_txn *txn, const floe_typed_columns *typed) {
    floe_column_changes *c = &txn->columns;
    if (floe_typed_equal(typed, txn->packer.typed)) return;
    floe_typed_release(txn->packer.typed);
    txn->packer.typed = floe_typed_retain(typed);
    floe_row_set_release(&c->converted);
    floe_row_set_release(&c->examined);
    c->converted = c->examined = (floe_row_set){0};
}

/* ---- Which listings have rows that no try has seen, and which keys matter there ---- */

static floe_status carry_over(converting *c, const floe_loaded_rows *rows, bool *has_new, floe_error *err) {
    const floe_column_changes *before = &c->txn->columns;
    const floe_bitmap *examined = floe_row_set_of(&before->examined, rows->listing);
    const floe_bitmap *converted = floe_row_set_of(&before->converted, rows->listing);
    for (floe_entry at = {.listing = rows->listing, .row = rows->first}; at.row < rows->end; at.row++) {
        if (!floe_rows_is_live(rows, at.row)) continue;
        *has_new |= !floe_bitmap_contains(examined, at.row);
        FLOE_TRY(floe_row_set_add(&c->examined, &at, err));
        if (floe_bitmap_contains(converted, at.row)) FLOE_TRY(floe_row_set_add(&c->converted, &at, err));
    }
    return FLOE_OK;
}

/* The columns that only one of the two sets has. */
static floe_status find_differing(const floe_typed_columns *a, const floe_typed_columns *b, floe_buf *names,
                                  floe_error *err) {
    for (size_t i = 0; i < floe_typed_count(a); i++) {
        bool known = floe_typed_has(b, &a->fields[i]);
        FLOE_EACH_STRING (name, names) known = known || !strcmp(name, a->fields[i].name);
        if (!known) floe_buf_append(names, a->fields[i].name, strlen(a->fields[i].name) + 1);
    }
    return floe_buf_status(names, err);
}

static void add_file(converting *c, const floe_data_file *file) {
    if (!c->files.count || c->files.files[c->files.count - 1].name != file->name)
        c->files.files[c->files.count++] = *file;
}

static bool may_have_labels(const floe_loaded_rows *rows) {
    const floe_listing_footer *footer = rows->footer;
    const floe_listing_group_place *group = &footer->groups[floe_listing_group_of(footer, rows->first)];
    return footer->typed || group->chunks[FLOE_COLUMN_ATTRIBUTES].nulls < group->end - group->first;
}

static floe_status note_listing(void *context, const floe_loaded_rows *rows, floe_error *err) {
    converting *c = context;
    bool has_new = false;
    if (floe_typed_equal(rows->footer->typed, c->typed)) return FLOE_OK;
    if (may_have_labels(rows)) FLOE_TRY(carry_over(c, rows, &has_new, err));
    if (has_new) add_file(c, rows->file);
    if (rows->first) return FLOE_OK;
    FLOE_TRY(find_differing(rows->footer->typed, c->typed, &c->text, err));
    return find_differing(c->typed, rows->footer->typed, &c->text, err);
}

/* ---- Which of those rows have such a key ---- */

/* Whether one of the keys of `a` that `b` does not have in the same column is among the labels. */
static floe_status has_key(converting *c, const floe_typed_columns *a, const floe_typed_columns *b,
                           floe_view labels, bool *found, floe_error *err) {
    floe_view values[FLOE_MAX_COLUMNS];
    if (*found || !a) return FLOE_OK;
    floe_buf_clear(&c->rest);
    FLOE_TRY(floe_labels_split(a, labels, &c->rest, values, err));
    for (size_t i = 0; !*found && i < a->count; i++)
        *found = values[i].len && !floe_typed_has(b, &a->fields[i]);
    return FLOE_OK;
}

static floe_status note_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    converting *c = context;
    const floe_bitmap *examined = floe_row_set_of(&c->txn->columns.examined, rows->listing);
    for (floe_entry at = {.listing = rows->listing, .row = rows->first}; at.row < rows->end; at.row++) {
        floe_row row;
        bool due = false;
        floe_listing_group_row(rows->group, at.row, &row);
        if (!row.attributes.len || !floe_rows_is_live(rows, at.row) || floe_bitmap_contains(examined, at.row))
            continue;
        FLOE_TRY(has_key(c, c->typed, rows->footer->typed, row.attributes, &due, err));
        FLOE_TRY(has_key(c, rows->footer->typed, c->typed, row.attributes, &due, err));
        if (!due) continue;
        FLOE_TRY(floe_row_set_add(&c->due, &at, err));
        c->done.total_files++;
    }
    return FLOE_OK;
}

/* ---- Writing them ---- */

static floe_status convert_row(converting *c, const floe_row *row, const floe_entry *file, floe_error *err) {
    floe_packer *packer = &c->txn->packer;
    FLOE_TRY(floe_journal_find(&c->changes, row->path, err));
    if (c->changes.at && !floe_packer_is_undone(packer, c->changes.at)) return FLOE_OK;
    /* A column that came with a table was not asked to change the values of other files. */
    if (floe_typed_count(c->txn->columns.wanted))
        FLOE_TRY(
            floe_labels_conform(c->typed, row->attributes, FLOE_CONFORM_EXACT, row->path, &c->rest, err));
    FLOE_TRY(floe_packer_refer(packer, row, file, err));
    return floe_row_set_add(&c->converted, file, err);
}

static floe_status convert_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    converting *c = context;
    const floe_bitmap *due = floe_row_set_of(&c->due, rows->listing);
    size_t count = 0;
    floe_row row;
    if (!floe_array_reserve(c->entries, c->entries_cap, rows->end - rows->first)) return floe_no_memory(err);
    for (uint32_t i = rows->first; i < rows->end; i++) {
        if (!floe_bitmap_contains(due, i)) continue;
        floe_listing_group_row(rows->group, i, &row);
        c->entries[count++] = floe_entry_of_row(&row, rows->listing, i);
    }
    FLOE_TRY(floe_content_place(floe_store_content(c->txn->store), c->entries, count, NULL, err));
    for (const floe_entry *file = c->entries; file < c->entries + count; file++) {
        FLOE_TRY(floe_rows_get(rows, file->row, &row, err));
        row.updated_sequence_number = -1; /* for an engine, the row has changed */
        FLOE_TRY(convert_row(c, &row, file, err));
    }
    c->done.files += count;
    return floe_store_report(c->txn->store, &c->done, err);
}

static floe_status find_due(converting *c, const floe_files *all, floe_error *err) {
    floe_store *store = c->txn->store;
    size_t count = 0;
    FLOE_TRY(floe_files_walk(store, all, (floe_rows_walk){.visit = note_listing, .context = c}, err));
    FLOE_EACH_STRING (name, &c->text) count++;
    const char **names = calloc(count + 1, sizeof(char *)), **next = names;
    if (!names) return floe_no_memory(err);
    FLOE_EACH_STRING (name, &c->text) *next++ = name;
    floe_keys keys = floe_keys_of(names, count);
    floe_status s = floe_files_walk(
        store, &c->files,
        (floe_rows_walk){FLOE_WITH_ATTRIBUTES, .visit = note_rows, .context = c, .keys = &keys}, err);
    free(names);
    return s;
}

static floe_status write_due(converting *c, floe_error *err) {
    floe_packer *packer = &c->txn->packer;
    size_t kept = 0;
    for (size_t i = 0; i < c->files.count; i++) {
        uint64_t id = 0;
        floe_listing_id(c->files.files[i].name, &id);
        if (floe_row_set_of(&c->due, id)) c->files.files[kept++] = c->files.files[i];
    }
    if (!(c->files.count = kept)) return FLOE_OK;
    packer->converts = packer->has_conversions = true;
    floe_status s = floe_files_walk(
        c->txn->store, &c->files, (floe_rows_walk){FLOE_WITH_ALL, .visit = convert_rows, .context = c}, err);
    if (!s) s = floe_packer_finish_listing(packer, err);
    packer->converts = false;
    if (s == FLOE_INVALID)
        s = floe_wrap(err, s, "cannot convert the files of the branch %s", floe_quote(packer->branch));
    return floe_txn_fail_if(c->txn, s);
}

static void swap(floe_row_set *a, floe_row_set *b) {
    floe_row_set kept = *a;
    *a = *b;
    *b = kept;
}

floe_status floe_txn_convert(floe_txn *txn, floe_state *version, floe_error *err) {
    const floe_files *all;
    FLOE_TRY(floe_state_files(txn->store, version, &all, err));
    converting c = {txn, txn->packer.typed, .changes.journal = txn->journal,
                    .files.files = calloc(all->count + 1, sizeof(floe_data_file))};
    floe_status s = c.files.files ? find_due(&c, all, err) : floe_no_memory(err);
    if (!s) s = write_due(&c, err);
    if (!s) {
        swap(&c.converted, &txn->columns.converted);
        swap(&c.examined, &txn->columns.examined);
    }
    floe_row_set_release(&c.converted);
    floe_row_set_release(&c.examined);
    floe_row_set_release(&c.due);
    floe_journal_cursor_release(&c.changes);
    floe_buf_release(&c.rest);
    floe_buf_release(&c.text);
    free(c.files.files);
    free(c.entries);
    return floe_state_explain(txn->store, version, s, err);
}
