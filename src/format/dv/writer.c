/* Gathers deleted positions by data file, and writes them as one Puffin file. */
#include <floeberg/dv.h>
#include <floeberg/puffin.h>

#include "format/dv/encoding.h"
#include "format/dv/pending.h"
#include "util/hash.h"
#include "util/map.h"
#include "util/text.h"

#include <stdlib.h>

/* The id of Iceberg's `_pos` column, which its own writer gives as a vector's field. */
static const int32_t row_position_id = 2147483645;

typedef struct vector {
    floe_dv_data_file file; /* points into this allocation */
    struct vector *same_hash;
    floe_bitmap *bitmap;
    floe_view partition[];
} vector;

struct floe_dv_writer {
    floe_view current_path; /* of `current`, one load nearer */
    vector *current;        /* the last one used, and the only one whose positions may be pending */
    vector **vectors;       /* in order of arrival */
    size_t count, cap;
    floe_map by_hash; /* of the path */
    floe_dv_written *written;
    size_t written_cap;
    floe_dv_pending pending;
};

static void vector_free(vector *v) {
    if (v) floe_bitmap_free(v->bitmap);
    free(v);
}

static floe_view copy_view(uint8_t **room, floe_view bytes) {
    if (!bytes.data) return (floe_view){NULL, 0};
    floe_view copy = {memcpy(*room, bytes.data, bytes.len), bytes.len};
    *room += bytes.len;
    return copy;
}

static floe_status vector_new(const floe_dv_data_file *file, vector **out, floe_error *err) {
    floe_view path = file->path;
    if (memchr(path.data, 0, path.len) || floe_utf8_valid_prefix(path) != path.len)
        return floe_fail(err, FLOE_INVALID, "the path %s is not UTF-8 without NUL", floe_quote_view(path));
    size_t size = sizeof(vector) + file->partition_count * sizeof(floe_view) + path.len + 1;
    for (size_t i = 0; i < file->partition_count; i++)
        if (file->partition[i].data) size += file->partition[i].len;
    vector *v = *out = calloc(1, size);
    if (!v) return floe_no_memory(err);
    uint8_t *room = (uint8_t *)(v->partition + file->partition_count);
    for (size_t i = 0; i < file->partition_count; i++) v->partition[i] = copy_view(&room, file->partition[i]);
    v->file = (floe_dv_data_file){copy_view(&room, path), file->spec_id, v->partition, file->partition_count};
    return floe_bitmap_new(&v->bitmap, err);
}

static vector *find(const floe_dv_writer *writer, floe_view path) {
    if (writer->current && floe_view_equal(path, writer->current_path)) return writer->current;
    vector *v = floe_map_get(&writer->by_hash, floe_hash(path));
    while (v && !floe_view_equal(v->file.path, path)) v = v->same_hash;
    return v;
}

static floe_status enlist(floe_dv_writer *writer, vector *v, floe_error *err) {
    uint64_t hash = floe_hash(v->file.path);
    v->same_hash = floe_map_get(&writer->by_hash, hash);
    if (!floe_array_reserve(writer->vectors, writer->cap, writer->count + 1) ||
        !floe_map_put(&writer->by_hash, hash, v))
        return floe_no_memory(err);
    writer->vectors[writer->count++] = v;
    return FLOE_OK;
}

/* A change to one vector. A new vector joins the writer only if the change succeeds. */
typedef struct {
    vector *vector;
    bool is_new;
} change;

static floe_status begin_change(floe_dv_writer *writer, const floe_dv_data_file *file, change *out,
                                floe_error *err) {
    *out = (change){NULL, false};
    if (!file->path.data || !file->path.len) return floe_fail(err, FLOE_INVALID, "a data file needs a path");
    if ((out->vector = find(writer, file->path))) return FLOE_OK;
    out->is_new = true;
    return vector_new(file, &out->vector, err);
}

static floe_status end_change(floe_dv_writer *writer, change c, floe_status s, floe_error *err) {
    if (!s && c.is_new) s = enlist(writer, c.vector, err);
    if (s && c.is_new) vector_free(c.vector);
    if (s || c.vector == writer->current) return s;
    floe_dv_pending_drain(&writer->pending);
    writer->current = c.vector;
    writer->current_path = c.vector->file.path;
    return FLOE_OK;
}

floe_status floe_dv_writer_new(floe_dv_writer **out, floe_error *err) {
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    memset(*out, 0, offsetof(floe_dv_writer, pending.values));
    return FLOE_OK;
}

void floe_dv_writer_free(floe_dv_writer *writer) {
    if (!writer) return;
    for (size_t i = 0; i < writer->count; i++) vector_free(writer->vectors[i]);
    free(writer->vectors);
    floe_map_release(&writer->by_hash);
    free(writer->written);
    free(writer);
}

floe_status floe_dv_writer_add_many(floe_dv_writer *writer, const floe_dv_data_file *file,
                                    const int64_t *positions, size_t count, floe_error *err) {
    if (!count) return FLOE_OK;
    change c;
    floe_status s = begin_change(writer, file, &c, err);
    if (!s) s = floe_bitmap_prepare(c.vector->bitmap, positions, count, FLOE_DV_MAX_POSITION, err);
    FLOE_TRY(end_change(writer, c, s, err));
    for (size_t i = 0; i < count; i++) {
        if (!floe_dv_pending_takes(&writer->pending, positions[i]))
            floe_dv_pending_move(&writer->pending, writer->current->bitmap, positions[i]);
        floe_dv_pending_push(&writer->pending, positions[i]);
    }
    return FLOE_OK;
}

typedef uint64_t lane __attribute__((vector_size(16)));

static inline lane difference_at(const uint8_t *a, const uint8_t *b, size_t at) {
    lane x, y;
    memcpy(&x, a + at, sizeof x);
    memcpy(&y, b + at, sizeof y);
    return x ^ y;
}

/* The text is compared, since a caller may reuse its memory for another path. A call to memcmp would cost as
 * much as the rest of adding a position. Where the length is no multiple of the step, the last one overlaps.
 */
static inline bool is_same_long_text(const uint8_t *a, const uint8_t *b, size_t length) {
    lane difference = difference_at(a, b, 0) | difference_at(a, b, length - sizeof(lane));
    for (size_t at = sizeof(lane); at + sizeof(lane) < length; at += sizeof(lane))
        difference |= difference_at(a, b, at);
    return !(difference[0] | difference[1]);
}

/* Apart, so that the fastest path needs no stack frame. */
__attribute__((noinline)) static floe_status add_one(floe_dv_writer *writer, const floe_dv_data_file *file,
                                                     int64_t position, floe_error *err) {
    if (!floe_dv_pending_takes(&writer->pending, position) || !file->path.data ||
        !floe_view_equal(file->path, writer->current_path))
        return floe_dv_writer_add_many(writer, file, &position, 1, err);
    floe_dv_pending_push(&writer->pending, position);
    return FLOE_OK;
}

floe_status floe_dv_writer_add(floe_dv_writer *writer, const floe_dv_data_file *file, int64_t position,
                               floe_error *err) {
    /* The path's address proves nothing: a caller may reuse that memory for another path. */
    floe_view path = file->path, current = writer->current_path;
    if (__builtin_expect(!floe_dv_pending_takes(&writer->pending, position), 0) || path.len != current.len ||
        path.len < sizeof(lane) || !path.data || !is_same_long_text(path.data, current.data, path.len))
        return add_one(writer, file, position, err);
    floe_dv_pending_push(&writer->pending, position);
    return FLOE_OK;
}

floe_status floe_dv_writer_merge(floe_dv_writer *writer, const floe_dv_data_file *file,
                                 const floe_bitmap *previous, floe_error *err) {
    int64_t last = floe_bitmap_maximum(previous);
    if (last < 0) return FLOE_OK;
    change c;
    floe_status s = begin_change(writer, file, &c, err);
    if (!s) s = floe_bitmap_prepare(c.vector->bitmap, &last, 1, FLOE_DV_MAX_POSITION, err);
    if (!s) s = floe_bitmap_union(c.vector->bitmap, previous, err);
    return end_change(writer, c, s, err);
}

static floe_status write_vector(floe_puffin_writer *puffin, const vector *v, floe_buf *scratch,
                                floe_dv_written *out, floe_error *err) {
    const char *path = (const char *)v->file.path.data;
    floe_status s = floe_bitmap_encode(v->bitmap, FLOE_BITMAP_DV_BLOB, scratch, err);
    if (s) return floe_wrap(err, s, "cannot write the vector of %s", floe_quote(path));
    int64_t cardinality = floe_bitmap_cardinality(v->bitmap);
    const floe_puffin_property properties[] = {{FLOE_DV_DATA_FILE_KEY, path},
                                               {FLOE_DV_CARDINALITY_KEY, floe_decimal(cardinality)}};
    floe_puffin_blob blob = {.size = sizeof blob,
                             .type = FLOE_DV_BLOB_TYPE,
                             .fields = &row_position_id,
                             .field_count = 1,
                             .snapshot_id = -1,
                             .sequence_number = -1,
                             .properties = properties,
                             .property_count = FLOE_COUNT(properties)};
    FLOE_TRY(floe_puffin_writer_add(puffin, &blob, floe_buf_view(scratch), err));
    *out = (floe_dv_written){v->file, (int64_t)blob.offset, (int64_t)blob.length, cardinality};
    return FLOE_OK;
}

floe_status floe_dv_writer_flush(floe_dv_writer *writer, floe_sink sink, floe_dv_flushed *out,
                                 floe_error *err) {
    *out = (floe_dv_flushed){0};
    if (!writer->count) return FLOE_OK;
    if (!floe_array_reserve(writer->written, writer->written_cap, writer->count)) return floe_no_memory(err);
    floe_dv_pending_drain(&writer->pending);
    floe_puffin_writer *puffin;
    floe_buf scratch = {0};
    floe_status s = floe_puffin_writer_new(sink, &puffin, err);
    for (size_t i = 0; !s && i < writer->count; i++)
        s = write_vector(puffin, writer->vectors[i], &scratch, &writer->written[i], err);
    if (!s) s = floe_puffin_writer_finish(puffin, NULL, 0, 0, err);
    if (!s)
        *out = (floe_dv_flushed){writer->written, writer->count, (int64_t)floe_puffin_writer_length(puffin)};
    floe_buf_release(&scratch);
    floe_puffin_writer_free(puffin);
    return s;
}
