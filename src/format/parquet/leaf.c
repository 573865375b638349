/* Fetches, checks and decompresses the pages of a chunk. */
#include "format/parquet/leaf.h"

#include "util/crc32.h"

#include <stdlib.h>

/* A header may hold statistics of any length. */
enum { USUAL_HEADER = 256, LONGEST_HEADER = 16 << 20, HEADER_GROWTH = 16 };

static const char *name_of(const floe_parquet_input *input) { return floe_source_name(input->source); }

floe_status floe_parquet_leaf_damaged(const floe_parquet_leaf *leaf, const char *flaw, floe_error *err) {
    return floe_damaged(err, name_of(leaf->input), leaf->page_offset, "the column %s %s",
                        floe_quote_view(leaf->column), flaw);
}

/* ---- Memory ---- */

static void drop(floe_parquet_input *input, floe_parquet_block *block) {
    input->held -= block->size;
    free(block->data);
    *block = (floe_parquet_block){0};
}

floe_status floe_parquet_block_fit(floe_parquet_input *input, floe_parquet_block *block, uint64_t size,
                                   uint64_t offset, floe_error *err) {
    /* One long page should not keep its memory from the other columns. */
    if (block->data && size <= block->size && block->size <= 4 * size + FLOE_MIB) return FLOE_OK;
    drop(input, block);
    if (!floe_fits(input->held, size, input->memory))
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "the page at byte %" PRIu64
                         " of %s takes the memory for pages past the limit of %" PRIu64
                         " MiB: write the file with smaller pages",
                         offset, floe_quote(name_of(input)), input->memory / FLOE_MIB);
    if (!(block->data = malloc(size ? (size_t)size : 1))) return floe_no_memory(err);
    input->held += block->size = (size_t)size;
    return FLOE_OK;
}

void floe_parquet_leaf_release(floe_parquet_leaf *leaf) {
    floe_parquet_block *blocks[] = {&leaf->fetched, &leaf->plain, &leaf->dictionary, &leaf->starts};
    for (size_t i = 0; leaf->input && i < FLOE_COUNT(blocks); i++) drop(leaf->input, blocks[i]);
    floe_buf_release(&leaf->values.joined);
}

void floe_parquet_leaf_start(floe_parquet_leaf *leaf, floe_view bytes, uint64_t offset) {
    leaf->window = bytes;
    leaf->window_offset = offset;
    leaf->page_offset = leaf->next_offset = leaf->chunk.offset;
    leaf->unread = leaf->chunk.values;
    leaf->unread_in_page = 0;
    leaf->values.physical = leaf->node->physical;
    leaf->values.width = leaf->node->width;
    leaf->values.dictionary = (floe_parquet_dictionary){0};
}

/* ---- Pages ---- */

static size_t at_hand(const floe_parquet_leaf *leaf, uint64_t offset) {
    uint64_t skipped = offset - leaf->window_offset;
    return offset < leaf->window_offset || skipped > leaf->window.len ? 0
                                                                      : leaf->window.len - (size_t)skipped;
}

/* Gives all that is at hand from `offset` on, which is at least `length` bytes. Pages are not held to the
 * chunk's length, which old writers gave without the dictionary's header. */
static floe_status fetch(floe_parquet_leaf *leaf, uint64_t offset, uint64_t length, floe_cursor *out,
                         floe_error *err) {
    floe_parquet_input *input = leaf->input;
    if (!floe_fits(offset, length, input->data_end))
        return floe_parquet_leaf_damaged(leaf, "has a page that is cut short", err);
    if (at_hand(leaf, offset) < length) {
        uint64_t end = floe_min(leaf->chunk.offset + leaf->chunk.length, input->data_end);
        length = floe_max(length, floe_min(floe_max(length + USUAL_HEADER, input->read_ahead),
                                           end - floe_min(offset, end)));
        FLOE_TRY(floe_parquet_block_fit(input, &leaf->fetched, length, leaf->page_offset, err));
        FLOE_TRY(floe_source_read(input->source, offset, (size_t)length, leaf->fetched.data, err));
        leaf->window = (floe_view){leaf->fetched.data, (size_t)length};
        leaf->window_offset = offset;
    }
    *out = floe_cursor_at(floe_view_from(leaf->window, leaf->window.len - at_hand(leaf, offset)),
                          name_of(input), offset);
    return FLOE_OK;
}

/* Leaves `next_offset` at the page's body. */
static floe_status read_header(floe_parquet_leaf *leaf, floe_parquet_header *out, floe_error *err) {
    uint64_t offset = leaf->page_offset = leaf->next_offset;
    uint64_t most = floe_min(leaf->input->data_end - floe_min(offset, leaf->input->data_end), LONGEST_HEADER);
    for (uint64_t length = 1;;) {
        floe_cursor c;
        FLOE_TRY(fetch(leaf, offset, length, &c, err));
        floe_status s = floe_parquet_header_read(&c, out, c.in.len < most ? NULL : err);
        leaf->next_offset = offset + c.pos;
        if (!s || c.in.len >= most) return s;
        length = floe_min(floe_min(floe_max(USUAL_HEADER, c.in.len) * HEADER_GROWTH, c.in.len * 2 + FLOE_MIB),
                          most);
    }
}

static floe_status read_body(floe_parquet_leaf *leaf, const floe_parquet_header *header, floe_cursor *out,
                             floe_error *err) {
    FLOE_TRY(fetch(leaf, leaf->next_offset, header->stored_length, out, err));
    out->in.len = header->stored_length;
    leaf->next_offset += header->stored_length;
    if (!header->has_crc || header->crc == floe_crc32(out->in)) return FLOE_OK;
    return floe_parquet_leaf_damaged(leaf, "has a page that does not match its checksum", err);
}

/* The rest of `stored`, which goes into `block` if it is compressed. */
static floe_status unpack(floe_parquet_leaf *leaf, const floe_cursor *stored, bool is_raw, size_t length,
                          floe_parquet_block *block, floe_view *out, floe_error *err) {
    *out = floe_view_from(stored->in, stored->pos);
    if (is_raw || leaf->chunk.codec == CODEC_NONE || !out->len)
        return out->len == length
                   ? FLOE_OK
                   : floe_parquet_leaf_damaged(leaf, "has a page of another length than it states", err);
    FLOE_TRY(floe_parquet_block_fit(leaf->input, block, length, leaf->page_offset, err));
    *out = (floe_view){block->data, length};
    return floe_parquet_decompress(&leaf->input->codecs, leaf->chunk.codec, stored, block->data, length, err);
}

static floe_status refuse_encoding(const floe_parquet_leaf *leaf, const char *part, int32_t encoding,
                                   floe_error *err) {
    return floe_fail(
        err, FLOE_UNSUPPORTED, "cannot read encoding %d of the %s of the column %s at byte %" PRIu64 " of %s",
        encoding, part, floe_quote_view(leaf->column), leaf->page_offset, floe_quote(name_of(leaf->input)));
}

static floe_status find_starts(floe_parquet_leaf *leaf, floe_parquet_dictionary *d, floe_error *err) {
    floe_cursor c = floe_cursor_at(d->bytes, "", 0);
    FLOE_TRY(floe_parquet_block_fit(leaf->input, &leaf->starts, (uint64_t)d->count * sizeof(uint32_t),
                                    leaf->page_offset, err));
    uint32_t *starts = (uint32_t *)(void *)leaf->starts.data;
    for (uint32_t i = 0; i < d->count; i++) {
        uint64_t length;
        starts[i] = (uint32_t)c.pos;
        if (floe_cursor_le(&c, FLOE_PARQUET_LENGTH_BYTES, "", &length, NULL) ||
            floe_cursor_take(&c, length, "", &(floe_view){0}, NULL))
            return floe_parquet_leaf_damaged(leaf, "has a dictionary that is cut short", err);
    }
    d->starts = starts;
    return FLOE_OK;
}

static floe_status read_dictionary(floe_parquet_leaf *leaf, const floe_parquet_header *header,
                                   const floe_cursor *stored, floe_error *err) {
    floe_parquet_dictionary d = {.count = header->values};
    bool is_bytes = leaf->node->physical == TYPE_BYTE_ARRAY;
    if (header->encoding != ENCODING_PLAIN && header->encoding != ENCODING_PLAIN_DICTIONARY)
        return refuse_encoding(leaf, "dictionary", header->encoding, err);
    FLOE_TRY(unpack(leaf, stored, false, header->plain_length, &leaf->dictionary, &d.bytes, err));
    if (d.bytes.data != leaf->dictionary.data) { /* it must outlast the window */
        FLOE_TRY(floe_parquet_block_fit(leaf->input, &leaf->dictionary, d.bytes.len, leaf->page_offset, err));
        d.bytes.data = memcpy(leaf->dictionary.data, d.bytes.data, d.bytes.len);
    }
    size_t least = is_bytes ? FLOE_PARQUET_LENGTH_BYTES : leaf->node->width;
    if (d.count > (least ? d.bytes.len / least : (uint64_t)d.bytes.len * 8))
        return floe_parquet_leaf_damaged(leaf, "has a dictionary that is cut short", err);
    if (is_bytes) FLOE_TRY(find_starts(leaf, &d, err));
    leaf->values.dictionary = d;
    return FLOE_OK;
}

static floe_status open_levels(floe_parquet_leaf *leaf, floe_cursor *page, uint64_t length, uint32_t highest,
                               floe_parquet_runs *out, floe_error *err) {
    floe_view levels;
    if (floe_cursor_take(page, length, "", &levels, NULL))
        return floe_parquet_leaf_damaged(leaf, "has levels that are cut short", err);
    *out = (floe_parquet_runs){floe_cursor_at(levels, "", 0), .left = highest ? 0 : UINT64_MAX};
    while (highest >> out->bits) out->bits++;
    return FLOE_OK;
}

static floe_status open_levels_1(floe_parquet_leaf *leaf, floe_cursor *page, int32_t encoding,
                                 uint32_t highest, floe_parquet_runs *out, floe_error *err) {
    uint64_t length = 0;
    if (highest && encoding != ENCODING_RLE) return refuse_encoding(leaf, "levels", encoding, err);
    if (highest && floe_cursor_le(page, FLOE_PARQUET_LENGTH_BYTES, "", &length, NULL)) length = UINT64_MAX;
    return open_levels(leaf, page, length, highest, out, err);
}

static floe_status open_page_1(floe_parquet_leaf *leaf, const floe_parquet_header *header,
                               floe_cursor *stored, floe_error *err) {
    floe_cursor page = {.object = ""};
    FLOE_TRY(unpack(leaf, stored, false, header->plain_length, &leaf->plain, &page.in, err));
    FLOE_TRY(open_levels_1(leaf, &page, header->repetition_encoding, leaf->node->repeated, &leaf->repetitions,
                           err));
    FLOE_TRY(open_levels_1(leaf, &page, header->definition_encoding, leaf->node->defined, &leaf->definitions,
                           err));
    leaf->encoded = floe_view_from(page.in, page.pos);
    return FLOE_OK;
}

/* Its levels are never compressed. */
static floe_status open_page_2(floe_parquet_leaf *leaf, const floe_parquet_header *header,
                               floe_cursor *stored, floe_error *err) {
    FLOE_TRY(
        open_levels(leaf, stored, header->repetition_length, leaf->node->repeated, &leaf->repetitions, err));
    FLOE_TRY(
        open_levels(leaf, stored, header->definition_length, leaf->node->defined, &leaf->definitions, err));
    if (stored->pos > header->plain_length)
        return floe_parquet_leaf_damaged(leaf, "has levels that are longer than their page", err);
    return unpack(leaf, stored, header->is_raw, header->plain_length - stored->pos, &leaf->plain,
                  &leaf->encoded, err);
}

static floe_status read_page(floe_parquet_leaf *leaf, floe_error *err) {
    floe_parquet_header header;
    floe_cursor stored;
    if (leaf->next_offset - leaf->chunk.offset >= leaf->chunk.length)
        return floe_parquet_leaf_damaged(leaf, "has fewer values than it states", err);
    FLOE_TRY(read_header(leaf, &header, err));
    FLOE_TRY(read_body(leaf, &header, &stored, err));
    if (header.kind == PAGE_DICTIONARY) return read_dictionary(leaf, &header, &stored, err);
    if (!header.values) return FLOE_OK; /* also a page of a kind that is not known */
    if (header.values > leaf->unread)
        return floe_parquet_leaf_damaged(leaf, "has more values than it states", err);
    if (!floe_parquet_can_decode(leaf->node->physical, header.encoding))
        return refuse_encoding(leaf, "values", header.encoding, err);
    leaf->unread_in_page = header.values;
    leaf->encoding = header.encoding;
    leaf->values_are_open = false;
    return (header.kind == PAGE_DATA ? open_page_1 : open_page_2)(leaf, &header, &stored, err);
}

/* ---- Values ---- */

floe_status floe_parquet_leaf_read_levels(floe_parquet_leaf *leaf, floe_error *err) {
    if (!leaf->unread) return floe_parquet_leaf_damaged(leaf, "has fewer rows than its row group", err);
    while (!leaf->unread_in_page) FLOE_TRY(read_page(leaf, err));
    if (!floe_parquet_runs_next(&leaf->repetitions) || !floe_parquet_runs_next(&leaf->definitions) ||
        leaf->definitions.value > leaf->node->defined)
        return floe_parquet_leaf_damaged(leaf, "has bad levels", err);
    leaf->unread--;
    leaf->unread_in_page--;
    leaf->has_levels = true;
    return FLOE_OK;
}

floe_status floe_parquet_leaf_read_value(floe_parquet_leaf *leaf, floe_datum *out, floe_error *err) {
    if (!leaf->values_are_open)
        leaf->values_are_open = floe_parquet_values_open(&leaf->values, leaf->encoding, leaf->encoded);
    if (leaf->values_are_open && floe_parquet_values_next(&leaf->values, out)) return FLOE_OK;
    FLOE_TRY(floe_buf_status(&leaf->values.joined, err));
    return floe_parquet_leaf_damaged(leaf, "has values that are cut short or badly encoded", err);
}
