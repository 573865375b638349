/* A table of labels once it is read: sorted by path, in blocks of a temporary file. */
#ifndef FLOE_OPS_LABELS_LABELS_H
#define FLOE_OPS_LABELS_LABELS_H

#include "ops/labels/table_keys.h"

#include <floeberg/labels.h>

typedef struct {
    uint64_t offset, first_row;
    size_t path_at; /* of its first row, in `paths` */
} floe_labels_block;

/* How a table was read: what messages about its rows need. */
typedef struct {
    const char *name;
    const char *unit;              /* what a row's place counts: "line", "row", or "item" of a JSON array */
    const char *column, *template; /* what gave the paths. The other is "" */
    uint64_t flags;                /* of floe_text_options */
    bool is_id;                    /* the column was chosen for want of a better one */
    bool has_foreign_paths;
} floe_labels_origin;

/* A row in the file is its place (8 bytes) and the lengths of its path and its changes (4 each), and then
 * those two, each with a NUL. */
enum { FLOE_LABEL_HEAD = 16 };

struct floe_labels {
    floe_labels_origin origin;
    char *origin_text;
    floe_table_keys keys; /* none for a text */
    int fd;
    uint64_t rows, length;
    floe_labels_block *blocks;
    size_t block_count, block_cap;
    floe_buf paths;
};

/* A table without rows, a file or an origin. */
floe_status floe_labels_new(floe_labels **out, floe_error *err);
/* Once. Copies the strings. */
floe_status floe_labels_set_origin(floe_labels *labels, const floe_labels_origin *origin, floe_error *err);

/* Whether a row's path may not be the store's own for its file: it is absolute, a URL, or from Windows. Such
 * a path has not been checked. */
bool floe_label_is_foreign(floe_view path);

/* floe_labels_read, with this much memory for sorting. */
floe_status floe_labels_read_within(int descriptor, const floe_text_options *options, size_t memory,
                                    floe_labels **out, floe_error *err);

/* A NUL follows both views. */
typedef struct {
    floe_view path, changes; /* the latter is empty for none */
    uint64_t place, number;  /* in the text, and among the sorted rows */
} floe_label;

/* Starts as {labels}. Calls lend a row until the next call, and NULL marks the end. */
typedef struct {
    const floe_labels *labels;
    floe_buf bytes;
    size_t first_block, next_block, at; /* of the blocks in `bytes`; of the next row there */
    floe_label row;
} floe_labels_cursor;

/* The first row at or after `path`. Ascending calls are the cheapest. */
floe_status floe_labels_seek(floe_labels_cursor *cursor, floe_view path, const floe_label **out,
                             floe_error *err);
/* The row after the last one that was lent, or the first of all. */
floe_status floe_labels_next(floe_labels_cursor *cursor, const floe_label **out, floe_error *err);
void floe_labels_cursor_release(floe_labels_cursor *cursor);

#endif
