/* Reads the header and the blocks of an Avro file. */
#include "format/avro/container.h"

#include "util/hash.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Just past the best that deflate can do. It holds zstd, which has no such bound, to the file's size. */
enum { MOST_GROWTH = 1100, UNPACK_STEP = 16 << 10 };

static floe_status choose_codec(floe_avro_container *container, floe_view name, floe_error *err) {
    static const char *const names[] = {
        [FLOE_AVRO_PLAIN] = "null", [FLOE_AVRO_DEFLATE] = "deflate", [FLOE_AVRO_ZSTD] = "zstandard"};
    for (size_t i = 0; i < FLOE_COUNT(names); i++) {
        container->codec = (floe_avro_codec)i;
        if (floe_view_equal(name, floe_view_of(names[i]))) return FLOE_OK;
    }
    return floe_fail(err, FLOE_UNSUPPORTED,
                     "%s is compressed with %s, but only deflate and zstandard can be read",
                     floe_quote(container->file.object), floe_quote_view(name));
}

static floe_status check_checksum(const floe_cursor *c, floe_view stated, floe_error *err) {
    char actual[FLOE_HASH_TEXT_SIZE];
    floe_hash_text(floe_hash(floe_view_from(c->in, c->pos)), actual);
    if (floe_view_equal(stated, floe_view_of(actual))) return FLOE_OK;
    return floe_cursor_fail(c, err, "the checksum does not match the content that starts");
}

static floe_status read_header_entry(floe_avro_container *container, bool first, floe_error *err) {
    floe_cursor *c = &container->file;
    floe_view key, value;
    FLOE_TRY(floe_avro_read_bytes(c, "a key of the header", &key, err));
    FLOE_TRY(floe_avro_read_bytes(c, "a value of the header", &value, err));
    if (floe_view_equal(key, floe_view_of("avro.codec"))) return choose_codec(container, value, err);
    if (floe_view_equal(key, floe_view_of("avro.schema")))
        container->schema = floe_cursor_at(value, c->object, c->pos - value.len);
    if (!first || !floe_view_equal(key, floe_view_of(FLOE_AVRO_CHECKSUM_KEY))) return FLOE_OK;
    container->has_checksum = true;
    return check_checksum(c, value, err);
}

floe_status floe_avro_container_init(floe_avro_container *container, floe_view file, const char *object,
                                     floe_error *err) {
    *container = (floe_avro_container){.file = floe_cursor_at(file, object, 0),
                                       .unpacked_left =
                                           (size_t)floe_min(FLOE_AVRO_MAX, (uint64_t)file.len * MOST_GROWTH)};
    floe_cursor *c = &container->file;
    if (!floe_view_starts(file, floe_view_of(FLOE_AVRO_MAGIC)))
        return floe_cursor_fail(c, err, "there is no Avro header");
    c->pos = strlen(FLOE_AVRO_MAGIC);
    for (uint64_t count = 1, seen = 0; count;) {
        FLOE_TRY(floe_avro_read_count(c, &count, err));
        for (uint64_t i = 0; i < count; i++) FLOE_TRY(read_header_entry(container, !seen++, err));
    }
    if (!container->schema.object) return floe_cursor_fail(c, err, "the header ends without a schema");
    return floe_cursor_take(c, FLOE_AVRO_SYNC_SIZE, "the header's marker", &container->sync, err);
}

void floe_avro_container_release(floe_avro_container *container) { floe_buf_release(&container->unpacked); }

typedef enum { UNPACKED, DAMAGED, TOO_LARGE, NO_MEMORY } outcome;

static outcome unpack_deflate(floe_view stored, size_t limit, floe_buf *out) {
    z_stream stream = {.next_in = stored.data, .avail_in = (uInt)stored.len};
    int result = inflateInit2(&stream, -MAX_WBITS);
    while (result == Z_OK && out->len <= limit && floe_buf_reserve(out, UNPACK_STEP)) {
        stream.next_out = out->data + out->len;
        stream.avail_out = (uInt)(out->cap - out->len - 1);
        result = inflate(&stream, Z_NO_FLUSH);
        out->len = (size_t)(stream.next_out - out->data);
    }
    inflateEnd(&stream);
    if (out->failed || result == Z_MEM_ERROR) return NO_MEMORY;
    /* Bytes may follow the stream: some writers leave a piece of zlib's trailer there. */
    return out->len > limit ? TOO_LARGE : result == Z_STREAM_END ? UNPACKED : DAMAGED;
}

static outcome unpack_zstd(floe_view stored, size_t limit, floe_buf *out) {
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context) return NO_MEMORY;
    ZSTD_inBuffer in = {stored.data, stored.len, 0};
    size_t result = 1;
    for (bool more = true; more && out->len <= limit && floe_buf_reserve(out, UNPACK_STEP);) {
        ZSTD_outBuffer to = {out->data, out->cap - 1, out->len};
        result = ZSTD_decompressStream(context, &to, &in);
        out->len = to.pos;
        more = !ZSTD_isError(result) && (in.pos < in.size || (result && to.pos == to.size));
    }
    ZSTD_freeDCtx(context);
    if (out->failed || ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) return NO_MEMORY;
    return out->len > limit ? TOO_LARGE : result ? DAMAGED : UNPACKED;
}

static floe_status unpack(floe_avro_container *container, floe_avro_block *block, floe_error *err) {
    const char *object = container->file.object;
    floe_buf *out = &container->unpacked;
    floe_buf_clear(out);
    outcome result = container->codec == FLOE_AVRO_DEFLATE
                         ? unpack_deflate(block->records.in, container->unpacked_left, out)
                         : unpack_zstd(block->records.in, container->unpacked_left, out);
    if (result == NO_MEMORY) return floe_no_memory(err);
    if (result == TOO_LARGE)
        return floe_damaged(
            err, object, block->offset,
            "a block unpacks to too much (the limit is %zu bytes in all, and %d times the file)",
            FLOE_AVRO_MAX, MOST_GROWTH);
    if (result == DAMAGED) return floe_damaged(err, object, block->offset, "a block cannot be unpacked");
    container->unpacked_left -= out->len;
    block->records = floe_cursor_at(floe_buf_view(out), object, 0);
    return FLOE_OK;
}

floe_status floe_avro_container_next(floe_avro_container *container, floe_avro_block *out, floe_error *err) {
    floe_cursor *c = &container->file;
    floe_view stored, sync;
    int64_t count;
    out->offset = c->pos;
    FLOE_TRY(floe_avro_read_long(c, "a block's count", &count, err));
    if (count < 0) return floe_damaged(err, c->object, out->offset, "a block has a negative count");
    FLOE_TRY(floe_avro_read_bytes(c, "a block", &stored, err));
    out->records = floe_cursor_at(stored, c->object, c->pos - stored.len);
    out->count = (uint64_t)count;
    FLOE_TRY(floe_cursor_take(c, FLOE_AVRO_SYNC_SIZE, "a block's marker", &sync, err));
    if (!floe_view_equal(sync, container->sync))
        return floe_damaged(err, c->object, c->pos - sync.len, "a block's marker is not the header's");
    return container->codec == FLOE_AVRO_PLAIN ? FLOE_OK : unpack(container, out, err);
}
