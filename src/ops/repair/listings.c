/* Checks listings, a few at a time, and finds out which columns of which row groups are damaged. */
#include "ops/repair/listings.h"

#include "util/pipeline.h"
#include "util/source.h"

#include <stdlib.h>

enum { EXAMINED_AT_ONCE = 8, GROUPS_AT_ONCE = 8 };

floe_status floe_listing_get(floe_evidence *e, uint64_t id, floe_known_listing **out, floe_error *err) {
    if ((*out = floe_map_get(&e->listings, id))) return FLOE_OK;
    if (!(*out = floe_map_put_new(&e->listings, id, sizeof **out))) return floe_no_memory(err);
    **out = (floe_known_listing){id, floe_sealed_object_of(e, FLOE_ITEM_LISTING, id), .first_row_id = -1};
    return FLOE_OK;
}

void floe_known_listings_forget(floe_evidence *e) {
    FLOE_EACH_VALUE (floe_known_listing, listing, &e->listings) {
        free((char *)listing->origin.branch);
        free(listing->intact);
        floe_typed_release(listing->typed);
        floe_bitmap_free(listing->dead);
        floe_bitmap_free(listing->named);
        floe_bitmap_free(listing->misled);
        floe_bitmap_free(listing->kept);
        floe_bitmap_free(listing->at_head);
        floe_bitmap_free(listing->unsure);
        floe_new_object_free(listing->description);
    }
    floe_map_release_all(&e->listings);
}

floe_status floe_listing_hold(floe_known_listing *listing, const floe_bitmap *deleted, floe_error *err) {
    uint64_t before = listing->held ? floe_set_count(listing->dead) : UINT64_MAX;
    FLOE_TRY(listing->held ? floe_set_intersect(&listing->dead, deleted, err)
                           : floe_set_add_all(&listing->dead, deleted, err));
    listing->held = true;
    if (floe_set_count(listing->dead) < before) listing->traced = listing->copied = false;
    return FLOE_OK;
}

/* ---- Reading ---- */

typedef struct {
    const floe_evidence *evidence;
    floe_known_listing *listing;
    floe_listing_footer *footer;

    size_t indexes[GROUPS_AT_ONCE], count;
    floe_columns columns;
    floe_listing_group *groups[GROUPS_AT_ONCE];
} reading;

static floe_status read_footer(void *context, floe_source *source, floe_error *err) {
    reading *r = context;
    const floe_known_listing *listing = r->listing;
    FLOE_TRY(floe_listing_footer_read(source, listing->id, &r->footer, err));
    const floe_new_file *file = &r->footer->file;
    if (!listing->object.size || (file->rows == listing->rows && file->file_size == listing->object.size))
        return FLOE_OK;
    floe_listing_footer_free(r->footer);
    r->footer = NULL;
    return floe_fail(err, FLOE_CORRUPT, "it is not the file that its manifest describes");
}

static floe_status read_groups(void *context, floe_source *source, floe_error *err) {
    reading *r = context;
    return floe_listing_groups_read(source, r->footer, r->indexes, r->count, r->columns, r->groups, err);
}

static floe_status visit_groups(reading *r, size_t first, size_t count, floe_columns columns,
                                floe_stored_row_visitor visit, void *context, floe_error *err) {
    r->columns = columns;
    for (r->count = 0; r->count < count; r->count++) r->indexes[r->count] = first + r->count;
    FLOE_TRY(floe_sealed_use(r->evidence, &r->listing->object, read_groups, r, err));
    floe_status s = FLOE_OK;
    for (size_t i = 0; i < count; i++) {
        for (uint32_t index = r->groups[i]->first; !s && visit && index < r->groups[i]->end; index++) {
            floe_row row;
            floe_listing_group_row(r->groups[i], index, &row);
            s = visit(context, r->listing, index, &row, columns, err);
        }
        floe_listing_group_free(r->groups[i]);
    }
    return s;
}

static floe_status visit_rows(reading *r, floe_columns columns, floe_stored_row_visitor visit, void *context,
                              floe_error *err) {
    const floe_columns *intact = r->listing->intact;
    for (size_t first = 0, count; first < r->footer->group_count; first += count) {
        floe_columns readable = intact ? columns & intact[first] : columns;
        count = intact ? 1 : (size_t)floe_min(r->footer->group_count - first, GROUPS_AT_ONCE);
        if (readable) FLOE_TRY(visit_groups(r, first, count, readable, visit, context, err));
    }
    return FLOE_OK;
}

floe_status floe_listing_visit_stored(const floe_evidence *e, floe_known_listing *listing,
                                      floe_columns columns, floe_stored_row_visitor visit, void *context,
                                      floe_error *err) {
    if (listing->state == FLOE_LISTING_BROKEN && !listing->origin.branch) return FLOE_OK;
    reading r = {e, .listing = listing};
    floe_status s = floe_sealed_use(e, &listing->object, read_footer, &r, err);
    if (!s) s = visit_rows(&r, columns, visit, context, err);
    floe_listing_footer_free(r.footer);
    return floe_is_damage(s) ? floe_wrap(err, s, "%s has changed during the repair", listing->object.name)
                             : s;
}

floe_status floe_listing_peek(const floe_evidence *e, uint64_t id, bool *known, bool *format_1,
                              floe_error *err) {
    floe_known_listing listing = {id, .object = floe_sealed_object_of(e, FLOE_ITEM_LISTING, id)};
    reading r = {e, .listing = &listing};
    floe_status s = floe_sealed_use(e, &listing.object, read_footer, &r, err);
    *known = !s;
    *format_1 = !s && r.footer->format_1;
    floe_listing_footer_free(r.footer);
    return floe_is_damage(s) ? FLOE_OK : s;
}

/* ---- Finding the damage ---- */

typedef struct {
    const floe_listing_chunk *chunk;
    floe_buf scratch;
} chunk_check;

static floe_status check_chunk(void *context, floe_source *source, floe_error *err) {
    chunk_check *c = context;
    floe_view bytes;
    FLOE_TRY(floe_source_view(source, c->chunk->offset, c->chunk->length, &c->scratch, &bytes, err));
    return floe_hash(bytes) == c->chunk->checksum ? FLOE_OK : floe_fail(err, FLOE_CORRUPT, "wrong checksum");
}

typedef struct {
    size_t count;
    const floe_listing_chunk *last;
} bad_chunks;

static floe_status find_intact_columns(reading *r, size_t group, floe_columns *out, bad_chunks *bad,
                                       floe_error *err) {
    *out = FLOE_WITH_ALL;
    floe_status s = visit_groups(r, group, 1, *out, NULL, NULL, err);
    if (!floe_is_damage(s)) return s;
    for (size_t column = 0; column < floe_listing_column_count(r->footer); column++) {
        chunk_check c = {.chunk = floe_listing_chunk_at(r->footer, group, column)};
        s = c.chunk->length ? floe_sealed_use(r->evidence, &r->listing->object, check_chunk, &c, err)
                            : FLOE_OK;
        floe_buf_release(&c.scratch);
        if (!s) continue;
        if (!floe_is_damage(s)) return s;
        *bad = (bad_chunks){bad->count + 1, c.chunk};
        *out &= ~(1u << (column < FLOE_LISTING_COLUMNS ? column : FLOE_COLUMN_ATTRIBUTES));
    }
    if (~*out & FLOE_WITH_REFERENCE) *out &= ~(floe_columns)FLOE_WITH_REFERENCE;
    if (~*out & FLOE_WITH_LINEAGE) *out &= ~(floe_columns)FLOE_WITH_LINEAGE;
    s = *out ? visit_groups(r, group, 1, *out, NULL, NULL, err) : FLOE_OK;
    if (s) *out = 0; /* it has its checksums, and yet cannot be decoded */
    return floe_is_damage(s) ? FLOE_OK : s;
}

static floe_status locate_damage(reading *r, floe_error *err) {
    floe_known_listing *listing = r->listing;
    bad_chunks bad = {0};
    size_t broken = 0;
    if (!(listing->intact = calloc(r->footer->group_count, sizeof *listing->intact)))
        return floe_no_memory(err);
    for (size_t group = 0; group < r->footer->group_count; group++) {
        FLOE_TRY(find_intact_columns(r, group, &listing->intact[group], &bad, err));
        broken += listing->intact[group] != FLOE_WITH_ALL;
    }
    if (bad.count == 1 && broken == 1 && !listing->object.flipped) {
        FLOE_TRY(floe_sealed_mend_range(r->evidence, &listing->object, bad.last->offset, bad.last->length,
                                        bad.last->checksum, err));
        if (listing->object.flipped) broken = 0;
    }
    if (broken) return FLOE_OK;
    free(listing->intact);
    listing->intact = NULL;
    return FLOE_OK;
}

/* ---- Examining ---- */

typedef struct {
    floe_known_listing *listing;
    floe_error damage;
} examination;

static floe_status check_reference(void *evidence, floe_known_listing *listing, uint32_t index,
                                   const floe_row *row, floe_columns columns, floe_error *err) {
    const floe_known_pack *pack = floe_pack_find(evidence, row->pack, false);
    (void)columns, (void)err;
    listing->mirrored = row->item == index && (!index || row->pack == listing->mirrored) ? row->pack : 0;
    listing->in_doubt |= !floe_pack_has(pack, row) || !pack->listed || floe_pack_is_damaged(pack);
    return FLOE_OK;
}

static floe_status check_rows(reading *r, examination *x, floe_error *err) {
    floe_known_listing *listing = r->listing;
    floe_error failure;
    listing->rows = r->footer->file.rows;
    listing->object.size = r->footer->file.file_size;
    listing->format_1 = r->footer->format_1;
    listing->origin = r->footer->origin;
    floe_typed_release(listing->typed);
    listing->typed = floe_typed_retain(r->footer->typed);
    if (!(listing->origin.branch = strdup(r->footer->origin.branch))) return floe_no_memory(err);
    if (listing->format_1) return FLOE_OK; /* the seal covers its rows, and the rest is a pack's */
    floe_status s =
        visit_rows(r, FLOE_WITH_ALL | FLOE_WITH_MAGIC, check_reference, (void *)r->evidence, &failure);
    if (!floe_is_damage(s)) return s ? floe_error_copy(err, &failure) : FLOE_OK;
    if (!x->damage.status) x->damage = failure;
    return locate_damage(r, err);
}

static floe_status examine(void *evidence, void *slot, floe_error *err) {
    examination *x = slot;
    floe_known_listing *listing = x->listing;
    reading r = {evidence, .listing = listing};
    bool readable = false;
    floe_status s =
        floe_sealed_examine(evidence, &listing->object, read_footer, &r, &readable, &x->damage, err);
    if (!s && readable) s = check_rows(&r, x, err);
    if (!s && !x->damage.status)
        s = floe_new_object_make(listing->id, &r.footer->file, &listing->description, err);
    if (!s)
        listing->state = !readable || listing->intact ? FLOE_LISTING_BROKEN
                         : x->damage.status           ? FLOE_LISTING_FLAWED
                                                      : FLOE_LISTING_SOUND;
    listing->in_doubt |= listing->needs_copy = x->damage.status;
    floe_listing_footer_free(r.footer);
    return s;
}

static floe_status note_findings(void *evidence, void *slot, floe_status examined, floe_error *err) {
    const examination *x = slot;
    FLOE_TRY(examined);
    return x->damage.status ? floe_evidence_note(evidence, x->listing->object.name, &x->damage, err)
                            : FLOE_OK;
}

floe_status floe_listings_examine(floe_evidence *e, floe_error *err) {
    floe_pipeline_options options = {EXAMINED_AT_ONCE, sizeof(examination), .context = e, examine,
                                     note_findings};
    floe_pipeline *pipeline;
    floe_status s = floe_pipeline_new(e->pool, &options, &pipeline, err);
    FLOE_EACH_VALUE (floe_known_listing, listing, &e->listings) {
        if (s || listing->state != FLOE_LISTING_UNSEEN) continue;
        *(examination *)floe_pipeline_slot(pipeline) = (examination){.listing = listing};
        s = floe_pipeline_submit(pipeline, 0, err);
    }
    if (!s) s = floe_pipeline_drain(pipeline, err);
    floe_pipeline_free(pipeline);
    return s;
}
