/* floe_txn_add with sources on the server that FLOEBERG_TEST_S3 names. Run by test_import_s3.py. */
#include "support/trees.h"
#include "table/store_private.h"
#include "util/text.h"

#include <stdio.h>

static const floe_add_options plain, mirror = {.flags = FLOE_ADD_MIRROR};

static void put(place *p, const char *name, floe_view content) {
    assert_ok(floe_backend_put(p->backend, name, 0, content, &test_error));
}

static void put_each(place *p, const char *const *names) {
    for (; *names; names++) put(p, *names, floe_view_of(*names));
}

static floe_status add(tree_rig *r, place *p, const char *key, floe_add_options options) {
    char *url = floe_format("%s/%s", floe_backend_location(p->backend), key);
    floe_status s = tree_rig_add(r, STRINGS(url), options);
    free(url);
    return s;
}

static void assert_content(floe_store *store, const char *path, floe_view wanted) {
    uint8_t *data;
    size_t length;
    assert_ok(floe_store_read(store, path, &data, &length, &test_error));
    assert_view_equal(floe_view_at(data, length), wanted);
    floe_free(data);
}

static void a_prefix_gives_its_objects(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(PLACE_MEMORY, NULL);
    place p = place_new(PLACE_S3);
    put_each(&p, STRINGS("p+q r%/a+b", "p+q r%/a b", "p+q r%/a%2Bb", "p+q r%/a#b?c", "p+q r%2/other"));
    put(&p, "p+q r%/d/empty", floe_view_of(""));
    floe_buf big = {0};
    uint64_t seed = 1;
    test_fill(&seed, floe_buf_extend(&big, 17 << 20), 17 << 20);
    put(&p, "p+q r%/d/big", floe_buf_view(&big));

    floe_io_stats before = floe_store_io_stats(r->store), own = floe_backend_io_stats(r->faulty->backend);
    assert_ok(add(r, &p, "p+q r%/", plain));
    uint64_t requests = floe_store_io_stats(r->store).requests - before.requests -
                        (floe_backend_io_stats(r->faulty->backend).requests - own.requests);
    assert_int_equal(requests, 1 + 4 + 3); /* the listing, the small objects, the pieces of the big one */
    require(floe_store_io_stats(r->store).bytes_read - before.bytes_read > big.len);
    assert_text(store_text(r->store, false), "a b a#b?c a%2Bb a+b d/big d/empty ");
    assert_content(r->store, "a#b?c", floe_view_of("p+q r%/a#b?c"));
    assert_content(r->store, "d/big", floe_buf_view(&big));

    assert_ok(add(r, &p, "p+q r%", mirror));
    require(r->result.skipped == 6 && !r->result.version);
    assert_ok(add(r, &p, "p+q r%/a+b", plain));
    require(r->result.skipped == 1 && !r->result.version);
    assert_ok(add(r, &p, "p+q r%/a b", (floe_add_options){.prefix = "one"}));
    assert_content(r->store, "one/a b", floe_view_of("p+q r%/a b"));
    assert_fails(add(r, &p, "p+q", mirror), FLOE_NOT_FOUND, "/p+q': there is no such object or prefix");
    floe_buf_release(&big);
    place_free(&p);
    tree_rig_free(r);
}

static void disks_and_buckets_mix(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(PLACE_MEMORY, NULL);
    place p = place_new(PLACE_S3);
    const char *const *sources = STRINGS("", floe_backend_location(p.backend));
    put_each(&p, STRINGS("b", "d"));
    tree_files(r->tree, STRINGS("a", "c"));
    assert_ok(tree_rig_add(r, sources, plain));
    for (const char *const *path = STRINGS("a", "b", "c", "d"); *path; path++)
        assert_content(r->store, *path, floe_view_of(*path));
    put_each(&p, STRINGS("c"));
    assert_fails(tree_rig_add(r, sources, plain), FLOE_INVALID, "/c' and 's3://");
    place_free(&p);
    tree_rig_free(r);
}

static void overwrite_object(tree_rig *r) {
    r->on_progress = NULL;
    put(r->context, "a", floe_view_of("A"));
}

static void remove_object(tree_rig *r) {
    r->on_progress = NULL;
    assert_ok(floe_backend_remove(((place *)r->context)->backend, STRINGS("a"), 1, &test_error));
}

static void an_object_that_changes_meanwhile_is_an_error(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(PLACE_MEMORY, NULL);
    place p = place_new(PLACE_S3);
    put_each(&p, STRINGS("a", "b", "c"));
    r->context = &p;
    r->on_progress = overwrite_object;
    assert_fails(add(r, &p, "", plain), FLOE_CONFLICT, "/a' changed");
    r->on_progress = remove_object;
    assert_fails(add(r, &p, "", plain), FLOE_CONFLICT, "/a' vanished");
    place_free(&p);
    tree_rig_free(r);
}

static void the_store_is_no_source(void **state) {
    (void)state;
    tree_rig *r = tree_rig_new(PLACE_MEMORY, NULL);
    place p = place_new(PLACE_S3);
    put_each(&p, STRINGS("a", "store2/b"));
    char *url = floe_format("%s/store", floe_backend_location(p.backend));
    floe_store_options options = r->store->options;
    options.author = NULL;
    floe_store_close(r->store);
    options.backend = NULL;
    assert_ok(floe_store_open(url, &options, &r->store, &test_error));
    assert_ok(add(r, &p, "", plain));
    assert_text(store_text(r->store, false), "a store2/b ");
    require(strstr(floe_buf_string(&r->warnings), "/store': it is the store itself"));
    assert_fails(add(r, &p, "store", plain), FLOE_INVALID, "is the store itself");
    free(url);
    place_free(&p);
    tree_rig_free(r);
}

/* Prints the paths that `source` gives without the folder "out". */
static int print_import(const char *source) {
    tree_rig *r = tree_rig_new(PLACE_MEMORY, NULL);
    floe_add_options options = {.exclude = STRINGS("out"), .exclude_count = 1};
    floe_status s = tree_rig_add(r, STRINGS(source), options);
    if (s) fprintf(stderr, "%s\n", test_error.message);
    char *paths = store_text(r->store, false);
    puts(paths);
    free(paths);
    tree_rig_free(r);
    return s != FLOE_OK;
}

int main(int argc, char **argv) {
    if (argc > 1) return print_import(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prefix_gives_its_objects),
        cmocka_unit_test(disks_and_buckets_mix),
        cmocka_unit_test(an_object_that_changes_meanwhile_is_an_error),
        cmocka_unit_test(the_store_is_no_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
