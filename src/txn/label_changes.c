/* Compares sets of labels key by key. */
#include "txn/label_changes.h"

#include "format/puffin/json_scan.h"
#include "table/attributes.h"
#include "util/error.h"

#include <jansson.h>

/* Sets `key` to the member's key without its escapes, and a NUL. */
static floe_status plain_key(floe_attribute member, floe_buf *key, floe_error *err) {
    floe_cursor c = floe_cursor_at(member.key, "a file's attributes", 0);
    floe_buf_clear(key);
    return floe_json_scan_string(&c, "a key", key, err);
}

/* A new object with the spelling of each value, as a string. Release it after a failure too. */
static floe_status values_of(floe_view labels, json_t **out, floe_buf *key, floe_error *err) {
    if (!(*out = json_object())) return floe_no_memory(err);
    for (floe_attribute m; floe_attributes_next(&labels, &m);) {
        FLOE_TRY(plain_key(m, key, err));
        if (json_object_set_new_nocheck(*out, (const char *)key->data,
                                        json_stringn_nocheck((const char *)m.value.data, m.value.len)))
            return floe_no_memory(err);
    }
    return FLOE_OK;
}

static floe_view value_at(const json_t *values, const floe_buf *key) {
    const json_t *value = json_object_get(values, (const char *)key->data);
    return value ? floe_view_at(json_string_value(value), json_string_length(value)) : floe_view_of("null");
}

static void append_change(floe_buf *out, floe_view key, floe_view value) {
    floe_buf_byte(out, out->len ? ',' : '{');
    floe_buf_view_append(out, key);
    floe_buf_byte(out, ':');
    floe_buf_view_append(out, value);
}

floe_status floe_label_changes_find(floe_view before, floe_view after, floe_buf *out, floe_error *err) {
    json_t *old = NULL, *new = NULL;
    floe_buf key = {0};
    floe_attribute m;
    floe_status s = values_of(before, &old, &key, err);
    if (!s) s = values_of(after, &new, &key, err);
    floe_buf_clear(out);
    while (!s && floe_attributes_next(&after, &m) && !(s = plain_key(m, &key, err)))
        if (!floe_view_equal(value_at(old, &key), m.value)) append_change(out, m.key, m.value);
    while (!s && floe_attributes_next(&before, &m) && !(s = plain_key(m, &key, err)))
        if (!json_object_get(new, (const char *)key.data)) append_change(out, m.key, floe_view_of("null"));
    if (out->len) floe_buf_byte(out, '}');
    json_decref(old);
    json_decref(new);
    floe_buf_release(&key);
    return s ? s : floe_buf_status(out, err);
}

floe_status floe_label_changes_apply(floe_view before, floe_view changes, floe_view theirs, floe_buf *out,
                                     floe_error *err) {
    json_t *old = NULL, *rival = NULL;
    floe_buf key = {0};
    floe_attribute m;
    floe_status s = values_of(before, &old, &key, err);
    if (!s) s = values_of(theirs, &rival, &key, err);
    for (floe_view rest = changes; !s && floe_attributes_next(&rest, &m) && !(s = plain_key(m, &key, err));) {
        floe_view now = value_at(rival, &key);
        if (!floe_view_equal(now, value_at(old, &key)) && !floe_view_equal(now, m.value))
            s = floe_fail(err, FLOE_CONFLICT, "the attribute %s would get two different values",
                          floe_quote((const char *)key.data));
    }
    json_decref(old);
    json_decref(rival);
    floe_buf_release(&key);
    return s ? s : floe_attributes_merge(theirs, changes, out, err);
}
