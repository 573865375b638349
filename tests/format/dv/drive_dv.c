/* Converts FILE to the output. Positions are 64-bit integers in the machine's byte order.
 *
 *     drive_dv parse FILE        a portable bitmap to positions
 *     drive_dv serialize FILE    positions to a portable bitmap
 *     drive_dv flush FILE        positions to a Puffin file; each goes to the data file "data-<position % 3>"
 */
#include "dv_rig.h"
#include "util/file.h"

#include <unistd.h>

static void print(floe_view bytes) { require(!floe_write_all(STDOUT_FILENO, bytes)); }

static void parse(floe_view bytes) {
    floe_bitmap *bitmap;
    assert_ok(floe_bitmap_parse(bytes, FLOE_BITMAP_PORTABLE, "the input", 0, &bitmap, &test_error));
    int64_t page[1000];
    uint64_t from = 0;
    for (size_t n; (n = floe_bitmap_list(bitmap, from, page, FLOE_COUNT(page)));
         from = (uint64_t)page[n - 1] + 1)
        print(floe_view_at(page, n * sizeof *page));
    floe_bitmap_free(bitmap);
}

static void serialize(const int64_t *positions, size_t count) {
    floe_bitmap *bitmap = bitmap_of(positions, count);
    floe_buf bytes = bytes_of(bitmap, FLOE_BITMAP_PORTABLE);
    print(floe_buf_view(&bytes));
    floe_buf_release(&bytes);
    floe_bitmap_free(bitmap);
}

static void flush(const int64_t *positions, size_t count) {
    static const char *const paths[] = {"data-0", "data-1", "data-2"};
    floe_dv_writer *writer;
    floe_dv_flushed flushed;
    assert_ok(floe_dv_writer_new(&writer, &test_error));
    for (size_t i = 0; i < count; i++) {
        floe_dv_data_file file = {.path = floe_view_of(paths[positions[i] % 3])};
        assert_ok(floe_dv_writer_add(writer, &file, positions[i], &test_error));
    }
    assert_ok(floe_dv_writer_flush(writer, floe_sink_for_descriptor(STDOUT_FILENO), &flushed, &test_error));
    floe_dv_writer_free(writer);
}

int main(int count, char **words) {
    require(count == 3);
    floe_buf input = content_of(words[2]);
    const int64_t *positions = (const int64_t *)input.data;
    if (!strcmp(words[1], "parse"))
        parse(floe_buf_view(&input));
    else if (!strcmp(words[1], "serialize"))
        serialize(positions, input.len / sizeof *positions);
    else
        flush(positions, input.len / sizeof *positions);
    floe_buf_release(&input);
    return 0;
}
