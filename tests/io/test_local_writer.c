/* Long objects on a local disk, whose blocks another thread writes. */
#include "io/backend.h"
#include "support/check.h"
#include "support/places.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

enum { BLOCK = 2 << 20, LENGTH = 6 * BLOCK + 12345 };
static uint8_t content[LENGTH];

static floe_status write_in_pieces(floe_upload *upload, size_t length, size_t longest, uint64_t seed) {
    for (size_t at = 0, piece; at < length; at += piece) {
        piece = (size_t)floe_min(test_below(&seed, longest), length - at);
        FLOE_TRY(floe_upload_write(upload, floe_view_at(content + at, piece), &test_error));
    }
    return FLOE_OK;
}

static void pieces_of_any_length_stay_in_order(void **state) {
    (void)state;
    static const size_t longest[] = {5000, BLOCK, LENGTH / 2},
                        lengths[] = {BLOCK, LENGTH / BLOCK * BLOCK, LENGTH};
    place here = place_new(PLACE_LOCAL);
    for (size_t round = 0; round < 9; round++) {
        floe_upload *upload;
        floe_read read = {.name = "a", .kind = FLOE_READ_WHOLE, .length = LENGTH};
        assert_ok(floe_backend_create(here.backend, "a", 0, &upload, &test_error));
        assert_ok(write_in_pieces(upload, lengths[round / 3], longest[round % 3], round));
        assert_ok(floe_upload_finish(upload, &test_error));
        floe_upload_free(upload);
        assert_ok(floe_backend_read(here.backend, &read, &test_error));
        require(
            floe_view_equal(floe_view_at(read.data, read.length), floe_view_at(content, lengths[round / 3])));
        free(read.data);
    }
    place_free(&here);
}

static void expect_nothing_left(const place *here) {
    char *names = place_names(here->backend, "");
    assert_string_equal(names, "");
    free(names);
}

static void a_failure_of_any_block_is_reported_and_leaves_no_object(void **state) {
    (void)state;
    struct rlimit usual;
    place here = place_new(PLACE_LOCAL);
    require(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && !getrlimit(RLIMIT_FSIZE, &usual));
    for (size_t start = BLOCK; start < LENGTH; start += BLOCK) {
        floe_upload *upload;
        char text[64];
        snprintf(text, sizeof text, "cannot write byte %zu of", start);
        assert_ok(floe_backend_create(here.backend, "a", 0, &upload, &test_error));
        require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){start + 100, usual.rlim_max}));
        /* Some end with that very block, so that only finishing can notice. */
        size_t length = (size_t)floe_min(start + BLOCK * (start / BLOCK % 3 + 1), LENGTH);
        floe_status s = write_in_pieces(upload, length, 100000, start);
        if (!s) s = floe_upload_finish(upload, &test_error);
        floe_upload_free(upload);
        require(!setrlimit(RLIMIT_FSIZE, &usual));
        assert_fails(s, FLOE_IO, text);
        expect_nothing_left(&here);
    }
    place_free(&here);
}

static void an_upload_may_be_dropped_while_a_block_is_written(void **state) {
    (void)state;
    place here = place_new(PLACE_LOCAL);
    floe_upload *upload;
    assert_ok(floe_backend_create(here.backend, "a", 0, &upload, &test_error));
    assert_ok(write_in_pieces(upload, (size_t)3 * BLOCK, 100000, 1));
    floe_upload_free(upload);
    expect_nothing_left(&here);
    place_free(&here);
}

int main(void) {
    test_fill(&(uint64_t){1}, content, LENGTH);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_of_any_length_stay_in_order),
        cmocka_unit_test(a_failure_of_any_block_is_reported_and_leaves_no_object),
        cmocka_unit_test(an_upload_may_be_dropped_while_a_block_is_written)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
