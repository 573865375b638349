/* Fuzzes the listing reader. The input is a list of edits to a valid listing: to its footer, which is then
 * sealed again, or to one chunk, or to what is inside that chunk's page. So no checksum stands in the way. */
#include "edits.h"
#include "io/backend.h"
#include "pack/listing_layout.h"
#include "pack/listing_writer.h"

#include <stdio.h>
#include <zstd.h>

enum { ROWS = 300, GROUP_ROWS = 200 };

static floe_error error;
static floe_buf valid;
static floe_listing_footer *valid_footer;
static floe_parquet_scratch scratch;
static volatile uint8_t last_byte;

static floe_status read_footer(floe_view file, floe_source **source, floe_listing_footer **out) {
    must(floe_source_open_memory(file, "input", source, &error));
    return refused(floe_listing_footer_read(*source, 1, out, &error));
}

static void make_valid(void) {
    floe_backend *memory;
    floe_upload *upload;
    floe_source *source;
    floe_listing_writer *writer;
    floe_new_file file;
    floe_typed_columns *typed = NULL;
    const char *labels =
        "{\"a\":1,\"long[]\":[1,null],\"timestamp\":\"2025-01-31T00:00:00Z\",\"string[]\":[\"\\n\"],"
        "\"double[]\":[],\"float\":0.5,\"boolean[]\":[true,false],\"date\":\"2025-01-31\"}";
    must(floe_backend_open_memory(&memory, &error));
    must(floe_listing_writer_new(&(floe_listing_limits){.group_rows = GROUP_ROWS}, &writer, &error));
    for (floe_parquet_type type = FLOE_PARQUET_INT64; type <= FLOE_PARQUET_DATE; type++) {
        floe_parquet_field field = {.id = 11 + 2 * (int32_t)type, type, .list = type % 2};
        if (floe_typed_name(&field))
            must(floe_typed_add(&typed, floe_view_of(floe_typed_name(&field)), field, &error));
    }
    floe_listing_writer_set_typed(writer, typed);
    floe_typed_release(typed);
    for (uint32_t i = 0; i < ROWS; i++) {
        char path[16];
        snprintf(path, sizeof path, "d/%" PRIu32, i);
        floe_row row = {floe_view_of(path),
                        i,
                        -7,
                        i * 77,
                        0100644,
                        floe_view_of(i % 3 ? "" : labels),
                        i / 99,
                        i * i % 1000,
                        i % 5 ? -1 : (int64_t)i,
                        .updated_sequence_number = -1};
        must(floe_listing_writer_add(writer, &row, &error));
    }
    must(floe_backend_create(memory, "a", 0, &upload, &error));
    must(floe_listing_writer_finish(writer, &(floe_listing_origin){0}, upload, &file, &error));
    must(floe_upload_finish(upload, &error));
    must(floe_backend_get(memory, "a", 0, FLOE_MIB, &valid, &error));
    must(read_footer(floe_buf_view(&valid), &source, &valid_footer));
    floe_source_close(source);
    floe_upload_free(upload);
    floe_listing_writer_free(writer);
    floe_backend_close(memory);
}

/* Lets the sanitizer see a view that passes the end of its memory. */
static void touch(floe_view bytes) {
    if (bytes.len) last_byte = bytes.data[bytes.len - 1];
}

static void use_group(floe_listing_group *group) {
    for (uint32_t i = group->first; i < group->end; i++) {
        floe_row row;
        floe_listing_group_row(group, i, &row);
        touch(row.path);
        touch(row.attributes);
        if (row.item > INT32_MAX || row.row_id < -1 || (group->columns & FLOE_WITH_PATH && !row.path.len))
            abort();
    }
    floe_listing_group_free(group);
}

static void edit_footer(floe_view edits) {
    floe_buf file = {0}, sealed = {0};
    floe_source *source;
    floe_listing_footer *footer;
    size_t start = (size_t)valid_footer->suffix_start;
    must(floe_buf_set(&sealed, floe_view_from(floe_buf_view(&valid), start), &error));
    apply_edits(&sealed, edits);
    if (sealed.len >= 8)
        floe_store_le(sealed.data + sealed.len - 8, sealed.len - 8, FLOE_PARQUET_LENGTH_BYTES);
    floe_pack_seal(&sealed, start);
    floe_buf_append(&file, valid.data, start);
    floe_buf_view_append(&file, floe_buf_view(&sealed));
    if (!read_footer(floe_buf_view(&file), &source, &footer)) {
        touch(footer->file.metrics);
        touch(floe_view_of(footer->origin.branch));
        if (footer->groups[footer->group_count - 1].end != footer->file.rows) abort();
        for (size_t i = 0; i < footer->group_count; i++) {
            floe_listing_group *group;
            if (!refused(floe_listing_groups_read(source, footer, &i, 1, FLOE_WITH_ALL | FLOE_WITH_MAGIC,
                                                  &group, &error)))
                use_group(group);
        }
    }
    floe_listing_footer_free(footer);
    floe_source_close(source);
    floe_buf_release(&file);
    floe_buf_release(&sealed);
}

/* `chunk` is one page. */
static void edit_inside(floe_buf *chunk, floe_view edits) {
    floe_cursor c = floe_cursor_at(floe_buf_view(chunk), "input", 0);
    floe_parquet_page_header header;
    floe_buf plain = {0}, stored = {0};
    must(floe_parquet_page_header_read(&c, &header, &error));
    if (!floe_buf_extend(&plain, header.plain_length)) abort();
    if (ZSTD_decompress(plain.data, plain.len, chunk->data + c.pos, header.stored_length) != plain.len)
        abort();
    apply_edits(&plain, edits);
    if (!floe_buf_extend(&stored, ZSTD_compressBound(plain.len))) abort();
    stored.len = ZSTD_compress(stored.data, stored.len, plain.data, plain.len, 1);
    header.plain_length = (uint32_t)plain.len;
    header.stored_length = (uint32_t)stored.len;
    floe_buf_clear(chunk);
    floe_parquet_page_header_write(chunk, header);
    floe_buf_view_append(chunk, floe_buf_view(&stored));
    floe_buf_release(&plain);
    floe_buf_release(&stored);
}

static void edit_chunk(size_t column, bool inside, floe_view edits) {
    const floe_listing_chunk *stored = floe_listing_chunk_at(valid_footer, 0, column);
    floe_view chunks[FLOE_LISTING_COLUMNS + FLOE_MAX_COLUMNS];
    for (size_t i = 0; i < floe_listing_column_count(valid_footer); i++) {
        const floe_listing_chunk *other = floe_listing_chunk_at(valid_footer, 0, i);
        chunks[i] = (floe_view){valid.data + other->offset, other->length};
    }
    floe_listing_group *group;
    floe_buf chunk = {0};
    must(floe_buf_set(&chunk, (floe_view){valid.data + stored->offset, stored->length}, &error));
    (inside ? edit_inside : apply_edits)(&chunk, edits);
    chunks[column] = floe_buf_view(&chunk);
    if (!refused(floe_listing_group_decode(
            valid_footer, 0,
            (floe_projection){1u << (column < FLOE_LISTING_COLUMNS ? column : FLOE_COLUMN_ATTRIBUTES), NULL},
            chunks, &scratch, &group, &error)))
        use_group(group);
    floe_buf_release(&chunk);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    if (!valid_footer) make_valid();
    floe_view edits = {data + 1, size - 1};
    if (data[0] % 3)
        edit_chunk(data[0] / 3 % floe_listing_column_count(valid_footer), data[0] % 3 == 1, edits);
    else
        edit_footer(edits);
    return 0;
}
