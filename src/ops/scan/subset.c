/* Makes subsets from a version's manifests and vectors, and answers questions about them. */
#include "ops/scan/subset.h"

#include "format/dv/bitmap.h"
#include "pack/format1/layout.h"
#include "table/links.h"
#include "table/resolve.h"
#include "table/rows.h"
#include "util/hash.h"

#include <stdlib.h>

enum { VECTOR_BATCH = 256, MASK_BYTES = 4096, SHORT_STEP_BYTES = 128 << 10 };

floe_status floe_subset_new(floe_store *store, floe_state *state, size_t packs, floe_subset **out,
                            floe_error *err) {
    floe_subset *subset = *out = malloc(sizeof *subset + packs * sizeof *subset->packs);
    if (!subset) return floe_no_memory(err);
    *subset = (floe_subset){.references = 1,
                            .store = store,
                            .state = floe_state_retain(state),
                            .packs = (floe_subset_pack *)(subset + 1)};
    return FLOE_OK;
}

floe_subset *floe_subset_retain(floe_subset *subset) {
    subset->references++;
    return subset;
}

void floe_subset_close(floe_subset *subset) {
    for (floe_subset *lender; subset && !--subset->references; subset = lender) {
        lender = subset->ungrouped;
        for (size_t i = 0; !lender && i < subset->pack_count; i++) floe_bitmap_free(subset->packs[i].members);
        if (!lender) floe_map_release(&subset->by_id);
        floe_numbers_release(&subset->sample_starts);
        floe_numbers_release(&subset->sample_files);
        floe_state_release(subset->state);
        free(subset);
    }
}

floe_status floe_subset_hand_over(floe_subset *subset, floe_status s, floe_subset **out) {
    if (s) floe_subset_close(subset);
    *out = s ? NULL : subset;
    return s;
}

/* Hashes rows, not the bitmap's bytes, which depend on how it was made. */
static uint64_t fingerprint_with(uint64_t before, const floe_subset_pack *pack) {
    uint8_t bytes[16 + MASK_BYTES];
    uint64_t hash = before, row = 0;
    floe_store_le(bytes + 8, pack->id, 8);
    do {
        size_t rows = pack->members ? (size_t)floe_min(pack->rows - row, 8 * MASK_BYTES) : 0;
        floe_store_le(bytes, hash, 8);
        floe_bitmap_keep_mask(pack->members, row, rows, bytes + 16);
        hash = floe_hash((floe_view){bytes, 16 + (rows + 7) / 8});
        row += rows;
    } while (pack->members && row < pack->rows);
    return hash;
}

/* About how many rows a scan fetches: the members, and short gaps between them. Scattered members thus make
 * shorter blocks, and a shuffle's window fits its memory together with those gaps. */
static uint64_t rows_fetched(const floe_subset_pack *pack) {
    if (2 * pack->count >= pack->rows) return pack->count;
    uint64_t short_step = SHORT_STEP_BYTES / floe_max(pack->bytes / pack->rows, 1), total = 0, next = 0;
    int64_t rows[256];
    for (size_t count; (count = floe_bitmap_list(pack->members, next, rows, FLOE_COUNT(rows)));)
        for (size_t i = 0; i < count; next = (uint64_t)rows[i++] + 1) {
            uint64_t step = (uint64_t)rows[i] + 1 - next;
            total += next && step <= short_step ? step : 1;
        }
    return total;
}

floe_status floe_subset_add(floe_subset *subset, const floe_subset_pack *like, floe_bitmap *members,
                            floe_error *err) {
    uint64_t count = members ? (uint64_t)floe_bitmap_cardinality(members) : like->rows;
    if (!count || count == like->rows) {
        floe_bitmap_free(members);
        members = NULL;
    }
    if (!count) return FLOE_OK;
    floe_subset_pack *pack = &subset->packs[subset->pack_count++];
    *pack = (floe_subset_pack){like->id,      like->rows, like->bytes,         members,
                               subset->files, count,      like->may_have_links};
    subset->items = subset->files += count;
    subset->pack_bytes += pack->bytes;
    subset->bytes += pack->bytes / pack->rows * rows_fetched(pack);
    subset->fingerprint = fingerprint_with(subset->fingerprint, pack);
    return floe_map_put(&subset->by_id, pack->id, pack) ? FLOE_OK : floe_no_memory(err);
}

/* The order in which packs were written. Row ids tell it within one commit. */
static int by_age(const void *left, const void *right) {
    const floe_data_file *a = *(const floe_data_file *const *)left,
                         *b = *(const floe_data_file *const *)right;
    if (a->sequence_number != b->sequence_number) return a->sequence_number < b->sequence_number ? -1 : 1;
    if (a->first_row_id != b->first_row_id) return a->first_row_id < b->first_row_id ? -1 : 1;
    return strcmp(a->name, b->name);
}

static floe_status add_live_rows(floe_subset *subset, const floe_data_file *file, const floe_bitmap *deleted,
                                 floe_error *err) {
    floe_subset_pack pack = {.rows = file->rows, .bytes = file->size, .may_have_links = file->may_have_links};
    floe_bitmap *live = NULL;
    if (!floe_pack1_id(file->name, &pack.id))
        return floe_fail(err, FLOE_UNSUPPORTED, "another engine wrote the data file %s",
                         floe_quote(file->path));
    if (file->rows > FLOE_PACK_MAX_ROWS || floe_bitmap_maximum(deleted) >= (int64_t)file->rows)
        return floe_fail(err, FLOE_CORRUPT,
                         "the manifest or the vector of %s has rows that the pack cannot have", file->name);
    if (deleted) FLOE_TRY(floe_bitmap_complement(deleted, (uint32_t)file->rows, &live, err));
    return floe_subset_add(subset, &pack, live, err);
}

static floe_status add_packs(floe_subset *subset, const floe_data_file *const *packs, size_t count,
                             floe_error *err) {
    floe_bitmap *deleted[VECTOR_BATCH];
    FLOE_TRY(floe_check_interrupt(floe_store_env(subset->store), err));
    FLOE_TRY(floe_vectors_load(floe_store_backend(subset->store), packs, count, 0, deleted, err));
    floe_status s = FLOE_OK;
    for (size_t i = 0; i < count; i++) {
        if (!s) s = add_live_rows(subset, packs[i], deleted[i], err);
        floe_bitmap_free(deleted[i]);
    }
    return s;
}

floe_status floe_subset_open_state(floe_store *store, floe_state *state, floe_subset **out, floe_error *err) {
    floe_files *files;
    floe_subset *subset = NULL;
    *out = NULL;
    FLOE_TRY(floe_state_check_schema(state, err));
    floe_status s = floe_files_load(floe_store_backend(store), state->metadata, state->snapshot, &files, err);
    if (s) return floe_state_explain(store, state, s, err);
    const floe_data_file **packs = calloc(files->count + 1, sizeof(floe_data_file *));
    s = packs ? floe_subset_new(store, state, files->count, &subset, err) : floe_no_memory(err);
    for (size_t i = 0; !s && i < files->count; i++) packs[i] = &files->files[i];
    if (!s) qsort(packs, files->count, sizeof(floe_data_file *), by_age);
    for (size_t i = 0; !s && i < files->count; i += VECTOR_BATCH)
        s = add_packs(subset, packs + i, (size_t)floe_min(files->count - i, VECTOR_BATCH), err);
    free(packs);
    floe_files_free(files);
    return floe_subset_hand_over(subset, floe_state_explain(store, state, s, err), out);
}

floe_status floe_subset_open(floe_store *store, floe_subset **out, floe_error *err) {
    floe_state *state = floe_store_state(store);
    floe_status s = floe_subset_open_state(store, state, out, err);
    floe_state_release(state);
    return s;
}

/* ---- Questions ---- */

void floe_subset_describe(const floe_subset *subset, floe_subset_info *out) {
    floe_subset_info info = {.size = sizeof info,
                             .version = floe_state_version(subset->state),
                             .items = subset->items,
                             .files = subset->files,
                             .grouped = subset->ungrouped != NULL,
                             .fingerprint = subset->fingerprint};
    floe_version_identity(subset->state->metadata, subset->state->snapshot, info.identity);
    floe_sized_return(out, &info);
}

uint64_t floe_subset_count(const floe_subset *subset) { return subset->items; }

bool floe_subset_is_current(const floe_subset *subset) {
    floe_state *state = floe_store_state(subset->store);
    bool current = state == subset->state;
    floe_state_release(state);
    return current;
}

const floe_subset_pack *floe_subset_pack_of(const floe_subset *subset, const floe_entry *entry) {
    const floe_subset_pack *pack = floe_map_get(&subset->by_id, entry->pack);
    return pack && floe_subset_pack_has(pack, entry->row) ? pack : NULL;
}

floe_status floe_subset_stat(floe_subset *subset, const char *path, floe_entry *out, floe_error *err) {
    return floe_subset_stat_many(subset, &path, 1, out, err);
}

static floe_status find_many(floe_subset *subset, const char *const *paths, size_t count, bool follow,
                             floe_entry *out, floe_error *err) {
    floe_finder *finder;
    FLOE_TRY(floe_finder_take(subset->store, subset->state, &finder, err));
    floe_status s = floe_lookup_many(finder, paths, count, follow, out, err);
    for (size_t i = 0; !s && i < count; i++)
        if (!floe_subset_pack_of(subset, &out[i]))
            s = floe_fail(err, FLOE_NOT_FOUND, "%s is in the store, but not in this view",
                          floe_quote(paths[i]));
    if (!s && follow) s = floe_links_follow(finder, out, count, false, err);
    floe_finder_give(finder);
    return s;
}

floe_status floe_subset_stat_many(floe_subset *subset, const char *const *paths, size_t count,
                                  floe_entry *out, floe_error *err) {
    return find_many(subset, paths, count, false, out, err);
}

floe_status floe_subset_follow_many(floe_subset *subset, const char *const *paths, size_t count,
                                    floe_entry *out, floe_error *err) {
    return find_many(subset, paths, count, true, out, err);
}

floe_status floe_subset_contains(floe_subset *subset, const char *path, bool *out, floe_error *err) {
    floe_finder *finder;
    floe_entry entry = {.path = path};
    *out = false;
    FLOE_TRY(floe_finder_take(subset->store, subset->state, &finder, err));
    floe_status s = floe_finder_find(finder, floe_view_of(path), &entry, out, err);
    floe_finder_give(finder);
    *out = !s && *out && floe_subset_pack_of(subset, &entry);
    return s;
}

floe_status floe_subset_pack_check(const floe_subset_pack *pack, const floe_pack1_suffix *suffix,
                                   floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    if (floe_pack1_suffix_rows(suffix) == pack->rows && floe_pack1_suffix_file_size(suffix) == pack->bytes)
        return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "%s is not the pack that its manifest describes",
                     floe_pack1_name(pack->id, name));
}

typedef struct {
    const floe_subset *subset;
    const floe_wanted_suffix *wanted;
    floe_subset_visitor visit;
    void *context;
} walk;

static floe_status walk_pack(void *context, size_t index, const floe_pack1_suffix *suffix, floe_error *err) {
    const walk *w = context;
    const floe_subset_pack *pack = floe_map_get(&w->subset->by_id, w->wanted[index].pack);
    floe_subset_file file = {.pack = pack, .position = pack->first};
    FLOE_TRY(floe_check_interrupt(floe_store_env(w->subset->store), err));
    FLOE_TRY(floe_subset_pack_check(file.pack, suffix, err));
    for (; file.index < file.pack->rows; file.index++) {
        if (!floe_subset_pack_has(file.pack, file.index)) continue;
        floe_pack1_suffix_row(suffix, file.index, &file.row);
        FLOE_TRY(w->visit(w->context, &file, err));
        file.position++;
    }
    return FLOE_OK;
}

floe_status floe_subset_each(floe_subset *subset, floe_which_packs which, floe_subset_visitor visit,
                             void *context, floe_error *err) {
    floe_wanted_suffix *wanted = calloc(subset->pack_count + 1, sizeof *wanted);
    if (!wanted) return floe_no_memory(err);
    size_t count = 0;
    for (const floe_subset_pack *pack = subset->packs; pack < subset->packs + subset->pack_count; pack++)
        if (which == FLOE_ALL_PACKS || pack->may_have_links)
            wanted[count++] = (floe_wanted_suffix){pack->id, pack->rows, .bytes = pack->bytes};
    walk w = {subset, wanted, visit, context};
    floe_status s =
        floe_suffixes_visit(floe_store_suffixes(subset->store), wanted, count, walk_pack, &w, NULL, err);
    free(wanted);
    return floe_state_explain(subset->store, subset->state, s, err);
}
