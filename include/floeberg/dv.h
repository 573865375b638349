/* Iceberg deletion vectors: bitmaps of row positions, a batch reader and a writer.
 *
 * Positions are held by CRoaring, which cannot report that it ran out of memory while changing a bitmap, and
 * may then end the process. Any other failed allocation is FLOE_NO_MEMORY. */
#ifndef FLOEBERG_DV_H
#define FLOEBERG_DV_H

#include <floeberg/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The type of a vector's blob in a Puffin file. */
#define FLOE_DV_BLOB_TYPE "deletion-vector-v1"
/* The longest blob that is written or read. */
#define FLOE_DV_MAX_LENGTH ((size_t)256 << 20)
/* The last position that the writer takes, which is the last that Iceberg's Java library can set. */
#define FLOE_DV_MAX_POSITION INT64_C(0x7ffffffe80000000)

/* ---- Bitmaps ---- */

/* A set of positions from 0 to INT64_MAX. Threads may share one while none of them changes it. A change
 * that fails leaves it as it was. */
typedef struct floe_bitmap floe_bitmap;

FLOE_API floe_status floe_bitmap_new(floe_bitmap **out, floe_error *err);
FLOE_API floe_status floe_bitmap_copy(const floe_bitmap *bitmap, floe_bitmap **out, floe_error *err);
FLOE_API void floe_bitmap_free(floe_bitmap *bitmap);

/* A negative position is FLOE_INVALID. */
FLOE_API floe_status floe_bitmap_add(floe_bitmap *bitmap, int64_t position, floe_error *err);
/* In any order, with or without repeats. */
FLOE_API floe_status floe_bitmap_add_many(floe_bitmap *bitmap, const int64_t *positions, size_t count,
                                          floe_error *err);
/* Adds every position of `other`. */
FLOE_API floe_status floe_bitmap_union(floe_bitmap *bitmap, const floe_bitmap *other, floe_error *err);

/* In the queries below, a NULL bitmap is an empty one: that of a data file without a vector. */
FLOE_API bool floe_bitmap_contains(const floe_bitmap *bitmap, int64_t position);
FLOE_API int64_t floe_bitmap_cardinality(const floe_bitmap *bitmap);
/* -1 if it is empty. */
FLOE_API int64_t floe_bitmap_maximum(const floe_bitmap *bitmap);
/* How many set positions lie below `position`. */
FLOE_API int64_t floe_bitmap_rank(const floe_bitmap *bitmap, int64_t position);
/* The position of live row `n`: the one that is not set and has `n` unset ones below it. -1 if `n` is
 * negative or there is none. */
FLOE_API int64_t floe_bitmap_nth_unset(const floe_bitmap *bitmap, int64_t n);

/* Iteration: puts the first `capacity` positions that are not below `from` in `out`, ascending, and returns
 * how many there were. Go on from the last of them plus one. */
FLOE_API size_t floe_bitmap_list(const floe_bitmap *bitmap, uint64_t from, int64_t *out, size_t capacity);

/* Fills the (rows + 7) / 8 bytes of `mask` as Arrow lays out booleans: bit i % 8 of byte i / 8 is 1 unless
 * position `first + i` is set. Spare bits of the last byte are 0. Returns the number of rows kept. */
FLOE_API size_t floe_bitmap_keep_mask(const floe_bitmap *bitmap, uint64_t first, size_t rows, uint8_t *mask);

typedef enum {
    FLOE_BITMAP_DV_BLOB, /* a deletion-vector-v1 blob: length, magic, the portable form, CRC-32 */
    FLOE_BITMAP_PORTABLE /* Roaring's portable 64-bit form */
} floe_bitmap_format;

/* The caller gives `*data` to floe_free. */
FLOE_API floe_status floe_bitmap_serialize(const floe_bitmap *bitmap, floe_bitmap_format format,
                                           uint8_t **data, size_t *length, floe_error *err);
/* Checks all of `bytes`, and keeps none. For messages, they lie at `offset` of the object `name`. */
FLOE_API floe_status floe_bitmap_parse(floe_view bytes, floe_bitmap_format format, const char *name,
                                       uint64_t offset, floe_bitmap **out, floe_error *err);

/* ---- Reading ---- */

/* A vector's entry in a manifest. The comments give the manifest's names. */
typedef struct {
    const char *puffin_file; /* file_path */
    int64_t puffin_length;   /* file_size_in_bytes, or 0 if it is not known */
    int64_t offset;          /* content_offset */
    int64_t length;          /* content_size_in_bytes */
    const char *data_file;   /* referenced_data_file */
    int64_t cardinality;     /* record_count */
} floe_dv_entry;

typedef struct {
    size_t size;
    /* Opens a Puffin file, whose `length` is 0 if no entry gives it. It is called on the reading thread,
     * once for each file, and the reader closes the source. Default: opens local paths and file: URLs. */
    floe_status (*open)(void *context, const char *path, uint64_t length, floe_source **out, floe_error *err);
    void *context;
    /* The default merge gap is the sources' own, but at least 64 KiB. */
    const floe_plan_options *plan;
    size_t max_open_files; /* Default: 128, or a quarter of the descriptor limit if that is less */
    uint64_t flags;
} floe_dv_read_options;
#define FLOE_DV_READ_OPTIONS_INIT FLOE_SIZED(floe_dv_read_options)
/* Also reads each file's footer, and checks that it lists each vector as the entry does. */
#define FLOE_DV_CHECK_FOOTER 1u

/* Reads the vectors of `entries`, which may come in any order and lie in any number of files, into `out[0]`
 * to `out[count - 1]`. Every entry is checked before any I/O; every blob's length, magic, CRC-32, structure
 * and cardinality after. A bad entry is FLOE_INVALID, and a blob that does not match it FLOE_CORRUPT. The
 * caller frees each bitmap. On failure all are NULL. */
FLOE_API floe_status floe_dv_read(const floe_dv_entry *entries, size_t count,
                                  const floe_dv_read_options *options, floe_bitmap **out, floe_error *err);

/* ---- Writing ---- */

/* Gathers the deleted positions of any number of data files. Serves one thread at a time. A call that fails
 * changes nothing. */
typedef struct floe_dv_writer floe_dv_writer;

/* A data file. The first call that adds a position to its path copies it; later calls only look at the path.
 * Partition values are opaque to the writer, and one whose `data` is NULL stands for null. */
typedef struct {
    floe_view path; /* UTF-8, exactly as the table's metadata has it */
    int32_t spec_id;
    const floe_view *partition;
    size_t partition_count;
} floe_dv_data_file;

FLOE_API floe_status floe_dv_writer_new(floe_dv_writer **out, floe_error *err);
FLOE_API void floe_dv_writer_free(floe_dv_writer *writer);

/* A position below 0 or above FLOE_DV_MAX_POSITION is FLOE_INVALID. Any order works, and repeats collapse.
 * Ascending positions of one file after another are the fastest. */
FLOE_API floe_status floe_dv_writer_add(floe_dv_writer *writer, const floe_dv_data_file *file,
                                        int64_t position, floe_error *err);
FLOE_API floe_status floe_dv_writer_add_many(floe_dv_writer *writer, const floe_dv_data_file *file,
                                             const int64_t *positions, size_t count, floe_error *err);
/* Adds the positions of the file's previous vector, which a new one must include. NULL is an empty one. */
FLOE_API floe_status floe_dv_writer_merge(floe_dv_writer *writer, const floe_dv_data_file *file,
                                          const floe_bitmap *previous, floe_error *err);

/* What a manifest needs of one vector. */
typedef struct {
    floe_dv_data_file file; /* a NUL follows its path */
    int64_t offset, length, cardinality;
} floe_dv_written;

typedef struct {
    const floe_dv_written *vectors; /* in the order in which their data files came */
    size_t count;
    int64_t puffin_length;
} floe_dv_flushed;

/* Writes one Puffin file with a vector for each data file, or nothing at all if there is none. `*out` is
 * lent until the writer's next call. The writer keeps its positions, so it can flush again. */
FLOE_API floe_status floe_dv_writer_flush(floe_dv_writer *writer, floe_sink sink, floe_dv_flushed *out,
                                          floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
