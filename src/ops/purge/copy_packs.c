/* Streams the named items from packs into new ones. An erased item may share a compressed page with others,
 * so no page is taken over as it is. */
#include "ops/purge/steps.h"

#include "content/content.h"
#include "util/file.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BATCH_ITEMS = 1 << 16,
    BATCH_BYTES = 256 << 20, /* of content, which streams */
    PLACES_BYTES = 8 << 20
};

/* ---- The packs that change ---- */

typedef floe_status (*pack_visitor)(void *context, floe_searched_pack *pack, const floe_pack_suffix *suffix,
                                    floe_error *err);

typedef struct {
    const floe_search *search;
    floe_pack_wanted *wanted;
    pack_visitor visit;
    void *context;
} pack_walk;

static floe_status visit_suffix(void *context, size_t index, const floe_pack_suffix *suffix,
                                floe_error *err) {
    const pack_walk *w = context;
    floe_searched_pack *pack = floe_map_get(&w->search->packs, w->wanted[index].id);
    char name[FLOE_PACK_NAME_SIZE];
    if (floe_pack_suffix_items(suffix) != pack->items)
        return floe_fail(err, FLOE_CORRUPT, "%s is not the pack that its manifest describes",
                         floe_pack_name(pack->id, false, name));
    FLOE_TRY(floe_check_interrupt(floe_store_env(w->search->store), err));
    return w->visit(w->context, pack, suffix, err);
}

static int by_id(const void *a, const void *b) {
    return floe_order(((const floe_pack_wanted *)a)->id, ((const floe_pack_wanted *)b)->id);
}

/* In the order of their ids. */
static floe_status visit_packs(const floe_search *search, bool (*wanted)(const floe_searched_pack *pack),
                               pack_visitor visit, void *context, floe_error *err) {
    pack_walk w = {search, calloc(search->packs.count + 1, sizeof *w.wanted), visit, context};
    size_t count = 0;
    if (!w.wanted) return floe_no_memory(err);
    FLOE_EACH_VALUE (const floe_searched_pack, pack, &search->packs)
        if (wanted(pack)) w.wanted[count++] = (floe_pack_wanted){pack->id, false, pack->items, pack->size};
    qsort(w.wanted, count, sizeof *w.wanted, by_id);
    floe_status s = floe_suffix_cache_visit(&floe_store_content(search->store)->suffix_cache, w.wanted, count,
                                            NULL, visit_suffix, &w, err);
    free(w.wanted);
    return s;
}

static floe_status count_losses(void *context, floe_searched_pack *pack, const floe_pack_suffix *suffix,
                                floe_error *err) {
    floe_pack_losses *losses = context;
    uint64_t all = 0, named = 0;
    (void)err;
    for (uint32_t i = 0; i < pack->items; i++) {
        uint64_t size = floe_pack_suffix_item(suffix, i).size;
        all += size;
        if (floe_bitmap_contains(pack->named, i)) {
            named += size;
        } else if (floe_bitmap_contains(pack->erased, i)) {
            losses->erased_items++;
            losses->erased_bytes += size;
        } else {
            losses->nameless_bytes += size;
        }
    }
    ++*(floe_pack_is_dropped(pack) ? &losses->dropped : &losses->rewritten);
    if (all) losses->bytes_to_write += (uint64_t)((double)pack->size * (double)named / (double)all);
    return FLOE_OK;
}

floe_status floe_pack_losses_count(const floe_search *search, floe_pack_losses *out, floe_error *err) {
    *out = (floe_pack_losses){0};
    return visit_packs(search, floe_pack_changes, count_losses, out, err);
}

/* ---- Where the copied items lie ---- */

typedef struct {
    uint64_t offset, flags;
    uint32_t place[2];
} item_place;

void floe_item_places_release(floe_item_places *places) {
    if (places->spilled) close(places->fd);
    floe_buf_release(&places->newest);
    *places = (floe_item_places){0};
}

static floe_status spill(floe_item_places *places, floe_error *err) {
    if (!places->spilled) FLOE_TRY(floe_scratch_open(&places->fd, err));
    places->spilled += places->newest.len;
    floe_status s = floe_scratch_write(places->fd, floe_buf_view(&places->newest), err);
    floe_buf_clear(&places->newest);
    return s;
}

static floe_status note_places(floe_item_places *places, uint64_t limit, floe_searched_pack *pack,
                               const floe_pack_writer *writer, floe_error *err) {
    if (places->newest.len >= limit) FLOE_TRY(spill(places, err));
    pack->first_place = places->spilled + places->newest.len;
    for (uint64_t i = 0; i < floe_pack_writer_items(writer); i++) {
        floe_pack_item item = floe_pack_writer_item(writer, i);
        item_place place = {item.offset, item.flags, {item.place[0], item.place[1]}};
        floe_buf_append(&places->newest, &place, sizeof place);
    }
    return floe_buf_status(&places->newest, err);
}

floe_status floe_pack_move_entry(const floe_searched_pack *pack, const floe_item_places *places,
                                 floe_entry *entry, floe_error *err) {
    item_place place;
    uint32_t number = floe_pack_renumber(pack, entry->item);
    uint64_t at = pack->first_place + number * sizeof place;
    if (at < places->spilled)
        FLOE_TRY(floe_read_exactly(places->fd, "a temporary file", at, sizeof place, &place, err));
    else
        memcpy(&place, places->newest.data + (at - places->spilled), sizeof place);
    floe_entry_set_item(entry, &(floe_pack_item){pack->replacement.object->id,
                                                 number,
                                                 (uint32_t)place.flags,
                                                 entry->size,
                                                 entry->checksum,
                                                 place.offset,
                                                 {place.place[0], place.place[1]}});
    return FLOE_OK;
}

/* ---- Copying ---- */

typedef struct {
    floe_search *search;
    floe_write_queue *write_queue;
    floe_item_places *places;
    floe_progress done;
    floe_pack_output output;

    /* One batch spans many packs, so that small ones are read side by side. It is in order of pack and item.
     */
    floe_entry *entries;
    size_t count, cap;
    uint64_t bytes;
} copying;

static uint64_t basis_of(const floe_searched_pack *pack) {
    int64_t items[512];
    uint64_t sum = 0, from = 0;
    for (size_t count; (count = floe_bitmap_list(pack->named, from, items, FLOE_COUNT(items)));) {
        sum += floe_hash(floe_view_at(items, count * sizeof *items));
        from = (uint64_t)items[count - 1] + 1;
    }
    return sum;
}

static floe_status finish_pack(copying *c, floe_searched_pack *pack, floe_error *err) {
    uint64_t sort_bytes = floe_store_tuning(c->search->store)->sort_bytes;
    FLOE_TRY(floe_pack_writer_flush(c->output.writer, err));
    FLOE_TRY(note_places(c->places, sort_bytes ? floe_min(sort_bytes, PLACES_BYTES) : PLACES_BYTES, pack,
                         c->output.writer, err));
    pack->replacement.basis = basis_of(pack);
    return floe_pack_output_finish(&c->output, c->write_queue, &pack->replacement.object, err);
}

static floe_status append(void *context, size_t index, floe_view content, floe_error *err) {
    copying *c = context;
    const floe_entry *entry = &c->entries[index];
    floe_searched_pack *pack = floe_map_get(&c->search->packs, entry->pack);
    if (!c->output.writer) {
        const floe_tuning *tuning = floe_store_tuning(c->search->store);
        floe_pack_options options = tuning->pack;
        options.no_compression = pack->is_raw;
        FLOE_TRY(
            floe_pack_output_start(&c->output, c->write_queue, floe_random(&tuning->env), &options, err));
    }
    assert(floe_pack_writer_items(c->output.writer) == floe_pack_renumber(pack, entry->item));
    FLOE_TRY(floe_pack_writer_add(c->output.writer, content, entry->checksum, err));
    if (floe_pack_writer_items(c->output.writer) == floe_rank(pack->replacement.ranks, (uint32_t)pack->items))
        FLOE_TRY(finish_pack(c, pack, err));
    c->done.files++;
    c->done.bytes += content.len;
    return floe_store_report(c->search->store, &c->done, err);
}

static const char no_path[] = "";

static int by_item(const void *left, const void *right) {
    const floe_entry *a = left, *b = right;
    return a->pack != b->pack ? floe_order(a->pack, b->pack) : floe_order(a->item, b->item);
}

static floe_status name_entries(void *context, const floe_loaded_rows *rows, floe_error *err) {
    copying *c = context;
    const floe_searched_listing *listing = floe_map_get(&c->search->listings, rows->listing);
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        FLOE_TRY(floe_rows_get(rows, i, &row, err));
        floe_entry key = {.pack = row.pack, .item = row.item};
        floe_entry *entry = bsearch(&key, c->entries, c->count, sizeof key, by_item);
        if (!entry || entry->path != no_path || floe_bitmap_contains(listing->erased, i)) continue;
        if (!(entry->path = strndup((const char *)row.path.data, row.path.len))) return floe_no_memory(err);
    }
    return FLOE_OK;
}

static bool changes(const floe_searched_listing *listing) { return listing->changes; }

static floe_status ignore(void *context, size_t index, floe_view content, floe_error *err) {
    (void)context, (void)index, (void)content, (void)err;
    return FLOE_OK;
}

/* The user needs the path of a damaged item, to purge that too. So the batch is read again with paths. */
static void name_damaged_file(copying *c, floe_error *err) {
    floe_error named;
    floe_rows_walk walk = {FLOE_WITH_PATH | FLOE_WITH_REFERENCE, .visit = name_entries, .context = c};
    if (!floe_search_visit(c->search, changes, walk, NULL, &named) &&
        floe_content_read(floe_store_content(c->search->store), c->entries, c->count, NULL, ignore, NULL,
                          &named) == FLOE_CORRUPT)
        floe_error_copy(err, &named);
    for (size_t i = 0; i < c->count; i++)
        if (c->entries[i].path != no_path) free((char *)c->entries[i].path);
}

static floe_status flush(copying *c, floe_error *err) {
    if (!c->count) return FLOE_OK;
    floe_status s =
        floe_content_read(floe_store_content(c->search->store), c->entries, c->count, NULL, append, c, err);
    if (s == FLOE_CORRUPT) name_damaged_file(c, err);
    c->count = c->bytes = 0;
    return s;
}

static floe_status queue_items(void *context, floe_searched_pack *pack, const floe_pack_suffix *suffix,
                               floe_error *err) {
    copying *c = context;
    if (!(pack->replacement.ranks = floe_ranks_new(pack->named, pack->items))) return floe_no_memory(err);
    pack->is_raw = true;
    for (uint32_t i = 0; pack->is_raw && i < pack->items; i++)
        pack->is_raw = !(floe_pack_suffix_item(suffix, i).flags & FLOE_ENTRY_COMPRESSED);
    for (uint32_t i = 0; i < pack->items; i++) {
        if (!floe_bitmap_contains(pack->named, i)) continue;
        floe_pack_item item = floe_pack_suffix_item(suffix, i);
        if (!floe_array_reserve(c->entries, c->cap, c->count + 1)) return floe_no_memory(err);
        c->entries[c->count] = (floe_entry){.path = no_path};
        floe_entry_set_item(&c->entries[c->count++], &item);
        c->bytes += item.size;
        if (c->count == BATCH_ITEMS || c->bytes >= BATCH_BYTES) FLOE_TRY(flush(c, err));
    }
    return FLOE_OK;
}

static bool lacks_replacement(const floe_searched_pack *pack) {
    return floe_pack_changes(pack) && !pack->replacement.object && !floe_pack_is_dropped(pack);
}

floe_status floe_packs_copy(floe_search *search, floe_write_queue *write_queue, floe_item_places *places,
                            floe_error *err) {
    copying c = {search, write_queue, .places = places};
    FLOE_EACH_VALUE (floe_searched_pack, pack, &search->packs) {
        if (!floe_pack_changes(pack) || !pack->replacement.object ||
            pack->replacement.basis != basis_of(pack))
            floe_replacement_forget(&pack->replacement);
        if (lacks_replacement(pack)) c.done.total_files += (uint64_t)floe_bitmap_cardinality(pack->named);
    }
    floe_status s = visit_packs(search, lacks_replacement, queue_items, &c, err);
    if (!s) s = flush(&c, err);
    floe_pack_output_drop(&c.output);
    free(c.entries);
    return s;
}
