/* Lays out files as Arrow arrays. A consumer may move a column out of its batch or schema, so each owns its
 * memory. */
#include "ops/arrow/columns.h"

#include "util/hash.h"

#include <stdlib.h>

static const struct {
    const char *format;
    size_t offset_bytes; /* 0 for values of a fixed width */
} layouts[] = {[FLOE_PARQUET_INT32] = {"i", 0},
               [FLOE_PARQUET_INT64] = {"l", 0},
               [FLOE_PARQUET_TIMESTAMP] = {"tsu:UTC", 0},
               [FLOE_PARQUET_STRING] = {"u", 4},
               [FLOE_PARQUET_BINARY] = {"Z", 8}};

static const floe_parquet_field *field_of(size_t kind) {
    return kind == FLOE_ARROW_CONTENT ? &floe_content_fields[FLOE_CONTENT_BYTES] : &floe_listing_fields[kind];
}

static size_t offset_bytes(const floe_arrow_column *column) {
    return layouts[field_of(column->kind)->type].offset_bytes;
}

static floe_status add_column(floe_arrow_columns *all, const char *name, floe_error *err) {
    unsigned kind = 0;
    while (kind < FLOE_ARROW_COLUMNS && strcmp(name, field_of(kind)->name)) kind++;
    if (kind == FLOE_ARROW_COLUMNS)
        return floe_fail(
            err, FLOE_INVALID,
            "there is no column %s: there are path, size, modified, checksum, mode, attributes and "
            "content",
            floe_quote(name));
    for (size_t i = 0; i < all->count; i++)
        if (all->columns[i].kind == kind)
            return floe_fail(err, FLOE_INVALID, "the column %s is named twice", floe_quote(name));
    if (kind == FLOE_ARROW_CONTENT) all->content = &all->columns[all->count];
    all->columns[all->count++].kind = kind;
    return FLOE_OK;
}

floe_status floe_arrow_choose(floe_arrow_columns *all, const char *const *names, size_t count,
                              floe_error *err) {
    for (size_t i = 0; i < (names ? count : FLOE_ARROW_CONTENT); i++)
        FLOE_TRY(add_column(all, names ? names[i] : field_of(i)->name, err));
    return all->count ? FLOE_OK : floe_fail(err, FLOE_INVALID, "the list of columns is empty");
}

floe_columns floe_arrow_sources(const floe_arrow_columns *all) {
    floe_columns sources = 0;
    for (size_t i = 0; i < all->count; i++) sources |= 1u << all->columns[i].kind;
    return all->content ? FLOE_WITH_ENTRY : sources;
}

static void release_column(floe_arrow_column *column) {
    floe_buf_release(&column->validity);
    floe_buf_release(&column->offsets);
    floe_buf_release(&column->values);
}

void floe_arrow_columns_release(floe_arrow_columns *all) {
    for (size_t i = 0; i < all->count; i++) release_column(&all->columns[i]);
}

/* ---- The schema ---- */

typedef struct {
    struct ArrowSchema fields[FLOE_ARROW_COLUMNS], *pointers[FLOE_ARROW_COLUMNS];
} schema_memory;

static void release_schema(struct ArrowSchema *schema) {
    free(schema->private_data); /* a field has none */
    schema->release = NULL;
}

floe_status floe_arrow_schema(const floe_arrow_columns *all, struct ArrowSchema *out, floe_error *err) {
    schema_memory *memory = malloc(sizeof *memory);
    if (!memory) return floe_no_memory(err);
    for (size_t i = 0; i < all->count; i++) {
        unsigned kind = all->columns[i].kind;
        memory->pointers[i] = &memory->fields[i];
        memory->fields[i] =
            (struct ArrowSchema){.format = layouts[field_of(kind)->type].format,
                                 .name = field_of(kind)->name,
                                 .flags = kind == FLOE_COLUMN_ATTRIBUTES ? ARROW_FLAG_NULLABLE : 0,
                                 .release = release_schema};
    }
    *out = (struct ArrowSchema){.format = "+s",
                                .name = "",
                                .n_children = (int64_t)all->count,
                                .children = memory->pointers,
                                .release = release_schema,
                                .private_data = memory};
    return FLOE_OK;
}

/* ---- Rows ---- */

static void append_offset(floe_arrow_column *column) {
    int64_t wide = (int64_t)column->values.len;
    int32_t narrow = (int32_t)wide;
    size_t width = offset_bytes(column);
    if (width)
        floe_buf_append(&column->offsets, width == sizeof wide ? (void *)&wide : (void *)&narrow, width);
}

static void append_attributes(floe_arrow_column *column, size_t row, const char *json) {
    if (row % 8 == 0) floe_buf_byte(&column->validity, 0);
    if (!strcmp(json, "{}")) {
        column->nulls++;
    } else if (!column->validity.failed) {
        column->validity.data[row / 8] |= (uint8_t)(1u << row % 8);
        floe_buf_text(&column->values, json);
    }
}

static void append_value(floe_arrow_column *column, size_t row, const floe_entry *file,
                         const char *attributes) {
    floe_buf *values = &column->values;
    char checksum[FLOE_HASH_TEXT_SIZE];
    switch (column->kind) {
    case FLOE_COLUMN_PATH: floe_buf_text(values, file->path); break;
    case FLOE_COLUMN_SIZE: floe_buf_append(values, &file->size, sizeof file->size); break;
    case FLOE_COLUMN_MODIFIED: floe_buf_append(values, &file->modified_us, sizeof file->modified_us); break;
    case FLOE_COLUMN_CHECKSUM: floe_buf_text(values, floe_hash_text(file->checksum, checksum)); break;
    case FLOE_COLUMN_MODE: floe_buf_append(values, &file->mode, sizeof file->mode); break;
    case FLOE_COLUMN_ATTRIBUTES: append_attributes(column, row, attributes); break;
    default: floe_buf_extend(values, (size_t)floe_min(file->size, SIZE_MAX));
    }
}

floe_status floe_arrow_append(floe_arrow_columns *all, const floe_batch *files, floe_error *err) {
    for (floe_arrow_column *column = all->columns; column < all->columns + all->count; column++) {
        if (!all->rows) append_offset(column);
        floe_buf_reserve(&column->values, 0); /* some consumers take no NULL, even for no bytes */
        for (size_t i = 0; i < files->files; i++) {
            append_value(column, all->rows + i, &files->entries[i], files->attributes[i]);
            append_offset(column);
        }
        if (column->validity.failed || column->offsets.failed || column->values.failed)
            return floe_no_memory(err);
        if (offset_bytes(column) == sizeof(int32_t) && column->values.len > INT32_MAX)
            return floe_fail(err, FLOE_UNSUPPORTED, "one batch has over 2 GiB of %s",
                             field_of(column->kind)->name);
    }
    all->rows += files->files;
    return FLOE_OK;
}

size_t floe_arrow_bytes(const floe_arrow_columns *all) {
    size_t bytes = 0;
    for (size_t i = 0; i < all->count; i++) bytes += all->columns[i].offsets.len + all->columns[i].values.len;
    return bytes;
}

/* ---- Batches ---- */

typedef struct {
    floe_arrow_column column;
    const void *buffers[3];
} column_memory;

typedef struct {
    struct ArrowArray columns[FLOE_ARROW_COLUMNS], *pointers[FLOE_ARROW_COLUMNS];
    const void *no_validity;
} batch_memory;

static void release_array(struct ArrowArray *array) {
    column_memory *memory = array->private_data;
    release_column(&memory->column);
    free(memory);
    array->release = NULL;
}

static void release_batch(struct ArrowArray *batch) {
    for (int64_t i = 0; i < batch->n_children; i++)
        if (batch->children[i]->release) batch->children[i]->release(batch->children[i]);
    free(batch->private_data);
    batch->release = NULL;
}

static bool export_column(floe_arrow_column *column, size_t rows, struct ArrowArray *out) {
    column_memory *memory = malloc(sizeof *memory);
    if (!memory) return false;
    bool has_offsets = offset_bytes(column);
    *memory = (column_memory){*column, {column->validity.data, column->offsets.data}};
    memory->buffers[1 + has_offsets] = column->values.data;
    *out = (struct ArrowArray){.length = (int64_t)rows,
                               .null_count = column->nulls,
                               .n_buffers = 2 + has_offsets,
                               .buffers = memory->buffers,
                               .release = release_array,
                               .private_data = memory};
    *column = (floe_arrow_column){.kind = column->kind};
    return true;
}

floe_status floe_arrow_export(floe_arrow_columns *all, struct ArrowArray *out, floe_error *err) {
    batch_memory *memory = calloc(1, sizeof *memory);
    if (!memory) return floe_no_memory(err);
    *out = (struct ArrowArray){.length = (int64_t)all->rows,
                               .n_buffers = 1,
                               .buffers = &memory->no_validity,
                               .children = memory->pointers,
                               .release = release_batch,
                               .private_data = memory};
    for (size_t i = 0; i < all->count; i++, out->n_children++) {
        if (export_column(&all->columns[i], all->rows, memory->pointers[i] = &memory->columns[i])) continue;
        release_batch(out);
        return floe_no_memory(err);
    }
    all->rows = 0;
    return FLOE_OK;
}
