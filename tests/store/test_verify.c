/* Objects that are each sound, but do not belong together. No checksum shows that, so verify must. */
#include "iceberg/draft.h"
#include "io/backend.h"
#include "support/check.h"
#include "support/faulty.h"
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
            floe_pack_name(entry.pack, false, packs[j]);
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

static void note_path(void *paths, const char *path, const char *message) {
    (void)message;
    floe_buf_printf(paths, "%s ", path ? path : "-");
}

/* `paths` has a "-" for each problem that hits no live file. */
static void assert_damage(floe_backend *backend, const char *paths, const char *first_message) {
    floe_buf found = {0};
    floe_store *store = open_store(backend, (store_setup){0});
    assert_fails(floe_store_verify(store,
                                   &(floe_verify_options){sizeof(floe_verify_options), note_path, &found},
                                   NULL, &test_error),
                 FLOE_CORRUPT, first_message);
    assert_string_equal(floe_buf_string(&found), paths);
    floe_buf_release(&found);
    floe_store_close(store);
}

/* Gives the one row of a listing another reference, in a file of the same length. */
static void change_reference(floe_backend *backend, uint64_t id, uint64_t pack_change, uint32_t item,
                             uint64_t checksum_change) {
    floe_listing_footer *footer;
    floe_listing_group *group;
    floe_listing_writer *writer;
    floe_row row;
    floe_new_file file = {0};
    assert_ok(floe_listing_footer_load(backend, id, 1, 0, &footer, &test_error));
    assert_ok(floe_listing_groups_load(backend, footer, &(size_t){0}, 1, FLOE_WITH_ALL, &group, &test_error));
    floe_listing_group_row(group, 0, &row);
    assert_ok(floe_listing_writer_new(NULL, &writer, &test_error));
    assert_ok(floe_listing_writer_add(writer, &row, &test_error));
    floe_listing_writer_set_content(writer, 0, row.pack ^ pack_change, item, row.size,
                                    row.checksum ^ checksum_change);
    /* The branch's name makes up for how the new values compress. */
    for (const char *branch = "mainmain"; file.file_size != footer->file.file_size; branch++) {
        floe_upload *upload;
        require(*branch);
        assert_ok(floe_backend_create(backend, footer->file.name, 0, &upload, &test_error));
        assert_ok(floe_listing_writer_finish(writer, &(floe_listing_origin){.branch = branch}, upload, &file,
                                             &test_error));
        assert_ok(floe_upload_finish(upload, &test_error));
        floe_upload_free(upload);
    }
    floe_listing_writer_free(writer);
    floe_listing_group_free(group);
    floe_listing_footer_free(footer);
}

static void test_a_reference_that_leads_nowhere_is_found_and_mended(void **state) {
    (void)state;
    static const struct {
        uint64_t pack_change, checksum_change;
        uint32_t item;
        const char *paths, *message;
    } cases[] = {{1, 0, 0, "- a ", "a pack is missing"}, {0, 0, 1, "a ", "'a'"}, {0, 1, 0, "a ", "'a'"}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        place p = place_new(PLACE_MEMORY);
        floe_store *store = open_store(p.backend, (store_setup){0});
        floe_entry entry;
        commit_paths(store, (const char *[]){"a", NULL});
        commit_paths(store, (const char *[]){"b", NULL});
        assert_ok(floe_store_stat(store, "a", &entry, &test_error));
        change_reference(p.backend, entry.listing, cases[i].pack_change, cases[i].item,
                         cases[i].checksum_change);
        assert_damage(p.backend, cases[i].paths, cases[i].message);
        floe_store_close(store);
        store = open_store(p.backend, (store_setup){0});
        assert_fails(floe_store_reindex(store, NULL, NULL, &test_error), FLOE_CORRUPT, "'a'");
        floe_store_close(store);

        floe_repair_result result = FLOE_REPAIR_RESULT_INIT;
        floe_store_options options = {.size = sizeof options, .backend = p.backend, .cache_dir = "off"};
        assert_ok(floe_repair("", &options, NULL, &result, &test_error));
        require(result.repaired && !result.files_lost);
        assert_ok(floe_repair("", &options, NULL, &result, &test_error));
        require(!result.repaired);
        store = open_store(p.backend, (store_setup){0});
        assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
        assert_text(store, "a", "a");
        floe_store_close(store);
        place_free(&p);
    }
}

static void flip(floe_backend *backend, const char *name, uint64_t offset) {
    floe_buf bytes = {0};
    assert_ok(floe_backend_get(backend, name, 0, FLOE_MIB, &bytes, &test_error));
    bytes.data[offset] ^= 1;
    assert_ok(floe_backend_put(backend, name, 0, floe_buf_view(&bytes), &test_error));
    floe_buf_release(&bytes);
}

static void test_damage_names_just_the_files_that_it_hits(void **state) {
    (void)state;
    place p = place_new(PLACE_MEMORY);
    floe_store *store =
        open_store(p.backend, (store_setup){.tuning = &(floe_tuning){.listing.group_rows = 2}});
    floe_entry a, e;
    floe_listing_footer *footer;
    char pack[FLOE_PACK_NAME_SIZE];
    commit_paths(store, (const char *[]){"a", "b", "c", "d", "e", NULL});
    assert_ok(floe_store_stat(store, "a", &a, &test_error));
    assert_ok(floe_store_stat(store, "e", &e, &test_error));
    floe_txn *txn = begin_txn(store);
    assert_ok(floe_txn_copy(txn, "a", "twin", NULL, 0, &test_error));
    assert_ok(floe_txn_delete(txn, &(const char *){"e"}, 1, 0, &test_error));
    commit_txn(txn);
    floe_store_close(store);
    assert_ok(floe_listing_footer_load(p.backend, a.listing, 0, 0, &footer, &test_error));
    floe_pack_name(a.pack, false, pack);
    const struct {
        const char *object;
        uint64_t offset;
        const char *paths, *message;
    } cases[] = {
        {pack, a.offset, "a twin ", "'a' is damaged"},
        {pack, e.offset, "- ", pack},
        {footer->file.name, 1, "- ", "the Parquet header is missing"},
        {footer->file.name, footer->groups[0].chunks[FLOE_COLUMN_ITEM].offset, "- a b ",
         "column content_item"},
        {footer->file.name, footer->groups[1].chunks[FLOE_COLUMN_PATH].offset, "- c d ", "column path"},
        {footer->file.name, footer->suffix_start, "- a b c d ", "does not match the suffix"}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        flip(p.backend, cases[i].object, cases[i].offset);
        assert_damage(p.backend, cases[i].paths, cases[i].message);
        flip(p.backend, cases[i].object, cases[i].offset);
    }
    floe_listing_footer_free(footer);
    place_free(&p);
}

static void test_each_object_is_read_once_and_counted(void **state) {
    (void)state;
    place p = place_new(PLACE_MEMORY);
    faulty *f = faulty_new(p.backend);
    floe_store *store = open_store(f->backend, (store_setup){0});
    floe_progress done;
    floe_info info = FLOE_INFO_INIT;
    commit_paths(store, (const char *[]){"a", "b", NULL});
    commit_paths(store, (const char *[]){"c", NULL});
    commit_paths(store, (const char *[]){"d", NULL});
    faulty_reset(f, 0, FAIL_ONCE);
    assert_ok(floe_store_verify(store, NULL, &done, &test_error));
    assert_int_equal(faulty_count(f, CALL_READ, "data/"), 3);
    assert_int_equal(faulty_count(f, CALL_READ, "packs/"), 6); /* the suffix, and the content */
    assert_ok(floe_store_info(store, &info, &test_error));
    require(done.files == 4 && done.total_files == 4 && done.bytes == done.total_bytes &&
            done.bytes == info.stored_bytes);
    floe_free(info.metadata_location);
    floe_store_close(store);
    faulty_free(f);
    place_free(&p);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_index_of_another_version_is_found_and_mended),
        cmocka_unit_test(test_a_pack_in_the_place_of_another_is_found_and_never_read),
        cmocka_unit_test(test_a_reference_that_leads_nowhere_is_found_and_mended),
        cmocka_unit_test(test_damage_names_just_the_files_that_it_hits),
        cmocka_unit_test(test_each_object_is_read_once_and_counted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
