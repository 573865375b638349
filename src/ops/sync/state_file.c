/* Writes and reads a folder's state as blocks, each with its length and a checksum. An empty one is the last.
 */
#include "ops/sync/state_file.h"

#include "pack/path.h"
#include "util/file.h"
#include "util/hash.h"

enum {
    MAGIC_BYTES = sizeof FLOE_SYNC_MAGIC - 1,
    LENGTH_BYTES = 4,
    HASH_BYTES = 8,
    BLOCK_BYTES = 64 << 10,
    KNOWN_FLAGS = FLOE_RECORD_OWN | FLOE_RECORD_IN_DOUBT | FLOE_RECORD_MOUNTED | FLOE_RECORD_REVIVED
};

#define TEXTS_OF(h)                                                                                          \
    { &(h)->uuid, &(h)->location, &(h)->branch, &(h)->identity, &(h)->filter, &(h)->parameters, &(h)->paths }

void floe_sync_header_release(floe_sync_header *header) {
    floe_buf *texts[] = TEXTS_OF(header);
    for (size_t i = 0; i < FLOE_COUNT(texts); i++) floe_buf_release(texts[i]);
}

/* With the offset in it, a block that is lost or repeated shows too. */
static uint64_t checksum_of(floe_view block, uint64_t offset) { return floe_hash(block) ^ offset; }

/* ---- Writing ---- */

static floe_status write_bytes(floe_sync_writer *w, floe_view bytes, floe_error *err) {
    int failure = floe_write_all(w->fd, bytes);
    w->offset += bytes.len;
    return failure ? floe_fail_errno(err, failure, "cannot write %s", floe_quote(w->name)) : FLOE_OK;
}

floe_status floe_sync_writer_flush(floe_sync_writer *w, floe_error *err) {
    uint8_t head[LENGTH_BYTES + HASH_BYTES];
    FLOE_TRY(floe_buf_status(&w->block, err));
    floe_view block = floe_buf_view(&w->block);
    floe_store_le(head, block.len, LENGTH_BYTES);
    floe_store_le(head + LENGTH_BYTES, checksum_of(block, w->offset), HASH_BYTES);
    w->block.len = 0;
    FLOE_TRY(write_bytes(w, floe_view_at(head, sizeof head), err));
    return write_bytes(w, block, err);
}

floe_status floe_sync_writer_begin(floe_sync_writer *w, int fd, const char *name,
                                   const floe_sync_header *header, floe_error *err) {
    const floe_buf *texts[] = TEXTS_OF(header);
    *w = (floe_sync_writer){fd, .name = name};
    floe_buf_varint(&w->block, header->kind);
    floe_buf_le(&w->block, header->id, HASH_BYTES);
    floe_buf_varint(&w->block, header->last_version);
    for (size_t i = 0; i < FLOE_COUNT(texts); i++) floe_buf_counted(&w->block, floe_buf_view(texts[i]));
    if (w->block.len > FLOE_SYNC_MAX_BLOCK)
        return floe_fail(err, FLOE_INVALID,
                         "the paths and the filter that a folder follows are past the limit of 16 MiB");
    FLOE_TRY(write_bytes(w, floe_view_of(FLOE_SYNC_MAGIC), err));
    return floe_sync_writer_flush(w, err);
}

static void put_file(floe_buf *out, floe_file_facts file) {
    floe_buf_varint(out, file.mode);
    if (!file.mode) return;
    floe_buf_varint(out, file.size);
    floe_buf_le(out, file.checksum, HASH_BYTES);
}

floe_status floe_sync_writer_add(floe_sync_writer *w, floe_view path, const floe_sync_record *record,
                                 floe_error *err) {
    size_t shared = 0;
    while (shared < path.len && shared < w->last_path.len && path.data[shared] == w->last_path.data[shared])
        shared++;
    floe_buf_varint(&w->block, shared);
    floe_buf_counted(&w->block, floe_view_from(path, shared));
    floe_buf_varint(&w->block, record->flags);
    put_file(&w->block, record->agreed);
    floe_buf_varint(&w->block, record->local_mode);
    floe_buf_varint(&w->block, floe_zigzag(record->local_modified_us));
    floe_buf_le(&w->block, record->stamp, HASH_BYTES);
    put_file(&w->block, record->displaced);
    FLOE_TRY(floe_buf_set(&w->last_path, path, err));
    return w->block.len < BLOCK_BYTES ? floe_buf_status(&w->block, err) : floe_sync_writer_flush(w, err);
}

floe_status floe_sync_writer_finish(floe_sync_writer *w, floe_error *err) {
    if (w->block.len) FLOE_TRY(floe_sync_writer_flush(w, err));
    return floe_sync_writer_flush(w, err);
}

void floe_sync_writer_release(floe_sync_writer *w) {
    floe_buf_release(&w->block);
    floe_buf_release(&w->last_path);
}

/* ---- Reading ---- */

static floe_status read_block(floe_sync_reader *r, floe_error *err) {
    uint8_t head[LENGTH_BYTES + HASH_BYTES];
    FLOE_TRY(floe_read_exactly(r->fd, r->name, r->offset, sizeof head, head, err));
    size_t length = (size_t)floe_load_le(head, LENGTH_BYTES);
    if (length > FLOE_SYNC_MAX_BLOCK) return floe_damaged(err, r->name, r->offset, "a block is too long");
    floe_buf_clear(&r->block);
    uint8_t *data = floe_buf_extend(&r->block, length);
    if (!data) return floe_no_memory(err);
    FLOE_TRY(floe_read_exactly(r->fd, r->name, r->offset + sizeof head, length, data, err));
    if (checksum_of(floe_buf_view(&r->block), r->offset) != floe_load_le(head + LENGTH_BYTES, HASH_BYTES))
        return floe_damaged(err, r->name, r->offset, "a block does not match its checksum");
    r->records = floe_cursor_at(floe_buf_view(&r->block), r->name, r->offset + sizeof head);
    r->offset += sizeof head + length;
    return FLOE_OK;
}

static floe_status take_header(floe_cursor *c, floe_sync_header *header, floe_error *err) {
    floe_buf *texts[] = TEXTS_OF(header);
    uint64_t kind;
    FLOE_TRY(floe_cursor_varint(c, "the kind of file", &kind, err));
    if (kind > FLOE_SYNC_PENDING_PUSH) return floe_cursor_fail(c, err, "the kind of file is unknown");
    header->kind = (floe_sync_file_kind)kind;
    FLOE_TRY(floe_cursor_le(c, HASH_BYTES, "the id", &header->id, err));
    FLOE_TRY(floe_cursor_varint(c, "the version", &header->last_version, err));
    for (size_t i = 0; i < FLOE_COUNT(texts); i++) {
        floe_view text;
        FLOE_TRY(floe_cursor_counted(c, "the header", &text, err));
        bool ends_well = texts[i] == &header->paths ? !text.len || !text.data[text.len - 1]
                                                    : !memchr(text.data, 0, text.len);
        if (!ends_well) return floe_cursor_fail(c, err, "a text of the header is malformed");
        FLOE_TRY(floe_buf_set(texts[i], text, err));
    }
    return FLOE_OK;
}

static floe_status take_mode(floe_cursor *c, uint32_t *out, floe_error *err) {
    uint64_t mode;
    FLOE_TRY(floe_cursor_varint(c, "a mode", &mode, err));
    *out = (uint32_t)mode;
    return mode == *out ? FLOE_OK : floe_cursor_fail(c, err, "a mode is too large");
}

static floe_status take_file(floe_cursor *c, floe_file_facts *out, floe_error *err) {
    *out = (floe_file_facts){0};
    FLOE_TRY(take_mode(c, &out->mode, err));
    if (!out->mode) return FLOE_OK;
    FLOE_TRY(floe_cursor_varint(c, "a size", &out->size, err));
    return floe_cursor_le(c, HASH_BYTES, "a checksum", &out->checksum, err);
}

/* A pull acts on these paths, so one that leads out of the folder, or into its state, is damage. */
static floe_status take_path(floe_sync_reader *r, floe_error *err) {
    floe_cursor *c = &r->records;
    uint64_t shared;
    floe_view rest;
    FLOE_TRY(floe_cursor_varint(c, "a path", &shared, err));
    FLOE_TRY(floe_cursor_counted(c, "a path", &rest, err));
    if (shared > r->path.len || rest.len > FLOE_MAX_PATH - shared ||
        floe_view_compare(rest, floe_view_from(r->path, (size_t)shared)) <= 0)
        return floe_cursor_fail(c, err, "a path is too long or out of order");
    *(char *)mempcpy(r->text + shared, rest.data, rest.len) = 0;
    r->path.len = (size_t)shared + rest.len;
    if (floe_path_check(r->path, NULL) || floe_path_is_sync_state(r->path))
        return floe_cursor_fail(c, err, "%s is no path of a file", floe_quote_view(r->path));
    return FLOE_OK;
}

static floe_status take_record(floe_sync_reader *r, floe_error *err) {
    floe_cursor *c = &r->records;
    floe_sync_record *record = &r->record;
    uint64_t flags, time;
    if (!floe_cursor_left(c)) FLOE_TRY(read_block(r, err));
    if (!(r->has_record = floe_cursor_left(c))) return FLOE_OK;
    FLOE_TRY(take_path(r, err));
    FLOE_TRY(floe_cursor_varint(c, "a record", &flags, err));
    if (flags & ~(uint64_t)KNOWN_FLAGS) return floe_cursor_fail(c, err, "a record has an unknown flag");
    record->flags = (uint32_t)flags;
    FLOE_TRY(take_file(c, &record->agreed, err));
    FLOE_TRY(take_mode(c, &record->local_mode, err));
    FLOE_TRY(floe_cursor_varint(c, "a time", &time, err));
    record->local_modified_us = floe_unzigzag(time);
    FLOE_TRY(floe_cursor_le(c, HASH_BYTES, "a stamp", &record->stamp, err));
    return take_file(c, &record->displaced, err);
}

static floe_status take_start(floe_sync_reader *r, floe_sync_header *header, floe_error *err) {
    char magic[MAGIC_BYTES];
    FLOE_TRY(floe_read_exactly(r->fd, r->name, 0, sizeof magic, magic, err));
    if (memcmp(magic, FLOE_SYNC_MAGIC, sizeof magic) != 0)
        return floe_damaged(err, r->name, 0, "there is no state that this release can read");
    FLOE_TRY(read_block(r, err));
    if (header) FLOE_TRY(take_header(&r->records, header, err));
    r->records.pos = r->records.in.len;
    return take_record(r, err);
}

static floe_status with_advice(floe_status s, floe_error *err) {
    if (s == FLOE_CORRUPT && err) floe_error_set(err, s, "%s. " FLOE_SYNC_START_OVER, err->message);
    return s;
}

floe_status floe_sync_reader_begin(floe_sync_reader *r, int fd, const char *name, floe_sync_header *header,
                                   floe_error *err) {
    *r = (floe_sync_reader){fd, name, MAGIC_BYTES, .path = floe_view_at(r->text, 0)};
    return fd < 0 ? FLOE_OK : with_advice(take_start(r, header, err), err);
}

floe_status floe_sync_reader_step(floe_sync_reader *r, floe_error *err) {
    return with_advice(take_record(r, err), err);
}

void floe_sync_reader_release(floe_sync_reader *r) { floe_buf_release(&r->block); }
