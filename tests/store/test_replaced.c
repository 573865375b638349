/* A store on a disk that is made anew while a commit writes its objects. */
#include "io/backend.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"
#include "support/stores.h"

typedef struct {
    floe_backend *backend;
    size_t copied; /* metadata files of the new store */
} replacement;

static void replace_store(void *context, const faulty_call *call) {
    replacement *r = context;
    if (r->copied || call->kind != CALL_CREATE || !strstr(call->name, "/snap-")) return;
    static const char *const metadata[] = {"metadata/v1.metadata.json", "metadata/v2.metadata.json",
                                           "metadata/version-hint.text"};
    floe_backend *backend = r->backend;
    assert_ok(floe_backend_remove(backend, metadata, FLOE_COUNT(metadata), &test_error));
    place other = place_new(PLACE_MEMORY);
    floe_store *fresh = open_store(other.backend, (store_setup){0});
    commit_paths(fresh, (const char *[]){"theirs", NULL});
    floe_store_close(fresh);
    for (; r->copied < FLOE_COUNT(metadata); r->copied++) {
        floe_buf text = {0};
        assert_ok(floe_backend_get(other.backend, metadata[r->copied], 0, 1 << 20, &text, &test_error));
        assert_ok(floe_backend_put(backend, metadata[r->copied], 0, floe_buf_view(&text), &test_error));
        floe_buf_release(&text);
    }
    place_free(&other);
}

static void the_proof_comes_after_the_last_upload(void **state) {
    (void)state;
    place here = place_new(PLACE_LOCAL);
    faulty *f = faulty_new(here.backend);
    replacement r = {here.backend, 0};
    floe_store *store = open_store(f->backend, (store_setup){.tuning = &(floe_tuning){.no_threads = true}});
    commit_paths(store, (const char *[]){"a", NULL});
    floe_txn *txn = begin_txn(store);
    put_text(txn, "b", "b");
    f->before = replace_store;
    f->context = &r;
    assert_fails(floe_txn_commit(txn, NULL, &test_error), FLOE_CONFLICT, "replaced by another");
    assert_int_equal(count_objects(here.backend, "metadata/v", ".json"), 2);
    floe_txn_free(txn);
    floe_store_close(store);
    faulty_free(f);
    place_free(&here);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_proof_comes_after_the_last_upload)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
