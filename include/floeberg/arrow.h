/* A subset as a stream of Apache Arrow record batches, through Arrow's C stream interface. No Arrow library
 * is needed to make one, and any can consume it. */
#ifndef FLOEBERG_ARROW_H
#define FLOEBERG_ARROW_H

#include <floeberg/view.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Arrow's specification fixes these structures, and the guards that let any header declare them. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

typedef struct {
    size_t size;
    /* In any order: path, size, modified, checksum, mode, attributes, content, and the version's typed
     * columns. Default: all but content. `attributes` has the keys that are not among them. Content is a
     * file's bytes, in one value whatever its size. */
    const char *const *columns;
    size_t column_count;
    const floe_scan_options *scan; /* which files, in what order. Default: all, by position */
} floe_arrow_options;
#define FLOE_ARROW_OPTIONS_INIT FLOE_SIZED(floe_arrow_options)

/* A row for each file. Nothing is read before the first batch is asked for. A batch has about 16 MiB, plus
 * its last file, and its content is checked. After a failure, every later batch fails too.
 *
 * The stream stays good when the subset is closed, and is released before the store is. Its batches and
 * schemas outlive both. */
FLOE_API floe_status floe_subset_to_arrow(floe_subset *subset, const floe_arrow_options *options,
                                          struct ArrowArrayStream *out, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
