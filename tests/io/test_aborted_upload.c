/* An upload that another process aborts. It is not for a faulty link, where a lost reply opens a second. */
#include "io/backend.h"
#include "support/check.h"
#include "support/places.h"

#include <unistd.h>

static floe_status remove_later(void *id, const floe_remnant *remnant, floe_error *err) {
    floe_buf_printf(id, "%s%c%s", remnant->name, 0, remnant->id);
    return floe_buf_status(id, err);
}

static void the_writer_learns_that_its_upload_was_aborted(void **state) {
    (void)state;
    if (current_place == PLACE_MEMORY) return; /* its uploads leave nothing behind */
    place here = place_new(current_place);
    enum { SEVERAL_PARTS = 40 << 20 };
    uint8_t *bytes = calloc(1, SEVERAL_PARTS);
    floe_upload *upload;
    floe_buf found = {0};
    require(bytes);
    assert_ok(floe_backend_create(here.backend, "data/a", 0, &upload, &test_error));
    assert_ok(floe_upload_write(upload, floe_view_at(bytes, here.kind == PLACE_S3 ? SEVERAL_PARTS : 1),
                                &test_error));
    /* On S3 the upload is opened in the background. */
    for (int tries = 0; !found.len; tries++) {
        require(tries < 3000);
        if (tries) usleep(20000);
        assert_ok(floe_backend_list_remnants(here.backend, FLOE_REMNANT_PARTIAL_UPLOAD, remove_later, &found,
                                             &test_error));
    }
    const char *name = floe_buf_string(&found), *id = name + strlen(name) + 1;
    for (int again = 0; again < 2; again++)
        assert_ok(floe_backend_remove_remnants(here.backend, FLOE_REMNANT_PARTIAL_UPLOAD, &name, &id, 1,
                                               &test_error));
    assert_fails(floe_upload_finish(upload, &test_error), FLOE_CONFLICT, "was aborted");
    floe_upload_free(upload);
    char *names = place_names(here.backend, "");
    assert_string_equal(names, "");
    free(names);
    floe_buf_release(&found);
    free(bytes);
    place_free(&here);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_writer_learns_that_its_upload_was_aborted)};
    return run_in_each_place(tests);
}
