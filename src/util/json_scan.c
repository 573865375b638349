/* Steps through JSON. Escapes, fractions and literals are left to jansson, one value at a time. */
#include "util/json_scan.h"

#include "util/text.h"

#include <jansson.h>

enum { MOST_DEPTH = 64 };

floe_json_extent floe_json_measure(floe_view json) {
    floe_json_extent extent = {.values = 1};
    for (floe_json_skim s = {0}; s.at < json.len;) {
        uint8_t byte = floe_json_skim_step(&s, json);
        extent.values += byte == '[' || byte == '{' || byte == ',';
        extent.depth = (size_t)floe_max(extent.depth, s.depth);
    }
    return extent;
}

static floe_view trimmed(floe_view json, size_t start, size_t end) {
    return floe_view_trim((floe_view){json.data + start, end - start});
}

/* An embedding is thousands of bytes from '+' to '9', none of which opens or closes anything. Stops before
 * the last byte. */
static size_t end_of_numbers(floe_view json, size_t at) {
    const uint64_t ones = 0x0101010101010101, tops = ones << 7;
    for (; at + 8 < json.len; at += 8) {
        uint64_t word = floe_load_le(json.data + at, 8);
        if (((word - ones * '+') | (word + ones * (0x7f - '9')) | word) & tops) break;
    }
    while (at + 1 < json.len && (uint8_t)(json.data[at] - '+') <= '9' - '+') at++;
    return at;
}

/* Past the string that starts at `at`, if that has no escapes, or else 0. */
static size_t end_of_plain_string(floe_view json, size_t at) {
    if (at >= json.len || json.data[at] != '"') return 0;
    at = floe_json_skip_plain(json, at + 1);
    while (at < json.len && json.data[at] != '"' && json.data[at] != '\\') at++;
    return at < json.len && json.data[at] == '"' ? at + 1 : 0;
}

/* The usual member has no white space and no escapes, and its value is a string or a plain number. */
static bool take_plain_member(floe_view *rest, floe_json_member *out) {
    floe_view json = *rest;
    size_t colon = end_of_plain_string(json, 1);
    if (!colon || colon == json.len || json.data[colon] != ':' ||
        (json.data[0] != '{' && json.data[0] != ','))
        return false;
    size_t end = end_of_plain_string(json, colon + 1);
    if (!end)
        for (end = colon + 1; end < json.len && (uint8_t)(json.data[end] - '-') <= '9' - '-';) end++;
    if (end == json.len || (json.data[end] != ',' && json.data[end] != '}')) return false;
    *out = (floe_json_member){{json.data + 1, colon - 1}, {json.data + colon + 1, end - colon - 1}};
    *rest = floe_view_from(json, end);
    return true;
}

bool floe_json_next_member(floe_view *rest, floe_json_member *out) {
    if (rest->len < 2) return false;
    if (take_plain_member(rest, out)) return true;
    floe_view json = floe_view_trim(*rest);
    if (!json.len || (json.data[0] != '{' && json.data[0] != ',')) return false;
    size_t colon = 0;
    for (floe_json_skim s = {.at = 1, .depth = 1}; s.at < json.len;) {
        if (s.depth > 1) s.at = end_of_numbers(json, s.at);
        uint8_t byte = floe_json_skim_step(&s, json);
        if (byte == ':' && !colon) colon = s.at - 1;
        if (s.depth > 1 || (s.depth && byte != ',')) continue;
        if (!colon) return false;
        *out = (floe_json_member){trimmed(json, 1, colon), trimmed(json, colon + 1, s.at - 1)};
        *rest = floe_view_from(json, s.at - 1);
        return true;
    }
    return false;
}

/* NUL at the end, which starts no token. */
static uint8_t byte_at(const floe_cursor *c, size_t pos) { return pos < c->in.len ? c->in.data[pos] : 0; }

static bool is_space(uint8_t byte) { return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n'; }

void floe_json_scan_space(floe_cursor *c) {
    while (is_space(byte_at(c, c->pos))) c->pos++;
}

static uint8_t peek(floe_cursor *c) {
    floe_json_scan_space(c);
    return byte_at(c, c->pos);
}

static bool accept(floe_cursor *c, char mark) {
    if (peek(c) != (uint8_t)mark) return false;
    c->pos++;
    return true;
}

static floe_status expect(floe_cursor *c, char mark, floe_error *err) {
    return accept(c, mark) ? FLOE_OK : floe_cursor_fail(c, err, "the JSON lacks a '%c'", mark);
}

bool floe_json_scan_null(floe_cursor *c) {
    floe_view null = floe_view_of("null");
    floe_json_scan_space(c);
    if (!floe_view_starts(floe_view_from(c->in, c->pos), null)) return false;
    c->pos += null.len;
    return true;
}

floe_status floe_json_scan_integer(floe_cursor *c, const char *what, int64_t *out, floe_error *err) {
    bool negative = peek(c) == '-';
    size_t start = c->pos + negative, end = start;
    while (byte_at(c, end) >= '0' && byte_at(c, end) <= '9') end++;
    floe_view digits = {c->in.data + start, end - start};
    uint8_t after = byte_at(c, end);
    uint64_t size;
    if (!floe_parse_decimal(digits, &size) || size > (uint64_t)INT64_MAX + negative ||
        (digits.len > 1 && digits.data[0] == '0') || after == '.' || after == 'e' || after == 'E')
        return floe_cursor_fail(c, err, "%s is not a 64-bit integer", what);
    *out = (int64_t)(negative ? 0 - size : size);
    c->pos = end;
    return FLOE_OK;
}

/* No list or object comes next. */
static floe_status take_scalar(floe_cursor *c, size_t flags, json_t **out, floe_error *err) {
    json_error_t problem = {0};
    *out = json_loadb((const char *)c->in.data + c->pos, floe_cursor_left(c),
                      JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | flags, &problem);
    if (*out) {
        c->pos += (size_t)floe_min((size_t)problem.position, floe_cursor_left(c));
        return FLOE_OK;
    }
    if (!problem.text[0] || json_error_code(&problem) == json_error_out_of_memory) return floe_no_memory(err);
    if (json_error_code(&problem) == json_error_null_character)
        return floe_cursor_fail(c, err, "a JSON string holds a NUL");
    return floe_cursor_fail(c, err, "the JSON is damaged (%s)", problem.text);
}

/* Takes the string that comes next if it is valid and has no escapes. */
static bool accept_plain_string(floe_cursor *c, floe_view *out) {
    size_t start = c->pos + 1, end = start;
    while (byte_at(c, end) >= ' ' && byte_at(c, end) != '"' && byte_at(c, end) != '\\') end++;
    *out = (floe_view){c->in.data + start, end - start};
    if (byte_at(c, end) != '"' || floe_utf8_valid_prefix(*out) != out->len) return false;
    c->pos = end + 1;
    return true;
}

floe_status floe_json_scan_string(floe_cursor *c, const char *what, floe_buf *out, floe_error *err) {
    if (peek(c) != '"') return floe_cursor_fail(c, err, "%s is not a string", what);
    floe_view text;
    json_t *decoded = NULL;
    if (!accept_plain_string(c, &text)) {
        FLOE_TRY(take_scalar(c, 0, &decoded, err));
        text = floe_view_of(json_string_value(decoded));
    }
    floe_buf_view_append(out, text);
    floe_buf_byte(out, 0);
    json_decref(decoded);
    return floe_buf_status(out, err);
}

floe_status floe_json_scan_list(floe_cursor *c, const char *what, floe_json_scan_visitor visit, void *context,
                                floe_error *err) {
    if (!accept(c, '[')) return floe_cursor_fail(c, err, "%s is not a list", what);
    if (accept(c, ']')) return FLOE_OK;
    do {
        floe_json_scan_space(c);
        FLOE_TRY(visit(context, NULL, c, err));
    } while (accept(c, ','));
    return expect(c, ']', err);
}

floe_status floe_json_scan_object(floe_cursor *c, const char *what, floe_json_scan_visitor visit,
                                  void *context, floe_error *err) {
    if (!accept(c, '{')) return floe_cursor_fail(c, err, "%s is not an object", what);
    if (accept(c, '}')) return FLOE_OK;
    floe_buf key = {0};
    floe_status s;
    do {
        floe_buf_clear(&key);
        if ((s = floe_json_scan_string(c, "a key", &key, err)) || (s = expect(c, ':', err))) break;
        floe_json_scan_space(c);
        s = visit(context, (const char *)key.data, c, err);
    } while (!s && accept(c, ','));
    floe_buf_release(&key);
    return s ? s : expect(c, '}', err);
}

static floe_status skip_at_depth(void *context, const char *key, floe_cursor *c, floe_error *err) {
    (void)key;
    unsigned depth = *(unsigned *)context + 1;
    if (depth > MOST_DEPTH) return floe_cursor_fail(c, err, "the JSON nests over %d levels deep", MOST_DEPTH);
    if (peek(c) == '[') return floe_json_scan_list(c, "a value", skip_at_depth, &depth, err);
    if (peek(c) == '{') return floe_json_scan_object(c, "a value", skip_at_depth, &depth, err);
    json_t *value;
    FLOE_TRY(take_scalar(c, JSON_ALLOW_NUL, &value, err));
    json_decref(value);
    return FLOE_OK;
}

floe_status floe_json_scan_any(floe_cursor *c, floe_error *err) {
    unsigned depth = 0;
    return skip_at_depth(&depth, NULL, c, err);
}
