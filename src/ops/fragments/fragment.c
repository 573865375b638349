/* Encodes and decodes fragments.
 *
 * "FLFR" and a version byte; the table's UUID; ten numbers; the listings and packs, each with what its
 * manifest entry needs; the run, as in an index root; a bitmap for each listing, of the rows with labels of
 * their own; one of the kept row ids; the typed columns, if any; and the XXH3-64 of all that. Earlier
 * versions named packs of format 1.
 */
#include "ops/fragments/fragment.h"

#include "pack/listing.h"
#include "util/hash.h"

#include <stdlib.h>

#define MAGIC "FLFR"
enum { MAGIC_BYTES = 4, VERSION = 3, HASH_BYTES = 8, LEAST_OBJECT_BYTES = 11 };
static const char what[] = "a field";

void floe_fragment_release(floe_fragment *f) {
    floe_row_set_release(&f->own_labels);
    floe_bitmap_free(f->row_ids);
    floe_typed_release(f->typed);
    floe_typed_release(f->wanted);
    free(f->objects);
    floe_run_release(&f->run);
}

static void encode_object(const floe_staged_object *object, floe_buf *out) {
    floe_buf_le(out, object->id, 8);
    floe_buf_varint(out, object->file.rows);
    floe_buf_varint(out, object->file.file_size);
    floe_buf_counted(out, object->file.metrics);
}

static floe_status encode_bitmap(const floe_bitmap *bitmap, floe_buf *out, floe_error *err) {
    uint8_t *bytes = NULL;
    size_t length = 0;
    if (bitmap) FLOE_TRY(floe_bitmap_serialize(bitmap, FLOE_BITMAP_PORTABLE, &bytes, &length, err));
    floe_buf_counted(out, floe_view_at(bytes, length));
    free(bytes);
    return FLOE_OK;
}

floe_status floe_fragment_encode(const floe_fragment *f, floe_buf *out, floe_error *err) {
    uint64_t numbers[] = {f->fence.sequence_number,
                          f->fence.gc_runs,
                          f->fence.purge_epoch,
                          f->bytes,
                          f->skipped,
                          f->labels_version,
                          f->inherits,
                          f->refers,
                          f->listing_count,
                          f->object_count};
    floe_buf_text(out, MAGIC);
    floe_buf_byte(out, VERSION);
    floe_buf_counted(out, f->uuid);
    for (size_t i = 0; i < FLOE_COUNT(numbers); i++) floe_buf_varint(out, numbers[i]);
    for (size_t i = 0; i < f->object_count; i++) encode_object(&f->objects[i], out);
    floe_run_encode(&f->run, out);
    for (size_t i = 0; i < f->listing_count; i++)
        FLOE_TRY(encode_bitmap(floe_row_set_of(&f->own_labels, f->objects[i].id), out, err));
    FLOE_TRY(encode_bitmap(f->row_ids, out, err));
    for (size_t i = 0; i < floe_typed_count(f->typed); i++) {
        const floe_parquet_field *field = &f->typed->fields[i];
        floe_buf_counted(out, floe_view_of(field->name));
        floe_buf_counted(out, floe_view_of(floe_typed_name(field)));
        floe_buf_le(out, (uint64_t)field->id, 4);
        floe_buf_byte(out, floe_typed_find(f->wanted, floe_view_of(field->name)) != NULL);
    }
    floe_buf_le(out, floe_hash(floe_buf_view(out)), HASH_BYTES);
    return floe_buf_status(out, err);
}

static floe_status decode_object(floe_cursor *c, bool is_listing, floe_staged_object *object,
                                 floe_error *err) {
    floe_new_file *file = &object->file;
    FLOE_TRY(floe_cursor_le(c, 8, what, &object->id, err));
    FLOE_TRY(floe_cursor_varint(c, what, &file->rows, err));
    FLOE_TRY(floe_cursor_varint(c, what, &file->file_size, err));
    FLOE_TRY(floe_cursor_counted(c, what, &file->metrics, err));
    FLOE_TRY(floe_new_file_check(file, c->object, err));
    file->name = is_listing ? floe_listing_name(object->id, object->name)
                            : floe_pack_name(object->id, false, object->name);
    bool fits = file->rows && file->rows <= (is_listing ? FLOE_LISTING_MAX_ROWS : file->file_size);
    return fits ? FLOE_OK : floe_cursor_fail(c, err, "the sizes of %s do not fit together", file->name);
}

static floe_status decode_bitmap(floe_cursor *c, floe_bitmap **out, floe_error *err) {
    floe_view bytes;
    *out = NULL;
    FLOE_TRY(floe_cursor_counted(c, what, &bytes, err));
    return bytes.len ? floe_bitmap_parse(bytes, FLOE_BITMAP_PORTABLE, c->object, c->pos - bytes.len, out, err)
                     : FLOE_OK;
}

static floe_status decode_column(floe_cursor *c, floe_fragment *f, floe_error *err) {
    floe_view key, type;
    uint64_t id, wanted;
    FLOE_TRY(floe_cursor_counted(c, what, &key, err));
    FLOE_TRY(floe_cursor_counted(c, what, &type, err));
    FLOE_TRY(floe_cursor_le(c, 4, what, &id, err));
    FLOE_TRY(floe_cursor_le(c, 1, what, &wanted, err));
    floe_parquet_field field = {.id = (int32_t)(id & INT32_MAX)};
    if (floe_typed_count(f->typed) == FLOE_MAX_COLUMNS || floe_typed_check_key(f->typed, key, NULL) ||
        floe_typed_parse(type, &field, NULL))
        return floe_cursor_fail(c, err, "a typed column is bad");
    FLOE_TRY(floe_typed_add(&f->typed, key, field, err));
    return wanted ? floe_typed_add(&f->wanted, key, field, err) : FLOE_OK;
}

static floe_status decode_body(floe_cursor *c, floe_index_io *io, floe_fragment *f, floe_error *err) {
    uint64_t listings, objects, rows = 0;
    uint64_t *numbers[] = {&f->fence.sequence_number,
                           &f->fence.gc_runs,
                           &f->fence.purge_epoch,
                           &f->bytes,
                           &f->skipped,
                           &f->labels_version,
                           &f->inherits,
                           &f->refers,
                           &listings,
                           &objects};
    FLOE_TRY(floe_cursor_counted(c, what, &f->uuid, err));
    for (size_t i = 0; i < FLOE_COUNT(numbers); i++) FLOE_TRY(floe_cursor_varint(c, what, numbers[i], err));
    if (listings > objects || objects > floe_cursor_left(c) / LEAST_OBJECT_BYTES)
        return floe_cursor_fail(c, err, "the list of objects is cut short");
    if (!(f->objects = calloc((size_t)objects + 1, sizeof *f->objects))) return floe_no_memory(err);
    for (f->listing_count = (size_t)listings; f->object_count < objects; f->object_count++)
        FLOE_TRY(decode_object(c, f->object_count < listings, &f->objects[f->object_count], err));
    FLOE_TRY(floe_run_decode(c, io, &f->run, err));
    for (const floe_staged_object *listing = f->objects; listing && listing < f->objects + listings;
         listing++) {
        floe_bitmap *own;
        FLOE_TRY(decode_bitmap(c, &own, err));
        if (own) FLOE_TRY(floe_row_set_put(&f->own_labels, listing->id, own, err));
        rows += listing->file.rows;
    }
    FLOE_TRY(decode_bitmap(c, &f->row_ids, err));
    while (floe_cursor_left(c)) FLOE_TRY(decode_column(c, f, err));

    uint64_t records = floe_run_records(&f->run);
    bool fits = records >= listings && records <= rows && objects - listings <= records;
    for (size_t i = 0; i < f->run.count; i++)
        fits = fits && f->run.shards[i]->facts.records && !f->run.shards[i]->facts.tombstones;
    return fits ? FLOE_OK : floe_cursor_fail(c, err, "the shards do not fit the listings");
}

floe_status floe_fragment_decode(floe_view bytes, const char *name, floe_index_io *io, floe_fragment *out,
                                 floe_error *err) {
    *out = (floe_fragment){0};
    if (bytes.len < MAGIC_BYTES + 1 + HASH_BYTES || !floe_view_starts(bytes, floe_view_of(MAGIC)))
        return floe_damaged(err, name, 0, "there is no floeberg fragment");
    floe_view body = {bytes.data, bytes.len - HASH_BYTES};
    if (floe_hash(body) != floe_load_le(body.data + body.len, HASH_BYTES))
        return floe_damaged(err, name, body.len, "the checksum does not match");
    if (body.data[MAGIC_BYTES] != VERSION)
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "%s was staged by %s release of floeberg: stage its files again with this one", name,
                         body.data[MAGIC_BYTES] < VERSION ? "an earlier" : "a later");
    floe_cursor c = floe_cursor_at(body, name, 0);
    c.pos = MAGIC_BYTES + 1;
    return decode_body(&c, io, out, err);
}
