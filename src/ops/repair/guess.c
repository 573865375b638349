/* Guesses what a version held from the ages of objects: the newest vector of a listing, and the newest row
 * of a path. */
#include "ops/repair/guess.h"

#include "format/dv/encoding.h"
#include "ops/repair/rows.h"
#include "pack/path.h"

#include <floeberg/puffin.h>
#include <stdlib.h>

/* ---- Vectors ---- */

static floe_status try_vector(const floe_evidence *e, floe_contents *contents, const floe_item *item,
                              const floe_puffin *puffin, size_t index, floe_map *sources, floe_error *err) {
    const floe_puffin_blob *blob = floe_puffin_blob_at(puffin, index);
    const char *path =
        floe_puffin_find_property(blob->properties, blob->property_count, FLOE_DV_DATA_FILE_KEY);
    floe_item named;
    if (!floe_item_of_path(floe_view_of(path), &named)) return FLOE_OK;
    floe_part *part = floe_map_get(&contents->parts, named.id);
    /* An upgrade keeps the numbers of rows, so the vectors of an old pack also serve its listing. */
    if (part && part->converted_to) part = floe_map_get(&contents->parts, named.id = part->converted_to->id);
    if (!part || part->deletions_known) return FLOE_OK;
    /* A vector that a readable manifest names is an ancestor's, or that of another branch. */
    char name[FLOE_ITEM_NAME_SIZE];
    if (part->inherited &&
        floe_vector_is_known(e, &(floe_vector_place){floe_item_name(item, name), .offset = blob->offset}))
        return FLOE_OK;
    const floe_item *earlier = floe_map_get(sources, named.id);
    if (earlier && earlier->modified_us > item->modified_us) return FLOE_OK;

    uint8_t *bytes;
    size_t length;
    floe_bitmap *deleted = NULL;
    floe_status s = floe_puffin_read(puffin, index, FLOE_DV_MAX_LENGTH, &bytes, &length, err);
    if (s) return s == FLOE_INVALID ? FLOE_OK : s;
    s = floe_bitmap_parse(floe_view_at(bytes, length), FLOE_BITMAP_DV_BLOB, "", 0, &deleted, err);
    free(bytes);
    if (s) return s == FLOE_CORRUPT ? FLOE_OK : s;
    /* A listing's vectors grow, which settles a tie. */
    bool wins = (earlier && earlier->modified_us < item->modified_us) ||
                floe_bitmap_cardinality(deleted) > floe_bitmap_cardinality(part->deleted);
    floe_bitmap_free(wins ? part->deleted : deleted);
    if (wins) part->deleted = deleted;
    return !wins || floe_map_put(sources, named.id, (void *)item) ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_guess_deletions(floe_evidence *e, floe_contents *contents, floe_error *err) {
    floe_map sources = {0}; /* the item that each part's vector came from */
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < e->objects.count; i++) {
        const floe_item *item = &e->objects.items[i];
        char name[FLOE_ITEM_NAME_SIZE];
        floe_source *source = NULL;
        floe_puffin *puffin = NULL;
        if (item->kind != FLOE_ITEM_VECTORS) continue;
        s = floe_check_interrupt(e->env, err);
        if (!s)
            s = floe_backend_open_source(e->backend, floe_item_name(item, name), item->size, 0, &source, err);
        if (!s) s = floe_puffin_open(source, NULL, &puffin, err);
        for (size_t n = 0; !s && n < floe_puffin_blob_count(puffin); n++)
            s = try_vector(e, contents, item, puffin, n, &sources, err);
        if (floe_is_damage(s) || s == FLOE_UNSUPPORTED) s = FLOE_OK;
        floe_puffin_close(puffin);
        floe_source_close(source);
    }
    floe_map_release(&sources);
    return s;
}

/* ---- Rows ----
 *
 * A record's key is the path with NUL for each slash, so that a file comes right before the files of a folder
 * of its name. Its value is a rank, of which the least wins, and then an entry. */

enum {
    DOUBT,
    BRANCH,
    SEQUENCE,
    AFTER = 10,
    WRITTEN = 18,
    PART = 26,
    MODIFIED = 34,
    POSITION = 42,
    RANK_BYTES = 50
};
enum { SURE, LIKELY, POSSIBLE };

typedef struct {
    const floe_evidence *evidence;
    floe_contents *contents;
    const floe_choosing *choosing;
    floe_sorter *rows;
    /* The latest time of a file in the listing so far. It orders packs of format 1, which have no origin, if
     * they were stored in the same second. */
    const floe_known_listing *listing;
    int64_t latest_us;
    floe_buf key, value; /* later of the best row so far */
    floe_buf path;
} choice;

static void store_latest_first(uint8_t *to, int64_t value) {
    floe_store_be(to, (uint64_t)value ^ INT64_MAX, 8);
}

static void replace_byte(floe_buf *text, uint8_t old, uint8_t new) {
    for (size_t i = 0; i < text->len; i++)
        if (text->data[i] == old) text->data[i] = new;
}

static bool is_held(void *context, const floe_known_listing *listing) {
    const floe_part *part = floe_map_get(&((choice *)context)->contents->parts, listing->id);
    return part && part->held;
}

static void rank(const choice *c, const floe_part *part, const floe_entry *entry, uint8_t out[RANK_BYTES]) {
    const floe_known_listing *listing = part->listing;
    const floe_listing_origin *origin = &listing->origin;
    const char *branch = c->choosing->branch;
    out[DOUBT] = floe_set_has(part->revived, entry->row)             ? POSSIBLE
                 : part->deletions_known && !part->guessed           ? SURE
                 : floe_row_set_contains(c->choosing->likely, entry) ? LIKELY
                                                                     : POSSIBLE;
    out[BRANCH] = branch && origin->branch && *origin->branch && strcmp(origin->branch, branch);
    store_latest_first(out + SEQUENCE, listing->sequence_number ? listing->sequence_number : INT64_MAX);
    store_latest_first(out + AFTER, (int64_t)origin->after);
    store_latest_first(out + WRITTEN, origin->written_us ? origin->written_us : listing->object.stored_us);
    store_latest_first(out + PART, (int64_t)origin->part);
    store_latest_first(out + MODIFIED, c->latest_us);
    store_latest_first(out + POSITION, entry->row);
}

static floe_status sort_row(void *context, const floe_known_row *r, floe_error *err) {
    choice *c = context;
    const floe_row *row = &r->row;
    floe_part *part = floe_map_get(&c->contents->parts, r->listing->id);
    if (r->listing != c->listing || row->modified_us > c->latest_us) c->latest_us = row->modified_us;
    c->listing = r->listing;
    if (floe_set_has(part->deleted, r->index)) return FLOE_OK;
    /* If gc has taken the pack of a row that was deleted, that is no loss. */
    bool is_gone = (c->choosing->with_deleted || floe_set_has(part->revived, r->index)) && !row->format_1 &&
                   !floe_inventory_find(&c->evidence->objects, FLOE_ITEM_PACK, row->pack);
    if (is_gone || floe_path_check(row->path, NULL)) return floe_set_add(&part->deleted, r->index, err);
    uint8_t value[RANK_BYTES + sizeof(floe_entry)];
    floe_entry entry = floe_entry_of_row(row, r->listing->id, r->index);
    rank(c, part, &entry, value);
    memcpy(value + RANK_BYTES, &entry, sizeof entry);
    FLOE_TRY(floe_buf_set(&c->key, row->path, err));
    replace_byte(&c->key, '/', 0);
    return floe_sorter_add(c->rows, floe_buf_view(&c->key), floe_view_at(value, sizeof value), err);
}

static floe_status decode(choice *c, floe_view key, floe_view value, floe_entry *out, floe_error *err) {
    FLOE_TRY(floe_buf_set(&c->path, key, err));
    replace_byte(&c->path, 0, '/');
    memcpy(out, value.data + RANK_BYTES, sizeof *out);
    out->path = floe_buf_string(&c->path);
    return floe_buf_status(&c->path, err);
}

static floe_status reject(choice *c, floe_view key, floe_view value, bool for_clash, floe_error *err) {
    floe_entry file;
    FLOE_TRY(decode(c, key, value, &file, err));
    if (for_clash)
        floe_findings_add(c->choosing->notes, FLOE_FINDING_LOST_ELSEWHERE, floe_view_of(file.path),
                          "it was left out, since a newer file or folder is in its way");
    floe_part *part = floe_map_get(&c->contents->parts, file.listing);
    return floe_set_add(&part->deleted, file.row, err);
}

static floe_status accept_best(choice *c, floe_error *err) {
    floe_entry file;
    if (!c->key.len || !c->choosing->visit) return FLOE_OK;
    FLOE_TRY(decode(c, floe_buf_view(&c->key), floe_buf_view(&c->value), &file, err));
    return c->choosing->visit(c->choosing->context, &file, c->value.data[DOUBT] != POSSIBLE, err);
}

static floe_status consider(choice *c, const floe_sorted *row, floe_error *err) {
    floe_view best = floe_buf_view(&c->key), best_value = floe_buf_view(&c->value);
    if (floe_view_equal(row->key, best)) return reject(c, row->key, row->value, false, err);
    bool inside = best.len && floe_view_starts(row->key, best) && !row->key.data[best.len];
    if (inside && floe_view_compare(best_value, row->value) < 0)
        return reject(c, row->key, row->value, true, err);
    FLOE_TRY(inside ? reject(c, best, best_value, true, err) : accept_best(c, err));
    FLOE_TRY(floe_buf_set(&c->key, row->key, err));
    return floe_buf_set(&c->value, row->value, err);
}

static floe_status choose(floe_evidence *e, choice *c, floe_error *err) {
    FLOE_TRY(floe_sorter_new(FLOE_REPAIR_SORT_BYTES, &c->rows, err));
    FLOE_TRY(floe_known_rows_visit(e, (floe_known_rows_visitor){is_held, FLOE_WITH_ENTRY, sort_row, c}, err));
    FLOE_TRY(floe_sorter_rewind(c->rows, err));
    floe_buf_clear(&c->key);
    for (uint64_t n = 0;; n++) {
        const floe_sorted *row;
        if (n % 4096 == 0) FLOE_TRY(floe_check_interrupt(e->env, err));
        FLOE_TRY(floe_sorter_next(c->rows, &row, err));
        if (!row) return accept_best(c, err);
        FLOE_TRY(consider(c, row, err));
    }
}

floe_status floe_guess_rows(floe_evidence *e, floe_contents *contents, const floe_choosing *choosing,
                            floe_error *err) {
    choice c = {e, contents, .choosing = choosing};
    floe_status s = choose(e, &c, err);
    floe_sorter_free(c.rows);
    floe_buf_release(&c.key);
    floe_buf_release(&c.value);
    floe_buf_release(&c.path);
    return s;
}
