/* Brings the facts of one row or item together. */
#include "ops/repair/facts.h"

#include "ops/repair/evidence.h"

enum { KEY_INDEX = 8, KEY_KIND = 12 };

floe_fact_key floe_fact_key_of(uint64_t object, uint32_t index, unsigned kind) {
    floe_fact_key key;
    floe_store_be(key.bytes, object, KEY_INDEX);
    floe_store_be(key.bytes + KEY_INDEX, index, KEY_KIND - KEY_INDEX);
    key.bytes[KEY_KIND] = (uint8_t)kind;
    return key;
}

floe_status floe_facts_add(floe_sorter **facts, floe_fact_key key, floe_view value, floe_error *err) {
    if (!*facts) FLOE_TRY(floe_sorter_new(FLOE_REPAIR_SORT_BYTES, facts, err));
    return floe_sorter_add(*facts, floe_fact_key_view(&key), value, err);
}

floe_status floe_facts_visit(floe_sorter *facts, floe_facts_visitor visit, void *context, floe_error *err) {
    if (!facts) return FLOE_OK;
    floe_buf held[FLOE_FACT_KINDS] = {0};
    const floe_sorted *record = NULL;
    floe_status s = floe_sorter_rewind(facts, err);
    if (!s) s = floe_sorter_next(facts, &record, err);
    while (!s && record) {
        uint8_t key[KEY_KIND];
        floe_view values[FLOE_FACT_KINDS] = {0};
        memcpy(key, record->key.data, sizeof key);
        while (!s && record && !memcmp(key, record->key.data, sizeof key)) {
            uint8_t kind = record->key.data[KEY_KIND];
            s = floe_buf_set(&held[kind], record->value, err);
            values[kind] = floe_buf_view(&held[kind]);
            if (!s) s = floe_sorter_next(facts, &record, err);
        }
        if (!s)
            s = visit(context, floe_load_be(key, KEY_INDEX),
                      (uint32_t)floe_load_be(key + KEY_INDEX, KEY_KIND - KEY_INDEX), values, err);
    }
    for (size_t kind = 0; kind < FLOE_FACT_KINDS; kind++) floe_buf_release(&held[kind]);
    return s;
}
