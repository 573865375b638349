/* Works out what each listing with nameless rows can have referred to, from the commit that added it. */
#include "ops/repair/lost_found.h"

#include "ops/repair/conversion.h"
#include "ops/repair/order.h"
#include "ops/repair/rows.h"
#include "table/resolve.h"
#include "util/hash.h"

#include <stdlib.h>

typedef struct {
    const floe_known_listing *listing;
    enum {
        NO_PACKS,  /* older rows have all of its files */
        OWN_PACKS, /* those of its commit */
        ALL_PACKS  /* that are no newer */
    } refers_to;
    const floe_known_pack *mirrored; /* if not NULL, each row referred to its item of the same number */
    bool revives, knows_replaced;
    floe_row_set replaced; /* the rows that its commit deleted */
} lost_case;

void floe_lost_found_release(floe_lost_found *found) {
    FLOE_EACH_VALUE (lost_case, c, &found->cases) floe_row_set_release(&c->replaced);
    floe_map_release_all(&found->cases);
}

static bool has_nameless_row(const floe_known_listing *listing, const floe_bitmap *deleted) {
    if (listing->state != FLOE_LISTING_BROKEN) return false;
    for (uint64_t row = 0; row < listing->rows; row++)
        if (!floe_set_has(deleted, row) && !floe_listing_has_name(listing, row)) return true;
    return !listing->rows;
}

/* The part's case, if the version has any of its nameless rows. */
static const lost_case *case_of(const floe_lost_found *found, const floe_part *part) {
    const lost_case *c = floe_map_get(&found->cases, part->listing->id);
    return c && part->held && has_nameless_row(part->listing, part->deleted) ? c : NULL;
}

/* ---- What a listing can have referred to ---- */

static floe_status note_replaced(lost_case *c, const floe_contents *before, const floe_contents *after,
                                 floe_error *err) {
    FLOE_EACH_VALUE (const floe_part, was, &before->parts) {
        const floe_part *is = floe_map_get(&after->parts, was->listing->id);
        floe_bitmap *rows = NULL;
        if (!was->held) continue;
        floe_status s = floe_set_add_others(&rows, was->deleted, was->listing->rows, err);
        if (!s && is && is->held) s = floe_set_intersect(&rows, is->deleted, err);
        if (s) floe_set_clear(&rows);
        FLOE_TRY(rows ? floe_row_set_put(&c->replaced, was->listing->id, rows, err) : s);
    }
    return FLOE_OK;
}

static floe_status compare_with_parent(const floe_lost_found *found, lost_case *c, floe_error *err) {
    floe_survey *survey = found->survey;
    const floe_snapshot *added = floe_metadata_snapshot_at(survey->base, c->listing->sequence_number);
    const floe_snapshot *parent = added ? floe_snapshot_parent(survey->base, added) : NULL;
    if (!parent || !floe_survey_of(survey, added)->exact || !floe_survey_of(survey, parent)->exact)
        return FLOE_OK;
    floe_contents before = {0}, after = {0};
    const char *operation = NULL;
    floe_status s = floe_snapshot_summary(added, "operation", &operation, err);
    if (!s) s = floe_survey_read(survey, parent, &before, err);
    if (!s) s = floe_survey_read(survey, added, &after, err);
    if (!s) s = note_replaced(c, &before, &after, err);
    c->knows_replaced = true;
    c->refers_to = floe_view_equal(floe_view_of(operation), floe_view_of("replace")) ? NO_PACKS : OWN_PACKS;
    FLOE_EACH_VALUE (const floe_part, part, &before.parts)
        if (case_of(found, part)) c->refers_to = ALL_PACKS;
    floe_contents_release(&before);
    floe_contents_release(&after);
    return s;
}

static floe_status study(const floe_lost_found *found, lost_case *c, floe_error *err) {
    const floe_evidence *e = found->survey->evidence;
    int64_t commit = c->listing->sequence_number;
    uint64_t rows = 0, items = 0;
    const floe_known_pack *own = NULL;
    FLOE_EACH_VALUE (const floe_known_listing, listing, &e->listings)
        if (listing->sequence_number == commit) rows += listing->rows;
    FLOE_EACH_VALUE (const floe_known_pack, pack, &e->packs) {
        if (!commit || pack->stated.sequence_number != commit || !pack->needed) continue;
        items += pack->items;
        own = pack;
    }
    c->refers_to = ALL_PACKS;
    FLOE_TRY(compare_with_parent(found, c, err));
    /* Each item that a commit writes gets a row, in the same order. So if it has no more rows than items, it
     * refers to no older bytes. */
    c->revives = !own || items < rows || c->refers_to == NO_PACKS;
    if (c->revives) return FLOE_OK;
    c->refers_to = OWN_PACKS;
    if (own->items == items && c->listing->rows == items) c->mirrored = own;
    return FLOE_OK;
}

static bool may_refer(const lost_case *c, const floe_known_pack *pack) {
    int64_t commit = c->listing->sequence_number, added = pack->stated.sequence_number;
    if (c->refers_to == OWN_PACKS) return added == commit || (!added && !c->mirrored);
    return c->refers_to == ALL_PACKS && (!commit || added <= commit);
}

/* ---- Older rows ---- */

static floe_status revive(floe_evidence *e, floe_contents *contents, uint64_t id, const floe_bitmap *rows,
                          floe_error *err) {
    floe_part *part;
    floe_bitmap *revived = NULL;
    FLOE_TRY(floe_contents_part(e, contents, id, &part, err));
    if (!part->held) FLOE_TRY(floe_set_add_others(&part->deleted, NULL, part->listing->rows, err));
    part->held = part->deletions_known = true;
    floe_status s = floe_set_add_all(&revived, rows, err);
    if (!s) s = floe_set_intersect(&revived, part->deleted, err);
    if (!s) s = floe_set_add_all(&part->revived, revived, err);
    if (!s) s = floe_set_subtract(&part->deleted, revived, err);
    floe_bitmap_free(revived);
    return s;
}

static floe_status revive_for(floe_evidence *e, const lost_case *c, floe_contents *contents,
                              floe_error *err) {
    const floe_map *replaced = &c->replaced.by_listing;
    for (size_t i = 0; i < replaced->cap; i++)
        if (replaced->slots[i].value)
            FLOE_TRY(revive(e, contents, replaced->slots[i].key, replaced->slots[i].value, err));
    /* Without the parent, any row counts that may have been deleted by that commit. */
    FLOE_EACH_VALUE (floe_part, part, &contents->parts) {
        int64_t commit = c->listing->sequence_number;
        if (!c->knows_replaced && part->held && part->sequence_number < commit &&
            part->vector_sequence_number >= commit)
            FLOE_TRY(revive(e, contents, part->listing->id, part->deleted, err));
    }
    return FLOE_OK;
}

static floe_status revive_in(const floe_lost_found *found, const floe_snapshot *snapshot,
                             floe_contents *contents, floe_error *err) {
    bool revived = false;
    FLOE_TRY(floe_survey_read(found->survey, snapshot, contents, err));
    FLOE_EACH_VALUE (const lost_case, c, &found->cases) {
        const floe_part *part = floe_map_get(&contents->parts, c->listing->id);
        if (c->revives && part && case_of(found, part))
            FLOE_TRY(revive_for(found->survey->evidence, c, contents, err));
    }
    FLOE_EACH_VALUE (const floe_part, part, &contents->parts) revived |= part->revived != NULL;
    return revived ? floe_survey_decide(found->survey, snapshot, contents, &(floe_row_set){.by_listing = {0}},
                                        err)
                   : FLOE_OK;
}

/* ---- Items without a row ---- */

typedef struct {
    floe_evidence *evidence;
    floe_map named; /* a floe_bitmap of items, by pack */
} naming;

static bool is_stored(void *unused, const floe_known_listing *listing) {
    (void)unused;
    return !listing->found_in;
}

static floe_status note_named(void *context, const floe_known_row *r, floe_error *err) {
    naming *n = context;
    n->evidence->lost_and_found_is_taken |= floe_view_equal(r->row.path, floe_view_of(FLOE_LOST_AND_FOUND));
    /* A pack of format 1 counts for the one that an upgrade has made of it. */
    floe_bitmap *items = floe_map_get(&n->named, r->row.pack);
    if (items) return floe_bitmap_add(items, r->row.item, err);
    floe_status s = floe_set_add(&items, r->row.item, err);
    if (!s && !floe_map_put(&n->named, r->row.pack, items)) s = floe_no_memory(err);
    if (s) floe_bitmap_free(items);
    return s;
}

static uint64_t id_of_finds(const floe_known_pack *pack) {
    return floe_hash(floe_view_at(&pack->id, sizeof pack->id));
}

static floe_status make_finds(floe_evidence *e, floe_known_pack *pack, const floe_bitmap *named,
                              floe_known_listing **out, floe_error *err) {
    floe_bitmap *others = NULL;
    FLOE_TRY(floe_listing_get(e, id_of_finds(pack), out, err));
    floe_known_listing *listing = *out;
    listing->state = FLOE_LISTING_FOUND;
    listing->found_in = pack;
    listing->rows = pack->items;
    listing->in_doubt = listing->needs_copy = true;
    floe_status s = floe_set_add_all(&others, named, err);
    if (!s) s = floe_set_add_all(&others, pack->bad_items, err);
    if (!s) s = floe_listing_hold(listing, others, err);
    floe_bitmap_free(others);
    return s;
}

/* `mirror` is a part whose deleted rows are the items to leave out, or NULL. */
static floe_status add_finds(floe_evidence *e, floe_contents *contents, const floe_known_listing *finds,
                             const floe_part *mirror, floe_error *err) {
    floe_part *part;
    floe_bitmap *deleted = NULL;
    FLOE_TRY(floe_contents_part(e, contents, finds->id, &part, err));
    floe_status s = floe_set_add_all(&deleted, finds->dead, err);
    if (!s && mirror) s = floe_set_add_all(&deleted, mirror->deleted, err);
    if (!s)
        s = part->held ? floe_set_intersect(&part->deleted, deleted, err)
                       : floe_set_add_all(&part->deleted, deleted, err);
    part->held = part->deletions_known = true;
    floe_bitmap_free(deleted);
    return s;
}

static floe_status search_pack(const floe_lost_found *found, floe_known_pack *pack, const floe_bitmap *named,
                               floe_error *err) {
    const floe_survey *survey = found->survey;
    floe_known_listing *finds;
    bool wanted = false;
    FLOE_EACH_VALUE (const lost_case, c, &found->cases) wanted |= may_refer(c, pack);
    /* A guess cannot tell which listings there were. But gc keeps no pack that has no row at all. */
    bool lost_listing = !named && survey->guessed;
    if (!wanted && !lost_listing) return FLOE_OK;
    FLOE_TRY(make_finds(survey->evidence, pack, named, &finds, err));
    for (size_t i = 0; lost_listing && i < survey->base->snapshot_count; i++)
        if (survey->versions[i].guessed && !survey->versions[i].exact)
            FLOE_TRY(add_finds(survey->evidence, survey->versions[i].guessed, finds, NULL, err));
    return FLOE_OK;
}

static floe_status search_packs(const floe_lost_found *found, floe_error *err) {
    floe_evidence *e = found->survey->evidence;
    naming n = {.evidence = e};
    floe_columns columns = FLOE_WITH_PATH | FLOE_WITH_REFERENCE;
    floe_status s =
        floe_known_rows_visit(e, (floe_known_rows_visitor){is_stored, columns, note_named, &n}, err);
    FLOE_EACH_VALUE (floe_known_pack, pack, &e->packs) {
        const floe_bitmap *named = floe_map_get(&n.named, pack->id);
        if (!s && !pack->format_1 && (pack->state == FLOE_PACK_SOUND || pack->state == FLOE_PACK_FLAWED) &&
            floe_set_count(named) < pack->items)
            s = search_pack(found, pack, named, err);
    }
    FLOE_EACH_VALUE (floe_bitmap, items, &n.named) floe_bitmap_free(items);
    floe_map_release(&n.named);
    return s;
}

floe_status floe_lost_found_add(const floe_lost_found *found, floe_contents *contents, floe_error *err) {
    floe_evidence *e = found->survey->evidence;
    FLOE_EACH_VALUE (const lost_case, c, &found->cases) {
        const floe_part *part = floe_map_get(&contents->parts, c->listing->id);
        if (!part || !case_of(found, part)) continue;
        FLOE_EACH_VALUE (const floe_known_listing, finds, &e->listings)
            if (finds->found_in && may_refer(c, finds->found_in))
                FLOE_TRY(add_finds(e, contents, finds, c->mirrored == finds->found_in ? part : NULL, err));
    }
    return FLOE_OK;
}

floe_status floe_lost_found_search(floe_lost_found *found, floe_error *err) {
    floe_survey *survey = found->survey;
    floe_evidence *e = survey->evidence;
    /* In format 1, bytes go with their names. Any packs beside it are those of an upgrade that was killed,
     * and a purge since then has not reached them. */
    if (survey->base->format == 1 || (survey->history->format_unknown && floe_conversion_is_due(e)))
        return FLOE_OK;
    FLOE_EACH_VALUE (const floe_known_listing, listing, &e->listings) {
        if (!listing->held || listing->format_1 || !has_nameless_row(listing, listing->dead)) continue;
        lost_case *c = floe_map_put_new(&found->cases, listing->id, sizeof *c);
        if (!c) return floe_no_memory(err);
        c->listing = listing;
    }
    if (!found->cases.count && !survey->guessed) return FLOE_OK;
    if (!survey->content_is_whole) FLOE_TRY(floe_order_need_all(e, err));
    FLOE_EACH_VALUE (lost_case, c, &found->cases) FLOE_TRY(study(found, c, err));
    for (size_t i = 0; found->cases.count && i < survey->base->snapshot_count; i++) {
        if (!survey->versions[i].has_ref || !survey->versions[i].exact) continue;
        floe_contents contents = {0};
        floe_status s = revive_in(found, &survey->base->snapshots[i], &contents, err);
        floe_contents_release(&contents);
        FLOE_TRY(s);
    }
    return search_packs(found, err);
}
