/* Copies deletion vectors into a new Puffin file, whose footer names their data files anew. */
#include "iceberg/rewrite_vectors.h"

#include "format/dv/encoding.h"
#include "iceberg/location.h"
#include "util/text.h"

#include <floeberg/puffin.h>
#include <stdio.h>
#include <stdlib.h>

#define READ_AT_ONCE (32 * FLOE_MIB)

typedef struct floe_vector_move {
    uint64_t from, offset, length, cardinality;
} vector_move;

typedef struct {
    const floe_rewrite_rules *rules;
    floe_source *source;
    floe_puffin *reader;
    floe_puffin_writer *writer;
    floe_moved_vectors *moved;
    size_t written;
} copying;

floe_status floe_rewrite_path(const floe_rewrite_rules *rules, const char *path, const char **name,
                              floe_file_fate *fate, char **new_path, floe_error *err) {
    *fate = (floe_file_fate){0};
    *new_path = NULL;
    if (floe_location_name(rules->base->location, path, name, NULL)) return FLOE_OK;
    if (rules->fate) *fate = rules->fate(rules->context, *name);
    if (fate->dropped || !(fate->replacement || rules->location)) return FLOE_OK;
    *new_path = floe_location_path(rules->location ? rules->location : rules->base->location,
                                   fate->replacement ? fate->replacement->name : *name);
    return *new_path ? FLOE_OK : floe_no_memory(err);
}

static floe_status read_vector(const copying *c, size_t index, floe_bitmap **out, floe_error *err) {
    uint8_t *bytes;
    size_t length;
    FLOE_TRY(floe_puffin_read(c->reader, index, FLOE_DV_MAX_LENGTH, &bytes, &length, err));
    floe_status s =
        floe_bitmap_parse(floe_view_at(bytes, length), FLOE_BITMAP_DV_BLOB, floe_source_name(c->source),
                          floe_puffin_blob_at(c->reader, index)->offset, out, err);
    floe_free(bytes);
    return s;
}

static floe_status write_vector(copying *c, floe_puffin_blob blob, const char *data_path,
                                const floe_bitmap *rows, floe_error *err) {
    floe_moved_vectors *moved = c->moved;
    int64_t cardinality = floe_bitmap_cardinality(rows);
    if (!floe_array_reserve(moved->moves, moved->cap, moved->count + 1)) return floe_no_memory(err);
    vector_move *move = &moved->moves[moved->count++];
    *move = (vector_move){.from = blob.offset};
    if (!cardinality) return FLOE_OK;

    uint8_t *bytes;
    size_t length;
    const floe_puffin_property properties[] = {{FLOE_DV_DATA_FILE_KEY, data_path},
                                               {FLOE_DV_CARDINALITY_KEY, floe_decimal(cardinality)}};
    blob.properties = properties;
    blob.property_count = FLOE_COUNT(properties);
    blob.codec = NULL;
    FLOE_TRY(floe_bitmap_serialize(rows, FLOE_BITMAP_DV_BLOB, &bytes, &length, err));
    floe_status s = floe_puffin_writer_add(c->writer, &blob, floe_view_at(bytes, length), err);
    floe_free(bytes);
    *move = (vector_move){move->from, blob.offset, blob.length, (uint64_t)cardinality};
    c->written++;
    return s;
}

static floe_status copy_blob(copying *c, size_t index, floe_error *err) {
    const floe_puffin_blob *blob = floe_puffin_blob_at(c->reader, index);
    const char *path =
                   floe_puffin_find_property(blob->properties, blob->property_count, FLOE_DV_DATA_FILE_KEY),
               *name;
    floe_file_fate fate;
    char *new_path;
    if (strcmp(blob->type, FLOE_DV_BLOB_TYPE) || !path) return FLOE_OK;
    FLOE_TRY(floe_rewrite_path(c->rules, path, &name, &fate, &new_path, err));
    if (!new_path) return FLOE_OK;

    floe_bitmap *rows = NULL, *remapped = NULL;
    floe_status s = read_vector(c, index, &rows, err);
    if (!s && fate.replacement) s = floe_bitmap_new(&remapped, err);
    if (!s && remapped) s = c->rules->remap(c->rules->context, name, rows, remapped, err);
    if (!s) s = write_vector(c, *blob, new_path, remapped ? remapped : rows, err);
    floe_bitmap_free(rows);
    floe_bitmap_free(remapped);
    free(new_path);
    return s;
}

static int by_old_offset(const void *a, const void *b) {
    return floe_order(((const vector_move *)a)->from, ((const vector_move *)b)->from);
}

floe_status floe_rewrite_vectors(const floe_rewrite_rules *rules, const floe_vector_place *old,
                                 floe_moved_vectors *out, floe_error *err) {
    copying c = {.rules = rules, .moved = out};
    floe_puffin_options whole = {.size = sizeof whole, .tail_length = floe_min(old->file_size, READ_AT_ONCE)};
    floe_buf file = {0};
    floe_status s = floe_backend_open_source(rules->backend, old->name, old->file_size, 0, &c.source, err);
    if (!s) s = floe_puffin_open(c.source, &whole, &c.reader, err);
    if (!s) s = floe_puffin_writer_new(floe_buf_sink(&file), &c.writer, err);
    for (size_t i = 0; !s && i < floe_puffin_blob_count(c.reader); i++) s = copy_blob(&c, i, err);
    if (!s && c.written) {
        snprintf(out->name, sizeof out->name, "data/%016" PRIx64 ".puffin", floe_random(rules->env));
        s = floe_puffin_writer_finish(c.writer, NULL, 0, 0, err);
        if (!s) s = floe_write_queue_put(rules->write_queue, out->name, floe_buf_view(&file), err);
        out->size = file.len;
    }
    if (out->count) qsort(out->moves, out->count, sizeof *out->moves, by_old_offset);
    floe_puffin_writer_free(c.writer);
    floe_puffin_close(c.reader);
    floe_source_close(c.source);
    floe_buf_release(&file);
    return s;
}

bool floe_moved_vector(const floe_moved_vectors *moved, uint64_t offset, floe_vector_place *out) {
    if (!moved->count) return false;
    const vector_move *move =
        bsearch(&(vector_move){.from = offset}, moved->moves, moved->count, sizeof *move, by_old_offset);
    if (move)
        *out = (floe_vector_place){moved->name, moved->size, move->offset, move->length, move->cardinality};
    return move;
}
