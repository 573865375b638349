/* Puffin, Iceberg's container of blobs: a writer on a sink and a reader on a source. */
#ifndef FLOEBERG_PUFFIN_H
#define FLOEBERG_PUFFIN_H

#include <floeberg/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The longest footer that is written or read, before and after compression. */
#define FLOE_PUFFIN_MAX_FOOTER ((size_t)256 << 20)

/* All text is UTF-8. The keys of one list differ. */
typedef struct {
    const char *key, *value;
} floe_puffin_property;

/* What the footer says about a blob. */
typedef struct {
    size_t size;
    const char *type;
    const int32_t *fields; /* the ids of the columns that it was computed from */
    size_t field_count;
    int64_t snapshot_id, sequence_number; /* -1 where they are not known */
    const char *codec;                    /* "lz4", "zstd", or NULL for none */
    const floe_puffin_property *properties;
    size_t property_count;
    uint64_t offset, length; /* of the bytes as stored. The writer sets them */
} floe_puffin_blob;
#define FLOE_PUFFIN_BLOB_INIT FLOE_SIZED(floe_puffin_blob)

/* The value of `key`, or NULL. */
FLOE_API const char *floe_puffin_find_property(const floe_puffin_property *properties, size_t count,
                                               const char *key);

/* ---- Writing ---- */

/* Serves one thread at a time, and keeps none of the arguments of its calls but the sink. A call that is
 * refused with FLOE_INVALID changes nothing. Once the sink has failed, every call fails. */
typedef struct floe_puffin_writer floe_puffin_writer;

/* Does no I/O. Small writes are gathered, so the sink has every byte only after `finish`. */
FLOE_API floe_status floe_puffin_writer_new(floe_sink sink, floe_puffin_writer **out, floe_error *err);
FLOE_API void floe_puffin_writer_free(floe_puffin_writer *writer);

/* Appends `bytes`, compressed with the blob's codec, and sets the blob's offset and length. */
FLOE_API floe_status floe_puffin_writer_add(floe_puffin_writer *writer, floe_puffin_blob *blob,
                                            floe_view bytes, floe_error *err);

/* Appends a blob in pieces: write them to `*out`, then describe the blob to `end`, which sets its offset
 * and length. It can have no codec, since a Puffin frame starts with its content's length. */
FLOE_API floe_status floe_puffin_writer_begin(floe_puffin_writer *writer, floe_sink *out, floe_error *err);
FLOE_API floe_status floe_puffin_writer_end(floe_puffin_writer *writer, floe_puffin_blob *blob,
                                            floe_error *err);

/* A flag of `finish`. Not every reader of Puffin files knows compressed footers. */
#define FLOE_PUFFIN_LZ4_FOOTER 1u
/* Writes the footer with the file's own properties. "created-by" is added unless it is among them. */
FLOE_API floe_status floe_puffin_writer_finish(floe_puffin_writer *writer,
                                               const floe_puffin_property *properties, size_t count,
                                               unsigned flags, floe_error *err);

/* The file's length so far: where the next blob starts, or after `finish` the whole length. */
FLOE_API uint64_t floe_puffin_writer_length(const floe_puffin_writer *writer);

/* ---- Reading ---- */

/* Threads may share a reader if they may share its source. What it lends lives until it is closed. */
typedef struct floe_puffin floe_puffin;

typedef struct {
    size_t size;
    /* How much of the file's end the first read takes. A longer footer costs a second read; a blob that
     * lies within it costs none. Default: 64 KiB */
    uint64_t tail_length;
} floe_puffin_options;
#define FLOE_PUFFIN_OPTIONS_INIT FLOE_SIZED(floe_puffin_options)

/* Reads and checks the footer, and the leading magic where that takes no further read. Borrows `source`
 * until the reader is closed. */
FLOE_API floe_status floe_puffin_open(floe_source *source, const floe_puffin_options *options,
                                      floe_puffin **out, floe_error *err);
FLOE_API void floe_puffin_close(floe_puffin *puffin);

FLOE_API size_t floe_puffin_blob_count(const floe_puffin *puffin);
/* In the footer's order; NULL past the last. The blob lies between the leading magic and the footer. Its
 * codec may be one that this release cannot read. */
FLOE_API const floe_puffin_blob *floe_puffin_blob_at(const floe_puffin *puffin, size_t index);
/* The file's own properties. */
FLOE_API const floe_puffin_property *floe_puffin_properties(const floe_puffin *puffin, size_t *count);
/* From the footer's first magic to the end of the file. */
FLOE_API uint64_t floe_puffin_footer_length(const floe_puffin *puffin);
FLOE_API bool floe_puffin_footer_is_compressed(const floe_puffin *puffin);

/* Reads a blob and decompresses it. One of more than `limit` bytes is FLOE_INVALID, and memory stays in
 * proportion to `limit`. The caller gives `*data` to floe_free. */
FLOE_API floe_status floe_puffin_read(const floe_puffin *puffin, size_t index, size_t limit, uint8_t **data,
                                      size_t *length, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
