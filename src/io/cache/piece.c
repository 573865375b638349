/* Writes and reads the frames of a piece. */
#include "io/cache/piece.h"

#include "util/hash.h"

#include <stdlib.h>

enum {
    FRAME_DATA = 4096,
    CHECKSUM_BYTES = 8,
    FRAME_BYTES = FRAME_DATA + CHECKSUM_BYTES,
    FRAMES_PER_CALL = 64 /* few enough to stay in the processor's cache */
};

static uint64_t stored_length(uint64_t data_length) {
    return data_length + (data_length + FRAME_DATA - 1) / FRAME_DATA * CHECKSUM_BYTES;
}

uint64_t floe_piece_stored_length(floe_piece piece) { return stored_length(piece.end - piece.start); }

/* The salt is the hash of the file's name. With the index, it makes a frame in the wrong place a bad one. */
static uint64_t checksum_of(floe_view data, uint64_t salt, uint64_t index) {
    return floe_hash(data) ^ (salt + index);
}

/* Checks `frames`, of which the first has `index`, and copies what `wanted` covers. Offsets count from the
 * start of the piece. */
static bool unpack(floe_view frames, uint64_t salt, uint64_t index, floe_range wanted) {
    for (; frames.len; index++) {
        floe_view data = {frames.data, (size_t)floe_min(frames.len, FRAME_BYTES) - CHECKSUM_BYTES};
        if (floe_load_le(data.data + data.len, CHECKSUM_BYTES) != checksum_of(data, salt, index))
            return false;
        uint64_t start = index * FRAME_DATA, from = floe_max(start, wanted.offset);
        uint64_t to = floe_min(start + data.len, wanted.offset + wanted.length);
        memcpy((uint8_t *)wanted.data + (from - wanted.offset), data.data + (from - start),
               (size_t)(to - from));
        frames = floe_view_from(frames, data.len + CHECKSUM_BYTES);
    }
    return true;
}

bool floe_piece_read(floe_hot_storage *storage, const char *stem, floe_piece piece, floe_range range) {
    range.offset -= piece.start;
    uint64_t index = range.offset / FRAME_DATA, last = (range.offset + range.length - 1) / FRAME_DATA;
    uint64_t end = floe_min((last + 1) * FRAME_BYTES, floe_piece_stored_length(piece));
    size_t room = (size_t)floe_min(end - index * FRAME_BYTES, FRAMES_PER_CALL * FRAME_BYTES);
    char *name = floe_hot_piece_name(stem, piece);
    uint8_t *frames = name ? malloc(room) : NULL;
    uint64_t salt = floe_hash(floe_view_of(name));
    bool sound = frames != NULL;
    for (; sound && index <= last; index += FRAMES_PER_CALL) {
        floe_read read = {.name = name,
                          .flags = FLOE_READ_TOUCH,
                          .offset = index * FRAME_BYTES,
                          .length = (size_t)floe_min(room, end - index * FRAME_BYTES),
                          .data = frames};
        sound = !floe_backend_read(storage->backend, &read, NULL) &&
                unpack((floe_view){frames, read.length}, salt, index, range);
    }
    free(frames);
    free(name);
    return sound;
}

void floe_piece_writer_begin(floe_piece_writer *writer, floe_hot_storage *storage, const char *stem,
                             floe_piece piece) {
    char *name = floe_hot_file_fits(storage, floe_piece_stored_length(piece))
                     ? floe_hot_piece_name(stem, piece)
                     : NULL;
    piece.end = piece.start;
    *writer = (floe_piece_writer){.storage = storage, .piece = piece, .salt = floe_hash(floe_view_of(name))};
    if (name) floe_backend_create(storage->backend, name, 0, &writer->upload, NULL);
    free(name);
}

void floe_piece_writer_release(floe_piece_writer *writer) {
    floe_upload_free(writer->upload);
    writer->upload = NULL;
    floe_buf_release(&writer->frames);
}

static void seal_frame(floe_piece_writer *writer) {
    if (writer->frames.failed || !writer->open_bytes) return;
    floe_view data = floe_view_from(floe_buf_view(&writer->frames), writer->frames.len - writer->open_bytes);
    floe_buf_le(&writer->frames, checksum_of(data, writer->salt, writer->sealed++), CHECKSUM_BYTES);
    writer->open_bytes = 0;
}

static void flush(floe_piece_writer *writer) {
    if (writer->frames.failed || floe_upload_write(writer->upload, floe_buf_view(&writer->frames), NULL))
        floe_piece_writer_release(writer);
    floe_buf_clear(&writer->frames);
}

void floe_piece_writer_write(floe_piece_writer *writer, floe_view bytes) {
    if (!writer->upload) return;
    writer->piece.end += bytes.len;
    if (!floe_hot_file_fits(writer->storage, floe_piece_stored_length(writer->piece)))
        floe_piece_writer_release(writer);
    while (writer->upload && bytes.len) {
        size_t n = (size_t)floe_min(bytes.len, FRAME_DATA - writer->open_bytes);
        floe_buf_append(&writer->frames, bytes.data, n);
        bytes = floe_view_from(bytes, n);
        writer->open_bytes += n;
        if (writer->open_bytes == FRAME_DATA) seal_frame(writer);
        if (writer->frames.failed || writer->frames.len == (size_t)FRAMES_PER_CALL * FRAME_BYTES)
            flush(writer);
    }
}

bool floe_piece_writer_finish(floe_piece_writer *writer) {
    if (!writer->upload || writer->piece.start == writer->piece.end) return false;
    seal_frame(writer);
    flush(writer);
    return writer->upload && !floe_upload_finish(writer->upload, NULL);
}
