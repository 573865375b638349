/* Files that Iceberg's Java library wrote, from the folder FLOEBERG_FIXTURES. Skipped without it. */
#include <floeberg/puffin.h>

#include "dv_rig.h"

#include <limits.h>
#include <stdio.h>

/* Valid until the next call. */
static const char *fixture(const char *name) {
    static char path[PATH_MAX];
    const char *folder = getenv("FLOEBERG_FIXTURES");
    if (!folder || !*folder) skip();
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

/* The file holds `positions`. If it is a blob, writing those gives the same bytes. */
static void check_bitmap(const char *name, floe_bitmap_format format, const int64_t *positions,
                         size_t count) {
    floe_buf stored = content_of(fixture(name));
    floe_bitmap *parsed, *made = bitmap_of(positions, count);
    assert_ok(floe_bitmap_parse(floe_buf_view(&stored), format, name, 0, &parsed, &test_error));
    assert_holds(parsed, positions, count);
    floe_buf written = bytes_of(made, format);
    if (format == FLOE_BITMAP_DV_BLOB) assert_view_equal(floe_buf_view(&written), floe_buf_view(&stored));
    floe_buf_release(&written);
    floe_buf_release(&stored);
    floe_bitmap_free(parsed);
    floe_bitmap_free(made);
}

/* The writer gives the same blob. */
static void check_vector(const char *name, const int64_t *positions, size_t count) {
    check_bitmap(name, FLOE_BITMAP_DV_BLOB, positions, count);
    floe_buf stored = content_of(fixture(name)), puffin = {0};
    floe_dv_data_file file = {.path = floe_view_of("a")};
    floe_dv_writer *writer;
    floe_dv_flushed flushed;
    assert_ok(floe_dv_writer_new(&writer, &test_error));
    for (size_t i = 0; i < count; i++)
        assert_ok(floe_dv_writer_add(writer, &file, positions[i], &test_error));
    assert_ok(floe_dv_writer_flush(writer, floe_buf_sink(&puffin), &flushed, &test_error));
    assert_view_equal(floe_view_at(puffin.data + flushed.vectors->offset, (size_t)flushed.vectors->length),
                      floe_buf_view(&stored));
    floe_dv_writer_free(writer);
    floe_buf_release(&puffin);
    floe_buf_release(&stored);
}

static void portable_bitmaps(void **state) {
    (void)state;
    int64_t spread[100];
    for (int64_t i = 0; i < 100; i++) spread[i] = (i / 10 << 32) + i % 10;
    check_bitmap("64mapempty.bin", FLOE_BITMAP_PORTABLE, NULL, 0);
    check_bitmap("64map32bitvals.bin", FLOE_BITMAP_PORTABLE, spread, 10);
    check_bitmap("64mapspreadvals.bin", FLOE_BITMAP_PORTABLE, spread, 100);
    floe_buf high = content_of(fixture("64maphighvals.bin"));
    floe_bitmap *bitmap;
    assert_fails(
        floe_bitmap_parse(floe_buf_view(&high), FLOE_BITMAP_PORTABLE, "high", 0, &bitmap, &test_error),
        FLOE_CORRUPT, "top bit set at byte 8 of 'high'");
    floe_buf_release(&high);
}

static void position_indexes(void **state) {
    (void)state;
    enum { ALL_TYPES = 132561 };
    static const struct {
        int64_t part, container, first, end;
    } stretches[] = {{0, 0, 5, 6},   {0, 0, 7, 8},   {0, 1, 1, 1000}, {0, 2, 1, 65535},
                     {1, 0, 10, 11}, {1, 0, 20, 21}, {1, 1, 10, 500}, {1, 2, 1, 65535}};
    static int64_t all_types[ALL_TYPES];
    size_t count = 0;
    for (size_t i = 0; i < FLOE_COUNT(stretches); i++)
        for (int64_t low = stretches[i].first; low < stretches[i].end && count < ALL_TYPES; low++)
            all_types[count++] = stretches[i].part << 32 | stretches[i].container << 16 | low;
    require(all_types[ALL_TYPES - 1] == 4295163902);

    check_bitmap("empty-position-index.bin", FLOE_BITMAP_DV_BLOB, NULL, 0);
    check_vector("small-alternating-values-position-index.bin", POSITIONS(1, 3, 5, 7, 9));
    check_vector("small-and-large-values-position-index.bin", POSITIONS(100, 101, 2147483747, 2147483748));
    check_vector("all-container-types-position-index.bin", all_types, ALL_TYPES);
}

typedef struct {
    floe_source *source;
    floe_puffin *puffin;
} opened;

static opened open_puffin(const char *name, size_t blobs) {
    opened file;
    assert_ok(floe_source_open_file(fixture(name), &file.source, &test_error));
    assert_ok(floe_puffin_open(file.source, NULL, &file.puffin, &test_error));
    assert_int_equal(floe_puffin_blob_count(file.puffin), blobs);
    return file;
}

static void close_puffin(opened file) {
    floe_puffin_close(file.puffin);
    floe_source_close(file.source);
}

static void puffin_files(void **state) {
    (void)state;
    close_puffin(open_puffin("empty-puffin-uncompressed.bin", 0));
    opened plain = open_puffin("sample-metric-data-uncompressed.bin", 2);
    opened zstd = open_puffin("sample-metric-data-compressed-zstd.bin", 2);
    for (size_t i = 0; i < 2; i++) {
        uint8_t *a, *b;
        size_t a_length, b_length;
        assert_string_equal(floe_puffin_blob_at(zstd.puffin, i)->codec, "zstd");
        assert_ok(floe_puffin_read(plain.puffin, i, 100, &a, &a_length, &test_error));
        assert_ok(floe_puffin_read(zstd.puffin, i, 100, &b, &b_length, &test_error));
        require(a_length == (i ? 83 : 9) && (i || !memcmp(a, "abcdefghi", 9)));
        assert_view_equal(floe_view_at(a, a_length), floe_view_at(b, b_length));
        floe_free(a);
        floe_free(b);
    }
    close_puffin(plain);
    close_puffin(zstd);
}

static void check_listed(const char *name, size_t blobs, size_t index, const int64_t *positions,
                         size_t count) {
    opened file = open_puffin(name, blobs);
    const floe_puffin_blob *blob = floe_puffin_blob_at(file.puffin, index);
    floe_dv_entry entry = {.puffin_file = fixture(name),
                           .offset = (int64_t)blob->offset,
                           .length = (int64_t)blob->length,
                           .data_file = floe_puffin_find_property(blob->properties, blob->property_count,
                                                                  "referenced-data-file"),
                           .cardinality = (int64_t)count};
    floe_dv_read_options options = {.size = sizeof options, .flags = FLOE_DV_CHECK_FOOTER};
    floe_bitmap *bitmap;
    assert_ok(floe_dv_read(&entry, 1, &options, &bitmap, &test_error));
    assert_holds(bitmap, positions, count);
    floe_bitmap_free(bitmap);
    close_puffin(file);
}

static void vectors_in_puffin_files(void **state) {
    (void)state;
    check_listed("single-blob-dv.puffin", 1, 0, POSITIONS(1, 3, 5, 7, 9));
    check_listed("multi-blob-dv.puffin", 2, 0, POSITIONS(0, 100, 200));
    check_listed("multi-blob-dv.puffin", 2, 1, POSITIONS(50, 150));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(portable_bitmaps),
        cmocka_unit_test(position_indexes),
        cmocka_unit_test(puffin_files),
        cmocka_unit_test(vectors_in_puffin_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
