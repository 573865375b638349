/* An index's root: the list of its runs and shards. docs/index.md gives the layout. */
#include "index/run.h"
#include "io/backend.h"
#include "io/reread.h"
#include "util/cursor.h"
#include "util/hash.h"
#include "util/text.h"

#include <floeberg/puffin.h>
#include <stdlib.h>

enum { ROOT_MAX = 256 << 20, LEAST_TABLE_END = 96, ID_START = 7, ID_DIGITS = 16 };
static const char what[] = "the index root";

void floe_index_free(floe_index *index) {
    if (!index) return;
    for (size_t i = 0; i < index->run_count; i++) floe_run_release(&index->runs[i]);
    free(index->runs);
    free(index);
}

void floe_run_encode(const floe_run *run, floe_buf *out) {
    floe_buf_varint(out, run->count);
    for (size_t i = 0; i < run->count; i++) {
        const floe_shard_facts *f = &run->shards[i]->facts;
        uint64_t numbers[] = {f->file_size, f->index_offset, f->table_end, f->records, f->tombstones};
        floe_buf_le(out, f->id, 8);
        floe_buf_le(out, f->trailer_hash, 8);
        for (size_t n = 0; n < FLOE_COUNT(numbers); n++) floe_buf_varint(out, numbers[n]);
        floe_buf_counted(out, f->first);
        floe_buf_counted(out, f->last);
    }
}

floe_status floe_index_save(const floe_index *index, floe_write_queue *write_queue,
                            char name[FLOE_INDEX_NAME_SIZE], floe_error *err) {
    floe_buf body = {0}, file = {0};
    floe_puffin_writer *writer = NULL;
    floe_puffin_blob blob = {
        .size = sizeof blob, .type = FLOE_INDEX_ROOT_TYPE, .snapshot_id = -1, .sequence_number = -1};
    /* A root is named after its hash. The salt keeps two commits from ever sharing one. */
    floe_buf_le(&body, floe_random(index->io->env), 8);
    floe_buf_varint(&body, index->files);
    floe_buf_varint(&body, index->bytes);
    floe_buf_varint(&body, index->run_count);
    for (size_t i = 0; i < index->run_count; i++) floe_run_encode(&index->runs[i], &body);
    floe_status s = floe_buf_status(&body, err);
    if (!s) s = floe_puffin_writer_new(floe_buf_sink(&file), &writer, err);
    if (!s) s = floe_puffin_writer_add(writer, &blob, floe_buf_view(&body), err);
    if (!s) s = floe_puffin_writer_finish(writer, NULL, 0, 0, err);
    if (!s) floe_index_name(floe_hash(floe_buf_view(&file)), name);
    if (!s) s = floe_write_queue_put(write_queue, name, floe_buf_view(&file), err);
    floe_puffin_writer_free(writer);
    floe_buf_release(&body);
    floe_buf_release(&file);
    return s;
}

static floe_status decode_shard(floe_cursor *c, floe_index_io *io, floe_run *run, floe_error *err) {
    floe_shard_facts f;
    uint64_t *numbers[] = {&f.file_size, &f.index_offset, &f.table_end, &f.records, &f.tombstones};
    FLOE_TRY(floe_cursor_le(c, 8, what, &f.id, err));
    FLOE_TRY(floe_cursor_le(c, 8, what, &f.trailer_hash, err));
    for (size_t n = 0; n < FLOE_COUNT(numbers); n++) FLOE_TRY(floe_cursor_varint(c, what, numbers[n], err));
    FLOE_TRY(floe_cursor_counted(c, what, &f.first, err));
    FLOE_TRY(floe_cursor_counted(c, what, &f.last, err));
    if (f.file_size > UINT32_MAX) return floe_cursor_fail(c, err, "a shard has 4 GiB or more");
    if (f.table_end > f.file_size || f.table_end < LEAST_TABLE_END || f.index_offset > f.table_end ||
        !floe_fits(f.table_end, floe_shard_pages(&f) * 8, f.file_size) || f.records > f.table_end ||
        f.tombstones > f.records)
        return floe_cursor_fail(c, err, "a shard's sizes do not fit together");
    if (floe_view_compare(f.first, f.last) > 0 ||
        (run->count && floe_view_compare(run->shards[run->count - 1]->facts.last, f.first) >= 0))
        return floe_cursor_fail(c, err, "a run's shards are out of order");
    return floe_run_append(run, floe_shard_new(io, &f), err);
}

floe_status floe_run_decode(floe_cursor *c, floe_index_io *io, floe_run *run, floe_error *err) {
    uint64_t shards;
    FLOE_TRY(floe_cursor_varint(c, what, &shards, err));
    while (shards--) FLOE_TRY(decode_shard(c, io, run, err));
    return FLOE_OK;
}

static floe_status decode_body(floe_cursor c, floe_index *index, floe_error *err) {
    uint64_t salt, runs;
    size_t cap = 0;
    FLOE_TRY(floe_cursor_le(&c, 8, what, &salt, err));
    FLOE_TRY(floe_cursor_varint(&c, what, &index->files, err));
    FLOE_TRY(floe_cursor_varint(&c, what, &index->bytes, err));
    FLOE_TRY(floe_cursor_varint(&c, what, &runs, err));
    while (runs--) {
        if (!floe_array_reserve(index->runs, cap, index->run_count + 1)) return floe_no_memory(err);
        floe_run *run = &index->runs[index->run_count++];
        *run = (floe_run){0};
        FLOE_TRY(floe_run_decode(&c, index->io, run, err));
        if (!run->count) return floe_cursor_fail(&c, err, "a run has no shard");
    }
    return FLOE_OK;
}

static floe_status decode_file(floe_view file, const char *name, floe_index *index, floe_error *err) {
    floe_source *source = NULL;
    floe_puffin *puffin = NULL;
    const floe_puffin_blob *blob = NULL;
    floe_status s = floe_source_open_memory(file, name, &source, err);
    if (!s) s = floe_puffin_open(source, NULL, &puffin, err);
    for (size_t i = 0; !s && (blob = floe_puffin_blob_at(puffin, i)); i++)
        if (!strcmp(blob->type, FLOE_INDEX_ROOT_TYPE) && !blob->codec) break;
    if (!s && !blob) s = floe_damaged(err, name, 0, "there is no index root that this release can read");
    if (!s) {
        floe_view body = {file.data + blob->offset, (size_t)blob->length};
        s = decode_body(floe_cursor_at(body, name, blob->offset), index, err);
    }
    floe_puffin_close(puffin);
    floe_source_close(source);
    return s;
}

floe_status floe_index_decode(floe_index_io *io, floe_view root, const char *name, floe_index **out,
                              floe_error *err) {
    if (!(*out = calloc(1, sizeof **out))) return floe_no_memory(err);
    (*out)->io = io;
    floe_status s = name ? decode_file(root, name, *out, err) : FLOE_OK;
    if (s) {
        floe_index_free(*out);
        *out = NULL;
    }
    return s;
}

static floe_status fetch(floe_index_io *io, const char *name, uint64_t hash, unsigned flags, floe_buf *file,
                         floe_error *err) {
    FLOE_TRY(floe_backend_get(io->backend, name, flags, ROOT_MAX, file, err));
    if (floe_hash(floe_buf_view(file)) == hash) return FLOE_OK;
    return floe_damaged(err, name, 0, "%s does not match its checksum", what);
}

floe_status floe_index_load(floe_index_io *io, const char *root, floe_index **out, floe_error *err) {
    *out = NULL;
    if (!root) return floe_index_decode(io, floe_view_of(""), NULL, out, err);
    char name[FLOE_INDEX_NAME_SIZE];
    uint64_t hash;
    if (strlen(root) < ID_START + ID_DIGITS ||
        !floe_parse_hex(floe_view_at(root + ID_START, ID_DIGITS), &hash) ||
        strcmp(root, floe_index_name(hash, name)))
        return floe_fail(err, FLOE_CORRUPT, "%s is not the name of an index", floe_quote(root));
    floe_buf file = {0};
    unsigned flags = FLOE_READ_METADATA;
    floe_status s;
    do s = fetch(io, name, hash, flags, &file, err);
    while (floe_should_reread(s, &flags));
    if (!s) s = floe_index_decode(io, floe_buf_view(&file), name, out, err);
    floe_buf_release(&file);
    return s;
}
