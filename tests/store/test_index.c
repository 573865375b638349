/* What the index costs to write and to read, and what happens when it is damaged. */
#include "index/run.h"
#include "io/backend.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"
#include "support/stores.h"
#include "table/store_private.h"
#include "util/text.h"

#include <stdio.h>
#include <unistd.h>

static const char *path_of(int number, char out[24]) {
    snprintf(out, 24, "d%03d/f%07d", number / 1000, number);
    return out;
}

/* Puts every `step`th file from `first` up to `end`. Each holds its path. */
static void commit_range(floe_store *store, int first, int end, int step) {
    floe_txn *txn = begin_txn(store);
    for (int i = first; i < end; i += step) {
        char path[24];
        put_text(txn, path_of(i, path), path);
    }
    commit_txn(txn);
}

static floe_index *index_of(floe_store *store) {
    floe_index *index;
    assert_ok(floe_state_stored_index(store, store->state, &index, &test_error));
    return index;
}

static void test_runs_stay_few(void **state) {
    (void)state;
    place p = place_new(PLACE_MEMORY);
    floe_store *store = open_store(p.backend, (store_setup){0});
    size_t most = 0;
    for (int i = 0; i < 200; i++) {
        commit_range(store, i, 20000, 200);
        most = (size_t)floe_max(most, index_of(store)->run_count);
    }
    assert_in_range(most, 2, 5);
    floe_store_close(store);
    place_free(&p);
}

static void test_a_shard_that_overlaps_nothing_is_carried_over(void **state) {
    (void)state;
    place p = place_new(PLACE_MEMORY);
    floe_tuning tuning = {.index.shard_bytes = 8000};
    floe_store *store = open_store(p.backend, (store_setup){.tuning = &tuning});
    commit_range(store, 1000, 3000, 1);
    const floe_run *run = index_of(store)->runs;
    require(run->count > 5);
    uint64_t kept = run->shards[1]->facts.id, touched = run->shards[0]->facts.id;

    floe_txn *txn = begin_txn(store); /* changes on both sides of the kept shard */
    char path[24];
    for (int i = 500; i < 4000; i++)
        if (i <= 1000 || i >= 3000) put_text(txn, path_of(i, path), "new");
    commit_txn(txn);
    assert_int_equal(index_of(store)->run_count, 1);
    run = index_of(store)->runs;
    size_t found = 0;
    for (size_t i = 0; i < run->count; i++) {
        found += run->shards[i]->facts.id == kept;
        assert_int_not_equal(run->shards[i]->facts.id, touched);
    }
    assert_int_equal(found, 1);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    floe_store_close(store);
    place_free(&p);
}

static void test_a_commit_merges_a_bounded_amount(void **state) {
    (void)state;
    place p = place_new(PLACE_MEMORY);
    floe_tuning tuning = {.index.merge_records = 1000};
    floe_store *store = open_store(p.backend, (store_setup){.tuning = &tuning});
    for (int i = 0; i < 100; i++) {
        commit_range(store, i, 5000, 100);
        require(floe_run_records(index_of(store)->runs) <= 1000 + 9 * 50);
    }
    assert_int_equal(index_of(store)->files, 5000);
    floe_store_close(store);
    place_free(&p);
}

static void test_a_large_shard_comes_in_pieces(void **state) {
    (void)state;
    enum { FILES = 100000, BATCH = 500 };
    place p = place_new(PLACE_MEMORY);
    int64_t clock_us = 1700000000000000; /* the files' times decide how large the shard's blocks are */
    floe_tuning tuning = {.env = env_with_clock(&clock_us)};
    floe_store *store = open_store(p.backend, (store_setup){.tuning = &tuning});
    commit_range(store, 0, FILES, 1);
    uint64_t size = index_of(store)->runs->shards[0]->facts.file_size;
    assert_in_range(size, 2 * FLOE_MIB, 3 * FLOE_MIB);
    floe_store_close(store);

    faulty *f = faulty_new(p.backend);
    char names[BATCH][24];
    store = open_store(f->backend, (store_setup){0});
    assert_text(store, path_of(5000, names[0]), names[0]);
    assert_int_equal(faulty_count(f, CALL_READ, "_index/"), 3); /* the root, the shard's end, one unit */
    faulty_reset(f, 0, FAIL_ONCE);

    const char *paths[BATCH];
    static floe_entry entries[BATCH];
    for (int i = 0; i < BATCH; i++) paths[i] = path_of(i * 7919 % FILES, names[i]);
    assert_ok(floe_store_stat_many(store, paths, BATCH, entries, &test_error));
    assert_in_range(faulty_count(f, CALL_READ, "_index/"), 1, 3);
    floe_store_close(store);

    store = open_store(f->backend, (store_setup){0});
    faulty_reset(f, 0, FAIL_ONCE);
    floe_listing *listing;
    const floe_entry *entry;
    assert_ok(floe_listing_open(store, "", FLOE_LISTING_RECURSIVE, &listing, &test_error));
    for (int i = 0; i < FILES; i++) {
        assert_ok(floe_listing_next(listing, &entry, &test_error));
        assert_string_equal(entry->path, path_of(i, names[0]));
    }
    floe_listing_close(listing);
    assert_in_range(faulty_count(f, CALL_READ, "_index/"), 3, 7); /* reading ahead */
    floe_store_close(store);
    faulty_free(f);
    place_free(&p);
}

/* A miss must not walk the tombstones that follow it. */
static void test_a_miss_among_tombstones_reads_little(void **state) {
    (void)state;
    place p = place_new(PLACE_MEMORY);
    floe_tuning tuning = {.index.shard_bytes = 4000};
    floe_store *store = open_store(p.backend, (store_setup){.tuning = &tuning});
    commit_range(store, 0, 30000, 1);
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_delete(txn, (const char *[]){"d000", "d001", "d002"}, 3, FLOE_DELETE_RECURSIVE,
                              &test_error));
    commit_txn(txn);
    assert_int_equal(index_of(store)->run_count, 2);
    floe_store_close(store);

    faulty *f = faulty_new(p.backend);
    floe_entry entry;
    char path[24];
    store = open_store(f->backend, (store_setup){.tuning = &tuning});
    assert_fails(floe_store_stat(store, path_of(5, path), &entry, &test_error), FLOE_NOT_FOUND, path);
    assert_int_equal(faulty_count(f, CALL_READ, "_index/"), 3);
    floe_store_close(store);
    faulty_free(f);
    place_free(&p);
}

static void fill_model(floe_backend *backend, store_model *model) {
    floe_store *store = open_store(backend, (store_setup){.tuning = &tiny_tuning});
    for (int round = 0, number = 0; round < 2; round++) {
        floe_txn *txn = begin_txn(store);
        for (int left = round ? 3 : 40; left--; number++) {
            model_file file = {.seed = (uint64_t)number, .size = 10};
            path_of(number * 13 % 41, file.path);
            model_set(model, file);
            assert_ok(model_put(txn, &file));
        }
        commit_txn(txn);
    }
    floe_store_close(store);
}

typedef enum { REMOVE, CUT, FLIP_FIRST, FLIP_MIDDLE, FLIP_LAST, HARMS } harm;

static void do_harm(floe_backend *backend, const char *name, floe_buf *bytes, harm kind) {
    size_t at = kind == FLIP_FIRST ? 0 : kind == FLIP_LAST ? bytes->len - 1 : bytes->len / 2;
    bytes->data[at] ^= 1;
    if (kind == REMOVE)
        assert_ok(floe_backend_remove(backend, &name, 1, &test_error));
    else
        assert_ok(floe_backend_put(backend, name, 0, (floe_view){bytes->data, kind == CUT ? at : bytes->len},
                                   &test_error));
    bytes->data[at] ^= 1;
}

static void test_reads_survive_damage_to_any_part(void **state) {
    (void)state;
    static store_model model;
    place p = place_new(current_place);
    model.count = 0;
    fill_model(p.backend, &model);
    char *names = place_names(p.backend, "_index/"), *rest = names;
    size_t rebuilds = 0;
    for (const char *name; *(name = strsep(&rest, " "));) {
        floe_buf bytes = {0}, warnings = {0};
        assert_ok(floe_backend_get(p.backend, name, 0, FLOE_MIB, &bytes, &test_error));
        for (harm kind = REMOVE; kind < HARMS; kind++) {
            do_harm(p.backend, name, &bytes, kind);
            floe_buf_clear(&warnings);
            floe_store *store =
                open_store(p.backend, (store_setup){.tuning = &tiny_tuning, .warnings = &warnings});
            assert_store_matches(store, &model);
            if (warnings.len) { /* the object is not just the first version's */
                rebuilds++;
                require(strstr(floe_buf_string(&warnings), name));
                assert_fails(floe_store_verify(store, NULL, NULL, &test_error), FLOE_CORRUPT, name);
            }
            floe_store_close(store);
        }
        assert_ok(floe_backend_put(p.backend, name, 0, floe_buf_view(&bytes), &test_error));
        floe_buf_release(&bytes);
        floe_buf_release(&warnings);
    }
    require(rebuilds >= 3 * HARMS);
    free(names);
    place_free(&p);
}

static void test_the_next_commit_replaces_a_lost_index(void **state) {
    (void)state;
    static store_model model;
    place p = place_new(current_place);
    model.count = 0;
    fill_model(p.backend, &model);
    floe_store *store = open_store(p.backend, (store_setup){.tuning = &tiny_tuning});
    index_of(store); /* the root is known, so only the commit finds out */
    char *names = place_names(p.backend, "_index/"), *rest = names;
    for (const char *name; *(name = strsep(&rest, " "));)
        assert_ok(floe_backend_remove(p.backend, &name, 1, &test_error));
    free(names);

    model_file file = {.seed = 99, .size = 5};
    path_of(7, file.path);
    model_set(&model, file);
    floe_txn *txn = begin_txn(store);
    assert_ok(model_put(txn, &file));
    assert_int_equal(commit_txn(txn).replaced, 1);
    floe_store_close(store);

    floe_buf warnings = {0};
    store = open_store(p.backend, (store_setup){.warnings = &warnings});
    assert_store_matches(store, &model);
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    assert_int_equal(warnings.len, 0);
    floe_store_close(store);
    place_free(&p);
}

static void cut_all(const place *p, const char *prefix) {
    char *names = place_names(p->backend, prefix), *rest = names;
    for (const char *name; *(name = strsep(&rest, " "));) {
        char *path = floe_format("%s/%s", p->folder, name);
        require(path && !truncate(path, 0));
        free(path);
    }
    free(names);
}

static void test_files_that_are_cut_while_mapped_raise_no_signal(void **state) {
    (void)state;
    place p = place_new(PLACE_LOCAL);
    floe_store *store = open_store(p.backend, (store_setup){0});
    char path[24];
    uint8_t *data;
    size_t length;
    commit_range(store, 0, 2000, 1);
    for (int i = 0; i < 2000; i++) assert_text(store, path_of(i, path), path);
    cut_all(&p, "_index/");
    assert_text(store, path_of(1000, path), path);
    cut_all(&p, "packs/");
    assert_fails(floe_store_read(store, path, &data, &length, &test_error), FLOE_CORRUPT, path);
    floe_store_close(store);
    place_free(&p);
}

/* The run has no home, so no shard can have been read. */
static void test_a_shard_past_the_limit_is_refused_by_its_stated_size(void **state) {
    (void)state;
    for (uint64_t past = 0; past < 2; past++) {
        floe_shard_facts facts = {.file_size = UINT32_MAX + past,
                                  .table_end = FLOE_MIB,
                                  .first = floe_view_of("a"),
                                  .last = floe_view_of("b")};
        floe_run stated = {0}, decoded = {0};
        floe_buf bytes = {0};
        assert_ok(floe_run_append(&stated, floe_shard_new(NULL, &facts), &test_error));
        floe_run_encode(&stated, &bytes);
        floe_cursor cursor = floe_cursor_at(floe_buf_view(&bytes), "root", 0);
        floe_status s = floe_run_decode(&cursor, NULL, &decoded, &test_error);
        if (past)
            assert_fails(s, FLOE_CORRUPT, "4 GiB");
        else
            require(!s && decoded.shards[0]->facts.file_size == UINT32_MAX);
        floe_run_release(&stated);
        floe_run_release(&decoded);
        floe_buf_release(&bytes);
    }
}

int main(void) {
    const struct CMUnitTest everywhere[] = {cmocka_unit_test(test_reads_survive_damage_to_any_part),
                                            cmocka_unit_test(test_the_next_commit_replaces_a_lost_index)};
    const struct CMUnitTest once[] = {
        cmocka_unit_test(test_runs_stay_few),
        cmocka_unit_test(test_a_shard_that_overlaps_nothing_is_carried_over),
        cmocka_unit_test(test_a_commit_merges_a_bounded_amount),
        cmocka_unit_test(test_a_large_shard_comes_in_pieces),
        cmocka_unit_test(test_a_shard_past_the_limit_is_refused_by_its_stated_size),
        cmocka_unit_test(test_a_miss_among_tombstones_reads_little),
        cmocka_unit_test(test_files_that_are_cut_while_mapped_raise_no_signal)};
    return run_in_each_place(everywhere) | cmocka_run_group_tests(once, NULL, NULL);
}
