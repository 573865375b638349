/* A repair that meets any one fault, and is run again, ends as one that met none. */
#include "io/backend.h"
#include "pack/listing.h"
#include "pack/pack.h"
#include "support/allocations.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"

#include <floeberg/maintenance.h>
#include <stdio.h>

static char files_afterwards[64];

static floe_status copy_object(void *context, const floe_object *object, floe_error *err) {
    floe_backend **backends = context;
    floe_buf bytes = {0};
    floe_status s = floe_backend_get(backends[0], object->name, 0, 1 << 20, &bytes, err);
    if (!s) s = floe_backend_put(backends[1], object->name, 0, floe_buf_view(&bytes), err);
    floe_buf_release(&bytes);
    return s;
}

static floe_backend *copy_of(floe_backend *original) {
    floe_backend *backends[2] = {original};
    assert_ok(floe_backend_open_memory(&backends[1], &test_error));
    assert_ok(floe_backend_list(original, NULL, copy_object, backends, &test_error));
    return backends[1];
}

static floe_status remove_object(void *backend, const floe_object *object, floe_error *err) {
    return floe_backend_remove(backend, &object->name, 1, err);
}

static void remove_all(floe_backend *backend, const char *prefix) {
    floe_backend *copy = copy_of(backend);
    floe_list_options options = {.size = sizeof options, .prefix = prefix};
    assert_ok(floe_backend_list(copy, &options, remove_object, backend, &test_error));
    floe_backend_close(copy);
}

/* The content of "lost" is damaged, the listing of the last commit is lost with the index, and that
 * commit's metadata file is missing. */
static floe_backend *damaged_store(void) {
    floe_backend *backend;
    floe_entry lost, nameless;
    floe_buf pack = {0};
    char name[FLOE_PACK_NAME_SIZE];
    assert_ok(floe_backend_open_memory(&backend, &test_error));
    floe_store *store = open_store(backend, (store_setup){0});
    commit_paths(store, (const char *[]){"kept", "lost", "replaced", NULL});
    commit_paths(store, (const char *[]){"replaced", NULL});
    assert_ok(floe_store_stat(store, "lost", &lost, &test_error));
    assert_ok(floe_store_stat(store, "replaced", &nameless, &test_error));
    floe_store_close(store);
    assert_ok(
        floe_backend_get(backend, floe_pack_name(lost.pack, false, name), 0, 1 << 20, &pack, &test_error));
    pack.data[lost.offset] ^= 1;
    assert_ok(floe_backend_put(backend, name, 0, floe_buf_view(&pack), &test_error));
    remove_all(backend, floe_listing_name(nameless.listing, name));
    remove_all(backend, "_index/");
    remove_all(backend, "metadata/v3.metadata.json");
    snprintf(files_afterwards, sizeof files_afterwards, "kept lost+found/%016" PRIx64 "-0 ", nameless.pack);
    floe_buf_release(&pack);
    return backend;
}

static void note_loss(void *told, floe_finding_kind kind, const char *name, const char *message) {
    (void)message;
    if (kind != FLOE_FINDING_LOST || !name) return;
    assert_string_equal(name, "lost");
    *(bool *)told = true;
}

static floe_status repair(floe_backend *backend, bool *told) {
    floe_store_options store_options = {.size = sizeof store_options, .backend = backend, .cache_dir = "off"};
    floe_repair_options options = {.size = sizeof options, .found = note_loss, .context = told};
    return floe_repair("", &store_options, &options, NULL, &test_error);
}

static void assert_repaired(floe_backend *backend) {
    floe_buf warnings = {0};
    floe_store *store = open_store(backend, (store_setup){.warnings = &warnings});
    assert_ok(floe_store_verify(store, NULL, NULL, &test_error));
    assert_listing(store, "", FLOE_LISTING_RECURSIVE, files_afterwards);
    require(!warnings.len);
    floe_store_close(store);
}

static void any_call_may_fail(void **state) {
    (void)state;
    static const fault_kind faults[] = {FAIL_FOR_GOOD, FAIL_LOST_REPLY, FAIL_FLIP};
    floe_backend *original = damaged_store();
    for (size_t i = 0; i < FLOE_COUNT(faults); i++) {
        size_t nth = 1;
        for (bool reached = true; reached; nth++) {
            floe_backend *backend = copy_of(original);
            faulty *f = faulty_new(backend);
            bool told = false;
            faulty_reset(f, nth, faults[i]);
            floe_status s = repair(f->backend, &told);
            reached = f->calls >= nth;
            require(reached || !s);
            faulty_free(f);
            assert_ok(repair(backend, &told));
            require(told || s == FLOE_UNKNOWN_OUTCOME);
            assert_repaired(backend);
            floe_backend_close(backend);
        }
        require(nth > 50);
    }
    floe_backend_close(original);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    floe_backend *original = damaged_store();
    for (uint64_t nth = 1, finished = false; !finished; nth += 1 + nth / 60) {
        floe_backend *backend = copy_of(original);
        bool told = false;
        test_fail_allocation(nth);
        floe_status s = repair(backend, &told);
        finished = test_fail_allocation(0);
        require(!s || !finished);
        assert_ok(repair(backend, &told));
        assert_repaired(backend);
        floe_backend_close(backend);
    }
    floe_backend_close(original);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_call_may_fail),
                                       cmocka_unit_test(any_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
