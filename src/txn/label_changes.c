/* Compares sets of labels key by key. */
#include "txn/label_changes.h"

#include "table/attributes.h"
#include "util/json.h"

/* A new object with the spelling of each value, as a string. Release it after a failure too. */
static floe_status values_of(floe_view labels, json_t **out, floe_buf *key, floe_error *err) {
    if (!(*out = json_object())) return floe_no_memory(err);
    for (floe_json_member m; floe_json_next_member(&labels, &m);) {
        FLOE_TRY(floe_attributes_unescape(m.key, key, err));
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

floe_status floe_label_changes_find(floe_view before, floe_view after, floe_buf *out, floe_error *err) {
    json_t *old = NULL, *new = NULL;
    floe_buf key = {0};
    floe_json_member m;
    floe_status s = values_of(before, &old, &key, err);
    if (!s) s = values_of(after, &new, &key, err);
    floe_buf_clear(out);
    while (!s && floe_json_next_member(&after, &m) && !(s = floe_attributes_unescape(m.key, &key, err)))
        if (!floe_view_equal(value_at(old, &key), m.value)) floe_buf_json_member(out, m.key, m.value);
    while (!s && floe_json_next_member(&before, &m) && !(s = floe_attributes_unescape(m.key, &key, err)))
        if (!json_object_get(new, (const char *)key.data))
            floe_buf_json_member(out, m.key, floe_view_of("null"));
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
    floe_json_member m;
    floe_status s = values_of(before, &old, &key, err);
    if (!s) s = values_of(theirs, &rival, &key, err);
    for (floe_view rest = changes;
         !s && floe_json_next_member(&rest, &m) && !(s = floe_attributes_unescape(m.key, &key, err));) {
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
