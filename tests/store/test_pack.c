/* Writing packs, and reading them back. */
#include "io/backend.h"
#include "pack/verify.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/items.h"

#define ID UINT64_C(0xfedcba9876543210)
#define NAME "packs/fedcba9876543210.parquet"

enum { STRIPE = 32 << 10, RAW = 0, COMPRESSED = FLOE_ENTRY_COMPRESSED, DIVIDED = FLOE_ENTRY_DIVIDED };

typedef struct {
    floe_backend *memory;
    faulty *spy;
    uint64_t random;
    made_items made;
    floe_buf bytes;
    floe_pack_facts facts;
    floe_upload *upload;
    floe_pack_writer *writer;
} fixture;

static int set_up(void **state) {
    fixture *f = *state = calloc(1, sizeof *f);
    require(f);
    assert_ok(floe_backend_open_memory(&f->memory, &test_error));
    f->spy = faulty_new(f->memory);
    f->random = 1;
    return 0;
}

static void drop_writer(fixture *f) {
    floe_pack_writer_free(f->writer);
    floe_upload_free(f->upload);
}

static int tear_down(void **state) {
    fixture *f = *state;
    drop_writer(f);
    made_items_release(&f->made);
    floe_buf_release(&f->bytes);
    faulty_free(f->spy);
    floe_backend_close(f->memory);
    free(f);
    return 0;
}

static floe_pack_writer *new_writer(fixture *f, floe_pack_options options) {
    drop_writer(f);
    assert_ok(floe_backend_create(f->spy->backend, NAME, 0, &f->upload, &test_error));
    assert_ok(floe_pack_writer_new(f->upload, ID, &options, &f->writer, &test_error));
    return f->writer;
}

static void add(fixture *f, content_kind kind, size_t size) {
    made_items_add(&f->made, &f->random, kind, size);
}

static void only(fixture *f, content_kind kind, size_t size) {
    made_items_release(&f->made);
    add(f, kind, size);
}

typedef struct {
    const fixture *f;
    floe_buf joined, again;
    uint64_t values, checksums;
} walked;

static floe_status note_value(void *context, const floe_pack_item *found, floe_view bytes, floe_error *err) {
    walked *w = context;
    w->values++;
    w->checksums += found->checksum;
    floe_buf_view_append(&w->joined, bytes);
    return read_item(floe_buf_view(&w->f->bytes), NULL, *found, &w->again, err);
}

static void check_walk(const fixture *f, uint64_t checksums) {
    floe_source *source;
    walked w = {.f = f};
    floe_view body = {f->bytes.data, (size_t)f->facts.start};
    assert_ok(floe_source_open_memory(body, NAME, &source, &test_error));
    assert_ok(floe_pack_walk(source, ID, note_value, &w, &test_error));
    assert_int_equal(w.values, f->facts.rows);
    require(f->made.items[0].flags & DIVIDED ? floe_hash(floe_buf_view(&w.joined)) == checksums
                                             : w.checksums == checksums);
    floe_source_close(source);
    floe_buf_release(&w.joined);
    floe_buf_release(&w.again);
}

/* Leaves the spy with the reads of the suffix. */
static void round_trip(fixture *f, floe_pack_options options, delivery how) {
    floe_pack_suffix *suffix;
    floe_source *source;
    floe_new_file file;
    floe_buf content = {0};
    uint64_t checksums = 0, plain = 0;
    assert_ok(made_items_write(&f->made, f->memory, ID, &options, how, &test_error));
    assert_ok(floe_backend_get(f->memory, NAME, 0, SIZE_MAX / 2, &f->bytes, &test_error));
    faulty_reset(f->spy, 0, FAIL_ONCE);
    assert_ok(floe_pack_suffix_load(f->spy->backend, (floe_pack_wanted){.id = ID}, 0, &suffix, &test_error));
    f->facts = *floe_pack_suffix_facts(suffix);
    require(f->facts.items == f->made.count && f->facts.file_size == f->bytes.len);
    if (test_below(&f->random, 4) == 0) require(floe_pack_suffix_spill(suffix));
    for (size_t i = 0; i < f->made.count; i++) {
        floe_pack_item item = floe_pack_suffix_item(suffix, i);
        assert_memory_equal(&item, &f->made.items[i], sizeof item);
        assert_ok(read_item(floe_buf_view(&f->bytes), suffix, item, &content, &test_error));
        assert_view_equal(floe_buf_view(&content), floe_buf_view(&f->made.contents[i]));
        if (!item.flags) require(!floe_pack_item_extent(&item, 0).checksums == (item.size <= 16 * FLOE_KIB));
        checksums += item.checksum;
        plain += item.size;
    }
    assert_int_equal(f->facts.weight, options.weight ? options.weight : plain);
    assert_ok(floe_pack_suffix_describe(suffix, &content, &file, &test_error));
    require(!strcmp(file.name, NAME) && file.rows == f->made.file.rows && file.file_size == f->bytes.len);
    assert_view_equal(file.metrics, f->made.file.metrics);
    assert_ok(floe_new_file_check(&file, NAME, &test_error));
    assert_ok(floe_source_open_memory(floe_buf_view(&f->bytes), NAME, &source, &test_error));
    assert_ok(floe_pack_verify(source, suffix, NULL, NULL, NULL, &test_error));
    check_walk(f, checksums);
    floe_source_close(source);
    floe_pack_suffix_free(suffix);
    floe_buf_release(&content);
}

static void names_follow_from_ids(void **state) {
    (void)state;
    char name[FLOE_PACK_NAME_SIZE];
    uint64_t id;
    assert_string_equal(floe_pack_name(ID, false, name), NAME);
    require(floe_pack_id(NAME, false, &id) && id == ID && !floe_pack_id(NAME, true, &id));
    assert_string_equal(floe_pack_name(1, true, name), "data/0000000000000001.parquet");
    require(floe_pack_id(name, true, &id) && id == 1);
    static const char *const others[] = {"",
                                         "packs/1.parquet",
                                         "packs/FEDCBA9876543210.parquet",
                                         "packs/fedcba9876543210.puffin",
                                         "packs/fedcba9876543210.parquetx",
                                         "packs/fedcba9876543210"};
    for (size_t i = 0; i < FLOE_COUNT(others); i++) require(!floe_pack_id(others[i], false, &id));
}

static void random_packs_come_back_the_same_on_any_threads(void **state) {
    fixture *f = *state;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        static const size_t most[] = {1, 40, 3000, 20000, 300000};
        uint64_t *r = &f->random;
        *r = seed;
        made_items_release(&f->made);
        size_t scale = 1 + (size_t)test_below(r, FLOE_COUNT(most));
        for (size_t n = 1 + (size_t)test_below(r, 600 / scale / scale); n; n--)
            add(f, (content_kind)test_below(r, 4), (size_t)test_below(r, most[test_below(r, scale)]));
        floe_pack_options options = {.page_bytes = test_below(r, 2) * test_below(r, 50000),
                                     .stripe_bytes = STRIPE << test_below(r, 5),
                                     .weight = test_below(r, 2) * seed};
        delivery how = {.part = (size_t)(test_below(r, 2) * (500 + test_below(r, 20000)))};
        round_trip(f, options, how);
        uint64_t first = floe_hash(floe_buf_view(&f->bytes));
        options.threads = 3;
        round_trip(f, options, how);
        if (floe_hash(floe_buf_view(&f->bytes)) != first)
            test_fail("seed %" PRIu64 " gave other bytes", seed);
    }
}

static void what_compresses_well_is_compressed(void **state) {
    fixture *f = *state;
    static const struct {
        content_kind kind;
        uint32_t flags;
        size_t size;
    } cases[] = {{TEXT, RAW, 31},
                 {TEXT, RAW, 250}, /* too little to gain */
                 {TEXT, COMPRESSED, 1000},
                 {NOISE, RAW, 1000},
                 {DECOY, RAW, 50000},
                 {TEXT, COMPRESSED, 3 * FLOE_MIB},
                 {NOISE, RAW, 2 * FLOE_MIB},
                 {BASE_16, COMPRESSED, FLOE_MIB},
                 {BASE_16, RAW, FLOE_MIB + 1}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        only(f, cases[i].kind, cases[i].size);
        round_trip(f, (floe_pack_options){0}, (delivery){.part = i % 2 * 300000});
        assert_int_equal(f->made.items[0].flags, cases[i].flags);
    }
    only(f, NOISE, 100000);
    for (size_t i = 3000; i < 100000; i++) f->made.contents[0].data[i] = f->made.contents[0].data[i - 3000];
    round_trip(f, (floe_pack_options){0}, (delivery){0});
    require(f->made.items[0].flags == COMPRESSED && f->bytes.len < 5000);
    round_trip(f, (floe_pack_options){.no_compression = true}, (delivery){0});
    assert_int_equal(f->made.items[0].flags, RAW);
}

static void images_and_sidecars_keep_their_order_and_share_pages(void **state) {
    fixture *f = *state;
    enum { PAIRS = 500, IMAGE = 18000, SIDECAR = 400 };
    for (size_t i = 0; i < PAIRS; i++) add(f, NOISE, IMAGE), add(f, TEXT, SIDECAR);
    round_trip(f, (floe_pack_options){.threads = 1}, (delivery){0});
    size_t pages = 1;
    for (size_t i = 2; i < f->made.count; i++) {
        const floe_pack_item *item = &f->made.items[i];
        require(item->flags == (i % 2 ? COMPRESSED : RAW) && item->offset >= item[-2].offset);
        pages += i % 2 && item->offset != item[-2].offset;
    }
    require(f->facts.row_groups == 4 && pages == 4);
    assert_in_range(f->bytes.len, PAIRS * IMAGE, PAIRS * (IMAGE + 24 + SIDECAR / 5 + 2 * 20));
}

static void divided_files_come_back_however_they_arrive(void **state) {
    fixture *f = *state;
    static const size_t sizes[] = {STRIPE + 1, 2 * STRIPE, 3 * STRIPE - 1, 34 * STRIPE, 67 * STRIPE + 9000};
    static const delivery ways[] = {{0}, {.part = 7001}, {50001, true}, {40 * STRIPE, true}};
    floe_pack_options options = {
        .stripe_bytes = STRIPE, .divide_above = STRIPE, .short_groups = 2, .threads = 1};
    for (size_t i = 0; i < 2 * FLOE_COUNT(sizes); i++) {
        only(f, i % 2 ? TEXT : NOISE, sizes[i / 2]);
        for (size_t way = 0; way < FLOE_COUNT(ways); way++) {
            uint64_t pieces = (sizes[i / 2] + STRIPE - 1) / STRIPE;
            round_trip(f, options, ways[way]);
            assert_int_equal(f->made.items[0].flags, i % 2 ? DIVIDED | COMPRESSED : DIVIDED);
            require(f->facts.rows == pieces && f->facts.row_groups == 2 + (pieces - 2 + 31) / 32);
        }
    }
    only(f, TEXT, 0);
    round_trip(f, options, (delivery){1, true});
    assert_int_equal(f->made.items[0].flags, RAW);
}

static void a_divided_file_goes_the_way_of_its_first_stripe(void **state) {
    fixture *f = *state;
    floe_pack_options options = {.stripe_bytes = 4 * FLOE_MIB, .divide_above = FLOE_MIB};
    only(f, NOISE, 6 * FLOE_MIB);
    fill_content(&f->random, TEXT, f->made.contents[0].data, FLOE_MIB);
    round_trip(f, options, (delivery){100000, true});
    assert_int_equal(f->made.items[0].flags, DIVIDED);
    fill_content(&f->random, TEXT, f->made.contents[0].data, 4 * FLOE_MIB);
    round_trip(f, options, (delivery){100000, true});
    assert_int_equal(f->made.items[0].flags, DIVIDED | COMPRESSED);
    assert_in_range(f->bytes.len, 2 * FLOE_MIB, 3 * FLOE_MIB);
}

static void the_largest_file_has_places(void **state) {
    (void)state;
    floe_pack_item item = {.flags = DIVIDED, .size = FLOE_FILE_MAX, .offset = 4, .place = {4096, 8 << 20}};
    floe_pack_extent last = floe_pack_item_extent(&item, item.size - 1);
    require(floe_pack_item_is_possible(&item) && last.start + last.length == item.size);
    assert_in_range(last.table + last.table_length, item.size + item.size / 1024,
                    item.size + item.size / 1000);
}

static void a_long_suffix_takes_two_requests_or_one_if_its_items_are_known(void **state) {
    fixture *f = *state;
    floe_pack_suffix *suffix;
    for (size_t i = 0; i < 40000; i++) add(f, NOISE, i % 3);
    round_trip(f, (floe_pack_options){0}, (delivery){0});
    require(f->spy->calls == 2);
    assert_in_range(f->bytes.len, 1, 40000 * 18);
    assert_ok(floe_pack_suffix_load(f->spy->backend, (floe_pack_wanted){ID, false, 40000, f->bytes.len}, 0,
                                    &suffix, &test_error));
    require(f->spy->calls == 3 && floe_pack_suffix_footprint(suffix) < 40000 * 25);
    floe_pack_suffix_free(suffix);
}

static floe_status add_noise(fixture *f, size_t size) {
    static uint8_t noise[2 * STRIPE];
    if (!floe_load_le(noise, 8)) test_fill(&f->random, noise, sizeof noise);
    return floe_pack_writer_add(f->writer, (floe_view){noise, size}, 0, &test_error);
}

static void items_are_placed_with_their_stripe(void **state) {
    fixture *f = *state;
    floe_pack_writer *writer = new_writer(f, (floe_pack_options){.stripe_bytes = STRIPE});
    static const size_t steps[][2] = {
        {STRIPE / 2 - 4, 0}, {STRIPE / 2 - 4, 0}, {0, 2}, {2 * STRIPE, 3}, {1, 4}};
    for (size_t i = 0; i < FLOE_COUNT(steps); i++) {
        assert_ok(add_noise(f, steps[i][0]));
        assert_int_equal(floe_pack_writer_placed(writer), steps[i][1]);
        assert_int_equal(floe_pack_writer_item(writer, i).size, steps[i][0]);
    }
    assert_ok(floe_pack_writer_flush(writer, &test_error));
    assert_int_equal(floe_pack_writer_placed(writer), floe_pack_writer_items(writer));
}

static void room_ends_with_bytes_or_items(void **state) {
    fixture *f = *state;
    floe_pack_options options = {.target_bytes = 1000, .max_rows = 3, .divide_above = 600};
    floe_pack_writer *writer = new_writer(f, options);
    require(floe_pack_writer_has_room(writer, 2000));
    assert_ok(add_noise(f, 499));
    require(floe_pack_is_small(&options, 499, 1) && floe_pack_writer_has_room(writer, 501));
    assert_ok(add_noise(f, 1));
    require(!floe_pack_is_small(&options, 500, 1) && !floe_pack_is_small(&options, 1, 2));
    require(floe_pack_writer_has_room(writer, 451) && !floe_pack_writer_has_room(writer, 452));
    assert_ok(add_noise(f, 0));
    require(!floe_pack_writer_has_room(writer, 0));

    options = (floe_pack_options){.divide_above = 600};
    writer = new_writer(f, options);
    assert_ok(add_noise(f, 601));
    require(!floe_pack_writer_has_room(writer, 0) && !floe_pack_is_small(&options, 601, 1));
    require(floe_pack_divides(NULL, FLOE_UNKNOWN_LENGTH) && !floe_pack_divides(NULL, 64 * FLOE_MIB));
}

/* Or its upload would end with a tiny part of its own. */
static void a_full_pack_is_no_longer_than_its_target(void **state) {
    fixture *f = *state;
    for (size_t size = 1000; size < 30000; size *= 17) {
        floe_new_file file;
        floe_pack_writer *writer = new_writer(f, (floe_pack_options){.target_bytes = 4 * FLOE_MIB});
        while (floe_pack_writer_has_room(writer, size)) assert_ok(add_noise(f, size));
        assert_ok(floe_pack_writer_finish(writer, &file, &test_error));
        assert_in_range(file.file_size, 4 * FLOE_MIB - 64 * FLOE_KIB, 4 * FLOE_MIB);
    }
}

static void wrong_calls_are_refused(void **state) {
    fixture *f = *state;
    floe_new_file file;
    floe_error *e = &test_error;
    floe_pack_writer *writer = new_writer(f, (floe_pack_options){0});
    assert_fails(floe_pack_writer_finish(writer, &file, e), FLOE_INVALID, "at least one file");
    assert_fails(floe_pack_writer_end(writer, e), FLOE_INVALID, "no open file");
    assert_fails(floe_pack_writer_begin(writer, FLOE_FILE_MAX + 1, e), FLOE_INVALID, "at most 4 TiB");
    assert_ok(floe_pack_writer_begin(writer, 2, e));
    assert_fails(floe_pack_writer_finish(writer, &file, e), FLOE_INVALID, "an open file");
    assert_fails(floe_pack_writer_write(writer, floe_view_of("abc"), e), FLOE_INVALID,
                 "longer than its stated");
    assert_fails(floe_pack_writer_end(writer, e), FLOE_INVALID, "shorter than its stated");

    new_writer(f, (floe_pack_options){.divide_above = 10});
    assert_ok(add_noise(f, 10));
    assert_fails(add_noise(f, 11), FLOE_INVALID, "a pack of its own");
    writer = new_writer(f, (floe_pack_options){.divide_above = 10});
    assert_ok(add_noise(f, 11));
    assert_fails(add_noise(f, 1), FLOE_INVALID, "full");
    assert_ok(floe_pack_writer_finish(writer, &file, e));
    assert_fails(add_noise(f, 1), FLOE_INVALID, "finished");
}

static void small_files_take_few_writes_and_allocations(void **state) {
    fixture *f = *state;
    floe_new_file file;
    new_writer(f, (floe_pack_options){0});
    uint64_t before = test_allocations();
    for (size_t i = 0; i < 20000; i++) assert_ok(add_noise(f, 508));
    assert_ok(floe_pack_writer_finish(f->writer, &file, &test_error));
    assert_in_range(test_allocations() - before, 1, 200);
    /* The magic, the pages, the other columns of two row groups, and the suffix. */
    assert_int_equal(faulty_count(f->spy, CALL_WRITE, ""), 1 + 10 + 2 * 3 + 1);
}

static floe_status write_read_and_verify(fixture *f, floe_backend *backend, const floe_pack_options *options,
                                         delivery how) {
    floe_pack_suffix *suffix = NULL;
    floe_source *source = NULL;
    floe_status s = made_items_write(&f->made, backend, ID, options, how, &test_error);
    if (!s) s = floe_pack_suffix_load(backend, (floe_pack_wanted){.id = ID}, 0, &suffix, &test_error);
    if (!s) s = floe_backend_open_source(backend, NAME, f->made.file.file_size, 0, &source, &test_error);
    if (!s) s = floe_pack_verify(source, suffix, NULL, NULL, NULL, &test_error);
    floe_source_close(source);
    floe_pack_suffix_free(suffix);
    return s;
}

static void fail_each_step(fixture *f, floe_pack_options options, delivery how) {
    for (size_t nth = 1;; nth++) {
        faulty_reset(f->spy, nth, FAIL_ONCE);
        floe_status s = write_read_and_verify(f, f->spy->backend, &options, how);
        assert_int_equal(s, f->spy->fired ? FLOE_IO : FLOE_OK);
        if (!s) break;
    }
    for (uint64_t nth = 1;; nth++) {
        test_fail_allocation(nth);
        floe_status s = write_read_and_verify(f, f->memory, &options, how);
        bool unused = test_fail_allocation(0);
        assert_int_equal(s, unused ? FLOE_OK : FLOE_NO_MEMORY);
        if (unused) break;
    }
}

static void every_failed_call_and_allocation_is_reported(void **state) {
    fixture *f = *state;
    floe_pack_options options = {.page_bytes = 10000, .stripe_bytes = STRIPE, .divide_above = STRIPE};
    for (size_t i = 0; i < 40; i++) add(f, i % 2 ? TEXT : DECOY, i % 16 ? 300 : 17000);
    fail_each_step(f, options, (delivery){0});
    for (size_t i = 0; i < 2; i++) {
        only(f, i ? TEXT : NOISE, 2 * STRIPE + 5);
        fail_each_step(f, options, (delivery){20000, i});
    }
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(names_follow_from_ids),
        TEST(random_packs_come_back_the_same_on_any_threads),
        TEST(what_compresses_well_is_compressed),
        TEST(images_and_sidecars_keep_their_order_and_share_pages),
        TEST(divided_files_come_back_however_they_arrive),
        TEST(a_divided_file_goes_the_way_of_its_first_stripe),
        TEST(the_largest_file_has_places),
        TEST(a_long_suffix_takes_two_requests_or_one_if_its_items_are_known),
        TEST(items_are_placed_with_their_stripe),
        TEST(room_ends_with_bytes_or_items),
        TEST(a_full_pack_is_no_longer_than_its_target),
        TEST(wrong_calls_are_refused),
        TEST(small_files_take_few_writes_and_allocations),
        TEST(every_failed_call_and_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
