/* Makes subsets, and answers questions about them. */
#include "ops/scan/subset.h"

#include "table/links.h"
#include "table/resolve.h"
#include "util/hash.h"

#include <stdlib.h>

enum { MASK_BYTES = 4096, SHORT_STEP_BYTES = 128 << 10 };

floe_status floe_subset_new(const floe_subset *like, size_t packs, floe_subset **out, floe_error *err) {
    floe_subset *subset = *out = malloc(sizeof *subset + packs * sizeof *subset->packs);
    if (!subset) return floe_no_memory(err);
    *subset = (floe_subset){.references = 1,
                            .store = like->store,
                            .state = floe_state_retain(like->state),
                            .lineup = like->lineup ? floe_lineup_retain(like->lineup) : NULL,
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
        floe_lineup_release(subset->lineup);
        floe_state_release(subset->state);
        free(subset);
    }
}

floe_status floe_subset_hand_over(floe_subset *subset, floe_status s, floe_subset **out) {
    if (s) floe_subset_close(subset);
    *out = s ? NULL : subset;
    return s;
}

/* Hashes slots, not the bitmap's bytes, which depend on how it was made. Checkpoints hold the result. */
static uint64_t fingerprint_with(uint64_t before, const floe_subset_pack *pack) {
    uint8_t bytes[16 + MASK_BYTES];
    uint64_t hash = before, slot = 0;
    floe_store_le(bytes + 8, pack->stored->id + (pack->slots - pack->stored->items), 8);
    do {
        size_t slots = pack->members ? (size_t)floe_min(pack->slots - slot, 8 * MASK_BYTES) : 0;
        floe_store_le(bytes, hash, 8);
        floe_bitmap_keep_mask(pack->members, slot, slots, bytes + 16);
        hash = floe_hash((floe_view){bytes, 16 + (slots + 7) / 8});
        slot += slots;
    } while (pack->members && slot < pack->slots);
    return hash;
}

static uint64_t item_weight(const floe_subset_pack *pack) {
    return pack->stored->weight / pack->stored->items;
}

/* About how many slots a scan fetches: the members, and short gaps between them. Scattered members thus make
 * shorter blocks, and a shuffle's window fits its memory together with those gaps. */
static uint64_t slots_fetched(const floe_subset_pack *pack) {
    if (2 * pack->count >= pack->slots) return pack->count;
    uint64_t short_step = SHORT_STEP_BYTES / floe_max(item_weight(pack), 1), total = 0, next = 0;
    int64_t slots[256];
    for (size_t count; (count = floe_bitmap_list(pack->members, next, slots, FLOE_COUNT(slots)));)
        for (size_t i = 0; i < count; next = (uint64_t)slots[i++] + 1) {
            uint64_t step = (uint64_t)slots[i] + 1 - next;
            total += next && step <= short_step ? step : 1;
        }
    return total;
}

floe_status floe_subset_add(floe_subset *subset, const floe_subset_pack *like, floe_bitmap *members,
                            floe_error *err) {
    uint64_t count = members ? (uint64_t)floe_bitmap_cardinality(members) : like->slots;
    if (!count || count == like->slots) {
        floe_bitmap_free(members);
        members = NULL;
    }
    if (!count) return FLOE_OK;
    floe_subset_pack *pack = &subset->packs[subset->pack_count++];
    *pack = (floe_subset_pack){like->stored, like->slots, members, subset->files, .count = count};
    subset->items = subset->files += count;
    subset->pack_bytes += pack->stored->size;
    subset->bytes += item_weight(pack) * slots_fetched(pack);
    subset->fingerprint = fingerprint_with(subset->fingerprint, pack);
    return floe_map_put(&subset->by_id, pack->stored->id, pack) ? FLOE_OK : floe_no_memory(err);
}

static floe_status add_pack(void *subset, const floe_stored_pack *pack, uint32_t slots, floe_bitmap *filled,
                            floe_error *err) {
    return floe_subset_add(subset, &(floe_subset_pack){pack, .slots = slots}, filled, err);
}

/* Leaves `out->files` NULL if all are wanted. */
static floe_status pick_listings(const floe_files *all, floe_listing_picker wants, void *context,
                                 floe_files *out, floe_error *err) {
    if (!(out->files = calloc(all->count + 1, sizeof *out->files))) return floe_no_memory(err);
    for (size_t i = 0; i < all->count; i++)
        if (wants(context, &all->files[i])) out->files[out->count++] = all->files[i];
    if (out->count < all->count) return FLOE_OK;
    free(out->files);
    out->files = NULL;
    return FLOE_OK;
}

floe_status floe_subset_open_listings(floe_store *store, floe_state *state, floe_listing_picker wants,
                                      void *context, floe_subset **out, floe_error *err) {
    const floe_files *files;
    const floe_packs *packs;
    floe_files some = {0};
    floe_subset *subset;
    *out = NULL;
    FLOE_TRY(floe_state_check_schema(state, err));
    FLOE_TRY(floe_state_files_and_packs(store, state, &files, &packs, err));
    FLOE_TRY(floe_subset_new(&(floe_subset){.store = store, .state = state}, packs->count, &subset, err));
    floe_status s = wants ? pick_listings(files, wants, context, &some, err) : FLOE_OK;
    if (!s)
        s = floe_lineup_new(store, some.files ? &some : files, packs, add_pack, subset, &subset->lineup, err);
    if (s)
        free(some.files);
    else
        subset->lineup->partial = some.files;
    return floe_subset_hand_over(subset, floe_state_explain(store, state, s, err), out);
}

floe_status floe_subset_open_state(floe_store *store, floe_state *state, floe_subset **out, floe_error *err) {
    return floe_subset_open_listings(store, state, NULL, NULL, out, err);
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

const floe_subset_pack *floe_subset_locate(const floe_subset *subset, const floe_entry *entry,
                                           uint32_t *slot) {
    const floe_lineup *lineup = subset->lineup;
    const floe_subset_pack *pack = floe_map_get(&subset->by_id, entry->pack);
    if (!pack || (lineup->partial && !floe_map_get(&lineup->listings_by_id, entry->listing))) return NULL;
    *slot = entry->item;
    if (floe_subset_pack_has_copies(pack)) {
        const floe_lineup_listing *listing = floe_map_get(&lineup->listings_by_id, entry->listing);
        if (!listing) return NULL;
        uint64_t row = floe_row_number((size_t)(listing - lineup->listings), entry->row);
        *slot = floe_slot_index(floe_runs_get(&lineup->slots_by_row, &(floe_runs_cursor){0}, row));
    }
    return floe_subset_pack_has(pack, *slot) ? pack : NULL;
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
        if (!floe_subset_has(subset, &out[i]))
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
    *out = !s && *out && floe_subset_has(subset, &entry);
    return s;
}

static bool is_member(const void *subset, const floe_entry *entry) { return floe_subset_has(subset, entry); }

floe_status floe_subset_list(floe_subset *subset, const char *path, unsigned flags, floe_listing **out,
                             floe_error *err) {
    return floe_listing_open_some(subset->store, subset->state, is_member, subset, path, flags, out, err);
}
