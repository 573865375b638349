/* Packs and listings are chosen by one rule: each that is wasteful, and the small ones if there are several
 * or another is rewritten anyway. At most one small one comes out, so a second run finds nothing to do. A
 * listing must also go if it has a row whose bytes move. */
#include "ops/compact/plan.h"

#include "pack/listing_writer.h"
#include "pack/writer.h"
#include "table/rows.h"

#include <stdlib.h>

enum { DEAD_ONE_IN = 20, ITEM_OVERHEAD = 16 };

/* Two small ones are as much reason to rewrite as one that is wasteful. */
typedef enum { FINE = 0, SMALL = 1, WASTEFUL = 2 } shape;

/* What the version's live rows use of a pack. */
typedef struct {
    uint8_t *live; /* a bit for each item. NULL if none is */
    uint64_t items, files;
    uint64_t bytes;
    double dead_share;
    size_t last_listing; /* the latest to refer to it, plus one */
    shape shape;
} pack_use;

typedef struct {
    size_t listing, pack;
} reference;

typedef struct {
    floe_store *store;
    const floe_files *files;
    const floe_packs *packs;
    pack_use *uses;
    shape *listings;
    reference *references; /* each pair once */
    size_t reference_count, reference_cap;
    floe_pack_wanted *partly_dead;
} survey;

static bool is_wasteful(uint64_t dead, uint64_t all) { return dead && dead >= all / DEAD_ONE_IN; }

static bool is_live(const pack_use *use, uint64_t item) { return use->live[item / 8] >> item % 8 & 1; }

/* ---- What the rows use ---- */

static floe_status note_pack(survey *s, size_t listing, const floe_stored_pack *pack, floe_error *err) {
    size_t index = (size_t)(pack - s->packs->packs);
    pack_use *use = &s->uses[index];
    if (use->last_listing == listing + 1) return FLOE_OK;
    use->last_listing = listing + 1;
    if (!floe_array_reserve(s->references, s->reference_cap, s->reference_count + 1) ||
        (!use->live && !(use->live = calloc((size_t)pack->items / 8 + 1, 1))))
        return floe_no_memory(err);
    s->references[s->reference_count++] = (reference){listing, index};
    return FLOE_OK;
}

static shape listing_shape(const survey *s, const floe_loaded_rows *rows) {
    const floe_data_file *file = rows->file;
    if (is_wasteful(file->vector.cardinality, file->rows)) return WASTEFUL;
    return floe_listing_is_small(&floe_store_tuning(s->store)->listing, file->rows,
                                 floe_listing_text_bytes(rows->footer))
               ? SMALL
               : FINE;
}

static floe_status note_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    survey *s = context;
    size_t listing = (size_t)(floe_files_find(s->files, rows->file->name) - s->files->files);
    const floe_stored_pack *pack = NULL;
    if (!rows->first) s->listings[listing] = listing_shape(s, rows);
    for (uint32_t row = rows->first; row < rows->end; row++) {
        uint64_t id = rows->group->packs[row - rows->first], item = rows->group->items[row - rows->first];
        char name[FLOE_PACK_NAME_SIZE];
        if (!floe_rows_is_live(rows, row)) continue;
        if ((!pack || pack->id != id) && (pack = floe_packs_find(s->packs, id)))
            FLOE_TRY(note_pack(s, listing, pack, err));
        if (!pack || item >= pack->items)
            return floe_fail(err, FLOE_CORRUPT,
                             "row %" PRIu32 " of %s refers to item %" PRIu64
                             " of %s, which the store does not have: " FLOE_RUN_REPAIR,
                             row, rows->file->name, item, floe_pack_name(id, false, name));
        pack_use *use = &s->uses[pack - s->packs->packs];
        use->files++;
        use->items += !is_live(use, item);
        use->live[item / 8] |= (uint8_t)(1u << item % 8);
    }
    return FLOE_OK;
}

/* ---- Packs ---- */

static floe_status weigh(void *context, size_t index, const floe_pack_suffix *suffix, floe_error *err) {
    (void)err;
    survey *s = context;
    const floe_stored_pack *pack = floe_packs_find(s->packs, s->partly_dead[index].id);
    pack_use *use = &s->uses[pack - s->packs->packs];
    uint64_t weight = 0, dead_weight = 0;
    use->bytes = 0;
    for (uint64_t i = 0; i < floe_min(pack->items, floe_pack_suffix_items(suffix)); i++) {
        uint64_t size = floe_pack_suffix_item(suffix, i).size;
        weight += size + ITEM_OVERHEAD;
        if (is_live(use, i))
            use->bytes += size;
        else
            dead_weight += size + ITEM_OVERHEAD;
    }
    use->dead_share = dead_weight ? (double)dead_weight / (double)weight : 0;
    if (is_wasteful(dead_weight, weight)) use->shape = WASTEFUL;
    return FLOE_OK;
}

static floe_status shape_packs(survey *s, floe_error *err) {
    size_t count = 0;
    for (size_t i = 0; i < s->packs->count; i++) {
        const floe_stored_pack *pack = &s->packs->packs[i];
        pack_use *use = &s->uses[i];
        if (!use->items) continue;
        use->bytes = pack->weight;
        if (floe_pack_is_small(&floe_store_tuning(s->store)->pack, pack->weight, pack->items))
            use->shape = SMALL;
        if (use->items < pack->items)
            s->partly_dead[count++] = (floe_pack_wanted){pack->id, false, pack->items, pack->size};
    }
    return floe_suffix_cache_visit(&floe_store_content(s->store)->suffix_cache, s->partly_dead, count, NULL,
                                   weigh, s, err);
}

static void choose_packs(const survey *s, floe_compaction *out) {
    uint64_t shapes = 0;
    for (size_t i = 0; i < s->packs->count; i++) shapes += s->uses[i].shape;
    for (size_t i = 0; shapes >= WASTEFUL && i < s->packs->count; i++) {
        const pack_use *use = &s->uses[i];
        if (!(out->moved[i] = use->shape != FINE)) continue;
        out->moved_packs++;
        out->moved_files += use->files;
        out->moved_bytes += use->bytes;
        out->stored_bytes += s->packs->packs[i].size;
        out->dead_bytes += (uint64_t)((double)s->packs->packs[i].size * use->dead_share);
    }
}

/* ---- Listings ---- */

static void choose_listings(const survey *s, floe_compaction *out) {
    uint64_t shapes = 0;
    for (size_t i = 0; i < s->reference_count; i++)
        if (out->moved[s->references[i].pack]) s->listings[s->references[i].listing] = WASTEFUL;
    for (size_t i = 0; i < s->files->count; i++) shapes += s->listings[i];
    for (size_t i = 0; shapes >= WASTEFUL && i < s->files->count; i++) {
        const floe_data_file *file = &s->files->files[i];
        if (s->listings[i] == FINE) continue;
        out->listings.files[out->listings.count++] = *file;
        out->stored_bytes += file->size + file->vector.length;
        if (file->vector.cardinality)
            out->dead_bytes +=
                file->vector.length +
                (uint64_t)((double)file->size * (double)file->vector.cardinality / (double)file->rows);
    }
}

floe_status floe_compaction_plan(floe_store *store, floe_state *state, floe_compaction *out,
                                 floe_error *err) {
    survey s = {.store = store};
    *out = (floe_compaction){0};
    FLOE_TRY(floe_state_files_and_packs(store, state, &s.files, &s.packs, err));
    size_t packs = s.packs->count + 1, listings = s.files->count + 1;
    out->packs = s.packs;
    bool has_memory = (out->moved = calloc(packs, sizeof *out->moved)) &&
                      (out->listings.files = calloc(listings, sizeof(floe_data_file))) &&
                      (s.uses = calloc(packs, sizeof *s.uses)) &&
                      (s.partly_dead = calloc(packs, sizeof *s.partly_dead)) &&
                      (s.listings = calloc(listings, sizeof *s.listings));
    floe_rows_walk walk = {FLOE_WITH_REFERENCE, .visit = note_rows, .context = &s};
    floe_status status = has_memory ? floe_files_walk(store, s.files, walk, err) : floe_no_memory(err);
    if (!status) status = shape_packs(&s, err);
    if (!status) choose_packs(&s, out);
    if (!status) choose_listings(&s, out);
    for (size_t i = 0; s.uses && i < s.packs->count; i++) free(s.uses[i].live);
    free(s.uses);
    free(s.partly_dead);
    free(s.listings);
    free(s.references);
    return status;
}

void floe_compaction_release(floe_compaction *plan) {
    free(plan->moved);
    free(plan->listings.files);
}
