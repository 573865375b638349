/* Tables of labels: finding rows once they are sorted, applying them, and running out of memory. */
#include "ops/labels/labels.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"
#include "support/trees.h"
#include "util/file.h"

#include <floeberg/view.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static floe_status read_text(const char *text, floe_labels **out) {
    int fd;
    assert_ok(floe_scratch_open(&fd, &test_error));
    require(!floe_write_all(fd, floe_view_of(text)) && !lseek(fd, 0, SEEK_SET));
    floe_status s = floe_labels_read_within(fd, NULL, 4096, out, &test_error);
    floe_close(fd);
    return s;
}

static void finds_rows_in_any_order(void **state) {
    (void)state;
    enum { ROWS = 3000, STRIDE = 7 };
    floe_buf text = {0};
    floe_buf_text(&text, "path,k\n");
    for (int i = 0; i < ROWS; i++)
        floe_buf_printf(&text, "%05d,%0*d\n", i * STRIDE % ROWS * 2, i % 97 ? 1 : 5000, i);
    floe_labels *labels;
    assert_ok(read_text(floe_buf_string(&text), &labels));
    require(labels->block_count > 50);
    floe_labels_cursor cursor = {.labels = labels};
    uint64_t seed = 1, key = 0;
    for (int i = 0; i < 10 * ROWS; i++) {
        char path[16];
        const floe_label *row;
        key = i % 5 ? key + test_below(&seed, 4) : test_below(&seed, 2 * ROWS + 50);
        snprintf(path, sizeof path, "%05" PRIu64, key);
        assert_ok(floe_labels_seek(&cursor, floe_view_of(path), &row, &test_error));
        require(!row == (key > 2 * ROWS - 2));
        if (!row) continue;
        assert_int_equal(row->number, (key + 1) / 2);
        assert_int_equal((row->place - 2) * STRIDE % ROWS, row->number);
        assert_int_equal(strtol((const char *)row->changes.data + strlen("{\"k\":\""), NULL, 10),
                         row->place - 2);
    }
    floe_labels_cursor_release(&cursor);
    floe_labels_free(labels);
    floe_buf_release(&text);
}

static floe_status note_row(void *seen, const char *path, const char *changes, floe_error *err) {
    (void)err;
    floe_buf_printf(seen, "%s%s", path, changes);
    return FLOE_OK;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    static const char *const tables[] = {
        "title\nPATH;\xc3\x89;l\nb;;\na;\"x\n\xc3\xa9\";\na;;2\n",
        "{\"path\":\"b\"}\n{\"\xc3\xa9\":\"x\\n\xc3\xa9\",\"path\":\"a\"}\n{\"path\":\"a\",\"l\":\"2\"}",
        "file\t\xc3\xa9\tl\nb\t\t\na\t\"x\n\xc3\xa9\"\t2\n",
        "[{\"id\":\"b\",\"l\":NaN},{\"\xc3\xa9\":\"x\\n\xc3\xa9\",\"id\":\"a\",\"l\":\"2\"}]"};
    for (size_t i = 0; i < FLOE_COUNT(tables); i++) {
        for (uint64_t nth = 1, unspent = 0; !unspent; nth++) {
            floe_labels *labels;
            floe_buf seen = {0};
            test_fail_allocation(nth);
            floe_status s = read_text(tables[i], &labels);
            unspent = test_fail_allocation(0);
            assert_int_equal(s, unspent ? FLOE_OK : FLOE_NO_MEMORY);
            if (s) continue;
            assert_ok(floe_labels_each(labels, note_row, &seen, &test_error));
            assert_string_equal(floe_buf_string(&seen), "a{\"\xc3\xa9\":\"x\\n\xc3\xa9\",\"l\":\"2\"}b{}");
            floe_buf_release(&seen);
            floe_labels_free(labels);
        }
    }
}

static floe_subset *labelled_files(floe_store *store) {
    floe_subset *all, *some;
    floe_subset_filter filter = {sizeof filter, .where = &(floe_condition){"k", "x"}, .where_count = 1};
    assert_ok(floe_subset_open(store, &all, &test_error));
    assert_ok(floe_subset_narrow(all, &filter, &some, &test_error));
    floe_subset_close(all);
    return some;
}

static void a_missing_file_after_many_batches_changes_nothing(void **state) {
    (void)state;
    enum { FILES = 70000 };
    floe_backend *backend;
    assert_ok(floe_backend_open_memory(&backend, &test_error));
    floe_store *store = open_store(backend, (store_setup){0});
    floe_txn *txn = begin_txn(store);
    floe_buf text = {0};
    floe_buf_text(&text, "path,k\nz,x\n");
    for (int i = 0; i < FILES; i++) {
        char path[16];
        snprintf(path, sizeof path, "%d", i);
        put_text(txn, path, path);
        floe_buf_printf(&text, "%s,x\n", path);
    }
    commit_txn(txn);
    floe_labels *labels;
    assert_ok(read_text(floe_buf_string(&text), &labels));

    txn = begin_txn(store);
    assert_fails(floe_txn_annotate_from(txn, labels, 0, &test_error), FLOE_NOT_FOUND,
                 "line 2 of the input names 'z'");
    put_text(txn, "z", "new");
    assert_int_equal(commit_txn(txn).replaced, 0);
    floe_subset *before = labelled_files(store);
    txn = begin_txn(store);
    assert_ok(floe_txn_annotate_from(txn, labels, 0, &test_error));
    commit_txn(txn);
    floe_subset *after = labelled_files(store);
    assert_int_equal(floe_subset_count(after), FILES + 1);
    (assert_text)(store, "9999", "9999"); /* not the macro */

    floe_extraction *extraction;
    assert_ok(floe_extraction_new(store, &extraction, &test_error));
    assert_fails(floe_extraction_limit(extraction, before, &test_error), FLOE_INVALID, "version");
    floe_extraction_free(extraction);
    floe_subset_close(before);
    floe_subset_close(after);
    floe_labels_free(labels);
    floe_buf_release(&text);
    floe_store_close(store);
    floe_backend_close(backend);
}

enum { SCATTERED = 2000, UNCHANGED = 7 };

/* Relabels files that were put `stride` apart in the order of their paths, with memory for few rows. With a
 * `folder`, they are added again from there. */
static uint64_t bytes_read_to_relabel(int stride, const char *folder) {
    const floe_tuning tuning = {.listing.group_rows = 100, .sort_bytes = 16 << 10, .suffix_bytes = 1};
    floe_backend *backend;
    assert_ok(floe_backend_open_memory(&backend, &test_error));
    faulty *counting = faulty_new(backend);
    floe_store *store = open_store(counting->backend, (store_setup){.tuning = &tuning});
    floe_txn *txn = begin_txn(store);
    floe_buf text = {0}, old = {0};
    uint64_t seed = 1;
    floe_buf_text(&text, "path,k\n");
    for (int i = 0; i < SCATTERED; i++) {
        char path[16];
        snprintf(path, sizeof path, "%04d", i * stride % SCATTERED);
        /* Noise, so that the row groups do not all come with the footer. */
        floe_buf_set(&old, floe_view_of(i < UNCHANGED ? "{\"k\":\"x\",\"old\":\"" : "{\"old\":\""), NULL);
        while (old.len < 400) floe_buf_printf(&old, "%" PRIx64, test_below(&seed, UINT32_MAX));
        floe_buf_text(&old, "\"}");
        floe_put_options options = {sizeof options, &(int64_t){TREE_TIME}, S_IFREG | 0644,
                                    .attributes = floe_buf_string(&old)};
        assert_ok(floe_txn_put(txn, path, floe_view_of(path), &options, &test_error));
        floe_buf_printf(&text, "%s,x\n", path);
    }
    commit_txn(txn);
    floe_labels *labels;
    assert_ok(read_text(floe_buf_string(&text), &labels));
    txn = begin_txn(store);
    faulty_reset(counting, 0, FAIL_ONCE);
    floe_add_options options = {.size = sizeof options, .labels = labels};
    assert_ok(folder ? floe_txn_add(txn, &folder, 1, &options, &test_error)
                     : floe_txn_annotate_from(txn, labels, 0, &test_error));
    uint64_t bytes = faulty_bytes(counting, CALL_READ, "data/");
    floe_commit_result result = commit_txn(txn);
    assert_int_equal(result.replaced, SCATTERED - UNCHANGED);
    assert_int_equal(result.skipped, folder ? UNCHANGED : 0);
    floe_labels_free(labels);
    floe_buf_release(&text);
    floe_buf_release(&old);
    floe_store_close(store);
    faulty_free(counting);
    floe_backend_close(backend);
    return bytes;
}

static void scattered_rows_are_not_read_again_for_each_batch(void **state) {
    (void)state;
    uint64_t in_order = bytes_read_to_relabel(1, NULL);
    assert_in_range(bytes_read_to_relabel(1237, NULL), 1, in_order * 3 / 2);
    char *folder = test_folder_new(), path[16];
    for (int i = 0; i < SCATTERED; i++) {
        snprintf(path, sizeof path, "%04d", i);
        tree_put(folder, path, floe_view_of(path), S_IFREG | 0644, TREE_TIME);
    }
    assert_in_range(bytes_read_to_relabel(1237, folder), 1, in_order * 3 / 2);
    tree_remove(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_rows_in_any_order),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(a_missing_file_after_many_batches_changes_nothing),
        cmocka_unit_test(scattered_rows_are_not_read_again_for_each_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
