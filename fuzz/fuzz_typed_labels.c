/* Any text as the value of a typed column: what is taken has one spelling, which is valid JSON and fits
 * again. */
#include "edits.h"

#include "pack/typed_labels.h"
#include "table/attributes.h"
#include "util/json.h"
#include "util/text.h"

#include <stdlib.h>

static floe_error error;

/* The first byte picks the type, and whether the rest is JSON or a cell of CSV. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    floe_view text = {data + 1, size - 1}, path = floe_view_of("a");
    floe_parquet_field field = {
        .id = 11, (floe_parquet_type)(data[0] / 4 % (FLOE_PARQUET_DATE + 1)), .list = data[0] & 1};
    if (!floe_typed_name(&field) || floe_utf8_valid_prefix(text) != text.len ||
        memchr(text.data, 0, text.len))
        return 0;
    floe_typed_columns *typed = NULL;
    floe_buf given = {0}, labels = {0}, once = {0}, twice = {0};
    must(floe_typed_add(&typed, floe_view_of("k"), field, &error));
    floe_buf_text(&given, "{\"k\":");
    (data[0] & 2 ? floe_buf_json_string : floe_buf_view_append)(&given, text);
    floe_buf_byte(&given, '}');
    must(floe_labels_conform(typed, floe_buf_view(&given), FLOE_CONFORM_LENIENT, path, &once, &error));
    if (!floe_attributes_check(floe_buf_string(&given), &labels, &error) &&
        !floe_labels_conform(typed, floe_buf_view(&labels), 0, path, &once, &error) && once.len) {
        must(floe_attributes_check(floe_buf_string(&once), &labels, &error));
        must(floe_labels_conform(typed, floe_buf_view(&labels), 0, path, &twice, &error));
        if (!floe_view_equal(floe_buf_view(&once), floe_buf_view(&twice))) abort();
    }
    floe_typed_release(typed);
    floe_buf *buffers[] = {&given, &labels, &once, &twice};
    for (size_t i = 0; i < FLOE_COUNT(buffers); i++) floe_buf_release(buffers[i]);
    return 0;
}
