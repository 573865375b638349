/* Checks, matches and merges attributes. Their text is kept, since parsing and printing would round numbers.
 */
#include "table/attributes.h"

#include "pack/typed_value.h"
#include "util/json.h"

/* Far enough below where the parsers of Python and Spark give up. */
enum { MOST_DEPTH = 256 };
enum { FEW_CHANGES = 16 };

static void append_compact(floe_buf *out, floe_view json) {
    for (floe_json_skim s = {0}; s.at < json.len;) {
        size_t start = s.at;
        if (floe_json_skim_step(&s, json) > ' ') floe_buf_append(out, json.data + start, s.at - start);
    }
}

static floe_status check_length(size_t length, floe_error *err) {
    if (length <= FLOE_MAX_ATTRIBUTES) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "the attributes have %zu bytes, past the limit of %d", length,
                     FLOE_MAX_ATTRIBUTES);
}

floe_status floe_attributes_check(const char *json, floe_buf *out, floe_error *err) {
    floe_view text = floe_view_of(json);
    floe_buf_clear(out);
    if (!json) return FLOE_OK;
    FLOE_TRY(check_length(text.len, err));
    if (text.len > MOST_DEPTH && floe_json_measure(text).depth > MOST_DEPTH)
        return floe_fail(err, FLOE_INVALID, "the attributes nest past the limit of %d levels", MOST_DEPTH);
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

/* ---- Members, as they are spelled. The text is not checked again, but any text is safe ---- */

floe_status floe_attributes_unescape(floe_view spelled, floe_buf *out, floe_error *err) {
    floe_cursor c = floe_cursor_at(spelled, "a file's attributes", 0);
    floe_buf_clear(out);
    return floe_json_scan_string(&c, "a key", out, err);
}

static bool has_text(floe_view token, const char *text) {
    if (!token.len || token.data[0] == '{' || token.data[0] == '[') return false;
    if (token.data[0] != '"') return floe_view_equal(token, floe_view_of(text));
    if (!memchr(token.data, '\\', token.len))
        return token.len > 1 &&
               floe_view_equal((floe_view){token.data + 1, token.len - 2}, floe_view_of(text));
    floe_buf plain = {0};
    bool equal = !floe_attributes_unescape(token, &plain, NULL) && !strcmp((const char *)plain.data, text);
    floe_buf_release(&plain);
    return equal;
}

/* A column respells its values, and "0.50" should still find the files that were given it. */
static bool has_value(floe_view token, const floe_typed_columns *typed, const floe_condition *condition) {
    const floe_parquet_field *field = floe_typed_find(typed, floe_view_of(condition->key));
    if (!field || field->list || field->type == FLOE_PARQUET_STRING) return false;
    floe_parquet_value stored, given;
    floe_buf text = {0};
    bool equal = floe_typed_read(field->type, floe_view_of(condition->value), &text, &given) && !given.null &&
                 floe_typed_read(field->type, token, &text, &stored) && !stored.null &&
                 stored.number == given.number;
    floe_buf_release(&text);
    return equal;
}

bool floe_attributes_match(floe_view attributes, const floe_typed_columns *typed, const floe_condition *where,
                           size_t count) {
    for (size_t i = 0; i < count; i++) {
        floe_view rest = floe_view_at(attributes.data, attributes.len);
        floe_json_member m;
        do {
            if (!floe_json_next_member(&rest, &m)) return false;
        } while (!has_text(m.key, where[i].key));
        if (!has_text(m.value, where[i].value) && !has_value(m.value, typed, &where[i])) return false;
    }
    return true;
}

static floe_view spelling_of(floe_json_member m) {
    return (floe_view){m.key.data, (size_t)(m.value.data + m.value.len - m.key.data)};
}

static bool is_null(floe_json_member m) { return floe_view_equal(m.value, floe_view_of("null")); }

static floe_view view_of_string(const json_t *string) {
    return floe_view_at(json_string_value(string), json_string_length(string));
}

static void append_member(floe_buf *out, floe_view spelling) {
    floe_buf_byte(out, out->len ? ',' : '{');
    floe_buf_view_append(out, spelling);
}

static floe_status end_object(floe_buf *out, floe_error *err) {
    if (out->len) floe_buf_byte(out, '}');
    FLOE_TRY(floe_buf_status(out, err));
    return check_length(out->len, err);
}

typedef enum { AS_IT_IS, NULL_REMOVES, MUST_AGREE } merge_rule;

static floe_status set_members(floe_attributes_joiner *j, floe_view json, merge_rule rule, floe_error *err) {
    if (!j->members && !(j->members = json_object())) return floe_no_memory(err);
    for (floe_json_member m; floe_json_next_member(&json, &m);) {
        FLOE_TRY(floe_attributes_unescape(m.key, &j->key, err));
        const char *key = (const char *)j->key.data;
        floe_view spelling = spelling_of(m);
        const json_t *rival = rule == MUST_AGREE ? json_object_get(j->members, key) : NULL;
        if (rival && !floe_view_equal(view_of_string(rival), spelling))
            return floe_fail(err, FLOE_INVALID, "gives %s another value", floe_quote(key));
        if (!rival) j->length += 1 + spelling.len;
        if (rule == NULL_REMOVES && is_null(m))
            json_object_del(j->members, key);
        else if (json_object_set_new_nocheck(j->members, key,
                                             json_stringn_nocheck((const char *)spelling.data, spelling.len)))
            return floe_no_memory(err);
    }
    return FLOE_OK;
}

floe_status floe_attributes_joiner_add(floe_attributes_joiner *j, floe_view changes, floe_error *err) {
    FLOE_TRY(set_members(j, changes, MUST_AGREE, err));
    return check_length(j->length + 1, err);
}

floe_status floe_attributes_joiner_finish(floe_attributes_joiner *j, floe_buf *out, floe_error *err) {
    floe_buf_clear(out);
    for (void *at = json_object_iter(j->members); at; at = json_object_iter_next(j->members, at)) {
        append_member(out, view_of_string(json_object_iter_value(at)));
    }
    floe_attributes_joiner_release(j);
    return end_object(out, err);
}

void floe_attributes_joiner_release(floe_attributes_joiner *j) {
    json_decref(j->members);
    floe_buf_release(&j->key);
    *j = (floe_attributes_joiner){0};
}

static floe_status combine(floe_view stored, floe_view changes, merge_rule rule, floe_buf *out,
                           floe_error *err) {
    floe_attributes_joiner j = {0};
    floe_buf_clear(out);
    floe_status s = set_members(&j, stored, AS_IT_IS, err);
    if (!s) s = set_members(&j, changes, rule, err);
    if (!s) s = floe_attributes_joiner_finish(&j, out, err);
    floe_attributes_joiner_release(&j);
    return s;
}

static bool has_escapes(floe_json_member m) { return memchr(m.key.data, '\\', m.key.len); }

/* The usual case takes no hash table: a few changes, and keys that are equal only if they are spelled so. */
static bool merge_few(floe_view stored, floe_view changes, floe_buf *out) {
    floe_json_member few[FEW_CHANGES], m;
    bool applied[FEW_CHANGES] = {0};
    size_t count = 0;
    for (; floe_json_next_member(&changes, &m); few[count++] = m)
        if (count == FEW_CHANGES || has_escapes(m)) return false;
    floe_buf_clear(out);
    while (floe_json_next_member(&stored, &m)) {
        size_t i = 0;
        if (has_escapes(m)) return false;
        while (i < count && !floe_view_equal(few[i].key, m.key)) i++;
        if (i < count) applied[i] = true;
        if (i == count || !is_null(few[i])) append_member(out, spelling_of(i < count ? few[i] : m));
    }
    for (size_t i = 0; i < count; i++)
        if (!applied[i] && !is_null(few[i])) append_member(out, spelling_of(few[i]));
    return true;
}

floe_status floe_attributes_merge(floe_view stored, floe_view changes, floe_buf *out, floe_error *err) {
    return merge_few(stored, changes, out) ? end_object(out, err)
                                           : combine(stored, changes, NULL_REMOVES, out, err);
}

floe_status floe_attributes_join(floe_view first, floe_view second, floe_buf *out, floe_error *err) {
    return combine(first, second, MUST_AGREE, out, err);
}
