/* Blob handles: the public calls, the cursor, and the checks on arguments. */
#include "io/blob/policy.h"
#include "io/blob/stream.h"
#include "io/planner.h"
#include "util/bytes.h"
#include "util/error.h"

struct floe_blob {
    floe_origin origin;
    floe_stream stream; /* the cursor's. Reads by range have their own */
    uint64_t position;
    char names[]; /* the object's, then the blob's */
};

static uint64_t cap_for(uint64_t buffer_size) {
    return buffer_size == FLOE_BLOB_DEFAULT_BUFFER ? FLOE_BUFFER_BYTES : buffer_size;
}

static floe_status blob_new(floe_backend *backend, const char *object, const floe_blob_options *options,
                            floe_blob **out, floe_error *err) {
    if (!backend || !object) return floe_fail(err, FLOE_INVALID, "a blob needs a backend and an object");
    if (!floe_fits(options->offset, options->length, INT64_MAX))
        return floe_fail(err, FLOE_INVALID,
                         "%" PRIu64 " bytes at byte %" PRIu64 " of %s pass the limit of 2^63 - 1",
                         options->length, options->offset, floe_quote(object));
    const char *name = options->name ? options->name : object;
    size_t object_size = strlen(object) + 1, name_size = strlen(name) + 1;
    floe_blob *blob = malloc(sizeof *blob + object_size + name_size);
    if (!blob) return floe_no_memory(err);
    blob->origin = (floe_origin){
        .backend = backend, .object = memcpy(blob->names, object, object_size), .options = *options};
    blob->origin.options.name = memcpy(blob->names + object_size, name, name_size);
    if (options->checksum) {
        blob->origin.checksum = *options->checksum;
        blob->origin.options.checksum = &blob->origin.checksum;
    }
    blob->position = 0;
    floe_stream_init(&blob->stream, &blob->origin,
                     options->buffer_size ? cap_for(options->buffer_size) : FLOE_BUFFER_BYTES);
    *out = blob;
    return FLOE_OK;
}

floe_status floe_backend_open_blob(floe_backend *backend, const char *object,
                                   const floe_blob_options *options, floe_blob **out, floe_error *err) {
    floe_blob_options complete;
    floe_sized_copy(&complete, options);
    *out = NULL;
    floe_status s = blob_new(backend, object, &complete, out, err);
    if (s && complete.on_close) complete.on_close(complete.context);
    return s;
}

void floe_blob_close(floe_blob *blob) {
    if (!blob) return;
    floe_blob_options options = blob->origin.options;
    floe_stream_release(&blob->stream);
    free(blob->origin.chunks);
    free(blob);
    if (options.on_close) options.on_close(options.context);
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
    FLOE_TRY(check_range(blob, offset, length, data, err));
    floe_stream stream;
    floe_stream_init(&stream, &blob->origin, 0);
    floe_status s = floe_stream_read(&stream, offset, length, data, err);
    floe_stream_release(&stream);
    return s;
}

floe_status floe_blob_copy(floe_blob *blob, uint64_t offset, uint64_t length, floe_sink sink,
                           floe_error *err) {
    FLOE_TRY(check_range(blob, offset, length, sink.write, err));
    floe_stream stream;
    floe_stream_init(&stream, &blob->origin, blob->stream.cap);
    floe_status s = floe_stream_copy(&stream, offset, length, sink, err);
    floe_stream_release(&stream);
    return s;
}

typedef struct {
    floe_origin *origin;
    const floe_range *ranges;
} batch;

static floe_status check_arrival(void *context, size_t index, floe_view bytes, floe_error *err) {
    (void)bytes;
    const batch *b = context;
    return floe_origin_check(b->origin, b->ranges[index], err);
}

floe_status floe_blob_read_ranges(floe_blob *blob, const floe_range *ranges, size_t count,
                                  const floe_plan_options *options, floe_error *err) {
    for (size_t i = 0; i < count; i++)
        FLOE_TRY(check_range(blob, ranges[i].offset, ranges[i].length, ranges[i].data, err));
    if (!count) return FLOE_OK;
    floe_origin *origin = &blob->origin;
    floe_source *source = NULL;
    floe_wanted *wanted = calloc(count, sizeof *wanted);
    if (!wanted) return floe_no_memory(err);
    floe_status s = floe_backend_open_source(origin->backend, origin->object,
                                             origin->options.offset + floe_blob_size(blob), 0, &source, err);
    for (size_t i = 0; i < count; i++) {
        wanted[i] = (floe_wanted){source, ranges[i]};
        wanted[i].range.offset += origin->options.offset;
    }
    if (!s) s = floe_planner_read(wanted, count, options, check_arrival, &(batch){origin, ranges}, err);
    floe_source_close(source);
    free(wanted);
    return s;
}
