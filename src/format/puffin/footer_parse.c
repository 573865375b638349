/* Parses a footer's JSON. The outer object and the list of blobs are walked here, and jansson gets one blob
 * at a time: a tree of the whole would take ten times its text, and could not tell where a bad blob lies. */
#include "format/puffin/footer.h"

#include "format/puffin/layout.h"

#include <jansson.h>
#include <stdlib.h>

static void skip_space(floe_cursor *c) {
    while (floe_cursor_left(c) && c->in.data[c->pos] && strchr(" \t\r\n", c->in.data[c->pos])) c->pos++;
}

/* Steps over `mark` if it comes next. */
static bool accept(floe_cursor *c, char mark) {
    skip_space(c);
    if (!floe_cursor_left(c) || c->in.data[c->pos] != mark) return false;
    c->pos++;
    return true;
}

static floe_status expect(floe_cursor *c, char mark, floe_error *err) {
    return accept(c, mark) ? FLOE_OK : floe_cursor_fail(c, err, "the footer's JSON lacks a '%c'", mark);
}

/* `*start` is left at the value, for messages about it. */
static floe_status take_value(floe_cursor *c, floe_cursor *start, json_t **out, floe_error *err) {
    skip_space(c);
    *start = *c;
    json_error_t problem = {0};
    *out = json_loadb((const char *)c->in.data + c->pos, floe_cursor_left(c),
                      JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &problem);
    c->pos += (size_t)floe_min((size_t)problem.position, floe_cursor_left(c));
    if (*out) return FLOE_OK;
    if (!problem.text[0] || json_error_code(&problem) == json_error_out_of_memory) return floe_no_memory(err);
    return floe_cursor_fail(c, err, "the footer's JSON is damaged (%s)", problem.text);
}

static bool is_absent(const json_t *value) { return !value || json_is_null(value); }

static const char *copy_text(char **room, const char *text) {
    const char *copy = *room;
    *room = stpcpy(*room, text) + 1;
    return copy;
}

/* Adds the bytes that the text of `properties` needs to `*room`. */
static floe_status measure_properties(const floe_cursor *at, json_t *properties, size_t *room,
                                      floe_error *err) {
    if (!is_absent(properties) && !json_is_object(properties))
        return floe_cursor_fail(at, err, "\"properties\" is not an object");
    const char *key;
    json_t *value;
    json_object_foreach(properties, key, value) {
        if (!json_is_string(value))
            return floe_cursor_fail(at, err, "the property %s is not a string", floe_quote(key));
        *room += strlen(key) + json_string_length(value) + 2;
    }
    return FLOE_OK;
}

static void copy_properties(json_t *properties, floe_puffin_property *to, char **room) {
    const char *key;
    json_t *value;
    json_object_foreach(properties, key, value) {
        to->key = copy_text(room, key);
        to->value = copy_text(room, json_string_value(value));
        to++;
    }
}

static floe_status keep_file_properties(const floe_cursor *at, json_t *properties, floe_puffin_footer *footer,
                                        floe_error *err) {
    size_t count = json_object_size(properties), size = count * sizeof *footer->properties;
    FLOE_TRY(measure_properties(at, properties, &size, err));
    if (!count) return FLOE_OK;
    if (!(footer->properties = malloc(size))) return floe_no_memory(err);
    char *room = (char *)(footer->properties + count);
    copy_properties(properties, footer->properties, &room);
    footer->property_count = count;
    return FLOE_OK;
}

static floe_status get_number(const floe_cursor *at, const json_t *blob, const char *key, int64_t *out,
                              floe_error *err) {
    const json_t *value = json_object_get(blob, key);
    if (!json_is_integer(value)) return floe_cursor_fail(at, err, "a blob lacks the integer \"%s\"", key);
    *out = json_integer_value(value);
    return FLOE_OK;
}

static floe_status get_numbers(const floe_cursor *at, const json_t *json, uint64_t blobs_end,
                               floe_puffin_blob *blob, floe_error *err) {
    int64_t offset, length;
    FLOE_TRY(get_number(at, json, "snapshot-id", &blob->snapshot_id, err));
    FLOE_TRY(get_number(at, json, "sequence-number", &blob->sequence_number, err));
    FLOE_TRY(get_number(at, json, "offset", &offset, err));
    FLOE_TRY(get_number(at, json, "length", &length, err));
    blob->offset = (uint64_t)offset;
    blob->length = (uint64_t)length;
    if (offset >= FLOE_PUFFIN_MAGIC_LENGTH && floe_fits(blob->offset, blob->length, blobs_end))
        return FLOE_OK;
    return floe_cursor_fail(at, err,
                            "a blob with offset %" PRId64 " and length %" PRId64
                            " does not lie between the magic and the footer",
                            offset, length);
}

static bool is_list_of_ids(const json_t *fields) {
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *id = json_array_get(fields, i);
        if (!json_is_integer(id) || json_integer_value(id) < INT32_MIN || json_integer_value(id) > INT32_MAX)
            return false;
    }
    return json_is_array(fields);
}

static floe_status keep_blob(const floe_cursor *at, const json_t *json, uint64_t blobs_end,
                             floe_puffin_footer *footer, floe_error *err) {
    json_t *type = json_object_get(json, "type"), *codec = json_object_get(json, "compression-codec");
    json_t *fields = json_object_get(json, "fields"), *properties = json_object_get(json, "properties");
    if (!json_is_string(type)) return floe_cursor_fail(at, err, "a blob lacks the string \"type\"");
    if (!is_list_of_ids(fields)) return floe_cursor_fail(at, err, "a blob lacks the list of ids \"fields\"");
    if (!is_absent(codec) && !json_is_string(codec))
        return floe_cursor_fail(at, err, "\"compression-codec\" is not a string");
    floe_puffin_blob blob = {.size = sizeof blob,
                             .field_count = json_array_size(fields),
                             .property_count = json_object_size(properties)};
    FLOE_TRY(get_numbers(at, json, blobs_end, &blob, err));
    size_t size = sizeof blob + blob.property_count * sizeof *blob.properties +
                  blob.field_count * sizeof *blob.fields + json_string_length(type) +
                  json_string_length(codec) + 2;
    FLOE_TRY(measure_properties(at, properties, &size, err));

    if (!floe_array_reserve(footer->blobs, footer->blob_cap, footer->blob_count + 1))
        return floe_no_memory(err);
    floe_puffin_blob *kept = malloc(size);
    if (!kept) return floe_no_memory(err);
    floe_puffin_property *pairs = (floe_puffin_property *)(kept + 1);
    int32_t *ids = (int32_t *)(pairs + blob.property_count);
    char *room = (char *)(ids + blob.field_count);
    copy_properties(properties, pairs, &room);
    for (size_t i = 0; i < blob.field_count; i++)
        ids[i] = (int32_t)json_integer_value(json_array_get(fields, i));
    blob.properties = pairs;
    blob.fields = ids;
    blob.type = copy_text(&room, json_string_value(type));
    if (!is_absent(codec)) blob.codec = copy_text(&room, json_string_value(codec));
    *kept = blob;
    footer->blobs[footer->blob_count++] = kept;
    return FLOE_OK;
}

static floe_status parse_blobs(floe_cursor *c, uint64_t blobs_end, floe_puffin_footer *footer,
                               floe_error *err) {
    FLOE_TRY(expect(c, '[', err));
    if (accept(c, ']')) return FLOE_OK;
    do {
        floe_cursor at;
        json_t *blob;
        FLOE_TRY(take_value(c, &at, &blob, err));
        floe_status s = keep_blob(&at, blob, blobs_end, footer, err);
        json_decref(blob);
        if (s) return s;
    } while (accept(c, ','));
    return expect(c, ']', err);
}

typedef enum { MEMBER_UNKNOWN, MEMBER_BLOBS, MEMBER_PROPERTIES, MEMBER_KINDS } member;

static floe_status take_key(floe_cursor *c, member *out, floe_error *err) {
    floe_cursor at;
    json_t *key;
    FLOE_TRY(take_value(c, &at, &key, err));
    bool is_string = json_is_string(key);
    *out = MEMBER_UNKNOWN;
    if (is_string && !strcmp(json_string_value(key), "blobs")) *out = MEMBER_BLOBS;
    if (is_string && !strcmp(json_string_value(key), "properties")) *out = MEMBER_PROPERTIES;
    json_decref(key);
    return is_string ? expect(c, ':', err) : floe_cursor_fail(&at, err, "the footer's JSON lacks a key");
}

static floe_status parse_member(floe_cursor *c, member kind, uint64_t blobs_end, floe_puffin_footer *footer,
                                floe_error *err) {
    if (kind == MEMBER_BLOBS) return parse_blobs(c, blobs_end, footer, err);
    floe_cursor at;
    json_t *value;
    FLOE_TRY(take_value(c, &at, &value, err));
    floe_status s = kind == MEMBER_PROPERTIES ? keep_file_properties(&at, value, footer, err) : FLOE_OK;
    json_decref(value);
    return s;
}

floe_status floe_puffin_footer_parse(floe_cursor *payload, uint64_t blobs_end, floe_puffin_footer *footer,
                                     floe_error *err) {
    bool seen[MEMBER_KINDS] = {false};
    FLOE_TRY(expect(payload, '{', err));
    do {
        member kind;
        FLOE_TRY(take_key(payload, &kind, err));
        if (kind != MEMBER_UNKNOWN && seen[kind])
            return floe_cursor_fail(payload, err, "the footer's JSON repeats a key");
        seen[kind] = true;
        FLOE_TRY(parse_member(payload, kind, blobs_end, footer, err));
    } while (accept(payload, ','));
    FLOE_TRY(expect(payload, '}', err));
    if (!seen[MEMBER_BLOBS]) return floe_cursor_fail(payload, err, "the footer lacks \"blobs\"");
    skip_space(payload);
    if (floe_cursor_left(payload))
        return floe_cursor_fail(payload, err, "stray bytes follow the footer's JSON");
    return FLOE_OK;
}

void floe_puffin_footer_release(floe_puffin_footer *footer) {
    for (size_t i = 0; i < footer->blob_count; i++) free(footer->blobs[i]);
    free(footer->blobs);
    free(footer->properties);
    *footer = (floe_puffin_footer){0};
}
