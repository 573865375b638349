/* Writes a Puffin file to a sink. */
#include <floeberg/puffin.h>

#include "format/puffin/codec.h"
#include "format/puffin/footer.h"
#include "util/options.h"
#include "util/source.h"

#include <stdlib.h>

typedef enum { BETWEEN_BLOBS, IN_BLOB, FINISHED } phase;

struct floe_puffin_writer {
    floe_sink sink;
    phase phase;
    floe_error failure; /* once it is set, the file cannot be completed */
    uint64_t length, blob_start;
    floe_buf footer;
    size_t gathered_length;
    uint8_t gathered[64 * FLOE_KIB];
};

static floe_status send(floe_puffin_writer *writer, floe_view bytes, floe_error *err) {
    writer->failure.status = floe_sink_write(writer->sink, bytes, &writer->failure);
    return floe_error_copy(err, &writer->failure);
}

static floe_status send_gathered(floe_puffin_writer *writer, floe_error *err) {
    floe_view bytes = {writer->gathered, writer->gathered_length};
    writer->gathered_length = 0;
    return send(writer, bytes, err);
}

static floe_status emit(floe_puffin_writer *writer, floe_view bytes, floe_error *err) {
    writer->length += bytes.len;
    if (bytes.len > sizeof writer->gathered - writer->gathered_length) FLOE_TRY(send_gathered(writer, err));
    if (bytes.len >= sizeof writer->gathered) return send(writer, bytes, err);
    if (bytes.len) memcpy(writer->gathered + writer->gathered_length, bytes.data, bytes.len);
    writer->gathered_length += bytes.len;
    return FLOE_OK;
}

static floe_status check_phase(const floe_puffin_writer *writer, phase wanted, floe_error *err) {
    static const char *const states[] = {
        [BETWEEN_BLOBS] = "has no blob begun", [IN_BLOB] = "is within a blob", [FINISHED] = "is finished"};
    FLOE_TRY(floe_error_copy(err, &writer->failure));
    if (writer->phase == wanted) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "the Puffin file %s", states[writer->phase]);
}

floe_status floe_puffin_writer_new(floe_sink sink, floe_puffin_writer **out, floe_error *err) {
    *out = NULL;
    if (!sink.write) return floe_fail(err, FLOE_INVALID, "a sink needs write");
    floe_puffin_writer *writer = *out = malloc(sizeof *writer);
    if (!writer) return floe_no_memory(err);
    memset(writer, 0, offsetof(floe_puffin_writer, gathered));
    writer->sink = sink;
    return emit(writer, floe_view_of(FLOE_PUFFIN_MAGIC), err); /* only gathered, so it cannot fail */
}

void floe_puffin_writer_free(floe_puffin_writer *writer) {
    if (writer) floe_buf_release(&writer->footer);
    free(writer);
}

uint64_t floe_puffin_writer_length(const floe_puffin_writer *writer) { return writer->length; }

static floe_status check_blob(const floe_puffin_blob *blob, floe_error *err) {
    if (blob->size >= offsetof(floe_puffin_blob, length) + sizeof blob->length) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "a blob must start from FLOE_PUFFIN_BLOB_INIT");
}

static floe_status describe(floe_puffin_writer *writer, floe_puffin_blob *blob, uint64_t offset,
                            uint64_t length, floe_error *err) {
    floe_puffin_blob known;
    floe_sized_copy(&known, blob);
    known.offset = offset;
    known.length = length;
    FLOE_TRY(floe_puffin_footer_add(&writer->footer, &known, err));
    blob->offset = offset;
    blob->length = length;
    return FLOE_OK;
}

/* Replaces `*bytes` with their frame, which is held in `frame`. */
static floe_status compress(const char *name, floe_view *bytes, floe_buf *frame, floe_error *err) {
    const floe_puffin_codec *codec = floe_puffin_codec_named(name);
    if (!codec) return floe_fail(err, FLOE_INVALID, "the codec %s is neither lz4 nor zstd", floe_quote(name));
    FLOE_TRY(floe_puffin_compress(codec, floe_view_at(bytes->data, bytes->len), frame, err));
    *bytes = floe_buf_view(frame);
    return FLOE_OK;
}

floe_status floe_puffin_writer_add(floe_puffin_writer *writer, floe_puffin_blob *blob, floe_view bytes,
                                   floe_error *err) {
    FLOE_TRY(check_phase(writer, BETWEEN_BLOBS, err));
    FLOE_TRY(check_blob(blob, err));
    floe_buf frame = {0};
    floe_status s = blob->codec ? compress(blob->codec, &bytes, &frame, err) : FLOE_OK;
    if (!s) s = describe(writer, blob, writer->length, bytes.len, err);
    if (!s) s = emit(writer, bytes, err);
    floe_buf_release(&frame);
    return s;
}

static floe_status write_piece(void *self, floe_view bytes, floe_error *err) {
    FLOE_TRY(check_phase(self, IN_BLOB, err));
    return emit(self, bytes, err);
}

floe_status floe_puffin_writer_begin(floe_puffin_writer *writer, floe_sink *out, floe_error *err) {
    *out = (floe_sink){write_piece, writer};
    FLOE_TRY(check_phase(writer, BETWEEN_BLOBS, err));
    writer->phase = IN_BLOB;
    writer->blob_start = writer->length;
    return FLOE_OK;
}

floe_status floe_puffin_writer_end(floe_puffin_writer *writer, floe_puffin_blob *blob, floe_error *err) {
    FLOE_TRY(check_phase(writer, IN_BLOB, err));
    FLOE_TRY(check_blob(blob, err));
    if (blob->codec)
        return floe_fail(err, FLOE_INVALID, "a blob that is written in pieces can have no codec");
    FLOE_TRY(describe(writer, blob, writer->blob_start, writer->length - writer->blob_start, err));
    writer->phase = BETWEEN_BLOBS;
    return FLOE_OK;
}

static floe_status emit_footer(floe_puffin_writer *writer, floe_view payload, bool compressed,
                               floe_error *err) {
    floe_view magic = floe_view_of(FLOE_PUFFIN_MAGIC);
    uint8_t numbers[8];
    floe_store_le(numbers, payload.len, 4);
    floe_store_le(numbers + 4, compressed ? FLOE_PUFFIN_FLAG_COMPRESSED : 0, 4);
    const floe_view parts[] = {magic, payload, {numbers, sizeof numbers}, magic};
    writer->phase = FINISHED;
    for (size_t i = 0; i < FLOE_COUNT(parts); i++) FLOE_TRY(emit(writer, parts[i], err));
    return send_gathered(writer, err);
}

floe_status floe_puffin_writer_finish(floe_puffin_writer *writer, const floe_puffin_property *properties,
                                      size_t count, unsigned flags, floe_error *err) {
    FLOE_TRY(check_phase(writer, BETWEEN_BLOBS, err));
    FLOE_TRY(floe_flags_check(flags, FLOE_PUFFIN_LZ4_FOOTER, err));
    size_t unfinished = writer->footer.len;
    FLOE_TRY(floe_puffin_footer_finish(&writer->footer, properties, count, err));
    floe_view payload = floe_buf_view(&writer->footer);
    floe_buf frame = {0};
    floe_status s = flags ? compress("lz4", &payload, &frame, err) : FLOE_OK;
    if (!s && payload.len > FLOE_PUFFIN_MAX_FOOTER)
        s = floe_fail(err, FLOE_INVALID, "compression takes the footer over %zu bytes",
                      FLOE_PUFFIN_MAX_FOOTER);
    if (s)
        writer->footer.len = unfinished;
    else
        s = emit_footer(writer, payload, flags != 0, err);
    floe_buf_release(&frame);
    return s;
}
