/* Filters on a store: what they read, and what they remove while others write. */
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"

#include <floeberg/columns.h>
#include <floeberg/erasure.h>
#include <stdio.h>

enum { LISTINGS = 6, GROUPS = 4, GROUP_ROWS = 50, FILES = LISTINGS * GROUPS * GROUP_ROWS, NOISE = 4000 };

static const floe_tuning tuning = {.listing = {(uint64_t)GROUPS * GROUP_ROWS, GROUP_ROWS},
                                   .no_threads = true};

typedef struct {
    floe_backend *memory;
    faulty *log;
    floe_store *store;
    floe_buf warnings;
    floe_expression *filter;
} fixture;

static void reopen(fixture *f) {
    floe_store_close(f->store);
    f->store = open_store(f->log->backend, (store_setup){&tuning, .warnings = &f->warnings});
    faulty_reset(f->log, 0, FAIL_ONCE);
}

/* File i has n = i in a column, and `noise` that does not compress in another. Only the first has `rare`. */
static int fill(void **state, size_t noise_bytes) {
    fixture *f = *state = calloc(1, sizeof *f);
    require(f);
    assert_ok(floe_backend_open_memory(&f->memory, &test_error));
    f->log = faulty_new(f->memory);
    f->log->merge_gap = 1;
    reopen(f);
    floe_txn *txn = begin_txn(f->store);
    assert_ok(floe_txn_set_column(txn, "n", "long", &test_error));
    assert_ok(floe_txn_set_column(txn, "noise", "string", &test_error));
    uint64_t seed = 1;
    for (int i = 0; i < FILES; i++) {
        char path[16], noise[NOISE + 1] = "", labels[NOISE + 100];
        for (size_t at = 0; at < noise_bytes; at++) noise[at] = (char)('a' + test_below(&seed, 26));
        snprintf(path, sizeof path, "%d/%04d", i / 300, i);
        snprintf(labels, sizeof labels, "{\"n\":%d,\"noise\":\"%s\"%s}", i, noise, i ? "" : ",\"rare\":1");
        floe_put_options options = {.size = sizeof options, .attributes = labels};
        assert_ok(floe_txn_put(txn, path, floe_view_of(path), &options, &test_error));
    }
    commit_txn(txn);
    return 0;
}

static int set_up(void **state) { return fill(state, 4); }
/* A small listing comes whole with its footer. */
static int set_up_large(void **state) { return fill(state, NOISE); }

static int tear_down(void **state) {
    fixture *f = *state;
    floe_store_close(f->store);
    faulty_free(f->log);
    floe_backend_close(f->memory);
    floe_buf_release(&f->warnings);
    floe_expression_free(f->filter);
    free(f);
    return 0;
}

static const floe_expression *parse(fixture *f, const char *text) {
    floe_expression_free(f->filter);
    assert_ok(floe_expression_parse(text, NULL, &f->filter, &test_error));
    return f->filter;
}

static floe_status select_in(fixture *f, const char *folder, const char *text, floe_subset **out) {
    floe_subset_filter filter = {sizeof filter, folder, .expression = parse(f, text)};
    return floe_subset_select(f->store, &filter, out, &test_error);
}

/* On a store that has read nothing yet. */
static uint64_t count(fixture *f, const char *text) {
    floe_subset *subset;
    reopen(f);
    assert_ok(select_in(f, NULL, text, &subset));
    uint64_t files = floe_subset_count(subset);
    floe_subset_close(subset);
    return files;
}

static size_t listing_reads(const fixture *f) { return faulty_count(f->log, CALL_READ, "data/"); }
static uint64_t listing_bytes(const fixture *f) { return faulty_bytes(f->log, CALL_READ, "data/"); }

static void it_reads_only_what_can_match(void **state) {
    fixture *f = *state;
    static const char *const in_one_group[] = {"n between 250 and 299", "not (n < 250 or n >= 300)",
                                               "n in (251, 260, 5000)", "path like '0/026%'",
                                               "n = 255 or n is null",  "not path not like '0/026%'"};
    assert_int_equal(count(f, "n < 0 or path like 'x%' or size > 99 or modified is null"), 0);
    assert_int_equal(listing_reads(f), 0);
    assert_int_equal(count(f, "n >= 0"), FILES);
    uint64_t without_noise = listing_bytes(f);
    assert_int_equal(count(f, "noise like '%'"), FILES);
    uint64_t noise_of_a_group = (listing_bytes(f) - without_noise) / LISTINGS / GROUPS;
    assert_in_range(noise_of_a_group, GROUP_ROWS * NOISE / 3, GROUP_ROWS * NOISE);
    for (size_t i = 0; i < FLOE_COUNT(in_one_group); i++) {
        char text[100];
        snprintf(text, sizeof text, "(%s) and noise like '%%'", in_one_group[i]);
        assert_in_range(count(f, text), 1, GROUP_ROWS);
        assert_in_range(listing_reads(f), 1, 4);
        assert_in_range(listing_bytes(f), 1, without_noise / LISTINGS + 2 * noise_of_a_group);
    }
}

static void names_are_checked_even_if_all_is_skipped(void **state) {
    fixture *f = *state;
    floe_subset *subset;
    assert_int_equal(count(f, "n < 0 and rare = 1"), 0);
    assert_int_equal(count(f, "n > 1000 and rare is null"), FILES - 1001);
    assert_fails(select_in(f, NULL, "n < 0 and raer = 1", &subset), FLOE_INVALID, "'raer' (nearest: 'rare')");
    assert_fails(select_in(f, "nowhere", "Noise = 'a'", &subset), FLOE_INVALID, "(nearest: 'noise')");
    assert_fails(select_in(f, NULL, "true or pth = 'a'", &subset), FLOE_INVALID, "(nearest: 'path')");
    assert_fails(select_in(f, NULL, "noise != \"cat\"", &subset), FLOE_INVALID, "single quotes");
    assert_fails(select_in(f, NULL, "n in (1, 'high')", &subset), FLOE_INVALID, "type long");
    assert_fails(select_in(f, NULL, "modified > 2025", &subset), FLOE_INVALID, "takes a date");
    assert_fails(select_in(f, NULL, "size", &subset), FLOE_INVALID, "no condition");
    assert_int_equal(f->warnings.len, 0);
    assert_int_equal(count(f, "noise > 1 or path like '*.jpg'"), 0);
    require(strstr(floe_buf_string(&f->warnings), "'noise' are of another type"));
    require(strstr(floe_buf_string(&f->warnings), "* does not"));

    floe_txn *txn = begin_txn(f->store);
    assert_ok(floe_txn_delete_matching(txn, parse(f, "rare = 1"), NULL, 0, 0, &test_error));
    assert_int_equal(commit_txn(txn).removed, 1);
    assert_fails(floe_expression_check(f->filter, f->store, &test_error), FLOE_INVALID, "'rare'");
}

static void a_copy_in_a_skipped_listing_stays_outside(void **state) {
    fixture *f = *state;
    floe_subset *made, *loaded;
    uint8_t *saved;
    size_t length;
    floe_txn *txn = begin_txn(f->store);
    assert_ok(floe_txn_copy(txn, "1", "copy", NULL, 0, &test_error));
    commit_txn(txn);
    assert_ok(select_in(f, NULL, "path like 'copy/%' and n < 310", &made));
    assert_ok(floe_subset_save(made, &saved, &length, &test_error));
    assert_ok(floe_subset_load(f->store, (floe_view){saved, length}, &loaded, &test_error));
    floe_subset *both[] = {made, loaded};
    for (size_t i = 0; i < FLOE_COUNT(both); i++) {
        floe_listing *listing;
        floe_batch *batch;
        const floe_entry *entry;
        assert_int_equal(floe_subset_count(both[i]), 10);
        assert_ok(floe_subset_take(both[i], &(uint64_t){3}, 1, &batch, &test_error));
        assert_string_equal(batch->entries->path, "copy/0303");
        assert_ok(floe_subset_list(both[i], NULL, 0, &listing, &test_error));
        assert_ok(floe_listing_next(listing, &entry, &test_error));
        assert_string_equal(entry->path, "copy/");
        assert_ok(floe_listing_next(listing, &entry, &test_error));
        require(!entry);
        floe_listing_close(listing);
        floe_batch_free(batch);
        floe_subset_close(both[i]);
    }
    floe_free(saved);
}

static void relabel(fixture *f, const char *path, const char *changes) {
    floe_store *rival = open_store(f->memory, (store_setup){.tuning = &tuning});
    floe_txn *txn = begin_txn(rival);
    assert_ok(floe_txn_annotate(txn, path, changes, &test_error));
    commit_txn(txn);
    floe_store_close(rival);
}

static void a_file_that_is_relabelled_meanwhile_is_not_removed(void **state) {
    fixture *f = *state;
    floe_txn *txn = begin_txn(f->store);
    assert_fails(floe_txn_delete_matching(txn, NULL, NULL, 0, 0, &test_error), FLOE_INVALID, "no filter");
    assert_ok(floe_txn_delete_matching(txn, parse(f, "n < 10"), NULL, 0, 0, &test_error));
    assert_fails(floe_txn_delete_matching(txn, f->filter, NULL, 0, 0, &test_error), FLOE_INVALID, "first");
    relabel(f, "0/0005", "{\"n\":50}");
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_CONFLICT, "0/0005");
    floe_txn_free(txn);
    assert_int_equal(count(f, "true"), FILES);
}

/* The first pack that a purge writes comes after its first commit, and before its second. */
static void relabel_during_the_purge(void *context, const faulty_call *call) {
    fixture *f = context;
    if (call->kind != CALL_CREATE || strncmp(call->name, "packs/", strlen("packs/"))) return;
    f->log->before = NULL;
    relabel(f, "0/0005", "{\"n\":50}");
}

static void nor_is_it_purged(void **state) {
    fixture *f = *state;
    floe_purge_options options = {sizeof options, .expression = parse(f, "n < 10"),
                                  .changed = FLOE_CHANGED_KEEP};
    floe_purge_result result = FLOE_PURGE_RESULT_INIT;
    f->log->before = relabel_during_the_purge;
    f->log->context = f;
    assert_fails(floe_store_purge(f->store, &options, NULL, &test_error), FLOE_EXISTS,
                 "'0/0005' was changed");
    assert_text(f->store, "0/0004", "0/0004");
    assert_ok(floe_store_purge(f->store, &options, &result, &test_error));
    assert_int_equal(result.files, 9);
    assert_text(f->store, "0/0005", "0/0005");
}

static void any_allocation_may_fail(void **state) {
    fixture *f = *state;
    floe_subset_filter filter = {sizeof filter,
                                 .expression = parse(f, "n = 250 and noise > 'a' or n < 0 and rare")};
    for (uint64_t nth = 1, unspent = 0; !unspent; nth++) {
        floe_subset *subset;
        reopen(f);
        test_fail_allocation(nth);
        floe_status s = floe_subset_select(f->store, &filter, &subset, &test_error);
        unspent = test_fail_allocation(0);
        require(s ? s == FLOE_NO_MEMORY && !unspent : floe_subset_count(subset) == 1);
        floe_subset_close(subset);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(it_reads_only_what_can_match, set_up_large, tear_down),
        cmocka_unit_test_setup_teardown(names_are_checked_even_if_all_is_skipped, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_copy_in_a_skipped_listing_stays_outside, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_file_that_is_relabelled_meanwhile_is_not_removed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(nor_is_it_purged, set_up, tear_down),
        cmocka_unit_test_setup_teardown(any_allocation_may_fail, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
