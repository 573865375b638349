/* A table of labels once it is read: sorted by path, in blocks of a temporary file. */
#ifndef FLOE_STORE_LABELS_LABELS_H
#define FLOE_STORE_LABELS_LABELS_H

#include "util/buf.h"

#include <floeberg/labels.h>

typedef struct {
    uint64_t offset, first_row;
    size_t path_at; /* of its first row, in `paths` */
} floe_labels_block;

struct floe_labels {
    char *name;
    int fd;
    uint64_t rows, length;
    floe_labels_block *blocks;
    size_t block_count, block_cap;
    floe_buf paths;
};

/* floe_labels_read, with this much memory for sorting. */
floe_status floe_labels_read_within(int descriptor, const floe_text_options *options, size_t memory,
                                    floe_labels **out, floe_error *err);

/* A NUL follows both views. */
typedef struct {
    floe_view path, changes; /* the latter is empty for none */
    uint64_t line, number;   /* in the text, and among the sorted rows */
} floe_label;

/* Starts as {labels}. Calls lend a row until the next call, and NULL marks the end. */
typedef struct {
    const floe_labels *labels;
    floe_buf bytes;
    size_t next_block, at;
    floe_label row;
} floe_labels_cursor;

/* The first row at or after `path`. Ascending calls are the cheapest. */
floe_status floe_labels_seek(floe_labels_cursor *cursor, floe_view path, const floe_label **out,
                             floe_error *err);
/* The row after the last one that was lent, or the first of all. */
floe_status floe_labels_next(floe_labels_cursor *cursor, const floe_label **out, floe_error *err);
void floe_labels_cursor_release(floe_labels_cursor *cursor);

#endif
