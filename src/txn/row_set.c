/* Keeps a set of rows as one bitmap for each listing. */
#include "txn/row_set.h"

#include "util/buf.h"
#include "util/error.h"

void floe_row_set_release(floe_row_set *set) {
    for (size_t i = 0; i < set->by_listing.cap; i++) floe_bitmap_free(set->by_listing.slots[i].value);
    floe_map_release(&set->by_listing);
}

floe_status floe_row_set_put(floe_row_set *set, uint64_t listing, floe_bitmap *rows, floe_error *err) {
    floe_bitmap *earlier = floe_row_set_of(set, listing);
    bool stored = floe_map_put(&set->by_listing, listing, rows);
    floe_bitmap_free(stored ? earlier : rows);
    return stored ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_row_set_add(floe_row_set *set, const floe_entry *file, floe_error *err) {
    floe_bitmap *rows = floe_row_set_of(set, file->listing);
    if (!rows) {
        FLOE_TRY(floe_bitmap_new(&rows, err));
        FLOE_TRY(floe_row_set_put(set, file->listing, rows, err));
    }
    return floe_bitmap_add(rows, file->row, err);
}

bool floe_row_set_contains(const floe_row_set *set, const floe_entry *file) {
    return floe_bitmap_contains(floe_row_set_of(set, file->listing), (int64_t)file->row);
}
