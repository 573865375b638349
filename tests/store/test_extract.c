/* Extractions: what they write, where they refuse to, and how they deal with damage. */
#include "io/backend.h"
#include "support/allocations.h"
#include "support/items.h"
#include "support/trees.h"
#include "txn/changes.h"
#include "util/hash.h"
#include "util/text.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const floe_add_options plain;
static floe_progress done;

/* NULL ends the paths, and stands for everything. */
static floe_status extract(tree_rig *r, const char *const *paths, const char *folder) {
    static const char *const everything[] = {"", NULL};
    size_t count = 0;
    for (paths = paths ? paths : everything; paths[count];) count++;
    floe_extraction *x;
    floe_buf_clear(&r->warnings);
    floe_status s = floe_extraction_new(r->store, &x, &test_error);
    if (!s) s = floe_extraction_set_flags(x, FLOE_EXTRACT_SPECIAL_BITS, &test_error);
    if (!s) s = floe_extraction_select(x, paths, count, &test_error);
    if (!s) s = floe_extraction_run(x, folder, &done, &test_error);
    floe_extraction_free(x);
    return s;
}

static void assert_same_trees(const char *got, const char *wanted) {
    char *text = tree_text(wanted, true);
    assert_text(tree_text(got, true), text);
    free(text);
}

static void trees_come_back_as_they_went_in(void **state) {
    (void)state;
    static const floe_tuning tunings[] = {
        {.no_threads = false},
        {.pack = {.target_bytes = 500000, .page_bytes = 4000}, .sort_bytes = 4096, .no_threads = true}};
    for (uint64_t seed = 0; seed < FLOE_COUNT(tunings); seed++) {
        print_message("seed %" PRIu64 "\n", seed);
        tree_rig *r = tree_rig_new(current_place, &tunings[seed]);
        char *out = test_folder_new(), *longest = tree_long_path(4096, 200);
        tree_files(r->tree, STRINGS(longest));
        tree_random_file(r->tree, "b/held", 8 << 20, 1);
        tree_random_file(r->tree, "b/streamed", (8 << 20) + 1, 2);
        /* The second round replaces files with links and links with files. */
        for (uint64_t round = 0; round < 2; round++) {
            tree_random(r->tree, 10 * seed + round, 500);
            assert_ok(tree_rig_add(r, NULL, plain));
            assert_ok(extract(r, NULL, out));
            assert_same_trees(out, r->tree);
            require(done.files == done.total_files && done.bytes == done.total_bytes && !r->warnings.len);
            require(r->progress.files == done.files);
        }
        free(longest);
        tree_remove(out);
        tree_rig_free(r);
    }
}

static void a_large_file_reports_its_progress(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    char *out = test_folder_new();
    tree_random_file(r->tree, "large", (64 << 20) + 1, 1);
    assert_ok(tree_rig_add(r, NULL, plain));
    r->reports = 0;
    assert_ok(extract(r, NULL, out));
    require(r->reports > 8 && done.bytes == (64 << 20) + 1);
    assert_same_trees(out, r->tree);
    tree_remove(out);
    tree_rig_free(r);
}

static void selections_name_files_and_folders(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    assert_ok(extract(r, NULL, tree_rig_at(r, "of/nothing")));
    assert_text(tree_text(tree_rig_at(r, "of/nothing"), false), "");
    tree_files(r->tree, STRINGS("a", "b", "img/1", "img/d/2", "img2/3"));
    assert_ok(tree_rig_add(r, NULL, plain));
    const char *out = tree_rig_at(r, "out/");
    assert_ok(extract(r, STRINGS("img/1", "img", "a", "img/d/", "a"), out));
    assert_text(tree_text(out, false), "a img/1 img/d/2 ");
    require(done.files == 3 && done.total_files == 3 && done.total_bytes == 13);
    assert_fails(extract(r, STRINGS("a", "im"), out), FLOE_NOT_FOUND, "'im'");
    assert_fails(extract(r, STRINGS("../a"), out), FLOE_INVALID, "'../a'");
    assert_fails(extract(r, NULL, tree_rig_at(r, "a")), FLOE_NOT_FOUND, "/a': Not a directory");
    assert_fails(extract(r, NULL, ""), FLOE_INVALID, "empty");
    tree_rig_free(r);
}

static void nothing_is_written_through_a_link(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    tree_files(r->tree, STRINGS("in/d/x", "in/e/f/g/x", "in/soft", "in/hard", "outside/x"));
    assert_ok(tree_rig_add(r, STRINGS("in"), plain));
    char *outside = strdup(tree_rig_at(r, "outside")), *victim = strdup(tree_rig_at(r, "outside/x"));
    require(outside && victim);
    char *before = tree_text(outside, true);
    tree_put(r->tree, "out/d", floe_view_of(outside), 0120777, 0);
    tree_put(r->tree, "out/e/f", floe_view_of("../../outside"), 0120777, 0);
    tree_put(r->tree, "out/soft", floe_view_of(victim), 0120777, 0);
    require(!link(victim, tree_rig_at(r, "out/hard")));
    tree_put(r->tree, "way in", floe_view_of("out"), 0120777, 0);

    const char *out = tree_rig_at(r, "way in");
    assert_fails(extract(r, STRINGS("d"), out), FLOE_EXISTS, "/d' is a symbolic link, not a folder");
    assert_fails(extract(r, STRINGS("e"), out), FLOE_EXISTS, "/e/f' is a symbolic link, not a folder");
    assert_ok(extract(r, STRINGS("soft", "hard"), out));
    assert_text(tree_text(outside, true), before);
    require(access(tree_rig_at(r, "outside/g"), F_OK));

    tree_files(r->tree, STRINGS("busy/d", "busy/soft/x"));
    out = tree_rig_at(r, "busy");
    assert_fails(extract(r, STRINGS("d"), out), FLOE_EXISTS, "/busy/d' is a file, not a folder");
    assert_fails(extract(r, STRINGS("soft"), out), FLOE_EXISTS, "/busy/soft': a folder has that name");
    assert_text(tree_text(out, false), "d soft/x ");
    free(before);
    free(victim);
    free(outside);
    tree_rig_free(r);
}

/* Goes past the checks of the public calls, as another writer could. */
static void append_unchecked(floe_txn *txn, const char *path, floe_view content, uint32_t mode) {
    floe_row row = {
        .path = floe_view_of(path), .size = content.len, .checksum = floe_hash(content), .mode = mode};
    assert_ok(floe_txn_append(txn, &row, content, &test_error));
}

static void rows_that_make_no_file_are_left_out(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    floe_txn *txn;
    assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
    append_unchecked(txn, "../escaped", floe_view_of("x"), 0100644);
    append_unchecked(txn, tree_rig_at(r, "absolute"), floe_view_of("x"), 0100644);
    append_unchecked(txn, "empty link", floe_view_of(""), 0120777);
    append_unchecked(txn, "link with NUL", floe_view_at("a\0b", 3), 0120777);
    append_unchecked(txn, "good", floe_view_of("x"), 0100644);
    assert_ok(floe_txn_commit(txn, NULL, &test_error));
    floe_txn_free(txn);
    assert_fails(extract(r, NULL, tree_rig_at(r, "out")), FLOE_CORRUPT, "4 of 5 files were damaged");
    assert_text(tree_text(r->tree, false), "out/good ");
    require(strstr(floe_buf_string(&r->warnings), "'../escaped' has a '.' or '..' part"));
    tree_rig_free(r);
}

static void fill_store(tree_rig *r, size_t count, size_t size) {
    floe_txn *txn;
    uint8_t content[4096];
    assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
    for (uint64_t i = 0, seed = 1; i < count; i++) {
        char path[32];
        snprintf(path, sizeof path, "%02" PRIu64 "/%02" PRIu64, i / 100, i % 100);
        test_fill(&seed, content, size);
        assert_ok(floe_txn_put(txn, path, floe_view_at(content, size), NULL, &test_error));
    }
    assert_ok(floe_txn_commit(txn, NULL, &test_error));
    floe_txn_free(txn);
}

typedef enum { FLIP, CUT, REMOVE, FLIP_LAST_CHECKSUM } harm;

static void damage(tree_rig *r, const char *path, harm kind) {
    floe_entry entry;
    floe_buf pack = {0};
    char name[FLOE_PACK_NAME_SIZE];
    assert_ok(floe_store_stat(r->store, path, &entry, &test_error));
    assert_ok(floe_backend_get(r->place.backend, floe_pack_name(entry.pack, false, name), 0, 64 << 20, &pack,
                               &test_error));
    floe_pack_item item = floe_pack_item_of(&entry);
    floe_pack_extent raw = floe_pack_item_extent(&item, 0);
    pack.data[(kind == FLIP_LAST_CHECKSUM ? raw.table + raw.table_length : raw.offset + raw.length) - 1] ^= 1;
    if (kind == CUT) pack.len = (size_t)entry.offset + 1;
    assert_ok(kind == REMOVE
                  ? floe_backend_remove(r->place.backend, STRINGS(name), 1, &test_error)
                  : floe_backend_put(r->place.backend, name, 0, floe_buf_view(&pack), &test_error));
    floe_buf_release(&pack);
}

static void damaged_files_are_left_out_and_the_rest_is_written(void **state) {
    (void)state;
    static const floe_tuning packs_of_100 = {.pack = {.max_rows = 100}};
    static const struct {
        harm kind;
        uint64_t lost, most_reads;
    } cases[] = {{FLIP, 1, 20}, {CUT, 50, 100}, {REMOVE, 100, 130}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        tree_rig *r = tree_rig_new(current_place, &packs_of_100);
        fill_store(r, 300, 100);
        damage(r, "01/50", cases[i].kind);
        faulty_reset(r->faulty, 0, FAIL_ONCE);
        assert_fails(extract(r, NULL, r->tree), FLOE_CORRUPT, "of 300 files");
        assert_int_equal(done.files, 300 - cases[i].lost);
        assert_in_range(faulty_count(r->faulty, CALL_READ, "packs/"), 3, cases[i].most_reads);
        require(strstr(floe_buf_string(&r->warnings), "'01/50'"));
        char *written = tree_text(r->tree, false);
        require(strlen(written) == 6 * done.files && !strstr(written, "01/50"));
        free(written);
        tree_rig_free(r);
    }
}

static void a_file_that_fails_leaves_the_old_one(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    char *out = test_folder_new();
    tree_random_file(r->tree, "held", 100000, 1);
    tree_random_file(r->tree, "new", 100000, 2);
    tree_random_file(r->tree, "streamed", 10 << 20, 3);
    assert_ok(tree_rig_add(r, NULL, plain));
    tree_files(out, STRINGS("held", "streamed"));
    char *before = tree_text(out, true);

    /* A limit on the size of files fails a write halfway, as a full disk does. */
    struct rlimit usual;
    require(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && !getrlimit(RLIMIT_FSIZE, &usual));
    for (const char *const *path = STRINGS("held", "new", "streamed"); *path; path++) {
        require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){50000, usual.rlim_max}));
        floe_status s = extract(r, STRINGS(*path), out);
        require(!setrlimit(RLIMIT_FSIZE, &usual));
        assert_fails(s, FLOE_IO, "': File too large");
        require(strstr(test_error.message, *path));
    }
    /* Its own checksum vouches for a file whose block checksums are damaged. */
    damage(r, "streamed", FLIP_LAST_CHECKSUM);
    char *whole = test_folder_new();
    assert_ok(extract(r, NULL, whole));
    assert_same_trees(whole, r->tree);
    tree_remove(whole);
    damage(r, "streamed", FLIP);
    assert_fails(extract(r, STRINGS("streamed"), out), FLOE_CORRUPT, "1 of 1 files was damaged");
    assert_text(tree_text(out, true), before);
    free(before);
    tree_remove(out);
    tree_rig_free(r);
}

static void interrupt(tree_rig *r) { r->interrupted = r->progress.files > 0; }

static void many_small_files_take_few_requests(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    fill_store(r, 10000, 4096);
    faulty_reset(r->faulty, 0, FAIL_ONCE);
    assert_ok(extract(r, NULL, r->tree));
    assert_int_equal(done.files, 10000);
    assert_in_range(faulty_count(r->faulty, CALL_READ, "packs/"), 5, current_place == PLACE_S3 ? 6 : 40);
    assert_in_range(faulty_bytes(r->faulty, CALL_READ, "packs/"), 10000 * 4096, 10000 * 4110);

    faulty_reset(r->faulty, 2, FAIL_FOR_GOOD);
    assert_fails(extract(r, NULL, tree_rig_at(r, "second")), FLOE_IO, "");
    faulty_reset(r->faulty, 0, FAIL_ONCE);
    r->on_progress = interrupt;
    assert_fails(extract(r, NULL, r->tree), FLOE_INTERRUPTED, "");
    tree_rig_free(r);
}

static void only_files_that_are_right_are_skipped(void **state) {
    (void)state;
    enum { SIZE = 600000 };
    tree_rig *r = tree_rig_new(current_place, NULL);
    char *out = test_folder_new(), *other = floe_format("%s/other name", out),
         *mode = floe_format("%s/mode", out);
    const char *const *names = STRINGS("content", "kind", "mode", "right", "target", "time");
    for (const char *const *root = STRINGS(r->tree, out); *root; root++) {
        bool stored = *root == r->tree;
        tree_put(*root, "content", floe_view_of(stored ? "new" : "old"), S_IFREG | 0644, TREE_TIME);
        tree_put(*root, "kind", floe_view_of("right"), stored ? S_IFLNK | 0777 : S_IFREG | 0777, TREE_TIME);
        tree_put(*root, "mode", floe_view_of("same"), S_IFREG | (stored ? 0600 : 0644), TREE_TIME);
        tree_put(*root, "target", floe_view_of(stored ? "mode" : "time"), S_IFLNK | 0777, TREE_TIME);
        tree_put(*root, "time", floe_view_of("same"), S_IFREG | 0644, TREE_TIME + stored);
        tree_random_file(*root, "right", SIZE, 1);
    }
    require(!link(mode, other));
    assert_ok(tree_rig_add(r, NULL, plain));
    faulty_reset(r->faulty, 0, FAIL_ONCE);
    assert_ok(extract(r, names, out));
    require(done.files == 6 && done.skipped_files == 3 && done.skipped_bytes == SIZE + 8);
    struct stat st;
    require(!stat(other, &st) && (st.st_mode & 0777) == 0644 && !unlink(other));
    assert_same_trees(out, r->tree);

    faulty_reset(r->faulty, 0, FAIL_ONCE);
    assert_ok(extract(r, names, out));
    require(done.skipped_files == 6 && !faulty_count(r->faulty, CALL_READ, "packs/"));
    free(other);
    free(mode);
    tree_remove(out);
    tree_rig_free(r);
}

static void pages_are_fetched_once_and_copies_are_files_of_their_own(void **state) {
    (void)state;
    enum { FILES = 600, SIZE = 300 };
    tree_rig *r = tree_rig_new(current_place, NULL);
    floe_txn *txn;
    assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
    for (uint64_t i = 0, seed = 1; i < FILES; i++) {
        char path[32];
        uint8_t content[SIZE];
        snprintf(path, sizeof path, "a/%" PRIu64, i);
        fill_content(&seed, TEXT, content, SIZE);
        assert_ok(floe_txn_put(txn, path, floe_view_at(content, SIZE), NULL, &test_error));
    }
    assert_ok(floe_txn_copy(txn, "a", "b", NULL, 0, &test_error));
    assert_ok(floe_txn_commit(txn, NULL, &test_error));
    floe_txn_free(txn);
    floe_object pack;
    floe_entry entry;
    char name[FLOE_PACK_NAME_SIZE];
    assert_ok(floe_store_stat(r->store, "b/0", &entry, &test_error));
    assert_ok(
        floe_backend_stat(r->place.backend, floe_pack_name(entry.pack, false, name), &pack, &test_error));
    faulty_reset(r->faulty, 0, FAIL_ONCE);
    assert_ok(extract(r, STRINGS("a", "b", "a/7"), r->tree));
    assert_int_equal(done.files, 2 * FILES);
    /* The rest of the pack is mostly its checksums of the files. */
    assert_in_range(faulty_bytes(r->faulty, CALL_READ, "packs/"), 1, pack.size - FILES * sizeof(uint64_t));
    tree_rig_free(r);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, &(floe_tuning){.no_threads = true});
    char *out = test_folder_new();
    tree_files(r->tree, STRINGS("a", "d/b", "d/e/c"));
    assert_ok(tree_rig_add(r, NULL, plain));
    for (uint64_t nth = 1, finished = false; !finished; nth++) {
        test_fail_allocation(nth);
        floe_status s = extract(r, NULL, out);
        finished = test_fail_allocation(0);
        require(!s || (s == FLOE_NO_MEMORY && !finished));
        if (!s) assert_same_trees(out, r->tree);
    }
    tree_remove(out);
    tree_rig_free(r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trees_come_back_as_they_went_in),
        cmocka_unit_test(a_large_file_reports_its_progress),
        cmocka_unit_test(selections_name_files_and_folders),
        cmocka_unit_test(nothing_is_written_through_a_link),
        cmocka_unit_test(rows_that_make_no_file_are_left_out),
        cmocka_unit_test(damaged_files_are_left_out_and_the_rest_is_written),
        cmocka_unit_test(a_file_that_fails_leaves_the_old_one),
        cmocka_unit_test(many_small_files_take_few_requests),
        cmocka_unit_test(only_files_that_are_right_are_skipped),
        cmocka_unit_test(pages_are_fetched_once_and_copies_are_files_of_their_own),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return run_in_each_place(tests);
}
