/* What floe_txn_add takes, skips and removes. */
#include "support/allocations.h"
#include "support/trees.h"
#include "util/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const floe_add_options plain, mirror = {.flags = FLOE_ADD_MIRROR},
                                     by_checksum = {.flags = FLOE_ADD_CHECKSUM};
static const floe_tuning tiny = {.pack = {.target_bytes = 200000, .page_bytes = 4000}, .sort_bytes = 1024};
static const floe_tuning one_thread = {.no_threads = true};

static void assert_counts(const tree_rig *r, uint64_t added, uint64_t replaced, uint64_t removed,
                          uint64_t skipped) {
    assert_int_equal(r->result.added, added);
    assert_int_equal(r->result.replaced, replaced);
    assert_int_equal(r->result.removed, removed);
    assert_int_equal(r->result.skipped, skipped);
}

static void a_mirror_follows_random_trees(void **state) {
    (void)state;
    const floe_tuning *tunings[] = {NULL, &tiny, &one_thread};
    for (uint64_t seed = 0; seed < (current_place == PLACE_MEMORY ? FLOE_COUNT(tunings) : 1); seed++) {
        print_message("seed %" PRIu64 "\n", seed);
        tree_rig *r = tree_rig_new(current_place, tunings[seed]);
        for (size_t round = 0; round < 3; round++) {
            char *tree = test_folder_new();
            tree_random(tree, seed, 900 - 200 * round);
            tree_random(tree, 100 * (seed + 1) + round, 300);
            assert_ok(tree_rig_add(r, STRINGS(tree), mirror));
            tree_rig_check(r, tree);
            require(!round || (r->result.removed && r->result.replaced && r->result.skipped));
            uint64_t files = r->result.added + r->result.replaced + r->result.skipped;
            require(r->progress.files == files && r->progress.total_files == files);
            assert_int_equal(r->progress.bytes, r->progress.total_bytes);

            assert_ok(tree_rig_add(r, STRINGS(tree), mirror));
            assert_counts(r, 0, 0, 0, files);
            assert_int_equal(r->result.version, 0);
            tree_remove(tree);
        }
        tree_rig_free(r);
    }
}

static void files_around_the_size_of_a_piece_are_whole(void **state) {
    (void)state;
    static const size_t sizes[] = {2 << 20, 0, (2 << 20) + 1, (2 << 20) - 1, 4 << 20, 3, 21 << 20, 0, 5};
    tree_rig *r = tree_rig_new(current_place, NULL);
    /* The big ones end one batch of lookups, so the next batch comes while one of them is half appended. */
    for (size_t i = 0; i < 300; i++) {
        char name[16];
        snprintf(name, sizeof name, "%03zu", i);
        tree_random_file(r->tree, name, i >= 249 && i - 249 < FLOE_COUNT(sizes) ? sizes[i - 249] : 1, i);
    }
    assert_ok(tree_rig_add(r, NULL, mirror));
    tree_rig_check(r, r->tree);
    tree_rig_free(r);
}

static void only_what_is_unchanged_is_skipped(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    tree_files(r->tree, STRINGS("same", "size", "time", "mode", "bytes"));
    tree_random_file(r->tree, "big same", 5 << 20, 1);
    tree_random_file(r->tree, "big bytes", 5 << 20, 2);
    assert_ok(tree_rig_add(r, NULL, plain));

    tree_put(r->tree, "size", floe_view_of("sized"), 0100644, TREE_TIME);
    tree_put(r->tree, "time", floe_view_of("time"), 0100644, TREE_TIME + 1);
    tree_put(r->tree, "mode", floe_view_of("mode"), 0100600, TREE_TIME);
    tree_put(r->tree, "bytes", floe_view_of("BYTES"), 0100644, TREE_TIME);
    tree_random_file(r->tree, "big bytes", 5 << 20, 3);
    r->txn.flags = FLOE_TXN_DRY_RUN;
    assert_ok(tree_rig_add(r, NULL, plain));
    assert_counts(r, 0, 5, 0, 2);
    for (int real = 0; real < 2; real++) {
        r->txn.flags = real ? 0 : FLOE_TXN_DRY_RUN;
        assert_ok(tree_rig_add(r, NULL, by_checksum));
        assert_counts(r, 0, 4, 0, 3);
        require(r->progress.files == 7 && r->progress.bytes == r->progress.total_bytes);
    }
    assert_ok(tree_rig_add(r, NULL, plain));
    assert_counts(r, 0, 1, 0, 6);
    tree_rig_check(r, r->tree);
    tree_rig_free(r);
}

static void filters_choose_files_and_bound_a_mirror(void **state) {
    (void)state;
    const struct {
        const char *include, *exclude, *exclude_path, *stored;
    } cases[] = {
        {NULL, NULL, NULL, "a.jpg p/a.jpg p/d/b.jpg p/d/c.txt p/d2/e.jpg p2/x "},
        {"*.jpg", NULL, NULL, "a.jpg p/a.jpg p/d/b.jpg p/d/old.txt p/d2/e.jpg p2/x "},
        {"/a.jpg", NULL, NULL, "a.jpg p/a.jpg p/d/old.txt p/old.jpg p2/x "},
        {"*.jpg", "d", NULL, "a.jpg p/a.jpg p/d/old.txt p/d2/e.jpg p2/x "},
        {NULL, "*.txt", NULL, "a.jpg p/a.jpg p/d/b.jpg p/d/old.txt p/d2/e.jpg p2/x "},
        {NULL, NULL, "p/d", "a.jpg p/a.jpg p/d/old.txt p/d2/e.jpg p2/x "},
        {NULL, NULL, "p/d/", "a.jpg p/a.jpg p/d/old.txt p/d2/e.jpg p2/x "},
        {NULL, NULL, "p/old.jpg", "a.jpg p/a.jpg p/d/b.jpg p/d/c.txt p/d2/e.jpg p/old.jpg p2/x "},
        {NULL, NULL, "d", "a.jpg p/a.jpg p/d/b.jpg p/d/c.txt p/d2/e.jpg p2/x "},
        {NULL, NULL, "p/*", "a.jpg p/a.jpg p/d/b.jpg p/d/c.txt p/d2/e.jpg p2/x "},
        {NULL, NULL, "p", "a.jpg p/d/old.txt p/old.jpg p2/x "},
    };
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        tree_rig *r = tree_rig_new(current_place, NULL);
        tree_files(r->tree, STRINGS("old/a.jpg", "old/p/old.jpg", "old/p/d/old.txt", "old/p2/x", "new/a.jpg",
                                    "new/d/b.jpg", "new/d/c.txt", "new/d2/e.jpg"));
        assert_ok(tree_rig_add(r, STRINGS("old"), plain));
        floe_add_options options = {.flags = FLOE_ADD_MIRROR,
                                    .prefix = "p",
                                    .include = &cases[i].include,
                                    .include_count = cases[i].include != NULL,
                                    .exclude = &cases[i].exclude,
                                    .exclude_count = cases[i].exclude != NULL,
                                    .exclude_paths = &cases[i].exclude_path,
                                    .exclude_path_count = cases[i].exclude_path != NULL};
        assert_ok(tree_rig_add(r, STRINGS("new"), options));
        assert_text(store_text(r->store, false), cases[i].stored);
        tree_rig_free(r);
    }
}

static void a_mirror_swaps_files_and_folders(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    tree_files(r->tree, STRINGS("old/a", "old/b/x", "new/a/x", "new/b"));
    assert_ok(tree_rig_add(r, STRINGS("old"), plain));
    assert_fails(tree_rig_add(r, STRINGS("new"), plain), FLOE_EXISTS, "'a/x'");
    assert_ok(tree_rig_add(r, STRINGS("new"), mirror));
    assert_text(store_text(r->store, false), "a/x b ");
    tree_rig_free(r);
}

static void sources_merge_and_named_links_are_followed(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    tree_files(r->tree, STRINGS("1/a", "1/d/a", "1/d/c", "2/b", "2/d/b", "3/c", "3/e", "3/f", "4/d/b"));
    tree_put(r->tree, "to folder", floe_view_of("2"), 0120777, 0);
    tree_put(r->tree, "to file", floe_view_of("3/f"), 0120777, 0);
    char *url = floe_format("file://%s/1", r->tree);
    assert_ok(tree_rig_add(r, STRINGS("to file", url, "3/e", "to folder", "3/c"), plain));
    assert_text(store_text(r->store, false), "a b c d/a d/b d/c e to file ");
    floe_entry entry;
    assert_ok(floe_store_stat(r->store, "to file", &entry, &test_error));
    require(entry.mode == 0100644 && entry.size == 3 && entry.modified_us == TREE_TIME);

    assert_fails(tree_rig_add(r, STRINGS("1", "2", "4"), plain), FLOE_INVALID, "/2/d/b' and '");
    require(strstr(test_error.message, "/4/d/b'"));
    free(url);
    tree_rig_free(r);
}

static void assert_attributes(floe_store *store, const char *path, uint64_t size, const char *wanted) {
    floe_entry entry;
    char *json;
    assert_ok(floe_store_stat(store, path, &entry, &test_error));
    assert_int_equal(entry.size, size);
    assert_ok(floe_store_attributes(store, &entry, &json, &test_error));
    assert_text(json, wanted);
}

static void a_replaced_file_keeps_its_attributes(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    tree_files(r->tree, STRINGS("committed", "pending", "unlabelled"));
    tree_random_file(r->tree, "big", 3 << 20, 1);
    floe_put_options labelled = {.size = sizeof labelled, .attributes = "{\"k\":1}"};
    floe_txn *txn;
    assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
    assert_ok(floe_txn_put(txn, "committed", floe_view_of("x"), &labelled, &test_error));
    assert_ok(floe_txn_put(txn, "big", floe_view_of("x"), &labelled, &test_error));
    assert_ok(floe_txn_commit(txn, NULL, &test_error));
    floe_txn_free(txn);

    assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
    assert_ok(floe_txn_put(txn, "pending", floe_view_of("x"), &labelled, &test_error));
    assert_ok(floe_txn_put(txn, "stray", floe_view_of("x"), &labelled, &test_error));
    floe_add_options options = {.size = sizeof options, .flags = FLOE_ADD_MIRROR};
    assert_ok(floe_txn_add(txn, STRINGS(r->tree), 1, &options, &test_error));
    assert_ok(floe_txn_commit(txn, NULL, &test_error));
    floe_txn_free(txn);
    assert_attributes(r->store, "committed", 9, "{\"k\":1}");
    assert_attributes(r->store, "pending", 7, "{\"k\":1}");
    assert_attributes(r->store, "big", 3 << 20, "{\"k\":1}");
    assert_attributes(r->store, "unlabelled", 10, "{}");
    tree_rig_check(r, r->tree);
    tree_rig_free(r);
}

static void label(const tree_rig *r, const char *path) {
    char *json = floe_format("{\"was\":\"%s\"}", path);
    floe_txn *txn;
    assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
    assert_ok(floe_txn_annotate(txn, path, json, &test_error));
    assert_ok(floe_txn_commit(txn, NULL, &test_error));
    floe_txn_free(txn);
    free(json);
}

static void add_without_content(tree_rig *r, const char *const *sources, floe_add_options options) {
    faulty_reset(r->faulty, 0, FAIL_ONCE);
    assert_ok(tree_rig_add(r, sources, options));
    assert_int_equal(faulty_count(r->faulty, CALL_CREATE, "packs/"), 0);
    require(faulty_bytes(r->faulty, CALL_READ, "packs/") < 20000);
}

static void unchanged_bytes_are_not_written(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    tree_files(r->tree, STRINGS("time", "mode"));
    tree_put(r->tree, "empty", floe_view_of(""), 0100644, TREE_TIME);
    tree_random_file(r->tree, "big", 9 << 20, 1);
    assert_ok(tree_rig_add(r, NULL, plain));
    label(r, "big");
    tree_put(r->tree, "time", floe_view_of("time"), 0100644, TREE_TIME + 1);
    tree_put(r->tree, "mode", floe_view_of("mode"), 0100600, TREE_TIME);
    tree_put(r->tree, "empty", floe_view_of(""), 0100644, TREE_TIME + 1);
    require(!utimensat(AT_FDCWD, tree_rig_at(r, "big"), NULL, 0));
    add_without_content(r, NULL, plain);
    assert_counts(r, 0, 4, 0, 0);
    assert_attributes(r->store, "big", 9 << 20, "{\"was\":\"big\"}");
    tree_rig_check(r, r->tree);

    /* The same size, and other bytes from the start or only at the end. */
    for (int late = 0; late < 2; late++) {
        int fd = open(tree_rig_at(r, "big"), O_WRONLY);
        require(pwrite(fd, "change", 6, late ? (9 << 20) - 6 : 0) == 6 && !close(fd));
        assert_ok(tree_rig_add(r, NULL, plain));
        assert_counts(r, 0, 1, 0, 3);
        tree_rig_check(r, r->tree);
    }
    tree_rig_free(r);
}

static void put_twins(const tree_rig *r, const char *folder, const char *const *paths) {
    for (; *paths; paths++) {
        char *path = floe_format("%s/%s", folder, *paths);
        tree_put(r->tree, path, floe_view_of("twin"), 0100644, TREE_TIME);
        free(path);
    }
}

static void a_mirror_moves_labels_but_never_guesses(void **state) {
    (void)state;
    const struct {
        const char *const *old, *const *new, *const *labels_from;
        bool warns;
    } cases[] = {
        {STRINGS("a"), STRINGS("z"), STRINGS("a"), false},
        {STRINGS("z"), STRINGS("a"), STRINGS("z"), false},
        {STRINGS("a"), STRINGS("a/a"), STRINGS("a"), false},
        {STRINGS("a", "m"), STRINGS("m", "z"), STRINGS("m", "a"), false},
        {STRINGS("a", "b"), STRINGS("c", "d"), STRINGS("", ""), true},
        {STRINGS("a", "b"), STRINGS("c"), STRINGS(""), true},
        {STRINGS("a"), STRINGS("b", "c"), STRINGS("", ""), true},
        {STRINGS("a"), STRINGS("ba", "d/a"), STRINGS("", "a"), false},
        {STRINGS("o/c/1", "o/d/1", "o/d/2"), STRINGS("n/c/1", "n/d/1", "n/d/2"),
         STRINGS("o/c/1", "o/d/1", "o/d/2"), false},
        {STRINGS("c/1", "d/1"), STRINGS("e/1", "f/1"), STRINGS("", ""), true},
        {STRINGS("c/1", "d/1"), STRINGS("e/1", "n/d/1"), STRINGS("", "d/1"), true},
    };
    for (size_t i = 0; i < (current_place == PLACE_MEMORY ? FLOE_COUNT(cases) : 1); i++) {
        tree_rig *r = tree_rig_new(current_place, i % 2 ? &tiny : NULL);
        put_twins(r, "old", cases[i].old);
        put_twins(r, "new", cases[i].new);
        assert_ok(tree_rig_add(r, STRINGS("old"), plain));
        for (const char *const *path = cases[i].old; *path; path++) label(r, *path);
        add_without_content(r, STRINGS("new"), mirror);
        for (size_t k = 0; cases[i].new[k]; k++) {
            const char *from = cases[i].labels_from[k];
            char *wanted = *from ? floe_format("{\"was\":\"%s\"}", from) : strdup("{}");
            assert_attributes(r->store, cases[i].new[k], 4, wanted);
            free(wanted);
        }
        assert_int_equal(r->warnings.len > 0, cases[i].warns);
        tree_rig_check(r, tree_rig_at(r, "new"));
        tree_rig_free(r);
    }
}

static void only_size_time_and_checksum_together_make_a_move(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    put_twins(r, "old", STRINGS("a"));
    tree_put(r->tree, "new/bytes", floe_view_of("TWIN"), 0100644, TREE_TIME);
    tree_put(r->tree, "new/link", floe_view_of("twin"), 0120777, TREE_TIME);
    tree_put(r->tree, "new/time", floe_view_of("twin"), 0100644, TREE_TIME + 1);
    assert_ok(tree_rig_add(r, STRINGS("old"), plain));
    label(r, "a");
    assert_ok(tree_rig_add(r, STRINGS("new"), mirror));
    for (const char *const *path = STRINGS("bytes", "link", "time"); *path; path++)
        assert_attributes(r->store, *path, 4, "{}");
    tree_rig_check(r, tree_rig_at(r, "new"));
    tree_rig_free(r);
}

/* With so little memory, all that a mirror sorts goes through files. */
static void a_renamed_tree_moves_no_content(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, &tiny);
    char *before = strdup(tree_rig_at(r, "m"));
    require(!mkdir(before, 0777));
    tree_random(before, 5, 300);
    assert_ok(tree_rig_add(r, NULL, mirror));
    uint64_t files = r->result.added;
    require(!rename(before, tree_rig_at(r, "a")));
    add_without_content(r, NULL, mirror);
    assert_counts(r, files, 0, files, 0);
    require(r->progress.files == files && r->progress.bytes == r->progress.total_bytes);
    tree_rig_check(r, r->tree);
    free(before);
    tree_rig_free(r);
}

static void any_allocation_of_a_move_may_fail(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, &one_thread);
    put_twins(r, "old", STRINGS("m", "n", "o"));
    put_twins(r, "new", STRINGS("a/m", "z"));
    assert_ok(tree_rig_add(r, STRINGS("old"), plain));
    label(r, "m");
    floe_add_options options = {sizeof options, .flags = FLOE_ADD_MIRROR};
    for (uint64_t nth = 1, finished = false; !finished; nth++) {
        floe_txn *txn;
        assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
        test_fail_allocation(nth);
        floe_status s = floe_txn_add(txn, STRINGS(tree_rig_at(r, "new")), 1, &options, &test_error);
        finished = test_fail_allocation(0);
        require(!s || (s == FLOE_NO_MEMORY && !finished));
        if (finished) assert_ok(floe_txn_commit(txn, NULL, &test_error));
        floe_txn_free(txn);
    }
    assert_attributes(r->store, "a/m", 4, "{\"was\":\"m\"}");
    tree_rig_free(r);
}

static void depth_is_bounded_by_the_stored_path_alone(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    char *longest = tree_long_path(4096, 20), *too_long = tree_long_path(4097, 20);
    for (size_t length = 9; length < 4096; length += 20) {
        char *path = tree_long_path(length, 20);
        tree_files(r->tree, STRINGS(path));
        free(path);
    }
    tree_files(r->tree, STRINGS(longest));
    struct rlimit usual;
    require(!getrlimit(RLIMIT_NOFILE, &usual));
    require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){40, usual.rlim_max}));
    floe_status s = tree_rig_add(r, NULL, plain);
    require(!setrlimit(RLIMIT_NOFILE, &usual));
    assert_ok(s);
    tree_rig_check(r, r->tree);
    assert_ok(tree_rig_add(r, STRINGS(longest), (floe_add_options){.prefix = "named"}));
    assert_counts(r, 1, 0, 0, 0);

    assert_fails(tree_rig_add(r, NULL, (floe_add_options){.prefix = "p"}), FLOE_INVALID, "limit of 4096");
    tree_files(r->tree, STRINGS(too_long));
    assert_fails(tree_rig_add(r, NULL, plain), FLOE_INVALID, "4097 bytes");
    assert_ok(tree_rig_add(r, NULL,
                           (floe_add_options){.exclude_paths = STRINGS(too_long), .exclude_path_count = 1}));
    free(longest);
    free(too_long);
    tree_rig_free(r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mirror_follows_random_trees),
        cmocka_unit_test(files_around_the_size_of_a_piece_are_whole),
        cmocka_unit_test(only_what_is_unchanged_is_skipped),
        cmocka_unit_test(filters_choose_files_and_bound_a_mirror),
        cmocka_unit_test(a_mirror_swaps_files_and_folders),
        cmocka_unit_test(sources_merge_and_named_links_are_followed),
        cmocka_unit_test(a_replaced_file_keeps_its_attributes),
        cmocka_unit_test(unchanged_bytes_are_not_written),
        cmocka_unit_test(a_mirror_moves_labels_but_never_guesses),
        cmocka_unit_test(only_size_time_and_checksum_together_make_a_move),
        cmocka_unit_test(a_renamed_tree_moves_no_content),
        cmocka_unit_test(any_allocation_of_a_move_may_fail),
        cmocka_unit_test(depth_is_bounded_by_the_stored_path_alone),
    };
    return run_in_each_place(tests);
}
