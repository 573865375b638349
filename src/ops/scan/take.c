/* Turns positions into entries: to slots, to rows, and to the places of their bytes. Each row group and each
 * pack's suffix is needed once, in whatever order the positions come. */
#include "format/dv/bitmap.h"
#include "ops/scan/subset.h"
#include "pack/path.h"
#include "table/links.h"

#include <stdlib.h>
#include <sys/stat.h>

/* Neighbouring rows, of which a row group mostly has several times as many. */
enum { CHAIN_ROWS = 1024 };
/* About what an item takes in a suffix. */
enum { ITEM_BYTES = 64 };

/* The arrays of the batch follow it. */
typedef struct {
    floe_batch batch;
    size_t bytes;
    floe_buf text; /* for each file: its path, a NUL, and if it has any its attributes and a NUL */
    _Alignas(floe_entry) uint8_t arrays[];
} taken;

/* The files of the batch that lie in one span of CHAIN_ROWS, as a chain through `links`. */
typedef struct {
    uint64_t least, most; /* of the numbers of their rows */
    size_t first, last;
} chain;

/* Loads suffixes while the rows are being read, which saves a round trip. */
typedef struct {
    floe_task task; /* first, so that it finds the rest */
    floe_suffix_cache *cache;
    floe_suffix_options options;
    floe_pack_wanted *packs;
    size_t count, cap;
    uint64_t room; /* for items, in the cache */
} early_load;

typedef struct {
    floe_subset *subset;
    floe_resolver *resolver;
    taken *out;
    floe_entry *entries;
    const char **attributes;
    size_t *links; /* for each file: the next of its chain */
    size_t *texts; /* for each file: where its text starts */
    size_t files;
    chain *chains, *current;
    floe_map by_span;
    early_load early;

    /* Of the latest file. */
    floe_subset_pack *pack;
    uint64_t position;
    int64_t slot;
    floe_runs_cursor row_of_slot;
} taking;

/* ---- From positions to rows ---- */

static floe_subset_pack *pack_at(const floe_subset *subset, uint64_t position) {
    size_t low = 0;
    for (size_t high = subset->pack_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(subset->packs[middle].first <= position ? &low : &high) = middle;
    }
    return &subset->packs[low];
}

static floe_pack_wanted wanted_of(const floe_subset *subset, const floe_stored_pack *pack) {
    return (floe_pack_wanted){.id = pack->id,
                              .format_1 = subset->lineup->packs->format_1,
                              .items = pack->items,
                              .file_size = pack->size};
}

static floe_status enter_pack(taking *t, floe_subset_pack *pack, floe_error *err) {
    early_load *early = &t->early;
    t->pack = pack;
    if (pack->stored->items > early->room || pack->met) return FLOE_OK;
    if (!floe_array_reserve(early->packs, early->cap, early->count + 1)) return floe_no_memory(err);
    early->packs[early->count++] = wanted_of(t->subset, pack->stored);
    early->room -= pack->stored->items;
    pack->met = true;
    return FLOE_OK;
}

static floe_status enter_chain(taking *t, uint64_t row, floe_error *err) {
    if (t->current && t->current->least / CHAIN_ROWS == row / CHAIN_ROWS) return FLOE_OK;
    if ((t->current = floe_map_get(&t->by_span, row / CHAIN_ROWS))) return FLOE_OK;
    t->current = &t->chains[t->by_span.count];
    *t->current = (chain){row, row, t->files, t->files};
    return floe_map_put(&t->by_span, row / CHAIN_ROWS, t->current) ? FLOE_OK : floe_no_memory(err);
}

static floe_status add_file(taking *t, uint64_t position, floe_error *err) {
    bool same_pack = t->pack && position - t->pack->first < t->pack->count;
    if (!same_pack) FLOE_TRY(enter_pack(t, pack_at(t->subset, position), err));
    const floe_subset_pack *pack = t->pack;
    if (!pack->members)
        t->slot = (int64_t)(position - pack->first);
    else if (same_pack && position == t->position + 1)
        floe_bitmap_list(pack->members, (uint64_t)t->slot + 1, &t->slot, 1);
    else
        t->slot = floe_bitmap_nth_set(pack->members, (uint32_t)(position - pack->first));
    t->position = position;
    uint64_t row = floe_runs_get(&t->subset->lineup->rows_by_slot, &t->row_of_slot,
                                 floe_subset_slot_number(t->subset, pack, (uint32_t)t->slot));
    FLOE_TRY(enter_chain(t, row, err));
    t->entries[t->files].row = floe_row_index(row);
    t->links[t->current->last] = t->files;
    t->current->last = t->files++;
    t->current->least = floe_min(t->current->least, row);
    t->current->most = floe_max(t->current->most, row);
    return FLOE_OK;
}

/* Where the item's files are listed in a grouped subset. In another, they are their own positions. */
static uint64_t files_of(const floe_subset *subset, uint64_t item, uint64_t *end) {
    *end = subset->ungrouped ? floe_numbers_at(&subset->sample_starts, item + 1) : item + 1;
    return subset->ungrouped ? floe_min(floe_numbers_at(&subset->sample_starts, item), *end) : item;
}

static floe_status allocate(taking *t, const uint64_t *positions, size_t count, floe_error *err) {
    size_t files = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t end;
        if (positions[i] >= t->subset->items)
            return floe_fail(err, FLOE_INVALID, "there is no position %" PRIu64 " among %" PRIu64 " %s",
                             positions[i], t->subset->items, t->subset->ungrouped ? "samples" : "files");
        uint64_t start = files_of(t->subset, positions[i], &end);
        files += (size_t)(end - start);
    }
    size_t chains = (size_t)floe_min(files, t->subset->lineup->rows / CHAIN_ROWS +
                                                t->subset->lineup->listings_by_id.count);
    size_t bytes = sizeof(taken) + files * (sizeof(floe_entry) + sizeof(char *)) +
                   (count + 1) * (sizeof(uint64_t) + sizeof(size_t));
    if (files > SIZE_MAX / 256 || !(t->out = malloc(bytes))) return floe_no_memory(err);
    *t->out = (taken){{.items = count, .files = files}, .bytes = bytes};
    t->links = calloc(2 * files + 1, sizeof *t->links);
    t->chains = calloc(chains + 1, sizeof *t->chains);
    if (!t->links || !t->chains) return floe_no_memory(err);
    t->texts = t->links + files;
    return FLOE_OK;
}

static floe_status locate(taking *t, const uint64_t *positions, floe_error *err) {
    const floe_subset *subset = t->subset;
    floe_batch *batch = &t->out->batch;
    batch->entries = t->entries = (floe_entry *)t->out->arrays;
    uint64_t *copies = (uint64_t *)(t->entries + batch->files);
    size_t *starts = (size_t *)(copies + batch->items);
    batch->attributes = t->attributes = (const char **)(starts + batch->items + 1);
    batch->positions = copies;
    batch->starts = starts;
    for (size_t i = 0; i < batch->items; i++) {
        copies[i] = positions[i];
        starts[i] = t->files;
        for (uint64_t end, at = files_of(subset, positions[i], &end); at < end && t->files < batch->files;
             at++)
            FLOE_TRY(add_file(t, subset->ungrouped ? floe_numbers_at(&subset->sample_files, at) : at, err));
    }
    starts[batch->items] = t->files;
    return FLOE_OK;
}

/* ---- From rows to entries ---- */

static floe_status copy_row(taking *t, size_t file, const floe_found_rows *found, floe_error *err) {
    floe_buf *text = &t->out->text;
    floe_entry *entry = &t->entries[file];
    floe_row row;
    floe_listing_group_row(found->group, entry->row, &row);
    if (t->resolver->columns & FLOE_WITH_PATH && floe_path_check(row.path, err))
        return floe_wrap(err, FLOE_CORRUPT, "row %" PRIu32 " of %s is damaged", entry->row,
                         found->footer->file.name);
    *entry = floe_entry_of_row(&row, found->group->listing, entry->row);
    if (found->group->lacks_heavy) entry->flags |= FLOE_ENTRY_MORE_ATTRIBUTES;
    t->texts[file] = text->len;
    floe_buf_view_append(text, row.path);
    floe_buf_byte(text, 0);
    if (row.attributes.len) {
        floe_buf_view_append(text, row.attributes);
        floe_buf_byte(text, 0);
    }
    return FLOE_OK;
}

static floe_status copy_chain(void *context, const floe_found_rows *found, floe_error *err) {
    taking *t = context;
    const chain *c = &t->chains[found->index];
    for (size_t file = c->first;; file = t->links[file]) {
        uint32_t row = t->entries[file].row;
        if (row >= found->first && row < found->end) FLOE_TRY(copy_row(t, file, found, err));
        if (file == c->last) return floe_buf_status(&t->out->text, err);
    }
}

static int by_row(const void *left, const void *right) {
    return floe_order(((const chain *)left)->least, ((const chain *)right)->least);
}

static floe_status read_keys(taking *t, const floe_keys *keys, floe_error *err) {
    floe_resolver *r = t->resolver;
    size_t count = t->by_span.count;
    floe_wanted_rows *wanted = calloc(count + 1, sizeof *wanted);
    if (!wanted) return floe_no_memory(err);
    qsort(t->chains, count, sizeof *t->chains, by_row);
    for (size_t i = 0; i < count; i++) {
        const chain *c = &t->chains[i];
        const floe_lineup_listing *listing = &t->subset->lineup->listings[floe_row_listing(c->least)];
        wanted[i] = (floe_wanted_rows){listing->id, floe_row_index(c->least), floe_row_index(c->most) + 1,
                                       listing->file->rows, listing->file->size};
    }
    floe_listings_visitor visitor = {r->columns,
                                     r->rows_at_random ? FLOE_ROWS_AT_RANDOM : FLOE_ROWS_IN_ORDER,
                                     .visit = copy_chain,
                                     t,
                                     &r->row_groups_loaded,
                                     keys};
    floe_status s = floe_listings_visit(floe_store_listings(t->subset->store), wanted, count, visitor, err);
    free(wanted);
    return s;
}

/* A link that is followed gets the row of its file, so its own heavy columns could not be fetched later. */
static floe_status read_rows(taking *t, floe_error *err) {
    FLOE_TRY(read_keys(t, t->resolver->keys, err));
    for (const floe_entry *e = t->entries; t->resolver->follow && e < t->entries + t->files; e++) {
        if (!(e->flags & FLOE_ENTRY_MORE_ATTRIBUTES) || !S_ISLNK(e->mode)) continue;
        floe_buf_clear(&t->out->text);
        return read_keys(t, NULL, err);
    }
    return FLOE_OK;
}

/* Comes last, since the text moves while it grows. */
static void point_at_text(taking *t) {
    for (size_t i = 0; i < t->files; i++) {
        const char *path = t->entries[i].path = (const char *)t->out->text.data + t->texts[i];
        t->attributes[i] = t->entries[i].flags & FLOE_ENTRY_HAS_ATTRIBUTES ? path + strlen(path) + 1 : "{}";
    }
}

/* ---- The places of their bytes ---- */

static void describe_pack(void *subset, floe_pack_wanted *pack) {
    const floe_subset_pack *known = floe_map_get(&((const floe_subset *)subset)->by_id, pack->id);
    if (known) *pack = wanted_of(subset, known->stored);
}

static floe_status pass_over(void *context, size_t index, const floe_pack_suffix *suffix, floe_error *err) {
    (void)context, (void)index, (void)suffix, (void)err;
    return FLOE_OK;
}

static floe_status load_early(floe_task *task, floe_error *err) {
    const early_load *load = (early_load *)task;
    return floe_suffix_cache_visit(load->cache, load->packs, load->count, &load->options, pass_over, NULL,
                                   err);
}

static floe_status read_rows_and_suffixes(taking *t, floe_error *err) {
    floe_pool *pool;
    floe_task *task = &t->early.task;
    if (!t->early.count) return read_rows(t, err);
    FLOE_TRY(floe_store_pool(t->subset->store, 1, &pool, err));
    floe_pool_submit(pool, task);
    floe_status s = read_rows(t, err);
    if (s)
        floe_pool_cancel(pool, task);
    else
        s = floe_pool_wait(pool, task, err);
    floe_pool_free(pool);
    return s;
}

static floe_status follow_links(const taking *t, floe_error *err) {
    size_t first = 0;
    while (first < t->files && !S_ISLNK(t->entries[first].mode)) first++;
    if (first == t->files) return FLOE_OK;
    floe_finder *finder;
    FLOE_TRY(floe_finder_take(t->subset->store, t->subset->state, &finder, err));
    floe_status s = floe_links_follow(finder, t->entries + first, t->files - first, false, err);
    floe_finder_give(finder);
    return s;
}

floe_status floe_subset_resolve(floe_subset *subset, const uint64_t *positions, size_t count,
                                floe_resolver *resolver, floe_batch **out, floe_error *err) {
    floe_content *content = floe_store_content(subset->store);
    /* A row of format 1 has its place. */
    bool needs_places = resolver->columns & FLOE_WITH_REFERENCE && !subset->lineup->packs->format_1;
    floe_suffix_options options = {resolver->packs_at_random, &resolver->suffixes_loaded, subset,
                                   .describe = describe_pack};
    taking t = {subset, resolver, .early = {{.run = load_early}, &content->suffix_cache, .options = options}};
    if (needs_places && floe_store_is_remote(subset->store))
        t.early.room = content->options.suffix_bytes / ITEM_BYTES;
    floe_status s = allocate(&t, positions, count, err);
    if (!s) s = locate(&t, positions, err);
    if (!s) s = read_rows_and_suffixes(&t, err);
    if (!s) point_at_text(&t);
    if (!s && needs_places) s = floe_content_place(content, t.entries, t.files, &options, err);
    s = floe_state_explain(subset->store, subset->state, s, err);
    if (!s && resolver->follow) s = follow_links(&t, err);
    if (s) floe_batch_free((floe_batch *)t.out);
    *out = s ? NULL : &t.out->batch;
    floe_map_release(&t.by_span);
    free(t.links);
    free(t.chains);
    free(t.early.packs);
    return s;
}

floe_status floe_subset_take(floe_subset *subset, const uint64_t *positions, size_t count, floe_batch **out,
                             floe_error *err) {
    floe_resolver resolver = {FLOE_WITH_ENTRY, .follow = true, .rows_at_random = true,
                              .packs_at_random = true, .keys = &floe_light_keys};
    return floe_subset_resolve(subset, positions, count, &resolver, out, err);
}

size_t floe_batch_footprint(const floe_batch *batch) {
    const taken *whole = (const taken *)batch;
    return whole->bytes + whole->text.cap;
}

void floe_batch_free(floe_batch *batch) {
    if (batch) floe_buf_release(&((taken *)batch)->text);
    free(batch);
}
