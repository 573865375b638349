/* CRC-32 against its check value and against zlib. */
#include "support/check.h"
#include "util/crc32.h"

#include <zlib.h>

static void gives_the_check_value(void **state) {
    (void)state;
    assert_int_equal(floe_crc32(floe_view_of("123456789")), 0xcbf43926);
}

static void agrees_with_zlib_at_every_length_and_alignment(void **state) {
    (void)state;
    static uint8_t bytes[100003];
    uint64_t seed = 1;
    test_fill(&seed, bytes, sizeof bytes);
    for (size_t start = 0; start < 17; start++)
        for (size_t length = 0; length < 400; length++)
            assert_int_equal(floe_crc32(floe_view_at(bytes + start, length)),
                             crc32_z(0, bytes + start, length));
    assert_int_equal(floe_crc32(floe_view_at(bytes, sizeof bytes)), crc32_z(0, bytes, sizeof bytes));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_check_value),
        cmocka_unit_test(agrees_with_zlib_at_every_length_and_alignment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
