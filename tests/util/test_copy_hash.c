/* Copying and hashing in one pass, against xxHash. */
#include "support/check.h"
#include "util/hash.h"

#include <stdlib.h>

static uint8_t bytes[(1 << 20) + 3];

static void check_copy(size_t start, size_t length, const void *next) {
    floe_view from = {bytes + start, length};
    uint8_t *copy = malloc(length + 1);
    assert_non_null(copy);
    copy[length] = 7;
    assert_int_equal(floe_copy_hash(copy, from, next), floe_hash(from));
    assert_memory_equal(copy, from.data, length);
    assert_int_equal(copy[length], 7);
    free(copy);
}

static void agrees_with_xxhash_at_every_length(void **state) {
    (void)state;
    uint64_t seed = 1;
    test_fill(&seed, bytes, sizeof bytes);
    for (size_t length = 0; length < 4200; length++)
        check_copy(length % 67, length, length % 2 ? bytes : NULL);
    check_copy(0, sizeof bytes, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_xxhash_at_every_length)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
