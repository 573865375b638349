/* Checks attributes. Their text is kept, since parsing and printing would round numbers. */
#include "store/attributes.h"

#include <floeberg/store.h>
#include <jansson.h>

static void append_compact(floe_buf *out, floe_view json) {
    bool in_string = false, escaped = false;
    for (size_t i = 0; i < json.len; i++) {
        uint8_t byte = json.data[i];
        if (in_string || byte > ' ') floe_buf_byte(out, byte);
        if (byte == '"' && !escaped) in_string = !in_string;
        escaped = byte == '\\' && !escaped;
    }
}

floe_status floe_attributes_check(const char *json, floe_buf *out, floe_error *err) {
    floe_view text = floe_view_of(json);
    floe_buf_clear(out);
    if (!json) return FLOE_OK;
    if (text.len > FLOE_MAX_ATTRIBUTES)
        return floe_fail(err, FLOE_INVALID, "the attributes have %zu bytes, past the limit of %d", text.len,
                         FLOE_MAX_ATTRIBUTES);
    json_error_t flaw;
    json_t *parsed = json_loadb(
        json, text.len, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL,
        &flaw);
    if (!parsed)
        return floe_fail(err, FLOE_INVALID, "the attributes are not valid JSON at byte %d: %s", flaw.position,
                         flaw.text);
    bool is_object = json_is_object(parsed), is_empty = !json_object_size(parsed);
    json_decref(parsed);
    if (!is_object) return floe_fail(err, FLOE_INVALID, "the attributes are not a JSON object");
    if (!is_empty) append_compact(out, text);
    return floe_buf_status(out, err);
}
