/* Finds the packs of all versions, and searches their suffixes for the selected rows. */
#include "ops/purge/pack_search.h"

#include "iceberg/location.h"
#include "iceberg/reach.h"
#include "index/value.h"
#include "table/inventory.h"
#include "util/hash.h"

#include <stdlib.h>

floe_status floe_row_list_add(floe_row_list *list, const floe_pack1_row *row, uint64_t pack, uint64_t index,
                              floe_error *err) {
    floe_entry entry = floe_pack1_entry_of_row(row, pack, index);
    if (!floe_array_reserve(list->entries, list->cap, list->count + 1) ||
        !(entry.path = strndup((const char *)row->path.data, row->path.len)))
        return floe_no_memory(err);
    list->entries[list->count++] = entry;
    return FLOE_OK;
}

void floe_row_list_release(floe_row_list *list) {
    for (size_t i = 0; i < list->count; i++) free((char *)list->entries[i].path);
    free(list->entries);
    *list = (floe_row_list){0};
}

void floe_searched_pack_forget_copy(floe_searched_pack *pack) {
    floe_new_pack_free(pack->copy);
    free(pack->places);
    pack->copy = NULL;
    pack->places = NULL;
}

void floe_pack_search_release(floe_pack_search *search) {
    FLOE_EACH_VALUE (floe_searched_pack, pack, &search->packs) {
        floe_searched_pack_forget_copy(pack);
        floe_bitmap_free(pack->erased);
    }
    floe_map_release_all(&search->packs);
    floe_map_release(&search->cleared);
    floe_row_list_release(&search->suspects);
}

floe_searched_pack *floe_pack_search_hit(const floe_pack_search *search, uint64_t id) {
    floe_searched_pack *pack = floe_map_get(&search->packs, id);
    return pack && floe_is_hit(pack) ? pack : NULL;
}

/* ---- Finding the packs ---- */

typedef struct {
    floe_pack_search *search;
    const char *location;
    floe_map entered; /* by the hash of the path */
    floe_buf path;
} walk;

static floe_status enter_once(void *context, floe_view path, bool *enter, floe_error *err) {
    walk *w = context;
    *enter = !floe_map_get(&w->entered, floe_hash(path));
    return floe_map_put(&w->entered, floe_hash(path), w) ? FLOE_OK : floe_no_memory(err);
}

static floe_status note_pack(void *context, floe_view path, const floe_data_file *file, floe_error *err) {
    walk *w = context;
    floe_map *packs = &w->search->packs;
    floe_item item;
    const char *name;
    FLOE_TRY(floe_buf_set(&w->path, path, err));
    FLOE_TRY(floe_location_name(w->location, floe_buf_string(&w->path), &name, err));
    if (!floe_item_of_name(name, &item) || item.kind != FLOE_ITEM_LISTING)
        return floe_fail(
            err, FLOE_UNSUPPORTED,
            "another engine wrote %s, which purge cannot search: restore a version from before it "
            "did, and expire those that hold it with gc",
            floe_quote_view(path));
    floe_searched_pack *pack = floe_map_get(packs, item.id);
    if (!pack) {
        if (!(pack = floe_map_put_new(packs, item.id, sizeof *pack))) return floe_no_memory(err);
        pack->file = *file;
        pack->file.name = floe_pack1_name(item.id, pack->name);
    }
    pack->held = true;
    return FLOE_OK;
}

static floe_status find_packs(floe_pack_search *search, const floe_metadata *metadata, floe_error *err) {
    FLOE_EACH_VALUE (floe_searched_pack, pack, &search->packs) pack->held = false;
    walk w = {search, .location = metadata->location};
    floe_reach reach = {
        floe_store_tiered(search->store), metadata, floe_store_env(search->store), enter_once, &w,
        .visit_file = note_pack};
    floe_status s = floe_reach_snapshots(&reach, NULL, metadata->snapshot_count, err);
    floe_map_release(&w.entered);
    floe_buf_release(&w.path);
    return s;
}

/* ---- Searching them ---- */

static int by_name(const void *a, const void *b) {
    return strcmp(((const floe_data_file *)a)->name, ((const floe_data_file *)b)->name);
}

floe_status floe_pack_search_visit(floe_pack_search *search, bool (*wanted)(const floe_searched_pack *pack),
                                   floe_pack_visitor visit, void *context, floe_progress *totals,
                                   floe_error *err) {
    floe_files files = {.files = calloc(search->packs.count + 1, sizeof(floe_data_file))};
    if (!files.files) return floe_no_memory(err);
    FLOE_EACH_VALUE (const floe_searched_pack, pack, &search->packs) {
        if (!pack->held || (wanted && !wanted(pack))) continue;
        files.files[files.count++] = pack->file;
        totals->total_files += pack->file.rows;
    }
    qsort(files.files, files.count, sizeof(floe_data_file), by_name);
    floe_status s =
        floe_packs_visit(search->store, floe_store_tiered(search->store), &files, false, visit, context, err);
    free(files.files);
    return s;
}

typedef struct {
    floe_pack_search *search;
    floe_progress done;
} pass;

floe_status floe_pack_search_mark(floe_pack_search *search, uint64_t id, uint64_t row, uint64_t size,
                                  floe_error *err) {
    floe_searched_pack *pack = floe_map_get(&search->packs, id);
    if (!pack->erased) FLOE_TRY(floe_bitmap_new(&pack->erased, err));
    FLOE_TRY(floe_bitmap_add(pack->erased, (int64_t)row, err));
    pack->erased_rows++;
    pack->erased_bytes += size;
    floe_searched_pack_forget_copy(pack);
    return FLOE_OK;
}

static floe_status search_pack(void *context, const floe_loaded_pack *loaded, floe_error *err) {
    pass *s = context;
    floe_searched_pack *pack = floe_map_get(&s->search->packs, loaded->id);
    for (uint64_t i = 0; i < pack->file.rows; i++) {
        floe_pack1_row row;
        bool selected;
        floe_pack1_suffix_row(loaded->suffix, i, &row);
        FLOE_TRY(floe_selection_note(s->search->selection, &row, &selected, err));
        if (floe_bitmap_contains(pack->erased, (int64_t)i)) continue;
        if (selected)
            FLOE_TRY(floe_pack_search_mark(s->search, loaded->id, i, row.size, err));
        else if (floe_selection_suspects(s->search->selection, &row))
            FLOE_TRY(floe_row_list_add(&s->search->suspects, &row, loaded->id, i, err));
    }
    if (!pack->erased && !floe_map_put(&s->search->cleared, floe_hash(floe_view_of(pack->name)), pack))
        return floe_no_memory(err);
    pack->searched = true;
    s->done.files += pack->file.rows;
    s->done.bytes += pack->file.size - floe_pack1_suffix_start(loaded->suffix);
    return floe_store_report(s->search->store, &s->done, err);
}

static bool is_unsearched(const floe_searched_pack *pack) { return !pack->searched; }

/* What was selected in one pack may have other rows, or copies, in those that were searched before. */
static bool is_behind(const floe_pack_search *search) {
    return search->generation != search->selection->generation;
}

static void start_over(floe_pack_search *search) {
    search->generation = search->selection->generation;
    *search->selection->alike = 0;
    floe_map_release(&search->cleared);
    floe_row_list_release(&search->suspects);
    FLOE_EACH_VALUE (floe_searched_pack, pack, &search->packs) pack->searched = false;
}

floe_status floe_pack_search_run(floe_pack_search *search, const floe_metadata *metadata, floe_error *err) {
    FLOE_TRY(find_packs(search, metadata, err));
    /* Suspects are left only by a failure, and their packs may be gone since. */
    if (search->suspects.count) start_over(search);
    do {
        if (is_behind(search)) start_over(search);
        pass s = {.search = search};
        FLOE_TRY(floe_pack_search_visit(search, is_unsearched, search_pack, &s, &s.done, err));
    } while (is_behind(search));
    return FLOE_OK;
}
