/* Selects files for an extraction, and sorts them in bounded memory. */
#include "ops/extract/selection.h"

#include "index/value.h"
#include "ops/repair/remainder.h"
#include "ops/scan/subset.h"
#include "table/finder.h"
#include "util/options.h"

#include <stdlib.h>
#include <sys/stat.h>

floe_status floe_extraction_new(floe_store *store, floe_extraction **out, floe_error *err) {
    *out = NULL;
    floe_sorter *sorter;
    FLOE_TRY(floe_sorter_new(floe_store_tuning(store)->sort_bytes, &sorter, err));
    if (!(*out = malloc(sizeof **out))) {
        floe_sorter_free(sorter);
        return floe_no_memory(err);
    }
    **out = (floe_extraction){.store = store, .state = floe_store_state(store), .sorter = sorter};
    return FLOE_OK;
}

void floe_extraction_free(floe_extraction *extraction) {
    if (!extraction) return;
    floe_sorter_free(extraction->sorter);
    floe_subset_close(extraction->limit);
    floe_state_release(extraction->state);
    free(extraction);
}

floe_status floe_extraction_set_flags(floe_extraction *extraction, unsigned flags, floe_error *err) {
    FLOE_TRY(floe_flags_check(flags, FLOE_EXTRACT_SPECIAL_BITS, err));
    extraction->flags = flags;
    return FLOE_OK;
}

floe_status floe_extraction_limit(floe_extraction *extraction, floe_subset *subset, floe_error *err) {
    if (subset->store != extraction->store ||
        floe_state_version(subset->state) != floe_state_version(extraction->state))
        return floe_fail(err, FLOE_INVALID, "the subset is of another store or version than the extraction");
    floe_subset_close(extraction->limit);
    extraction->limit = floe_subset_retain(subset);
    return FLOE_OK;
}

floe_status floe_selection_add(void *context, const floe_entry *entry, floe_error *err) {
    floe_extraction *extraction = context;
    if (extraction->limit && !floe_subset_has(extraction->limit, entry)) return FLOE_OK;
    /* The sorter's record: the file's place in the order, then its entry; and as its value, the path. */
    uint8_t key[FLOE_CONTENT_ORDER_BYTES + FLOE_VALUE_MAX];
    floe_content_order_key(entry, key);
    size_t length = FLOE_CONTENT_ORDER_BYTES + floe_value_encode(entry, key + FLOE_CONTENT_ORDER_BYTES).len;
    return floe_sorter_add(extraction->sorter, floe_view_at(key, length),
                           floe_view_at(entry->path, strlen(entry->path) + 1), err);
}

static floe_status select_paths(floe_extraction *extraction, const char *const *paths, size_t count,
                                floe_error *err) {
    floe_finder *finder;
    FLOE_TRY(floe_finder_take(extraction->store, extraction->state, &finder, err));
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < count; i++) {
        uint64_t files = 0;
        if (floe_store_is_remote(extraction->store) && count > 1)
            s = floe_finder_look_ahead(finder, paths, count, i, err);
        if (!s) s = floe_finder_each(finder, paths[i], true, floe_selection_add, extraction, &files, err);
        if (s || files || !*paths[i]) continue;
        if (extraction->loss.status)
            floe_store_warn(extraction->store, "left out: %s, which is lost or was never there",
                            floe_quote(paths[i]));
        else
            s = floe_finder_missing(finder, paths[i], err);
    }
    floe_finder_give(finder);
    return s;
}

floe_status floe_extraction_select(floe_extraction *extraction, const char *const *paths, size_t count,
                                   floe_error *err) {
    floe_error failure;
    floe_state *remainder;
    floe_status s = select_paths(extraction, paths, count, &failure);
    if (s != FLOE_CORRUPT || extraction->loss.status) return s ? floe_error_copy(err, &failure) : FLOE_OK;
    FLOE_TRY(floe_state_remainder(extraction->store, extraction->state, &remainder, err));
    floe_state_release(extraction->state);
    extraction->state = remainder;
    extraction->loss = failure;
    return select_paths(extraction, paths, count, err);
}

floe_status floe_selection_check_whole(const floe_extraction *extraction, floe_error *err) {
    if (!floe_error_copy(err, &extraction->loss)) return FLOE_OK;
    return floe_wrap(err, FLOE_CORRUPT,
                     "only the files that could still be found were written, and repair may find more");
}

floe_status floe_selection_visit(floe_extraction *extraction,
                                 floe_status (*visit)(void *, const floe_entry *, floe_error *),
                                 void *context, floe_error *err) {
    FLOE_TRY(floe_sorter_rewind(extraction->sorter, err));
    for (floe_entry last = {0};;) {
        const floe_sorted *record;
        FLOE_TRY(floe_sorter_next(extraction->sorter, &record, err));
        if (!record) return FLOE_OK;
        floe_entry entry = {.path = (const char *)record->value.data};
        floe_view encoded = floe_view_from(record->key, FLOE_CONTENT_ORDER_BYTES);
        FLOE_TRY(floe_value_decode(floe_cursor_at(encoded, "the sorted selection", 0), &entry, err));
        if (last.path && entry.listing == last.listing && entry.row == last.row) continue;
        last = entry;
        if (!(extraction->flags & FLOE_EXTRACT_SPECIAL_BITS)) entry.mode &= ~(uint32_t)(S_ISUID | S_ISGID);
        FLOE_TRY(visit(context, &entry, err));
    }
}
