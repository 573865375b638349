/* Times as people, programs and servers write them. */
#include "support/check.h"
#include "util/iso_time.h"

#define BILLENNIUM_US INT64_C(1000000000000000) /* 2001-09-09T01:46:40Z */

static void test_spellings_of_a_time(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int64_t after_ms;
    } cases[] = {{"2001-09-09T01:46:40Z", 0},
                 {"2001-09-09t01:46:40z", 0},
                 {"2001-09-09 01:46:40", 0},
                 {"2001-09-09 01:46:40 UTC", 0},
                 {"20010909T014640Z", 0},
                 {"2001-09-09 07:16:40 +0530", 0},
                 {"2001-09-09T03:46:40+02", 0},
                 {"2001-09-09T03:46:40.250000001+02:00", 250},
                 {"2001-09-08 23:46:40,25-0200", 250},
                 {"2001-09-09T01:47", 20000},
                 {"2001-09-09T02Z", 800000},
                 {"2001-09-09", -6400000}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        int64_t us;
        if (!floe_time_parse(floe_view_of(cases[i].text), &us) ||
            us != BILLENNIUM_US + cases[i].after_ms * 1000)
            test_fail("%s is misread", cases[i].text);
    }
    assert_string_equal(floe_time_text(BILLENNIUM_US / 1000 + 7), "2001-09-09T01:46:40.007Z");
    assert_string_equal(floe_time_text(-1), "1969-12-31T23:59:59.999Z");
}

static void test_what_is_no_time(void **state) {
    (void)state;
    static const char *const texts[] = {"",
                                        "2001",
                                        "2001-09",
                                        "20010909",
                                        "2001-0909",
                                        "2001-13-09",
                                        "2001-00-09",
                                        "2001-02-29",
                                        "2001-09-00",
                                        "2001-09-09T",
                                        "2001-09-09T24:00",
                                        "2001-09-09T01:60",
                                        "2001-09-09T01:46:",
                                        "2001-09-09T01:46:40.",
                                        "2001-09-09T01:46:40Zx",
                                        "2001-09-09T01:46:40+2",
                                        "2001-09-09T01:46 PM",
                                        "2001-09-09-final",
                                        "09/09/2001"};
    int64_t us;
    for (size_t i = 0; i < FLOE_COUNT(texts); i++)
        if (floe_time_parse(floe_view_of(texts[i]), &us)) test_fail("%s is taken for a time", texts[i]);
    require(floe_time_parse(floe_view_of("2000-02-29"), &us));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_spellings_of_a_time),
                                       cmocka_unit_test(test_what_is_no_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
