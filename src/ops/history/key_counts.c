/* Counts keys in a table, which goes to a sorter whenever it is full. Most stores have few keys, but each
 * file may have its own. */
#include "ops/history/key_counts.h"

#include "util/json.h"

enum { ENTRY_BYTES = 128 /* what the table takes beside a key */ };

static floe_status empty_table(floe_key_counts *counts, floe_error *err) {
    if (!counts->earlier) FLOE_TRY(floe_sorter_new(counts->memory, &counts->earlier, err));
    for (size_t compared = 0; compared < FLOE_COUNT(counts->recent); compared++) {
        const char *key;
        json_t *count;
        json_object_foreach(counts->recent[compared], key, count) {
            uint8_t value[9] = {(uint8_t)compared};
            floe_store_le(value + 1, (uint64_t)json_integer_value(count), 8);
            FLOE_TRY(
                floe_sorter_add(counts->earlier, floe_view_of(key), (floe_view){value, sizeof value}, err));
        }
        json_object_clear(counts->recent[compared]);
    }
    counts->recent_bytes = 0;
    return FLOE_OK;
}

floe_status floe_key_counts_add(floe_key_counts *counts, const floe_attribute_change *change,
                                floe_error *err) {
    json_t **table = &counts->recent[change->compared], *count = json_object_get(*table, change->key);
    if (count) {
        json_integer_set(count, json_integer_value(count) + 1);
        return FLOE_OK;
    }
    if (!*table) *table = json_object();
    if (json_object_set_new_nocheck(*table, change->key, json_integer(1))) return floe_no_memory(err);
    counts->recent_bytes += ENTRY_BYTES + strlen(change->key);
    return counts->recent_bytes > counts->memory ? empty_table(counts, err) : FLOE_OK;
}

floe_status floe_key_counts_visit(floe_key_counts *counts, floe_key_count_visitor visit, void *context,
                                  floe_error *err) {
    floe_buf key = {0};
    const floe_sorted *record = NULL;
    floe_status s = empty_table(counts, err);
    if (!s) s = floe_sorter_rewind(counts->earlier, err);
    if (!s) s = floe_sorter_next(counts->earlier, &record, err);
    while (!s && record && !(s = floe_buf_set(&key, record->key, err))) {
        floe_key_count count = {.key = floe_buf_string(&key)};
        while (!s && record && floe_view_equal(record->key, floe_buf_view(&key))) {
            *(*record->value.data ? &count.changed : &count.not_compared) +=
                floe_load_le(record->value.data + 1, 8);
            s = floe_sorter_next(counts->earlier, &record, err);
        }
        if (!s) s = visit(context, &count, err);
    }
    floe_buf_release(&key);
    return s;
}

void floe_key_counts_release(floe_key_counts *counts) {
    for (size_t i = 0; i < FLOE_COUNT(counts->recent); i++) json_decref(counts->recent[i]);
    floe_sorter_free(counts->earlier);
}
