/* Writes a pack of the files on standard input, each after a varint length, and prints as JSON what a
 * manifest would say of it. Usage: drive_pack FOLDER STRIPE_BYTES DIVIDE_ABOVE */
#include "support/check.h"
#include "support/items.h"
#include "util/text.h"

#include <stdio.h>

static void print_hex(floe_view bytes) {
    printf(", \"");
    for (size_t i = 0; i < bytes.len; i++) printf("%02x", bytes.data[i]);
    printf("\"");
}

static void print_file(const floe_new_file *file) {
    static const char *const kinds[] = {
        [FLOE_METRIC_COLUMN] = "column", [FLOE_METRIC_SPLIT] = "split", [FLOE_METRIC_WEIGHT] = "weight"};
    printf("[[\"file\", %" PRIu64 ", %" PRIu64 "]", file->file_size, file->rows);
    for (floe_cursor c = floe_cursor_at(file->metrics, "the metrics", 0); floe_cursor_left(&c);) {
        floe_metric_kind kind;
        floe_column_metrics m;
        assert_ok(floe_metrics_next(&c, &kind, &m, &test_error));
        printf(", [\"%s\", %" PRIu64 ", %" PRIu64, kinds[kind], m.bytes, m.field_id);
        print_hex(m.lower);
        print_hex(m.upper);
        printf("]");
    }
    printf("]\n");
}

int main(int argc, char **argv) {
    floe_pack_options options = {.short_groups = 2};
    require(argc == 4 && floe_parse_decimal(floe_view_of(argv[2]), &options.stripe_bytes) &&
            floe_parse_decimal(floe_view_of(argv[3]), &options.divide_above));
    floe_buf input = {0};
    while (!feof(stdin)) {
        require(!ferror(stdin) && floe_buf_reserve(&input, FLOE_MIB));
        input.len += fread(input.data + input.len, 1, FLOE_MIB, stdin);
    }
    made_items made = {0};
    for (floe_cursor c = floe_cursor_at(floe_buf_view(&input), "the input", 0); floe_cursor_left(&c);) {
        floe_view content;
        assert_ok(floe_cursor_counted(&c, "content", &content, &test_error));
        made_items_add(&made, &(uint64_t){1}, NOISE, 0);
        assert_ok(floe_buf_set(&made.contents[made.count - 1], content, &test_error));
    }
    floe_backend *backend;
    assert_ok(floe_backend_open_local(argv[1], &backend, &test_error));
    assert_ok(
        made_items_write(&made, backend, UINT64_C(0xfedcba9876543210), &options, (delivery){0}, &test_error));
    print_file(&made.file);
    floe_backend_close(backend);
    made_items_release(&made);
    floe_buf_release(&input);
    return 0;
}
