/* Changes the table's typed columns, and keeps a transaction's rows encoded for them.
 *
 * Engines read every branch with the table's current schema. So every live row of every branch's head has
 * each key that has a column in that column, and no other key in any. A listing names its own columns, so
 * floeberg would read it either way.
 *
 * A transaction encodes its rows for the columns that it began with, and for those that it has asked for,
 * which get the next free ids. Each try at the commit works out the columns anew from the version that it is
 * made on:
 *
 *  1. If another writer has changed them or taken the ids, the transaction's rows are written again.
 *  2. If the transaction changes them, the rows of the store that have one of those keys are converted, on
 * its own branch (conversion.c) and on the others (branches.c), all in one metadata file. */
#include "iceberg/new_file.h"
#include "pack/typed_labels.h"
#include "txn/row_writer.h"
#include "txn/txn.h"

#include <floeberg/columns.h>
#include <stdlib.h>

/* Iceberg keeps the last 200 for itself. */
enum { LAST_USABLE_ID = INT32_MAX - 200 };

const floe_typed_columns *floe_txn_typed(const floe_txn *txn) { return txn->packer.typed; }

const floe_typed_columns *floe_txn_wanted_columns(const floe_txn *txn) { return txn->columns.wanted; }

bool floe_txn_sets_columns(const floe_txn *txn) { return txn->columns.set || txn->columns.dropped; }

floe_status floe_txn_check_labels(const floe_txn *txn, floe_view path, floe_view labels, floe_error *err) {
    return floe_labels_check_types(txn->packer.typed, labels, path, err);
}

/* ---- Working out the columns ---- */

static floe_status add_new(floe_typed_columns **columns, floe_parquet_field field, int64_t *last_id,
                           floe_error *err) {
    if (*last_id >= LAST_USABLE_ID - 1)
        return floe_fail(err, FLOE_INVALID, "the table has run out of field ids");
    field.id = (int32_t)*last_id + 1;
    *last_id = field.id + field.list;
    return floe_typed_add(columns, floe_view_of(field.name), field, err);
}

static floe_status lay_over(const floe_column_changes *c, int64_t last_id, floe_typed_columns **columns,
                            floe_error *err) {
    for (size_t i = 0; i < floe_typed_count(c->dropped); i++)
        FLOE_TRY(floe_typed_remove(columns, floe_view_of(c->dropped->fields[i].name), err));
    for (size_t i = 0; i < floe_typed_count(c->set); i++) {
        const floe_parquet_field *field = &c->set->fields[i];
        floe_view key = floe_view_of(field->name);
        const floe_parquet_field *present = floe_typed_find(*columns, key);
        if (present && present->type == field->type && present->list == field->list) continue;
        FLOE_TRY(floe_typed_remove(columns, key, err));
        FLOE_TRY(floe_typed_check_key(*columns, key, err));
        FLOE_TRY(add_new(columns, *field, &last_id, err));
    }
    for (size_t i = 0; i < floe_typed_count(c->wanted); i++) {
        floe_view key = floe_view_of(c->wanted->fields[i].name);
        floe_status s =
            floe_typed_find(*columns, key) ? FLOE_INVALID : floe_typed_check_key(*columns, key, NULL);
        if (s == FLOE_NO_MEMORY) return floe_no_memory(err);
        if (!s) FLOE_TRY(add_new(columns, c->wanted->fields[i], &last_id, err));
    }
    return FLOE_OK;
}

floe_status floe_txn_columns_on(const floe_txn *txn, const floe_metadata *table, floe_typed_columns **out,
                                floe_error *err) {
    *out = floe_typed_retain(table->typed);
    floe_status s = lay_over(
        &txn->columns,
        table->last_column_id > FLOE_LAST_FIELD_ID ? table->last_column_id : FLOE_LAST_FIELD_ID, out, err);
    if (!s && floe_typed_count(*out)) return FLOE_OK;
    floe_typed_release(*out);
    *out = NULL;
    return s;
}

floe_status floe_txn_choose_columns(floe_txn *txn, const floe_metadata *table, floe_error *err) {
    floe_column_changes *c = &txn->columns;
    floe_typed_columns *typed;
    FLOE_TRY(floe_txn_columns_on(txn, table, &typed, err));
    c->changes = !floe_typed_equal(typed, table->typed);
    floe_status s = FLOE_OK;
    if (!floe_typed_equal(typed, txn->packer.typed)) {
        s = floe_txn_inherit_pending(txn, err);
        if (!s) s = floe_txn_fail_if(txn, floe_packer_finish_listing(&txn->packer, err));
        if (!s) floe_txn_use_columns(txn, typed);
    }
    floe_typed_release(typed);
    return s;
}

/* ---- Asking for them ---- */

/* Puts the request in `*requests`, one of the transaction's three sets. A refusal changes nothing. */
static floe_status ask(floe_txn *txn, floe_typed_columns **requests, floe_view key, floe_parquet_field field,
                       floe_error *err) {
    floe_column_changes *c = &txn->columns;
    floe_typed_columns **sets[] = {&c->wanted, &c->set, &c->dropped}, *before[FLOE_COUNT(sets)];
    floe_status s = FLOE_OK;
    for (size_t i = 0; i < FLOE_COUNT(sets); i++) {
        before[i] = floe_typed_retain(*sets[i]);
        if (!s) s = floe_typed_remove(sets[i], key, err);
    }
    if (!s) s = floe_typed_add(requests, key, field, err);
    if (!s) s = floe_txn_choose_columns(txn, txn->began->metadata, err);
    for (size_t i = 0; i < FLOE_COUNT(sets); i++) {
        floe_typed_release(s ? *sets[i] : before[i]);
        if (s) *sets[i] = before[i];
    }
    return s;
}

floe_status floe_txn_want_column(floe_txn *txn, const char *key, floe_parquet_type type, bool list,
                                 floe_error *err) {
    floe_view name = floe_view_of(key);
    if (floe_typed_find(txn->packer.typed, name)) return FLOE_OK;
    floe_status s = floe_typed_check_key(txn->packer.typed, name, NULL);
    if (s) return s == FLOE_INVALID ? FLOE_OK : floe_no_memory(err);
    return ask(txn, &txn->columns.wanted, name, (floe_parquet_field){.type = type, .list = list}, err);
}

floe_status floe_txn_set_column(floe_txn *txn, const char *key, const char *type, floe_error *err) {
    floe_view name = floe_view_of(key);
    floe_parquet_field field = {0};
    FLOE_TRY(floe_txn_check_open(txn, err));
    if (type) {
        FLOE_TRY(floe_typed_check_key(NULL, name, err));
        FLOE_TRY(floe_typed_parse(floe_view_of(type), &field, err));
    } else if (!floe_typed_find(txn->packer.typed, name)) {
        return floe_fail(err, FLOE_NOT_FOUND, "the key %s has no typed column", floe_quote_view(name));
    }
    return ask(txn, type ? &txn->columns.set : &txn->columns.dropped, name, field, err);
}

floe_status floe_txn_set_column_if_absent(floe_txn *txn, const char *key, const char *type, floe_error *err) {
    floe_parquet_field field = {0};
    FLOE_TRY(floe_txn_check_open(txn, err));
    FLOE_TRY(floe_typed_parse(floe_view_of(type), &field, err));
    return floe_txn_want_column(txn, key, field.type, field.list, err);
}

/* ---- The transaction's own rows ---- */

static bool is_stale(const floe_packer *packer, const floe_new_object *listing) {
    return listing && !listing->converts && !floe_typed_equal(listing->typed, packer->typed);
}

static floe_status plan_rows(floe_txn *txn, floe_journal_cursor *changes, floe_row_writer *rows,
                             floe_error *err) {
    FLOE_TRY(floe_journal_seek(changes, floe_view_of(""), err));
    for (const floe_journal_record *change; (change = changes->at);) {
        if (change->file &&
            is_stale(&txn->packer, floe_map_get(&txn->packer.listings.by_id, change->file->listing))) {
            bool known;
            FLOE_TRY(floe_txn_note_origin(txn, change->path, *change->file, &known, err));
            if (!known)
                FLOE_TRY(
                    floe_dependencies_note(&txn->dependencies, change->path, FLOE_DEP_OWN_LABELS, NULL, err));
            FLOE_TRY(floe_row_writer_add(rows, change->path, change->file, NULL, err));
        }
        FLOE_TRY(floe_journal_step(changes, err));
    }
    return FLOE_OK;
}

/* All rows of such a listing go, since one of its field ids may by now be another key's. */
floe_status floe_txn_encode_again(floe_txn *txn, floe_state *head, floe_error *err) {
    const floe_packer *packer = &txn->packer;
    bool any = false;
    for (size_t i = 0; i < packer->listings.count; i++) any |= is_stale(packer, packer->listings.items[i]);
    if (!any || floe_txn_is_dry_run(txn)) return FLOE_OK;
    floe_journal_cursor changes = {.journal = txn->journal};
    floe_row_writer rows = {txn, head, .row_ids = FLOE_ROW_IDS_KEPT};
    floe_status s = plan_rows(txn, &changes, &rows, err);
    floe_journal_cursor_release(&changes);
    if (!s) s = floe_row_writer_run(&rows, err);
    if (!s) s = floe_packer_finish(&txn->packer, err);
    floe_row_writer_release(&rows);
    return floe_txn_fail_if(txn, floe_txn_blame_maintenance(txn, s, err));
}
