/* Floating-point numbers as text, against the C library. */
#include "support/check.h"
#include "util/real.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static floe_buf text;

static const char *spelled(double value, bool single) {
    floe_buf_clear(&text);
    floe_buf_real(&text, value, single);
    return floe_buf_string(&text);
}

static double by_library(const char *digits, bool single) {
    return single ? (double)strtof(digits, NULL) : strtod(digits, NULL);
}

static void test_the_layout_is_pythons(void **state) {
    static const char *const doubles[] = {"0.0",     "-0.0",
                                          "1.0",     "0.1",
                                          "-12.5",   "100.0",
                                          "0.0001",  "1e-05",
                                          "1e+16",   "1000000000000000.0",
                                          "1e+23",   "0.30000000000000004",
                                          "5e-324",  "1.7976931348623157e+308",
                                          "1.5e-100"};
    static const char *const floats[] = {"0.1",   "16777216.0", "3.4028235e+38",
                                         "1e-45", "0.33333334", "30000000000.0"};
    (void)state;
    for (size_t i = 0; i < FLOE_COUNT(doubles); i++)
        assert_string_equal(spelled(by_library(doubles[i], false), false), doubles[i]);
    for (size_t i = 0; i < FLOE_COUNT(floats); i++)
        assert_string_equal(spelled(by_library(floats[i], true), true), floats[i]);
    floe_buf_release(&text);
}

static void test_only_numbers_parse(void **state) {
    static const char *const bad[] = {"", "-", ".", "1e", "1e+", "1..2", "0x10", "1 ", "nan", "1e999", "1,5"};
    static const char *const good[] = {".5",
                                       "5.",
                                       "+1E2",
                                       "007",
                                       "1e-999",
                                       "9007199254740993",
                                       "0e99999999999999999999",
                                       "9007199254740993.00000000000000000000001",
                                       "1.00000005960464477539062500001",
                                       "8.000000476837159", /* as a double, halfway between two floats */
                                       "0.000000000000000000000000000123"};
    double value;
    (void)state;
    for (size_t i = 0; i < FLOE_COUNT(bad); i++)
        require(!floe_real_parse(floe_view_of(bad[i]), false, &value));
    require(!floe_real_parse(floe_view_of("1e39"), true, &value));
    for (size_t i = 0; i < 2 * FLOE_COUNT(good); i++)
        require(floe_real_parse(floe_view_of(good[i / 2]), i % 2, &value) &&
                value == by_library(good[i / 2], i % 2));
}

static int digits_of(const char *number) {
    int count = 0, zeros = 0;
    for (; *number && *number != 'e'; number++) {
        if (*number == '0') zeros += count > 0;
        if (*number <= '0') continue;
        count += zeros + 1;
        zeros = 0;
    }
    return count;
}

static void test_any_number_comes_back_from_its_shortest_form(void **state) {
    uint64_t bits = 1;
    (void)state;
    for (int i = 0; i < 60000; i++) {
        bool single = i % 2;
        float narrow;
        double value, parsed;
        char shorter[40];
        bits = bits * 6364136223846793005u + 1442695040888963407u;
        uint32_t half = (uint32_t)(bits >> 32);
        memcpy(&narrow, &half, sizeof narrow);
        memcpy(&value, &bits, sizeof value);
        if (i % 3 == 0) value = narrow = (float)(half % 100000) / 1000;
        if (i % 3 == 1) value = (double)narrow / 3;
        if (i % 5 == 0) value = narrow = ldexpf((float)(half >> 8), (int)(half % 80) - 70);
        if (i % 7 == 0) value = (double)(bits >> (14 + half % 40)) / 1e7, narrow = (float)value;
        if (single) value = narrow;
        if (!isfinite(value)) continue;
        const char *own = spelled(value, single);
        require(by_library(own, single) == value);
        require(floe_real_parse(floe_view_of(own), single, &parsed) && parsed == value);
        if (digits_of(own) < 2) continue;
        snprintf(shorter, sizeof shorter, "%.*e", digits_of(own) - 1, value);
        require(by_library(shorter, single) != value || by_library(shorter, false) == by_library(own, false));
        snprintf(shorter, sizeof shorter, "%.*e", digits_of(own) - 2, value);
        require(by_library(shorter, single) != value);
    }
    floe_buf_release(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_layout_is_pythons),
                                       cmocka_unit_test(test_only_numbers_parse),
                                       cmocka_unit_test(test_any_number_comes_back_from_its_shortest_form)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
