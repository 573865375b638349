/* What the hot tier keeps, and which requests that saves. */
#include "io/hot_tier/tier_rig.h"

#include "support/items.h"

#include <sys/stat.h>
#include <unistd.h>

enum { SIZE = 100000, MARK = 70000, BLOCK = 64 << 10, METADATA = FLOE_READ_METADATA };

static void a_suffix_is_read_from_the_hot_tier_also_after_a_restart(void **state) {
    (void)state;
    static const struct {
        size_t mark, offset, length, cold;
    } cases[] = {
        {MARK, MARK, SIZE - MARK, 0},        /* exactly the suffix */
        {MARK, MARK + 4095, 2, 0},           /* across two frames */
        {MARK, SIZE - 1, 1, 0},              /* in the short last frame */
        {MARK, MARK - 1, 2, 1},              /* straddling */
        {MARK, 0, SIZE, MARK},               /* the whole object */
        {MARK, MARK - 100, 100, 100},        /* up to the mark */
        {0, 0, SIZE, 0},                     /* a suffix that starts at 0 */
        {SIZE - 8192, SIZE - 8192, 8192, 0}, /* whole frames only */
        {SIZE, SIZE - 10, 10, 10},           /* an empty suffix */
        {NO_MARK, SIZE - 10, 10, 10},
    };
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        rig r = rig_new(0);
        put(r.tier, "data/a", SIZE, cases[i].mark);
        char *files = floe_format("data/a.meta.%zu data/a.pieces ", cases[i].mark);
        assert_files(r.disk, FOLDER, cases[i].mark < SIZE ? files : "");
        read_range(r.place.backend, "data/a", 0, 0, SIZE);
        for (int run = 0; run < 2; run++) {
            assert_int_equal(cold_bytes(&r, "data/a", 0, cases[i].offset, cases[i].length), cases[i].cold);
            assert_int_equal(faulty_count(r.hot, CALL_READ, ""), r.hot->calls); /* no listing, no write */
            assert_in_range(r.hot->calls, 1, 2);
            rig_restart(&r, 0);
        }
        free(files);
        rig_free(&r);
    }
}

static void tail_and_whole_reads_get_what_cold_storage_would_give(void **state) {
    (void)state;
    static const struct {
        size_t mark;
        floe_read_kind kind;
        unsigned flags;
        size_t asked, got, requests;
    } cases[] = {
        {MARK, FLOE_READ_TAIL, 0, 100, 100, 0},
        {MARK, FLOE_READ_TAIL, 0, SIZE - MARK, SIZE - MARK, 0},
        {MARK, FLOE_READ_TAIL, 0, SIZE - MARK + 1, SIZE - MARK + 1, 1},
        {MARK, FLOE_READ_TAIL, FLOE_READ_SUFFIX, BLOCK, SIZE - MARK, 0},
        {MARK, FLOE_READ_TAIL, FLOE_READ_SUFFIX, 100, 100, 0},
        {SIZE, FLOE_READ_TAIL, FLOE_READ_SUFFIX, 100, 100, 1},
        {0, FLOE_READ_TAIL, 0, SIZE + 1, SIZE, 0},
        {0, FLOE_READ_WHOLE, 0, SIZE, SIZE, 0},
        {MARK, FLOE_READ_WHOLE, 0, SIZE + 1, SIZE, 1},
    };
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        rig r = rig_new(0);
        put(r.tier, "a", SIZE, cases[i].mark);
        rig_restart(&r, 0);
        floe_read got =
            read_checked(r.tier, (floe_read){"a", cases[i].kind, cases[i].flags, .length = cases[i].asked});
        require(got.length == cases[i].got && got.offset == SIZE - got.length && got.object_size == SIZE);
        assert_int_equal(r.cold->calls, cases[i].requests);
        rig_free(&r);
    }
}

static void errors_are_those_of_cold_storage(void **state) {
    (void)state;
    rig r = rig_new(0);
    uint8_t bytes[16];
    put(r.tier, "a", SIZE, 0);
    floe_read past = {.name = "a", .offset = SIZE - 8, .length = sizeof bytes, .data = bytes};
    assert_fails(floe_backend_read(r.tier, &past, &test_error), FLOE_CORRUPT, "cut short");
    floe_read too_long = {.name = "a", .kind = FLOE_READ_WHOLE, .length = SIZE - 1};
    assert_fails(floe_backend_read(r.tier, &too_long, &test_error), FLOE_CORRUPT,
                 floe_backend_location(r.tier));
    floe_read missing = {.name = "b", .kind = FLOE_READ_WHOLE, .flags = METADATA, .length = SIZE};
    assert_fails(floe_backend_read(r.tier, &missing, &test_error), FLOE_NOT_FOUND, "");
    assert_files(r.disk, FOLDER, "a.meta.0 a.pieces ");
    rig_free(&r);
}

static void only_reads_of_metadata_fill_the_tier(void **state) {
    (void)state;
    static const struct {
        floe_read read;
        const char *files;
    } cases[] = {
        {{"a", FLOE_READ_WHOLE, METADATA, .length = SIZE}, "a.meta.0 a.pieces "},
        {{"a", FLOE_READ_TAIL, METADATA, .length = 1000}, "a.meta.99000 a.pieces "},
        {{"a", FLOE_READ_TAIL, METADATA, .length = SIZE + 1}, "a.meta.0 a.pieces "},
        {{"a", FLOE_READ_RANGE, METADATA, .offset = 5, .length = 10}, "a.part.5-15 a.pieces "},
        {{"a", FLOE_READ_WHOLE, 0, .length = SIZE}, ""},
        {{"a", FLOE_READ_RANGE, 0, .length = SIZE}, ""},
        {{"a", FLOE_READ_TAIL, METADATA | FLOE_READ_SUFFIX, .length = 1000}, ""},
        {{"a", FLOE_READ_WHOLE, METADATA | FLOE_READ_COLD, .length = SIZE}, ""},
        {{"empty", FLOE_READ_WHOLE, METADATA, .length = SIZE}, ""},
    };
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        rig r = rig_new(0);
        put(r.place.backend, "a", SIZE, NO_MARK);
        put(r.place.backend, "empty", 0, NO_MARK);
        floe_read first = read_checked(r.tier, cases[i].read);
        assert_int_equal(r.cold->calls, 1);
        assert_files(r.disk, FOLDER, cases[i].files);
        rig_restart(&r, 0);
        floe_read second = read_checked(r.tier, cases[i].read);
        require(first.offset == second.offset && first.length == second.length);
        assert_int_equal(r.cold->calls, *cases[i].files ? 0 : 1);
        rig_free(&r);
    }
}

static void a_big_object_comes_in_by_blocks_and_no_block_twice(void **state) {
    (void)state;
    static const struct {
        size_t first, count, cold;
    } steps[] = {{10, 1, 1}, {10, 1, 0}, {11, 1, 1}, {10, 2, 0},  {11, 4, 3}, {8, 4, 2},
                 {20, 1, 1}, {9, 12, 5}, {8, 13, 0}, {0, 64, 64}, {0, 64, 0}};
    rig r = rig_new(0);
    put(r.place.backend, "shard", CONTENT_BYTES, NO_MARK);
    for (size_t i = 0; i < FLOE_COUNT(steps); i++) {
        assert_int_equal(cold_bytes(&r, "shard", METADATA, steps[i].first * BLOCK, steps[i].count * BLOCK),
                         steps[i].cold * BLOCK);
        rig_restart(&r, 0);
    }
    assert_files(r.disk, FOLDER, "shard.part.0-4194304 shard.pieces ");
    read_checked(r.tier, (floe_read){"shard", FLOE_READ_WHOLE, METADATA, .length = CONTENT_BYTES});
    assert_files(r.disk, FOLDER, "shard.meta.0 shard.pieces ");
    rig_free(&r);
}

static void a_small_read_of_a_big_hot_file_stays_small(void **state) {
    (void)state;
    rig r = rig_new(0);
    put(r.tier, "shard", CONTENT_BYTES, 0);
    assert_int_equal(cold_bytes(&r, "shard", METADATA, 3000000, 100), 0);
    assert_in_range(faulty_bytes(r.hot, CALL_READ, FOLDER "shard.meta."), 100, 4200);
    assert_int_equal(cold_bytes(&r, "shard", METADATA, (uint64_t)40 * BLOCK, BLOCK), 0);
    assert_in_range(faulty_bytes(r.hot, CALL_READ, FOLDER "shard.meta."), BLOCK, BLOCK + 200);
    assert_int_equal(cold_bytes(&r, "shard", METADATA, 1, CONTENT_BYTES - 1), 0);
    rig_free(&r);
}

static void misses_stay_in_flight_together_and_can_be_cancelled(void **state) {
    (void)state;
    rig r = rig_new(0);
    put(r.tier, "a", SIZE, MARK);
    put(r.tier, "b", SIZE, 0);
    rig_reset(&r);
    uint8_t bytes[3][100];
    floe_read reads[] = {{"a", .flags = METADATA, .length = 100, .data = bytes[0]},
                         {"a", .flags = METADATA, .offset = MARK - 50, .length = 100, .data = bytes[1]},
                         {"a", .offset = MARK, .length = 100, .data = bytes[2]},
                         {"a", FLOE_READ_WHOLE, METADATA, .length = SIZE},
                         {"b", FLOE_READ_WHOLE, .length = SIZE}};
    for (size_t i = 0; i < FLOE_COUNT(reads); i++)
        assert_ok(floe_backend_read_start(r.tier, &reads[i], &test_error));
    assert_int_equal(r.cold->reads_in_flight, 3);
    for (size_t i = 0; i < FLOE_COUNT(reads); i++) floe_backend_read_cancel(r.tier, &reads[i]);
    assert_files(r.disk, FOLDER, "a.meta.70000 a.pieces b.meta.0 b.pieces ");
    rig_free(&r);
}

static void a_cold_read_drops_the_copy_and_a_tagged_one_passes_it_by(void **state) {
    (void)state;
    rig r = rig_new(0);
    put(r.tier, "a", SIZE, MARK);
    put(r.tier, "b", SIZE, MARK);
    read_range(r.tier, "a", METADATA, 0, 10);
    assert_int_equal(cold_bytes(&r, "a", FLOE_READ_COLD, MARK, 10), 10);
    assert_files(r.disk, FOLDER, "b.meta.70000 b.pieces ");

    uint8_t byte;
    floe_read tagged = {.name = "b", .offset = MARK, .length = 1, .data = &byte, .tag = "\"0\""};
    assert_ok(floe_backend_read_start(r.tier, &tagged, &test_error));
    assert_int_equal(r.cold->reads_in_flight, 1);
    floe_backend_read_cancel(r.tier, &tagged);
    rig_free(&r);
}

static void a_reader_can_hand_over_a_suffix(void **state) {
    (void)state;
    rig r = rig_new(0);
    floe_view all = {content(), SIZE};
    put(r.place.backend, "a", SIZE, NO_MARK);
    floe_hot_tier_keep_suffix(r.cold->backend, "a", MARK, floe_view_from(all, MARK));
    floe_hot_tier_keep_suffix(r.tier, "a", SIZE, floe_view_from(all, SIZE));
    floe_hot_tier_keep_suffix(r.tier, "../../../../a", MARK, floe_view_from(all, MARK));
    assert_files(r.disk, "hot-1/", "");
    floe_hot_tier_keep_suffix(r.tier, "a", MARK, floe_view_from(all, MARK));
    assert_int_equal(cold_bytes(&r, "a", 0, MARK, SIZE - MARK), 0);
    floe_hot_tier_keep_suffix(r.tier, "a", MARK, floe_view_from(all, MARK));
    floe_hot_tier_keep_suffix(r.tier, "a", MARK + 1, floe_view_from(all, MARK + 1));
    assert_int_equal(faulty_count(r.hot, CALL_CREATE, ""), 0);
    floe_hot_tier_keep_suffix(r.tier, "a", MARK - 1, floe_view_from(all, MARK - 1));
    assert_files(r.disk, FOLDER, "a.meta.69999 a.pieces ");
    rig_free(&r);
}

static size_t requests_to_load(rig *r, unsigned flags, size_t rows) {
    floe_pack_suffix *suffix;
    rig_restart(r, 0);
    assert_ok(floe_pack_suffix_load(r->tier, (floe_pack_wanted){.id = 1}, flags, &suffix, &test_error));
    assert_int_equal(floe_pack_suffix_items(suffix), rows);
    /* The tier has the suffix, and none of the content. */
    char name[FLOE_PACK_NAME_SIZE];
    floe_pack_name(1, false, name);
    char *files =
        floe_format("%s.meta.%" PRIu64 " %s.pieces ", name, floe_pack_suffix_facts(suffix)->start, name);
    assert_files(r->disk, FOLDER, files);
    free(files);
    floe_pack_suffix_free(suffix);
    return r->cold->calls;
}

static void a_packs_suffix_costs_no_request_once_the_tier_is_warm(void **state) {
    (void)state;
    static const struct { size_t rows, requests; } cases[] = {{3, 1}, {7000, 2}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        rig r = rig_new(0);
        made_items files = {0};
        uint64_t random = i;
        size_t rows = cases[i].rows;
        for (size_t row = 0; row < rows; row++) made_items_add(&files, &random, NOISE, 100);
        assert_ok(made_items_write(&files, r.tier, 1, NULL, (delivery){0}, &test_error));
        assert_int_equal(requests_to_load(&r, 0, rows), 0);
        assert_int_equal(requests_to_load(&r, FLOE_READ_COLD, rows), cases[i].requests);
        assert_int_equal(requests_to_load(&r, 0, rows), 0);

        /* Another machine. */
        char name[FLOE_PACK_NAME_SIZE];
        uint8_t byte;
        floe_read drop = {floe_pack_name(1, false, name), .flags = FLOE_READ_COLD, .length = 1,
                          .data = &byte};
        for (unsigned flags = 0; flags <= METADATA; flags += METADATA) {
            assert_ok(floe_backend_read(r.tier, &drop, &test_error));
            assert_int_equal(requests_to_load(&r, flags, rows), cases[i].requests);
            assert_int_equal(requests_to_load(&r, flags, rows), 0);
        }

        /* A copy that is sound as a hot file, but was wrong when it was kept. */
        assert_ok(floe_backend_read(r.tier, &drop, &test_error));
        floe_hot_tier_keep_suffix(r.tier, name, files.file.file_size - 500, (floe_view){content(), 500});
        assert_int_equal(requests_to_load(&r, 0, rows), cases[i].requests);
        assert_int_equal(requests_to_load(&r, 0, rows), 0);
        made_items_release(&files);
        rig_free(&r);
    }
}

static void hot_files_go_when_their_object_goes(void **state) {
    (void)state;
    rig r = rig_new(0);
    const char *names[] = {"data/a", "index/b", "data/never", "data/ab", "data/a.meta.5"};
    for (size_t i = 0; i < FLOE_COUNT(names); i++)
        if (i != 2) put(r.tier, names[i], SIZE, MARK);
    read_range(r.tier, "data/a", METADATA, 0, 10);
    /* Its piece is then on no list. */
    assert_ok(floe_backend_remove(r.disk, &(const char *){FOLDER "index/b.pieces"}, 1, &test_error));
    rig_restart(&r, 0);
    assert_ok(floe_backend_remove(r.tier, names, 3, &test_error));
    assert_int_equal(faulty_count(r.hot, CALL_LIST, ""), 1);
    assert_files(r.disk, FOLDER "data/a", ".meta.5.meta.70000 .meta.5.pieces b.meta.70000 b.pieces ");
    assert_files(r.disk, FOLDER "index", "");
    assert_files(r.place.backend, "data/", "a.meta.5 ab ");
    uint8_t byte;
    floe_read gone = {.name = "data/a", .offset = MARK, .length = 1, .data = &byte};
    assert_fails(floe_backend_read(r.tier, &gone, &test_error), FLOE_NOT_FOUND, "");

    assert_ok(floe_backend_remove(r.tier, names + 3, 2, &test_error));
    char *key_folder = floe_format("%s/hot-1/" KEY, r.folder);
    require(access(key_folder, F_OK)); /* nor are empty folders left */
    free(key_folder);
    rig_free(&r);
}

static void an_overwrite_replaces_the_copy_and_a_refused_one_does_not(void **state) {
    (void)state;
    rig r = rig_new(0);
    floe_view other = {content() + 1, SIZE};
    assert_ok(write_marked(r.tier, "a", 0, other, 0));
    put(r.tier, "a", SIZE, MARK);
    assert_int_equal(cold_bytes(&r, "a", 0, 0, SIZE), MARK);
    assert_fails(write_marked(r.tier, "a", FLOE_IF_ABSENT, other, MARK), FLOE_EXISTS, "");
    assert_int_equal(cold_bytes(&r, "a", 0, 0, SIZE), MARK);
    put(r.tier, "a", SIZE, NO_MARK);
    assert_files(r.disk, FOLDER, "");

    /* Behind its back, the tier does notice a new length once it sees the object's end. */
    assert_ok(write_marked(r.tier, "b", 0, other, MARK));
    put(r.place.backend, "b", MARK, NO_MARK);
    read_checked(r.tier, (floe_read){"b", FLOE_READ_WHOLE, METADATA, .length = SIZE});
    assert_files(r.disk, FOLDER, "b.meta.0 b.pieces ");
    rig_free(&r);
}

static void an_aborted_upload_leaves_nothing(void **state) {
    (void)state;
    rig r = rig_new(0);
    floe_upload *upload;
    assert_ok(floe_backend_create(r.tier, "a", 0, &upload, &test_error));
    floe_upload_mark_suffix(upload);
    assert_ok(floe_upload_write(upload, (floe_view){content(), FLOE_MIB}, &test_error));
    require(faulty_bytes(r.hot, CALL_WRITE, "") >= FLOE_MIB); /* the suffix is not held in memory */
    floe_read early = {.name = "a", .kind = FLOE_READ_WHOLE, .length = FLOE_MIB};
    assert_fails(floe_backend_read(r.tier, &early, &test_error), FLOE_NOT_FOUND, "");
    floe_upload_free(upload);
    assert_files(r.disk, "hot-1/", "");
    assert_ok(floe_backend_put(r.tier, "b", 0, floe_view_of("b"), &test_error));
    char *names = place_names(r.tier, "");
    assert_string_equal(names, "b ");
    free(names);
    rig_free(&r);
}

static void a_new_epoch_removes_what_came_before(void **state) {
    (void)state;
    rig r = rig_new(0);
    floe_backend *neighbour, *stale;
    assert_ok(floe_backend_open_hot_tier(r.cold->backend, KEY "0", 0, &r.options, &neighbour, &test_error));
    assert_ok(floe_backend_open_hot_tier(r.cold->backend, KEY, 0, &r.options, &stale, &test_error));
    put(r.tier, "a", SIZE, 0);
    assert_int_equal(cold_bytes(&r, "a", 0, 0, SIZE), 0);
    read_range(neighbour, "a", METADATA, 0, SIZE);
    assert_int_equal(r.cold->calls, 1); /* keys share nothing */

    uint8_t byte;
    floe_upload *upload;
    put(r.place.backend, "b", SIZE, NO_MARK);
    floe_read under_way = {.name = "b", .flags = METADATA, .length = 1, .data = &byte};
    assert_ok(floe_backend_read_start(r.tier, &under_way, &test_error));
    assert_ok(floe_backend_create(r.tier, "c", 0, &upload, &test_error));
    floe_hot_tier_advance(r.tier, 16);
    floe_hot_tier_advance(r.cold->backend, 17);
    floe_upload_mark_suffix(upload);
    assert_ok(floe_upload_write(upload, floe_view_of("c"), &test_error));
    assert_ok(floe_upload_finish(upload, &test_error));
    floe_upload_free(upload);
    assert_ok(floe_backend_read_wait(r.tier, &under_way, &test_error));
    assert_files(r.disk, "hot-1/" KEY "/", "");

    assert_int_equal(cold_bytes(&r, "a", METADATA, 0, 10), 10);
    floe_hot_tier_advance(r.tier, 15);
    assert_int_equal(cold_bytes(&r, "a", METADATA, 0, 10), 0);
    /* What a process that has not seen the epoch adds goes at the next open. */
    read_range(stale, "a", METADATA, 0, 20);
    rig_restart(&r, 16);
    assert_files(r.disk, "hot-1/" KEY "/0000000000000010", ".epoch /a.part.0-10 /a.pieces ");
    assert_files(r.disk, FOLDER, "");
    rig_restart(&r, 16);
    assert_int_equal(r.hot->calls, 1);
    rig_restart(&r, 17);
    assert_files(r.disk, "hot-1/" KEY "/", "");
    assert_files(r.disk, "hot-1/" KEY "0/0000000000000000/", "a.part.0-100000 a.pieces ");
    floe_backend_close(neighbour);
    floe_backend_close(stale);
    rig_free(&r);
}

static void the_directory_is_private_and_the_rest_is_the_cold_backends(void **state) {
    (void)state;
    rig r = rig_new(0);
    char *directory = floe_format("%s/cache", r.folder);
    floe_hot_tier_options options = {.size = sizeof options, .directory = directory};
    floe_backend *tier, *cold = r.place.backend;
    struct stat st;
    assert_ok(floe_backend_open_hot_tier(cold, KEY, 3, &options, &tier, &test_error));
    require(stat(directory, &st));
    put(tier, "a", SIZE, 0);
    require(!stat(directory, &st) && (st.st_mode & 0777) == 0700);

    floe_io_stats before = floe_backend_io_stats(cold);
    read_range(tier, "a", 0, 0, SIZE);
    floe_io_stats after = floe_backend_io_stats(tier);
    assert_memory_equal(&before, &after, sizeof before);
    assert_string_equal(floe_backend_location(tier), floe_backend_location(cold));
    assert_int_equal(floe_backend_merge_gap(tier), floe_backend_merge_gap(cold));
    int direct, through;
    assert_ok(floe_backend_open_mappable(cold, "a", &direct, &test_error));
    assert_ok(floe_backend_open_mappable(tier, "a", &through, &test_error));
    require((direct < 0) == (through < 0));
    if (direct >= 0) require(!close(direct) && !close(through));
    floe_object object;
    assert_ok(floe_backend_stat(tier, "a", &object, &test_error));
    assert_int_equal(object.size, SIZE);
    floe_backend_close(tier);

    const char *keys[] = {
        NULL,  "",  "a/b",      "..",
        "a b", "@", "\xc3\xa9", "12345678901234567890123456789012345678901234567890123456789012345"};
    for (size_t i = 0; i < FLOE_COUNT(keys); i++)
        assert_fails(floe_backend_open_hot_tier(cold, keys[i], 0, &options, &tier, &test_error), FLOE_INVALID,
                     "key");
    free(directory);
    rig_free(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_suffix_is_read_from_the_hot_tier_also_after_a_restart),
        cmocka_unit_test(tail_and_whole_reads_get_what_cold_storage_would_give),
        cmocka_unit_test(errors_are_those_of_cold_storage),
        cmocka_unit_test(only_reads_of_metadata_fill_the_tier),
        cmocka_unit_test(a_big_object_comes_in_by_blocks_and_no_block_twice),
        cmocka_unit_test(a_small_read_of_a_big_hot_file_stays_small),
        cmocka_unit_test(misses_stay_in_flight_together_and_can_be_cancelled),
        cmocka_unit_test(a_cold_read_drops_the_copy_and_a_tagged_one_passes_it_by),
        cmocka_unit_test(a_reader_can_hand_over_a_suffix),
        cmocka_unit_test(a_packs_suffix_costs_no_request_once_the_tier_is_warm),
        cmocka_unit_test(hot_files_go_when_their_object_goes),
        cmocka_unit_test(an_overwrite_replaces_the_copy_and_a_refused_one_does_not),
        cmocka_unit_test(an_aborted_upload_leaves_nothing),
        cmocka_unit_test(a_new_epoch_removes_what_came_before),
        cmocka_unit_test(the_directory_is_private_and_the_rest_is_the_cold_backends),
    };
    return run_in_each_place(tests);
}
