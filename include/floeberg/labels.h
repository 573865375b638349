/* Tables of labels and lists of paths, as people and spreadsheets save them. docs/labels.md has the rules.
 *
 * Both are read from a file descriptor, to its end. It may be a pipe, and stays the caller's. It may be
 * compressed with gzip or zstd. Input that is malformed or ambiguous is FLOE_INVALID, with its line
 * or row. */
#ifndef FLOEBERG_LABELS_H
#define FLOEBERG_LABELS_H

#include <floeberg/store.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /* In a table, each key of a file gets a list, with one value for each of the file's rows. */
    FLOE_TEXT_GATHER = 1,
    /* Messages name options as the command does (--path-column), not by their fields (path_column). */
    FLOE_TEXT_NAME_FLAGS = 2
};

typedef struct {
    size_t size;
    const char *name; /* for messages. Default: "the input" */
    /* As iconv names it; a byte order mark wins over it. Default: UTF-8 */
    const char *encoding;
    /* Told of each kind of guess, once. */
    void (*warn)(void *context, const char *message);
    /* Asked now and then. True ends the call with FLOE_INTERRUPTED. */
    bool (*interrupted)(void *context);
    void *context;
    uint64_t flags;

    /* The rest is for tables. The column that names the file, or its number if there is no header.
     * Default: `path`, or else the only one with a usual name, such as `file_name` */
    const char *path_column;
    /* In place of that, how to build the path from columns, as in "train/{id}.jpg". */
    const char *path_template;
    /* A folder to drop from the paths that start with it. */
    const char *path_root;
    /* "text" if quotes are characters like any other, or "csv" if they wrap cells. Default: "csv", but
     * between tabs or bars whichever the table shows */
    const char *quotes;
} floe_text_options;
#define FLOE_TEXT_OPTIONS_INIT FLOE_SIZED(floe_text_options)

/* ---- Tables ---- */

/* Reads CSV, TSV, JSON Lines, a JSON array or Parquet, checks all of it, and keeps it sorted in a temporary
 * file. The descriptor may also be a folder's, of Parquet files. Threads may share the result.
 * floe_add_options takes it too. */
FLOE_API floe_status floe_labels_read(int descriptor, const floe_text_options *options, floe_labels **out,
                                      floe_error *err);
/* The same for a stream of Arrow's record batches, which it reads to its end. The caller releases it. */
struct ArrowArrayStream;
FLOE_API floe_status floe_labels_read_arrow(struct ArrowArrayStream *stream, const floe_text_options *options,
                                            floe_labels **out, floe_error *err);
FLOE_API void floe_labels_free(floe_labels *labels);

/* Visits each path once, as the table spells it and in byte order, with its changes as floe_txn_annotate
 * takes them. */
FLOE_API floe_status floe_labels_each(const floe_labels *labels,
                                      floe_status (*visit)(void *context, const char *path,
                                                           const char *changes, floe_error *err),
                                      void *context, floe_error *err);

/* Without it, a row that names no file is FLOE_NOT_FOUND, and nothing is changed. */
enum { FLOE_LABELS_IGNORE_MISSING = 1 };

/* floe_txn_annotate for every row, in bounded memory. The columns of a table from Parquet or Arrow become
 * typed columns: see columns.h. */
FLOE_API floe_status floe_txn_annotate_from(floe_txn *txn, const floe_labels *labels, unsigned flags,
                                            floe_error *err);

/* ---- Lists ---- */

enum {
    /* Paths end in NUL, and are taken byte for byte. */
    FLOE_PATH_LIST_NUL = 1,
    /* A line that is more likely a mistake than a path, as one in quotes, is refused and not only warned of.
     * For callers that would not notice a path that names nothing. */
    FLOE_PATH_LIST_STRICT = 2
};

/* Visits the paths of a text with one a line, in order. They are not checked, but for their length. */
FLOE_API floe_status floe_path_list_read(int descriptor, unsigned flags, const floe_text_options *options,
                                         floe_status (*visit)(void *context, const char *path,
                                                              floe_error *err),
                                         void *context, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
