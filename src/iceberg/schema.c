/* The columns and properties of a store, and the check that they are still what they were. */
#include "iceberg/schema.h"

#include "util/json.h"

#define COLUMNS(FIRST, NEXT)                                                                                 \
    FIRST(1, "path", "string", true)                                                                         \
    NEXT(2, "size", "long", true)                                                                            \
    NEXT(3, "modified", "timestamptz", true)                                                                 \
    NEXT(4, "checksum", "string", true)                                                                      \
    NEXT(5, "mode", "int", false)                                                                            \
    NEXT(6, "attributes", "string", false)                                                                   \
    NEXT(7, "content", "binary", false)

#define AS_JSON(id, name, type, required)                                                                    \
    "{\"id\":" #id ",\"name\":\"" name "\",\"required\":" #required ",\"type\":\"" type "\"}"
#define AS_MORE_JSON(id, name, type, required)                                                               \
    ",{\"id\":" #id ",\"name\":\"" name "\",\"required\":" #required ",\"type\":\"" type "\"}"
#define AS_ROW(id, name, type, required) {name, type, id, required},

const char floe_table_schema[] = "{\"type\":\"struct\",\"schema-id\":0,\"identifier-field-ids\":[1],"
                                 "\"fields\":[" COLUMNS(AS_JSON, AS_MORE_JSON) "]}";

static const struct {
    const char *name, *type;
    int id;
    bool required;
} columns[FLOE_TABLE_FIELDS] = {COLUMNS(AS_ROW, AS_ROW)};

const floe_property floe_table_properties[] = {{FLOE_FORMAT_PROPERTY, "1"},
                                               {"gc.enabled", "false"},
                                               {"write.delete.mode", "merge-on-read"},
                                               {"write.update.mode", "merge-on-read"},
                                               {"write.merge.mode", "merge-on-read"},
                                               {"write.metadata.metrics.column.content", "none"},
                                               {"write.target-file-size-bytes", "134217728"},
                                               {"read.parquet.vectorization.batch-size", "256"},
                                               {NULL, NULL}};

static json_t *find_by_id(const json_t *items, const char *key, int64_t id) {
    for (size_t i = 0; id >= 0 && i < json_array_size(items); i++)
        if (floe_json_integer(json_array_get(items, i), key, -1) == id) return json_array_get(items, i);
    return NULL;
}

json_t *floe_metadata_schema(const floe_metadata *metadata) {
    return find_by_id(json_object_get(metadata->root, "schemas"), "schema-id",
                      floe_json_integer(metadata->root, "current-schema-id", -1));
}

static bool has_text(const json_t *object, const char *key, const char *text) {
    return floe_view_equal(floe_view_of(floe_json_string(object, key)), floe_view_of(text));
}

floe_status floe_metadata_check_schema(const floe_metadata *metadata, floe_error *err) {
    const json_t *fields = json_object_get(floe_metadata_schema(metadata), "fields");
    for (size_t i = 0; i < FLOE_TABLE_FIELDS; i++) {
        const json_t *field = find_by_id(fields, "id", columns[i].id);
        if (!has_text(field, "name", columns[i].name) || !has_text(field, "type", columns[i].type) ||
            json_is_true(json_object_get(field, "required")) != columns[i].required)
            return floe_fail(err, FLOE_UNSUPPORTED,
                             "another engine has %s the column '%s' of %s" FLOE_WAY_BACK,
                             field ? "changed" : "dropped", columns[i].name, floe_quote(metadata->location));
    }
    if (json_array_size(fields) != FLOE_TABLE_FIELDS)
        return floe_fail(err, FLOE_UNSUPPORTED, "another engine has added a column to %s" FLOE_WAY_BACK,
                         floe_quote(metadata->location));
    const json_t *spec = find_by_id(json_object_get(metadata->root, "partition-specs"), "spec-id",
                                    floe_json_integer(metadata->root, "default-spec-id", -1));
    if (!spec || json_array_size(json_object_get(spec, "fields")))
        return floe_fail(err, FLOE_UNSUPPORTED, "another engine has partitioned %s" FLOE_WAY_BACK,
                         floe_quote(metadata->location));
    return FLOE_OK;
}

/* Points `current` at the item of `list` whose fields are those of `text`, which is added if there is none.
 */
static floe_status choose(json_t *root, const char *list, const char *id_key, const char *current,
                          const char *text, floe_error *err) {
    json_t *items = json_object_get(root, list), *wanted = json_loads(text, 0, NULL);
    int64_t id = floe_json_integer(wanted, id_key, 0);
    const json_t *item;
    while ((item = find_by_id(items, id_key, id)) &&
           !json_equal(json_object_get(item, "fields"), json_object_get(wanted, "fields")))
        id++;
    bool failed =
        !wanted || json_object_set_new(root, current, json_integer(id)) ||
        (!item && json_is_array(items) &&
         (json_object_set_new(wanted, id_key, json_integer(id)) || json_array_append(items, wanted)));
    json_decref(wanted);
    return failed ? floe_no_memory(err) : FLOE_OK;
}

floe_status floe_schema_reset(json_t *root, floe_error *err) {
    FLOE_TRY(choose(root, "schemas", "schema-id", "current-schema-id", floe_table_schema, err));
    FLOE_TRY(choose(root, "partition-specs", "spec-id", "default-spec-id", "{\"fields\":[]}", err));
    return choose(root, "sort-orders", "order-id", "default-sort-order-id", "{\"fields\":[]}", err);
}
