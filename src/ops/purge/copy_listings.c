/* Writes the rows that stay from one listing into a new one. */
#include "ops/purge/steps.h"

typedef struct {
    floe_search *search;
    floe_write_queue *write_queue;
    floe_progress done;
    floe_listing_output output;
} copying;

/* Rows are only ever added to those that go, and the ids of packs are random. */
static uint64_t basis_of(const floe_searched_listing *listing) {
    uint64_t sum = (uint64_t)floe_bitmap_cardinality(listing->erased);
    for (size_t i = 0; i < listing->pack_count; i++)
        if (floe_pack_changes(listing->packs[i])) sum += listing->packs[i]->replacement.object->id;
    return sum;
}

static floe_status copy_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    copying *c = context;
    floe_searched_listing *listing = floe_map_get(&c->search->listings, rows->listing);
    const floe_tuning *tuning = floe_store_tuning(c->search->store);
    if (!rows->first)
        FLOE_TRY(floe_listing_output_start(&c->output, floe_random(&tuning->env), &tuning->listing, err));
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        if (floe_bitmap_contains(listing->erased, i)) continue;
        FLOE_TRY(floe_rows_get(rows, i, &row, err));
        const floe_searched_pack *pack = floe_map_get(&c->search->packs, row.pack);
        if (floe_pack_changes(pack)) {
            row.pack = pack->replacement.object->id;
            row.item = floe_pack_renumber(pack, row.item);
        }
        FLOE_TRY(floe_listing_writer_add(c->output.writer, &row, err));
    }
    c->done.files += rows->end - rows->first;
    if (rows->end == listing->file.rows) {
        floe_listing_writer_set_typed(c->output.writer, rows->footer->typed);
        FLOE_TRY(floe_listing_output_finish(&c->output, c->write_queue, &rows->footer->origin,
                                            &listing->replacement.object, err));
        listing->replacement.basis = basis_of(listing);
        if (!(listing->replacement.ranks = floe_ranks_new(listing->erased, listing->file.rows)))
            return floe_no_memory(err);
        c->done.bytes += listing->file.size;
    }
    return floe_store_report(c->search->store, &c->done, err);
}

static bool lacks_replacement(const floe_searched_listing *listing) {
    return listing->changes && !listing->replacement.object && !floe_listing_is_dropped(listing);
}

floe_status floe_listings_copy(floe_search *search, floe_write_queue *write_queue, floe_error *err) {
    copying c = {search, .write_queue = write_queue};
    FLOE_EACH_VALUE (floe_searched_listing, listing, &search->listings)
        if (!listing->changes || listing->replacement.basis != basis_of(listing))
            floe_replacement_forget(&listing->replacement);
    floe_rows_walk walk = {FLOE_WITH_ALL, .visit = copy_rows, .context = &c};
    floe_status s = floe_search_visit(search, lacks_replacement, walk, &c.done, err);
    floe_listing_output_drop(&c.output);
    return s;
}

floe_status floe_listing_remap(const floe_searched_listing *listing, const floe_bitmap *deleted,
                               floe_bitmap *out, floe_error *err) {
    int64_t rows[512];
    if (floe_bitmap_maximum(deleted) >= (int64_t)listing->file.rows)
        return floe_fail(err, FLOE_CORRUPT, "a vector of %s deletes a row past its last", listing->name);
    uint64_t from = 0;
    for (size_t count; (count = floe_bitmap_list(deleted, from, rows, FLOE_COUNT(rows)));) {
        for (size_t i = 0; i < count; i++)
            if (!floe_bitmap_contains(listing->erased, rows[i]))
                FLOE_TRY(floe_bitmap_add(out, floe_listing_renumber(listing, (uint32_t)rows[i]), err));
        from = (uint64_t)rows[count - 1] + 1;
    }
    return FLOE_OK;
}
