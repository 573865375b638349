/* Blob handles: the public calls, the cursor, and the checks on arguments. */
#include "io/blob/long_blob.h"
#include "io/blob/policy.h"
#include "io/blob/ranges.h"
#include "util/bytes.h"
#include "util/error.h"
#include "util/hash.h"

/* floe_blob_matches asks for the block checksums of this much more, since its caller goes on from there. */
enum { MATCH_AHEAD_BYTES = 64 << 20 };

struct floe_blob {
    floe_origin origin;
    floe_stream stream;   /* the cursor's */
    floe_stream by_range; /* keeps one unit at most */
    uint64_t position;
    void *context; /* the caller's */
    char names[];  /* the object's, then the blob's */
};

static uint64_t cap_for(uint64_t buffer_size) {
    return buffer_size == FLOE_BLOB_DEFAULT_BUFFER ? FLOE_BUFFER_BYTES : buffer_size;
}

static void set_up_checks(floe_origin *origin) {
    floe_blob_options *options = &origin->options;
    if (options->checksum) {
        origin->checksum = *options->checksum;
        options->checksum = &origin->checksum;
    }
    bool is_plain = !origin->layout.piece_at && !floe_origin_is_compressed(origin);
    if (is_plain && options->checksum && !options->load_chunks && options->length > FLOE_REQUEST_MAX) {
        options->load_chunks = floe_long_blob_chunks;
        options->context = origin;
    }
    if (options->load_chunks || origin->layout.piece_at)
        origin->unit_bytes = options->chunk_bytes ? options->chunk_bytes : FLOE_BLOB_CHUNK_BYTES;
    else if (options->checksum)
        origin->unit_bytes = options->length;
}

static floe_status blob_new(floe_backend *backend, const char *object, const floe_blob_options *options,
                            const floe_blob_layout *layout, floe_blob **out, floe_error *err) {
    if (!backend || !object) return floe_fail(err, FLOE_INVALID, "a blob needs a backend and an object");
    if (!floe_fits(options->offset, options->length, INT64_MAX))
        return floe_fail(err, FLOE_INVALID,
                         "%" PRIu64 " bytes at byte %" PRIu64 " of %s pass the limit of 2^63 - 1",
                         options->length, options->offset, floe_quote(object));
    const char *name = options->name ? options->name : object;
    size_t object_size = strlen(object) + 1, name_size = strlen(name) + 1;
    floe_blob *blob = malloc(sizeof *blob + object_size + name_size);
    if (!blob) return floe_no_memory(err);
    blob->origin = (floe_origin){.backend = backend,
                                 .object = memcpy(blob->names, object, object_size),
                                 .options = *options,
                                 .layout = *layout,
                                 .blocks = {backend, .object = blob->names}};
    blob->origin.options.name = memcpy(blob->names + object_size, name, name_size);
    set_up_checks(&blob->origin);
    blob->position = 0;
    blob->context = options->context;
    floe_stream_init(&blob->by_range, &blob->origin, 0);
    floe_stream_init(&blob->stream, &blob->origin,
                     options->buffer_size ? cap_for(options->buffer_size) : FLOE_BUFFER_BYTES);
    *out = blob;
    return FLOE_OK;
}

floe_status floe_backend_open_blob_in(floe_backend *backend, const char *object,
                                      const floe_blob_options *options, const floe_blob_layout *layout,
                                      floe_blob **out, floe_error *err) {
    floe_blob_options complete;
    floe_sized_copy(&complete, options);
    *out = NULL;
    floe_status s = blob_new(backend, object, &complete, layout, out, err);
    if (s && complete.on_close) complete.on_close(complete.context);
    return s;
}

floe_status floe_backend_open_blob(floe_backend *backend, const char *object,
                                   const floe_blob_options *options, floe_blob **out, floe_error *err) {
    return floe_backend_open_blob_in(backend, object, options, &(floe_blob_layout){0}, out, err);
}

void floe_blob_close(floe_blob *blob) {
    if (!blob) return;
    void (*on_close)(void *) = blob->origin.options.on_close;
    void *context = blob->context;
    floe_stream_release(&blob->stream);
    floe_stream_release(&blob->by_range);
    floe_origin_release(&blob->origin);
    free(blob);
    if (on_close) on_close(context);
}

uint64_t floe_blob_size(const floe_blob *blob) { return blob->origin.options.length; }
uint64_t floe_blob_tell(const floe_blob *blob) { return blob->position; }
void floe_blob_require_tag(floe_blob *blob, const char *tag) { blob->origin.tag = tag; }
void floe_blob_set_buffer_size(floe_blob *blob, uint64_t bytes) { blob->stream.cap = cap_for(bytes); }

floe_status floe_blob_seek(floe_blob *blob, int64_t offset, floe_whence whence, floe_error *err) {
    if ((unsigned)whence > FLOE_SEEK_END)
        return floe_fail(err, FLOE_INVALID, "%d is not a kind of seek", (int)whence);
    uint64_t from = whence == FLOE_SEEK_START ? 0
                    : whence == FLOE_SEEK_END ? floe_blob_size(blob)
                                              : blob->position;
    int64_t position;
    if (__builtin_add_overflow((int64_t)from, offset, &position) || position < 0)
        return floe_fail(err, FLOE_INVALID, "cannot seek %" PRId64 " bytes from byte %" PRIu64 " of %s",
                         offset, from, floe_quote(blob->origin.options.name));
    blob->position = (uint64_t)position;
    return FLOE_OK;
}

static floe_status check_range(const floe_blob *blob, uint64_t offset, uint64_t length, bool has_destination,
                               floe_error *err) {
    if (!floe_fits(offset, length, floe_blob_size(blob)))
        return floe_fail(err, FLOE_INVALID,
                         "%" PRIu64 " bytes at byte %" PRIu64 " pass the end of %s, which has %" PRIu64,
                         length, offset, floe_quote(blob->origin.options.name), floe_blob_size(blob));
    if (length && !has_destination)
        return floe_fail(err, FLOE_INVALID, "a read of %s has nowhere to put its bytes",
                         floe_quote(blob->origin.options.name));
    return FLOE_OK;
}

floe_status floe_blob_read(floe_blob *blob, void *data, size_t length, size_t *got, floe_error *err) {
    uint64_t offset = floe_min(blob->position, floe_blob_size(blob));
    length = (size_t)floe_min(length, floe_blob_size(blob) - offset);
    *got = 0;
    FLOE_TRY(check_range(blob, offset, length, data, err));
    FLOE_TRY(floe_stream_read(&blob->stream, offset, length, data, err));
    blob->position += length;
    *got = length;
    return FLOE_OK;
}

floe_status floe_blob_read_range(floe_blob *blob, uint64_t offset, size_t length, void *data,
                                 floe_error *err) {
    bool found;
    FLOE_TRY(check_range(blob, offset, length, data, err));
    FLOE_TRY(floe_stream_peek(&blob->stream, (floe_range){offset, length, data}, &found, err));
    return found ? FLOE_OK : floe_stream_read(&blob->by_range, offset, length, data, err);
}

floe_status floe_blob_copy(floe_blob *blob, uint64_t offset, uint64_t length, floe_sink sink,
                           floe_error *err) {
    FLOE_TRY(check_range(blob, offset, length, sink.write, err));
    if (blob->origin.layout.copy && length > FLOE_REQUEST_MAX)
        return blob->origin.layout.copy(blob->context, (floe_extent){offset, offset + length}, sink, err);
    return floe_stream_copy(&blob->by_range, offset, length, blob->stream.cap, sink, err);
}

floe_status floe_blob_read_ranges(floe_blob *blob, const floe_range *ranges, size_t count,
                                  const floe_plan_options *options, floe_error *err) {
    for (size_t i = 0; i < count; i++)
        FLOE_TRY(check_range(blob, ranges[i].offset, ranges[i].length, ranges[i].data, err));
    floe_range *missing = calloc(count + 1, sizeof *missing);
    size_t missing_count = 0;
    floe_status s = missing ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; missing && !s && i < count; i++) {
        bool found = !ranges[i].length;
        if (!found) s = floe_stream_peek(&blob->stream, ranges[i], &found, err);
        if (!found) s = floe_stream_peek(&blob->by_range, ranges[i], &found, err);
        if (!found) missing[missing_count++] = ranges[i];
    }
    if (!s && missing_count) s = floe_ranges_read(&blob->by_range, missing, missing_count, options, err);
    free(missing);
    return s;
}

static floe_status compare_read(floe_blob *blob, uint64_t offset, floe_view bytes, bool *same,
                                floe_error *err) {
    uint8_t *stored = malloc(bytes.len);
    if (!stored) return floe_no_memory(err);
    floe_status s = floe_stream_read(&blob->stream, offset, bytes.len, stored, err);
    *same = !s && !memcmp(stored, bytes.data, bytes.len);
    free(stored);
    return s;
}

floe_status floe_blob_matches(floe_blob *blob, uint64_t offset, floe_view bytes, bool *same,
                              floe_error *err) {
    floe_origin *origin = &blob->origin;
    *same = floe_fits(offset, bytes.len, floe_blob_size(blob));
    if (*same)
        floe_origin_expect(origin, floe_origin_widen(origin, offset, offset + bytes.len + MATCH_AHEAD_BYTES));
    for (floe_view part; *same && bytes.len; offset += part.len, bytes = floe_view_from(bytes, part.len)) {
        floe_extent unit =
            origin->unit_bytes ? floe_origin_widen(origin, offset, offset + 1) : (floe_extent){0};
        part = (floe_view){bytes.data, unit.end ? (size_t)floe_min(bytes.len, unit.end - offset) : bytes.len};
        if (part.len == unit.end - unit.start) {
            uint64_t checksum;
            FLOE_TRY(floe_origin_checksum(origin, offset, 0, &checksum, err));
            *same = floe_hash(part) == checksum;
        } else {
            FLOE_TRY(compare_read(blob, offset, part, same, err));
        }
    }
    return FLOE_OK;
}
