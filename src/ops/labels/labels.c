/* Finds the rows of a table in its temporary file. */
#include "ops/labels/labels.h"

#include "util/file.h"

#include <stdlib.h>

enum { PLACE = 0, PATH_LENGTH = 8, CHANGES_LENGTH = 12, HEAD = FLOE_LABEL_HEAD };
enum { MOST_AHEAD_BYTES = 32 << 10 };

bool floe_label_is_foreign(floe_view path) {
    return floe_view_starts(path, floe_view_of("/")) || memchr(path.data, '\\', path.len) ||
           (memchr(path.data, ':', path.len) && memmem(path.data, path.len, "://", 3));
}

floe_status floe_labels_new(floe_labels **out, floe_error *err) {
    if (!(*out = calloc(1, sizeof **out))) return floe_no_memory(err);
    (*out)->fd = -1;
    return FLOE_OK;
}

floe_status floe_labels_set_origin(floe_labels *labels, const floe_labels_origin *origin, floe_error *err) {
    size_t length = strlen(origin->name) + strlen(origin->column) + strlen(origin->template) + 3;
    char *to = labels->origin_text = malloc(length);
    if (!to) return floe_no_memory(err);
    labels->origin = *origin;
    const char **strings[] = {&labels->origin.name, &labels->origin.column, &labels->origin.template};
    for (size_t i = 0; i < FLOE_COUNT(strings); i++) {
        const char *from = *strings[i];
        *strings[i] = to;
        to = stpcpy(to, from) + 1;
    }
    return FLOE_OK;
}

void floe_labels_free(floe_labels *labels) {
    if (!labels) return;
    floe_close(labels->fd);
    floe_buf_release(&labels->paths);
    floe_buf_release(&labels->keys.records);
    free(labels->origin_text);
    free(labels->blocks);
    free(labels);
}

/* ---- Cursors ---- */

void floe_labels_cursor_release(floe_labels_cursor *c) { floe_buf_release(&c->bytes); }

static floe_status enter_blocks(floe_labels_cursor *c, size_t block, size_t count, floe_error *err) {
    const floe_labels *t = c->labels;
    size_t next = (size_t)floe_min(block + count, t->block_count);
    uint64_t start = t->blocks[block].offset,
             end = next < t->block_count ? t->blocks[next].offset : t->length;
    c->at = 0;
    c->row.number = t->blocks[block].first_row - 1;
    if (c->first_block == block && c->next_block == next) return FLOE_OK;
    c->first_block = c->next_block = 0;
    floe_buf_clear(&c->bytes);
    uint8_t *to = floe_buf_extend(&c->bytes, end - start);
    if (!to) return floe_no_memory(err);
    FLOE_TRY(floe_read_exactly(t->fd, "a temporary file", start, end - start, to, err));
    c->first_block = block;
    c->next_block = next;
    return FLOE_OK;
}

floe_status floe_labels_next(floe_labels_cursor *c, const floe_label **out, floe_error *err) {
    *out = NULL;
    if (c->at == c->bytes.len) {
        if (c->next_block == c->labels->block_count) return FLOE_OK;
        /* A reader that goes on gets more each time. */
        size_t count = c->bytes.len < MOST_AHEAD_BYTES ? c->next_block - c->first_block + 1 : 1;
        FLOE_TRY(enter_blocks(c, c->next_block, count, err));
    }
    const uint8_t *raw = floe_buf_view(&c->bytes).data + c->at;
    floe_view path = {raw + HEAD, floe_load_le(raw + PATH_LENGTH, 4)};
    floe_view changes = {path.data + path.len + 1, floe_load_le(raw + CHANGES_LENGTH, 4)};
    c->row = (floe_label){path, changes, floe_load_le(raw + PLACE, 8), c->row.number + 1};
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
        FLOE_TRY(enter_blocks(c, low, 1, err));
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
