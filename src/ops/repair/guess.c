/* Guesses what a version held from the times of objects: the newest vector of a pack, and the newest row of a
 * path. */
#include "ops/repair/guess.h"

#include "format/dv/encoding.h"
#include "index/value.h"
#include "ops/repair/salvage.h"
#include "pack/path.h"
#include "table/rows.h"

#include <floeberg/puffin.h>
#include <stdlib.h>

/* ---- Vectors ---- */

static floe_status try_vector(const floe_evidence *e, floe_contents *contents, const floe_item *item,
                              const floe_puffin *puffin, size_t index, floe_map *sources, floe_error *err) {
    const floe_puffin_blob *blob = floe_puffin_blob_at(puffin, index);
    const char *path =
        floe_puffin_find_property(blob->properties, blob->property_count, FLOE_DV_DATA_FILE_KEY);
    floe_item named;
    floe_part *part =
        floe_item_of_path(floe_view_of(path), &named) ? floe_map_get(&contents->parts, named.id) : NULL;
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
    /* A pack's vectors grow, which settles a tie. */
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
 * of its name. Its value is a rank, of which the least wins, and then an index value. */

enum { DOUBT = 0, SEQUENCE = 1, STORED = 9, MODIFIED = 17, POSITION = 25, RANK_BYTES = 33 };
enum { SURE, LIKELY, POSSIBLE };

typedef struct {
    floe_contents *contents;
    const floe_choosing *choosing;
    floe_sorter *rows;
    /* The latest time of a file in the pack so far. It orders packs that were stored in the same second. */
    const floe_known_pack *pack;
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

static floe_status sort_row(void *context, floe_known_pack *pack, uint64_t index, const floe_pack1_row *row,
                            floe_error *err) {
    choice *c = context;
    floe_part *part = floe_map_get(&c->contents->parts, pack->id);
    if (pack != c->pack || row->modified_us > c->latest_us) c->latest_us = row->modified_us;
    c->pack = pack;
    if (!part || !part->held || floe_bitmap_contains(part->deleted, (int64_t)index)) return FLOE_OK;
    if (floe_path_check(row->path, NULL)) return floe_rows_add(&part->deleted, index, err);
    uint8_t value[RANK_BYTES + FLOE_VALUE_MAX];
    floe_entry entry = floe_pack1_entry_of_row(row, pack->id, index);
    bool likely = floe_row_set_contains(c->choosing->likely, &entry);
    value[DOUBT] = part->deletions_known && !part->guessed ? SURE : likely ? LIKELY : POSSIBLE;
    store_latest_first(value + SEQUENCE, pack->sequence_number ? pack->sequence_number : INT64_MAX);
    store_latest_first(value + STORED, pack->stored_us);
    store_latest_first(value + MODIFIED, c->latest_us);
    store_latest_first(value + POSITION, (int64_t)index);
    size_t length = RANK_BYTES + floe_value_encode(&entry, value + RANK_BYTES).len;
    FLOE_TRY(floe_buf_set(&c->key, row->path, err));
    replace_byte(&c->key, '/', 0);
    return floe_sorter_add(c->rows, floe_buf_view(&c->key), floe_view_at(value, length), err);
}

static floe_status decode(choice *c, floe_view key, floe_view value, floe_entry *out, floe_error *err) {
    FLOE_TRY(floe_buf_set(&c->path, key, err));
    replace_byte(&c->path, 0, '/');
    floe_buf_string(&c->path);
    return floe_rows_decode(&(floe_sorted){floe_buf_view(&c->path), floe_view_from(value, RANK_BYTES)}, out,
                            err);
}

static floe_status reject(choice *c, floe_view key, floe_view value, bool for_clash, floe_error *err) {
    floe_entry file;
    FLOE_TRY(decode(c, key, value, &file, err));
    if (for_clash)
        floe_findings_add(c->choosing->notes, FLOE_FINDING_LOST_ELSEWHERE, floe_view_of(file.path),
                          "it was left out, since a newer file or folder is in its way");
    floe_part *part = floe_map_get(&c->contents->parts, file.pack);
    return floe_rows_add(&part->deleted, file.row, err);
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
    FLOE_EACH_VALUE (floe_part, part, &c->contents->parts)
        if (part->held) FLOE_TRY(floe_pack_visit_rows(e, part->pack, sort_row, c, err));
    FLOE_TRY(floe_salvage_visit_rowless(e, sort_row, c, err));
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
    choice c = {contents, .choosing = choosing};
    floe_status s = choose(e, &c, err);
    floe_sorter_free(c.rows);
    floe_buf_release(&c.key);
    floe_buf_release(&c.value);
    floe_buf_release(&c.path);
    return s;
}
