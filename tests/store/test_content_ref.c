/* References to content: what lies between two, their order, and reading them without a suffix. */
#include "content/pack_window.h"
#include "support/check.h"

static floe_entry entry_at(uint64_t pack, uint64_t offset, const char *text) {
    return (floe_entry){
        .size = strlen(text), .checksum = floe_hash(floe_view_of(text)), .pack = pack, .offset = offset};
}

static void only_a_later_file_of_the_same_pack_has_a_gap(void **state) {
    (void)state;
    static const struct {
        uint64_t pack, offset, gap;
        bool sorts_later;
    } cases[] = {{7, 104, 0, true},         {7, 256, 152, true},        {7, 103, UINT64_MAX, true},
                 {7, 4, UINT64_MAX, false}, {256, 4, UINT64_MAX, true}, {6, 104, UINT64_MAX, false}};
    floe_entry first = entry_at(7, 100, "four");
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_entry second = entry_at(cases[i].pack, cases[i].offset, "x");
        uint8_t a[FLOE_CONTENT_ORDER_BYTES], b[FLOE_CONTENT_ORDER_BYTES];
        floe_content_order_key(&first, a);
        floe_content_order_key(&second, b);
        assert_int_equal(floe_content_gap(&first, &second), cases[i].gap);
        assert_int_equal(memcmp(a, b, sizeof a) < 0, cases[i].sorts_later);
    }
}

static void a_window_reads_ahead_in_order_and_again_on_damage(void **state) {
    (void)state;
    static const struct {
        uint64_t offset;
        const char *text;
        bool intact;
        uint64_t requests;
    } steps[] = {{0, "one", true, 1},    {4, "two", true, 1},      {8, "three", true, 0},
                 {8, "thrEE", false, 1}, {14, "fourth", false, 0}, {18, "", true, 0}};
    floe_view pack = floe_view_of("one two three four");
    char name[FLOE_PACK_NAME_SIZE];
    floe_pack_window window = {0};
    assert_ok(floe_backend_open_memory(&window.backend, &test_error));
    assert_ok(floe_backend_put(window.backend, floe_pack_name(1, false, name), 0, pack, &test_error));
    for (size_t i = 0; i < FLOE_COUNT(steps); i++) {
        floe_entry entry = entry_at(1, steps[i].offset, steps[i].text);
        uint64_t before = floe_backend_io_stats(window.backend).requests;
        floe_view bytes;
        floe_buf copy = {0};
        bool intact;
        assert_ok(floe_pack_window_read(&window, &entry, pack.len, &bytes, &intact, &test_error));
        assert_int_equal(intact, steps[i].intact);
        assert_int_equal(floe_backend_io_stats(window.backend).requests - before, steps[i].requests);
        assert_ok(
            floe_pack_window_stream(&window, &entry, pack.len, floe_buf_sink(&copy), &intact, &test_error));
        assert_int_equal(intact, steps[i].intact);
        assert_int_equal(floe_view_equal(floe_buf_view(&copy), floe_view_of(steps[i].text)), intact);
        floe_buf_release(&copy);
    }
    floe_pack_window_release(&window);
    floe_backend_close(window.backend);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_later_file_of_the_same_pack_has_a_gap),
                                       cmocka_unit_test(a_window_reads_ahead_in_order_and_again_on_damage)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
