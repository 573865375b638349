/* Spells a schema as JSON, checks that a table still has it, and brings it back. */
#include "iceberg/schema.h"

#include "iceberg/new_file.h"
#include "util/json.h"
#include "util/text.h"

static const char *const type_names[] = {[FLOE_PARQUET_INT32] = "int",
                                         [FLOE_PARQUET_INT64] = "long",
                                         [FLOE_PARQUET_TIMESTAMP] = "timestamptz",
                                         [FLOE_PARQUET_STRING] = "string",
                                         [FLOE_PARQUET_BINARY] = "binary",
                                         [FLOE_PARQUET_DOUBLE] = "double",
                                         [FLOE_PARQUET_FLOAT] = "float",
                                         [FLOE_PARQUET_BOOLEAN] = "boolean",
                                         [FLOE_PARQUET_DATE] = "date"};

static json_t *type_json(const floe_parquet_field *c) {
    if (!c->list) return json_string(type_names[c->type]);
    return json_pack("{ss si ss sb}", "type", "list", "element-id", c->id + 1, "element", type_names[c->type],
                     "element-required", false);
}

/* NULL after the last. */
static const floe_parquet_field *column_at(const floe_schema *schema, const floe_typed_columns *typed,
                                           size_t i) {
    if (i < schema->count) return &schema->columns[i];
    return i - schema->count < floe_typed_count(typed) ? &typed->fields[i - schema->count] : NULL;
}

json_t *floe_schema_json(const floe_schema *schema, const floe_typed_columns *typed) {
    json_t *out = json_pack("{ss si s[i] s[]}", "type", "struct", "schema-id", 0, "identifier-field-ids",
                            schema->columns->id, "fields");
    const floe_parquet_field *c;
    if (schema->columns->id != 1) json_object_del(out, "identifier-field-ids");
    for (size_t i = 0; (c = column_at(schema, typed, i)); i++) {
        json_t *field = json_pack("{si ss sb so}", "id", c->id, "name", c->name, "required", !c->optional,
                                  "type", type_json(c));
        if (!json_array_append_new(json_object_get(out, "fields"), field)) continue;
        json_decref(out);
        return NULL;
    }
    return out;
}

static json_t *find_by_id(const json_t *items, const char *key, int64_t id) {
    for (size_t i = 0; id >= 0 && i < json_array_size(items); i++)
        if (floe_json_integer(json_array_get(items, i), key, -1) == id) return json_array_get(items, i);
    return NULL;
}

json_t *floe_schema_find(const json_t *root, int64_t id) {
    return find_by_id(json_object_get(root, "schemas"), "schema-id", id);
}

json_t *floe_schema_current(const json_t *root) {
    return floe_schema_find(root, floe_json_integer(root, "current-schema-id", -1));
}

static bool has_text(const json_t *object, const char *key, const char *text) {
    return floe_view_equal(floe_view_of(floe_json_string(object, key)), floe_view_of(text));
}

/* False for a type that floeberg does not write. */
static bool read_type(const json_t *field, floe_parquet_field *out) {
    const json_t *type = json_object_get(field, "type");
    int64_t id = floe_json_integer(field, "id", 0);
    *out = (floe_parquet_field){.id = (int32_t)id, .list = has_text(type, "type", "list")};
    if (id <= 0 || id >= INT32_MAX) return false;
    if (out->list && (floe_json_integer(type, "element-id", 0) != id + 1 ||
                      json_is_true(json_object_get(type, "element-required"))))
        return false;
    for (; out->type < FLOE_COUNT(type_names); out->type++)
        if (has_text(out->list ? type : field, out->list ? "element" : "type", type_names[out->type]))
            return true;
    return false;
}

static floe_status read_typed(const json_t *schema, floe_typed_columns **out, floe_error *err) {
    const json_t *fields = json_object_get(schema, "fields");
    floe_status s = FLOE_OK;
    *out = NULL;
    for (size_t i = 0; !s && i < json_array_size(fields) && floe_typed_count(*out) < FLOE_MAX_COLUMNS; i++) {
        floe_view key = floe_view_of(floe_json_string(json_array_get(fields, i), "name"));
        floe_parquet_field field;
        if (read_type(json_array_get(fields, i), &field) && field.id > FLOE_LAST_FIELD_ID &&
            floe_typed_name(&field) && key.len && !floe_typed_find(*out, key))
            s = floe_typed_add(out, key, field, err);
    }
    if (!s) return FLOE_OK;
    floe_typed_release(*out);
    *out = NULL;
    return s;
}

floe_status floe_schema_own_typed(const json_t *root, floe_typed_columns **out, floe_error *err) {
    const char *stated = floe_json_string(json_object_get(root, "properties"), FLOE_SCHEMA_PROPERTY);
    uint64_t id;
    return read_typed(
        floe_parse_decimal(floe_view_of(stated), &id) ? floe_schema_find(root, (int64_t)id) : NULL, out, err);
}

size_t floe_schema_count(const floe_metadata *metadata) {
    return json_array_size(json_object_get(metadata->root, "schemas"));
}

floe_status floe_schema_typed_at(const floe_metadata *metadata, size_t index, floe_typed_columns **out,
                                 floe_error *err) {
    return read_typed(json_array_get(json_object_get(metadata->root, "schemas"), index), out, err);
}

floe_status floe_snapshot_typed(const floe_metadata *metadata, const floe_snapshot *snapshot,
                                floe_typed_columns **out, floe_error *err) {
    int64_t id = -1;
    *out = NULL;
    if (snapshot) FLOE_TRY(floe_snapshot_schema_id(snapshot, &id, err));
    return read_typed(floe_schema_find(metadata->root, id), out, err);
}

floe_status floe_metadata_check_schema(const floe_metadata *metadata, const floe_schema *schema,
                                       floe_error *err) {
    const json_t *fields = json_object_get(floe_schema_current(metadata->root), "fields");
    const floe_parquet_field *c;
    for (size_t i = 0; (c = column_at(schema, metadata->typed, i)); i++) {
        const json_t *field = json_array_get(fields, i);
        floe_parquet_field found;
        if (floe_json_integer(field, "id", 0) != c->id) field = find_by_id(fields, "id", c->id);
        if (!has_text(field, "name", c->name) || !read_type(field, &found) || found.type != c->type ||
            found.list != c->list || json_is_true(json_object_get(field, "required")) == c->optional)
            return floe_fail(err, FLOE_UNSUPPORTED,
                             "another engine has %s the column '%s' of %s" FLOE_WAY_BACK,
                             field ? "changed" : "dropped", c->name, floe_quote(metadata->location));
    }
    if (json_array_size(fields) != schema->count + floe_typed_count(metadata->typed))
        return floe_fail(err, FLOE_UNSUPPORTED, "another engine has added a column to %s" FLOE_WAY_BACK,
                         floe_quote(metadata->location));
    const json_t *spec = find_by_id(json_object_get(metadata->root, "partition-specs"), "spec-id",
                                    floe_json_integer(metadata->root, "default-spec-id", -1));
    if (!spec || json_array_size(json_object_get(spec, "fields")))
        return floe_fail(err, FLOE_UNSUPPORTED, "another engine has partitioned %s" FLOE_WAY_BACK,
                         floe_quote(metadata->location));
    return FLOE_OK;
}

/* Finds the item of `list` whose fields are those of `wanted`, which is added if there is none. Takes over
 * `wanted`. */
static floe_status find_or_add(json_t *root, const char *list, const char *id_key, json_t *wanted,
                               int64_t *id, floe_error *err) {
    json_t *items = json_object_get(root, list);
    const json_t *item;
    for (*id = 0; (item = find_by_id(items, id_key, *id)); ++*id)
        if (json_equal(json_object_get(item, "fields"), json_object_get(wanted, "fields"))) break;
    bool failed =
        !wanted ||
        (!item && json_is_array(items) &&
         (json_object_set_new(wanted, id_key, json_integer(*id)) || json_array_append(items, wanted)));
    json_decref(wanted);
    return failed ? floe_no_memory(err) : FLOE_OK;
}

floe_status floe_schema_add(json_t *root, const floe_schema *schema, int64_t *id, floe_error *err) {
    return find_or_add(root, "schemas", "schema-id", floe_schema_json(schema, NULL), id, err);
}

/* The same, and points `current` at it. */
static floe_status choose(json_t *root, const char *list, const char *id_key, const char *current,
                          json_t *wanted, floe_error *err) {
    int64_t id;
    FLOE_TRY(find_or_add(root, list, id_key, wanted, &id, err));
    return json_object_set_new(root, current, json_integer(id)) ? floe_no_memory(err) : FLOE_OK;
}

floe_status floe_schema_set(json_t *root, const floe_schema *schema, const floe_typed_columns *typed,
                            floe_error *err) {
    json_t *properties = json_object_get(root, "properties");
    FLOE_TRY(choose(root, "schemas", "schema-id", "current-schema-id", floe_schema_json(schema, typed), err));
    json_object_del(properties, FLOE_SCHEMA_PROPERTY);
    if (!floe_typed_count(typed)) return FLOE_OK;
    int64_t last = floe_json_integer(root, "last-column-id", 0);
    for (const floe_parquet_field *c = typed->fields; c < typed->fields + typed->count; c++)
        if (last < c->id + c->list) last = c->id + c->list;
    const char *id = floe_decimal(floe_json_integer(root, "current-schema-id", 0));
    return json_object_set_new(root, "last-column-id", json_integer(last)) ||
                   json_object_set_new(properties, FLOE_SCHEMA_PROPERTY, json_string(id))
               ? floe_no_memory(err)
               : FLOE_OK;
}

floe_status floe_schema_reset(json_t *root, const floe_schema *schema, const floe_typed_columns *typed,
                              floe_error *err) {
    FLOE_TRY(floe_schema_set(root, schema, typed, err));
    FLOE_TRY(
        choose(root, "partition-specs", "spec-id", "default-spec-id", json_pack("{s[]}", "fields"), err));
    return choose(root, "sort-orders", "order-id", "default-sort-order-id", json_pack("{s[]}", "fields"),
                  err);
}
