/* Reads JSON Lines and JSON arrays: cuts the text into objects, one at a time, and makes a row of each. */
#include "ops/labels/parse.h"
#include "table/attributes.h"
#include "util/json.h"

#include <stdlib.h>

typedef struct {
    floe_lines *lines;
    floe_naming *naming;
    floe_label_sink sink;

    uint64_t array_line; /* where the open array starts, or 0 */
    uint64_t line, rows; /* where the object starts, and its number */
    size_t commas;       /* between the object's own members */
    bool has_items;
    floe_json_skim skim;
    floe_buf text;   /* of the object so far */
    floe_buf is_nan; /* a byte for each member, up to the last that was NaN */

    floe_buf object, keys, changes, joined;
    floe_json_member *members;
    floe_view *names; /* of the members, in `keys` */
    size_t count, member_cap, name_cap;
} reader;

static uint64_t place_of(const reader *r) { return r->has_items ? r->rows : r->line; }

/* ---- From an object to a row ---- */

static floe_status list_members(reader *r, floe_error *err) {
    floe_view rest = floe_buf_view(&r->object);
    floe_json_member member;
    floe_buf_clear(&r->keys);
    r->count = 0;
    for (size_t i = 0; floe_json_next_member(&rest, &member); i++) {
        if (i < r->is_nan.len && r->is_nan.data[i]) continue;
        if (!floe_array_reserve(r->members, r->member_cap, r->count + 1) ||
            !floe_array_reserve(r->names, r->name_cap, r->count + 1))
            return floe_no_memory(err);
        FLOE_TRY(
            floe_json_scan_string(&(floe_cursor){member.key, .object = "a row"}, "a key", &r->keys, err));
        r->members[r->count++] = member;
    }
    const char *key = (const char *)r->keys.data;
    for (size_t i = 0; i < r->count; key += r->names[i++].len + 1) r->names[i] = floe_view_of(key);
    return FLOE_OK;
}

static size_t find_member(const reader *r, floe_view name) {
    size_t i = 0;
    while (i < r->count && !floe_view_equal(r->names[i], name)) i++;
    return i;
}

static floe_status take_field(reader *r, floe_naming_field *field, floe_error *err) {
    field->column = find_member(r, floe_buf_view(&field->name));
    floe_view value = field->column < r->count ? r->members[field->column].value : floe_view_of("null");
    if (strchr("-0123456789", value.data[0])) return floe_buf_set(&field->value, value, err);
    floe_status s = floe_attributes_unescape(value, &field->value, NULL);
    if (s == FLOE_NO_MEMORY) return floe_no_memory(err);
    if (!s && --field->value.len) return FLOE_OK;
    return floe_lines_refuse(
        r->lines, place_of(r), err,
        "names no file: the object needs a number or a string, not empty and without NUL, "
        "as its \"%.200s\"",
        floe_buf_string(&field->name));
}

/* What `ls --json` prints of a file, then what `stat --json` adds. */
static const char *const listed[] = {"path", "size",       "modified", "checksum",
                                     "mode", "attributes", "object",   "offset"};
enum { ALWAYS_LISTED = 6 };

static bool is_listed(floe_view name, size_t among) {
    while (among && !floe_view_equal(name, floe_view_of(listed[among - 1]))) among--;
    return among;
}

/* The attributes of an object that a listing printed: an object, or null for a folder. Otherwise empty. */
static floe_view listed_attributes(const reader *r) {
    size_t found = 0;
    for (size_t i = 0; r->count >= ALWAYS_LISTED && i < r->count; i++)
        found += is_listed(r->names[i], ALWAYS_LISTED);
    if (found < ALWAYS_LISTED) return floe_view_of("");
    floe_view value = r->members[find_member(r, floe_view_of("attributes"))].value;
    return strchr("{n", value.data[0]) ? value : floe_view_of("");
}

static floe_status gather_changes(reader *r, bool is_listing, floe_error *err) {
    floe_buf_clear(&r->changes);
    for (size_t i = 0; i < r->count; i++) {
        if (!r->naming->is_template && i == r->naming->fields[0].column) continue;
        if (is_listing && is_listed(r->names[i], FLOE_COUNT(listed))) continue;
        floe_buf_json_member(&r->changes, r->members[i].key, r->members[i].value);
    }
    if (r->changes.len) floe_buf_byte(&r->changes, '}');
    return floe_buf_status(&r->changes, err);
}

static floe_status make_row(reader *r, floe_error *err) {
    floe_naming *naming = r->naming;
    FLOE_TRY(list_members(r, err));
    if (r->rows == 1) FLOE_TRY(floe_naming_choose(naming, r->names, r->count, r->lines, place_of(r), err));
    for (size_t i = 0; i < naming->count; i++) FLOE_TRY(take_field(r, &naming->fields[i], err));
    floe_view path, attributes = listed_attributes(r);
    FLOE_TRY(floe_naming_path(naming, &path, err));
    FLOE_TRY(gather_changes(r, attributes.len, err));
    if (!attributes.len)
        return r->sink.take(r->sink.self, place_of(r), path, floe_buf_view(&r->changes), err);
    if (path.data[path.len - 1] == '/') return FLOE_OK;
    floe_error flaw;
    floe_status s = floe_attributes_join(attributes, floe_buf_view(&r->changes), &r->joined, &flaw);
    if (s == FLOE_NO_MEMORY) return floe_no_memory(err);
    if (s) return floe_lines_refuse(r->lines, place_of(r), err, "%s than its attributes do", flaw.message);
    return r->sink.take(r->sink.self, place_of(r), path, floe_buf_view(&r->joined), err);
}

/* ---- From text to objects. Flaws of the text are reported by line, and those of a row by its place ---- */

static const char *kind_of(const reader *r) { return r->array_line ? "a JSON array" : "JSON Lines"; }

static floe_status check_length(const reader *r, floe_error *err) {
    FLOE_TRY(floe_buf_status(&r->text, err));
    if (r->text.len <= FLOE_MAX_ATTRIBUTES) return FLOE_OK;
    return floe_lines_refuse(
        r->lines, r->line, err,
        "starts an object that is not closed within the limit of %d bytes: a table has one "
        "object for each file. If they are listed under a key, give what jq .KEY prints",
        FLOE_MAX_ATTRIBUTES);
}

static floe_status end_object(reader *r, floe_error *err) {
    floe_error flaw;
    FLOE_TRY(check_length(r, err));
    FLOE_TRY(floe_buf_status(&r->is_nan, err));
    floe_status s = floe_attributes_check(floe_buf_string(&r->text), &r->object, &flaw);
    if (s == FLOE_NO_MEMORY) return floe_no_memory(err);
    if (s && r->has_items)
        return floe_lines_refuse(r->lines, r->line, err,
                                 "has item %" PRIu64 " of a JSON array, which is no row: %s", r->rows,
                                 flaw.message);
    if (s) return floe_lines_refuse(r->lines, r->line, err, "is no row of JSON Lines: %s", flaw.message);
    if (r->has_items) r->lines->unit = "item";
    s = make_row(r, err);
    r->lines->unit = "line";
    return s;
}

/* Python's json module writes NaN for a missing number. */
static void replace_nan(reader *r) {
    if (r->text.len < 3 || memcmp(r->text.data + r->text.len - 3, "NaN", 3)) return;
    r->text.len -= 3;
    floe_buf_text(&r->text, "null");
    while (r->skim.depth == 1 && r->is_nan.len <= r->commas && !r->is_nan.failed)
        floe_buf_byte(&r->is_nan, r->is_nan.len == r->commas);
}

/* Moves text from `*rest` to the object, up to the object's end or an N outside of strings. */
static floe_status continue_object(reader *r, floe_view *rest, floe_error *err) {
    uint8_t byte;
    r->skim.at = 0;
    do {
        byte = floe_json_skim_step(&r->skim, *rest);
        r->commas += byte == ',' && r->skim.depth == 1;
    } while (r->skim.at < rest->len && r->skim.depth && byte != 'N');
    floe_buf_append(&r->text, rest->data, r->skim.at);
    *rest = floe_view_from(*rest, r->skim.at);
    if (byte == 'N') replace_nan(r);
    return r->skim.depth ? check_length(r, err) : end_object(r, err);
}

/* Takes one byte between objects, or starts the next. */
static floe_status step_between(reader *r, floe_view *rest, floe_error *err) {
    uint8_t byte = rest->data[0];
    if (byte == '{') {
        if (!r->rows++) r->has_items = r->array_line;
        r->line = r->lines->number;
        r->commas = 0;
        floe_buf_clear(&r->text);
        floe_buf_clear(&r->is_nan);
        return continue_object(r, rest, err);
    }
    if (byte == (r->array_line ? ']' : '['))
        r->array_line = r->array_line ? 0 : r->lines->number;
    else if (!strchr(", \t\r\n", byte))
        return floe_lines_refuse(r->lines, r->lines->number, err,
                                 "is no row of %s: each row is an object, in braces, but here comes %s",
                                 kind_of(r), floe_quote_view(*rest));
    *rest = floe_view_from(*rest, 1);
    return FLOE_OK;
}

static floe_status read_line(reader *r, floe_error *err) {
    floe_view rest = r->lines->line;
    if (!r->lines->continues && !r->lines->continued) rest = floe_text_trim(rest);
    while (rest.len) FLOE_TRY((r->skim.depth ? continue_object : step_between)(r, &rest, err));
    if (!r->skim.depth || r->lines->continues) return FLOE_OK;
    floe_buf_byte(&r->text, '\n');
    return r->skim.in_string ? end_object(r, err) : check_length(r, err); /* no string holds a line break */
}

static floe_status read_all(reader *r, floe_error *err) {
    while (!r->lines->ended) {
        FLOE_TRY(read_line(r, err));
        FLOE_TRY(floe_lines_next(r->lines, err));
    }
    if (r->skim.depth || r->array_line)
        return floe_lines_refuse(r->lines, r->skim.depth ? r->line : r->array_line, err,
                                 "starts a JSON %s that is never closed", r->skim.depth ? "object" : "array");
    if (r->has_items) r->lines->unit = "item";
    return FLOE_OK;
}

floe_status floe_labels_parse_objects(floe_lines *lines, floe_naming *naming, floe_label_sink sink,
                                      floe_error *err) {
    reader r = {.lines = lines, .naming = naming, .sink = sink};
    floe_status s = read_all(&r, err);
    floe_buf *buffers[] = {&r.text, &r.is_nan, &r.object, &r.keys, &r.changes, &r.joined};
    for (size_t i = 0; i < FLOE_COUNT(buffers); i++) floe_buf_release(buffers[i]);
    free(r.members);
    free(r.names);
    return s;
}
