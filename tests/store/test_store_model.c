/* Random puts and deletes on a store and on a model, which must agree at every version. */
#include "support/check.h"
#include "support/places.h"
#include "support/stores.h"

#include <stdio.h>

enum { COMMITS = 30 };

typedef struct {
    uint64_t random;
    floe_backend *backend;
    store_setup setup;
    floe_store *store;
    store_model versions[COMMITS + 1];
    uint64_t version;
} run;

/* `a.` and `a0` sort on either side of `a/`. Now and then a folder's name is taken for a file. */
static void random_path(run *r, bool folder, char out[24]) {
    static const char *const folders[] = {"a", "a.", "a0", "b", "\xc3\xa9"};
    const char *top = folders[test_below(&r->random, 5)], *inner = folders[test_below(&r->random, 2)];
    uint64_t depth = test_below(&r->random, 3), number = test_below(&r->random, 20);
    if (folder)
        snprintf(out, 24, "%s%s%s", top, depth ? "/" : "", depth ? inner : "");
    else
        snprintf(out, 24, "%s%s%s%sf%d", depth ? top : "", depth ? "/" : "", depth > 1 ? inner : "",
                 depth > 1 ? "/" : "", (int)number);
}

static void random_change(run *r, floe_txn *txn, store_model *model) {
    model_file file = {.seed = test_random(&r->random)};
    uint64_t kind = test_below(&r->random, 100);
    random_path(r, kind >= 94, file.path);
    const char *path = file.path;
    if (kind < 70 || kind == 99) {
        file.size = kind % 7 ? (size_t)test_below(&r->random, MODEL_FILE_BYTES) : 0;
        assert_ok(model_put(txn, &file));
        model_set(model, file);
        return;
    }
    /* A path that is both a file and a folder, for the moment, names the file. */
    bool exists = model_remove(model, path, !model_find(model, path));
    floe_status s = floe_txn_delete(txn, &path, 1, FLOE_DELETE_RECURSIVE, &test_error);
    assert_int_equal(s, exists ? FLOE_OK : FLOE_NOT_FOUND);
}

static bool has_clash(const store_model *model) {
    for (size_t i = 0; i < model->count; i++) {
        model_file above = model->files[i];
        for (char *slash; (slash = strrchr(above.path, '/'));) {
            *slash = 0;
            if (model_find(model, above.path)) return true;
        }
    }
    return false;
}

static void assert_counts(const floe_commit_result *result, const store_model *before,
                          const store_model *after) {
    uint64_t added = 0, replaced = 0;
    for (size_t i = 0; i < after->count; i++) {
        const model_file *old = model_find(before, after->files[i].path);
        added += !old;
        replaced += old && old->seed != after->files[i].seed;
    }
    assert_int_equal(result->added, added);
    assert_int_equal(result->replaced, replaced);
    assert_int_equal(result->removed, before->count + added - after->count);
    assert_int_equal(result->version != 0, added || replaced || result->removed);
}

static void random_commit(run *r) {
    store_model next = r->versions[r->version];
    floe_txn *txn = begin_txn(r->store);
    for (uint64_t n = 1 + test_below(&r->random, test_below(&r->random, 3) ? 6 : 70); n--;)
        random_change(r, txn, &next);
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    if (!test_below(&r->random, 10)) {
        /* abandoned */
    } else if (has_clash(&next)) {
        assert_fails(floe_txn_commit(txn, &result, &test_error), FLOE_EXISTS, "both a file and the folder");
    } else {
        assert_ok(floe_txn_commit(txn, &result, &test_error));
        assert_counts(&result, &r->versions[r->version], &next);
    }
    floe_txn_free(txn);
    if (result.version) r->versions[++r->version] = next;
    assert_int_equal(floe_store_version(r->store), r->version);
}

static void check_history(run *r) {
    for (uint64_t version = 0; version <= r->version; version += current_place == PLACE_S3 ? 5 : 1) {
        char at[24];
        store_setup setup = r->setup;
        snprintf(at, sizeof at, "%" PRIu64, version);
        setup.at = at;
        floe_store *old = open_store(r->backend, setup);
        assert_store_matches(old, &r->versions[version]);
        assert_ok(floe_store_verify(old, NULL, NULL, &test_error));
        floe_store_close(old);
    }
}

static void run_seed(uint64_t seed) {
    print_message("seed %" PRIu64 "\n", seed);
    run *r = calloc(1, sizeof *r);
    require(r);
    place p = place_new(current_place);
    char *cache = seed % 2 ? test_folder_new() : NULL;
    floe_buf warnings = {0};
    r->random = seed;
    r->backend = p.backend;
    r->setup = (store_setup){
        .tuning = seed % 4 == 3 ? NULL : &tiny_tuning, .cache_dir = cache, .warnings = &warnings};
    r->store = open_store(p.backend, r->setup);
    for (int i = 0; i < COMMITS; i++) {
        random_commit(r);
        if (!test_below(&r->random, 4)) {
            floe_store_close(r->store);
            r->store = open_store(p.backend, r->setup);
        }
        if (current_place != PLACE_S3 || i % 5 == 0) assert_store_matches(r->store, &r->versions[r->version]);
    }
    floe_store_close(r->store);
    require(r->version > 3);
    check_history(r);
    assert_string_equal(floe_buf_string(&warnings), ""); /* a rebuild would hide a wrong index */
    if (cache) test_folder_remove(cache);
    place_free(&p);
    free(r);
}

static void test_store_agrees_with_a_model(void **state) {
    (void)state;
    uint64_t seeds = current_place == PLACE_MEMORY ? 24 : current_place == PLACE_LOCAL ? 4 : 2;
    for (uint64_t seed = 1; seed <= seeds; seed++) run_seed(seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_store_agrees_with_a_model)};
    return run_in_each_place(tests);
}
