/* Scans: resolve the order a stretch at a time, feed the prefetcher, and hand out small batches. */
#include "content/prefetch.h"
#include "io/blob/budget.h"
#include "ops/scan/order.h"
#include "ops/scan/subset.h"
#include "util/options.h"

#include <stdlib.h>

enum {
    BATCH_ITEMS = 1024,
    BATCH_BYTES = 256 << 10, /* stays in the processor's cache from the copy to its use */
    LEAST_BUDGET = 64 << 10,
    SCATTERED_GAP = 16 << 10,
    LEAST_ROW_BYTES = 48 /* in the cache of row groups */
};

/* The entries of one or more windows. */
typedef struct stretch {
    struct stretch *next;
    floe_batch *items;
    uint64_t index, file; /* of its first item in the order, and of its first file in the prefetcher */
    size_t window_end;    /* the item that ends the window which the prefetcher is being fed */
} stretch;

struct floe_scan {
    floe_subset *subset;
    floe_bitmap *omitted; /* the positions, in the caller's subset, of links that lead to no file */
    floe_order_plan order;
    floe_numbers sorted; /* for a scan by path */
    bool listing, entries_only, fetches_ahead, trims_caches;
    floe_resolver resolver;
    floe_prefetch prefetch;

    stretch *first, *last;
    uint64_t given, resolved, resolved_files;
    uint64_t stretch_bytes, item_bytes; /* of entries: of all stretches, and of one item lately */
    bool stalled;                       /* the next stretch failed to resolve ahead of its time */

    floe_batch batch; /* no items unless it is lent */
    uint64_t batch_file;
    size_t starts[BATCH_ITEMS + 1];
    uint64_t positions[BATCH_ITEMS]; /* only if some are omitted */
    floe_entry *rest;                /* what a read still lacks */
    void **rest_data;
    size_t rest_cap, rest_data_cap;
};

/* In a shuffle, a gap as long as a block would hold one that another window fetches again. */
static uint64_t most_gap(const floe_scan *scan) {
    if (scan->order.kind == FLOE_SCAN_FULL_SHUFFLE) return SCATTERED_GAP;
    if (scan->order.kind != FLOE_SCAN_SHUFFLE) return UINT64_MAX;
    return scan->subset->pack_bytes / scan->subset->items * scan->order.piece_items / 4;
}

/* Whether the scan meets each row group once, and the cache could not keep them for the next scan. */
static bool only_passes(const floe_scan *scan) {
    const floe_lineup *lineup = scan->subset->lineup;
    return scan->order.kind == FLOE_SCAN_IN_ORDER && !scan->subset->ungrouped &&
           floe_runs_count(&lineup->rows_by_slot) <= lineup->row_groups &&
           scan->order.length >
               floe_store_listings(scan->subset->store)->in_memory.capacity / LEAST_ROW_BYTES;
}

static floe_status set_up(floe_scan *scan, const floe_scan_options *options, floe_error *err) {
    FLOE_TRY(floe_flags_check(
        options->flags, FLOE_SCAN_ENTRIES_ONLY | FLOE_SCAN_EVEN | FLOE_SCAN_LISTING | FLOE_SCAN_PATHS_ONLY,
        err));
    if (options->flags & FLOE_SCAN_PATHS_ONLY) scan->resolver.columns = FLOE_WITH_PATH;
    scan->listing = options->flags & (FLOE_SCAN_LISTING | FLOE_SCAN_PATHS_ONLY);
    scan->resolver.follow = !scan->listing;
    /* With scattered rows, each stretch needs every row group. */
    scan->resolver.rows_at_random = scan->subset->lineup->scattered;
    if (!scan->listing) FLOE_TRY(floe_subset_omit_dangling(&scan->subset, &scan->omitted, err));
    floe_subset *subset = scan->subset;
    floe_content *content = floe_store_content(subset->store);
    uint64_t budget = options->memory_budget ? options->memory_budget : content->options.read_ahead_bytes;
    FLOE_TRY(floe_order_plan_init(&scan->order, options, subset->items, subset->bytes, err));
    scan->given = scan->resolved = floe_min(options->skip, scan->order.length);
    if (!floe_scan_remaining(scan)) return FLOE_OK;
    scan->trims_caches = only_passes(scan);
    scan->prefetch = (floe_prefetch){.content = content,
                                     .budget = budget ? floe_max(budget, LEAST_BUDGET) : FLOE_DEFAULT_BUDGET,
                                     .most_gap = most_gap(scan),
                                     .mixed = scan->order.kind == FLOE_SCAN_SHUFFLE};
    scan->entries_only = scan->listing || options->flags & FLOE_SCAN_ENTRIES_ONLY;
    scan->prefetch.local = !scan->entries_only && floe_content_is_local(content, subset->packs->stored->id,
                                                                        subset->lineup->packs->format_1);
    /* From a local disk, only a scan that comes back to pages needs the prefetcher, which unpacks each once.
     */
    scan->fetches_ahead =
        !scan->entries_only && (!scan->prefetch.local || scan->order.kind != FLOE_SCAN_IN_ORDER);
    return scan->order.kind == FLOE_SCAN_BY_PATH ? floe_subset_sort(subset, &scan->sorted, err) : FLOE_OK;
}

floe_status floe_scan_open(floe_subset *subset, const floe_scan_options *options, floe_scan **out,
                           floe_error *err) {
    return floe_scan_open_columns(subset, options, FLOE_WITH_ENTRY, &floe_light_keys, out, err);
}

floe_status floe_scan_open_columns(floe_subset *subset, const floe_scan_options *given, floe_columns columns,
                                   const floe_keys *keys, floe_scan **out, floe_error *err) {
    floe_scan_options options;
    floe_sized_copy(&options, given);
    *out = NULL;
    floe_scan *scan = calloc(1, sizeof *scan);
    if (!scan) return floe_no_memory(err);
    scan->subset = floe_subset_retain(subset);
    scan->resolver.columns = columns;
    scan->resolver.keys = keys;
    floe_status s = set_up(scan, &options, err);
    if (s)
        floe_scan_close(scan);
    else
        *out = scan;
    return s;
}

static void drop_stretch(floe_scan *scan) {
    stretch *old = scan->first;
    if (!(scan->first = old->next)) scan->last = NULL;
    scan->stretch_bytes -= floe_batch_footprint(old->items);
    floe_batch_free(old->items);
    free(old);
}

void floe_scan_close(floe_scan *scan) {
    if (!scan) return;
    floe_prefetch_release(&scan->prefetch);
    while (scan->first) drop_stretch(scan);
    floe_numbers_release(&scan->sorted);
    floe_subset_close(scan->subset);
    floe_bitmap_free(scan->omitted);
    free(scan->rest);
    free(scan->rest_data);
    free(scan);
}

uint64_t floe_scan_remaining(const floe_scan *scan) { return scan->order.length - scan->given; }

/* ---- Looking ahead ---- */

/* Whether row groups or suffixes have proved too many for the store's caches. */
static bool is_thrashing(const floe_scan *scan) {
    return scan->resolver.row_groups_loaded > scan->subset->lineup->row_groups ||
           scan->resolver.suffixes_loaded > scan->subset->pack_count;
}

/* A stretch is one window, or else as long as memory allows, so that each load serves many windows. */
static size_t stretch_length(const floe_scan *scan) {
    uint64_t more = is_thrashing(scan) && scan->item_bytes ? scan->prefetch.budget / 4 / scan->item_bytes : 0;
    uint64_t last = scan->resolved + floe_min(more, scan->order.length - 1 - scan->resolved);
    return (size_t)(floe_order_window_end(&scan->order, last) - scan->resolved);
}

static floe_status add_stretch(floe_scan *scan, floe_error *err) {
    size_t count = stretch_length(scan);
    uint64_t *positions = calloc(count, sizeof *positions);
    stretch *fresh = calloc(1, sizeof *fresh);
    floe_status s = positions && fresh ? FLOE_OK : floe_no_memory(err);
    if (!s) floe_order_positions(&scan->order, scan->resolved, count, positions);
    for (size_t i = 0; !s && scan->sorted.count && i < count; i++)
        positions[i] = floe_numbers_at(&scan->sorted, positions[i]);
    if (!s) s = floe_check_interrupt(floe_store_env(scan->subset->store), err);
    if (!s) s = floe_subset_resolve(scan->subset, positions, count, &scan->resolver, &fresh->items, err);
    free(positions);
    if (s) {
        free(fresh);
        return s;
    }
    if (scan->trims_caches) {
        floe_cache_trim(&floe_store_listings(scan->subset->store)->in_memory);
        floe_cache_trim(&scan->prefetch.content->suffix_cache.in_memory);
    }
    fresh->index = scan->resolved;
    fresh->file = scan->resolved_files;
    *(scan->last ? &scan->last->next : &scan->first) = fresh;
    scan->last = fresh;
    scan->resolved += count;
    scan->resolved_files += fresh->items->files;
    scan->stretch_bytes += floe_batch_footprint(fresh->items);
    scan->item_bytes = floe_batch_footprint(fresh->items) / count;
    scan->stalled = false;
    return FLOE_OK;
}

/* Offers the rest of a window. A group that reached into the next would fetch scraps of its blocks. */
static floe_status feed_window(floe_scan *scan, floe_error *err) {
    stretch *from = scan->first;
    while (scan->prefetch.queued >= from->file + from->items->files) from = from->next;
    size_t file = (size_t)(scan->prefetch.queued - from->file);
    const size_t *starts = from->items->starts;
    while (starts[from->window_end] <= file)
        from->window_end =
            (size_t)(floe_order_window_end(&scan->order, from->index + from->window_end) - from->index);
    return floe_prefetch_add(&scan->prefetch, from->items->entries + file, starts[from->window_end] - file,
                             err);
}

static bool may_resolve_ahead(const floe_scan *scan) {
    return !scan->stalled && scan->resolved < scan->order.length &&
           (scan->first == scan->last || scan->stretch_bytes < scan->prefetch.budget / 4);
}

static floe_status feed(floe_scan *scan, floe_error *err) {
    FLOE_TRY(floe_prefetch_advance(&scan->prefetch, scan->batch_file, err));
    while (floe_prefetch_wants_more(&scan->prefetch)) {
        if (scan->prefetch.queued == scan->resolved_files) {
            if (!may_resolve_ahead(scan)) break;
            /* The items before a damaged listing or pack are still good. Its error comes when it is needed.
             */
            floe_status s = add_stretch(scan, err);
            if ((scan->stalled = floe_is_damage(s))) break;
            if (s) return s;
        }
        FLOE_TRY(feed_window(scan, err));
    }
    return FLOE_OK;
}

/* ---- Batches ---- */

static void lend(floe_scan *scan, size_t most) {
    const floe_batch *all = scan->first->items;
    size_t item = (size_t)(scan->given - scan->first->index), file = all->starts[item], count = 0;
    uint64_t reach =
        scan->fetches_ahead ? floe_prefetch_reach(&scan->prefetch) - scan->batch_file : UINT64_MAX;
    most = (size_t)floe_min(floe_min(most ? most : BATCH_ITEMS, BATCH_ITEMS), all->items - item);
    for (uint64_t bytes = 0; count < most; count++) {
        size_t end = all->starts[item + count + 1];
        for (size_t i = all->starts[item + count]; i < end && !scan->entries_only; i++)
            bytes += all->entries[i].size;
        if (count && (bytes > BATCH_BYTES || end - file > reach)) break;
        scan->starts[count + 1] = end - file;
    }
    scan->batch = (floe_batch){.items = count,
                               .files = scan->starts[count],
                               .positions = all->positions + item,
                               .starts = scan->starts,
                               .entries = all->entries + file,
                               .attributes = all->attributes + file};
    for (size_t i = 0; scan->omitted && i < count; i++)
        scan->positions[i] =
            (uint64_t)floe_bitmap_nth_unset(scan->omitted, (int64_t)all->positions[item + i]);
    if (scan->omitted) scan->batch.positions = scan->positions;
    scan->given += count;
}

floe_status floe_scan_next(floe_scan *scan, size_t most, const floe_batch **out, floe_error *err) {
    *out = NULL;
    scan->batch_file += scan->batch.files;
    scan->batch = (floe_batch){0};
    if (scan->first && scan->given == scan->first->index + scan->first->items->items) drop_stretch(scan);
    if (!floe_scan_remaining(scan)) {
        floe_prefetch_release(&scan->prefetch);
        return FLOE_OK;
    }
    if (!scan->first) FLOE_TRY(add_stretch(scan, err));
    if (scan->fetches_ahead) FLOE_TRY(feed(scan, err));
    lend(scan, most);
    *out = &scan->batch;
    return FLOE_OK;
}

floe_status floe_scan_read(floe_scan *scan, void *const *data, floe_error *err) {
    const floe_batch *batch = &scan->batch;
    floe_prefetch *prefetch = &scan->prefetch;
    size_t left = 0;
    if (scan->listing) return floe_fail(err, FLOE_INVALID, "a scan with FLOE_SCAN_LISTING reads no content");
    if (!batch->items) return floe_fail(err, FLOE_INVALID, "the scan has no batch to read");
    if (!floe_array_reserve(scan->rest, scan->rest_cap, batch->files) ||
        !floe_array_reserve(scan->rest_data, scan->rest_data_cap, batch->files))
        return floe_no_memory(err);
    for (size_t i = 0; i < batch->files; i++) {
        bool done = !data[i];
        if (!done && scan->fetches_ahead)
            FLOE_TRY(
                floe_prefetch_read(prefetch, scan->batch_file + i, &batch->entries[i], data[i], &done, err));
        if (done) continue;
        scan->rest[left] = batch->entries[i];
        scan->rest_data[left++] = data[i];
    }
    floe_status s =
        floe_content_fill(prefetch->content, scan->rest, left, scan->rest_data, prefetch->budget, err);
    return floe_state_explain(scan->subset->store, scan->subset->state, s, err);
}
