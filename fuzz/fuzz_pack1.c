/* Fuzzes the reading and checking of packs. The input is a byte of options, the sizes of some files, and
 * edits to the pack that holds them. The edited pack is sealed again, so that it gets past its checksum. */
#include "io/backend.h"
#include "pack/format1/layout.h"
#include "util/hash.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { LARGE = 1, LINEAGE = 2, UNSEALED = 4, FILES_SHIFT = 3 };

static floe_error error;

static void must(floe_status s) {
    if (s) abort();
}

static void write_pack(uint8_t flags, floe_view sizes, floe_buf *out) {
    static const uint8_t content[UINT8_MAX] = "content";
    floe_pack_options options = {.page_bytes = 100, .large = flags & LARGE, .lineage = flags & LINEAGE};
    floe_backend *backend;
    floe_upload *upload;
    floe_pack1_writer *writer;
    floe_pack1_summary summary;
    must(floe_backend_open_memory(&backend, &error));
    must(floe_backend_create(backend, "pack", 0, &upload, &error));
    must(floe_pack1_writer_new(upload, &options, &writer, &error));
    for (size_t i = 0; i < sizes.len; i++) {
        floe_view bytes = {content, sizes.data[i]};
        floe_pack1_row row = {.path = {content, 1 + i % 7},
                              .size = bytes.len,
                              .checksum = floe_hash(bytes),
                              .attributes = floe_view_of(bytes.len % 2 ? "{}" : ""),
                              .row_id = (int64_t)i - 1};
        must(floe_pack1_writer_add(writer, &row, bytes, &error));
    }
    must(floe_pack1_writer_finish(writer, &summary, &error));
    must(floe_upload_finish(upload, &error));
    must(floe_backend_get(backend, "pack", 0, FLOE_MIB, out, &error));
    floe_pack1_writer_free(writer);
    floe_upload_free(upload);
    floe_backend_close(backend);
}

static void edit_pack(floe_buf *pack, floe_view edits, bool seal) {
    size_t length;
    must(floe_pack_seal_read(floe_cursor_at(floe_buf_view(pack), "pack", 0), &length, &error));
    for (; edits.len >= 3; edits = floe_view_from(edits, 3))
        pack->data[pack->len - 1 - floe_load_le(edits.data, 2) % pack->len] = edits.data[2];
    size_t start = pack->len - length;
    if (seal) floe_pack_seal(&(floe_buf){.data = pack->data + start, .len = length}, start);
}

static floe_status count_damage(void *context, uint64_t row, const floe_error *damage, floe_error *err) {
    (void)row, (void)damage, (void)err;
    ++*(size_t *)context;
    return FLOE_OK;
}

/* Rows must lie in order before the suffix, and the check must find each one that does not match. */
static size_t check_rows(floe_source *source, floe_view pack, const floe_pack1_suffix *suffix) {
    size_t mismatches = 0, reports = 0;
    for (uint64_t i = 0, end = 0; i < floe_pack1_suffix_rows(suffix); i++) {
        floe_pack1_row row;
        floe_pack1_suffix_row(suffix, i, &row);
        if (row.offset < end || !floe_fits(row.offset, row.size, floe_pack1_suffix_start(suffix))) abort();
        end = row.offset + row.size;
        mismatches += floe_hash((floe_view){pack.data + row.offset, (size_t)row.size}) != row.checksum;
    }
    must(floe_pack1_verify(source, suffix, count_damage, NULL, &reports, &error));
    if (reports < mismatches) abort();
    return reports;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t files = !size || data[0] & LARGE ? 1 : 1 + (size_t)(data[0] >> FILES_SHIFT);
    if (size < 1 + files) return 0;
    floe_view edits = {data + 1 + files, size - 1 - files};
    floe_buf pack = {0};
    floe_source *source;
    floe_pack1_suffix *suffix;
    write_pack(data[0], (floe_view){data + 1, files}, &pack);
    edit_pack(&pack, edits, !(data[0] & UNSEALED));
    must(floe_source_open_memory(floe_buf_view(&pack), "pack", &source, &error));
    floe_status s = floe_pack1_suffix_read(source, &suffix, &error);
    if (s && s != FLOE_CORRUPT && s != FLOE_UNSUPPORTED) abort();
    bool damaged = s || check_rows(source, floe_buf_view(&pack), suffix);
    if (damaged && edits.len < 3) abort();
    floe_pack1_suffix_free(suffix);
    floe_source_close(source);
    floe_buf_release(&pack);
    return 0;
}
