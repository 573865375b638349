/* Keeps what is known of the rows of broken listings in `evidence->broken_rows`. */
#include "ops/repair/rows.h"

#include "ops/repair/facts.h"
#include "ops/repair/indexes.h"
#include "ops/repair/twins.h"

#include <stdio.h>
#include <sys/stat.h>

/* The kinds of facts. The last two hold only labels. */
enum { STORED, INDEXED, SAME_PATH, SAME_ITEM };

/* The start of a record. The path and the attributes follow. */
typedef struct {
    uint64_t size, checksum, pack, offset;
    int64_t modified_us, row_id, updated_sequence_number;
    uint32_t mode, item;
    uint16_t columns, path_length, format_1, has_labels;
} fixed_part;

typedef struct {
    floe_row row;
    floe_columns columns; /* that are known */
    bool has_labels;
} record;

enum { NEEDED_COLUMNS = FLOE_WITH_ENTRY & ~FLOE_WITH_ATTRIBUTES };

static record decode(floe_view value) {
    fixed_part f;
    if (!value.len) return (record){.row = {.row_id = -1, .updated_sequence_number = -1}};
    memcpy(&f, value.data, sizeof f);
    return (record){{floe_view_at(value.data + sizeof f, f.path_length), f.size, f.modified_us, f.checksum,
                     f.mode, floe_view_from(value, sizeof f + f.path_length), f.pack, f.item, f.row_id,
                     f.updated_sequence_number, f.format_1, f.offset},
                    f.columns,
                    f.has_labels};
}

/* ---- Visiting ---- */

typedef struct {
    floe_evidence *evidence;
    floe_known_rows_visitor visitor;
} visiting;

static bool is_wanted(const visiting *v, const floe_known_listing *listing) {
    return !v->visitor.wanted || v->visitor.wanted(v->visitor.context, listing);
}

static floe_status visit_broken(void *context, uint64_t id, uint32_t index,
                                const floe_view values[FLOE_FACT_KINDS], floe_error *err) {
    const visiting *v = context;
    floe_known_listing *listing = floe_map_get(&v->evidence->listings, id);
    if (!floe_set_has(listing->named, index) || !is_wanted(v, listing)) return FLOE_OK;
    record stored = decode(values[STORED]), indexed = decode(values[INDEXED]);
    bool distrusted =
        NEEDED_COLUMNS & ~stored.columns || (indexed.columns && floe_set_has(listing->misled, index));
    floe_known_row known = {listing, index, .row = distrusted ? indexed.row : stored.row};
    known.row.row_id = stored.row.row_id;
    known.row.updated_sequence_number = stored.row.updated_sequence_number;
    if (stored.columns & FLOE_WITH_ATTRIBUTES)
        known.row.attributes = stored.row.attributes;
    else if ((known.lost_labels = !indexed.columns || indexed.has_labels))
        known.row.attributes = values[SAME_PATH].len   ? values[SAME_PATH]
                               : values[SAME_ITEM].len ? values[SAME_ITEM]
                                                       : floe_view_of("");
    return v->visitor.visit(v->visitor.context, &known, err);
}

static floe_status visit_stored(void *context, floe_known_listing *listing, uint32_t index,
                                const floe_row *row, floe_columns columns, floe_error *err) {
    const visiting *v = context;
    (void)columns;
    return v->visitor.visit(v->visitor.context, &(floe_known_row){listing, index, .row = *row}, err);
}

typedef struct {
    const visiting *visiting;
    floe_known_listing *listing;
} finding;

static floe_status visit_found(void *context, floe_known_pack *pack, const floe_pack_item *item,
                               floe_error *err) {
    const finding *f = context;
    char path[64];
    snprintf(path, sizeof path, FLOE_LOST_AND_FOUND "%c%016" PRIx64 "-%" PRIu32,
             f->visiting->evidence->lost_and_found_is_taken ? '-' : '/', pack->id, item->number);
    floe_row row = {floe_view_of(path),
                    item->size,
                    floe_time_is_storable(pack->object.stored_us) ? pack->object.stored_us : 0,
                    item->checksum,
                    S_IFREG | S_IRUSR | S_IWUSR,
                    floe_view_of(""),
                    pack->id,
                    item->number,
                    .row_id = -1,
                    .updated_sequence_number = -1};
    return visit_stored((void *)f->visiting, f->listing, item->number, &row, FLOE_WITH_ALL, err);
}

floe_status floe_known_rows_visit(floe_evidence *e, floe_known_rows_visitor visitor, floe_error *err) {
    visiting v = {e, visitor};
    bool wants_broken = false;
    FLOE_EACH_VALUE (floe_known_listing, listing, &e->listings) {
        if (listing->state == FLOE_LISTING_UNSEEN || !is_wanted(&v, listing)) continue;
        if (listing->state == FLOE_LISTING_BROKEN)
            wants_broken = true;
        else if (listing->state == FLOE_LISTING_FOUND)
            FLOE_TRY(floe_pack_visit_items(e, listing->found_in, visit_found, &(finding){&v, listing}, err));
        else
            FLOE_TRY(floe_listing_visit_stored(e, listing, visitor.columns, visit_stored, &v, err));
    }
    return wants_broken ? floe_facts_visit(e->broken_rows, visit_broken, &v, err) : FLOE_OK;
}

/* ---- Gathering ---- */

typedef struct {
    floe_evidence *evidence;
    floe_buf value;
    floe_twins twins;
} gathering;

static bool is_due(void *unused, const floe_known_listing *listing) {
    (void)unused;
    return listing->state == FLOE_LISTING_BROKEN && !listing->gathered;
}

static floe_status keep(gathering *g, floe_known_listing *listing, uint32_t index, unsigned kind, record r,
                        floe_error *err) {
    const floe_row *row = &r.row;
    fixed_part fixed = {row->size,
                        row->checksum,
                        row->pack,
                        row->offset,
                        row->modified_us,
                        row->row_id,
                        row->updated_sequence_number,
                        row->mode,
                        row->item,
                        (uint16_t)r.columns,
                        (uint16_t)row->path.len,
                        row->format_1,
                        r.has_labels};
    floe_buf_clear(&g->value);
    floe_buf_append(&g->value, &fixed, sizeof fixed);
    floe_buf_view_append(&g->value, row->path);
    floe_buf_view_append(&g->value, row->attributes);
    FLOE_TRY(floe_buf_status(&g->value, err));
    if (!(NEEDED_COLUMNS & ~r.columns)) FLOE_TRY(floe_set_add(&listing->named, index, err));
    return floe_facts_add(&g->evidence->broken_rows, floe_fact_key_of(listing->id, index, kind),
                          floe_buf_view(&g->value), err);
}

static floe_status keep_stored(void *context, floe_known_listing *listing, uint32_t index,
                               const floe_row *row, floe_columns columns, floe_error *err) {
    return keep(context, listing, index, STORED, (record){*row, .columns = columns}, err);
}

static floe_status keep_indexed(void *context, const floe_entry *entry, floe_error *err) {
    gathering *g = context;
    floe_known_listing *listing = floe_map_get(&g->evidence->listings, entry->listing);
    if (!listing || !is_due(NULL, listing) || strlen(entry->path) > FLOE_PATH_MAX ||
        entry->row >= (listing->object.size ? listing->rows : FLOE_LISTING_MAX_ROWS))
        return FLOE_OK;
    record r = {floe_row_of_entry(entry, floe_view_of("")), NEEDED_COLUMNS,
                entry->flags & FLOE_ENTRY_HAS_ATTRIBUTES};
    listing->format_1 |= r.row.format_1 = entry->flags & FLOE_ENTRY_FORMAT_1;
    r.row.offset = entry->offset;
    listing->rows = floe_max(listing->rows, entry->row + 1);
    return keep(g, listing, entry->row, INDEXED, r, err);
}

/* A path cannot start with a NUL, so the two kinds of keys never meet. */
enum { ITEM_KEY_BYTES = 13 };
static floe_twin_key twin_key(const floe_row *row, unsigned kind, uint8_t item[ITEM_KEY_BYTES]) {
    item[0] = 0;
    floe_store_be(item + 1, row->pack, 8);
    floe_store_be(item + 9, row->item, 4);
    return (floe_twin_key){row->size, row->checksum,
                           kind == SAME_PATH ? row->path : floe_view_at(item, ITEM_KEY_BYTES)};
}

static floe_status want_labels(void *context, const floe_known_row *r, floe_error *err) {
    gathering *g = context;
    uint8_t item[ITEM_KEY_BYTES];
    for (unsigned kind = SAME_PATH; r->lost_labels && kind <= SAME_ITEM; kind++) {
        floe_fact_key who = floe_fact_key_of(r->listing->id, r->index, kind);
        FLOE_TRY(floe_twins_want(&g->twins, twin_key(&r->row, kind, item), floe_fact_key_view(&who), err));
    }
    return FLOE_OK;
}

static floe_status offer_labels(void *context, const floe_known_row *r, floe_error *err) {
    gathering *g = context;
    uint8_t item[ITEM_KEY_BYTES];
    uint64_t rank = floe_max((uint64_t)r->listing->sequence_number, r->listing->origin.after);
    for (unsigned kind = SAME_PATH; r->row.attributes.len && !r->lost_labels && kind <= SAME_ITEM; kind++)
        FLOE_TRY(floe_twins_offer(&g->twins, twin_key(&r->row, kind, item), rank, r->row.attributes, err));
    return FLOE_OK;
}

static floe_status gather(gathering *g, floe_error *err) {
    floe_evidence *e = g->evidence;
    FLOE_EACH_VALUE (floe_known_listing, listing, &e->listings)
        if (is_due(NULL, listing))
            FLOE_TRY(floe_listing_visit_stored(e, listing, FLOE_WITH_ALL, keep_stored, g, err));
    if (e->index_io) FLOE_TRY(floe_indexes_visit_all(e, keep_indexed, g, err));
    FLOE_TRY(floe_known_rows_visit(e, (floe_known_rows_visitor){is_due, FLOE_WITH_ALL, want_labels, g}, err));
    if (!g->twins.wanted) return FLOE_OK;
    FLOE_TRY(
        floe_known_rows_visit(e, (floe_known_rows_visitor){NULL, FLOE_WITH_ENTRY, offer_labels, g}, err));
    return floe_twins_join(&g->twins, e->broken_rows, err);
}

floe_status floe_rows_gather(floe_evidence *e, floe_error *err) {
    bool due = false;
    FLOE_TRY(floe_listings_examine(e, err));
    FLOE_EACH_VALUE (const floe_known_listing, listing, &e->listings) due |= is_due(NULL, listing);
    if (!due) return FLOE_OK;
    gathering g = {.evidence = e};
    floe_status s = gather(&g, err);
    FLOE_EACH_VALUE (floe_known_listing, listing, &e->listings)
        listing->gathered |= !s && is_due(NULL, listing);
    floe_buf_release(&g.value);
    floe_twins_release(&g.twins);
    return s;
}
