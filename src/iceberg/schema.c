/* Spells a schema as JSON, checks that a table still has it, and brings it back. */
#include "iceberg/schema.h"

#include "util/json.h"

static const char *const type_names[] = {[FLOE_PARQUET_INT32] = "int",
                                         [FLOE_PARQUET_INT64] = "long",
                                         [FLOE_PARQUET_TIMESTAMP] = "timestamptz",
                                         [FLOE_PARQUET_STRING] = "string",
                                         [FLOE_PARQUET_BINARY] = "binary"};

json_t *floe_schema_json(const floe_schema *schema) {
    json_t *out = json_pack("{ss si s[i] s[]}", "type", "struct", "schema-id", 0, "identifier-field-ids",
                            schema->columns->id, "fields");
    if (schema->columns->id != 1) json_object_del(out, "identifier-field-ids");
    for (const floe_parquet_field *c = schema->columns; c < schema->columns + schema->count; c++) {
        json_t *field = json_pack("{si ss sb ss}", "id", c->id, "name", c->name, "required", !c->optional,
                                  "type", type_names[c->type]);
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

floe_status floe_metadata_check_schema(const floe_metadata *metadata, const floe_schema *schema,
                                       floe_error *err) {
    const json_t *fields = json_object_get(floe_schema_current(metadata->root), "fields");
    for (const floe_parquet_field *c = schema->columns; c < schema->columns + schema->count; c++) {
        const json_t *field = find_by_id(fields, "id", c->id);
        if (!has_text(field, "name", c->name) || !has_text(field, "type", type_names[c->type]) ||
            json_is_true(json_object_get(field, "required")) == c->optional)
            return floe_fail(err, FLOE_UNSUPPORTED,
                             "another engine has %s the column '%s' of %s" FLOE_WAY_BACK,
                             field ? "changed" : "dropped", c->name, floe_quote(metadata->location));
    }
    if (json_array_size(fields) != schema->count)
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
    return find_or_add(root, "schemas", "schema-id", floe_schema_json(schema), id, err);
}

/* The same, and points `current` at it. */
static floe_status choose(json_t *root, const char *list, const char *id_key, const char *current,
                          json_t *wanted, floe_error *err) {
    int64_t id;
    FLOE_TRY(find_or_add(root, list, id_key, wanted, &id, err));
    return json_object_set_new(root, current, json_integer(id)) ? floe_no_memory(err) : FLOE_OK;
}

floe_status floe_schema_reset(json_t *root, const floe_schema *schema, floe_error *err) {
    FLOE_TRY(choose(root, "schemas", "schema-id", "current-schema-id", floe_schema_json(schema), err));
    FLOE_TRY(
        choose(root, "partition-specs", "spec-id", "default-spec-id", json_pack("{s[]}", "fields"), err));
    return choose(root, "sort-orders", "order-id", "default-sort-order-id", json_pack("{s[]}", "fields"),
                  err);
}
