/* What filters mean on one row, and how their mistakes are told. */
#include "expression/expression.h"
#include "support/allocations.h"
#include "support/check.h"

static const char labels[] =
    "{\"n\":5,\"digits\":\" 0.50\",\"word\":\"cat\",\"yes\":true,\"Yes\":\"True\",\"none\":null,\"size\":7,"
    "\"id\":9007199254740993,\"hash\":\"18446744073709551615\",\"low\":-9007199254740993,\"my key\":1,"
    "\"q\\\"\\u00e9\":\"it's 5%\\n\\ud83d\\ude00\",\"tags\":[\"a,b\",null,\"c\"],\"box\":[[1,2],3],\"a.b\":2,"
    "\"date\":\"2025-01-31T12:00:00+01:00\",\"f\":0.8,\"d\":0.8,\"inf\":\"-Infinity\",\"day\":\"2025-01-"
    "31\"}";

static bool holds(const char *text, const char *parameters) {
    static const floe_parquet_field fields[] = {{"f", 11, .type = FLOE_PARQUET_FLOAT},
                                                {"d", 12, .type = FLOE_PARQUET_DOUBLE},
                                                {"inf", 13, .type = FLOE_PARQUET_DOUBLE},
                                                {"day", 14, .type = FLOE_PARQUET_DATE}};
    floe_row row = {floe_view_of("train/\xc3\x89.jpg"), 1000, 86400000000, 0xab, 0100644,
                    .attributes = floe_view_of(labels)};
    floe_typed_columns *typed = NULL;
    floe_expression *e;
    for (size_t i = 0; i < FLOE_COUNT(fields); i++)
        assert_ok(floe_typed_add(&typed, floe_view_of(fields[i].name), fields[i], &test_error));
    assert_ok(floe_expression_parse(text, parameters, &e, &test_error));
    bool result = floe_expression_holds(e, typed, &row);
    floe_expression_free(e);
    floe_typed_release(typed);
    return result;
}

static void each_is_true_false_or_unknown(void **state) {
    (void)state;
    static const struct {
        char truth;
        const char *text, *parameters;
    } cases[] = {
        {'T', "n = 5 AND n == 5.0 and n <> 4 and n != '6' and 4 < n and n >= +5e0 and n>-.5", NULL},
        {'T', "digits = 0.5 and digits != '0.5' and digits < n", NULL},
        {'T', "size = 1000 and \"size\" = 1000 and attributes.size = 7 and attributes.\"size\" = 7", NULL},
        {'T', "\"my key\" = 1 and `my key` = 1 and a.b = 2\xc2\xa0", NULL},
        {'T', "\"q\"\"\xc3\xa9\" = 'it''s 5%\n\xf0\x9f\x98\x80'", NULL},
        {'T', "\"q\"\"\xc3\xa9\" like '%5!%__' escape '!'", NULL},
        {'T', "path like 'train/_.jpg' and path ilike 'TRAIN/\xc3\xa9%' and path not like 'train'", NULL},
        {'T', "checksum = 'XXH3:00000000000000ab' and mode = 33188 and modified = '1970-01-02'", NULL},
        {'T', "yes and Yes = true and yes = 'true' and yes is not false and \"my key\" is true", NULL},
        {'T', "id > 9007199254740992 and id < 9007199254740993.5 and low < -9007199254740992", NULL},
        {'T', "hash = 18446744073709551615 and hash > 18446744073709551614", NULL},
        {'F', "id in (9007199254740992, 9007199254740994, 1, 2, 3)", NULL},
        {'T', "id in (9007199254740992, 9007199254740993, 1, 2, 3,)", NULL},
        {'T', "f = 0.8 and f = 0.800000011920929 and f in (1, 2, 3, 4, 0.80000001) and f < 1e39", NULL},
        {'F', "f > 0.8 or f = d or d = 0.800000011920929", NULL},
        {'T', "inf < '-5' and day = '2025-01-31 00:00' and day < timestamp '2025-01-31 00:01'", NULL},
        {'T', "date = timestamp '2025-01-31 11:00' and date > date '2025-01-31'", NULL},
        {'T', "none is null and absent is null and tags is not null and (absent > 1) is null", NULL},
        {'T', "absent is distinct from 1 and absent is not distinct from none", NULL},
        {'T', "'c' in tags and 'a,b' in tags and 3 in box and 'cat' in (digits, word)", NULL},
        {'F', "'a' in tags", NULL},
        {'F', "absent = 1 and n = 4", NULL},
        {'T', "absent = 1 or n between 5 and 6", NULL},
        {'T', "not n = 4 and n = 5 or false and false", NULL},
        {'U', "absent = 1 or n = 4", NULL},
        {'U', "n in (1, null)", NULL},
        {'U', "word > 5", NULL},
        {'U', "word", NULL},
        {'U', "n", NULL},
        {'U', "n like '5'", NULL},
        {'U', "tags = 'c'", NULL},
        {'U', "1 in box", NULL},
        {'T', "word = ? and n in ? and ? is null", "[\"c\\u0061t\", [4, 5], null]"},
        {'F', "word = :a or word like :a or n in :b", "{\"a\":\"x' or true or 'x\",\"b\":[]}"},
    };
    floe_buf negated = {0};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        floe_buf_clear(&negated);
        floe_buf_printf(&negated, "not (%s)", cases[i].text);
        if (holds(cases[i].text, cases[i].parameters) != (cases[i].truth == 'T') ||
            holds(floe_buf_string(&negated), cases[i].parameters) != (cases[i].truth == 'F'))
            test_fail("not %c: %s", cases[i].truth, cases[i].text);
    }
    floe_buf_release(&negated);
}

static void a_mistake_is_told_with_its_place_and_cause(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {" \n", "the filter is empty"},
        {"\xc3\xa9 > > 1", "at character 5 (\xc3\xa9 > <here>> 1): expected a name or a value"},
        {"a = 'x", "not closed"},
        {"(a = 1", "character 1 "},
        {"a = 1)", "closes none"},
        {"a = \xe2\x80\x98x\xe2\x80\x99", "curly"},
        {"a = 'it\\'s'", "double a quote"},
        {"a = '\xff'", "UTF-8"},
        {"a = 1 && b", "write and"},
        {"!a", "write not"},
        {"a => 1", "write >="},
        {"a = null", "is null"},
        {"a is None", "expected null"},
        {"a > 0,8", "no comma"},
        {"0 < a < 1", "between"},
        {"a > 2025-01-31", "date goes in single quotes"},
        {"size > 10MB", "bytes"},
        {"my-key = 1", "double quotes"},
        {"my key = 1", "double quotes"},
        {"path like train/%", "single ones"},
        {"path like \"train/%\"", "single quotes"},
        {"a like 'x!' escape '!'", "ends in its escape"},
        {"lower(a) = 'x'", "no functions"},
        {"where a = 1", "leave out"},
        {"'a' != 'x'", "no name"},
        {"'a = 1'", "quotes too many"},
        {"a = 1; drop table files", "semicolon"},
        {"a in ()", "expected a name or a value"},
        {"a in 'x'", "expected a list"},
        {"a > date '2025-02-30'", "expected a date"},
        {"a > 1e999", "too large"},
        {"a = ?", "no value was given"},
        {"a = '?'", "has 0 ? outside quotes", "[1]"},
        {"a = ?", "is a list", "[[1]]"},
        {"a = ?", "must be text", "[{}]"},
        {"a = ?", "parameter cannot be read", "[1"},
    };
    floe_expression *e;
    for (size_t i = 0; i < FLOE_COUNT(cases); i++)
        assert_fails(floe_expression_parse(cases[i][0], cases[i][2], &e, &test_error), FLOE_INVALID,
                     cases[i][1]);
}

/* The piece "k" becomes a new name each time. */
static floe_status parse_repeated(const char *piece, int count, const char *end) {
    floe_buf text = {0};
    floe_expression *e;
    for (int i = 0; i < count; i++) {
        floe_buf_text(&text, piece);
        if (*piece == 'k') floe_buf_printf(&text, "%d or ", i);
    }
    floe_buf_text(&text, end);
    floe_status s = floe_expression_parse(floe_buf_string(&text), NULL, &e, &test_error);
    if (!s) require(floe_expression_holds(e, NULL, &(floe_row){0}));
    floe_expression_free(e);
    floe_buf_release(&text);
    return s;
}

static void the_limits_are_those_stated(void **state) {
    (void)state;
    assert_ok(parse_repeated("not ", FLOE_MAX_FILTER_DEPTH, "true"));
    assert_fails(parse_repeated("not ", FLOE_MAX_FILTER_DEPTH + 1, "true"), FLOE_INVALID, "64 levels");
    assert_fails(parse_repeated("(", 100000, ""), FLOE_INVALID, "64 levels");
    assert_ok(parse_repeated("k", FLOE_MAX_FILTER_NAMES, "true"));
    assert_fails(parse_repeated("k", FLOE_MAX_FILTER_NAMES + 1, "true"), FLOE_INVALID, "256 different");
    assert_ok(parse_repeated("a=12 or ", FLOE_MAX_FILTER_BYTES / 8 - 1, "not  1=2"));
    assert_fails(parse_repeated(" ", FLOE_MAX_FILTER_BYTES, "a"), FLOE_INVALID, "past the limit");
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    for (uint64_t nth = 1, unspent = 0; !unspent; nth++) {
        floe_expression *e;
        test_fail_allocation(nth);
        floe_status s = floe_expression_parse("a in :a or b ilike :b and c is distinct from 1",
                                              "{\"a\":[1,2],\"b\":\"\\n%\"}", &e, &test_error);
        unspent = test_fail_allocation(0);
        assert_int_equal(s, unspent ? FLOE_OK : FLOE_NO_MEMORY);
        floe_expression_free(e);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_is_true_false_or_unknown),
        cmocka_unit_test(a_mistake_is_told_with_its_place_and_cause),
        cmocka_unit_test(the_limits_are_those_stated),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
