/* Lines rows up, in bounded memory and in time that follows the runs of references.
 *
 * 1. A sweep goes through the items of each pack, with the runs that cover the item at hand. Where one run is
 *    alone, its rows get their slots all at once. Where runs overlap, it looks at each item for live rows.
 * 2. Several live rows of one item tie, and wait for their paths.
 * 3. The rows are sorted by slot and path, which gives one table, and then by their number, for the other. */
#include "ops/scan/lineup.h"

#include "format/dv/bitmap.h"
#include "ops/scan/reference_runs.h"
#include "table/row_queue.h"
#include "table/rows.h"

#include <stdlib.h>

enum { INTERRUPT_EVERY = 1 << 16, SCATTERED_ONE_IN = 16, NUMBER_BYTES = 8, SPAN_BYTES = 12 };

/* Neighbouring rows in neighbouring slots. */
typedef struct {
    uint64_t slot, row;
    uint32_t count;
} span;

typedef struct {
    floe_store *store;
    floe_lineup *lineup;
    floe_reference_runs references;
    uint64_t steps, live_rows;

    /* The sweep. */
    floe_reference_run next, *covering;
    size_t covering_count, covering_cap;
    uint32_t pack, item;
    uint64_t slot; /* within the pack */
    floe_bitmap *empty;

    span open;            /* not yet in `by_slot` */
    floe_row_queue tied;  /* each with the first slot of its item */
    floe_sorter *by_slot; /* a slot, and a path if it is tied; a row and a count */
    floe_sorter *by_row;  /* a row; a slot */
    floe_buf key;
} building;

static floe_status count_step(building *b, floe_error *err) {
    return ++b->steps % INTERRUPT_EVERY ? FLOE_OK : floe_check_interrupt(floe_store_env(b->store), err);
}

/* ---- Giving out slots ---- */

static floe_status sort_by_slot(building *b, span rows, floe_view path, floe_error *err) {
    uint8_t value[SPAN_BYTES];
    if (!rows.count) return FLOE_OK;
    floe_buf_clear(&b->key);
    floe_buf_be(&b->key, rows.slot, NUMBER_BYTES);
    floe_buf_view_append(&b->key, path);
    FLOE_TRY(floe_buf_status(&b->key, err));
    floe_store_le(value, rows.row, NUMBER_BYTES);
    floe_store_le(value + NUMBER_BYTES, rows.count, SPAN_BYTES - NUMBER_BYTES);
    return floe_sorter_add(b->by_slot, floe_buf_view(&b->key), (floe_view){value, SPAN_BYTES}, err);
}

static uint64_t next_slot(const building *b) { return floe_slot_number(b->pack, (uint32_t)b->slot); }

static floe_status fill_slots(building *b, uint64_t row, uint32_t count, floe_error *err) {
    if (b->open.slot + b->open.count != next_slot(b) || b->open.row + b->open.count != row) {
        FLOE_TRY(sort_by_slot(b, b->open, floe_view_of(""), err));
        b->open = (span){next_slot(b), row, 0};
    }
    b->open.count += count;
    b->slot += count;
    return FLOE_OK;
}

static floe_status leave_empty(building *b, uint64_t slot, floe_error *err) {
    if (!b->empty) FLOE_TRY(floe_bitmap_new(&b->empty, err));
    return floe_bitmap_add(b->empty, (int64_t)slot, err);
}

static floe_status skip_items(building *b, uint32_t end, floe_error *err) {
    for (; b->item < end; b->item++) FLOE_TRY(leave_empty(b, b->slot++, err));
    return FLOE_OK;
}

static uint64_t row_at_item(const building *b, const floe_reference_run *run) {
    return run->row + (b->item - run->item);
}

static const floe_bitmap *deleted_of(const building *b, uint64_t row) {
    return b->references.deleted[floe_row_listing(row)];
}

static floe_status take_lone_run(building *b, uint32_t end, floe_error *err) {
    uint64_t row = row_at_item(b, b->covering);
    uint32_t count = end - b->item;
    int64_t first = floe_row_index(row), past = first + count, deleted[256];
    for (int64_t from = first; from < past && deleted_of(b, row);) {
        size_t most = (size_t)floe_min((uint64_t)(past - from), FLOE_COUNT(deleted));
        size_t listed = floe_bitmap_list(deleted_of(b, row), (uint64_t)from, deleted, most);
        for (size_t i = 0; i < listed && deleted[i] < past; i++)
            FLOE_TRY(leave_empty(b, b->slot + (uint64_t)(deleted[i] - first), err));
        from = listed == most ? deleted[listed - 1] + 1 : past;
    }
    b->item = end;
    return fill_slots(b, row, count, err);
}

static floe_status tie(building *b, uint64_t row, floe_error *err) {
    uint64_t slot = next_slot(b);
    return floe_row_queue_add(&b->tied, b->lineup->listings[floe_row_listing(row)].id, floe_row_index(row),
                              floe_view_at(&slot, sizeof slot), err);
}

static floe_status take_shared_item(building *b, floe_error *err) {
    uint64_t live = 0, first = 0;
    for (const floe_reference_run *run = b->covering; run && run < b->covering + b->covering_count; run++) {
        uint64_t row = row_at_item(b, run);
        if (floe_bitmap_contains(deleted_of(b, row), floe_row_index(row))) continue;
        if (live == 1) FLOE_TRY(tie(b, first, err));
        if (live++)
            FLOE_TRY(tie(b, row, err));
        else
            first = row;
    }
    if (!live) return skip_items(b, b->item + 1, err);
    b->item++;
    if (live == 1) return fill_slots(b, first, 1, err);
    b->slot += live;
    return FLOE_OK;
}

/* ---- The sweep ---- */

/* Takes the items from the one at hand on, for as long as the same runs cover them. */
static floe_status take_items(building *b, floe_error *err) {
    if (!b->covering_count) FLOE_TRY(skip_items(b, b->next.item, err));
    while (b->next.pack == b->pack && b->next.item == b->item) {
        if (!floe_array_reserve(b->covering, b->covering_cap, b->covering_count + 1))
            return floe_no_memory(err);
        b->covering[b->covering_count++] = b->next;
        FLOE_TRY(floe_reference_runs_next(&b->references, &b->next, err));
    }
    uint32_t end = b->next.pack == b->pack ? b->next.item : UINT32_MAX;
    for (size_t i = 0; i < b->covering_count; i++) end = (uint32_t)floe_min(end, b->covering[i].end);
    while (b->item < end) {
        FLOE_TRY(count_step(b, err));
        FLOE_TRY(b->covering_count == 1 ? take_lone_run(b, end, err) : take_shared_item(b, err));
    }
    size_t kept = 0;
    for (size_t i = 0; i < b->covering_count; i++)
        if (b->covering[i].end > end) b->covering[kept++] = b->covering[i];
    b->covering_count = kept;
    return FLOE_OK;
}

static floe_status sweep_pack(building *b, floe_lineup_visitor visit, void *context, floe_error *err) {
    const floe_stored_pack *pack = &b->lineup->packs->packs[b->pack = b->next.pack];
    floe_bitmap *filled = NULL;
    char name[FLOE_PACK_NAME_SIZE];
    floe_pack_name(pack->id, b->lineup->packs->format_1, name);
    if (pack->items > FLOE_PACK_MAX_ITEMS)
        return floe_fail(err, FLOE_CORRUPT, "the manifest gives %s more items than a pack can have", name);
    b->slot = b->item = 0;
    while (b->covering_count || b->next.pack == b->pack) FLOE_TRY(take_items(b, err));
    FLOE_TRY(skip_items(b, (uint32_t)pack->items, err));
    if (b->slot > UINT32_MAX)
        return floe_fail(err, FLOE_UNSUPPORTED, "too many files have their bytes in %s", name);
    b->live_rows += b->slot - (uint64_t)floe_bitmap_cardinality(b->empty);
    if (b->empty) FLOE_TRY(floe_bitmap_complement(b->empty, (uint32_t)b->slot, &filled, err));
    floe_bitmap_free(b->empty);
    b->empty = NULL;
    return visit(context, pack, (uint32_t)b->slot, filled, err);
}

/* ---- The tables ---- */

static floe_status break_tie(void *context, const floe_queued_row *tied, floe_error *err) {
    building *b = context;
    const floe_lineup_listing *listing = floe_map_get(&b->lineup->listings_by_id, tied->listing);
    span row = {.row = floe_row_number((size_t)(listing - b->lineup->listings), tied->index), .count = 1};
    memcpy(&row.slot, tied->note.data, sizeof row.slot);
    return sort_by_slot(b, row, tied->row.path, err);
}

static size_t table_bytes(const building *b) { return floe_store_tuning(b->store)->sort_bytes / 4; }

static floe_status list_by_slot(building *b, floe_error *err) {
    floe_runs *table = &b->lineup->rows_by_slot;
    FLOE_TRY(floe_sorter_rewind(b->by_slot, err));
    for (uint64_t free_slot = 0;;) {
        const floe_sorted *record;
        uint8_t key[NUMBER_BYTES];
        FLOE_TRY(count_step(b, err));
        FLOE_TRY(floe_sorter_next(b->by_slot, &record, err));
        if (!record) return floe_numbers_finish(&table->starts, err);
        uint64_t slot = floe_max(floe_load_be(record->key.data, NUMBER_BYTES), free_slot);
        uint64_t row = floe_load_le(record->value.data, NUMBER_BYTES);
        free_slot = slot + floe_load_le(record->value.data + NUMBER_BYTES, SPAN_BYTES - NUMBER_BYTES);
        FLOE_TRY(floe_runs_add(table, slot, row, table_bytes(b), err));
        floe_store_be(key, row, NUMBER_BYTES);
        FLOE_TRY(
            floe_sorter_add(b->by_row, (floe_view){key, sizeof key}, floe_view_at(&slot, sizeof slot), err));
    }
}

static floe_status list_by_row(building *b, floe_error *err) {
    floe_runs *table = &b->lineup->slots_by_row;
    uint64_t steps_back = 0;
    FLOE_TRY(floe_sorter_rewind(b->by_row, err));
    for (uint64_t slot, previous = 0;; previous = slot) {
        const floe_sorted *record;
        FLOE_TRY(count_step(b, err));
        FLOE_TRY(floe_sorter_next(b->by_row, &record, err));
        if (!record) break;
        memcpy(&slot, record->value.data, sizeof slot);
        steps_back += slot < previous;
        FLOE_TRY(
            floe_runs_add(table, floe_load_be(record->key.data, NUMBER_BYTES), slot, table_bytes(b), err));
    }
    b->lineup->scattered = steps_back > b->lineup->row_groups + b->live_rows / SCATTERED_ONE_IN;
    return floe_numbers_finish(&table->starts, err);
}

static floe_status name_listings(floe_lineup *lineup, const floe_files *files, floe_error *err) {
    for (size_t i = 0; i < files->count; i++) {
        floe_lineup_listing *listing = &lineup->listings[i];
        listing->file = &files->files[i];
        lineup->rows += listing->file->rows;
        lineup->may_have_links |= listing->file->may_have_links;
        FLOE_TRY(floe_file_listing_id(listing->file, &listing->id, err));
        if (!floe_map_put(&lineup->listings_by_id, listing->id, listing)) return floe_no_memory(err);
    }
    return FLOE_OK;
}

static floe_status build(building *b, const floe_files *files, floe_lineup_visitor visit, void *context,
                         floe_error *err) {
    size_t memory = floe_store_tuning(b->store)->sort_bytes;
    FLOE_TRY(name_listings(b->lineup, files, err));
    FLOE_TRY(floe_reference_runs_load(b->store, files, b->lineup->packs, &b->references, err));
    b->lineup->row_groups = b->references.row_groups;
    FLOE_TRY(floe_sorter_new(memory, &b->by_slot, err));
    FLOE_TRY(floe_reference_runs_next(&b->references, &b->next, err));
    while (b->next.pack != UINT32_MAX) FLOE_TRY(sweep_pack(b, visit, context, err));
    FLOE_TRY(sort_by_slot(b, b->open, floe_view_of(""), err));
    floe_reference_runs_release(&b->references);
    FLOE_TRY(floe_row_queue_drain(&b->tied, FLOE_WITH_PATH, break_tie, b, err));
    FLOE_TRY(floe_sorter_new(memory, &b->by_row, err));
    FLOE_TRY(list_by_slot(b, err));
    return list_by_row(b, err);
}

floe_status floe_lineup_new(floe_store *store, const floe_files *files, const floe_packs *packs,
                            floe_lineup_visitor visit, void *context, floe_lineup **out, floe_error *err) {
    building b = {store, calloc(1, sizeof(floe_lineup) + files->count * sizeof(floe_lineup_listing)),
                  .tied.store = store};
    *out = NULL;
    if (!b.lineup) return floe_no_memory(err);
    b.lineup->references = 1;
    b.lineup->packs = packs;
    floe_status s = build(&b, files, visit, context, err);
    floe_reference_runs_release(&b.references);
    free(b.covering);
    floe_bitmap_free(b.empty);
    floe_row_queue_release(&b.tied);
    floe_sorter_free(b.by_slot);
    floe_sorter_free(b.by_row);
    floe_buf_release(&b.key);
    if (s)
        floe_lineup_release(b.lineup);
    else
        *out = b.lineup;
    return s;
}

floe_lineup *floe_lineup_retain(floe_lineup *lineup) {
    lineup->references++;
    return lineup;
}

void floe_lineup_release(floe_lineup *lineup) {
    if (!lineup || --lineup->references) return;
    floe_map_release(&lineup->listings_by_id);
    floe_numbers_release(&lineup->rows_by_slot.starts);
    floe_numbers_release(&lineup->slots_by_row.starts);
    free(lineup->partial);
    free(lineup);
}
