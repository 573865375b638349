/* Empty backends for tests. */
#include "support/places.h"

#include "support/check.h"
#include "util/env.h"
#include "util/text.h"

place_kind current_place;

place place_new(place_kind kind) {
    place p = {.kind = kind};
    if (kind == PLACE_MEMORY) {
        assert_ok(floe_backend_open_memory(&p.backend, &test_error));
    } else if (kind == PLACE_LOCAL) {
        p.folder = test_folder_new();
        assert_ok(floe_backend_open_local(p.folder, &p.backend, &test_error));
    } else {
        char *url = floe_format("%s/%016" PRIx64, getenv("FLOEBERG_TEST_S3"), floe_random(NULL));
        assert_ok(floe_backend_open_s3(url, NULL, &p.backend, &test_error));
        free(url);
    }
    return p;
}

void place_free(place *p) {
    floe_backend_close(p->backend);
    if (p->folder) test_folder_remove(p->folder);
}

int run_in_places(const struct CMUnitTest *tests, size_t count) {
    static const char *const names[] = {"memory", "local", "s3"};
    bool s3 = getenv("FLOEBERG_TEST_S3") != NULL;
    int failed = 0;
    for (int kind = s3 ? PLACE_S3 : PLACE_MEMORY; kind <= (s3 ? PLACE_S3 : PLACE_LOCAL); kind++) {
        current_place = (place_kind)kind;
        failed += _cmocka_run_group_tests(names[kind], tests, count, NULL, NULL);
    }
    return failed != 0;
}

static floe_status note_name(void *context, const floe_object *object, floe_error *err) {
    floe_buf_printf(context, "%s ", object->name);
    return floe_buf_status(context, err);
}

char *place_names(floe_backend *backend, const char *prefix) {
    floe_buf names = {0};
    floe_list_options options = {.size = sizeof options, .prefix = prefix};
    assert_ok(floe_backend_list(backend, &options, note_name, &names, &test_error));
    floe_buf_byte(&names, 0);
    return (char *)names.data;
}
