/* Writes a footer's JSON, a blob at a time, so that only the text stays in memory. */
#include "format/puffin/footer.h"

#include "util/text.h"

#include <jansson.h>

static const char opening[] = "{\"blobs\":[";

static floe_status check_text(const char *text, const char *what, floe_error *err) {
    floe_view view = floe_view_of(text);
    if (!text) return floe_fail(err, FLOE_INVALID, "%s is missing", what);
    if (floe_utf8_valid_prefix(view) == view.len) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s is not UTF-8: %s", what, floe_quote(text));
}

static floe_status set_text(json_t *object, const char *key, const char *text, floe_error *err) {
    return json_object_set_new_nocheck(object, key, json_string_nocheck(text)) ? floe_no_memory(err)
                                                                               : FLOE_OK;
}

static floe_status set_properties(json_t *object, const floe_puffin_property *properties, size_t count,
                                  floe_error *err) {
    for (size_t i = 0; i < count; i++) {
        const char *key = properties[i].key;
        FLOE_TRY(check_text(key, "a property's key", err));
        FLOE_TRY(check_text(properties[i].value, "a property's value", err));
        if (json_object_get(object, key))
            return floe_fail(err, FLOE_INVALID, "the property %s is given twice", floe_quote(key));
        FLOE_TRY(set_text(object, key, properties[i].value, err));
    }
    return FLOE_OK;
}

static floe_status set_optional_parts(json_t *object, const floe_puffin_blob *blob, floe_error *err) {
    json_t *fields = json_object_get(object, "fields");
    for (size_t i = 0; i < blob->field_count; i++)
        if (json_array_append_new(fields, json_integer(blob->fields[i]))) return floe_no_memory(err);
    if (blob->codec) FLOE_TRY(set_text(object, "compression-codec", blob->codec, err));
    if (!blob->property_count) return FLOE_OK;
    json_t *properties = json_object();
    if (json_object_set_new_nocheck(object, "properties", properties)) return floe_no_memory(err);
    return set_properties(properties, blob->properties, blob->property_count, err);
}

static int append_piece(const char *piece, size_t length, void *json) {
    floe_buf_append(json, piece, length);
    return 0;
}

static floe_status append(floe_buf *json, const char *before, const json_t *value, const char *after,
                          floe_error *err) {
    size_t length = json->len;
    if (!length) floe_buf_text(json, opening);
    floe_buf_text(json, before);
    bool failed = json_dump_callback(value, append_piece, json, JSON_COMPACT) != 0;
    floe_buf_text(json, after);
    failed |= json->failed;
    if (!failed && json->len <= FLOE_PUFFIN_MAX_FOOTER) return FLOE_OK;
    json->len = length;
    json->failed = false;
    if (failed) return floe_no_memory(err);
    return floe_fail(err, FLOE_INVALID, "a Puffin footer holds at most %zu bytes", FLOE_PUFFIN_MAX_FOOTER);
}

floe_status floe_puffin_footer_add(floe_buf *json, const floe_puffin_blob *blob, floe_error *err) {
    FLOE_TRY(check_text(blob->type, "a blob's type", err));
    json_t *object =
        json_pack("{ss s[] sI sI sI sI}", "type", blob->type, "fields", "snapshot-id",
                  (json_int_t)blob->snapshot_id, "sequence-number", (json_int_t)blob->sequence_number,
                  "offset", (json_int_t)blob->offset, "length", (json_int_t)blob->length);
    floe_status s = object ? set_optional_parts(object, blob, err) : floe_no_memory(err);
    if (!s) s = append(json, json->len ? "," : "", object, "", err);
    json_decref(object);
    return s;
}

floe_status floe_puffin_footer_finish(floe_buf *json, const floe_puffin_property *properties, size_t count,
                                      floe_error *err) {
    json_t *object = json_object();
    floe_status s = object ? set_properties(object, properties, count, err) : floe_no_memory(err);
    if (!s && !json_object_get(object, "created-by"))
        s = set_text(object, "created-by", "floeberg " FLOE_VERSION, err);
    if (!s) s = append(json, "],\"properties\":", object, "}", err);
    json_decref(object);
    return s;
}
