/* A column turns "0.50" into 0.5 on every branch, and dropping it does not turn that back. Only a base keeps
 * the old spelling. The table's schemas tell which conversions there have been, though not when. */
#include "ops/merge/past_columns.h"

#include "iceberg/schema.h"
#include "pack/typed_labels.h"
#include "util/json.h"
#include "util/json_scan.h"

#include <stdlib.h>

void floe_past_columns_release(floe_past_columns *past) {
    for (size_t i = 0; i < past->count; i++) floe_typed_release(past->sets[i]);
    free((void *)past->sets);
    floe_buf_release(&past->text);
}

static floe_status load(floe_past_columns *past, floe_error *err) {
    size_t schemas = floe_schema_count(past->table);
    if (!(past->sets = calloc(schemas + 1, sizeof(floe_typed_columns *)))) return floe_no_memory(err);
    for (size_t i = 0; i < schemas; i++) {
        FLOE_TRY(floe_schema_typed_at(past->table, i, &past->sets[past->count], err));
        past->count += past->sets[past->count] != NULL;
    }
    return FLOE_OK;
}

floe_status floe_past_columns_explain(floe_past_columns *past, floe_view key, floe_view before,
                                      floe_view after, bool *out, floe_error *err) {
    *out = false;
    if (!before.len || !after.len) return FLOE_OK;
    if (!past->sets) FLOE_TRY(load(past, err));
    for (size_t i = 0; !*out && i < past->count; i++) {
        floe_json_member converted;
        floe_buf_clear(&past->text);
        floe_buf_json_member(&past->text, key, before);
        floe_buf_byte(&past->text, '}');
        FLOE_TRY(floe_buf_status(&past->text, err));
        FLOE_TRY(floe_labels_conform_in(past->sets[i], &past->text, FLOE_CONFORM_LENIENT, key, err));
        FLOE_TRY(floe_labels_conform_in(past->table->typed, &past->text, FLOE_CONFORM_LENIENT, key, err));
        floe_view labels = floe_buf_view(&past->text);
        *out = floe_json_next_member(&labels, &converted) && floe_view_equal(converted.value, after);
    }
    return FLOE_OK;
}
