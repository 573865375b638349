/* Writes a footer's JSON, a blob at a time, so that only the text stays in memory. */
#include "format/puffin/footer.h"

#include "util/json.h"
#include "util/text.h"

static const char opening[] = "{\"blobs\":[";

static floe_status check_text(const char *text, const char *what, floe_error *err) {
    floe_view view = floe_view_of(text);
    if (!text) return floe_fail(err, FLOE_INVALID, "%s is missing", what);
    if (floe_utf8_valid_prefix(view) == view.len) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s is not UTF-8: %s", what, floe_quote(text));
}

static floe_status set_property(json_t *object, floe_puffin_property p, floe_error *err) {
    FLOE_TRY(check_text(p.key, "a property's key", err));
    FLOE_TRY(check_text(p.value, "a property's value", err));
    if (json_object_get(object, p.key))
        return floe_fail(err, FLOE_INVALID, "the property %s is given twice", floe_quote(p.key));
    return json_object_set_new_nocheck(object, p.key, json_string_nocheck(p.value)) ? floe_no_memory(err)
                                                                                    : FLOE_OK;
}

static floe_status append_properties(floe_buf *json, const floe_puffin_property *properties, size_t count,
                                     bool of_file, floe_error *err) {
    static const floe_puffin_property creator = {"created-by", "floeberg " FLOE_VERSION};
    json_t *object = json_object();
    floe_status s = object ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < count; i++) s = set_property(object, properties[i], err);
    if (!s && of_file && !json_object_get(object, creator.key)) s = set_property(object, creator, err);
    floe_buf_text(json, ",\"properties\":");
    floe_buf_json(json, object);
    json_decref(object);
    return s;
}

/* Closes the object that is being written. After any failure, cuts `json` back to `start`. */
static floe_status close_or_undo(floe_buf *json, size_t start, floe_status s, floe_error *err) {
    floe_buf_byte(json, '}');
    if (!s) s = floe_buf_status(json, err);
    if (!s && json->len > FLOE_PUFFIN_MAX_FOOTER)
        s = floe_fail(err, FLOE_INVALID, "a Puffin footer holds at most %zu bytes", FLOE_PUFFIN_MAX_FOOTER);
    if (s) json->len = start;
    json->failed = false;
    return s;
}

floe_status floe_puffin_footer_add(floe_buf *json, const floe_puffin_blob *blob, floe_error *err) {
    FLOE_TRY(check_text(blob->type, "a blob's type", err));
    size_t start = json->len;
    floe_buf_printf(json, "%s{\"type\":", start ? "," : opening);
    floe_buf_json_string(json, floe_view_of(blob->type));
    floe_buf_text(json, ",\"fields\":[");
    for (size_t i = 0; i < blob->field_count; i++)
        floe_buf_printf(json, "%s%" PRId32, i ? "," : "", blob->fields[i]);
    floe_buf_printf(json, "],\"snapshot-id\":%" PRId64 ",\"sequence-number\":%" PRId64, blob->snapshot_id,
                    blob->sequence_number);
    floe_buf_printf(json, ",\"offset\":%" PRIu64 ",\"length\":%" PRIu64, blob->offset, blob->length);
    if (blob->codec) floe_buf_printf(json, ",\"compression-codec\":\"%s\"", blob->codec);
    size_t count = blob->property_count;
    return close_or_undo(json, start,
                         count ? append_properties(json, blob->properties, count, false, err) : FLOE_OK, err);
}

floe_status floe_puffin_footer_finish(floe_buf *json, const floe_puffin_property *properties, size_t count,
                                      floe_error *err) {
    size_t start = json->len;
    floe_buf_printf(json, "%s]", start ? "" : opening);
    return close_or_undo(json, start, append_properties(json, properties, count, true, err), err);
}
