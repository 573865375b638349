/* Narrows a subset by paths, by a folder, by conditions and by a filter. The first two need only the index.
 */
#include "ops/scan/subset.h"
#include "table/attributes.h"
#include "table/columns.h"
#include "table/finder.h"
#include "util/options.h"

#include <stdlib.h>

enum { MAY_BE_MISSING = 1 }; /* a flag for pick_below */

typedef struct {
    floe_subset *from;
    const floe_subset_filter *filter;
    floe_bitmap **picked; /* for each pack of `from`. NULL where no slot is */
    bool any;
    floe_typed_columns *typed; /* of the version, for conditions */
} picking;

static floe_status pick_slot(picking *p, const floe_subset_pack *pack, uint32_t slot, floe_error *err) {
    floe_bitmap **slots = &p->picked[pack - p->from->packs];
    p->any = true;
    if (!*slots) FLOE_TRY(floe_bitmap_new(slots, err));
    return floe_bitmap_add(*slots, slot, err);
}

static floe_status pick_entry(void *context, const floe_entry *entry, floe_error *err) {
    picking *p = context;
    uint32_t slot;
    const floe_subset_pack *pack = floe_subset_locate(p->from, entry, &slot);
    return pack ? pick_slot(p, pack, slot, err) : FLOE_OK;
}

static floe_status pick_paths(picking *p, floe_error *err) {
    floe_entry *entries = calloc(FLOE_PREFETCH_PATHS, sizeof *entries);
    floe_status s = entries ? FLOE_OK : floe_no_memory(err);
    for (size_t done = 0, count; !s && done < p->filter->path_count; done += count) {
        count = (size_t)floe_min(p->filter->path_count - done, FLOE_PREFETCH_PATHS);
        s = floe_check_interrupt(floe_store_env(p->from->store), err);
        if (!s) s = floe_subset_stat_many(p->from, p->filter->paths + done, count, entries, err);
        for (size_t i = 0; !s && i < count; i++) s = pick_entry(p, &entries[i], err);
    }
    free(entries);
    return s;
}

static floe_status pick_if_it_matches(void *context, const floe_subset_file *file, floe_error *err) {
    picking *p = context;
    bool matches =
        floe_attributes_match(file->row.attributes, p->typed, p->filter->where, p->filter->where_count);
    return matches ? pick_slot(p, file->pack, file->slot, err) : FLOE_OK;
}

static floe_status pick_matches(picking *p, floe_error *err) {
    const char **names = calloc(p->filter->where_count, sizeof(char *));
    if (!names) return floe_no_memory(err);
    for (size_t i = 0; i < p->filter->where_count; i++) names[i] = p->filter->where[i].key;
    floe_keys keys = floe_keys_of(names, p->filter->where_count);
    floe_status s = floe_state_typed(p->from->store, p->from->state, &p->typed, err);
    if (!s) s = floe_subset_each_key(p->from, &keys, FLOE_WITH_ATTRIBUTES, pick_if_it_matches, p, err);
    floe_typed_release(p->typed);
    free(names);
    if (s || p->any) return s;
    return floe_conditions_warn(p->filter->where, p->filter->where_count, p->from->store, p->from->state,
                                err);
}

static floe_status pick_file(void *context, const floe_subset_file *file, floe_error *err) {
    return pick_slot(context, file->pack, file->slot, err);
}

static floe_status pick_by_expression(picking *p, floe_error *err) {
    floe_matcher *matcher;
    FLOE_TRY(floe_matcher_new(p->filter->expression, p->from->state, &matcher, err));
    floe_status s = floe_subset_each_match(p->from, p->filter->expression, matcher, pick_file, p, err);
    if (!s) s = floe_matcher_conclude(matcher, p->from->store, p->from->state, err);
    floe_matcher_free(matcher);
    return s;
}

/* Replaces `*subset` with what `pick` picks of it. */
static floe_status sift(floe_subset **subset, const floe_subset_filter *filter,
                        floe_status (*pick)(picking *p, floe_error *err), floe_error *err) {
    floe_subset *from = *subset, *rest = NULL;
    picking p = {from, filter, .picked = calloc(from->pack_count + 1, sizeof(floe_bitmap *))};
    if (!p.picked) return floe_no_memory(err);
    floe_status s = pick(&p, err);
    if (!s) s = floe_subset_new(from, from->pack_count, &rest, err);
    for (size_t i = 0; i < from->pack_count; i++) {
        if (s)
            floe_bitmap_free(p.picked[i]);
        else if (p.picked[i])
            s = floe_subset_add(rest, &from->packs[i], p.picked[i], err);
    }
    free(p.picked);
    floe_subset_close(from);
    *subset = rest;
    return s;
}

static floe_status pick_below(picking *p, floe_error *err) {
    const floe_subset_filter *f = p->filter;
    floe_finder *finder;
    FLOE_TRY(floe_finder_take(p->from->store, p->from->state, &finder, err));
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < f->path_count; i++) {
        uint64_t count = 0;
        s = floe_finder_look_ahead(finder, f->paths, f->path_count, i, err);
        if (!s) s = floe_finder_each(finder, f->paths[i], true, pick_entry, p, &count, err);
        if (!s && !count && !(f->flags & MAY_BE_MISSING))
            s = floe_fail(err, FLOE_NOT_FOUND, "no such file or folder in the store: %s",
                          floe_quote(f->paths[i]));
    }
    floe_finder_give(finder);
    return s;
}

floe_status floe_subset_keep_below(floe_subset **subset, const char *const *paths, size_t count,
                                   bool may_be_missing, floe_error *err) {
    floe_subset_filter filter = {
        .paths = paths, .path_count = count, .flags = may_be_missing ? MAY_BE_MISSING : 0};
    return sift(subset, &filter, pick_below, err);
}

floe_status floe_subset_narrow(floe_subset *subset, const floe_subset_filter *given, floe_subset **out,
                               floe_error *err) {
    floe_subset_filter filter;
    floe_sized_copy(&filter, given);
    *out = NULL;
    FLOE_TRY(floe_flags_check(filter.flags, FLOE_SUBSET_READABLE | FLOE_SUBSET_NO_FINDER_FILES, err));
    for (size_t i = 0; i < filter.where_count; i++)
        if (!filter.where || !filter.where[i].key || !filter.where[i].value)
            return floe_fail(err, FLOE_INVALID, "condition %zu lacks its key or its value", i);

    floe_subset *rest = floe_subset_retain(subset->ungrouped ? subset->ungrouped : subset);
    floe_status s = filter.paths ? sift(&rest, &filter, pick_paths, err) : FLOE_OK;
    if (!s && filter.folder && *filter.folder)
        s = floe_subset_keep_below(&rest, &filter.folder, 1, true, err);
    if (!s && filter.expression) s = sift(&rest, &filter, pick_by_expression, err);
    if (!s && filter.where_count) s = sift(&rest, &filter, pick_matches, err);
    if (!s && filter.flags & FLOE_SUBSET_NO_FINDER_FILES) s = floe_subset_omit_finder_files(&rest, err);
    if (!s && filter.flags & FLOE_SUBSET_READABLE) s = floe_subset_omit_dangling(&rest, NULL, err);
    return floe_subset_hand_over(rest, s, out);
}

static bool may_match(void *matcher, const floe_data_file *file) {
    return floe_matcher_wants_listing(matcher, file);
}

floe_status floe_subset_select_state(floe_store *store, floe_state *state, const floe_subset_filter *given,
                                     floe_subset **out, floe_error *err) {
    floe_subset_filter filter;
    floe_matcher *matcher = NULL;
    floe_subset *some;
    floe_sized_copy(&filter, given);
    *out = NULL;
    /* A path in a listing that is left out would pass for a missing one. */
    if (filter.expression && !filter.paths)
        FLOE_TRY(floe_matcher_new(filter.expression, state, &matcher, err));
    floe_status s = floe_subset_open_listings(store, state, matcher ? may_match : NULL, matcher, &some, err);
    if (!s) s = floe_subset_narrow(some, &filter, out, err);
    floe_subset_close(some);
    floe_matcher_free(matcher);
    return s;
}

floe_status floe_subset_select(floe_store *store, const floe_subset_filter *filter, floe_subset **out,
                               floe_error *err) {
    floe_state *state = floe_store_state(store);
    floe_status s = floe_subset_select_state(store, state, filter, out, err);
    floe_state_release(state);
    return s;
}
