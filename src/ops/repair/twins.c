/* Sorts the offers of each key before its wishes. */
#include "ops/repair/twins.h"

#include "ops/repair/evidence.h"

enum { OFFER, WISH, ORDER_BYTES = 9 };

void floe_twins_release(floe_twins *t) {
    floe_sorter_free(t->sorter);
    floe_bitmap_free(t->wanted);
    floe_buf_release(&t->key);
    floe_buf_release(&t->value);
    *t = (floe_twins){0};
}

static uint64_t bits_of(floe_twin_key key) { return key.checksum >> 36; }

static floe_status add(floe_twins *t, floe_twin_key key, uint8_t role, uint64_t rank, floe_view value,
                       floe_error *err) {
    floe_buf_clear(&t->key);
    floe_buf_be(&t->key, key.checksum, 8);
    floe_buf_be(&t->key, key.size, 8);
    floe_buf_be(&t->key, key.more.len, 2);
    floe_buf_view_append(&t->key, key.more);
    floe_buf_byte(&t->key, role);
    floe_buf_be(&t->key, rank, 8);
    FLOE_TRY(floe_buf_status(&t->key, err));
    return floe_sorter_add(t->sorter, floe_buf_view(&t->key), value, err);
}

floe_status floe_twins_want(floe_twins *t, floe_twin_key key, floe_view who, floe_error *err) {
    if (!t->sorter) FLOE_TRY(floe_sorter_new(FLOE_REPAIR_SORT_BYTES, &t->sorter, err));
    FLOE_TRY(floe_set_add(&t->wanted, bits_of(key), err));
    return add(t, key, WISH, 0, who, err);
}

floe_status floe_twins_offer(floe_twins *t, floe_twin_key key, uint64_t rank, floe_view what,
                             floe_error *err) {
    return floe_set_has(t->wanted, bits_of(key)) ? add(t, key, OFFER, rank, what, err) : FLOE_OK;
}

floe_status floe_twins_join(floe_twins *t, floe_sorter *out, floe_error *err) {
    if (!t->sorter) return FLOE_OK;
    floe_buf_clear(&t->key);
    FLOE_TRY(floe_sorter_rewind(t->sorter, err));
    for (;;) {
        const floe_sorted *record;
        FLOE_TRY(floe_sorter_next(t->sorter, &record, err));
        if (!record) return FLOE_OK;
        floe_view shared = {record->key.data, record->key.len - ORDER_BYTES};
        if (record->key.data[shared.len] == OFFER) {
            FLOE_TRY(floe_buf_set(&t->key, shared, err));
            FLOE_TRY(floe_buf_set(&t->value, record->value, err));
        } else if (floe_view_equal(shared, floe_buf_view(&t->key))) {
            FLOE_TRY(floe_sorter_add(out, record->value, floe_buf_view(&t->value), err));
        }
    }
}
