/* The framing of an Avro file: its header, its blocks and their compression. */
#ifndef FLOE_FORMAT_AVRO_CONTAINER_H
#define FLOE_FORMAT_AVRO_CONTAINER_H

#include "format/avro/avro.h"
#include "util/cursor.h"

#define FLOE_AVRO_MAGIC "Obj\x01"
/* The first key of the header. Its value is the XXH3 of every byte after that value. */
#define FLOE_AVRO_CHECKSUM_KEY "floeberg.checksum"
enum { FLOE_AVRO_SYNC_SIZE = 16 };

typedef enum { FLOE_AVRO_PLAIN, FLOE_AVRO_DEFLATE, FLOE_AVRO_ZSTD } floe_avro_codec;

typedef struct {
    floe_cursor file;
    floe_cursor schema; /* its JSON */
    floe_view sync;
    floe_avro_codec codec;
    bool has_checksum;
    floe_buf unpacked;
    size_t unpacked_left; /* how much more the file may unpack to */
} floe_avro_container;

typedef struct {
    floe_cursor records; /* if the block is compressed, offsets count from its first unpacked byte */
    uint64_t count, offset;
} floe_avro_block;

/* Reads the header. Release `container` on failure too. */
floe_status floe_avro_container_init(floe_avro_container *container, floe_view file, const char *object,
                                     floe_error *err);
void floe_avro_container_release(floe_avro_container *container);
/* The next block, lent until the next call. */
floe_status floe_avro_container_next(floe_avro_container *container, floe_avro_block *out, floe_error *err);

static inline floe_status floe_avro_read_long(floe_cursor *c, const char *what, int64_t *out,
                                              floe_error *err) {
    uint64_t raw;
    FLOE_TRY(floe_cursor_varint(c, what, &raw, err));
    *out = floe_unzigzag(raw);
    return FLOE_OK;
}

static inline floe_status floe_avro_read_bytes(floe_cursor *c, const char *what, floe_view *out,
                                               floe_error *err) {
    int64_t length;
    FLOE_TRY(floe_avro_read_long(c, what, &length, err));
    if (length < 0) return floe_cursor_fail(c, err, "%s has a negative length", what);
    return floe_cursor_take(c, (uint64_t)length, what, out, err);
}

/* How many items follow in an array or a map: 0 at its end. A negative count comes with a size in bytes. */
static inline floe_status floe_avro_read_count(floe_cursor *c, uint64_t *out, floe_error *err) {
    int64_t count, size;
    FLOE_TRY(floe_avro_read_long(c, "a count of items", &count, err));
    *out = count < 0 ? 0 - (uint64_t)count : (uint64_t)count;
    return count < 0 ? floe_avro_read_long(c, "a size of items", &size, err) : FLOE_OK;
}

#endif
