/* Remembers which rows a compaction has copied. */
#include "txn/moves.h"

#include "util/error.h"

void floe_moves_release(floe_moves *moves) {
    for (size_t i = 0; i < moves->left_out.cap; i++) floe_bitmap_free(moves->left_out.slots[i].value);
    floe_map_release(&moves->left_out);
}

floe_status floe_moves_add_pack(floe_moves *moves, uint64_t pack, const floe_bitmap *deleted,
                                floe_error *err) {
    floe_bitmap *copy;
    FLOE_TRY(deleted ? floe_bitmap_copy(deleted, &copy, err) : floe_bitmap_new(&copy, err));
    if (floe_map_put(&moves->left_out, pack, copy)) return FLOE_OK;
    floe_bitmap_free(copy);
    return floe_no_memory(err);
}

/* A restore can bring back a row that was deleted when its pack was read. */
bool floe_moves_took(const floe_moves *moves, const floe_entry *file) {
    const floe_bitmap *left_out = floe_map_get(&moves->left_out, file->pack);
    return left_out && !floe_bitmap_contains(left_out, (int64_t)file->row);
}
