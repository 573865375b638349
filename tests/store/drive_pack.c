/* Writes a pack of the files listed on standard input, and prints its summary as JSON.
 * Usage: drive_pack FOLDER PAGE_BYTES [large] [lineage]
 * A file is its path, attributes and content, each after a varint length, then its time, mode, row id and
 * sequence number in eight little-endian bytes each. */
#include "pack/format1/pack1.h"
#include "support/check.h"
#include "util/cursor.h"
#include "util/hash.h"
#include "util/text.h"

#include <stdio.h>

static void add_file(floe_pack1_writer *writer, floe_cursor *c) {
    floe_pack1_row row = {0};
    floe_view content, numbers;
    assert_ok(floe_cursor_counted(c, "a path", &row.path, &test_error));
    assert_ok(floe_cursor_counted(c, "attributes", &row.attributes, &test_error));
    assert_ok(floe_cursor_counted(c, "content", &content, &test_error));
    assert_ok(floe_cursor_take(c, 32, "numbers", &numbers, &test_error));
    row.size = content.len;
    row.checksum = floe_hash(content);
    row.modified_us = (int64_t)floe_load_le(numbers.data, 8);
    row.mode = (uint32_t)floe_load_le(numbers.data + 8, 8);
    row.row_id = (int64_t)floe_load_le(numbers.data + 16, 8);
    row.updated_sequence_number = (int64_t)floe_load_le(numbers.data + 24, 8);
    assert_ok(floe_pack1_writer_add(writer, &row, content, &test_error));
}

static void print_hex(const char *key, floe_view bytes) {
    printf(", \"%s\": \"", key);
    for (size_t i = 0; i < bytes.len; i++) printf("%02x", bytes.data[i]);
    printf("\"");
}

static void print_summary(const floe_pack1_summary *s) {
    printf("{\"rows\": %" PRIu64 ", \"size\": %" PRIu64 ", \"split\": %" PRIu64 ", \"fields\": [", s->rows,
           s->file_size, s->split_offset);
    for (size_t i = 0; i < FLOE_TABLE_FIELDS; i++) {
        printf("%s{\"size\": %" PRIu64 ", \"nulls\": %" PRIu64, i ? ", " : "", s->column_sizes[i],
               s->null_counts[i]);
        print_hex("lower", s->lower_bounds[i]);
        print_hex("upper", s->upper_bounds[i]);
        printf("}");
    }
    printf("]}\n");
}

int main(int argc, char **argv) {
    floe_pack_options options = {0};
    require(argc >= 3 && floe_parse_decimal(floe_view_of(argv[2]), &options.page_bytes));
    for (int i = 3; i < argc; i++) {
        options.large |= !strcmp(argv[i], "large");
        options.lineage |= !strcmp(argv[i], "lineage");
    }
    floe_buf input = {0};
    while (!feof(stdin)) {
        require(!ferror(stdin) && floe_buf_reserve(&input, FLOE_MIB));
        input.len += fread(input.data + input.len, 1, FLOE_MIB, stdin);
    }

    char name[FLOE_PACK_NAME_SIZE];
    floe_backend *backend;
    floe_upload *upload;
    floe_pack1_writer *writer;
    floe_pack1_summary summary;
    assert_ok(floe_backend_open_local(argv[1], &backend, &test_error));
    assert_ok(floe_backend_create(backend, floe_pack1_name(1, name), 0, &upload, &test_error));
    assert_ok(floe_pack1_writer_new(upload, &options, &writer, &test_error));
    floe_cursor c = floe_cursor_at(floe_buf_view(&input), "the input", 0);
    while (floe_cursor_left(&c)) add_file(writer, &c);
    assert_ok(floe_pack1_writer_finish(writer, &summary, &test_error));
    assert_ok(floe_upload_finish(upload, &test_error));
    print_summary(&summary);
    floe_pack1_writer_free(writer);
    floe_upload_free(upload);
    floe_backend_close(backend);
    floe_buf_release(&input);
    return 0;
}
