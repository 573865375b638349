/* Who owns what in an Arrow stream, with each allocation failing in turn. Python's tests check the values. */
#include "support/allocations.h"
#include "support/check.h"
#include "support/stores.h"

#include <errno.h>
#include <floeberg/arrow.h>

/* Keeps the content column of the only batch, and releases all else. */
static int take_content(floe_subset *subset, struct ArrowArray *content) {
    const char *names[] = {"attributes", "content", "size"};
    struct ArrowArrayStream stream;
    struct ArrowSchema schema = {0};
    struct ArrowArray batch = {0}, end;
    if (floe_subset_to_arrow(subset, &(floe_arrow_options){sizeof(floe_arrow_options), names, 3, NULL},
                             &stream, &test_error))
        return ENOMEM;
    int code = stream.get_schema(&stream, &schema);
    if (!code) code = stream.get_next(&stream, &batch);
    if (code) assert_string_equal(stream.get_last_error(&stream), "out of memory");
    assert_int_equal(stream.get_next(&stream, &end), code);
    require(!end.release);
    stream.release(&stream);
    if (!code) {
        require(batch.length == 3 && batch.n_children == 3 && batch.children[0]->null_count == 3);
        assert_string_equal(schema.children[1]->name, "content");
        *content = *batch.children[1];
        batch.children[1]->release = NULL;
        batch.release(&batch);
    }
    if (schema.release) schema.release(&schema);
    require(!stream.release && !schema.release && !batch.release);
    return code;
}

static void test_a_column_outlives_its_batch_and_its_store(void **state) {
    (void)state;
    floe_backend *memory;
    assert_ok(floe_backend_open_memory(&memory, &test_error));
    floe_store *store = open_store(memory, (store_setup){0});
    floe_txn *txn = begin_txn(store);
    put_text(txn, "a", "one");
    put_text(txn, "b", "");
    put_text(txn, "c", "three");
    commit_txn(txn);
    floe_subset *subset;
    assert_ok(floe_subset_open(store, &subset, &test_error));

    struct ArrowArray content = {0};
    for (uint64_t nth = 1, fired = true; fired; nth++) {
        if (content.release) content.release(&content);
        test_fail_allocation(nth);
        int code = take_content(subset, &content);
        fired = !test_fail_allocation(0);
        require(fired ? !code || code == ENOMEM : !code && nth > 10);
    }
    floe_subset_close(subset);
    floe_store_close(store);
    floe_backend_close(memory);
    require(content.release);
    assert_memory_equal(content.buffers[1], ((int64_t[]){0, 3, 3, 8}), 4 * sizeof(int64_t));
    assert_memory_equal(content.buffers[2], "onethree", 8);
    content.release(&content);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_column_outlives_its_batch_and_its_store)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
