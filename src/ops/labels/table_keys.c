/* A record is a letter for the type, the key and a NUL. */
#include "ops/labels/table_keys.h"

#include "iceberg/typed_columns.h"
#include "txn/changes.h"

enum { NO_TYPE = '-', FIRST_TYPE = 'a', FIRST_LIST = 'A' };

static char letter_of(const floe_parquet_field *type) {
    return (char)(type ? (type->list ? FIRST_LIST : FIRST_TYPE) + (int)type->type : NO_TYPE);
}

floe_status floe_table_keys_add(floe_table_keys *keys, floe_view name, const floe_parquet_field *type,
                                floe_error *err) {
    FLOE_EACH_STRING (record, &keys->records) {
        if (!floe_view_equal(floe_view_of(record + 1), name)) continue;
        keys->are_all &= *record == letter_of(type);
        return FLOE_OK;
    }
    floe_buf_byte(&keys->records, (uint8_t)letter_of(type));
    floe_buf_view_append(&keys->records, name);
    floe_buf_byte(&keys->records, 0);
    return floe_buf_status(&keys->records, err);
}

bool floe_table_keys_fit(const floe_table_keys *keys, const floe_txn *txn) {
    const floe_typed_columns *columns = floe_txn_typed(txn);
    FLOE_EACH_STRING (record, &keys->records) {
        const floe_parquet_field *column = floe_typed_find(columns, floe_view_of(record + 1));
        if (column && letter_of(column) != *record) return false;
    }
    return keys->are_all || !floe_typed_count(columns);
}

floe_status floe_table_keys_want(const floe_table_keys *keys, floe_txn *txn, floe_error *err) {
    FLOE_EACH_STRING (record, &keys->records) {
        if (*record == NO_TYPE) continue;
        bool is_list = *record < FIRST_TYPE;
        floe_parquet_type type = (floe_parquet_type)(*record - (is_list ? FIRST_LIST : FIRST_TYPE));
        FLOE_TRY(floe_txn_fail_if(txn, floe_txn_want_column(txn, record + 1, type, is_list, err)));
    }
    return FLOE_OK;
}
