/* Packs of made-up files, in memory. */
#include "support/packs.h"

#include "io/backend.h"
#include "support/check.h"
#include "util/hash.h"

floe_pack1_row *made_files_add(made_files *files, uint64_t *random, floe_view path, size_t size,
                               floe_view attributes) {
    require(floe_array_reserve(files->rows, files->rows_cap, files->count + 1));
    require(floe_array_reserve(files->texts, files->texts_cap, files->count + 1));
    floe_buf text = {0};
    require(floe_buf_extend(&text, size));
    test_fill(random, text.data, size);
    floe_buf_view_append(&text, path);
    floe_buf_view_append(&text, attributes);
    require(!text.failed);
    files->texts[files->count] = text;
    floe_pack1_row *row = &files->rows[files->count++];
    *row = (floe_pack1_row){.path = {text.data + size, path.len},
                            .size = size,
                            .checksum = floe_hash((floe_view){text.data, size}),
                            .attributes = {text.data + size + path.len, attributes.len}};
    row->modified_us = (int64_t)test_random(random);
    row->mode = (uint32_t)test_below(random, 0200000);
    row->row_id = (int64_t)test_below(random, 4) - 1;
    row->updated_sequence_number = (int64_t)test_below(random, 3) - 1;
    return row;
}

floe_view made_files_content(const made_files *files, size_t index) {
    return (floe_view){files->texts[index].data, (size_t)files->rows[index].size};
}

void made_files_release(made_files *files) {
    for (size_t i = 0; i < files->count; i++) floe_buf_release(&files->texts[i]);
    free(files->rows);
    free(files->texts);
    *files = (made_files){0};
}

static floe_status add_in_pieces(floe_pack1_writer *writer, floe_pack1_row row, floe_view content,
                                 size_t piece, floe_error *err) {
    row.checksum = 0;
    FLOE_TRY(floe_pack1_writer_begin(writer, &row, err));
    for (size_t at = 0; at < content.len; at += piece) {
        floe_view bytes = {content.data + at, (size_t)floe_min(piece, content.len - at)};
        FLOE_TRY(floe_pack1_writer_write(writer, bytes, err));
    }
    return floe_pack1_writer_end(writer, err);
}

floe_status made_files_write(made_files *files, floe_backend *backend, uint64_t id,
                             const floe_pack_options *options, size_t piece, floe_pack1_summary *summary,
                             floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    floe_upload *upload = NULL;
    floe_pack1_writer *writer = NULL;
    floe_status s = floe_backend_create(backend, floe_pack1_name(id, name), 0, &upload, err);
    if (!s) s = floe_pack1_writer_new(upload, options, &writer, err);
    for (size_t i = 0; !s && i < files->count; i++)
        s = piece ? add_in_pieces(writer, files->rows[i], made_files_content(files, i), piece, err)
                  : floe_pack1_writer_add(writer, &files->rows[i], made_files_content(files, i), err);
    if (!s) s = floe_pack1_writer_finish(writer, summary, err);
    for (size_t i = 0; !s && i < files->count; i++) {
        floe_pack1_row placed;
        floe_pack1_writer_row(writer, i, &placed);
        require(placed.checksum == files->rows[i].checksum);
        files->rows[i].offset = placed.offset;
    }
    if (!s) s = floe_upload_finish(upload, err);
    for (size_t i = 0; i < FLOE_TABLE_FIELDS; i++)
        summary->lower_bounds[i] = summary->upper_bounds[i] = floe_view_of("");
    floe_pack1_writer_free(writer);
    floe_upload_free(upload);
    return s;
}

floe_buf made_files_pack(made_files *files, const floe_pack_options *options) {
    char name[FLOE_PACK_NAME_SIZE];
    floe_backend *backend;
    floe_pack1_summary summary;
    floe_buf bytes = {0};
    assert_ok(floe_backend_open_memory(&backend, &test_error));
    assert_ok(made_files_write(files, backend, 1, options, 0, &summary, &test_error));
    assert_ok(floe_backend_get(backend, floe_pack1_name(1, name), 0, SIZE_MAX / 2, &bytes, &test_error));
    floe_backend_close(backend);
    return bytes;
}
