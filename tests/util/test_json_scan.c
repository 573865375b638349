/* Skimming JSON, whole and in pieces. The tests of Puffin footers cover checked reading. */
#include "support/check.h"
#include "util/json_scan.h"

static void a_text_may_be_cut_anywhere(void **state) {
    (void)state;
    floe_view text = floe_view_of("{\"a\\\\\":[\"\\\"]}\",1],\"\":{\"{\"");
    for (size_t length = 1; length <= text.len; length++) {
        floe_json_skim skim = {0};
        floe_buf outside = {0};
        for (size_t start = 0; start < text.len; start += length) {
            floe_view piece = {text.data + start, (size_t)floe_min(length, text.len - start)};
            for (skim.at = 0; skim.at < piece.len;) {
                uint8_t byte = floe_json_skim_step(&skim, piece);
                if (byte != '"') floe_buf_byte(&outside, byte);
            }
        }
        assert_string_equal(floe_buf_string(&outside), "{:[,1],:{");
        require(skim.depth == 2 && !skim.in_string);
        floe_buf_release(&outside);
    }
}

static void members_keep_their_spelling(void **state) {
    (void)state;
    static const struct {
        const char *json, *members;
    } rows[] = {
        {"{}", ""},
        {"[1]", ""},
        {" { \"a\" : 1.50 , \"b:,\":{\"c\":[1, 2]} } ", "\"a\"=1.50;\"b:,\"={\"c\":[1, 2]};"},
        {"{\"a\":1,\"b\":\"}", "\"a\"=1;"},
        {"{\"a\",\"b\":1}", ""},
    };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        floe_buf found = {0};
        floe_view rest = floe_view_of(rows[i].json);
        for (floe_json_member m; floe_json_next_member(&rest, &m);)
            floe_buf_printf(&found, "%.*s=%.*s;", (int)m.key.len, m.key.data, (int)m.value.len, m.value.data);
        assert_string_equal(floe_buf_string(&found), rows[i].members);
        floe_buf_release(&found);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_text_may_be_cut_anywhere),
        cmocka_unit_test(members_keep_their_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
