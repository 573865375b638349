/* Parses a footer's JSON. */
#include "format/puffin/footer.h"

#include "util/json_scan.h"

#include <stdlib.h>

typedef struct {
    floe_buf text; /* keys and values in turn, each with its NUL */
    size_t count;
} property_list;

typedef struct {
    floe_puffin_footer *footer;
    uint64_t blobs_end;
    unsigned file_members, blob_members; /* a bit for each that was seen */
    /* The parts of the blob that is being read. Their memory serves every blob. */
    floe_puffin_blob blob;
    floe_buf type, codec, fields;
    property_list properties;
} parser;

/* Gives the place of `key` among `names`, or `count` if it is not one of them. */
static floe_status identify(const floe_cursor *c, const char *key, const char *const *names, unsigned count,
                            unsigned *seen, unsigned *out, floe_error *err) {
    for (*out = 0; *out < count; ++*out) {
        if (strcmp(key, names[*out])) continue;
        if (*seen >> *out & 1) return floe_cursor_fail(c, err, "the footer repeats \"%s\"", key);
        *seen |= 1u << *out;
        break;
    }
    return FLOE_OK;
}

static floe_status take_property(void *context, const char *key, floe_cursor *c, floe_error *err) {
    property_list *list = context;
    list->count++;
    floe_buf_append(&list->text, key, strlen(key) + 1);
    return floe_json_scan_string(c, "a property", &list->text, err);
}

static floe_status take_properties(floe_cursor *c, property_list *list, floe_error *err) {
    return floe_json_scan_null(c) ? FLOE_OK
                                  : floe_json_scan_object(c, "properties", take_property, list, err);
}

static size_t size_of_properties(const property_list *list) {
    return list->count * sizeof(floe_puffin_property) + list->text.len;
}

static void point_at_text(floe_puffin_property *pairs, size_t count, const char *text) {
    for (size_t i = 0; i < count; i++) {
        pairs[i].key = text;
        pairs[i].value = strchr(text, 0) + 1;
        text = strchr(pairs[i].value, 0) + 1;
    }
}

static int by_key(const void *a, const void *b) {
    return strcmp(((const floe_puffin_property *)a)->key, ((const floe_puffin_property *)b)->key);
}

/* Fills size_of_properties bytes at `pairs`, in the footer's order, and empties the list. */
static floe_status move_properties(const floe_cursor *at, property_list *list, floe_puffin_property *pairs,
                                   floe_error *err) {
    size_t count = list->count;
    if (!count) return FLOE_OK;
    const char *text = memcpy(pairs + count, list->text.data, list->text.len);
    list->count = list->text.len = 0;
    point_at_text(pairs, count, text);
    qsort(pairs, count, sizeof *pairs, by_key);
    for (size_t i = 1; i < count; i++)
        if (!by_key(&pairs[i - 1], &pairs[i]))
            return floe_cursor_fail(at, err, "the footer repeats the property %s", floe_quote(pairs[i].key));
    point_at_text(pairs, count, text);
    return FLOE_OK;
}

static floe_status take_field(void *context, const char *key, floe_cursor *c, floe_error *err) {
    (void)key;
    floe_cursor at = *c;
    int64_t id;
    FLOE_TRY(floe_json_scan_integer(c, "a field id", &id, err));
    if (id < INT32_MIN || id > INT32_MAX) return floe_cursor_fail(&at, err, "a field id is over 32 bits");
    floe_buf_append(context, &(int32_t){(int32_t)id}, sizeof(int32_t));
    return floe_buf_status(context, err);
}

/* Those before CODEC are required. */
enum { TYPE, FIELDS, SNAPSHOT_ID, SEQUENCE_NUMBER, OFFSET, LENGTH, CODEC, PROPERTIES, BLOB_MEMBERS };
static const char *const blob_members[BLOB_MEMBERS] = {
    "type",   "fields", "snapshot-id",       "sequence-number",
    "offset", "length", "compression-codec", "properties"};

static floe_status take_blob_member(void *context, const char *key, floe_cursor *c, floe_error *err) {
    parser *p = context;
    unsigned member;
    FLOE_TRY(identify(c, key, blob_members, BLOB_MEMBERS, &p->blob_members, &member, err));
    switch (member) {
    case TYPE: return floe_json_scan_string(c, key, &p->type, err);
    case FIELDS: return floe_json_scan_list(c, key, take_field, &p->fields, err);
    case SNAPSHOT_ID: return floe_json_scan_integer(c, key, &p->blob.snapshot_id, err);
    case SEQUENCE_NUMBER: return floe_json_scan_integer(c, key, &p->blob.sequence_number, err);
    case OFFSET: return floe_json_scan_integer(c, key, (int64_t *)&p->blob.offset, err);
    case LENGTH: return floe_json_scan_integer(c, key, (int64_t *)&p->blob.length, err);
    case CODEC: return floe_json_scan_null(c) ? FLOE_OK : floe_json_scan_string(c, key, &p->codec, err);
    case PROPERTIES: return take_properties(c, &p->properties, err);
    default: return floe_json_scan_any(c, err);
    }
}

/* Empties `part` into the bytes before `*end`. NULL if it is empty. */
static const void *move_before(uint8_t **end, floe_buf *part) {
    size_t length = part->len;
    part->len = 0;
    return length ? memcpy(*end -= length, part->data, length) : NULL;
}

static floe_status keep_blob(parser *p, const floe_cursor *at, floe_error *err) {
    floe_puffin_footer *footer = p->footer;
    /* The ids come last, where a size that is a multiple of theirs aligns them. */
    size_t size = sizeof p->blob + size_of_properties(&p->properties) + p->type.len + p->codec.len;
    size += -size % sizeof(int32_t) + p->fields.len;
    if (!floe_array_reserve(footer->blobs, footer->blob_cap, footer->blob_count + 1))
        return floe_no_memory(err);
    floe_puffin_blob *blob = malloc(size);
    if (!blob) return floe_no_memory(err);
    footer->blobs[footer->blob_count++] = blob;
    floe_puffin_property *pairs = (floe_puffin_property *)(blob + 1);
    uint8_t *end = (uint8_t *)blob + size;
    *blob = p->blob;
    blob->field_count = p->fields.len / sizeof(int32_t);
    blob->fields = move_before(&end, &p->fields);
    blob->type = move_before(&end, &p->type);
    blob->codec = move_before(&end, &p->codec);
    blob->property_count = p->properties.count;
    blob->properties = pairs;
    return move_properties(at, &p->properties, pairs, err);
}

static floe_status take_blob(void *context, const char *key, floe_cursor *c, floe_error *err) {
    (void)key;
    parser *p = context;
    floe_cursor at = *c;
    p->blob_members = 0;
    FLOE_TRY(floe_json_scan_object(c, "a blob", take_blob_member, p, err));
    for (unsigned member = 0; member < CODEC; member++)
        if (!(p->blob_members >> member & 1))
            return floe_cursor_fail(&at, err, "a blob lacks \"%s\"", blob_members[member]);
    if (p->blob.offset < FLOE_PUFFIN_MAGIC_LENGTH || !floe_fits(p->blob.offset, p->blob.length, p->blobs_end))
        return floe_cursor_fail(&at, err,
                                "a blob with offset %" PRId64 " and length %" PRId64
                                " does not lie between the magic and the footer",
                                (int64_t)p->blob.offset, (int64_t)p->blob.length);
    return keep_blob(p, &at, err);
}

static floe_status take_file_properties(parser *p, floe_cursor *c, floe_error *err) {
    floe_cursor at = *c;
    FLOE_TRY(take_properties(c, &p->properties, err));
    if (!p->properties.count) return FLOE_OK;
    if (!(p->footer->properties = malloc(size_of_properties(&p->properties)))) return floe_no_memory(err);
    p->footer->property_count = p->properties.count;
    return move_properties(&at, &p->properties, p->footer->properties, err);
}

enum { BLOBS, FILE_PROPERTIES, FILE_MEMBERS };

static floe_status take_file_member(void *context, const char *key, floe_cursor *c, floe_error *err) {
    static const char *const names[FILE_MEMBERS] = {"blobs", "properties"};
    parser *p = context;
    unsigned member;
    FLOE_TRY(identify(c, key, names, FILE_MEMBERS, &p->file_members, &member, err));
    if (member == BLOBS) return floe_json_scan_list(c, key, take_blob, p, err);
    return member == FILE_PROPERTIES ? take_file_properties(p, c, err) : floe_json_scan_any(c, err);
}

floe_status floe_puffin_footer_parse(floe_cursor *payload, uint64_t blobs_end, floe_puffin_footer *footer,
                                     floe_error *err) {
    parser p = {.footer = footer, .blobs_end = blobs_end, .blob = FLOE_PUFFIN_BLOB_INIT};
    floe_status s = floe_json_scan_object(payload, "the footer", take_file_member, &p, err);
    floe_buf_release(&p.type);
    floe_buf_release(&p.codec);
    floe_buf_release(&p.fields);
    floe_buf_release(&p.properties.text);
    if (s) return s;
    if (!(p.file_members >> BLOBS & 1)) return floe_cursor_fail(payload, err, "the footer lacks \"blobs\"");
    floe_json_scan_space(payload);
    if (!floe_cursor_left(payload)) return FLOE_OK;
    return floe_cursor_fail(payload, err, "stray bytes follow the footer's JSON");
}

void floe_puffin_footer_release(floe_puffin_footer *footer) {
    for (size_t i = 0; i < footer->blob_count; i++) free(footer->blobs[i]);
    free(footer->blobs);
    free(footer->properties);
    *footer = (floe_puffin_footer){0};
}
