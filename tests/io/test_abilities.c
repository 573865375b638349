/* What backends state about their storage, and what wrappers make of it. */
#include "io/backend.h"
#include "io/schemes/url.h"
#include "support/check.h"
#include "support/faulty.h"

#include <floeberg/hot_tier.h>

static void expect_abilities(const floe_backend *backend, floe_abilities expected) {
    floe_abilities stated = floe_backend_abilities(backend);
    assert_memory_equal(&stated, &expected, sizeof stated);
}

/* Opening sends no request and makes no folder. The faulty backend is opened as a user's own is. */
static void wrappers_have_the_abilities_of_what_they_wrap(void **state) {
    (void)state;
    static const struct {
        const char *url;
        floe_abilities abilities;
    } rows[] = {{"s3://bucket/prefix", {.remote = true, .wants_hot_tier = true, .hides_absence = true}},
                {"file:///no/such/folder", {.folder = true}},
                {NULL, {.remote = true, .hides_absence = true}}};
    require(!clearenv());
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        floe_backend *backend, *tier, *alias;
        assert_ok(rows[i].url ? floe_backend_open_url(rows[i].url, NULL, &backend, &test_error)
                              : floe_backend_open_memory(&backend, &test_error));
        assert_ok(floe_backend_open_hot_tier(backend, "key", 0, NULL, &tier, &test_error));
        assert_ok(floe_backend_open_version(tier, "id", &alias, &test_error));
        faulty *own = faulty_new(backend);
        expect_abilities(backend, rows[i].abilities);
        expect_abilities(tier, rows[i].abilities);
        expect_abilities(alias, rows[i].abilities);
        expect_abilities(own->backend, rows[i].abilities);
        assert_int_equal(floe_url_is_bucket(rows[i].url), i == 0);
        require(i || floe_view_equal(floe_url_bucket(rows[i].url), floe_view_of("s3://bucket")));
        faulty_free(own);
        floe_backend_close(alias);
        floe_backend_close(tier);
        floe_backend_close(backend);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(wrappers_have_the_abilities_of_what_they_wrap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
