/* Parses and prints JSON, with this library's errors and buffers. */
#include "util/json.h"

#include "util/json_scan.h"

/* A parsed value takes up to 80 times the room of its text, so a limit on bytes alone would not do. */
enum { MOST_VALUES = 1 << 24 };

floe_status floe_json_parse(floe_cursor c, const char *what, json_t **out, floe_error *err) {
    json_error_t problem;
    *out = NULL;
    if (floe_cursor_left(&c) >= MOST_VALUES &&
        floe_json_measure(floe_view_from(c.in, c.pos)).values > MOST_VALUES)
        return floe_cursor_fail(&c, err, "%s is past the limit of %d values, in the JSON", what, MOST_VALUES);
    *out = json_loadb((const char *)c.in.data + c.pos, floe_cursor_left(&c),
                      JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (*out) return FLOE_OK;
    if (!problem.text[0] || json_error_code(&problem) == json_error_out_of_memory) return floe_no_memory(err);
    c.pos += (size_t)floe_min((size_t)problem.position, floe_cursor_left(&c));
    if (json_error_code(&problem) == json_error_stack_overflow)
        return floe_cursor_fail(&c, err, "%s nests past the limit of %d levels", what, JSON_PARSER_MAX_DEPTH);
    return floe_cursor_fail(&c, err, "%s is not valid JSON (%s)", what, problem.text);
}

static int append(const char *text, size_t length, void *buf) {
    floe_buf_append(buf, text, length);
    return 0;
}

void floe_buf_json(floe_buf *buf, const json_t *value) {
    if (!value || json_dump_callback(value, append, buf, JSON_COMPACT | JSON_ENCODE_ANY)) buf->failed = true;
}

void floe_buf_json_string(floe_buf *buf, floe_view text) {
    size_t plain = 0;
    while (plain < text.len && text.data[plain] >= ' ' && text.data[plain] != '"' && text.data[plain] != '\\')
        plain++;
    if (plain == text.len) {
        floe_buf_byte(buf, '"');
        floe_buf_view_append(buf, text);
        floe_buf_byte(buf, '"');
        return;
    }
    json_t *string = json_stringn_nocheck((const char *)text.data, text.len);
    floe_buf_json(buf, string);
    json_decref(string);
}

void floe_buf_json_member(floe_buf *buf, floe_view key, floe_view value) {
    floe_buf_byte(buf, buf->len ? ',' : '{');
    floe_buf_view_append(buf, key);
    floe_buf_byte(buf, ':');
    floe_buf_view_append(buf, value);
}
