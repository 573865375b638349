/* Fuzzes the reftable reader. The first byte of the input picks what the rest is: a whole file, edits to a
 * valid table, or the inside of a log block. The last two get past the footer's CRC and zlib's checksum. */
#include "../tests/format/reftable/exercise.h"

#include "util/crc32.h"

#include <zlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { LAYOUTS = 16, REFS = 90, LOGS = 8 };

static void must(floe_status s) {
    if (s) abort();
}

/* Every kind of block and record, an index of several levels, and a long run of tombstones. */
static void write_table(unsigned layout, floe_buf *file) {
    floe_reftable_writer_options options = {.size = sizeof options,
                                            .max_update_index = 200,
                                            .block_size = layout & 1 ? 136 : 900,
                                            .restart_interval = layout & 2 ? 2 : 16,
                                            .hash = layout & 4 ? FLOE_REFTABLE_SHA256 : FLOE_REFTABLE_SHA1,
                                            .unaligned = layout & 8};
    floe_reftable_writer *writer;
    must(floe_reftable_writer_new(floe_buf_sink(file), &options, &writer, NULL));
    for (unsigned i = 0; i < REFS + LOGS; i++) {
        char text[32];
        uint8_t id[FLOE_REFTABLE_SHA256] = {(uint8_t)(i % 3 ? i : 0)};
        floe_view name = floe_view_at(text, (size_t)snprintf(text, sizeof text, "refs/heads/%03u", i));
        floe_view value = {id, options.hash};
        floe_reftable_ref ref = {name, 2 * i, i < 30 ? FLOE_REFTABLE_DELETION : i % 4, value, value};
        floe_reftable_log log = {name, i, i % 4 == 0, value, value, name, name, i, 0, name};
        must(i < REFS ? floe_reftable_writer_add_ref(writer, &ref, NULL)
                      : floe_reftable_writer_add_log(writer, &log, NULL));
    }
    must(floe_reftable_writer_finish(writer, NULL));
    floe_reftable_writer_free(writer);
}

/* Makes the footer's copy of the header and its CRC right. */
static void seal(floe_buf *file, size_t header) {
    size_t length = header + REFTABLE_FOOTER_FIELDS;
    uint8_t *footer = file->data + file->len - length;
    memcpy(footer, file->data, header);
    floe_store_be(footer + length - 4, floe_crc32((floe_view){footer, length - 4}), 4);
}

static void edit_table(unsigned layout, floe_view edits, floe_buf *file) {
    static floe_buf valid[LAYOUTS];
    if (!valid[layout].len) write_table(layout, valid + layout);
    must(floe_buf_set(file, floe_buf_view(valid + layout), NULL));
    size_t header = floe_reftable_header_length(file->data[4]);
    for (; edits.len >= 3; edits = floe_view_from(edits, 3))
        file->data[floe_load_le(edits.data, 2) % file->len] = edits.data[2];
    seal(file, header);
}

static void wrap_log_block(floe_view inside, floe_buf *file) {
    static const uint8_t header[REFTABLE_HEADER_V1] = "REFT\1";
    floe_buf_append(file, header, sizeof header);
    floe_buf_byte(file, LOG_BLOCK);
    floe_buf_be(file, sizeof header + REFTABLE_BLOCK_HEADER + inside.len, 3);
    uLongf length = compressBound(inside.len);
    size_t footer = sizeof header + REFTABLE_FOOTER_FIELDS;
    if (!floe_buf_reserve(file, length + footer)) abort();
    if (compress2(file->data + file->len, &length, inside.data, inside.len, 0) != Z_OK) abort();
    memset(file->data + file->len + length, 0, footer);
    file->len += length + footer;
    seal(file, sizeof header);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    floe_view rest = {data + 1, size - 1};
    floe_buf file = {0};
    switch (data[0] % 8) {
    case 0: floe_buf_view_append(&file, rest); break;
    case 1: wrap_log_block(rest, &file); break;
    default: edit_table(data[0] / 16, rest, &file); break;
    }
    exercise_bytes(&(exercise){0}, floe_buf_view(&file), data[0] & 8);
    floe_buf_release(&file);
    return 0;
}
