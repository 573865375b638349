/* Writing packs and reading them back. */
#include "io/backend.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/packs.h"
#include "util/hash.h"

#include <stdio.h>

#define NAME "data/0000000000000001.parquet"

typedef struct {
    floe_backend *memory;
    faulty *spy;
    made_files files;
    uint64_t random;
    floe_pack1_summary summary;
    floe_upload *upload;
    floe_pack1_writer *writer;
} fixture;

static int set_up(void **state) {
    fixture *f = *state = calloc(1, sizeof *f);
    require(f);
    assert_ok(floe_backend_open_memory(&f->memory, &test_error));
    f->spy = faulty_new(f->memory);
    return 0;
}

static void drop_writer(fixture *f) {
    floe_pack1_writer_free(f->writer);
    floe_upload_free(f->upload);
    f->writer = NULL;
    f->upload = NULL;
}

static int tear_down(void **state) {
    fixture *f = *state;
    drop_writer(f);
    made_files_release(&f->files);
    faulty_free(f->spy);
    floe_backend_close(f->memory);
    free(f);
    return 0;
}

static floe_pack1_writer *new_writer(fixture *f, floe_pack_options options) {
    drop_writer(f);
    assert_ok(floe_backend_create(f->spy->backend, NAME, 0, &f->upload, &test_error));
    assert_ok(floe_pack1_writer_new(f->upload, &options, &f->writer, &test_error));
    return f->writer;
}

static floe_pack1_row *add_file(fixture *f, size_t size) {
    char path[32], attributes[32] = "";
    snprintf(path, sizeof path, "d/%" PRIu64, test_below(&f->random, 1000));
    if (test_below(&f->random, 3) == 0)
        snprintf(attributes, sizeof attributes, "{\"n\":%zu}", f->files.count);
    return made_files_add(&f->files, &f->random, floe_view_of(path), size, floe_view_of(attributes));
}

static void check_chunks(const floe_pack1_suffix *suffix, size_t index, floe_view content) {
    size_t count;
    const uint64_t *chunks = floe_pack1_suffix_chunks(suffix, index, &count);
    require(count == (content.len > 8 * FLOE_MIB ? (content.len + FLOE_MIB - 1) / FLOE_MIB : 0));
    require(!chunks == !count);
    for (size_t i = 0; i < count; i++) {
        floe_view chunk = {content.data + i * FLOE_MIB,
                           (size_t)floe_min(FLOE_MIB, content.len - i * FLOE_MIB)};
        require(chunks[i] == floe_hash(chunk));
    }
}

static void check_row(const floe_pack1_row *got, const floe_pack1_row *wanted, bool lineage) {
    assert_view_equal(got->path, wanted->path);
    assert_view_equal(got->attributes, wanted->attributes);
    require(got->size == wanted->size && got->offset == wanted->offset && got->checksum == wanted->checksum);
    require(got->modified_us == wanted->modified_us && got->mode == wanted->mode);
    require(got->row_id == (lineage ? wanted->row_id : -1));
    require(got->updated_sequence_number == (lineage ? wanted->updated_sequence_number : -1));
}

static void round_trip(fixture *f, floe_pack_options options, size_t piece) {
    floe_pack1_suffix *suffix;
    floe_source *source;
    floe_buf bytes = {0};
    assert_ok(made_files_write(&f->files, f->memory, 1, &options, piece, &f->summary, &test_error));
    assert_ok(floe_backend_get(f->memory, NAME, 0, SIZE_MAX / 2, &bytes, &test_error));
    faulty_reset(f->spy, 0, FAIL_ONCE);
    assert_ok(floe_pack1_suffix_load(f->spy->backend, 1, 0, &suffix, &test_error));
    uint64_t start = floe_pack1_suffix_start(suffix);
    require(f->spy->calls == (bytes.len - start > 64 * FLOE_KIB ? 2 : 1));
    require(faulty_bytes(f->spy, CALL_READ, "") == floe_max(bytes.len - start, 64 * FLOE_KIB));
    require(floe_pack1_suffix_rows(suffix) == f->files.count && f->summary.rows == f->files.count);
    require(floe_pack1_suffix_file_size(suffix) == bytes.len && f->summary.file_size == bytes.len);
    require(f->summary.split_offset == (options.large ? start : 4));
    size_t text = 0;
    for (size_t i = 0; i < f->files.count; i++) {
        floe_pack1_row row;
        floe_pack1_suffix_row(suffix, i, &row);
        check_row(&row, &f->files.rows[i], options.lineage);
        require(floe_fits(row.offset, row.size, start));
        assert_view_equal(floe_view_at(bytes.data + row.offset, row.size), made_files_content(&f->files, i));
        check_chunks(suffix, i, made_files_content(&f->files, i));
        text += row.path.len + row.attributes.len;
    }
    require(floe_pack1_suffix_footprint(suffix) > text);
    assert_ok(floe_backend_open_source(f->memory, NAME, bytes.len, 0, &source, &test_error));
    assert_ok(floe_pack1_verify(source, suffix, NULL, NULL, NULL, &test_error));
    floe_source_close(source);
    floe_pack1_suffix_free(suffix);
    floe_buf_release(&bytes);
}

static void names_follow_from_ids(void **state) {
    (void)state;
    static const char *const others[] = {"",
                                         "data/",
                                         "data/00000000000000AB.parquet",
                                         "data/00000000000000ab.puffin_",
                                         "date/00000000000000ab.parquet",
                                         "data/00000000000000ab.parquet2"};
    char name[FLOE_PACK_NAME_SIZE];
    uint64_t id;
    assert_string_equal(floe_pack1_name(0xab, name), "data/00000000000000ab.parquet");
    require(floe_pack1_id(floe_pack1_name(UINT64_MAX, name), &id) && id == UINT64_MAX);
    for (size_t i = 0; i < FLOE_COUNT(others); i++) require(!floe_pack1_id(others[i], &id));
}

static uint64_t current_seed;

static int tear_down_seeded(void **state) {
    if (current_seed) print_error("seed %" PRIu64 "\n", current_seed);
    return tear_down(state);
}

static void random_packs_come_back(void **state) {
    fixture *f = *state;
    for (current_seed = 1; current_seed <= 300; current_seed++) {
        f->random = current_seed;
        floe_pack_options options = {.page_bytes = test_below(&f->random, 400),
                                     .lineage = current_seed % 2,
                                     .large = current_seed % 7 == 0};
        size_t count = options.large ? 1 : 1 + test_below(&f->random, 150),
               most = 1 + test_below(&f->random, 300);
        for (size_t i = 0; i < count; i++)
            add_file(f, test_below(&f->random, 4) ? test_below(&f->random, most) : 0);
        round_trip(f, options, current_seed % 3 * 20);
        made_files_release(&f->files);
    }
    current_seed = 0;
}

/* Also passes 64 and 8,192 rows in a page, where the run of levels grows by a byte. */
static void a_long_suffix_takes_two_requests(void **state) {
    fixture *f = *state;
    for (size_t i = 0; i < 40000; i++) add_file(f, i % 3);
    round_trip(f, (floe_pack_options){.lineage = true}, 0);
    require(f->spy->calls == 2);
}

static void the_longest_texts_come_back(void **state) {
    fixture *f = *state;
    static uint8_t text[FLOE_ATTRIBUTES_MAX];
    memset(text, 'x', sizeof text);
    for (size_t i = 0; i < 3; i++)
        made_files_add(&f->files, &f->random, (floe_view){text, FLOE_PATH_MAX}, 1,
                       (floe_view){text, sizeof text - i});
    round_trip(f, (floe_pack_options){0}, 0);
}

static void files_over_8_mib_have_chunk_checksums(void **state) {
    fixture *f = *state;
    static const size_t sizes[] = {8 * FLOE_MIB + 1, 5, 8 * FLOE_MIB, 9 * FLOE_MIB};
    for (size_t i = 0; i < FLOE_COUNT(sizes); i++) add_file(f, sizes[i]);
    round_trip(f, (floe_pack_options){0}, 0);
    round_trip(f, (floe_pack_options){.page_bytes = 32 * FLOE_MIB}, 700001);
    for (size_t i = 0; i < FLOE_COUNT(sizes); i++) {
        made_files_release(&f->files);
        add_file(f, sizes[i]);
        round_trip(f, (floe_pack_options){.large = true}, 3000001);
        require(f->files.rows[0].offset == 4 && f->summary.null_counts[6] == 1);
    }
}

static floe_status add_bytes(fixture *f, size_t size) {
    static const uint8_t zeros[2 * FLOE_MIB];
    floe_pack1_row row = {.path = floe_view_of("a"), .size = size};
    return floe_pack1_writer_add(f->writer, &row, (floe_view){zeros, size}, &test_error);
}

static void rows_are_placed_with_their_page(void **state) {
    fixture *f = *state;
    floe_pack1_writer *writer = new_writer(f, (floe_pack_options){.page_bytes = 100});
    static const size_t steps[][2] = {{46, 0}, {46, 0}, {0, 2}, {100, 4}, {99, 4}, {1, 5}};
    for (size_t i = 0; i < FLOE_COUNT(steps); i++) {
        assert_ok(add_bytes(f, steps[i][0]));
        assert_int_equal(floe_pack1_writer_placed(writer), steps[i][1]);
    }
    assert_ok(floe_pack1_writer_flush(writer, &test_error));
    assert_int_equal(floe_pack1_writer_placed(writer), FLOE_COUNT(steps));
}

static void room_ends_with_bytes_rows_or_text(void **state) {
    fixture *f = *state;
    floe_pack1_row row = {.path = floe_view_of("a"), .size = 2000};
    floe_pack1_writer *writer = new_writer(f, (floe_pack_options){.target_bytes = 1000, .max_rows = 2});
    require(floe_pack1_writer_has_room(writer, &row));
    assert_ok(add_bytes(f, 500));
    row.size = 459; /* the first row is allowed 33 bytes of the suffix */
    require(floe_pack1_writer_has_room(writer, &row));
    row.size = 460;
    require(!floe_pack1_writer_has_room(writer, &row));
    row.size = 0;
    assert_ok(add_bytes(f, 0));
    require(!floe_pack1_writer_has_room(writer, &row));

    static uint8_t text[FLOE_ATTRIBUTES_MAX - 1];
    row.attributes = (floe_view){text, sizeof text};
    writer = new_writer(f, (floe_pack_options){0});
    for (size_t i = 0; i < 64; i++) {
        require(floe_pack1_writer_has_room(writer, &row) == (i < 16));
        assert_ok(floe_pack1_writer_add(writer, &row, floe_view_of(""), &test_error));
    }
    assert_fails(add_bytes(f, 0), FLOE_INVALID, "cannot pack 'a': the pack is full");
}

/* Or its upload would end with a tiny part of its own. */
static void a_full_pack_is_no_longer_than_its_target(void **state) {
    fixture *f = *state;
    static uint8_t content[1000];
    char path[32];
    floe_pack1_summary summary;
    floe_pack1_writer *writer = new_writer(f, (floe_pack_options){.target_bytes = 4 * FLOE_MIB});
    for (uint64_t seed = 1;;) {
        snprintf(path, sizeof path, "%" PRIx64, test_random(&seed));
        floe_pack1_row row = {
            .path = floe_view_of(path), .size = sizeof content, .checksum = test_random(&seed)};
        if (!floe_pack1_writer_has_room(writer, &row)) break;
        assert_ok(floe_pack1_writer_add(writer, &row, floe_view_at(content, sizeof content), &test_error));
    }
    assert_ok(floe_pack1_writer_finish(writer, &summary, &test_error));
    assert_in_range(summary.file_size, 4 * FLOE_MIB - 256 * FLOE_KIB, 4 * FLOE_MIB);
}

static void bad_rows_are_refused(void **state) {
    fixture *f = *state;
    static uint8_t text[FLOE_ATTRIBUTES_MAX + 1];
    static const struct {
        size_t path, attributes;
        uint64_t size;
        bool large;
        const char *message;
    } cases[] = {
        {0, 0, 2, false, "1 to 4096 bytes"},
        {FLOE_PATH_MAX + 1, 0, 2, false, "1 to 4096 bytes"},
        {1, FLOE_ATTRIBUTES_MAX + 1, 2, false, "at most 1 MiB"},
        {1, 0, FLOE_LARGE_FILE_ABOVE + 1, false, "a pack of its own"},
        {1, 0, FLOE_FILE_MAX + 1, true, "at most 4 TiB"},
        {1, 0, 1, false, "longer than its stated size"},
        {1, 0, 3, false, "shorter than its stated size"},
    };
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_pack1_row row = {
            .path = {text, cases[i].path}, .attributes = {text, cases[i].attributes}, .size = cases[i].size};
        floe_pack1_writer *writer = new_writer(f, (floe_pack_options){.large = cases[i].large});
        assert_fails(floe_pack1_writer_add(writer, &row, floe_view_of("ab"), &test_error), FLOE_INVALID,
                     cases[i].message);
    }
}

static void calls_out_of_order_are_refused(void **state) {
    fixture *f = *state;
    floe_pack1_row row = {.path = floe_view_of("a")};
    floe_pack1_writer *writer = new_writer(f, (floe_pack_options){.large = true});
    assert_fails(floe_pack1_writer_finish(writer, &f->summary, &test_error), FLOE_INVALID,
                 "at least one file");
    assert_fails(floe_pack1_writer_end(writer, &test_error), FLOE_INVALID, "no open file");
    assert_ok(floe_pack1_writer_begin(writer, &row, &test_error));
    assert_fails(floe_pack1_writer_finish(writer, &f->summary, &test_error), FLOE_INVALID, "an open file");
    assert_ok(floe_pack1_writer_write(writer, floe_view_of("of unstated size"), &test_error));
    assert_ok(floe_pack1_writer_end(writer, &test_error));
    floe_pack1_writer_row(writer, 0, &row);
    require(row.size == 16 && !floe_pack1_writer_has_room(writer, &row));
    assert_fails(add_bytes(f, 1), FLOE_INVALID, "full");
    assert_ok(floe_pack1_writer_finish(writer, &f->summary, &test_error));
    assert_fails(add_bytes(f, 1), FLOE_INVALID, "finished");
}

static void small_files_take_few_writes_and_allocations(void **state) {
    fixture *f = *state;
    new_writer(f, (floe_pack_options){0});
    uint64_t before = test_allocations();
    for (size_t i = 0; i < 20000; i++) assert_ok(add_bytes(f, 508));
    assert_ok(floe_pack1_writer_finish(f->writer, &f->summary, &test_error));
    assert_in_range(test_allocations() - before, 1, 200);
    assert_int_equal(faulty_count(f->spy, CALL_WRITE, ""), 1 + 10 + 1); /* the magic, the pages, the suffix */
}

static floe_status write_read_and_verify(fixture *f, floe_backend *backend, const floe_pack_options *options,
                                         size_t piece) {
    floe_pack1_suffix *suffix = NULL;
    floe_source *source = NULL;
    floe_status s = made_files_write(&f->files, backend, 1, options, piece, &f->summary, &test_error);
    if (!s) s = floe_pack1_suffix_load(backend, 1, 0, &suffix, &test_error);
    if (!s) s = floe_backend_open_source(backend, NAME, f->summary.file_size, 0, &source, &test_error);
    if (!s) s = floe_pack1_verify(source, suffix, NULL, NULL, NULL, &test_error);
    floe_source_close(source);
    floe_pack1_suffix_free(suffix);
    return s;
}

static void fail_each_step(fixture *f, floe_pack_options options, size_t piece) {
    for (uint64_t nth = 1, failed = 1; failed; nth++) {
        faulty_reset(f->spy, nth, FAIL_ONCE);
        floe_status s = write_read_and_verify(f, f->spy->backend, &options, piece);
        failed = f->spy->fired;
        assert_int_equal(s, failed ? FLOE_IO : FLOE_OK);
    }
    for (uint64_t nth = 1, failed = 1; failed; nth++) {
        test_fail_allocation(nth);
        floe_status s = write_read_and_verify(f, f->memory, &options, piece);
        failed = !test_fail_allocation(0);
        assert_int_equal(s, failed ? FLOE_NO_MEMORY : FLOE_OK);
    }
}

static void every_failed_call_and_allocation_is_reported(void **state) {
    fixture *f = *state;
    add_file(f, 8 * FLOE_MIB + 1);
    fail_each_step(f, (floe_pack_options){.large = true}, 5 * FLOE_MIB);
    made_files_release(&f->files);
    for (size_t i = 0; i < 30; i++) add_file(f, i * 7 % 150);
    fail_each_step(f, (floe_pack_options){.page_bytes = 128, .lineage = true}, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down_seeded)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(names_follow_from_ids),
        TEST(random_packs_come_back),
        TEST(a_long_suffix_takes_two_requests),
        TEST(the_longest_texts_come_back),
        TEST(files_over_8_mib_have_chunk_checksums),
        TEST(rows_are_placed_with_their_page),
        TEST(room_ends_with_bytes_rows_or_text),
        TEST(a_full_pack_is_no_longer_than_its_target),
        TEST(bad_rows_are_refused),
        TEST(calls_out_of_order_are_refused),
        TEST(small_files_take_few_writes_and_allocations),
        TEST(every_failed_call_and_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
