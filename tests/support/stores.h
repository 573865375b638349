/* Stores for tests, and a model of what one should hold. */
#ifndef TESTS_SUPPORT_STORES_H
#define TESTS_SUPPORT_STORES_H

#include "table/store.h"

/* Packs and listings of a few files, shards of a few records and a journal that spills all the time. */
extern const floe_tuning tiny_tuning;

/* Makes the store if need be. It has no hot tier unless `cache_dir` names one. */
typedef struct {
    const floe_tuning *tuning;
    const char *at, *cache_dir;
    floe_buf *warnings; /* gets a line for each */
} store_setup;
floe_status try_open_store(floe_backend *backend, store_setup setup, floe_store **out);
floe_store *open_store(floe_backend *backend, store_setup setup);
/* A store's `warn`, whose context is a floe_buf. */
void note_warning(void *context, const char *message);
void skip_sleep(void *self, int64_t duration_us);
/* Its time is whatever `*clock_us` says. */
floe_env env_with_clock(int64_t *clock_us);

size_t count_objects(floe_backend *backend, const char *prefix, const char *suffix);
/* How many objects hold these very bytes, in the open or in a zstd frame. */
size_t count_holders(floe_backend *backend, floe_view bytes);

floe_txn *begin_txn(floe_store *store);
void put_text(floe_txn *txn, const char *path, const char *text);
/* Commits and frees. */
floe_commit_result commit_txn(floe_txn *txn);
/* Each file holds its own path. `paths` ends with NULL. */
void commit_paths(floe_store *store, const char *const *paths);
void assert_text(floe_store *store, const char *path, const char *text);
/* The paths that a listing gives, each followed by a space. */
void assert_listing(floe_store *store, const char *path, unsigned flags, const char *expected);

/* A file whose content, time and attributes follow from its seed. */
typedef struct {
    char path[24];
    uint64_t seed;
    size_t size;
} model_file;

/* Sorted by path. A plain copy is another model. */
enum { MODEL_FILES = 400, MODEL_FILE_BYTES = 3000 };
typedef struct {
    model_file files[MODEL_FILES];
    size_t count;
} store_model;

const model_file *model_find(const store_model *model, const char *path);
void model_set(store_model *model, model_file file);
/* Removes the file, or with `folder` also what lies inside. Returns how many files went. */
size_t model_remove(store_model *model, const char *path, bool folder);
floe_status model_put(floe_txn *txn, const model_file *file);

/* Compares listings, lookups, contents, attributes and totals. */
void assert_store_matches(floe_store *store, const store_model *model);

#endif
