/* Which outcomes of a read call for a second one. */
#include "io/reread.h"
#include "support/check.h"
#include "util/bytes.h"

static void only_damage_is_read_again_and_only_once(void **state) {
    static const struct {
        floe_status outcome;
        unsigned flags, reads, last_flags;
    } cases[] = {{FLOE_OK, 0, 1, 0},
                 {FLOE_NOT_FOUND, 0, 1, 0},
                 {FLOE_IO, 0, 1, 0},
                 {FLOE_CORRUPT, 0, 2, FLOE_READ_COLD},
                 {FLOE_CORRUPT, FLOE_READ_METADATA, 2, FLOE_READ_METADATA | FLOE_READ_COLD},
                 {FLOE_CORRUPT, FLOE_READ_COLD, 1, FLOE_READ_COLD}};
    (void)state;
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        unsigned flags = cases[i].flags, reads = 1;
        while (floe_should_reread(cases[i].outcome, &flags)) reads++;
        assert_int_equal(reads, cases[i].reads);
        assert_int_equal(flags, cases[i].last_flags);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_damage_is_read_again_and_only_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
