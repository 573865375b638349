/* Listing folders, and entering them with and without links. */
#include "os/descent.h"
#include "os/file.h"
#include "os/folder.h"
#include "support/check.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static char *root_path;
static int root;

/* The folders a/b, the file `file`, and the links `link` to a and `broken` to nothing. */
static int make_tree(void **state) {
    (void)state;
    root = floe_open_place(root_path = test_folder_new());
    return mkdirat(root, "a", 0700) || mkdirat(root, "a/b", 0700) || mknodat(root, "file", 0600, 0) ||
           symlinkat("a", root, "link") || symlinkat("nothing", root, "broken");
}

static int remove_tree(void **state) {
    (void)state;
    test_folder_remove(root_path);
    return close(root);
}

static void a_listing_tells_folders_from_links(void **state) {
    (void)state;
    floe_folder folder = floe_folder_open(root, ".");
    size_t count = 0;
    for (const char *name; (name = floe_folder_next(&folder)); count++) {
        assert_int_equal(floe_folder_at_subfolder(&folder, false), !strcmp(name, "a"));
        assert_int_equal(floe_folder_at_subfolder(&folder, true),
                         !strcmp(name, "a") || !strcmp(name, "link"));
    }
    assert_int_equal(floe_folder_close(&folder), 0);
    assert_int_equal(count, 4);

    folder = floe_folder_open(root, "file");
    assert_null(floe_folder_next(&folder));
    assert_int_equal(floe_folder_close(&folder), ENOTDIR);
}

static void a_descent_ends_in_the_folder_or_says_where_it_stopped(void **state) {
    (void)state;
    /* One descent serves all rows, so each starts where the one before has ended. */
    static const struct {
        const char *path;
        bool follows_links, create;
        int failure;
        size_t reached;
        const char *folder;
    } rows[] = {
        {"a/x", .reached = 2, "a"},
        {"a/b/x", .reached = 4, "a/b"},
        {"a/b/y", .reached = 4, "a/b"},
        {"x", .reached = 0, "."},
        {"a/c/d/x", .failure = ENOENT, 3, "a"},
        {"a/c/d/x", .create = true, .reached = 6, "a/c/d"},
        {"file/x", .failure = ENOTDIR, 4, "."},
        {"link/b/x", .failure = ELOOP, 4, "."},
        {"link/x", .follows_links = true, .reached = 5, "a"},
        {"link/b/x", .follows_links = true, .reached = 7, "a/b"},
        {"broken/x", .follows_links = true, .failure = ENOENT, 7, "."},
        {"broken/x", .follows_links = true, .failure = ENOENT, 7, "."},
    };
    floe_descent descent = floe_descent_from(root);
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        size_t reached;
        struct stat here, wanted;
        descent.follows_links = rows[i].follows_links;
        assert_int_equal(floe_descent_enter(&descent, floe_view_of(rows[i].path), rows[i].create, &reached),
                         rows[i].failure);
        assert_int_equal(reached, rows[i].reached);
        require(!fstat(descent.fd, &here) && !fstatat(root, rows[i].folder, &wanted, 0));
        assert_int_equal(here.st_ino, wanted.st_ino);
    }
    floe_descent_release(&descent);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listing_tells_folders_from_links),
        cmocka_unit_test(a_descent_ends_in_the_folder_or_says_where_it_stopped),
    };
    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
