/* Visits all files of a subset in the order of their rows, so that each row group is read once. */
#include "ops/scan/subset.h"
#include "table/row_queue.h"

#include <stdlib.h>

enum { LIST_STEP = 256 };

typedef struct {
    const floe_subset *subset;
    floe_subset_visitor visit;
    void *context;
    floe_matcher *matcher; /* NULL if all rows pass */
    floe_bitmap *rows;     /* the numbers of those to visit */
    floe_row_ranges wanted;
    floe_runs_cursor slot_of_row;
    floe_subset_file file;
} walk;

/* As floe_bitmap_list, for the pack's members. */
static size_t list_members(const floe_subset_pack *pack, uint64_t from, int64_t out[LIST_STEP]) {
    if (pack->members) return floe_bitmap_list(pack->members, from, out, LIST_STEP);
    size_t count = (size_t)floe_min(pack->slots - from, LIST_STEP);
    for (size_t i = 0; i < count; i++) out[i] = (int64_t)(from + i);
    return count;
}

static floe_status find_rows(walk *w, const floe_subset_pack *pack, floe_which_files which, floe_error *err) {
    const floe_lineup *lineup = w->subset->lineup;
    floe_runs_cursor row_of_slot = {0};
    int64_t numbers[LIST_STEP];
    for (size_t from = 0, count; (count = list_members(pack, from, numbers));) {
        size_t kept = 0;
        from = (size_t)numbers[count - 1] + 1;
        for (size_t i = 0; i < count; i++) {
            uint64_t slot = floe_subset_slot_number(w->subset, pack, (uint32_t)numbers[i]);
            uint64_t row = floe_runs_get(&lineup->rows_by_slot, &row_of_slot, slot);
            if (which == FLOE_ALL_FILES || lineup->listings[floe_row_listing(row)].file->may_have_links)
                numbers[kept++] = (int64_t)row;
        }
        FLOE_TRY(floe_bitmap_add_many(w->rows, numbers, kept, err));
    }
    return floe_check_interrupt(floe_store_env(w->subset->store), err);
}

static floe_status plan_reads(walk *w, floe_error *err) {
    size_t wanted = SIZE_MAX;
    int64_t rows[LIST_STEP];
    for (uint64_t from = 0, count; (count = floe_bitmap_list(w->rows, from, rows, LIST_STEP));)
        for (size_t i = 0; i < count; from = (uint64_t)rows[i++] + 1) {
            uint64_t row = (uint64_t)rows[i];
            const floe_lineup_listing *listing = &w->subset->lineup->listings[floe_row_listing(row)];
            if (w->matcher && floe_row_listing(row) != wanted &&
                !floe_matcher_wants_listing(w->matcher, listing->file)) {
                from = floe_row_number(floe_row_listing(row) + 1, 0);
                break;
            }
            wanted = floe_row_listing(row);
            FLOE_TRY(floe_row_ranges_add(&w->wanted, listing->id, listing->file, floe_row_index(row), err));
        }
    return FLOE_OK;
}

static floe_status visit_row(walk *w, const floe_listing_group *group, uint64_t row, floe_error *err) {
    const floe_lineup *lineup = w->subset->lineup;
    if (w->matcher && !floe_matcher_holds(w->matcher, floe_row_index(row))) return FLOE_OK;
    uint64_t slot = floe_runs_get(&lineup->slots_by_row, &w->slot_of_row, row);
    const floe_stored_pack *pack = &lineup->packs->packs[floe_slot_pack(slot)];
    if (!w->file.pack || w->file.pack->stored != pack)
        w->file.pack = floe_map_get(&w->subset->by_id, pack->id);
    w->file.slot = floe_slot_index(slot);
    floe_listing_group_row(group, floe_row_index(row), &w->file.row);
    return w->visit(w->context, &w->file, err);
}

static floe_status visit_group(void *context, const floe_found_rows *found, floe_error *err) {
    walk *w = context;
    const floe_lineup *lineup = w->subset->lineup;
    const floe_lineup_listing *listing = floe_map_get(&lineup->listings_by_id, found->group->listing);
    uint64_t from = floe_row_number((size_t)(listing - lineup->listings), found->first);
    uint64_t end = from + (found->end - found->first);
    int64_t rows[LIST_STEP];
    FLOE_TRY(floe_check_interrupt(floe_store_env(w->subset->store), err));
    if (w->matcher) floe_matcher_enter(w->matcher, found->footer, found->group);
    for (size_t count; (count = floe_bitmap_list(w->rows, from, rows, LIST_STEP));)
        for (size_t i = 0; i < count; from = (uint64_t)rows[i++] + 1) {
            if ((uint64_t)rows[i] >= end) return FLOE_OK;
            FLOE_TRY(visit_row(w, found->group, (uint64_t)rows[i], err));
        }
    return FLOE_OK;
}

static bool wants_group(void *context, const floe_listing_footer *footer, size_t group) {
    const walk *w = context;
    return !w->matcher || floe_matcher_wants_group(w->matcher, footer, group);
}

static floe_status visit_files(walk w, floe_which_files which, const floe_keys *keys, floe_columns columns,
                               floe_error *err) {
    const floe_subset *subset = w.subset;
    floe_listings_visitor visitor = {columns, .visit = visit_group, &w, .keys = keys, .wants = wants_group};
    if (which == FLOE_POSSIBLE_LINKS && !subset->lineup->may_have_links) return FLOE_OK;
    floe_status s = floe_bitmap_new(&w.rows, err);
    for (size_t i = 0; !s && i < subset->pack_count; i++) s = find_rows(&w, &subset->packs[i], which, err);
    if (!s) s = plan_reads(&w, err);
    if (!s)
        s = floe_listings_visit(floe_store_listings(subset->store), w.wanted.ranges, w.wanted.count, visitor,
                                err);
    floe_bitmap_free(w.rows);
    free(w.wanted.ranges);
    return floe_state_explain(subset->store, subset->state, s, err);
}

floe_status floe_subset_each(floe_subset *subset, floe_which_files which, floe_columns columns,
                             floe_subset_visitor visit, void *context, floe_error *err) {
    return visit_files((walk){subset, visit, .context = context}, which, &floe_light_keys, columns, err);
}

floe_status floe_subset_each_key(floe_subset *subset, const floe_keys *keys, floe_columns columns,
                                 floe_subset_visitor visit, void *context, floe_error *err) {
    return visit_files((walk){subset, visit, .context = context}, FLOE_ALL_FILES, keys, columns, err);
}

floe_status floe_subset_each_match(floe_subset *subset, const floe_expression *e, floe_matcher *matcher,
                                   floe_subset_visitor visit, void *context, floe_error *err) {
    /* The walk needs some column, and a filter such as `true` names none. */
    floe_columns columns = floe_expression_columns(e) ? floe_expression_columns(e) : FLOE_WITH_REFERENCE;
    return visit_files((walk){subset, visit, context, .matcher = matcher}, FLOE_ALL_FILES,
                       floe_matcher_keys(matcher), columns, err);
}
