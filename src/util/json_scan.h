/* The JSON scanner: steps through text without building a tree. A tree can take eighty times the room of its
 * text, rounds numbers, and cannot tell at which byte a bad member lies. */
#ifndef FLOE_UTIL_JSON_SCAN_H
#define FLOE_UTIL_JSON_SCAN_H

#include "util/buf.h"
#include "util/cursor.h"

/* ---- Skimming: finds where things end. It checks nothing, but any text is safe ---- */

/* Starts as {0}. Text may come in pieces: set `at` to 0 for each. */
typedef struct {
    size_t at, depth;
    bool in_string, escaped; /* where a piece has ended */
} floe_json_skim;

/* Moves towards the next quote or backslash, eight bytes at a time, and may stop short of it. */
static inline size_t floe_json_skip_plain(floe_view json, size_t at) {
    const uint64_t ones = 0x0101010101010101;
    for (; at + 8 <= json.len; at += 8) {
        uint64_t word = floe_load_le(json.data + at, 8), quotes = word ^ ones * '"',
                 slashes = word ^ ones * '\\';
        uint64_t found = ((quotes - ones) | (slashes - ones)) & ~word & ones << 7;
        if (found) return at + (size_t)__builtin_ctzll(found) / 8;
    }
    return at;
}

/* Steps over a byte and returns it, or over a string and returns a quote. `at` must be short of the end. */
static inline uint8_t floe_json_skim_step(floe_json_skim *s, floe_view json) {
    uint8_t byte = s->in_string ? '"' : json.data[s->at++];
    s->depth += byte == '{' || byte == '[';
    s->depth -= s->depth && (byte == '}' || byte == ']');
    if (byte != '"') return byte;
    size_t end = floe_json_skip_plain(json, s->at + s->escaped);
    for (; end < json.len && json.data[end] != '"'; end++) end += json.data[end] == '\\';
    s->in_string = end >= json.len;
    s->escaped = end > json.len;
    s->at = (size_t)floe_min(end + 1, json.len);
    return byte;
}

/* What parsing would meet, found without memory. An empty array or object counts as two values. */
typedef struct {
    size_t depth, values;
} floe_json_extent;
floe_json_extent floe_json_measure(floe_view json);

/* Both as they are spelled, so a string has its quotes. */
typedef struct {
    floe_view key, value;
} floe_json_member;
/* Takes the next member off `*rest`, which starts as an object. False at the end. */
bool floe_json_next_member(floe_view *rest, floe_json_member *out);

/* ---- Checked reading. Every call first steps over white space. `what` names the value for messages ---- */

void floe_json_scan_space(floe_cursor *c);

/* Steps over a null if one comes next. */
bool floe_json_scan_null(floe_cursor *c);
floe_status floe_json_scan_integer(floe_cursor *c, const char *what, int64_t *out, floe_error *err);
/* Appends the text and a NUL to `out`. Text that holds a NUL is refused. */
floe_status floe_json_scan_string(floe_cursor *c, const char *what, floe_buf *out, floe_error *err);
/* Checks a value of any kind, and steps over it. */
floe_status floe_json_scan_any(floe_cursor *c, floe_error *err);

/* Takes one element of a list, or the value of one member of an object. `key` is NULL in a list. */
typedef floe_status (*floe_json_scan_visitor)(void *context, const char *key, floe_cursor *c,
                                              floe_error *err);

floe_status floe_json_scan_list(floe_cursor *c, const char *what, floe_json_scan_visitor visit, void *context,
                                floe_error *err);
floe_status floe_json_scan_object(floe_cursor *c, const char *what, floe_json_scan_visitor visit,
                                  void *context, floe_error *err);

#endif
