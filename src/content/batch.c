/* Reads many whole files through the planner.
 *
 * Each file of a page asks for the range of that page. The planner fetches it once and passes those files on
 * in a row, so it is also unpacked once. */
#include "content/batch.h"

#include "io/blob/budget.h"

#include <stdlib.h>

enum { LEAST_PIECE = 64 << 10, USUAL_GAP = 128 << 10 /* read along with each file of a batch */ };

typedef struct {
    floe_content *content;
    const floe_entry *entries;
    size_t count;
    void *const *data;
    floe_range_visitor visit;
    void *context;
    floe_plan_options plan;
    uint64_t memory, piece_bytes;

    floe_map sources;
    floe_wanted *wanted;
    size_t *completes; /* for each range: the entry whose last piece it is, or `count` */
    size_t ranges, wanted_cap, completes_cap, arrived;
    floe_page_reader reader;
    floe_buf file;   /* for one that has no place of its own, and does not lie in what has arrived */
    uint8_t **early; /* copies of the files that have arrived before their turn */
    size_t turn;
    bool failure_is_named;
} batch;

/* ---- Asking ---- */

static floe_status add_range(batch *b, floe_source *source, floe_range range, floe_error *err) {
    if (!floe_array_reserve(b->wanted, b->wanted_cap, floe_max(b->ranges + 1, b->count)) ||
        !floe_array_reserve(b->completes, b->completes_cap, floe_max(b->ranges + 1, b->count)))
        return floe_no_memory(err);
    b->wanted[b->ranges] = (floe_wanted){source, range};
    b->completes[b->ranges++] = b->count;
    return FLOE_OK;
}

static floe_status add_raw(batch *b, floe_source *source, const floe_pack_item *item, uint8_t *data,
                           floe_error *err) {
    for (uint64_t at = 0; at < item->size;) {
        floe_pack_extent piece = floe_pack_item_extent(item, at);
        size_t left = b->piece_bytes ? (size_t)((piece.length - 1) / b->piece_bytes + 1) : 1;
        for (size_t length; left; left--, at += length) {
            length = (size_t)(piece.start + piece.length - at) / left;
            FLOE_TRY(add_range(b, source, (floe_range){piece.offset + (at - piece.start), length, data + at},
                               err));
        }
    }
    return FLOE_OK;
}

/* Such a file asks for no bytes, and is fetched when the planner comes to it. */
static bool is_fetched_apart(const batch *b, const floe_entry *entry) {
    return entry->flags & FLOE_ENTRY_DIVIDED && (!b->data || entry->flags & FLOE_ENTRY_COMPRESSED);
}

static floe_status add_file(batch *b, size_t index, floe_error *err) {
    const floe_entry *entry = &b->entries[index];
    floe_pack_item item = floe_pack_item_of(entry);
    floe_source *source;
    FLOE_TRY(floe_content_check_place(entry, err));
    if (b->data && !b->visit && floe_item_is_in_page(&item) &&
        floe_pages_recall(&b->content->pages, &item, b->data[index]))
        return FLOE_OK;
    FLOE_TRY(floe_content_source(b->content, &b->sources, &item, &source, err));
    if (b->data && item.size && !(item.flags & FLOE_ENTRY_COMPRESSED)) {
        FLOE_TRY(add_raw(b, source, &item, b->data[index], err));
    } else {
        size_t length = is_fetched_apart(b, entry) ? 0 : (size_t)floe_pack_item_stored(&item);
        FLOE_TRY(add_range(b, source, (floe_range){item.offset, length, NULL}, err));
    }
    b->completes[b->ranges - 1] = index;
    return FLOE_OK;
}

/* ---- Arriving ---- */

static floe_status visit_in_turn(batch *b, size_t index, floe_view bytes, floe_error *err) {
    if (index != b->turn) {
        if (!b->early) b->early = calloc(b->count, sizeof *b->early);
        if (!b->early || !(b->early[index] = malloc(bytes.len + 1))) return floe_no_memory(err);
        memcpy(b->early[index], bytes.data, bytes.len);
        return FLOE_OK;
    }
    FLOE_TRY(b->visit(b->context, b->turn++, bytes, err));
    for (; b->early && b->turn < b->count && b->early[b->turn]; b->turn++) {
        bytes = (floe_view){b->early[b->turn], (size_t)b->entries[b->turn].size};
        FLOE_TRY(b->visit(b->context, b->turn, bytes, err));
        free(b->early[b->turn]);
        b->early[b->turn] = NULL;
    }
    return FLOE_OK;
}

/* Turns what has arrived for a file into its checked bytes. */
static floe_status complete(batch *b, size_t index, floe_view *bytes, floe_error *err) {
    const floe_entry *entry = &b->entries[index];
    floe_pack_item item = floe_pack_item_of(entry);
    floe_view stored = *bytes;
    bool apart = is_fetched_apart(b, entry);
    *bytes = floe_view_at(b->data ? b->data[index] : stored.data, (size_t)item.size);
    if (!item.size || (!apart && !floe_item_is_in_page(&item) && floe_item_matches(&item, bytes->data)))
        return FLOE_OK;
    floe_buf_clear(&b->file);
    void *to = b->data ? b->data[index] : floe_buf_extend(&b->file, bytes->len);
    if (!to) return floe_no_memory(err);
    bytes->data = to;
    if (floe_item_is_in_page(&item)) {
        if (floe_page_reader_reuse(&b->reader, &item, to)) return FLOE_OK;
        floe_status s = floe_page_reader_unpack(&b->reader, &item, stored, to, err);
        if (s != FLOE_CORRUPT) return s;
    }
    return floe_content_fetch(b->content, entry, apart ? 0 : FLOE_READ_COLD, to, err);
}

static floe_status pass_on(batch *b, size_t index, floe_view bytes, floe_error *err) {
    if (b->arrived++ % 256 == 0) FLOE_TRY(floe_check_interrupt(b->content->options.env, err));
    if (index == b->count) return FLOE_OK;
    FLOE_TRY(complete(b, index, &bytes, err));
    return b->visit ? visit_in_turn(b, index, bytes, err) : FLOE_OK;
}

static floe_status on_range(void *context, size_t index, floe_view bytes, floe_error *err) {
    batch *b = context;
    floe_status s = pass_on(b, b->completes[index], bytes, err);
    b->failure_is_named = s != FLOE_OK;
    return s;
}

static floe_status fetch_all(batch *b, floe_error *err) {
    for (size_t i = 0; i < b->count; i++) FLOE_TRY(add_file(b, i, err));
    floe_status s = floe_planner_read_within(b->wanted, b->ranges, &b->plan, b->memory, on_range, b, err);
    if (!floe_is_damage(s) || b->failure_is_named) return s;
    return b->count == 1 ? floe_content_failure(s, b->entries->path, err)
                         : floe_wrap(err, FLOE_CORRUPT, "a pack is damaged");
}

static floe_status run(batch *b, floe_error *err) {
    b->reader = floe_pages_take(&b->content->pages);
    if (b->visit) b->reader.cache = NULL; /* it passes through the files once */
    floe_status s = fetch_all(b, err);
    floe_pages_give(&b->content->pages, &b->reader);
    floe_sources_close(&b->sources);
    floe_buf_release(&b->file);
    for (size_t i = 0; b->early && i < b->count; i++) free(b->early[i]);
    free((void *)b->early);
    free(b->completes);
    free(b->wanted);
    return s;
}

floe_status floe_content_read(floe_content *content, const floe_entry *entries, size_t count,
                              void *const *data, floe_range_visitor visit, void *context, floe_error *err) {
    batch b = {
        content, entries, count, data, visit, context, content->options.plan, .memory = FLOE_PLANNER_MEMORY};
    return run(&b, err);
}

/* A long raw file comes in pieces, each straight to its place, since one connection is slow. */
floe_status floe_content_fill_planned(floe_content *content, const floe_entry *entries, size_t count,
                                      void *const *data, uint64_t budget, floe_error *err) {
    batch b = {content, entries, count, data, .plan = content->options.plan};
    if (!budget) budget = FLOE_DEFAULT_BUDGET;
    uint64_t total = count * USUAL_GAP;
    for (size_t i = 0; i < count; i++) total += floe_content_stored(&entries[i]);
    b.plan.merge_cap = floe_content_request_bytes(content, budget, total);
    b.piece_bytes = floe_max(b.plan.merge_cap, LEAST_PIECE);
    b.memory = budget - b.plan.merge_cap;
    return run(&b, err);
}
