/* Thrift, bounds and columns, apart from packs. */
#include "format/parquet/parquet.h"
#include "format/parquet/thrift.h"
#include "support/check.h"
#include "util/text.h"

#define BYTES(text)                                                                                          \
    { (const uint8_t *)(text), sizeof(text) - 1 }

static floe_status read_struct(floe_view bytes, floe_thrift_field fields[4]) {
    static const uint8_t shape[] = {
        [1] = FLOE_THRIFT_I32 | FLOE_THRIFT_NATURAL | FLOE_THRIFT_REQUIRED, [3] = FLOE_THRIFT_LIST};
    floe_cursor c = floe_cursor_at(bytes, "sample", 100);
    FLOE_TRY(floe_thrift_read(&c, "it", shape, FLOE_COUNT(shape), fields, &test_error));
    require(!floe_cursor_left(&c));
    return FLOE_OK;
}

static void thrift_skips_unknown_fields_of_every_type(void **state) {
    (void)state;
    static const floe_view bytes =
        BYTES("\x41\x12\x13\xff\x14\x80\x01\x16\x01"       /* booleans and integers */
              "\x17________\x1d________________\x18\x02__" /* double, UUID, binary */
              "\x19\x21\x01\x02\x1a\xf3\x01_"              /* a list of booleans, a set */
              "\x1b\x01\x85\x01_\x02\x1b\x00"              /* a map, an empty one */
              "\x1c\x15\x00\x00\x05\x01\x00"               /* a struct, field -1 */
              "\x05\x02\x54\x00");                         /* field 1 in its long form */
    floe_thrift_field fields[4];
    assert_ok(read_struct(bytes, fields));
    require(fields[1].number == 42 && !fields[3].present);
    for (size_t n = 0; n < bytes.len; n++)
        assert_fails(read_struct((floe_view){bytes.data, n}, fields), FLOE_CORRUPT, "cut short");
}

static void thrift_refuses_bad_structs(void **state) {
    (void)state;
    static const struct {
        floe_view bytes;
        const char *message;
    } cases[] = {
        {BYTES("\x00"), "it lacks field 1 at byte 100 of 'sample'"},
        {BYTES("\x16\x02\x00"), "field 1 of it has a bad type or value at byte 101"},
        {BYTES("\x15\x01\x00"), "bad type or value"},
        {BYTES("\x15\x80\x80\x80\x80\x10\x00"), "bad type or value"},
        {BYTES("\x39\x15\x02\x00"), "field 3"},
        {BYTES("\x2e"), "unknown type 14"},
        {BYTES("\x20"), "bad field header"},
        {BYTES("\x05\x80\x80\x04\x00"), "bad field header"},
        {BYTES("\x29\xfc\xff\xff\xff\xff\xff\xff\xff\xff\x7f\x00"), "cut short"},
        {BYTES("\x29\xf0\xff\xff\xff\xff\xff\xff\xff\xff\x7f"), "unknown type 0"},
    };
    floe_thrift_field fields[4];
    for (size_t i = 0; i < FLOE_COUNT(cases); i++)
        assert_fails(read_struct(cases[i].bytes, fields), FLOE_CORRUPT, cases[i].message);
    uint8_t deep[1000];
    memset(deep, 0x2c, sizeof deep);
    assert_fails(read_struct((floe_view){deep, sizeof deep}, fields), FLOE_CORRUPT, "nested too deeply");
}

static void check_bound(const floe_parquet_bound *bound, size_t letters, const char *rest, floe_view text) {
    require(bound->bytes.len >= letters && !memcmp(bound->bytes.data, text.data, letters));
    assert_view_equal(floe_view_from(bound->bytes, letters), floe_view_of(rest));
    require(bound->exact == floe_view_equal(bound->bytes, text));
}

static void bounds_are_cut_and_raised_by_whole_characters(void **state) {
    (void)state;
    static const struct {
        size_t letters; /* that come before each of these */
        const char *text, *lower, *upper;
    } cases[] = {
        {63, "b", "b", "b"},
        {63, "bb", "b", "c"},
        {62, "b\u20ac", "b", "c"},
        {63, "\x7f_", "\x7f", "\xc2\x80"},
        {62, "\u00bf_", "\u00bf", "\u00c0"},
        {62, "\u07ff_", "\u07ff", "\u0800"},
        {61, "\ud7ff_", "\ud7ff", "\ue000"},
        {61, "\uffff_", "\uffff", "\U00010000"},
        {59, "b\U0010ffff_", "b\U0010ffff", "c"},
    };
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_buf text = {0};
        floe_parquet_bound lower, upper;
        floe_buf_printf(&text, "%*s%s", (int)cases[i].letters, "", cases[i].text);
        floe_parquet_bound_below(floe_buf_view(&text), &lower);
        floe_parquet_bound_above(floe_buf_view(&text), &upper);
        check_bound(&lower, cases[i].letters, cases[i].lower, floe_buf_view(&text));
        check_bound(&upper, cases[i].letters, cases[i].upper, floe_buf_view(&text));
        floe_buf_release(&text);
    }
}

static bool is_utf8(floe_view text) { return floe_utf8_valid_prefix(text) == text.len; }

static void bounds_are_valid_and_enclose(void **state) {
    (void)state;
    static const char *const characters[] = {"\U0010ffff", "\ud7ff", "\x7f", "\uffff", "\u07ff", "a"};
    floe_buf buffer = {0};
    for (uint64_t seed = 1; seed <= 5000; seed++) {
        uint64_t random = seed, kinds = 1 + test_below(&random, FLOE_COUNT(characters));
        floe_buf_clear(&buffer);
        for (uint64_t n = test_below(&random, 50); n; n--)
            floe_buf_text(&buffer, characters[test_below(&random, kinds)]);
        floe_view text = floe_buf_view(&buffer);
        floe_parquet_bound lower, upper;
        floe_parquet_bound_below(text, &lower);
        floe_parquet_bound_above(text, &upper);
        if (!is_utf8(lower.bytes) || !is_utf8(upper.bytes) || floe_view_compare(lower.bytes, text) > 0 ||
            floe_view_compare(upper.bytes, text) < 0)
            test_fail("seed %" PRIu64, seed);
    }
    floe_buf_release(&buffer);
}

static floe_parquet_value value_of(void *context, size_t row) {
    (void)context;
    return (floe_parquet_value){.null = row % 7 < 2, .number = row % 7 < 2 ? 0 : 1000 - (int64_t)row};
}

static bool is_value_of(void *context, size_t row, const floe_parquet_value *value) {
    size_t *seen = context;
    floe_parquet_value wanted = value_of(NULL, row);
    return row == (*seen)++ && value->null == wanted.null && value->number == wanted.number;
}

static void a_column_spans_pages_and_holds_exactly_its_rows(void **state) {
    (void)state;
    enum { ROWS = 200000, BASE = 50 };
    static const struct {
        size_t rows;
        const char *message;
    } reads[] = {{ROWS, NULL}, {ROWS - 1, "bad row count"}, {ROWS + 1, "cut short"}};
    floe_parquet_scratch scratch = {0};
    floe_parquet_pages pages = {0};
    floe_parquet_column column = {.field = {"n", 1, FLOE_PARQUET_INT32, .optional = true, .bounded = true}};
    floe_buf out = {0};
    assert_ok(
        floe_parquet_column_write(&scratch, &column, ROWS, value_of, NULL, &out, BASE, &pages, &test_error));
    require(pages.count > 1 && pages.items[1].offset == BASE + pages.items[0].length &&
            column.length == out.len);
    require(column.nulls == ROWS / 7 * 2 + 2 && column.lower.bytes.len == 4);
    require((int32_t)floe_load_le(column.lower.bytes.data, 4) == 1000 - (ROWS - 1));
    require(floe_load_le(column.upper.bytes.data, 4) == 998);
    for (size_t i = 0; i < FLOE_COUNT(reads); i++) {
        size_t seen = 0;
        floe_cursor c = floe_cursor_at(floe_buf_view(&out), "sample", BASE);
        floe_status s = floe_parquet_column_read(&scratch, &c, &column.field, reads[i].rows, is_value_of,
                                                 &seen, &test_error);
        if (reads[i].message)
            assert_fails(s, FLOE_CORRUPT, reads[i].message);
        else
            require(!s && seen == ROWS);
    }
    floe_parquet_scratch_release(&scratch);
    floe_buf_release(&out);
    free(pages.items);
}

static void a_page_start_states_the_length_that_follows(void **state) {
    (void)state;
    static const uint32_t rows[] = {1, 63, 64, 8191, 8192, (1 << 20) - 1, 1 << 20, INT32_MAX};
    enum { VALUES = INT32_MAX - 10 };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        floe_buf out = {0};
        floe_parquet_page_header header;
        uint64_t levels;
        floe_parquet_page_start_write(&out, rows[i], VALUES);
        floe_cursor c = floe_cursor_at(floe_buf_view(&out), "sample", 0);
        assert_ok(floe_parquet_page_header_read(&c, &header, &test_error));
        require(header.rows == rows[i] && header.stored_length == floe_cursor_left(&c) + VALUES);
        assert_ok(floe_cursor_le(&c, 4, "levels", &levels, &test_error));
        require(levels == floe_cursor_left(&c) && out.len <= FLOE_PARQUET_MAX_PAGE_START);
        floe_buf_release(&out);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thrift_skips_unknown_fields_of_every_type),
        cmocka_unit_test(thrift_refuses_bad_structs),
        cmocka_unit_test(bounds_are_cut_and_raised_by_whole_characters),
        cmocka_unit_test(bounds_are_valid_and_enclose),
        cmocka_unit_test(a_column_spans_pages_and_holds_exactly_its_rows),
        cmocka_unit_test(a_page_start_states_the_length_that_follows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
