/* FLOE_ADD_RESUME: what a second run takes up, and what it must not. */
#include "iceberg/draft.h"
#include "support/allocations.h"
#include "support/trees.h"
#include "table/commit_loop.h"
#include "table/properties.h"
#include "table/store_private.h"
#include "util/file.h"
#include "util/text.h"

#include <fcntl.h>
#include <floeberg/maintenance.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

enum { FILES = 20, FILES_IN_PACK = 4, PACKS = FILES / FILES_IN_PACK, RECORD_BYTES = 56 + 8 * FILES_IN_PACK };

static const floe_tuning tuning = {
    .pack.max_rows = FILES_IN_PACK, .listing.max_rows = 7, .sort_bytes = 600, .no_threads = true};
static const floe_add_options resuming = {sizeof resuming, .flags = FLOE_ADD_RESUME};
static const uint64_t zero = 0;

static tree_rig *rig_new(void) {
    tree_rig *r = tree_rig_new(PLACE_MEMORY, &tuning);
    r->store->storage.cache_dir = test_folder_new();
    for (int i = 0; i < FILES; i++) {
        char name[16];
        snprintf(name, sizeof name, "file-%02d", i);
        tree_random_file(r->tree, name, 100, (uint64_t)i + 1);
    }
    return r;
}

/* NULL if there is none. From malloc. */
static char *journal_path(const tree_rig *r) {
    glob_t found;
    char *pattern = floe_format("%s/resume-1/*", r->store->storage.cache_dir);
    char *path = glob(pattern, 0, NULL, &found) ? NULL : strdup(found.gl_pathv[0]);
    globfree(&found);
    free(pattern);
    return path;
}

static void rig_free(tree_rig *r) {
    assert_ok(floe_store_verify(r->store, NULL, NULL, &test_error));
    test_folder_remove(r->store->storage.cache_dir);
    r->store->storage.cache_dir = NULL;
    tree_rig_free(r);
}

typedef struct {
    char path[4096];
    uint8_t bytes[PACKS * RECORD_BYTES + 1];
    size_t length;
} journal_copy;

static journal_copy copy_journal(const tree_rig *r) {
    journal_copy copy;
    char *path = journal_path(r);
    require(path);
    snprintf(copy.path, sizeof copy.path, "%s", path);
    int fd = open(path, O_RDONLY);
    require(!floe_read_up_to(fd, 0, sizeof copy.bytes, copy.bytes, &copy.length) && !close(fd));
    free(path);
    return copy;
}

/* As a new file, which no run has locked. */
static void restore_journal(const journal_copy *copy) {
    unlink(copy->path);
    int fd = open(copy->path, O_WRONLY | O_CREAT, 0600);
    require(!floe_write_all(fd, floe_view_at(copy->bytes, copy->length)) && !close(fd));
}

static floe_txn *add_without_commit(tree_rig *r) {
    floe_txn *txn;
    assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
    assert_ok(floe_txn_add(txn, STRINGS(r->tree), 1, &resuming, &test_error));
    return txn;
}

static void fail_metadata(void *context, const faulty_call *call) {
    faulty *f = context;
    if (call->kind != CALL_CREATE || !strstr(call->name, ".metadata.json")) return;
    f->fail_at = f->calls + 1;
    f->fault = FAIL_FOR_GOOD;
}

/* Leaves all the packs behind. */
static tree_rig *interrupted_rig(void) {
    tree_rig *r = rig_new();
    floe_txn *txn = add_without_commit(r);
    r->faulty->before = fail_metadata;
    r->faulty->context = r->faulty;
    require(floe_txn_commit(txn, NULL, &test_error) && floe_txn_can_resume(txn));
    floe_txn_free(txn);
    r->faulty->before = NULL;
    faulty_reset(r->faulty, 0, FAIL_ONCE);
    return r;
}

static size_t stored_packs(const tree_rig *r) {
    char *names = place_names(r->place.backend, "packs/");
    size_t count = 0;
    for (const char *at = names; (at = strstr(at, ".parquet")); at++) count++;
    free(names);
    return count;
}

/* Returns how many packs it wrote. */
static size_t run_again(tree_rig *r, floe_add_options options) {
    faulty_reset(r->faulty, 0, FAIL_ONCE);
    assert_ok(floe_store_refresh(r->store, &test_error));
    size_t before = stored_packs(r);
    assert_ok(tree_rig_add(r, NULL, options));
    require(!journal_path(r));
    if (!options.exclude_count) tree_rig_check(r, r->tree);
    return stored_packs(r) - before;
}

static void a_crash_at_any_call_costs_no_finished_pack(void **state) {
    (void)state;
    for (size_t nth = 1, fired = true; fired; nth++)
        for (fault_kind fault = FAIL_FOR_GOOD; fault <= FAIL_LOST_REPLY; fault++) {
            tree_rig *r = rig_new();
            faulty_reset(r->faulty, nth, fault);
            tree_rig_add(r, NULL, resuming);
            fired = r->faulty->fired;
            run_again(r, resuming);
            assert_int_equal(stored_packs(r), PACKS);
            assert_int_equal(floe_store_version(r->store), 1);
            rig_free(r);
        }
}

static void an_interrupted_import_leaves_no_name(void **state) {
    (void)state;
    tree_rig *r = rig_new();
    floe_txn_free(add_without_commit(r));
    require(stored_packs(r) == PACKS - 1);
    assert_text(place_names(r->place.backend, "data/"), "");
    rig_free(r);
}

static void without_the_flag_nothing_is_taken_up(void **state) {
    (void)state;
    tree_rig *r = interrupted_rig();
    assert_ok(tree_rig_add(r, NULL, (floe_add_options){0}));
    assert_int_equal(stored_packs(r), 2 * PACKS);
    rig_free(r);
}

static void what_changed_or_is_excluded_stays_out_of_the_store(void **state) {
    (void)state;
    tree_rig *r = interrupted_rig();
    tree_random_file(r->tree, "file-01", 101, 7);
    require(!unlink(tree_rig_at(r, "file-05")));
    floe_add_options options = resuming;
    options.exclude = STRINGS("file-09");
    options.exclude_count = 1;
    assert_int_equal(run_again(r, options), 3);
    require(!unlink(tree_rig_at(r, "file-09")));
    tree_rig_check(r, r->tree);
    floe_info info = FLOE_INFO_INIT;
    assert_ok(floe_store_info(r->store, &info, &test_error));
    floe_free(info.metadata_location);
    assert_int_equal(info.packs, 2 + 3); /* those that are whole, and the new ones */
    rig_free(r);
}

static void with_checksums_content_decides(void **state) {
    (void)state;
    tree_rig *r = interrupted_rig();
    tree_random_file(r->tree, "file-01", 100, 77);
    assert_int_equal(run_again(r, (floe_add_options){.flags = FLOE_ADD_RESUME | FLOE_ADD_CHECKSUM}), 1);
    rig_free(r);
}

static void a_file_rewritten_at_the_same_size_and_time_is_not_taken_up(void **state) {
    (void)state;
    tree_rig *r = interrupted_rig();
    tree_random_file(r->tree, "file-01", 100, 77);
    assert_int_equal(run_again(r, resuming), 1);
    rig_free(r);
}

static void a_resumed_file_gets_the_labels_of_now(void **state) {
    (void)state;
    tree_rig *r = interrupted_rig();
    floe_put_options labelled = {sizeof labelled, .attributes = "{\"label\":1}"};
    floe_txn *txn;
    assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
    assert_ok(floe_txn_put(txn, "file-01", floe_view_of("x"), &labelled, &test_error));
    assert_ok(floe_txn_commit(txn, NULL, &test_error));
    floe_txn_free(txn);
    assert_int_equal(run_again(r, resuming), 0);
    floe_entry entry;
    char *attributes;
    assert_ok(floe_store_stat(r->store, "file-01", &entry, &test_error));
    assert_ok(floe_store_attributes(r->store, &entry, &attributes, &test_error));
    assert_text(attributes, labelled.attributes);
    rig_free(r);
}

static void a_pack_that_is_gone_or_cut_is_written_again(void **state) {
    (void)state;
    tree_rig *r = interrupted_rig();
    journal_copy copy = copy_journal(r);
    char name[FLOE_PACK_NAME_SIZE];
    const char *names[] = {floe_pack_name(floe_load_le(copy.bytes, 8), false, name)};
    assert_ok(floe_backend_remove(r->place.backend, names, 1, &test_error));
    floe_pack_name(floe_load_le(copy.bytes + RECORD_BYTES, 8), false, name);
    assert_ok(floe_backend_put(r->place.backend, name, 0, floe_view_of("PAR1"), &test_error));
    assert_int_equal(run_again(r, resuming), 2);
    rig_free(r);
}

static void the_journal_holds_numbers_and_may_be_damaged(void **state) {
    (void)state;
    for (size_t at = 0; at < (size_t)PACKS * RECORD_BYTES; at += 23) {
        tree_rig *r = interrupted_rig();
        journal_copy copy = copy_journal(r);
        assert_int_equal(copy.length, PACKS * RECORD_BYTES);
        require(!memmem(copy.bytes, copy.length, "file-", strlen("file-")));
        copy.bytes[at] ^= 1;
        if (at % 2) copy.length = at;
        restore_journal(&copy);
        assert_int_equal(run_again(r, resuming), PACKS - at / RECORD_BYTES);
        rig_free(r);
    }
}

static void delete_all(tree_rig *r) {
    char *empty = test_folder_new();
    assert_ok(tree_rig_add(r, STRINGS(empty), (floe_add_options){.flags = FLOE_ADD_MIRROR}));
    test_folder_remove(empty);
}

/* gc would remove it with the version that had it, whatever its age. */
static void a_pack_that_a_version_has_had_is_not_taken_up(void **state) {
    (void)state;
    tree_rig *r = interrupted_rig();
    journal_copy copy = copy_journal(r);
    assert_int_equal(run_again(r, resuming), 0);
    delete_all(r);
    restore_journal(&copy);
    assert_int_equal(run_again(r, resuming), PACKS);
    rig_free(r);
}

static void a_commit_that_arrives_late_is_not_repeated(void **state) {
    (void)state;
    for (int expired = 0; expired < 2; expired++) {
        tree_rig *r = interrupted_rig();
        journal_copy copy = copy_journal(r);
        floe_txn *txn = add_without_commit(r);
        restore_journal(&copy);
        assert_int_equal(run_again(r, resuming), 0);
        if (expired) {
            delete_all(r);
            assert_ok(floe_store_gc(r->store,
                                    &(floe_gc_options){sizeof(floe_gc_options), .older_than_s = &zero}, NULL,
                                    &test_error));
        }
        assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_CONFLICT,
                     expired ? "gc took" : "another run");
        floe_txn_free(txn);
        assert_int_equal(run_again(r, resuming), expired ? PACKS : 0);
        rig_free(r);
    }
}

static void a_running_import_keeps_its_packs_to_itself(void **state) {
    (void)state;
    tree_rig *r = interrupted_rig();
    floe_txn *txn = add_without_commit(r);
    assert_ok(tree_rig_add(r, NULL, resuming));
    assert_int_equal(stored_packs(r), 2 * PACKS);
    assert_ok(floe_txn_commit(txn, NULL, &test_error));
    floe_txn_free(txn);
    tree_rig_check(r, r->tree);
    rig_free(r);
}

static floe_status set_properties(void *context, floe_state *base, floe_write_queue *write_queue,
                                  floe_proposal *out, floe_error *err) {
    (void)write_queue;
    floe_draft draft;
    assert_ok(floe_draft_init(&draft, base->metadata, &tuning.env, err));
    for (const char *const *pair = context; *pair; pair += 2)
        assert_ok(floe_draft_set_property(&draft, pair[0], pair[1], err));
    out->draft = draft;
    return FLOE_OK;
}

/* Maintenance has committed, and has yet to remove anything. */
static void maintenance_voids_what_it_may_remove(void **state) {
    (void)state;
    const struct {
        const char *const *properties;
        bool voids;
    } cases[] = {{STRINGS(FLOE_PURGE_EPOCH, "1"), true},
                 {STRINGS(FLOE_GC_RUNS, "1", FLOE_GC_CUTOFF, "99999999999"), true},
                 {STRINGS(FLOE_GC_RUNS, "1", FLOE_GC_CUTOFF, "1"), false},
                 /* An earlier gc with a wrong clock never listed these packs. */
                 {STRINGS(FLOE_GC_CUTOFF, "99999999999"), false}};
    for (size_t i = 0; i < 2 * FLOE_COUNT(cases); i++) {
        tree_rig *r = interrupted_rig();
        bool voids = cases[i / 2].voids;
        floe_txn *meanwhile = i % 2 ? add_without_commit(r) : NULL;
        floe_commit_loop revision = {r->store, set_properties, .context = (void *)cases[i / 2].properties};
        assert_ok(floe_commit_loop_run(&revision, &test_error));
        floe_state_release(revision.committed);
        if (meanwhile)
            assert_int_equal(floe_txn_commit(meanwhile, NULL, NULL), voids ? FLOE_CONFLICT : FLOE_OK);
        floe_txn_free(meanwhile);
        assert_int_equal(run_again(r, resuming), voids ? PACKS : 0);
        rig_free(r);
    }
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    tree_rig *r = interrupted_rig();
    require(!unlink(tree_rig_at(r, "file-05")));
    for (uint64_t nth = 1, finished = false; !finished; nth++) {
        floe_txn *txn;
        assert_ok(floe_txn_begin(r->store, NULL, &txn, &test_error));
        test_fail_allocation(nth);
        floe_status s = floe_txn_add(txn, STRINGS(r->tree), 1, &resuming, &test_error);
        finished = test_fail_allocation(0);
        require(!s || (s == FLOE_NO_MEMORY && !finished));
        floe_txn_free(txn);
    }
    assert_int_equal(run_again(r, resuming), 1);
    rig_free(r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_at_any_call_costs_no_finished_pack),
        cmocka_unit_test(an_interrupted_import_leaves_no_name),
        cmocka_unit_test(without_the_flag_nothing_is_taken_up),
        cmocka_unit_test(what_changed_or_is_excluded_stays_out_of_the_store),
        cmocka_unit_test(with_checksums_content_decides),
        cmocka_unit_test(a_file_rewritten_at_the_same_size_and_time_is_not_taken_up),
        cmocka_unit_test(a_resumed_file_gets_the_labels_of_now),
        cmocka_unit_test(a_pack_that_is_gone_or_cut_is_written_again),
        cmocka_unit_test(the_journal_holds_numbers_and_may_be_damaged),
        cmocka_unit_test(a_pack_that_a_version_has_had_is_not_taken_up),
        cmocka_unit_test(a_commit_that_arrives_late_is_not_repeated),
        cmocka_unit_test(a_running_import_keeps_its_packs_to_itself),
        cmocka_unit_test(maintenance_voids_what_it_may_remove),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
