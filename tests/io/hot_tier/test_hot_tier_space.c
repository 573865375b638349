/* The hot tier's size cap, its notes and its settings. */
#include "io/hot_tier/tier_rig.h"

#include "io/cache/notes.h"
#include "io/cache/settings.h"
#include "io/cache/storage.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 30000, COST = 36864 /* of such an object's two files */, CAPACITY = 1 << 20 };

static const char *object_name(char name[16], int number) {
    snprintf(name, 16, "data/%d", number);
    return name;
}
#define OBJECT(number) object_name((char[16]){0}, number)

static floe_status add_size(void *context, const floe_object *file, floe_error *err) {
    (void)err;
    *(uint64_t *)context += floe_hot_file_cost(file->size);
    return FLOE_OK;
}

static uint64_t space_taken(floe_backend *disk) {
    uint64_t total = 0;
    assert_ok(floe_backend_list(disk, NULL, add_size, &total, &test_error));
    return total;
}

/* Makes a file look as if it was last used at that time. */
static void set_time(const rig *r, const char *file, time_t seconds) {
    char *path = floe_format("%s/%s", r->folder, file);
    struct timespec then = {.tv_sec = seconds};
    require(!utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0));
    free(path);
}

static floe_status age_by_a_minute(void *context, const floe_object *file, floe_error *err) {
    (void)err;
    set_time(context, file->name, file->modified_us / 1000000 - 60);
    return FLOE_OK;
}

static void short_lived_processes_keep_to_the_cap_and_seldom_list(void **state) {
    (void)state;
    rig r = rig_new(8 * (uint64_t)CAPACITY);
    size_t listings = 0;
    for (int i = 0; i < 500; i++) {
        rig_restart(&r, 0);
        assert_int_equal(r.hot->calls, 0);
        put(r.tier, OBJECT(i), SIZE, 0);
        listings += faulty_count(r.hot, CALL_LIST, "");
        if (i % 7 == 0)
            assert_in_range(space_taken(r.disk), i < 200 ? (i + 1) * COST * 7 / 8 : 6 * CAPACITY,
                            8 * CAPACITY);
    }
    assert_in_range(listings, 1, 500 * COST / CAPACITY + 1);
    rig_free(&r);
}

static int64_t tick(void *self) { return ++*(int64_t *)self; }

static void require_lru_order(rig *r, bool real_clock) {
    floe_hot_tier_remember(&r->options, "s3://used", 1);
    floe_hot_tier_remember(&r->options, "s3://unused", 2);
    uint64_t version;
    for (int i = 0; i < 60; i++) {
        put(r->tier, OBJECT(i), SIZE, 0);
        if (real_clock) assert_ok(floe_backend_list(r->disk, NULL, age_by_a_minute, r, &test_error));
        assert_int_equal(cold_bytes(r, OBJECT(0), 0, 0, 1), 0);
        require(floe_hot_tier_recall(&r->options, "s3://used", &version));
    }
    require(!floe_hot_tier_recall(&r->options, "s3://unused", &version));
    for (int i = 1; i < 30; i++) assert_int_equal(cold_bytes(r, OBJECT(i), 0, 0, SIZE), SIZE);
    for (int i = 40; i < 60; i++) assert_int_equal(cold_bytes(r, OBJECT(i), 0, 0, SIZE), 0);
}

static void what_was_used_longest_ago_goes_first(void **state) {
    (void)state;
    rig r = rig_new(CAPACITY);
    require_lru_order(&r, true);

    floe_env env = {.self = &(int64_t){0}, .now_us = tick};
    assert_ok(floe_backend_open_memory_in(&env, &r.options.storage, &test_error));
    rig_restart(&r, 0);
    require_lru_order(&r, false);
    floe_backend_close(r.options.storage);
    rig_free(&r);
}

static void keys_share_the_cap_and_a_lost_total_is_found_again(void **state) {
    (void)state;
    rig r = rig_new(CAPACITY);
    floe_backend *other;
    assert_ok(floe_backend_open_hot_tier(r.place.backend, "other", 7, &r.options, &other, &test_error));
    for (int i = 0; i < 80; i++) {
        put(i % 2 ? r.tier : other, OBJECT(i), SIZE, 0);
        assert_in_range(space_taken(r.disk), COST, CAPACITY);
        if (i % 9 == 0)
            assert_ok(floe_backend_put(r.disk, "hot-1/.usage", 0, floe_view_of("junk"), &test_error));
    }
    /* A smaller cap holds from the next write on. */
    r.options.capacity = CAPACITY / 4;
    rig_restart(&r, 0);
    put(r.tier, "last", SIZE, 0);
    assert_in_range(space_taken(r.disk), COST, CAPACITY / 4);
    floe_backend_close(other);
    rig_free(&r);
}

static void a_file_over_half_the_cap_is_not_kept(void **state) {
    (void)state;
    rig r = rig_new(CAPACITY);
    put(r.tier, "small", SIZE, 0);
    put(r.tier, "large", CAPACITY / 2, 0);
    assert_int_equal(cold_bytes(&r, "large", FLOE_READ_METADATA, 0, CAPACITY / 2), CAPACITY / 2);
    assert_int_equal(faulty_count(r.hot, CALL_CREATE, ""), 0);
    assert_files(r.disk, FOLDER, "small.meta.0 small.pieces ");
    rig_free(&r);
}

static void eviction_removes_only_the_tiers_own_files(void **state) {
    (void)state;
    static const char *const foreign[] = {"a.meta.0",
                                          ".floeberg-partial-0123456789abcdef",
                                          "hot-10/" KEY "/0000000000000000/a.meta.0",
                                          "hot-1/notes.txt",
                                          "hot-1/.notes/mine.note",
                                          "hot-1/" KEY "/0/a.meta.0",
                                          "hot-1/" KEY "/a.pieces",
                                          "hot-1/my files/0000000000000000/a.meta.0",
                                          FOLDER "data/0",
                                          FOLDER "data/0.meta.",
                                          FOLDER "data/0.meta.0.bak",
                                          FOLDER "data/0.part.5",
                                          FOLDER "data/0.part.-5",
                                          FOLDER ".floeberg-partial-mine"};
    rig r = rig_new(CAPACITY);
    for (size_t i = 0; i < FLOE_COUNT(foreign); i++) {
        assert_ok(floe_backend_put(r.disk, foreign[i], 0, (floe_view){content(), CAPACITY / 4}, &test_error));
        set_time(&r, foreign[i], time(NULL) - 1000000);
    }
    for (int i = 0; i < 40; i++) put(r.tier, OBJECT(i), SIZE, 0);
    /* Nor do they count against the cap. */
    assert_in_range(space_taken(r.disk) - FLOE_COUNT(foreign) * CAPACITY / 4, CAPACITY * 3 / 4, CAPACITY);
    assert_ok(floe_backend_remove(r.tier, &(const char *){OBJECT(0)}, 1, &test_error));
    floe_hot_tier_advance(r.tier, 1);
    floe_object file;
    for (size_t i = 0; i < FLOE_COUNT(foreign); i++)
        assert_ok(floe_backend_stat(r.disk, foreign[i], &file, &test_error));
    rig_free(&r);
}

static void what_a_crash_left_unfinished_is_removed(void **state) {
    (void)state;
    const char *old = FOLDER ".floeberg-partial-000000000000000a",
               *fresh = FOLDER ".floeberg-partial-000000000000000b";
    rig r = rig_new(CAPACITY);
    assert_ok(floe_backend_put(r.disk, old, 0, floe_view_of("half"), &test_error));
    assert_ok(floe_backend_put(r.disk, fresh, 0, floe_view_of("half"), &test_error));
    set_time(&r, old, time(NULL) - 4000);
    put(r.tier, "a", SIZE, 0);
    assert_files(r.disk, FOLDER, ".floeberg-partial-000000000000000b a.meta.0 a.pieces ");
    floe_hot_tier_advance(r.tier, 1);
    assert_files(r.disk, FOLDER, "");
    rig_free(&r);
}

/* As after one run with sudo. */
static void a_folder_that_cannot_be_read_does_not_stop_eviction(void **state) {
    (void)state;
    rig r = rig_new(CAPACITY);
    /* Permissions do not hold the superuser back. */
    uid_t user = geteuid(), nobody = 65534;
    if (!user && (chown(r.folder, nobody, (gid_t)-1) || seteuid(nobody) || eaccess(r.folder, W_OK))) {
        require(!seteuid(user));
        rig_free(&r);
        skip();
        return;
    }
    put(r.tier, "first", SIZE, 0);
    char *closed = floe_format("%s/hot-1/0-closed", r.folder);
    require(!mkdir(closed, 0));
    for (int i = 0; i < 60; i++) put(r.tier, OBJECT(i), SIZE, 0);
    require(!rmdir(closed) && !seteuid(user));
    assert_in_range(space_taken(r.disk), COST, CAPACITY);
    free(closed);
    rig_free(&r);
}

static void an_object_read_in_too_many_scraps_starts_afresh(void **state) {
    (void)state;
    rig r = rig_new(0);
    assert_ok(floe_backend_open_memory(&r.options.storage, &test_error));
    rig_restart(&r, 0);
    put(r.place.backend, "a", SIZE, NO_MARK);
    for (uint64_t i = 0; i < 4096; i++) read_range(r.tier, "a", FLOE_READ_METADATA, i, 1);
    assert_int_equal(cold_bytes(&r, "a", FLOE_READ_METADATA, 0, 4097), 1);
    assert_files(r.options.storage, FOLDER, "a.part.4096-4097 a.pieces ");
    floe_backend_close(r.options.storage);
    rig_free(&r);
}

static void a_note_is_a_hint_for_one_location(void **state) {
    (void)state;
    rig r = rig_new(0);
    floe_hot_tier_options by_name = {.size = sizeof by_name, .directory = r.folder};
    uint64_t version = 99;
    require(!floe_hot_tier_recall(&by_name, "s3://b/one", &version) && version == 99);
    floe_hot_tier_remember(&by_name, "s3://b/one", 5);
    floe_hot_tier_remember(&by_name, "s3://b/one/../two", UINT64_MAX);
    floe_hot_tier_remember(&by_name, "s3://b/one", 4);
    require(floe_hot_tier_recall(&r.options, "s3://b/one", &version) && version == 4);
    require(floe_hot_tier_recall(&by_name, "s3://b/one/../two", &version) && version == UINT64_MAX);
    floe_hot_tier_remember(&r.options, "s3://b/one", 4);
    assert_int_equal(faulty_count(r.hot, CALL_CREATE, ""), 0);
    faulty_reset(r.hot, 1, FAIL_FLIP);
    require(!floe_hot_tier_recall(&r.options, "s3://b/one", &version));

    floe_hot_tier_remember(NULL, "s3://b/one", 6);
    require(!floe_hot_tier_recall(NULL, "s3://b/one", &version));
    rig_free(&r);
}

static void set_variable(const char *name, const char *value) {
    require(!(value ? setenv(name, value, 1) : unsetenv(name)));
}

static void the_directory_comes_from_the_first_place_that_names_one(void **state) {
    (void)state;
    static const struct {
        const char *argument, *variable, *xdg, *expected;
        bool named;
    } cases[] = {
        {"/a", "/v", "/x", "/a", true},
        {"", "v", "/x", "v", true},
        {NULL, "", "/x", "/x/floeberg", false},
        {NULL, NULL, "relative", "/h/.cache/floeberg", false},
        {NULL, NULL, NULL, "/h/.cache/floeberg", false},
        {"off", "/v", "/x", NULL, false},
        {NULL, "off", "/x", NULL, false},
        {"./off", "off", NULL, "./off", true},
    };
    set_variable("HOME", "/h");
    set_variable("FLOEBERG_CACHE_SIZE", NULL);
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_hot_tier_settings settings;
        set_variable("FLOEBERG_CACHE_DIR", cases[i].variable);
        set_variable("XDG_CACHE_HOME", cases[i].xdg);
        assert_ok(floe_hot_tier_settings_load(cases[i].argument, NULL, &settings, &test_error));
        assert_string_equal(settings.directory ? settings.directory : "none",
                            cases[i].expected ? cases[i].expected : "none");
        require(settings.named == cases[i].named && settings.capacity == (uint64_t)10 << 30);
        floe_free(settings.directory);
    }
}

static void sizes_have_units(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {{"", 7},
                 {"0", 0},
                 {"0G", 0},
                 {"123", 123},
                 {"123B", 123},
                 {"2k", 2048},
                 {"2 kB", 2000},
                 {"500M", 500 << 20},
                 {"1.5G", 3 << 29},
                 {"10GiB", (uint64_t)10 << 30},
                 {"10GB", 10000000000},
                 {"0.25t", (uint64_t)1 << 38},
                 {"18446744073709551615", UINT64_MAX}};
    static const char *const bad[] = {"-1",
                                      "G",
                                      "1.G",
                                      ".5G",
                                      "1.5",
                                      "1e9",
                                      "1GG",
                                      "1Gi",
                                      "1X",
                                      " 1",
                                      "1,5G",
                                      "16777216T",
                                      "18446744073709551616",
                                      "1.0000001G"};
    floe_hot_tier_settings settings;
    set_variable("FLOEBERG_CACHE_SIZE", "7");
    for (size_t i = 0; i < FLOE_COUNT(sizes); i++) {
        assert_ok(floe_hot_tier_settings_load("/a", sizes[i].text, &settings, &test_error));
        assert_int_equal(settings.capacity, sizes[i].bytes);
        require(!settings.directory == !sizes[i].bytes);
        floe_free(settings.directory);
    }
    for (size_t i = 0; i < FLOE_COUNT(bad); i++) {
        assert_fails(floe_hot_tier_settings_load("/a", bad[i], &settings, &test_error), FLOE_INVALID, bad[i]);
        require(!settings.directory);
    }
    set_variable("FLOEBERG_CACHE_SIZE", "lots");
    assert_fails(floe_hot_tier_settings_load(NULL, NULL, &settings, &test_error), FLOE_INVALID,
                 "FLOEBERG_CACHE_SIZE is 'lots'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_lived_processes_keep_to_the_cap_and_seldom_list),
        cmocka_unit_test(what_was_used_longest_ago_goes_first),
        cmocka_unit_test(keys_share_the_cap_and_a_lost_total_is_found_again),
        cmocka_unit_test(a_file_over_half_the_cap_is_not_kept),
        cmocka_unit_test(eviction_removes_only_the_tiers_own_files),
        cmocka_unit_test(what_a_crash_left_unfinished_is_removed),
        cmocka_unit_test(a_folder_that_cannot_be_read_does_not_stop_eviction),
        cmocka_unit_test(an_object_read_in_too_many_scraps_starts_afresh),
        cmocka_unit_test(a_note_is_a_hint_for_one_location),
        cmocka_unit_test(the_directory_comes_from_the_first_place_that_names_one),
        cmocka_unit_test(sizes_have_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
