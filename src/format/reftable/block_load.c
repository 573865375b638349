/* Brings a block into memory: borrowed, read or inflated. */
#include "format/reftable/block.h"

#include "util/cursor.h"

#include <stdlib.h>
#include <zlib.h>

enum { DEFLATE_BEST_RATIO = 1032 };

static floe_status damaged(const floe_block *b, const char *what, floe_error *err) {
    return floe_damaged(err, b->table->source->name, b->offset, "%s", what);
}

/* The first block starts with the file's header, and counts it in its length and its restart offsets. */
static size_t header_end(const floe_block *b, uint64_t offset) {
    return (offset ? 0 : floe_reftable_header_length(b->table->info.version)) + REFTABLE_BLOCK_HEADER;
}

size_t floe_block_read_length(const floe_block *b, const floe_reftable_section *section, uint64_t offset,
                              uint64_t extent) {
    uint64_t length = extent ? extent : b->usual_length ? b->usual_length : b->table->info.block_size;
    if (!length) length = REFTABLE_DEFAULT_BLOCK;
    length = floe_max(floe_min(length, REFTABLE_MAX_BLOCK), header_end(b, offset));
    return (size_t)floe_min(length, section->end - offset);
}

/* Leaves `out->data` NULL if the source does not lend, or declines to this time as an index shard may. */
static floe_status borrow(const floe_block *b, uint64_t offset, size_t length, floe_view *out,
                          floe_error *err) {
    floe_source *source = b->table->source;
    *out = (floe_view){NULL, length};
    return source->ops.borrow ? source->ops.borrow(source->self, offset, length, &out->data, err) : FLOE_OK;
}

static floe_status view(floe_block *b, uint64_t offset, size_t length, floe_view *out, floe_error *err) {
    FLOE_TRY(borrow(b, offset, length, out, err));
    if (out->data) return FLOE_OK;
    /* Blocks differ a little in length, which should not make a warm buffer grow. */
    floe_buf_clear(&b->read);
    if (!floe_buf_reserve(&b->read, length | (REFTABLE_DEFAULT_BLOCK * 2 - 1))) return floe_no_memory(err);
    out->data = floe_buf_extend(&b->read, length);
    return floe_source_read(b->table->source, offset, length, b->read.data, err);
}

static floe_status reset_inflater(floe_block *b, floe_error *err) {
    if (b->inflater) return inflateReset(b->inflater) == Z_OK ? FLOE_OK : floe_no_memory(err);
    z_stream *z = calloc(1, sizeof *z);
    if (!z || inflateInit(z) != Z_OK) {
        free(z);
        return floe_no_memory(err);
    }
    b->inflater = z;
    return FLOE_OK;
}

/* Nothing tells a log block's stored length, so this reads on from `in` until the stream ends. */
static floe_status inflate_block(floe_block *b, floe_view in, size_t length, uint64_t limit,
                                 floe_error *err) {
    size_t head = header_end(b, b->offset);
    if (length / DEFLATE_BEST_RATIO > limit - b->offset) return damaged(b, "a log block is cut short", err);
    FLOE_TRY(reset_inflater(b, err));
    floe_buf_clear(&b->inflated);
    if (!floe_buf_reserve(&b->inflated, length | (REFTABLE_DEFAULT_BLOCK * 2 - 1)))
        return floe_no_memory(err);
    z_stream *z = b->inflater;
    z->next_out = b->inflated.data + head;
    z->avail_out = (uInt)(length - head);
    uint64_t at = b->offset + head;
    for (in = floe_view_from(in, head);;) {
        z->next_in = (Bytef *)in.data;
        z->avail_in = (uInt)in.len;
        int result = inflate(z, Z_FINISH);
        at += in.len - z->avail_in;
        if (result == Z_STREAM_END && !z->avail_out) break;
        if (result == Z_MEM_ERROR) return floe_no_memory(err);
        if (result != Z_BUF_ERROR || z->avail_in || at == limit)
            return damaged(b, "a log block does not inflate to its length", err);
        FLOE_TRY(view(b, at, (size_t)floe_min(limit - at, z->avail_out + REFTABLE_DEFAULT_BLOCK), &in, err));
    }
    b->data = b->inflated.data;
    b->following = at;
    return FLOE_OK;
}

static floe_status take_plain_block(floe_block *b, floe_view in, size_t length, uint64_t limit,
                                    floe_error *err) {
    if (length > limit - b->offset) return damaged(b, "a block runs past the end of its section", err);
    /* A table with a block size may still leave out padding: the byte after the block tells. */
    size_t unit = b->table->info.block_size;
    size_t padded = !unit ? length : length <= unit ? unit : (length + unit - 1) / unit * unit;
    bool may_be_padded = padded > length && padded <= limit - b->offset;
    if (in.len < length + may_be_padded) FLOE_TRY(view(b, b->offset, length + may_be_padded, &in, err));
    b->data = in.data;
    b->following = b->offset + (may_be_padded && !in.data[length] ? padded : length);
    return FLOE_OK;
}

/* A seek in a cold block waits for the restart table, and then for the records that it points to. Blocks
 * of one table tend to be laid out alike, so the block that `b` still holds lets both waits overlap. */
static void prefetch(const floe_block *b, floe_view in) {
    __builtin_prefetch(in.data);
    __builtin_prefetch(in.data + in.len - 1);
    if (b->type != REF_BLOCK) return;
    floe_block_prefetch_restarts(b, 1, in);
    __builtin_prefetch(in.data + floe_min((size_t)(b->end - b->data), in.len));
}

floe_status floe_block_expect(const floe_block *b, const floe_reftable_section *section, uint64_t offset,
                              uint64_t extent, floe_error *err) {
    if ((!extent && !b->table->info.block_size) || b->offset == offset) return FLOE_OK;
    floe_view in;
    FLOE_TRY(borrow(b, offset, floe_block_read_length(b, section, offset, extent), &in, err));
    if (in.data) prefetch(b, in);
    return FLOE_OK;
}

floe_status floe_block_load(floe_block *b, const floe_reftable_section *section, uint64_t offset,
                            uint64_t extent, floe_error *err) {
    b->type = 0;
    b->offset = offset;
    size_t head = header_end(b, offset);
    if (offset < section->start || !floe_fits(offset, head, section->end))
        return damaged(b, "a block lies outside its section", err);
    /* A second loan costs next to nothing, while lending more than the block may cost its source work. */
    floe_view in = {0};
    if (!extent && !b->table->info.block_size) FLOE_TRY(borrow(b, offset, head, &in, err));
    if (!in.data) FLOE_TRY(view(b, offset, floe_block_read_length(b, section, offset, extent), &in, err));

    uint64_t header = floe_loaded_once(floe_load_be(in.data + head - REFTABLE_BLOCK_HEADER, 4));
    uint8_t type = (uint8_t)(header >> 24);
    size_t length = header & REFTABLE_MAX_BLOCK;
    if (type != section->type && (type != INDEX_BLOCK || !section->index))
        return damaged(b, "a block has the wrong type", err);
    if (length < head + REFTABLE_RESTART_COUNT) return damaged(b, "a block is too short", err);
    FLOE_TRY(type == LOG_BLOCK ? inflate_block(b, in, length, section->end, err)
                               : take_plain_block(b, in, length, section->end, err));

    size_t stored = (size_t)(b->following - offset), unit = b->table->info.block_size;
    b->usual_length = floe_min(((stored - 1) | (REFTABLE_DEFAULT_BLOCK - 1)) + 1, unit ? unit : SIZE_MAX);

    length -= REFTABLE_RESTART_COUNT;
    b->restarts = (size_t)floe_loaded_once(floe_load_be(b->data + length, REFTABLE_RESTART_COUNT));
    if (!b->restarts || b->restarts * REFTABLE_RESTART >= length - head)
        return damaged(b, "a block's restart table does not fit", err);
    b->at = b->next = b->first = b->data + head;
    b->end = b->data + length - b->restarts * REFTABLE_RESTART;
    b->restart = 0;
    b->type = type;
    return FLOE_OK;
}

void floe_block_release(floe_block *b) {
    if (b->inflater) inflateEnd(b->inflater);
    free(b->inflater);
    floe_buf_release(&b->key);
    floe_buf_release(&b->read);
    floe_buf_release(&b->inflated);
}
