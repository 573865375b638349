/* Finds the listings and packs of all versions, and searches the listings for the selected rows. */
#include "ops/purge/search.h"

#include "iceberg/location.h"
#include "iceberg/reach.h"
#include "table/packs.h"
#include "util/hash.h"

#include <stdlib.h>

floe_status floe_suspects_add(floe_suspects *list, const floe_row *row, uint64_t listing, uint32_t index,
                              floe_followed_file *file, floe_error *err) {
    floe_entry entry = floe_entry_of_row(row, listing, index);
    if (!floe_array_reserve(list->rows, list->cap, list->count + 1) ||
        !(entry.path = strndup((const char *)row->path.data, row->path.len)))
        return floe_no_memory(err);
    list->rows[list->count++] = (floe_suspect){entry, file, row->updated_sequence_number};
    return FLOE_OK;
}

void floe_suspects_release(floe_suspects *list) {
    for (size_t i = 0; i < list->count; i++) free((char *)list->rows[i].entry.path);
    free(list->rows);
    *list = (floe_suspects){0};
}

void floe_replacement_forget(floe_replacement *replacement) {
    floe_new_object_free(replacement->object);
    free(replacement->ranks);
    *replacement = (floe_replacement){0};
}

void floe_search_release(floe_search *search) {
    FLOE_EACH_VALUE (floe_searched_listing, listing, &search->listings) {
        floe_replacement_forget(&listing->replacement);
        floe_bitmap_free(listing->erased);
        free((void *)listing->packs);
    }
    FLOE_EACH_VALUE (floe_searched_pack, pack, &search->packs) {
        floe_replacement_forget(&pack->replacement);
        floe_bitmap_free(pack->named);
        floe_bitmap_free(pack->erased);
    }
    floe_map_release_all(&search->listings);
    floe_map_release_all(&search->packs);
    floe_map_release(&search->cleared);
    floe_suspects_release(&search->moved);
    floe_suspects_release(&search->alike);
}

floe_searched_listing *floe_search_changing_listing(const floe_search *search, uint64_t id) {
    floe_searched_listing *listing = floe_map_get(&search->listings, id);
    return listing && listing->changes ? listing : NULL;
}

/* ---- Finding the listings and the packs ---- */

typedef struct {
    floe_search *search;
    const char *location;
    floe_map entered; /* by the hash of the path */
    floe_buf path;
} manifest_walk;

static floe_status enter_once(void *context, floe_view path, bool *enter, floe_error *err) {
    manifest_walk *w = context;
    *enter = !floe_map_get(&w->entered, floe_hash(path));
    return floe_map_put(&w->entered, floe_hash(path), w) ? FLOE_OK : floe_no_memory(err);
}

static floe_status note_listing(void *context, floe_view path, const floe_data_file *file, floe_error *err) {
    manifest_walk *w = context;
    floe_map *listings = &w->search->listings;
    uint64_t id;
    const char *name;
    FLOE_TRY(floe_buf_set(&w->path, path, err));
    FLOE_TRY(floe_location_name(w->location, floe_buf_string(&w->path), &name, err));
    if (!floe_listing_id(name, &id))
        return floe_fail(
            err, FLOE_UNSUPPORTED,
            "another engine wrote %s, which purge cannot search: restore a version from before it "
            "did, and expire those that hold it with gc",
            floe_quote_view(path));
    floe_searched_listing *listing = floe_map_get(listings, id);
    if (!listing) {
        if (!(listing = floe_map_put_new(listings, id, sizeof *listing))) return floe_no_memory(err);
        listing->id = id;
        listing->file = *file;
        listing->file.name = floe_listing_name(id, listing->name);
    }
    listing->held = true;
    return FLOE_OK;
}

floe_status floe_search_find_listings(floe_search *search, const floe_metadata *metadata, floe_error *err) {
    FLOE_EACH_VALUE (floe_searched_listing, listing, &search->listings)
        listing->held = listing->changes = false;
    manifest_walk w = {search, .location = metadata->location};
    floe_reach reach = {
        floe_store_tiered(search->store), metadata, floe_store_env(search->store), enter_once, &w,
        .visit_file = note_listing};
    floe_status s = floe_reach_snapshots(&reach, NULL, metadata->snapshot_count, err);
    floe_map_release(&w.entered);
    floe_buf_release(&w.path);
    return s;
}

/* NULL without memory. A deleted row may refer to a pack that is not held. */
static floe_searched_pack *pack_of(floe_search *search, uint64_t id) {
    floe_searched_pack *pack = floe_map_get(&search->packs, id);
    if (!pack && (pack = floe_map_put_new(&search->packs, id, sizeof *pack))) pack->id = id;
    return pack;
}

static floe_status find_packs(floe_search *search, floe_state *head, floe_error *err) {
    const floe_packs *stored;
    FLOE_TRY(floe_state_packs(search->store, head, &stored, err));
    FLOE_EACH_VALUE (floe_searched_pack, pack, &search->packs) pack->held = false;
    for (size_t i = 0; i < stored->count; i++) {
        floe_searched_pack *pack = pack_of(search, stored->packs[i].id);
        if (!pack) return floe_no_memory(err);
        pack->held = true;
        pack->items = stored->packs[i].items;
        pack->size = stored->packs[i].size;
    }
    return FLOE_OK;
}

/* ---- What becomes of a row ---- */

static floe_status add_position(floe_bitmap **bitmap, uint32_t position, floe_error *err) {
    if (!*bitmap) FLOE_TRY(floe_bitmap_new(bitmap, err));
    return floe_bitmap_add(*bitmap, position, err);
}

static floe_status erase_row(floe_searched_listing *listing, uint32_t row, floe_searched_pack *pack,
                             uint32_t item, floe_error *err) {
    FLOE_TRY(add_position(&pack->erased, item, err));
    return add_position(&listing->erased, row, err);
}

static floe_status keep_row(floe_searched_listing *listing, floe_view path, floe_searched_pack *pack,
                            uint32_t item, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    if (pack->held && item >= pack->items)
        return floe_fail(
            err, FLOE_CORRUPT, "the row of %s in %s refers to item %" PRIu32 " of %s, which has %" PRIu64,
            floe_quote_view(path), listing->name, item, floe_pack_name(pack->id, false, name), pack->items);
    if (pack->last_listing != listing->id || !listing->pack_count) {
        if (!floe_array_reserve(listing->packs, listing->pack_cap, listing->pack_count + 1))
            return floe_no_memory(err);
        listing->packs[listing->pack_count++] = pack;
        pack->last_listing = listing->id;
    }
    return add_position(&pack->named, item, err);
}

floe_status floe_search_erase(floe_search *search, const floe_entry *suspect, floe_error *err) {
    FLOE_TRY(floe_selection_note_loss(search->selection, floe_view_of(suspect->path), err));
    return erase_row(floe_map_get(&search->listings, suspect->listing), suspect->row,
                     floe_map_get(&search->packs, suspect->pack), suspect->item, err);
}

floe_status floe_search_keep(floe_search *search, const floe_entry *suspect, floe_error *err) {
    return keep_row(floe_map_get(&search->listings, suspect->listing), floe_view_of(suspect->path),
                    floe_map_get(&search->packs, suspect->pack), suspect->item, err);
}

floe_status floe_search_take_copy(floe_search *search, const floe_entry *suspect, const floe_name *original,
                                  floe_error *err) {
    FLOE_TRY(floe_selection_add_copy(search->selection, floe_view_of(suspect->path), original, err));
    return search->selection->options.copies == FLOE_COPIES_ERASE ? floe_search_erase(search, suspect, err)
                                                                  : floe_search_keep(search, suspect, err);
}

/* ---- Searching the listings ---- */

static int by_name(const void *a, const void *b) {
    return strcmp(((const floe_data_file *)a)->name, ((const floe_data_file *)b)->name);
}

floe_status floe_search_visit(floe_search *search, bool (*wanted)(const floe_searched_listing *listing),
                              floe_rows_walk walk, floe_progress *totals, floe_error *err) {
    floe_files files = {.files = calloc(search->listings.count + 1, sizeof(floe_data_file))};
    if (!files.files) return floe_no_memory(err);
    FLOE_EACH_VALUE (const floe_searched_listing, listing, &search->listings) {
        if (!listing->held || (wanted && !wanted(listing))) continue;
        files.files[files.count++] = listing->file;
        if (totals) totals->total_files += listing->file.rows;
    }
    qsort(files.files, files.count, sizeof(floe_data_file), by_name);
    walk.backend = floe_store_tiered(search->store);
    floe_status s = floe_files_walk(search->store, &files, walk, err);
    free(files.files);
    return s;
}

typedef struct {
    floe_search *search;
    floe_progress done;
} pass;

static floe_status search_row(floe_search *search, floe_searched_listing *listing, uint32_t index,
                              const floe_row *row, floe_error *err) {
    floe_followed_file *file;
    floe_searched_pack *pack = pack_of(search, row->pack);
    bool erased = floe_bitmap_contains(listing->erased, index);
    if (!pack) return floe_no_memory(err);
    FLOE_TRY(floe_selection_note(search->selection, row, pack->held, &erased, &file, err));
    if (erased) return erase_row(listing, index, pack, row->item, err);
    if (file || floe_selection_suspects(search->selection, row))
        return floe_suspects_add(file ? &search->moved : &search->alike, row, listing->id, index, file, err);
    return keep_row(listing, row->path, pack, row->item, err);
}

static floe_status search_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    pass *p = context;
    floe_searched_listing *listing = floe_map_get(&p->search->listings, rows->listing);
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        FLOE_TRY(floe_rows_get(rows, i, &row, err));
        FLOE_TRY(search_row(p->search, listing, i, &row, err));
    }
    listing->searched = rows->end == listing->file.rows;
    p->done.files += rows->end - rows->first;
    if (listing->searched) p->done.bytes += listing->file.size;
    return floe_store_report(p->search->store, &p->done, err);
}

static bool is_unsearched(const floe_searched_listing *listing) { return !listing->searched; }

/* What goes is known for good. What stays is worked out anew. */
static void start_over(floe_search *search) {
    search->generation = search->selection->generation;
    floe_selection_start_over(search->selection);
    floe_map_release(&search->cleared);
    floe_suspects_release(&search->moved);
    floe_suspects_release(&search->alike);
    FLOE_EACH_VALUE (floe_searched_listing, listing, &search->listings) {
        listing->searched = false;
        listing->pack_count = 0;
    }
    FLOE_EACH_VALUE (floe_searched_pack, pack, &search->packs) {
        floe_bitmap_free(pack->named);
        pack->named = NULL;
        pack->last_listing = 0;
    }
}

/* A listing that has left may have had the last row of an item. Suspects are left only by a failure. */
static bool is_outdated(const floe_search *search) {
    FLOE_EACH_VALUE (const floe_searched_listing, listing, &search->listings)
        if (!listing->held && (listing->searched || listing->pack_count)) return true;
    return search->moved.count || search->alike.count;
}

floe_status floe_search_run(floe_search *search, floe_state *head, floe_error *err) {
    const floe_purge_options *o = &search->selection->options;
    floe_columns unused = FLOE_WITH_MODIFIED | (o->where_count ? 0 : FLOE_WITH_ATTRIBUTES);
    const floe_keys *keys = o->expression && !o->where_count ? floe_expression_keys(o->expression) : NULL;
    if (o->expression) unused &= ~floe_expression_columns(o->expression);
    FLOE_TRY(floe_search_find_listings(search, head->metadata, err));
    FLOE_TRY(find_packs(search, head, err));
    if (is_outdated(search)) start_over(search);
    do {
        /* What goes from one listing may have other rows, or copies, in those that were searched before. */
        if (floe_search_is_behind(search)) start_over(search);
        pass p = {.search = search};
        floe_rows_walk walk = {FLOE_WITH_ALL & ~unused, .visit = search_rows, .context = &p, .keys = keys};
        FLOE_TRY(floe_search_visit(search, is_unsearched, walk, &p.done, err));
        if (!floe_search_is_behind(search)) floe_selection_select_matches(search->selection);
    } while (floe_search_is_behind(search));
    return FLOE_OK;
}

static floe_status set_cleared(floe_search *search, const char *name, bool cleared, floe_error *err) {
    uint64_t key = floe_hash(floe_view_of(name));
    if (!cleared) floe_map_remove(&search->cleared, key);
    return !cleared || floe_map_put(&search->cleared, key, search) ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_search_conclude(floe_search *search, floe_error *err) {
    FLOE_EACH_VALUE (floe_searched_listing, listing, &search->listings) {
        if (!listing->held) continue;
        listing->changes = listing->erased;
        for (size_t i = 0; i < listing->pack_count; i++)
            listing->changes |= floe_pack_changes(listing->packs[i]);
        FLOE_TRY(set_cleared(search, listing->name, !listing->changes, err));
    }
    FLOE_EACH_VALUE (const floe_searched_pack, pack, &search->packs) {
        char name[FLOE_PACK_NAME_SIZE];
        FLOE_TRY(set_cleared(search, floe_pack_name(pack->id, false, name),
                             pack->held && !floe_pack_changes(pack), err));
    }
    return FLOE_OK;
}
