/* Sorts a table's rows into a temporary file, and finds them there. */
#include "store/labels/labels.h"

#include "store/attributes.h"
#include "store/labels/parse.h"
#include "store/path.h"
#include "util/file.h"
#include "util/sorter.h"
#include "util/world.h"

#include <stdlib.h>

/* A row in the file is these fields, then its path and its changes, each with a NUL. */
enum { LINE = 0, PATH_LENGTH = 8, CHANGES_LENGTH = 12, HEAD = 16, LINE_BYTES = 8 };
enum {
    SORT_BYTES = 48 << 20,
    LONGEST_LINE = 4 << 20,
    LEAST_BLOCK = 2 << 10,
    INDEX_BYTES = 16 << 20, /* blocks grow with the table, so that about this much finds them all */
    WRITE_BYTES = 256 << 10
};

typedef struct {
    floe_labels *labels;
    floe_lines lines;
    floe_sorter *sorter; /* a value is the line, then the changes */
    uint64_t total_bytes;
    floe_buf path, changes, joined, pending;
} reading;

static floe_status take_row(void *self, uint64_t line, floe_view path, floe_view changes, floe_error *err) {
    reading *r = self;
    floe_error flaw;
    path = floe_text_path(path);
    if (floe_path_check(path, &flaw))
        return floe_lines_refuse(&r->lines, line, err, "names no file: %s", flaw.message);
    floe_buf_clear(&r->joined);
    floe_buf_be(&r->joined, line, LINE_BYTES);
    floe_buf_view_append(&r->joined, changes);
    FLOE_TRY(floe_buf_status(&r->joined, err));
    r->total_bytes += HEAD + path.len + changes.len;
    return floe_sorter_add(r->sorter, path, floe_buf_view(&r->joined), err);
}

static floe_status start_block_if_due(reading *r, floe_error *err) {
    floe_labels *t = r->labels;
    uint64_t cost = sizeof *t->blocks + r->path.len + 1;
    uint64_t least = floe_max(LEAST_BLOCK, cost * (1 + r->total_bytes / INDEX_BYTES));
    if (t->block_count && t->length - t->blocks[t->block_count - 1].offset < least) return FLOE_OK;
    if (!floe_array_reserve(t->blocks, t->block_cap, t->block_count + 1)) return floe_no_memory(err);
    t->blocks[t->block_count++] = (floe_labels_block){t->length, t->rows, t->paths.len};
    floe_buf_view_append(&t->paths, floe_buf_view(&r->path));
    floe_buf_byte(&t->paths, 0);
    return floe_buf_status(&t->paths, err);
}

static floe_status flush(reading *r, floe_error *err) {
    floe_world world = {.interrupted = r->lines.options.interrupted,
                        .interrupted_context = r->lines.options.context};
    FLOE_TRY(floe_check_interrupt(&world, err));
    FLOE_TRY(floe_buf_status(&r->pending, err));
    FLOE_TRY(floe_scratch_write(r->labels->fd, floe_buf_view(&r->pending), err));
    floe_buf_clear(&r->pending);
    return FLOE_OK;
}

static floe_status write_row(reading *r, uint64_t line, floe_error *err) {
    FLOE_TRY(start_block_if_due(r, err));
    floe_buf_le(&r->pending, line, LINE_BYTES);
    floe_buf_le(&r->pending, r->path.len, 4);
    floe_buf_le(&r->pending, r->changes.len, 4);
    floe_buf_append(&r->pending, floe_buf_string(&r->path), r->path.len + 1);
    floe_buf_append(&r->pending, floe_buf_string(&r->changes), r->changes.len + 1);
    r->labels->length += HEAD + r->path.len + r->changes.len + 2;
    r->labels->rows++;
    return r->pending.len < WRITE_BYTES ? FLOE_OK : flush(r, err);
}

static uint64_t line_of(const floe_sorted *row) { return floe_load_be(row->value.data, LINE_BYTES); }

/* Rows of one path may add to each other. If they disagree, one label would be lost. */
static floe_status join(reading *r, uint64_t first_line, const floe_sorted *row, floe_error *err) {
    floe_error flaw;
    floe_status s = floe_attributes_join(floe_buf_view(&r->changes), floe_view_from(row->value, LINE_BYTES),
                                         &r->joined, &flaw);
    if (s == FLOE_NO_MEMORY) return floe_no_memory(err);
    if (!s) return floe_buf_set(&r->changes, floe_buf_view(&r->joined), err);
    return floe_lines_refuse(&r->lines, line_of(row), err, "repeats %s from line %" PRIu64 ", and %s",
                             floe_quote_view(row->key), first_line, flaw.message);
}

static floe_status write_rows(reading *r, floe_error *err) {
    const floe_sorted *row;
    FLOE_TRY(floe_scratch_open(&r->labels->fd, err));
    FLOE_TRY(floe_sorter_rewind(r->sorter, err));
    FLOE_TRY(floe_sorter_next(r->sorter, &row, err));
    while (row) {
        uint64_t line = line_of(row);
        FLOE_TRY(floe_buf_set(&r->path, row->key, err));
        FLOE_TRY(floe_buf_set(&r->changes, floe_view_from(row->value, LINE_BYTES), err));
        for (;;) {
            FLOE_TRY(floe_sorter_next(r->sorter, &row, err));
            if (!row || !floe_view_equal(row->key, floe_buf_view(&r->path))) break;
            FLOE_TRY(join(r, line, row, err));
        }
        FLOE_TRY(write_row(r, line, err));
    }
    return flush(r, err);
}

floe_status floe_labels_read_within(int descriptor, const floe_text_options *options, size_t memory,
                                    floe_labels **out, floe_error *err) {
    reading r = {.labels = calloc(1, sizeof *r.labels)};
    *out = NULL;
    if (!r.labels) return floe_no_memory(err);
    floe_lines_init(&r.lines, descriptor, options, LONGEST_LINE, false);
    r.labels->fd = -1;
    r.labels->name = strdup(r.lines.options.name);
    floe_status s = r.labels->name ? floe_sorter_new(memory, &r.sorter, err) : floe_no_memory(err);
    if (!s) s = floe_labels_parse(&r.lines, (floe_label_sink){take_row, &r}, err);
    if (!s) s = write_rows(&r, err);
    floe_lines_release(&r.lines);
    floe_sorter_free(r.sorter);
    floe_buf_release(&r.path);
    floe_buf_release(&r.changes);
    floe_buf_release(&r.joined);
    floe_buf_release(&r.pending);
    if (s)
        floe_labels_free(r.labels);
    else
        *out = r.labels;
    return s;
}

floe_status floe_labels_read(int descriptor, const floe_text_options *options, floe_labels **out,
                             floe_error *err) {
    return floe_labels_read_within(descriptor, options, SORT_BYTES, out, err);
}

void floe_labels_free(floe_labels *labels) {
    if (!labels) return;
    floe_close(labels->fd);
    floe_buf_release(&labels->paths);
    free(labels->blocks);
    free(labels->name);
    free(labels);
}

/* ---- Cursors ---- */

void floe_labels_cursor_release(floe_labels_cursor *c) { floe_buf_release(&c->bytes); }

static floe_status enter_block(floe_labels_cursor *c, size_t block, floe_error *err) {
    const floe_labels *t = c->labels;
    uint64_t start = t->blocks[block].offset,
             end = block + 1 < t->block_count ? t->blocks[block + 1].offset : t->length;
    c->at = 0;
    c->row.number = t->blocks[block].first_row - 1;
    if (c->next_block == block + 1) return FLOE_OK;
    c->next_block = 0;
    floe_buf_clear(&c->bytes);
    uint8_t *to = floe_buf_extend(&c->bytes, end - start);
    if (!to) return floe_no_memory(err);
    FLOE_TRY(floe_read_exactly(t->fd, "a temporary file", start, end - start, to, err));
    c->next_block = block + 1;
    return FLOE_OK;
}

floe_status floe_labels_next(floe_labels_cursor *c, const floe_label **out, floe_error *err) {
    *out = NULL;
    if (c->at == c->bytes.len) {
        if (c->next_block == c->labels->block_count) return FLOE_OK;
        FLOE_TRY(enter_block(c, c->next_block, err));
    }
    const uint8_t *raw = floe_buf_view(&c->bytes).data + c->at;
    floe_view path = {raw + HEAD, floe_load_le(raw + PATH_LENGTH, 4)};
    floe_view changes = {path.data + path.len + 1, floe_load_le(raw + CHANGES_LENGTH, 4)};
    c->row = (floe_label){path, changes, floe_load_le(raw + LINE, LINE_BYTES), c->row.number + 1};
    c->at += HEAD + path.len + changes.len + 2;
    *out = &c->row;
    return FLOE_OK;
}

static bool starts_after(const floe_labels *t, size_t block, floe_view path) {
    return block == t->block_count ||
           floe_view_compare(floe_view_of((const char *)t->paths.data + t->blocks[block].path_at), path) > 0;
}

floe_status floe_labels_seek(floe_labels_cursor *c, floe_view path, const floe_label **out, floe_error *err) {
    const floe_labels *t = c->labels;
    *out = NULL;
    if (!t->block_count) return FLOE_OK;
    if (!c->at || floe_view_compare(c->row.path, path) > 0 || !starts_after(t, c->next_block, path)) {
        size_t low = 0;
        for (size_t high = t->block_count; high - low > 1;) {
            size_t middle = low + (high - low) / 2;
            *(starts_after(t, middle, path) ? &high : &low) = middle;
        }
        FLOE_TRY(enter_block(c, low, err));
        FLOE_TRY(floe_labels_next(c, out, err));
    }
    for (*out = &c->row; *out && floe_view_compare(c->row.path, path) < 0;)
        FLOE_TRY(floe_labels_next(c, out, err));
    return FLOE_OK;
}

floe_status floe_labels_each(const floe_labels *labels,
                             floe_status (*visit)(void *context, const char *path, const char *changes,
                                                  floe_error *err),
                             void *context, floe_error *err) {
    floe_labels_cursor cursor = {.labels = labels};
    const floe_label *row;
    floe_status s = FLOE_OK;
    while (!s && !(s = floe_labels_next(&cursor, &row, err)) && row)
        s = visit(context, (const char *)row->path.data,
                  row->changes.len ? (const char *)row->changes.data : "{}", err);
    floe_labels_cursor_release(&cursor);
    return s;
}
