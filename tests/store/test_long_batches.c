/* Local batches that are long enough for several threads, in a program that sanitizers can watch. */
#include "support/check.h"
#include "support/items.h"
#include "support/places.h"
#include "support/stores.h"
#include "table/store_private.h"

#include <stdio.h>

enum { FILES = 3000, SIZE = 4000, STRIDE = 1237 /* so that every thread opens every pack and shard */ };
static const floe_tuning many_objects = {.pack.max_rows = 300, .index.shard_bytes = 16 << 10};
static char names[FILES][8];
static const char *paths[FILES];
static uint8_t content[FILES][SIZE], copies[FILES][SIZE];

typedef struct {
    place here;
    floe_store *store;
    floe_buf warnings;
} fixture;

static int set_up(void **state) {
    static fixture f;
    f = (fixture){.here = place_new(PLACE_LOCAL)};
    floe_store *writer = open_store(f.here.backend, (store_setup){.tuning = &many_objects});
    floe_txn *txn = begin_txn(writer);
    for (size_t i = 0; i < FILES; i++) {
        snprintf(names[i], sizeof names[i], "%04zu", i);
        paths[i] = names[i * STRIDE % FILES];
        fill_content(&(uint64_t){i + 1}, i % 2 ? NOISE : TEXT, content[i], SIZE);
        assert_ok(floe_txn_put(txn, names[i], floe_view_at(content[i], SIZE), NULL, &test_error));
    }
    commit_txn(txn);
    floe_store_close(writer);
    f.store = open_store(f.here.backend, (store_setup){.warnings = &f.warnings});
    f.store->options.threads = floe_store_content(f.store)->options.copy_threads = 4;
    *state = &f;
    return 0;
}

static int tear_down(void **state) {
    fixture *f = *state;
    floe_store_close(f->store);
    floe_buf_release(&f->warnings);
    place_free(&f->here);
    return 0;
}

static floe_status read_all(floe_store *store) {
    static floe_entry entries[FILES];
    static void *data[FILES];
    memset(copies, 0, sizeof copies);
    for (size_t i = 0; i < FILES; i++) data[i] = copies[i * STRIDE % FILES];
    FLOE_TRY(floe_store_stat_many(store, paths, FILES, entries, &test_error));
    FLOE_TRY(floe_store_read_entries(store, entries, FILES, data, &test_error));
    require(!memcmp(copies, content, sizeof content));
    return FLOE_OK;
}

static void remove_each(const place *here, const char *prefix) {
    char *listed = place_names(here->backend, prefix), *rest = listed;
    for (const char *name; *(name = strsep(&rest, " "));)
        assert_ok(floe_backend_remove(here->backend, &name, 1, &test_error));
    free(listed);
}

static void threads_open_packs_and_shards_side_by_side(void **state) {
    fixture *f = *state;
    require(count_objects(f->here.backend, "packs/", "") > 4);
    require(count_objects(f->here.backend, "_index/", "") > 4);
    assert_ok(read_all(f->store));
    assert_int_equal(f->warnings.len, 0);
}

static void the_first_missing_path_is_named(void **state) {
    paths[1700] = "first";
    paths[1750] = "second";
    assert_fails(read_all(((fixture *)*state)->store), FLOE_NOT_FOUND, "'first'");
}

static void shards_that_are_lost_meanwhile_are_rebuilt_with_one_warning(void **state) {
    fixture *f = *state;
    floe_entry entry;
    assert_ok(floe_store_stat(f->store, names[0], &entry, &test_error));
    remove_each(&f->here, "_index/");
    assert_ok(read_all(f->store));
    require(f->warnings.len);
    assert_ptr_equal(strchr(floe_buf_string(&f->warnings), '\n'), f->warnings.data + f->warnings.len - 1);
}

static void lost_packs_are_damage(void **state) {
    fixture *f = *state;
    remove_each(&f->here, "packs/");
    assert_fails(read_all(f->store), FLOE_CORRUPT, "packs/");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(threads_open_packs_and_shards_side_by_side), TEST(the_first_missing_path_is_named),
        TEST(shards_that_are_lost_meanwhile_are_rebuilt_with_one_warning), TEST(lost_packs_are_damage)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
