/* Makes bitmaps when they get their first member. */
#include "ops/repair/bitmaps.h"

#include "util/bytes.h"
#include "util/error.h"

floe_status floe_set_add(floe_bitmap **set, uint64_t member, floe_error *err) {
    if (!*set) FLOE_TRY(floe_bitmap_new(set, err));
    return floe_bitmap_add(*set, (int64_t)member, err);
}

floe_status floe_set_add_all(floe_bitmap **set, const floe_bitmap *other, floe_error *err) {
    if (!other) return FLOE_OK;
    return *set ? floe_bitmap_union(*set, other, err) : floe_bitmap_copy(other, set, err);
}

static floe_status filter(floe_bitmap **set, const floe_bitmap *other, bool keep_shared, floe_error *err) {
    floe_bitmap *kept = NULL;
    int64_t members[256];
    floe_status s = FLOE_OK;
    size_t count;
    for (uint64_t from = 0; !s && (count = floe_bitmap_list(*set, from, members, FLOE_COUNT(members)));) {
        for (size_t i = 0; !s && i < count; i++)
            if (floe_bitmap_contains(other, members[i]) == keep_shared)
                s = floe_set_add(&kept, (uint64_t)members[i], err);
        from = (uint64_t)members[count - 1] + 1;
    }
    floe_bitmap_free(s ? kept : *set);
    if (!s) *set = kept;
    return s;
}

floe_status floe_set_intersect(floe_bitmap **set, const floe_bitmap *other, floe_error *err) {
    if (!*set) return FLOE_OK;
    /* A listing's later vectors mostly include its earlier ones, which a union shows much sooner. */
    floe_bitmap *both = NULL;
    floe_status s = floe_set_add_all(&both, other, err);
    if (!s) s = floe_set_add_all(&both, *set, err);
    bool is_included = floe_set_count(both) == floe_set_count(other);
    floe_bitmap_free(both);
    return s || is_included ? s : filter(set, other, true, err);
}

floe_status floe_set_subtract(floe_bitmap **set, const floe_bitmap *other, floe_error *err) {
    return other ? filter(set, other, false, err) : FLOE_OK;
}

floe_status floe_set_add_others(floe_bitmap **set, const floe_bitmap *other, uint64_t end, floe_error *err) {
    for (uint64_t member = 0; member < end; member++)
        if (!floe_set_has(other, member)) FLOE_TRY(floe_set_add(set, member, err));
    return FLOE_OK;
}
