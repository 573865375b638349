/* floe_txn_add with sources that are odd, unreadable or changing, and with a store that fails. */
#include "support/allocations.h"
#include "support/trees.h"
#include "table/store_private.h"
#include "util/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const floe_add_options plain, mirror = {.flags = FLOE_ADD_MIRROR};
static const floe_tuning one_thread = {.no_threads = true};

static floe_add_options excluding(const char *const *glob) {
    return (floe_add_options){.exclude = glob, .exclude_count = 1};
}

static void special_files_are_skipped_and_links_are_kept(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    tree_put(r->tree, "d/loop", floe_view_of("loop"), 0120777, TREE_TIME);
    tree_put(r->tree, "d/up", floe_view_of(".."), 0120777, TREE_TIME);
    require(!mkfifo(tree_rig_at(r, "d/fifo\xff"), 0600));
    require(!mknod(tree_rig_at(r, "socket"), S_IFSOCK | 0600, 0));
    assert_ok(tree_rig_add(r, STRINGS("", "/dev/null"), plain));
    assert_text(store_text(r->store, false), "d/loop d/up ");
    const char *warnings = floe_buf_string(&r->warnings);
    require(strstr(warnings, "/d/fifo\\xff': it is a FIFO\n") &&
            strstr(warnings, "/socket': it is a socket\n") &&
            strstr(warnings, "'/dev/null': it is a device\n"));
    tree_rig_free(r);
}

static void the_store_is_no_source(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    tree_files(r->tree, STRINGS("a", "d/store2/b"));
    floe_store_options options = r->store->options;
    floe_store_close(r->store);
    options.backend = NULL;
    options.author = NULL;
    assert_ok(floe_store_open(tree_rig_at(r, "d/store"), &options, &r->store, &test_error));
    tree_put(r->tree, "link", floe_view_of("d/store"), 0120777, TREE_TIME);
    assert_ok(tree_rig_add(r, NULL, plain));
    assert_text(store_text(r->store, false), "a d/store2/b link ");
    require(strstr(floe_buf_string(&r->warnings), "/d/store/': it is the store itself"));
    assert_fails(tree_rig_add(r, STRINGS("link"), plain), FLOE_INVALID, "is the store itself");
    tree_rig_free(r);
}

static void a_name_that_is_not_utf8_needs_an_exclusion(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    tree_files(r->tree, STRINGS("a.txt", "caf\xe9/b"));
    assert_fails(tree_rig_add(r, NULL, plain), FLOE_INVALID, "'caf\\xe9/b' is not valid UTF-8");
    assert_int_equal(floe_store_version(r->store), 0);
    assert_ok(tree_rig_add(r, NULL, excluding(STRINGS("caf?"))));
    assert_ok(tree_rig_add(r, NULL, (floe_add_options){.include = STRINGS("*.txt"), .include_count = 1}));
    assert_ok(tree_rig_add(r, NULL,
                           (floe_add_options){.exclude_paths = STRINGS("caf\xe9"), .exclude_path_count = 1}));
    assert_text(store_text(r->store, false), "a.txt ");
    tree_rig_free(r);
}

static void a_refused_argument_leaves_the_transaction_good(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    tree_files(r->tree, STRINGS("a"));
    floe_txn *txn;
    assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
    const char *const *sources = STRINGS(r->tree, tree_rig_at(r, "missing"));
    assert_fails(floe_txn_add(txn, sources, 2, NULL, &test_error), FLOE_NOT_FOUND, "/missing': No such file");
    assert_fails(floe_txn_add(txn, STRINGS("gs://b/k"), 1, NULL, &test_error), FLOE_UNSUPPORTED, "gs://");
    floe_add_options options = {.size = sizeof options, .prefix = "../p"};
    assert_fails(floe_txn_add(txn, sources, 1, &options, &test_error), FLOE_INVALID, "'../p'");
    options =
        (floe_add_options){.size = sizeof options, .exclude_paths = STRINGS("./a"), .exclude_path_count = 1};
    assert_fails(floe_txn_add(txn, sources, 1, &options, &test_error), FLOE_INVALID, "'./a'");
    options = (floe_add_options){.size = sizeof options, .flags = FLOE_ADD_MIRROR};
    assert_fails(floe_txn_add(txn, NULL, 0, &options, &test_error), FLOE_INVALID, "at least one source");
    assert_ok(floe_txn_add(txn, sources, 1, NULL, &test_error));
    assert_ok(floe_txn_commit(txn, NULL, &test_error));
    floe_txn_free(txn);
    tree_rig_check(r, r->tree);
    tree_rig_free(r);
}

/* Root may read anything, so it gives that up for the call. */
static floe_status add_as_a_user(tree_rig *r, floe_add_options options) {
    bool root = geteuid() == 0;
    require(!chmod(r->tree, 0755) && (!root || !seteuid(65534)));
    floe_status s = tree_rig_add(r, NULL, options);
    require(!root || !seteuid(0));
    return s;
}

static void what_cannot_be_read_is_an_error(void **state) {
    (void)state;
    umask(022);
    tree_rig *r = tree_rig_new(PLACE_MEMORY, NULL);
    tree_files(r->tree, STRINGS("a", "d/b"));
    assert_ok(add_as_a_user(r, plain));
    require(!chmod(tree_rig_at(r, "d"), 0));
    assert_fails(add_as_a_user(r, mirror), FLOE_DENIED, "/d/': Permission denied");
    assert_ok(add_as_a_user(r, excluding(STRINGS("d"))));
    require(!chmod(tree_rig_at(r, "d"), 0755));

    tree_put(r->tree, "secret", floe_view_of("x"), 0100000, TREE_TIME);
    assert_fails(add_as_a_user(r, plain), FLOE_DENIED, "/secret': Permission denied");
    r->txn.flags = FLOE_TXN_DRY_RUN; /* reads no content */
    assert_ok(add_as_a_user(r, plain));
    assert_int_equal(r->result.added, 1);
    assert_text(store_text(r->store, false), "a d/b ");
    tree_rig_free(r);
}

typedef enum { GROW, SHRINK, REWRITE, KEEP_TIME, VANISH, TO_FIFO, TO_LINK, FOLDER_TO_LINK } change;

/* The first report comes after the file is examined, and before all of it is read. */
static void change_file(tree_rig *r) {
    change kind = *(change *)r->context;
    char *path = strdup(tree_rig_at(r, "d/f"));
    struct stat st;
    require(path && !stat(path, &st));
    r->on_progress = NULL;
    if (kind == GROW || kind == SHRINK) require(!truncate(path, st.st_size + (kind == GROW ? 1 : -1)));
    if (kind == REWRITE || kind == KEEP_TIME) require(!truncate(path, 0) && !truncate(path, st.st_size));
    if (kind == KEEP_TIME)
        require(!utimensat(AT_FDCWD, path, (struct timespec[]){st.st_atim, st.st_mtim}, 0));
    if (kind == VANISH || kind == TO_FIFO || kind == TO_LINK) require(!rename(path, tree_rig_at(r, "moved")));
    if (kind == TO_FIFO) require(!mkfifo(path, 0600));
    if (kind == TO_LINK) require(!symlink("../moved", path));
    path[strlen(path) - 2] = 0;
    if (kind == FOLDER_TO_LINK) require(!rename(path, tree_rig_at(r, "moved")) && !symlink("moved", path));
    free(path);
}

static void a_file_that_changes_meanwhile_is_an_error(void **state) {
    (void)state;
    static const char *const messages[] = {"/d/f' grew",         "/d/f' shrank",   "/d/f' changed",
                                           "/d/f' changed",      "/d/f' vanished", "/d/f' was replaced",
                                           "/d/f' was replaced", "/d' vanished"};
    for (int big = 0; big < 2; big++) {
        for (change kind = GROW; kind <= FOLDER_TO_LINK; kind++) {
            tree_rig *r = tree_rig_new(current_place, &one_thread);
            tree_random_file(r->tree, "d/f", big ? 19 << 20 : 100, kind);
            r->on_progress = change_file;
            r->context = &kind;
            assert_fails(tree_rig_add(r, NULL, plain), FLOE_CONFLICT, messages[kind]);
            assert_text(place_names(r->place.backend, "data/"), "");
            assert_text(place_names(r->place.backend, "packs/"), "");
            tree_rig_free(r);
        }
    }
}

static void a_file_with_a_false_size_is_not_stored(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(current_place, NULL);
    assert_fails(tree_rig_add(r, STRINGS("/proc/version"), plain), FLOE_IO,
                 "'/proc/version' holds more than the 0 bytes");
    tree_rig_free(r);
}

static void interrupt(tree_rig *r) { r->interrupted = r->reports == *(size_t *)r->context; }

static void any_failure_ends_the_import_cleanly(void **state) {
    (void)state;
    static const floe_tuning tiny = {.pack = {.target_bytes = 1 << 20}};
    tree_rig *r = tree_rig_new(current_place, &tiny);
    tree_random(r->tree, 1, 600);
    tree_random_file(r->tree, "big", 19 << 20, 1);
    size_t nth = 1;
    r->context = &nth;
    r->on_progress = interrupt;
    for (; nth < 12; nth++, r->reports = 0, r->interrupted = false)
        assert_fails(tree_rig_add(r, NULL, plain), FLOE_INTERRUPTED, "");
    r->on_progress = NULL;
    for (nth = 1; nth < 16; nth += 2) {
        faulty_reset(r->faulty, nth, FAIL_ONCE);
        assert_fails(tree_rig_add(r, NULL, plain), FLOE_IO, "");
    }
    faulty_reset(r->faulty, 0, FAIL_ONCE);
    assert_text(place_names(r->place.backend, "data/"), "");
    assert_text(place_names(r->place.backend, "packs/"), "");
    assert_int_equal(floe_store_version(r->store), 0);
    tree_rig_free(r);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(PLACE_MEMORY, &one_thread);
    tree_files(r->tree, STRINGS("old", "d/a", "d/e/b"));
    tree_random_file(r->tree, "big", 3 << 20, 1);
    assert_ok(tree_rig_add(r, NULL, plain));
    tree_random_file(r->tree, "big", 3 << 20, 2);
    tree_files(r->tree, STRINGS("d/new"));
    require(!unlink(tree_rig_at(r, "old")));
    floe_add_options options = {.size = sizeof options, .flags = FLOE_ADD_MIRROR | FLOE_ADD_CHECKSUM};
    for (uint64_t nth = 1, finished = false; !finished; nth++) {
        floe_txn *txn;
        assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
        test_fail_allocation(nth);
        floe_status s = floe_txn_add(txn, STRINGS(r->tree), 1, &options, &test_error);
        finished = test_fail_allocation(0);
        require(!s || (s == FLOE_NO_MEMORY && !finished));
        if (finished) assert_ok(floe_txn_commit(txn, NULL, &test_error));
        floe_txn_free(txn);
    }
    tree_rig_check(r, r->tree);
    tree_rig_free(r);
}

int main(void) {
    /* These give up rights or memory, which the storage would need too. */
    const struct CMUnitTest in_memory[] = {cmocka_unit_test(what_cannot_be_read_is_an_error),
                                           cmocka_unit_test(any_allocation_may_fail)};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(special_files_are_skipped_and_links_are_kept),
        cmocka_unit_test(the_store_is_no_source),
        cmocka_unit_test(a_name_that_is_not_utf8_needs_an_exclusion),
        cmocka_unit_test(a_refused_argument_leaves_the_transaction_good),
        cmocka_unit_test(a_file_that_changes_meanwhile_is_an_error),
        cmocka_unit_test(a_file_with_a_false_size_is_not_stored),
        cmocka_unit_test(any_failure_ends_the_import_cleanly),
    };
    return cmocka_run_group_tests(in_memory, NULL, NULL) | run_in_each_place(tests);
}
