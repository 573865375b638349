/* Any text as a filter, its parameters and a file's labels, with a NUL between them. A filter and its
 * negation are never both true, and a refusal is one line of UTF-8. */
#include "edits.h"

#include "expression/expression.h"
#include "util/text.h"

#include <stdlib.h>

static floe_error error;

static floe_typed_columns *some_columns(void) {
    static const char *const names[] = {"s", "l", "d", "f", "b", "day", "t", "v"};
    static const char *const types[] = {"string",  "long", "double",    "float",
                                        "boolean", "date", "timestamp", "float[]"};
    floe_typed_columns *typed = NULL;
    for (size_t i = 0; i < FLOE_COUNT(names); i++) {
        floe_parquet_field field = {.id = 11 + (int32_t)i};
        must(floe_typed_parse(floe_view_of(types[i]), &field, &error));
        must(floe_typed_add(&typed, floe_view_of(names[i]), field, &error));
    }
    return typed;
}

static void try_filter(const floe_expression *e, const char *text, const char *parameters, floe_view labels) {
    floe_typed_columns *typed = some_columns();
    floe_row row = {floe_view_of("train/a.jpg"), 1000, .attributes = labels};
    floe_expression *negation;
    char *negated = floe_format("not (%s)", text);
    (void)floe_expression_check_types(e, typed, &error);
    bool holds = floe_expression_holds(e, typed, &row);
    if (!floe_expression_parse(negated, parameters, &negation, &error) &&
        floe_expression_holds(negation, typed, &row) && holds)
        abort();
    floe_expression_free(negation);
    free(negated);
    floe_typed_release(typed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    floe_view labels = floe_view_at(data, size), first = labels, second = floe_view_of("");
    if (!floe_view_split(&labels, 0, &first))
        labels = floe_view_of("{\"a\":\"\\u00e9\",\"l\":1,\"f\":0.8,\"day\":\"2025-01-31\",\"v\":[1,null]}");
    else
        floe_view_split(&labels, 0, &second);
    char *text = strndup((const char *)first.data, first.len);
    char *parameters = second.len ? strndup((const char *)second.data, second.len) : NULL;
    floe_expression *e;
    floe_status s = floe_expression_parse(text, parameters, &e, &error);
    floe_view message = floe_view_of(s ? error.message : "");
    if ((s && s != FLOE_INVALID) || floe_utf8_valid_prefix(message) != message.len ||
        memchr(message.data, '\n', message.len))
        abort();
    if (!s) try_filter(e, text, parameters, labels);
    floe_expression_free(e);
    free(text);
    free(parameters);
    return 0;
}
