/* Sorts rows by path, makes one row of those that share a path, and writes them in blocks. For as long as
 * the paths ascend, rows are written as they come. */
#include "ops/labels/sorting.h"

#include "format/text/lines.h"
#include "ops/labels/gather.h"
#include "table/attributes.h"
#include "util/file.h"
#include "util/sorter.h"

#include <stdlib.h>

/* A value in the sorter is these fields, then the changes. Several rows may have one place. */
enum { ORDER = 0, PLACE = 6, CHANGES = 12, NUMBER_BYTES = 6 };
enum {
    LEAST_BLOCK = 2 << 10,
    INDEX_BYTES = 16 << 20, /* blocks grow with the table, so that about this much finds them all */
    WRITE_BYTES = 256 << 10
};

struct floe_labels_sorting {
    floe_sorter *sorter;
    bool is_sorting;
    uint64_t total_bytes;
    floe_labels *labels;
    floe_labels_repeats rule;
    const floe_env *env; /* NULL while rows come */
    floe_gatherer gatherer;
    floe_attributes_joiner joiner; /* only for a file with several rows */
    floe_buf path, changes, joined, pending;
};

static floe_status start_table(floe_labels_sorting *sorting, floe_error *err) {
    FLOE_TRY(floe_labels_new(&sorting->labels, err));
    return floe_scratch_open(&sorting->labels->fd, err);
}

floe_status floe_labels_sorting_new(size_t memory, floe_labels_sorting **out, floe_error *err) {
    if (!(*out = calloc(1, sizeof **out))) return floe_no_memory(err);
    FLOE_TRY(start_table(*out, err));
    return floe_sorter_new(memory, &(*out)->sorter, err);
}

void floe_labels_sorting_free(floe_labels_sorting *sorting) {
    if (!sorting) return;
    floe_sorter_free(sorting->sorter);
    floe_labels_free(sorting->labels);
    floe_gatherer_release(&sorting->gatherer);
    floe_attributes_joiner_release(&sorting->joiner);
    floe_buf_release(&sorting->path);
    floe_buf_release(&sorting->changes);
    floe_buf_release(&sorting->joined);
    floe_buf_release(&sorting->pending);
    free(sorting);
}

static floe_status start_block_if_due(floe_labels_sorting *sorting, floe_error *err) {
    floe_labels *t = sorting->labels;
    uint64_t cost = sizeof *t->blocks + sorting->path.len + 1;
    uint64_t least = floe_max(LEAST_BLOCK, cost * (1 + sorting->total_bytes / INDEX_BYTES));
    if (t->block_count && t->length - t->blocks[t->block_count - 1].offset < least) return FLOE_OK;
    if (!floe_array_reserve(t->blocks, t->block_cap, t->block_count + 1)) return floe_no_memory(err);
    t->blocks[t->block_count++] = (floe_labels_block){t->length, t->rows, t->paths.len};
    floe_buf_view_append(&t->paths, floe_buf_view(&sorting->path));
    floe_buf_byte(&t->paths, 0);
    return floe_buf_status(&t->paths, err);
}

static floe_status flush(floe_labels_sorting *sorting, floe_error *err) {
    if (sorting->env) FLOE_TRY(floe_check_interrupt(sorting->env, err));
    FLOE_TRY(floe_buf_status(&sorting->pending, err));
    FLOE_TRY(floe_scratch_write(sorting->labels->fd, floe_buf_view(&sorting->pending), err));
    floe_buf_clear(&sorting->pending);
    return FLOE_OK;
}

static floe_status write_row(floe_labels_sorting *sorting, uint64_t place, floe_error *err) {
    FLOE_TRY(start_block_if_due(sorting, err));
    floe_buf_le(&sorting->pending, place, 8);
    floe_buf_le(&sorting->pending, sorting->path.len, 4);
    floe_buf_le(&sorting->pending, sorting->changes.len, 4);
    floe_buf_append(&sorting->pending, floe_buf_string(&sorting->path), sorting->path.len + 1);
    floe_buf_append(&sorting->pending, floe_buf_string(&sorting->changes), sorting->changes.len + 1);
    sorting->labels->length += FLOE_LABEL_HEAD + sorting->path.len + sorting->changes.len + 2;
    sorting->labels->rows++;
    return sorting->pending.len < WRITE_BYTES ? FLOE_OK : flush(sorting, err);
}

static floe_status sort_row(floe_labels_sorting *sorting, uint64_t place, floe_view path, floe_view changes,
                            floe_error *err) {
    floe_buf_clear(&sorting->joined);
    floe_buf_be(&sorting->joined, floe_sorter_count(sorting->sorter), NUMBER_BYTES);
    floe_buf_be(&sorting->joined, place, NUMBER_BYTES);
    floe_buf_view_append(&sorting->joined, changes);
    FLOE_TRY(floe_buf_status(&sorting->joined, err));
    return floe_sorter_add(sorting->sorter, path, floe_buf_view(&sorting->joined), err);
}

/* Hands the rows that have been written to the sorter, and starts the table anew. */
static floe_status start_sorting(floe_labels_sorting *sorting, floe_error *err) {
    floe_labels_cursor cursor = {.labels = sorting->labels};
    const floe_label *row;
    floe_status s = flush(sorting, err);
    while (!s && !(s = floe_labels_next(&cursor, &row, err)) && row)
        s = sort_row(sorting, row->place, row->path, row->changes, err);
    floe_labels_cursor_release(&cursor);
    floe_labels_free(sorting->labels);
    sorting->labels = NULL;
    sorting->is_sorting = true;
    return s ? s : start_table(sorting, err);
}

floe_status floe_labels_sorting_add(floe_labels_sorting *sorting, uint64_t place, floe_view path,
                                    floe_view changes, floe_error *err) {
    sorting->total_bytes += FLOE_LABEL_HEAD + path.len + changes.len;
    if (!sorting->is_sorting && floe_view_compare(floe_buf_view(&sorting->path), path) >= 0)
        FLOE_TRY(start_sorting(sorting, err));
    if (sorting->is_sorting) return sort_row(sorting, place, path, changes, err);
    FLOE_TRY(floe_buf_set(&sorting->path, path, err));
    FLOE_TRY(floe_buf_set(&sorting->changes, changes, err));
    return write_row(sorting, place, err);
}

static uint64_t place_of(const floe_sorted *row) {
    return floe_load_be(row->value.data + PLACE, NUMBER_BYTES);
}

static floe_status join(floe_labels_sorting *sorting, floe_view changes, floe_error *err) {
    if (!sorting->joiner.members)
        FLOE_TRY(floe_attributes_joiner_add(&sorting->joiner, floe_buf_view(&sorting->changes), err));
    return floe_attributes_joiner_add(&sorting->joiner, changes, err);
}

/* Adds `row` to what earlier rows of its path gave, the first of them at `first`. */
static floe_status combine(floe_labels_sorting *sorting, uint64_t first, const floe_sorted *row,
                           floe_error *err) {
    const floe_labels_origin *origin = &sorting->labels->origin;
    floe_view changes = floe_view_from(row->value, CHANGES);
    floe_error flaw;
    floe_status s;
    if (sorting->rule == FLOE_REPEATS_GATHER)
        s = floe_gatherer_add(&sorting->gatherer, changes, &flaw);
    else if (!sorting->changes.len)
        return floe_buf_set(&sorting->changes, changes, err);
    else
        s = join(sorting, changes, &flaw);
    if (!s) return FLOE_OK;
    if (s == FLOE_NO_MEMORY) return floe_no_memory(err);
    const char *remedy = sorting->rule == FLOE_REPEATS_GATHER ? ""
                         : sorting->rule == FLOE_REPEATS_RESPELLED
                             ? ": spell the file's path in one way"
                             : floe_text_option(origin, ": to keep all values in a list, give --gather",
                                                ": to keep all values in a list, give gather=True");
    return floe_fail(err, FLOE_INVALID, "%s %" PRIu64 " of %.200s repeats %s from %s %" PRIu64 ", and %s%s",
                     origin->unit, floe_max(place_of(row), first), origin->name, floe_quote_view(row->key),
                     origin->unit, floe_min(place_of(row), first), flaw.message, remedy);
}

static floe_status write_rows(floe_labels_sorting *sorting, floe_error *err) {
    const floe_sorted *row;
    FLOE_TRY(floe_sorter_rewind(sorting->sorter, err));
    FLOE_TRY(floe_sorter_next(sorting->sorter, &row, err));
    while (row) {
        uint64_t place = place_of(row);
        FLOE_TRY(floe_buf_set(&sorting->path, row->key, err));
        floe_buf_clear(&sorting->changes);
        do {
            FLOE_TRY(combine(sorting, place, row, err));
            FLOE_TRY(floe_sorter_next(sorting->sorter, &row, err));
        } while (row && floe_view_equal(row->key, floe_buf_view(&sorting->path)));
        if (sorting->rule == FLOE_REPEATS_GATHER)
            FLOE_TRY(floe_gatherer_finish(&sorting->gatherer, &sorting->changes, err));
        else if (sorting->joiner.members)
            FLOE_TRY(floe_attributes_joiner_finish(&sorting->joiner, &sorting->changes, err));
        FLOE_TRY(write_row(sorting, place, err));
    }
    return flush(sorting, err);
}

floe_status floe_labels_sorting_finish(floe_labels_sorting *sorting, const floe_labels_origin *origin,
                                       floe_labels_repeats rule, const floe_env *env, floe_labels **out,
                                       floe_error *err) {
    *out = NULL;
    sorting->rule = rule;
    sorting->env = env;
    if (rule == FLOE_REPEATS_GATHER && !sorting->is_sorting) FLOE_TRY(start_sorting(sorting, err));
    FLOE_TRY(floe_labels_set_origin(sorting->labels, origin, err));
    FLOE_TRY(write_rows(sorting, err));
    *out = sorting->labels;
    sorting->labels = NULL;
    return FLOE_OK;
}
