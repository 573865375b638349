/* Checks every byte before a pack's suffix. The layout tells what comes next: a stretch that is gathered and
 * then checked as a whole, or a raw value, which is hashed as it passes. */
#include "pack/verify.h"

#include "io/planner.h"
#include "pack/suffix_private.h"

#include <stdlib.h>

enum { RANGE_BYTES = 4 << 20, BATCH_RANGES = 256 };

typedef enum { MAGIC, RAW_HEADER, VALUE_LENGTH, VALUE, COMPRESSED_PAGE, KEY_COLUMN, CHECKSUMS, END } stretch;

typedef struct {
    const floe_pack_layout *layout;
    const char *object;
    floe_pack_damage_visitor damaged;
    floe_pack_progress progress;
    void *context;
    uint32_t *numbers; /* the item of each row */

    stretch kind;
    uint64_t offset, length, seen; /* of the stretch */
    size_t group, page, row, column;
    size_t group_row, page_row; /* the first rows of the row group and of the page */

    floe_buf gathered, plain, expected;
    floe_page_unpacker unpacker;
    floe_hasher *whole;
    floe_block_hasher blocks;
    /* Since the last verdict on block checksums: whether an item was damaged, and the first that was wrong.
     */
    bool item_damaged;
    uint64_t wrong_checksum, wrong_block;
} checker;

/* ---- Reports ---- */

static floe_status report(checker *c, uint64_t item, const floe_error *damage, floe_error *err) {
    return c->damaged ? c->damaged(c->context, item, damage, err) : floe_error_copy(err, damage);
}

static floe_status report_framing(checker *c, uint64_t offset, floe_error *err) {
    floe_error damage;
    floe_error_set_damaged(&damage, c->object, offset, "the framing that other engines read is damaged");
    return report(c, FLOE_PACK_NO_ITEM, &damage, err);
}

static floe_status report_item(checker *c, uint32_t number, floe_error cause, floe_error *err) {
    if (c->layout->piece_bytes && c->item_damaged) return FLOE_OK;
    c->item_damaged = true;
    floe_error_prefix(&cause, FLOE_CORRUPT, "item %" PRIu32 " is damaged", number);
    return report(c, number, &cause, err);
}

static floe_status report_mismatch(checker *c, uint32_t number, uint64_t offset, const char *what,
                                   floe_error *err) {
    floe_error cause;
    floe_error_set_damaged(&cause, c->object, offset, "its checksum does not match the %s that starts", what);
    return report_item(c, number, cause, err);
}

static size_t same_bytes(floe_view a, floe_view b) {
    size_t same = 0, most = (size_t)floe_min(a.len, b.len);
    if (!memcmp(a.data, b.data, most)) return most;
    while (a.data[same] == b.data[same]) same++;
    return same;
}

static floe_status expect(checker *c, floe_view found, floe_view wanted, floe_error *err) {
    return floe_view_equal(found, wanted) ? FLOE_OK
                                          : report_framing(c, c->offset + same_bytes(found, wanted), err);
}

/* ---- Stretches ---- */

static uint64_t value_length(const checker *c, size_t row) {
    const floe_pack_layout *l = c->layout;
    return l->piece_bytes ? l->pages[row].plain - FLOE_PARQUET_LENGTH_BYTES : l->items[c->numbers[row]].size;
}

/* `cause` tells of damage. Other failures go to `err`. */
static floe_status unpack(checker *c, floe_view page, size_t length, floe_error *cause, floe_error *err) {
    floe_buf_clear(&c->plain);
    cause->status = FLOE_OK;
    if (!floe_buf_extend(&c->plain, length)) return floe_no_memory(err);
    floe_status s = floe_pack_page_unpack(&c->unpacker, floe_cursor_at(page, c->object, c->offset),
                                          c->plain.data, length, cause);
    return s == FLOE_CORRUPT ? FLOE_OK : floe_error_copy(err, cause);
}

static bool claims_rows(floe_view page, uint32_t rows) {
    floe_pack_header header;
    return floe_pack_header_read(&(floe_cursor){.in = page}, &header) && header.rows == rows;
}

static floe_status check_compressed_page(checker *c, floe_view bytes, floe_error *err) {
    const floe_pack_layout *l = c->layout;
    const floe_layout_page *page = &l->pages[c->page];
    floe_error cause;
    FLOE_TRY(unpack(c, bytes, page->plain, &cause, err));
    bool framed = claims_rows(bytes, page->rows);
    for (size_t at = 0; c->row < c->page_row + page->rows; c->row++) {
        uint32_t number = c->numbers[c->row];
        floe_view value = {c->plain.data + at + FLOE_PARQUET_LENGTH_BYTES, (size_t)value_length(c, c->row)};
        if (cause.status) {
            FLOE_TRY(report_item(c, number, cause, err));
            continue;
        }
        framed &= floe_load_le(c->plain.data + at, FLOE_PARQUET_LENGTH_BYTES) == value.len;
        at += FLOE_PARQUET_LENGTH_BYTES + value.len;
        if (l->piece_bytes) floe_hasher_update(c->whole, value);
        if (floe_hash(value) != (l->piece_bytes ? l->chunks[c->row] : l->items[number].checksum))
            FLOE_TRY(report_mismatch(c, number, c->offset, "page", err));
    }
    return framed || cause.status ? FLOE_OK : report_framing(c, c->offset, err);
}

static floe_status check_raw_header(checker *c, floe_view bytes, uint64_t rows, uint64_t plain,
                                    floe_error *err) {
    uint8_t header[FLOE_PACK_HEADER_MAX];
    return expect(c, bytes,
                  (floe_view){header, floe_pack_header_write(floe_pack_raw_header(rows, plain), header)},
                  err);
}

static floe_status check_key_column(checker *c, floe_view bytes, floe_error *err) {
    const floe_layout_group *group = &c->layout->groups[c->group];
    floe_buf *values = &c->expected;
    floe_buf_clear(values);
    if (group->rows <= FLOE_RAW_KEY_ROWS) {
        uint8_t header[FLOE_PACK_HEADER_MAX];
        size_t plain = group->rows * floe_parquet_width(floe_content_fields[c->column].type);
        floe_buf_append(values, header,
                        floe_pack_header_write(floe_pack_raw_header(group->rows, plain), header));
    }
    floe_layout_key_values(c->layout, group, (floe_content_column)c->column, c->numbers + c->group_row,
                           values);
    FLOE_TRY(floe_buf_status(values, err));
    if (group->rows <= FLOE_RAW_KEY_ROWS) return expect(c, bytes, floe_buf_view(values), err);
    floe_error cause;
    FLOE_TRY(unpack(c, bytes, values->len, &cause, err));
    bool sound = !cause.status && claims_rows(bytes, group->rows) &&
                 floe_view_equal(floe_buf_view(&c->plain), floe_buf_view(values));
    return sound ? FLOE_OK : report_framing(c, c->offset, err);
}

static floe_status end_value(checker *c, floe_error *err) {
    uint32_t number = c->numbers[c->row++];
    floe_block_hasher_end_value(&c->blocks);
    if (c->layout->piece_bytes) return FLOE_OK;
    uint64_t found = floe_hasher_digest(c->whole);
    floe_hasher_reset(c->whole);
    return found == c->layout->items[number].checksum ? FLOE_OK
                                                      : report_mismatch(c, number, c->offset, "content", err);
}

/* A divided item is judged as a whole, after its last row group. */
static floe_status check_divided(checker *c, floe_error *err) {
    floe_pack_item item = floe_layout_placed_item(c->layout, 0);
    if (floe_hasher_digest(c->whole) == item.checksum) return FLOE_OK;
    if (!c->wrong_checksum) return report_mismatch(c, 0, item.offset, "content", err);
    floe_pack_extent extent = floe_pack_item_extent(&item, c->wrong_block);
    return report_mismatch(c, 0, extent.offset + c->wrong_block - extent.start, "block", err);
}

/* A wrong block checksum is itself the damage only if the items match their own. */
static floe_status check_checksums(checker *c, floe_view bytes, floe_error *err) {
    const floe_pack_layout *l = c->layout;
    FLOE_TRY(floe_buf_status(&c->blocks.stored, err));
    size_t same = same_bytes(bytes, floe_buf_view(&c->blocks.stored));
    c->blocks.stored.len = 0;
    if (same < bytes.len && !c->wrong_checksum) {
        c->wrong_checksum = c->offset + same;
        c->wrong_block =
            (uint64_t)c->group_row * l->piece_bytes + same / FLOE_BLOCK_CHECKSUM_BYTES * FLOE_BLOCK_BYTES;
    }
    if (l->piece_bytes && c->group + 1 < l->group_count) return FLOE_OK;
    if (l->piece_bytes) FLOE_TRY(check_divided(c, err));
    uint64_t wrong = c->item_damaged ? 0 : c->wrong_checksum;
    c->item_damaged = false;
    c->wrong_checksum = 0;
    if (!wrong) return FLOE_OK;
    floe_error damage;
    floe_error_set_damaged(&damage, c->object, wrong, "a block checksum, which range reads need, is damaged");
    return report(c, FLOE_PACK_NO_ITEM, &damage, err);
}

static floe_status check_stretch(checker *c, floe_view bytes, floe_error *err) {
    uint8_t length[FLOE_PARQUET_LENGTH_BYTES];
    switch (c->kind) {
    case MAGIC: return expect(c, bytes, floe_view_of(FLOE_PARQUET_MAGIC), err);
    case RAW_HEADER:
        return check_raw_header(c, bytes, c->layout->pages[c->page].rows, c->layout->pages[c->page].plain,
                                err);
    case VALUE_LENGTH:
        floe_store_le(length, value_length(c, c->row), sizeof length);
        return expect(c, bytes, (floe_view){length, sizeof length}, err);
    case VALUE: return end_value(c, err);
    case COMPRESSED_PAGE: return check_compressed_page(c, bytes, err);
    case KEY_COLUMN: return check_key_column(c, bytes, err);
    default: return check_checksums(c, bytes, err);
    }
}

/* ---- What comes next ---- */

static void go(checker *c, stretch kind, uint64_t length) {
    c->kind = kind;
    c->offset += c->length;
    c->length = length;
    c->seen = c->gathered.len = 0;
}

static void go_to_page(checker *c) {
    const floe_layout_page *page = &c->layout->pages[c->page];
    c->page_row = c->row;
    if (c->layout->groups[c->group].compressed)
        go(c, COMPRESSED_PAGE, page->length);
    else
        go(c, RAW_HEADER, page->length - page->plain);
}

static void advance(checker *c) {
    const floe_pack_layout *l = c->layout;
    const floe_layout_group *group = &l->groups[c->group];
    if (c->kind == VALUE_LENGTH) {
        go(c, VALUE, value_length(c, c->row));
    } else if (c->kind == KEY_COLUMN && ++c->column < FLOE_KEY_COLUMNS) {
        go(c, KEY_COLUMN, group->key_lengths[c->column]);
    } else if (c->kind == KEY_COLUMN) {
        go(c, CHECKSUMS, (uint64_t)group->blocks * FLOE_BLOCK_CHECKSUM_BYTES);
    } else if (c->kind == CHECKSUMS && ++c->group == l->group_count) {
        go(c, END, 1);
    } else if (c->kind == CHECKSUMS || c->kind == MAGIC) {
        c->group_row = c->row;
        go_to_page(c);
    } else if (c->row < c->page_row + l->pages[c->page].rows) {
        go(c, VALUE_LENGTH, FLOE_PARQUET_LENGTH_BYTES);
    } else if (++c->page < group->first_page + group->pages) {
        go_to_page(c);
    } else {
        go(c, KEY_COLUMN, group->key_lengths[c->column = 0]);
    }
}

static floe_status check_range(void *context, size_t index, floe_view bytes, floe_error *err) {
    checker *c = context;
    (void)index;
    /* Some stretches are empty. */
    for (floe_view rest = bytes; c->kind != END && (rest.len || !c->length);) {
        floe_view part = {rest.data, (size_t)floe_min(rest.len, c->length - c->seen)};
        rest = floe_view_from(rest, part.len);
        c->seen += part.len;
        if (c->kind == VALUE) {
            floe_hasher_update(c->whole, part);
            if (floe_layout_has_blocks(c->layout, c->length)) floe_block_hasher_update(&c->blocks, part);
        } else if (part.len < c->length) {
            floe_buf_view_append(&c->gathered, part);
            FLOE_TRY(floe_buf_status(&c->gathered, err));
            part = floe_buf_view(&c->gathered);
        }
        if (c->seen < c->length) continue;
        FLOE_TRY(check_stretch(c, part, err));
        advance(c);
    }
    return c->progress ? c->progress(c->context, bytes.len, err) : FLOE_OK;
}

static floe_status check_all(checker *c, floe_source *source, uint64_t end, floe_error *err) {
    floe_plan_options options = {.size = sizeof options, .merge_cap = RANGE_BYTES};
    for (uint64_t at = 0; at < end;) {
        floe_wanted wanted[BATCH_RANGES];
        size_t count = 0;
        for (; at < end && count < BATCH_RANGES; at += RANGE_BYTES)
            wanted[count++] = (floe_wanted){source, {at, (size_t)floe_min(RANGE_BYTES, end - at), NULL}};
        FLOE_TRY(floe_planner_read(wanted, count, &options, check_range, c, err));
    }
    return FLOE_OK;
}

/* The item of each row. NULL without memory. */
static uint32_t *number_rows(const floe_pack_layout *l) {
    uint32_t *numbers = calloc((size_t)floe_layout_rows(l), sizeof *numbers);
    uint32_t *next = calloc(l->page_count, sizeof *next);
    if (numbers && next) {
        for (size_t i = 1; i < l->page_count; i++) next[i] = next[i - 1] + l->pages[i - 1].rows;
        for (uint32_t i = 0; i < l->item_count; i++) numbers[next[l->items[i].page]++] = i;
    } else {
        free(numbers);
        numbers = NULL;
    }
    free(next);
    return numbers;
}

floe_status floe_pack_verify(floe_source *source, const floe_pack_suffix *suffix,
                             floe_pack_damage_visitor damaged, floe_pack_progress progress, void *context,
                             floe_error *err) {
    if (suffix->format_1) return floe_pack1_verify(source, suffix->format_1, damaged, progress, context, err);
    checker c = {.layout = &suffix->layout,
                 .object = floe_source_name(source),
                 .damaged = damaged,
                 .progress = progress,
                 .context = context,
                 .numbers = number_rows(&suffix->layout),
                 .length = FLOE_PARQUET_MAGIC_BYTES,
                 .whole = floe_hasher_new(),
                 .blocks = {.pack = suffix->layout.id, .hasher = floe_hasher_new()}};
    floe_status s = c.numbers && c.whole && c.blocks.hasher ? check_all(&c, source, suffix->facts.start, err)
                                                            : floe_no_memory(err);
    free(c.numbers);
    floe_buf_release(&c.gathered);
    floe_buf_release(&c.plain);
    floe_buf_release(&c.expected);
    floe_page_unpacker_release(&c.unpacker);
    floe_hasher_free(c.whole);
    floe_block_hasher_release(&c.blocks);
    return s;
}
