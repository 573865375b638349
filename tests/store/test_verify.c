/* Objects that are each sound, but do not belong together. No checksum shows that, so verify must. */
#include "iceberg/draft.h"
#include "io/backend.h"
#include "support/check.h"
#include "support/places.h"
#include "support/stores.h"
#include "table/rows.h"
#include "table/store_private.h"

#include <floeberg/maintenance.h>

static const char *root_of(floe_store *store) {
    const char *root;
    assert_ok(floe_snapshot_summary(store->state->snapshot, FLOE_SUMMARY_INDEX, &root, &test_error));
    return root;
}

static void give_head_the_index(floe_store *store, const char *root) {
    floe_draft draft;
    floe_metadata *next;
    assert_ok(floe_draft_init(&draft, store->state->metadata, NULL, &test_error));
    assert_ok(floe_draft_edit_snapshot(&draft, store->state->snapshot, NULL,
                                       &(floe_property){FLOE_SUMMARY_INDEX, root}, 1, &test_error));
    assert_ok(floe_draft_finish(&draft, &next, &test_error));
    assert_ok(floe_catalog_commit(store->storage.catalog, next, NULL, &(floe_error){0}, &test_error));
    floe_metadata_release(next);
    floe_draft_release(&draft);
}

static void test_an_index_of_another_version_is_found_and_mended(void **state) {
    (void)state;
    static const struct {
        const char *put, *deleted, *problem, *listing;
    } cases[] = {{"c", NULL, "'c' has a live row that the index lacks", "a b c "},
                 {"b", NULL, "'b' is not in the index as it is in its listing", "a b "},
                 {NULL, "b", "'b' is in the index, but has no live row", "a "}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        place p = place_new(PLACE_MEMORY);
        floe_store *store = open_store(p.backend, (store_setup){0});
        floe_txn *txn = begin_txn(store);
        put_text(txn, "a", "old");
        put_text(txn, "b", "old");
        commit_txn(txn);
        char *stale = strdup(root_of(store));
        txn = begin_txn(store);
        if (cases[i].put) put_text(txn, cases[i].put, "new");
        if (cases[i].deleted) assert_ok(floe_txn_delete(txn, &cases[i].deleted, 1, 0, &test_error));
        commit_txn(txn);
        give_head_the_index(store, stale);
        free(stale);
        floe_store_close(store);

        store = open_store(p.backend, (store_setup){0});
        assert_fails(floe_store_verify(store, NULL, NULL, &test_error), FLOE_CORRUPT, cases[i].problem);
        assert_ok(floe_store_reindex(store, NULL, NULL, &test_error));
        assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
        assert_listing(store, "", 0, cases[i].listing);
        if (cases[i].put) assert_text(store, cases[i].put, "new");
        floe_store_close(store);
        place_free(&p);
    }
}

static void test_a_pack_in_the_place_of_another_is_found_and_never_read(void **state) {
    (void)state;
    static const char *const others[] = {"two", "of another length"};
    for (size_t i = 0; i < FLOE_COUNT(others); i++) {
        place p = place_new(PLACE_MEMORY);
        floe_store *store = open_store(p.backend, (store_setup){0});
        const char *paths[] = {"a", "b"}, *texts[] = {"one", others[i]};
        char packs[2][FLOE_PACK_NAME_SIZE];
        for (size_t j = 0; j < 2; j++) {
            floe_entry entry;
            floe_txn *txn = begin_txn(store);
            put_text(txn, paths[j], texts[j]);
            commit_txn(txn);
            assert_ok(floe_store_stat(store, paths[j], &entry, &test_error));
            floe_pack1_name(entry.pack, packs[j]);
        }
        floe_store_close(store);
        floe_buf bytes = {0};
        floe_buf original = {0};
        assert_ok(floe_backend_get(p.backend, packs[0], 0, FLOE_MIB, &original, &test_error));
        assert_ok(floe_backend_get(p.backend, packs[1], 0, FLOE_MIB, &bytes, &test_error));
        assert_ok(floe_backend_put(p.backend, packs[0], 0, floe_buf_view(&bytes), &test_error));
        floe_buf_release(&bytes);

        uint8_t *data;
        size_t length;
        store = open_store(p.backend, (store_setup){0});
        assert_fails(floe_store_read(store, "a", &data, &length, &test_error), FLOE_CORRUPT, packs[0]);
        assert_fails(floe_store_verify(store, NULL, NULL, &test_error), FLOE_CORRUPT, "version 2 has");
        assert_text(store, "b", others[i]);

        /* Whatever maintenance makes of it, the right pack from a backup mends the store. */
        static const uint64_t zero = 0;
        floe_status s = floe_store_compact(store, NULL, NULL, &test_error);
        require(s == FLOE_OK || s == FLOE_CORRUPT);
        s = floe_store_gc(store, &(floe_gc_options){sizeof(floe_gc_options), 0, &zero, &zero}, NULL,
                          &test_error);
        require(s == FLOE_OK || s == FLOE_CORRUPT);
        floe_store_close(store);
        assert_ok(floe_backend_put(p.backend, packs[0], 0, floe_buf_view(&original), &test_error));
        floe_buf_release(&original);
        store = open_store(p.backend, (store_setup){0});
        assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
        assert_text(store, "a", "one");
        floe_store_close(store);
        place_free(&p);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_index_of_another_version_is_found_and_mended),
        cmocka_unit_test(test_a_pack_in_the_place_of_another_is_found_and_never_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
