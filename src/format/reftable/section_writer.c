/* Fills, pads and deflates blocks, and builds their index. */
#include "format/reftable/section_writer.h"

#include "util/source.h"

enum {
    MOST_RESTARTS = 0xffff,
    TRAILER = REFTABLE_RESTART + REFTABLE_RESTART_COUNT, /* of a block with one restart point */
    MOST_KEY_LENGTHS = 6,                                /* a record's two leading varints */
    MOST_POSITION = 7,                                   /* a varint, in a table of up to 512 TiB */
};

floe_status floe_section_emit(floe_section_writer *w, floe_view bytes, floe_error *err) {
    FLOE_TRY(floe_sink_write(w->sink, bytes, err));
    w->written += bytes.len;
    return FLOE_OK;
}

static floe_status emit_padding(floe_section_writer *w, floe_error *err) {
    static const uint8_t zeros[4096];
    for (size_t n; w->padding; w->padding -= n) {
        n = (size_t)floe_min(w->padding, sizeof zeros);
        FLOE_TRY(floe_section_emit(w, (floe_view){zeros, n}, err));
    }
    return FLOE_OK;
}

void floe_section_begin(floe_section_writer *w, uint8_t type) {
    w->type = type;
    w->blocks = 0;
    floe_buf_clear(&w->index);
    floe_buf_clear(&w->last_key);
    if (type == LOG_BLOCK) w->padding = 0;
}

bool floe_section_can_hold(const floe_section_writer *w, uint8_t type, size_t key, size_t value) {
    size_t limit = w->options.unaligned ? REFTABLE_MAX_BLOCK : w->options.block_size;
    size_t header = w->written || w->records ? 0 : w->block.len;
    size_t bare = REFTABLE_BLOCK_HEADER + MOST_KEY_LENGTHS + key + TRAILER;
    return floe_fits(bare, MOST_POSITION, limit) &&
           floe_fits(header + bare, value, type == LOG_BLOCK ? REFTABLE_MAX_BLOCK : limit);
}

/* How long the block may grow by taking one more record. */
static size_t block_limit(const floe_section_writer *w) {
    size_t size = w->options.block_size;
    /* git reads one block size of a log block, and deflate makes incompressible bytes a little longer. */
    if (w->type == LOG_BLOCK) return size - size / 1024 - 16;
    /* With two records to a block, every index level is smaller than the one below it. */
    return w->options.unaligned && w->type == INDEX_BLOCK && w->records < 2 ? REFTABLE_MAX_BLOCK : size;
}

static floe_status emit_deflated(floe_section_writer *w, floe_error *err) {
    z_stream *z = &w->deflater;
    if ((z->state ? deflateReset(z) : deflateInit(z, Z_DEFAULT_COMPRESSION)) != Z_OK)
        return floe_no_memory(err);
    z->next_in = w->block.data + w->body;
    z->avail_in = (uInt)(w->block.len - w->body);
    z->avail_out = (uInt)deflateBound(z, z->avail_in);
    FLOE_TRY(floe_buf_set(&w->deflated, (floe_view){w->block.data, w->body}, err));
    z->next_out = floe_buf_extend(&w->deflated, z->avail_out);
    if (!z->next_out || deflate(z, Z_FINISH) != Z_STREAM_END) return floe_no_memory(err);
    w->deflated.len -= z->avail_out;
    return floe_section_emit(w, floe_buf_view(&w->deflated), err);
}

floe_status floe_section_flush(floe_section_writer *w, floe_error *err) {
    if (!w->records) return FLOE_OK;
    floe_buf_view_append(&w->block, floe_buf_view(&w->restarts));
    floe_buf_be(&w->block, w->restarts.len / REFTABLE_RESTART, REFTABLE_RESTART_COUNT);
    floe_buf_le(&w->index, floe_section_position(w), 8);
    floe_buf_le(&w->index, w->last_key.len, 4);
    floe_buf_view_append(&w->index, floe_buf_view(&w->last_key));
    if (w->block.failed || w->restarts.failed || w->index.failed) return floe_no_memory(err);
    floe_store_be(w->block.data + w->body - REFTABLE_BLOCK_HEADER, (uint64_t)w->type << 24 | w->block.len, 4);

    FLOE_TRY(emit_padding(w, err));
    if (w->type == LOG_BLOCK) {
        FLOE_TRY(emit_deflated(w, err));
    } else {
        FLOE_TRY(floe_section_emit(w, floe_buf_view(&w->block), err));
        if (!w->options.unaligned) w->padding = w->options.block_size - w->block.len;
    }
    w->block.len = w->restarts.len = w->records = w->until_restart = 0;
    w->blocks++;
    return FLOE_OK;
}

REFTABLE_INLINE uint8_t *put_bytes(uint8_t *to, floe_view bytes) {
    if (bytes.len > 16) {
        memcpy(to, bytes.data, bytes.len);
    } else if (bytes.len >= 8) {
        memcpy(to, bytes.data, 8);
        memcpy(to + bytes.len - 8, bytes.data + bytes.len - 8, 8);
    } else if (bytes.len >= 4) {
        memcpy(to, bytes.data, 4);
        memcpy(to + bytes.len - 4, bytes.data + bytes.len - 4, 4);
    } else if (bytes.len) {
        to[0] = bytes.data[0];
        to[bytes.len / 2] = bytes.data[bytes.len / 2];
        to[bytes.len - 1] = bytes.data[bytes.len - 1];
    }
    return to + bytes.len;
}

floe_status floe_section_add(floe_section_writer *w, floe_view key, size_t shared,
                             const floe_record_content *content, floe_error *err) {
    size_t most = REFTABLE_BLOCK_HEADER + MOST_KEY_LENGTHS + key.len + content->head.len + content->tail.len;
    if (!floe_buf_reserve(&w->block, most) || !floe_buf_reserve(&w->last_key, key.len))
        return floe_no_memory(err);
    bool restart;
    uint8_t *to;
    for (;;) {
        if (!w->records) w->body = w->block.len += REFTABLE_BLOCK_HEADER;
        restart = !w->until_restart && w->restarts.len < MOST_RESTARTS * REFTABLE_RESTART;
        floe_view suffix = floe_view_from(key, restart ? 0 : shared);
        to = floe_put_varint(w->block.data + w->block.len, key.len - suffix.len);
        to = put_bytes(floe_put_varint(to, suffix.len << 3 | content->kind), suffix);
        size_t length = (size_t)(to - w->block.data) + content->head.len + content->tail.len +
                        w->restarts.len + (restart ? TRAILER : REFTABLE_RESTART_COUNT);
        if (!w->records || length <= block_limit(w)) break;
        FLOE_TRY(floe_section_flush(w, err));
    }
    if (restart) {
        floe_buf_be(&w->restarts, w->block.len, REFTABLE_RESTART);
        w->until_restart = w->options.restart_interval;
    }
    w->until_restart--;
    w->records++;
    w->block.len = (size_t)(put_bytes(put_bytes(to, content->head), content->tail) - w->block.data);
    put_bytes(w->last_key.data + shared, floe_view_from(key, shared));
    w->last_key.len = key.len;
    return FLOE_OK;
}

static floe_status write_level(floe_section_writer *w, floe_view below, floe_error *err) {
    floe_section_begin(w, INDEX_BLOCK);
    while (below.len) {
        uint8_t position[REFTABLE_MAX_VARINT];
        size_t length = (size_t)(floe_put_varint(position, floe_load_le(below.data, 8)) - position);
        floe_view key = {below.data + 12, (size_t)floe_load_le(below.data + 8, 4)};
        FLOE_TRY(floe_section_add(w, key, floe_key_shared(floe_buf_view(&w->last_key), key),
                                  &(floe_record_content){.head = {position, length}}, err));
        below = floe_view_from(below, 12 + key.len);
    }
    return floe_section_flush(w, err);
}

/* In an aligned table, keys over half a block long can keep a level from shrinking. The top level then stays
 * a row of blocks, as git's often is. */
floe_status floe_section_write_index(floe_section_writer *w, uint64_t *position, floe_error *err) {
    *position = 0;
    for (uint64_t before = UINT64_MAX; w->blocks > 1 && w->blocks <= before - before / 3;) {
        before = w->blocks;
        *position = floe_section_position(w);
        floe_buf below = w->index;
        w->index = (floe_buf){0};
        floe_status s = write_level(w, floe_buf_view(&below), err);
        floe_buf_release(&below);
        if (s) return s;
        if (w->blocks == before) break;
    }
    return FLOE_OK;
}

void floe_section_writer_release(floe_section_writer *w) {
    deflateEnd(&w->deflater);
    floe_buf_release(&w->block);
    floe_buf_release(&w->restarts);
    floe_buf_release(&w->last_key);
    floe_buf_release(&w->index);
    floe_buf_release(&w->deflated);
}
