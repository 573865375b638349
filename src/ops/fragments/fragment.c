/* Encodes and decodes fragments.
 *
 * "FLFR" and a version byte; the table's UUID; five numbers; the packs, each with what its manifest entry
 * needs; the run, as in an index root; two more numbers and each pack's bitmap, on the rows' labels; and the
 * XXH3-64 of all that. Version 1 lacks the part on labels, and all its rows replace the store's. */
#include "ops/fragments/fragment.h"

#include "util/hash.h"

#include <stdlib.h>

#define MAGIC "FLFR"
enum { MAGIC_BYTES = 4, VERSION = 2, HASH_BYTES = 8, MOST_PACK_ROWS = 1 << 20 };
static const char what[] = "a field";

void floe_fragment_release(floe_fragment *f) {
    floe_row_set_release(&f->own_labels);
    free(f->packs);
    floe_run_release(&f->run);
}

static void encode_pack(const floe_staged_pack *pack, floe_buf *out) {
    const floe_new_file *file = &pack->file;
    floe_buf_le(out, pack->id, 8);
    floe_buf_varint(out, file->rows);
    floe_buf_varint(out, file->file_size);
    floe_buf_counted(out, file->metrics);
}

static floe_status encode_labels(const floe_fragment *f, floe_buf *out, floe_error *err) {
    floe_buf_varint(out, f->labels_version);
    floe_buf_varint(out, f->inherits);
    for (const floe_staged_pack *pack = f->packs; pack < f->packs + f->pack_count; pack++) {
        uint8_t *bytes = NULL;
        size_t length = 0;
        const floe_bitmap *rows = floe_row_set_of(&f->own_labels, pack->id);
        if (rows) FLOE_TRY(floe_bitmap_serialize(rows, FLOE_BITMAP_PORTABLE, &bytes, &length, err));
        floe_buf_counted(out, floe_view_at(bytes, length));
        free(bytes);
    }
    return FLOE_OK;
}

floe_status floe_fragment_encode(const floe_fragment *f, floe_buf *out, floe_error *err) {
    uint64_t numbers[] = {f->fence.sequence_number, f->fence.gc_runs, f->fence.purge_epoch, f->bytes,
                          f->skipped};
    floe_buf_text(out, MAGIC);
    floe_buf_byte(out, VERSION);
    floe_buf_counted(out, f->uuid);
    for (size_t i = 0; i < FLOE_COUNT(numbers); i++) floe_buf_varint(out, numbers[i]);
    floe_buf_varint(out, f->pack_count);
    for (size_t i = 0; i < f->pack_count; i++) encode_pack(&f->packs[i], out);
    floe_run_encode(&f->run, out);
    FLOE_TRY(encode_labels(f, out, err));
    floe_buf_le(out, floe_hash(floe_buf_view(out)), HASH_BYTES);
    return floe_buf_status(out, err);
}

static floe_status decode_pack(floe_cursor *c, floe_staged_pack *pack, floe_error *err) {
    floe_new_file *file = &pack->file;
    FLOE_TRY(floe_cursor_le(c, 8, what, &pack->id, err));
    FLOE_TRY(floe_cursor_varint(c, what, &file->rows, err));
    FLOE_TRY(floe_cursor_varint(c, what, &file->file_size, err));
    FLOE_TRY(floe_cursor_counted(c, what, &file->metrics, err));
    FLOE_TRY(floe_new_file_check(file, c->object, err));
    bool fits = file->rows && file->rows <= MOST_PACK_ROWS;
    file->name = floe_pack1_name(pack->id, pack->name);
    return fits ? FLOE_OK : floe_cursor_fail(c, err, "a pack's sizes do not fit together");
}

static floe_status decode_labels(floe_cursor *c, floe_fragment *f, floe_error *err) {
    FLOE_TRY(floe_cursor_varint(c, what, &f->labels_version, err));
    FLOE_TRY(floe_cursor_varint(c, what, &f->inherits, err));
    for (floe_staged_pack *pack = f->packs; pack < f->packs + f->pack_count; pack++) {
        floe_view bytes;
        floe_bitmap *rows;
        FLOE_TRY(floe_cursor_counted(c, what, &bytes, err));
        if (!bytes.len) continue;

        FLOE_TRY(floe_bitmap_parse(bytes, FLOE_BITMAP_PORTABLE, c->object, c->pos - bytes.len, &rows, err));
        FLOE_TRY(floe_row_set_put(&f->own_labels, pack->id, rows, err));
    }
    return FLOE_OK;
}

static floe_status decode_body(floe_cursor *c, floe_index_io *io, floe_fragment *f, floe_error *err) {
    uint64_t packs, rows = 0;
    uint64_t *numbers[] = {
        &f->fence.sequence_number, &f->fence.gc_runs, &f->fence.purge_epoch, &f->bytes, &f->skipped, &packs};
    FLOE_TRY(floe_cursor_counted(c, what, &f->uuid, err));
    for (size_t i = 0; i < FLOE_COUNT(numbers); i++) FLOE_TRY(floe_cursor_varint(c, what, numbers[i], err));
    if (packs > floe_cursor_left(c) / (4 * FLOE_TABLE_FIELDS))
        return floe_cursor_fail(c, err, "the list of packs is cut short");
    if (!(f->packs = calloc((size_t)packs + 1, sizeof *f->packs))) return floe_no_memory(err);
    for (; f->pack_count < packs; f->pack_count++) {
        FLOE_TRY(decode_pack(c, &f->packs[f->pack_count], err));
        rows += f->packs[f->pack_count].file.rows;
    }
    FLOE_TRY(floe_run_decode(c, io, &f->run, err));
    f->only_own_labels = c->in.data[MAGIC_BYTES] == 1;
    if (!f->only_own_labels) FLOE_TRY(decode_labels(c, f, err));

    uint64_t records = floe_run_records(&f->run);
    bool fits = records >= packs && records <= rows && !floe_cursor_left(c);
    for (size_t i = 0; i < f->run.count; i++)
        fits = fits && f->run.shards[i]->facts.records && !f->run.shards[i]->facts.tombstones;
    return fits ? FLOE_OK : floe_cursor_fail(c, err, "the shards do not fit the packs");
}

floe_status floe_fragment_decode(floe_view bytes, const char *name, floe_index_io *io, floe_fragment *out,
                                 floe_error *err) {
    *out = (floe_fragment){0};
    if (bytes.len < MAGIC_BYTES + 1 + HASH_BYTES || !floe_view_starts(bytes, floe_view_of(MAGIC)))
        return floe_damaged(err, name, 0, "there is no floeberg fragment");
    floe_view body = {bytes.data, bytes.len - HASH_BYTES};
    if (floe_hash(body) != floe_load_le(body.data + body.len, HASH_BYTES))
        return floe_damaged(err, name, body.len, "the checksum does not match");
    if (!body.data[MAGIC_BYTES] || body.data[MAGIC_BYTES] > VERSION)
        return floe_fail(err, FLOE_UNSUPPORTED, "%s was staged by another release of floeberg", name);
    floe_cursor c = floe_cursor_at(body, name, 0);
    c.pos = MAGIC_BYTES + 1;
    return decode_body(&c, io, out, err);
}
