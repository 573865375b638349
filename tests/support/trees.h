/* Local folders of any depth, and a store to move them in and out of. */
#ifndef TESTS_SUPPORT_TREES_H
#define TESTS_SUPPORT_TREES_H

#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"
#include "table/store.h"

#define TREE_TIME INT64_C(1700000000123456)
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Makes or replaces a file or, by its mode, a link, and the folders above it. */
void tree_put(const char *root, const char *path, floe_view content, uint32_t mode, int64_t modified_us);
/* Files that hold their own paths. NULL ends the list. */
void tree_files(const char *root, const char *const *paths);
void tree_random_file(const char *root, const char *path, size_t size, uint64_t seed);
/* Files and links of many names, sizes, modes and times. */
void tree_random(const char *root, uint64_t seed, size_t count);
/* A path of that length, with parts of at most `part` bytes. From malloc. */
char *tree_long_path(size_t length, size_t part);
/* Like test_folder_remove, at any depth. */
void tree_remove(char *root);

/* Each file's path and a space, in byte order; or with `details` a line with its mode, time, size and hash.
 * From malloc. */
char *tree_text(const char *root, bool details);
char *store_text(floe_store *store, bool details);

/* Frees `text`. */
#define assert_text(text, wanted) test_check_text(text, wanted, __FILE__, __LINE__)
void test_check_text(char *text, const char *wanted, const char *file, int line);

typedef struct tree_rig {
    char *tree; /* empty at first */
    place place;
    faulty *faulty; /* between the store and its place */
    floe_store *store;

    floe_buf warnings; /* a line each */
    floe_progress progress;
    size_t reports;
    void (*on_progress)(struct tree_rig *rig);
    void *context;
    atomic_bool interrupted;
    pthread_t thread;

    floe_txn_options txn; /* for tree_rig_add */
    floe_commit_result result;
    char path[4096];
} tree_rig;

/* `tuning` may be NULL. */
tree_rig *tree_rig_new(place_kind kind, const floe_tuning *tuning);
void tree_rig_free(tree_rig *rig);

/* The full name of `path` in the tree, until the next call. */
const char *tree_rig_at(tree_rig *rig, const char *path);
/* Adds and commits, with `test_error`. A source is a URL, an absolute path, or else relative to the tree.
 * NULL ends the list, and stands for the whole tree. */
floe_status tree_rig_add(tree_rig *rig, const char *const *sources, floe_add_options options);
/* The store holds what the folder does, in every detail. */
void tree_rig_check(tree_rig *rig, const char *folder);

#endif
