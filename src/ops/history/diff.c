/* Compares two versions where their indexes differ.
 *
 * A file that has moved to another row, and is otherwise the same, may have been compacted or annotated. Only
 * its attributes tell, and those are looked up last, so that each suffix is read once. */
#include "ops/history/diff.h"

#include "content/suffixes.h"
#include "pack/path.h"
#include "table/finder.h"
#include "table/resolve.h"
#include "util/hash.h"
#include "util/sorter.h"

#include <stdlib.h>

enum { NUMBER_BYTES = 8 };

typedef struct {
    floe_store *store;
    floe_finder *finders[2];
    floe_buf batch; /* paths, each with its NUL */
    size_t batched;
    /* By path: a floe_change_kind in one byte, or the hash of one side's attributes. A path may repeat. */
    floe_sorter *findings;
    floe_sorter *doubts; /* paths, by pack and row */
    const floe_sorted *doubt;
    floe_map doubted_packs;
    floe_wanted_suffix *wanted;
} comparison;

/* ---- What the indexes tell ---- */

static floe_status note_doubt(comparison *c, floe_view path, const floe_entry *file, floe_error *err) {
    uint8_t place[2 * NUMBER_BYTES];
    floe_store_be(place, file->pack, NUMBER_BYTES);
    floe_store_be(place + NUMBER_BYTES, file->row, NUMBER_BYTES);
    if (!floe_map_put(&c->doubted_packs, file->pack, c)) return floe_no_memory(err);
    return floe_sorter_add(c->doubts, (floe_view){place, sizeof place}, path, err);
}

static bool look_alike(const floe_entry *a, const floe_entry *b) {
    return a->size == b->size && a->checksum == b->checksum && a->modified_us == b->modified_us &&
           a->mode == b->mode && a->flags == b->flags;
}

static floe_status compare_file(comparison *c, floe_view path, floe_error *err) {
    floe_entry before = {0}, after = {0};
    bool was, is;
    FLOE_TRY(floe_finder_find(c->finders[0], path, &before, &was, err));
    FLOE_TRY(floe_finder_find(c->finders[1], path, &after, &is, err));
    if (!was && !is) return FLOE_OK;
    if (!was || !is || !look_alike(&before, &after)) {
        uint8_t kind = !was ? FLOE_CHANGE_ADDED : is ? FLOE_CHANGE_REPLACED : FLOE_CHANGE_REMOVED;
        return floe_sorter_add(c->findings, path, (floe_view){&kind, 1}, err);
    }
    if (!(after.flags & FLOE_ENTRY_HAS_ATTRIBUTES) || (before.pack == after.pack && before.row == after.row))
        return FLOE_OK;
    FLOE_TRY(note_doubt(c, path, &before, err));
    return note_doubt(c, path, &after, err);
}

static floe_status compare_batch(comparison *c, floe_error *err) {
    const char *paths[FLOE_PREFETCH_PATHS], *path = floe_buf_string(&c->batch);
    size_t count = c->batched;
    for (size_t i = 0; i < count; i++, path += strlen(path) + 1) paths[i] = path;
    for (size_t i = 0; floe_store_is_remote(c->store) && i < FLOE_COUNT(c->finders); i++)
        FLOE_TRY(floe_finder_look_ahead(c->finders[i], paths, count, 0, err));
    for (size_t i = 0; i < count; i++) FLOE_TRY(compare_file(c, floe_view_of(paths[i]), err));
    floe_buf_clear(&c->batch);
    c->batched = 0;
    return FLOE_OK;
}

static floe_status queue_path(void *context, floe_view path, floe_error *err) {
    comparison *c = context;
    floe_buf_view_append(&c->batch, path);
    floe_buf_byte(&c->batch, 0);
    FLOE_TRY(floe_buf_status(&c->batch, err));
    return ++c->batched == FLOE_PREFETCH_PATHS ? compare_batch(c, err) : FLOE_OK;
}

static floe_status compare_range(comparison *c, floe_view first, floe_view end, floe_error *err) {
    floe_index_delta delta = {{c->finders[0]->index, c->finders[1]->index}, queue_path, .context = c};
    for (floe_error failure; floe_index_delta_walk(&delta, first, end, &failure);) {
        if (delta.reading < 0) return floe_error_copy(err, &failure);
        FLOE_TRY(floe_state_heal(c->store, c->finders[delta.reading]->state, &delta.indexes[delta.reading],
                                 &failure, err));
    }
    return FLOE_OK;
}

/* No path holds the bytes 0 or 255, and '0' follows '/'. */
static floe_status compare_path(comparison *c, const char *path, floe_buf *first, floe_buf *end,
                                floe_error *err) {
    FLOE_TRY(floe_path_folder(path, first, err));
    if (!first->len) return compare_range(c, floe_view_of(""), floe_view_of("\xff"), err);
    FLOE_TRY(floe_buf_set(end, floe_buf_view(first), err));
    end->data[end->len - 1] = 1;
    if (strlen(path) < first->len) FLOE_TRY(compare_range(c, floe_view_of(path), floe_buf_view(end), err));
    end->data[end->len - 1] = '0';
    return compare_range(c, floe_buf_view(first), floe_buf_view(end), err);
}

/* ---- What only suffixes tell ---- */

static floe_status settle_pack(void *context, size_t index, const floe_pack1_suffix *suffix,
                               floe_error *err) {
    comparison *c = context;
    uint64_t pack = c->wanted[index].pack;
    while (c->doubt && floe_load_be(c->doubt->key.data, NUMBER_BYTES) == pack) {
        uint64_t at = floe_load_be(c->doubt->key.data + NUMBER_BYTES, NUMBER_BYTES);
        uint8_t hash[NUMBER_BYTES];
        floe_pack1_row row;
        if (at >= floe_pack1_suffix_rows(suffix))
            return floe_fail(err, FLOE_CORRUPT, "the index puts %s past the last row of its pack",
                             floe_quote_view(c->doubt->value));
        floe_pack1_suffix_row(suffix, at, &row);
        floe_store_be(hash, floe_hash(row.attributes), sizeof hash);
        FLOE_TRY(floe_sorter_add(c->findings, c->doubt->value, (floe_view){hash, sizeof hash}, err));
        FLOE_TRY(floe_sorter_next(c->doubts, &c->doubt, err));
    }
    return FLOE_OK;
}

static int by_pack(const void *a, const void *b) {
    return floe_order(((const floe_wanted_suffix *)a)->pack, ((const floe_wanted_suffix *)b)->pack);
}

static floe_status settle_doubts(comparison *c, floe_error *err) {
    const floe_map *packs = &c->doubted_packs;
    size_t count = 0;
    if (!packs->count) return FLOE_OK;
    if (!(c->wanted = calloc(packs->count, sizeof *c->wanted))) return floe_no_memory(err);
    uint64_t usual_rows = floe_sorter_count(c->doubts) / packs->count;
    for (size_t i = 0; i < packs->cap; i++)
        if (packs->slots[i].value)
            c->wanted[count++] = (floe_wanted_suffix){packs->slots[i].key, .rows = usual_rows};
    qsort(c->wanted, count, sizeof *c->wanted, by_pack);
    FLOE_TRY(floe_sorter_rewind(c->doubts, err));
    FLOE_TRY(floe_sorter_next(c->doubts, &c->doubt, err));
    return floe_suffixes_visit(floe_store_suffixes(c->store), c->wanted, count, settle_pack, c, NULL, err);
}

/* ---- Reporting ---- */

static floe_status report(comparison *c, floe_change_visitor visit, void *context, floe_error *err) {
    floe_buf *path = &c->batch;
    uint64_t first_hash = 0;
    bool told = false;
    FLOE_TRY(floe_sorter_rewind(c->findings, err));
    for (const floe_sorted *finding;;) {
        FLOE_TRY(floe_sorter_next(c->findings, &finding, err));
        if (!finding) return FLOE_OK;
        bool certain = finding->value.len == 1;
        uint64_t value = floe_load_be(finding->value.data, finding->value.len);
        if (!floe_view_equal(finding->key, floe_buf_view(path))) {
            FLOE_TRY(floe_buf_set(path, finding->key, err));
            first_hash = value;
            told = false;
        }
        if (told || (!certain && value == first_hash)) continue;
        told = true;
        FLOE_TRY(visit(context, certain ? (floe_change_kind)value : FLOE_CHANGE_REPLACED,
                       floe_buf_string(path), err));
    }
}

floe_status floe_states_diff(floe_store *store, floe_state *from, floe_state *to, const char *const *paths,
                             size_t count, floe_change_visitor visit, void *context, floe_error *err) {
    comparison c = {.store = store};
    floe_buf first = {0}, end = {0};
    floe_status s = floe_sorter_new(floe_store_tuning(store)->sort_bytes, &c.findings, err);
    if (!s) s = floe_sorter_new(floe_store_tuning(store)->sort_bytes, &c.doubts, err);
    if (!s) s = floe_finder_take(store, from, &c.finders[0], err);
    if (!s) s = floe_finder_take(store, to, &c.finders[1], err);
    for (size_t i = 0; !s && i < count; i++) s = compare_path(&c, paths[i], &first, &end, err);
    if (!s) s = compare_batch(&c, err);
    if (!s) s = settle_doubts(&c, err);
    s = floe_state_explain(store, to, floe_state_explain(store, from, s, err), err);
    if (!s) s = report(&c, visit, context, err);
    floe_finder_give(c.finders[0]);
    floe_finder_give(c.finders[1]);
    floe_sorter_free(c.findings);
    floe_sorter_free(c.doubts);
    floe_map_release(&c.doubted_packs);
    free(c.wanted);
    floe_buf_release(&c.batch);
    floe_buf_release(&first);
    floe_buf_release(&end);
    return s;
}

floe_status floe_change_count(void *context, floe_change_kind kind, const char *path, floe_error *err) {
    floe_commit_result *counts = context;
    (void)path, (void)err;
    ++*(kind == FLOE_CHANGE_ADDED      ? &counts->added
        : kind == FLOE_CHANGE_REPLACED ? &counts->replaced
                                       : &counts->removed);
    return FLOE_OK;
}

floe_status floe_store_diff(floe_store *store, const char *from, const char *to, floe_change_visitor visit,
                            void *context, floe_error *err) {
    floe_metadata *head;
    floe_state *before = NULL, *after = NULL;
    char own[FLOE_DECIMAL_SIZE];
    FLOE_TRY(floe_store_newest_metadata(store, &head, err));
    floe_status s = floe_ref_state(head, floe_store_ref(store, from, own), &before, err);
    if (!s) s = floe_ref_state(head, floe_store_ref(store, to, own), &after, err);
    if (!s) s = floe_states_diff(store, before, after, (const char *[]){""}, 1, visit, context, err);
    floe_state_release(before);
    floe_state_release(after);
    floe_metadata_release(head);
    return s;
}
