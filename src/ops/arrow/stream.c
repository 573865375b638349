/* floe_subset_to_arrow: gathers the small batches of a scan into Arrow's large ones. */
#include "ops/arrow/columns.h"
#include "ops/scan/subset.h"
#include "table/columns.h"

#include <errno.h>
#include <stdlib.h>

enum { BATCH_BYTES = 16 << 20, BATCH_ROWS = 1 << 16 };

typedef struct {
    floe_subset *subset;
    floe_scan_options options;
    floe_scan *scan; /* opened late, since many consumers make a stream just to see its schema */
    floe_arrow_columns columns;
    void **data;
    size_t data_cap;
    floe_error error;
} streaming;

static floe_status read_content(streaming *g, const floe_batch *files, floe_error *err) {
    const floe_buf *values = &g->columns.content->rows.values;
    uint8_t *end = values->data + values->len;
    if (!floe_array_reserve(g->data, g->data_cap, files->files)) return floe_no_memory(err);
    for (size_t i = files->files; i--;) g->data[i] = end -= files->entries[i].size;
    return floe_scan_read(g->scan, g->data, err);
}

static floe_status next_batch(streaming *g, struct ArrowArray *out, floe_error *err) {
    floe_arrow_columns *columns = &g->columns;
    const floe_keys *keys;
    floe_columns sources = floe_arrow_sources(columns, &keys);
    if (!g->scan) FLOE_TRY(floe_scan_open_columns(g->subset, &g->options, sources, keys, &g->scan, err));
    while (columns->rows < BATCH_ROWS && floe_arrow_bytes(columns) < BATCH_BYTES) {
        const floe_batch *files;
        FLOE_TRY(floe_scan_next(g->scan, 0, &files, err));
        if (!files) break;
        FLOE_TRY(floe_arrow_append(columns, files, err));
        if (columns->content) FLOE_TRY(read_content(g, files, err));
    }
    return columns->rows ? floe_arrow_export(columns, out, err) : FLOE_OK;
}

static int errno_of(floe_status s) {
    return !s ? 0 : s == FLOE_NO_MEMORY ? ENOMEM : s == FLOE_INVALID ? EINVAL : EIO;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    streaming *g = stream->private_data;
    return errno_of(floe_arrow_schema(&g->columns, out, &g->error));
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    streaming *g = stream->private_data;
    *out = (struct ArrowArray){0};
    if (!g->error.status) g->error.status = next_batch(g, out, &g->error);
    return errno_of(g->error.status);
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    const streaming *g = stream->private_data;
    return g->error.status ? g->error.message : NULL;
}

static void release(struct ArrowArrayStream *stream) {
    streaming *g = stream->private_data;
    floe_scan_close(g->scan);
    floe_subset_close(g->subset);
    floe_arrow_columns_release(&g->columns);
    free(g->data);
    free(g);
    stream->release = NULL;
}

floe_status floe_subset_to_arrow(floe_subset *subset, const floe_arrow_options *given,
                                 struct ArrowArrayStream *out, floe_error *err) {
    floe_arrow_options options;
    floe_sized_copy(&options, given);
    *out = (struct ArrowArrayStream){0};
    streaming *g = calloc(1, sizeof *g);
    if (!g) return floe_no_memory(err);
    floe_typed_columns *typed;
    floe_status s = floe_state_typed(subset->store, subset->state, &typed, err);
    if (!s) s = floe_arrow_choose(&g->columns, typed, options.columns, options.column_count, err);
    floe_typed_release(typed);
    if (s) {
        floe_arrow_columns_release(&g->columns);
        free(g);
        return s;
    }
    g->subset = floe_subset_retain(subset);
    floe_sized_copy(&g->options, options.scan);
    g->options.size = sizeof g->options;
    if (!g->columns.content) g->options.flags |= FLOE_SCAN_LISTING;
    *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, g};
    return FLOE_OK;
}
