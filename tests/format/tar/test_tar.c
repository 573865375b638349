/* The tar header of a file that is too big for a test to write. */
#include "format/tar/tar.h"
#include "support/check.h"

static void a_size_past_the_octal_field_goes_into_a_pax_record(void **state) {
    (void)state;
    floe_buf out = {0};
    floe_tar_member member = {.path = floe_view_of("a"), .size = (UINT64_C(8) << 30) - 1, .mode = 0644};
    floe_tar_header(&out, &member);
    assert_int_equal(out.len, 512);
    assert_string_equal((char *)out.data + 124, "77777777777");

    floe_buf_clear(&out);
    member.size++;
    floe_tar_header(&out, &member);
    assert_int_equal(out.len, 3 * 512);
    assert_int_equal(out.data[156], 'x');
    assert_string_equal((char *)out.data + 512, "19 size=8589934592\n");
    floe_buf_release(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_size_past_the_octal_field_goes_into_a_pax_record)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
