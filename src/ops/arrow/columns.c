/* Lays out files as Arrow arrays. A consumer may move a column out of its batch or schema, so each owns its
 * memory. */
#include "ops/arrow/columns.h"

#include "pack/typed_labels.h"
#include "util/hash.h"

#include <stdlib.h>

static const struct {
    const char *format;
    size_t offset_bytes; /* 0 for values of a fixed width */
} layouts[] = {[FLOE_PARQUET_INT32] = {"i", 0},           [FLOE_PARQUET_INT64] = {"l", 0},
               [FLOE_PARQUET_TIMESTAMP] = {"tsu:UTC", 0}, [FLOE_PARQUET_STRING] = {"u", 4},
               [FLOE_PARQUET_BINARY] = {"Z", 8},          [FLOE_PARQUET_DOUBLE] = {"g", 0},
               [FLOE_PARQUET_FLOAT] = {"f", 0},           [FLOE_PARQUET_BOOLEAN] = {"b", 0},
               [FLOE_PARQUET_DATE] = {"tdD", 0}};

static const floe_parquet_field *field_of(const floe_arrow_columns *all, size_t kind) {
    return kind >= FLOE_ARROW_TYPED     ? &all->typed->fields[kind - FLOE_ARROW_TYPED]
           : kind == FLOE_ARROW_CONTENT ? &floe_content_fields[FLOE_CONTENT_BYTES]
                                        : &floe_listing_fields[kind];
}

static floe_status refuse_name(const floe_typed_columns *typed, const char *name, floe_error *err) {
    floe_buf more = {0};
    for (size_t i = 0; i < floe_typed_count(typed); i++)
        floe_buf_printf(&more, "%s %s", i ? "," : ", and the typed columns",
                        floe_quote(typed->fields[i].name));
    floe_error_set(err, FLOE_INVALID,
                   "there is no column %s: there are path, size, modified, checksum, mode, attributes and "
                   "content%s",
                   floe_quote(name), floe_buf_string(&more));
    floe_buf_release(&more);
    return FLOE_INVALID;
}

static floe_status add_column(floe_arrow_columns *all, const floe_typed_columns *typed, const char *name,
                              floe_error *err) {
    const floe_parquet_field *field = floe_typed_find(typed, floe_view_of(name));
    unsigned kind = 0;
    while (kind < FLOE_ARROW_TYPED && strcmp(name, field_of(all, kind)->name)) kind++;
    if (kind == FLOE_ARROW_TYPED && !field) return refuse_name(typed, name, err);
    for (size_t i = 0; i < all->count; i++)
        if (!strcmp(field_of(all, all->columns[i].kind)->name, name))
            return floe_fail(err, FLOE_INVALID, "the column %s is named twice", floe_quote(name));
    if (kind == FLOE_ARROW_TYPED) {
        kind += (unsigned)floe_typed_count(all->typed);
        FLOE_TRY(floe_typed_add(&all->typed, floe_view_of(name), *field, err));
    }
    if (kind == FLOE_ARROW_CONTENT) all->content = &all->columns[all->count];
    all->columns[all->count++].kind = kind;
    return FLOE_OK;
}

floe_status floe_arrow_choose(floe_arrow_columns *all, const floe_typed_columns *typed,
                              const char *const *names, size_t count, floe_error *err) {
    for (size_t i = 0; i < (names ? count : FLOE_ARROW_CONTENT); i++)
        FLOE_TRY(add_column(all, typed, names ? names[i] : field_of(all, i)->name, err));
    for (size_t i = 0; !names && i < floe_typed_count(typed); i++)
        FLOE_TRY(add_column(all, typed, typed->fields[i].name, err));
    bool with_rest = false;
    for (size_t i = 0; i < all->count; i++) with_rest |= all->columns[i].kind == FLOE_COLUMN_ATTRIBUTES;
    all->keys = floe_keys_packed(all->typed, with_rest);
    return all->count ? FLOE_OK : floe_fail(err, FLOE_INVALID, "the list of columns is empty");
}

floe_columns floe_arrow_sources(const floe_arrow_columns *all, const floe_keys **keys) {
    floe_columns sources = 0;
    for (size_t i = 0; i < all->count; i++)
        if (all->columns[i].kind < FLOE_ARROW_CONTENT) sources |= 1u << all->columns[i].kind;
    *keys = sources & FLOE_WITH_ATTRIBUTES && !all->typed ? NULL : &all->keys;
    return all->content ? FLOE_WITH_ENTRY : all->typed ? sources | FLOE_WITH_ATTRIBUTES : sources;
}

static void release_values(floe_arrow_values *values) {
    floe_buf_release(&values->validity);
    floe_buf_release(&values->offsets);
    floe_buf_release(&values->values);
}

void floe_arrow_columns_release(floe_arrow_columns *all) {
    for (size_t i = 0; i < all->count; i++) {
        release_values(&all->columns[i].rows);
        release_values(&all->columns[i].elements);
    }
    floe_typed_release(all->typed);
    floe_buf_release(&all->rest);
    floe_buf_release(&all->text);
}

/* ---- The schema ---- */

static void release_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release) schema->children[i]->release(schema->children[i]);
    free(schema->private_data);
    schema->release = NULL;
}

/* Its children start as released. */
static bool make_schema(const char *format, const char *name, bool nullable, size_t count,
                        struct ArrowSchema *out) {
    struct ArrowSchema *children = calloc(1, count * (sizeof *children + sizeof(void *)) + strlen(name) + 1);
    if (!children) return false;
    struct ArrowSchema **pointers = (struct ArrowSchema **)(children + count);
    for (size_t i = 0; i < count; i++) pointers[i] = &children[i];
    *out = (struct ArrowSchema){.format = format,
                                .name = memcpy(pointers + count, name, strlen(name) + 1),
                                .flags = nullable ? ARROW_FLAG_NULLABLE : 0,
                                .n_children = (int64_t)count,
                                .children = pointers,
                                .release = release_schema,
                                .private_data = children};
    return true;
}

floe_status floe_arrow_schema(const floe_arrow_columns *all, struct ArrowSchema *out, floe_error *err) {
    if (!make_schema("+s", "", false, all->count, out)) return floe_no_memory(err);
    for (size_t i = 0; i < all->count; i++) {
        unsigned kind = all->columns[i].kind;
        const floe_parquet_field *field = field_of(all, kind);
        const char *format = layouts[field->type].format;
        bool nullable = kind == FLOE_COLUMN_ATTRIBUTES || kind >= FLOE_ARROW_TYPED;
        if (make_schema(field->list ? "+l" : format, field->name, nullable, field->list, out->children[i]) &&
            (!field->list || make_schema(format, "item", true, 0, out->children[i]->children[0])))
            continue;
        release_schema(out);
        return floe_no_memory(err);
    }
    return FLOE_OK;
}

/* ---- Rows ---- */

static void append_number(floe_buf *buf, int64_t wide, size_t width) {
    int32_t narrow = (int32_t)wide;
    if (width == sizeof wide)
        floe_buf_append(buf, &wide, sizeof wide);
    else if (width)
        floe_buf_append(buf, &narrow, sizeof narrow);
}

static void append_bit(floe_buf *bits, int64_t place, bool value) {
    if (place % 8 == 0) floe_buf_byte(bits, 0);
    if (!bits->failed) bits->data[place / 8] |= (uint8_t)(value << place % 8);
}

static void start_values(floe_arrow_values *v, size_t offset_bytes) {
    append_number(&v->offsets, 0, offset_bytes);
    floe_buf_reserve(&v->values, 0); /* some consumers take no NULL, even for no bytes */
}

static void end_nullable(floe_arrow_values *v, bool null) {
    append_bit(&v->validity, v->length++, !null);
    v->nulls += null;
}

static void append_value(floe_arrow_values *v, floe_parquet_type type, const floe_parquet_value *value) {
    size_t width = floe_parquet_width(type);
    if (type == FLOE_PARQUET_BOOLEAN) {
        append_bit(&v->values, v->length, value->number);
    } else if (width) {
        append_number(&v->values, value->number, width);
    } else {
        if (!value->null) floe_buf_view_append(&v->values, value->bytes);
        append_number(&v->offsets, (int64_t)v->values.len, layouts[type].offset_bytes);
    }
    end_nullable(v, value->null);
}

static bool append_json(floe_arrow_values *v, floe_parquet_type type, floe_view json, floe_buf *text) {
    floe_parquet_value value = {.null = true};
    text->len = 0;
    if (json.len && !floe_typed_read(type, json, text, &value)) return false;
    append_value(v, type, &value);
    return true;
}

static void append_packed(floe_arrow_values *v, floe_parquet_type type, floe_view elements) {
    size_t width = floe_parquet_width(type);
    for (floe_parquet_value value; floe_typed_unpack(&elements, type, &value); end_nullable(v, value.null))
        append_number(&v->values, value.number, width);
}

static bool append_typed(floe_arrow_column *column, const floe_parquet_field *field, floe_view json,
                         floe_buf *text) {
    floe_view elements = {0}, element;
    if (!field->list) return append_json(&column->rows, field->type, json, text);
    bool null = !json.len || floe_view_equal(json, floe_view_of("null"));
    if (floe_typed_open_packed(json, &element))
        append_packed(&column->elements, field->type, element);
    else if (!null && !floe_typed_open_list(json, &elements))
        return false;
    for (bool more = elements.len; more;) {
        more = floe_typed_next_element(&elements, &element);
        if (!append_json(&column->elements, field->type, element, text)) return false;
    }
    append_number(&column->rows.offsets, column->elements.length, sizeof(int32_t));
    end_nullable(&column->rows, null);
    return true;
}

static void append_built_in(floe_arrow_column *column, size_t offset_bytes, const floe_entry *file) {
    floe_buf *values = &column->rows.values;
    char checksum[FLOE_HASH_TEXT_SIZE];
    switch (column->kind) {
    case FLOE_COLUMN_PATH: floe_buf_text(values, file->path); break;
    case FLOE_COLUMN_SIZE: floe_buf_append(values, &file->size, sizeof file->size); break;
    case FLOE_COLUMN_MODIFIED: floe_buf_append(values, &file->modified_us, sizeof file->modified_us); break;
    case FLOE_COLUMN_CHECKSUM: floe_buf_text(values, floe_hash_text(file->checksum, checksum)); break;
    case FLOE_COLUMN_MODE: floe_buf_append(values, &file->mode, sizeof file->mode); break;
    default: floe_buf_extend(values, (size_t)floe_min(file->size, SIZE_MAX));
    }
    append_number(&column->rows.offsets, (int64_t)values->len, offset_bytes);
    column->rows.length++;
}

static floe_status append_file(floe_arrow_columns *all, const floe_entry *file, const char *attributes,
                               floe_error *err) {
    floe_view values[FLOE_MAX_COLUMNS], rest = floe_view_of(strcmp(attributes, "{}") ? attributes : "");
    if (all->typed) {
        floe_buf_clear(&all->rest);
        FLOE_TRY(floe_labels_split(all->typed, rest, &all->rest, values, err));
        rest = floe_buf_view(&all->rest);
    }
    for (floe_arrow_column *column = all->columns; column < all->columns + all->count; column++) {
        const floe_parquet_field *field = field_of(all, column->kind);
        if (column->kind == FLOE_COLUMN_ATTRIBUTES)
            append_value(&column->rows, field->type, &(floe_parquet_value){!rest.len, .bytes = rest});
        else if (column->kind < FLOE_ARROW_TYPED)
            append_built_in(column, layouts[field->type].offset_bytes, file);
        else if (!append_typed(column, field, values[column->kind - FLOE_ARROW_TYPED], &all->text))
            return all->text.failed
                       ? floe_no_memory(err)
                       : floe_fail(err, FLOE_INVALID, "a value of the label %s is not of type %s",
                                   floe_quote(field->name), floe_typed_name(field));
    }
    return FLOE_OK;
}

static floe_status check_values(const floe_arrow_values *v, const floe_parquet_field *field,
                                floe_error *err) {
    if (v->validity.failed || v->offsets.failed || v->values.failed) return floe_no_memory(err);
    if (v->length <= INT32_MAX && (field->type != FLOE_PARQUET_STRING || v->values.len <= INT32_MAX))
        return FLOE_OK;
    return floe_fail(err, FLOE_UNSUPPORTED, "one batch has over 2 GiB of %s", field->name);
}

floe_status floe_arrow_append(floe_arrow_columns *all, const floe_batch *files, floe_error *err) {
    for (floe_arrow_column *column = all->columns; !all->rows && column < all->columns + all->count;
         column++) {
        const floe_parquet_field *field = field_of(all, column->kind);
        start_values(field->list ? &column->elements : &column->rows, layouts[field->type].offset_bytes);
        if (field->list) append_number(&column->rows.offsets, 0, sizeof(int32_t));
    }
    for (size_t i = 0; i < files->files; i++)
        FLOE_TRY(append_file(all, &files->entries[i], files->attributes[i], err));
    for (const floe_arrow_column *column = all->columns; column < all->columns + all->count; column++) {
        FLOE_TRY(check_values(&column->rows, field_of(all, column->kind), err));
        FLOE_TRY(check_values(&column->elements, field_of(all, column->kind), err));
    }
    all->rows += files->files;
    return FLOE_OK;
}

size_t floe_arrow_bytes(const floe_arrow_columns *all) {
    size_t bytes = 0;
    for (const floe_arrow_column *c = all->columns; c < all->columns + all->count; c++)
        bytes += c->rows.offsets.len + c->rows.values.len + c->elements.offsets.len + c->elements.values.len;
    return bytes;
}

/* ---- Batches ---- */

/* The pointers to the children follow them. */
typedef struct {
    floe_arrow_values values;
    const void *buffers[3];
    struct ArrowArray children[];
} array_memory;

static void release_array(struct ArrowArray *array) {
    array_memory *memory = array->private_data;
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release) array->children[i]->release(array->children[i]);
    release_values(&memory->values);
    free(memory);
    array->release = NULL;
}

/* Takes over the buffers that `values` has. Its children start as released. */
static bool make_array(floe_arrow_values *values, size_t count, struct ArrowArray *out) {
    array_memory *memory = calloc(1, sizeof *memory + count * (sizeof *out + sizeof(void *)));
    if (!memory) return false;
    struct ArrowArray **pointers = (struct ArrowArray **)(memory->children + count);
    int64_t buffers = 0;
    for (size_t i = 0; i < count; i++) pointers[i] = &memory->children[i];
    memory->values = *values;
    memory->buffers[buffers++] = values->validity.data;
    if (values->offsets.data) memory->buffers[buffers++] = values->offsets.data;
    if (values->values.data) memory->buffers[buffers++] = values->values.data;
    *out = (struct ArrowArray){.length = values->length,
                               .null_count = values->nulls,
                               .n_buffers = buffers,
                               .n_children = (int64_t)count,
                               .buffers = memory->buffers,
                               .children = pointers,
                               .release = release_array,
                               .private_data = memory};
    *values = (floe_arrow_values){0};
    return true;
}

floe_status floe_arrow_export(floe_arrow_columns *all, struct ArrowArray *out, floe_error *err) {
    if (!make_array(&(floe_arrow_values){.length = (int64_t)all->rows}, all->count, out))
        return floe_no_memory(err);
    for (size_t i = 0; i < all->count; i++) {
        floe_arrow_column *column = &all->columns[i];
        bool list = field_of(all, column->kind)->list;
        if (make_array(&column->rows, list, out->children[i]) &&
            (!list || make_array(&column->elements, 0, out->children[i]->children[0])))
            continue;
        release_array(out);
        return floe_no_memory(err);
    }
    all->rows = 0;
    return FLOE_OK;
}
