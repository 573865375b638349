/* Writes a pack's pages, row groups and suffix. */
#include "pack/group_writer.h"

#include "pack/seal.h"
#include "util/crc32.h"

#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* ---- Pages ---- */

floe_status floe_page_values_start(floe_page_values *values, uint32_t number, size_t length,
                                   floe_error *err) {
    if (!values->bytes.len) floe_buf_extend(&values->bytes, FLOE_PACK_HEADER_MAX);
    floe_buf_le(&values->bytes, length, FLOE_PARQUET_LENGTH_BYTES);
    floe_buf_append(&values->numbers, &number, sizeof number);
    return floe_buf_reserve(&values->bytes, length) ? floe_buf_status(&values->numbers, err)
                                                    : floe_no_memory(err);
}

void floe_page_values_release(floe_page_values *values) {
    floe_buf_release(&values->bytes);
    floe_buf_release(&values->numbers);
}

/* Puts the header at the end of the free bytes that `page` starts with, so that both go out in one write. */
static floe_view put_header(floe_buf *page, floe_pack_header header) {
    uint8_t bytes[FLOE_PACK_HEADER_MAX];
    size_t length = floe_pack_header_write(header, bytes), start = FLOE_PACK_HEADER_MAX - length;
    memcpy(page->data + start, bytes, length);
    return floe_view_from(floe_buf_view(page), start);
}

floe_status floe_pack_page_compress(ZSTD_CCtx *zstd, int level, floe_view values, uint32_t rows, size_t most,
                                    floe_buf *out, floe_view *page, floe_error *err) {
    most = (size_t)floe_min(most, ZSTD_compressBound(values.len));
    *page = floe_view_of("");
    floe_buf_clear(out);
    if (!floe_buf_reserve(out, FLOE_PACK_HEADER_MAX + most)) return floe_no_memory(err);
    floe_view frame = {out->data + FLOE_PACK_HEADER_MAX, 0};
    frame.len =
        ZSTD_compressCCtx(zstd, out->data + FLOE_PACK_HEADER_MAX, most, values.data, values.len, level);
    if (ZSTD_getErrorCode(frame.len) == ZSTD_error_dstSize_tooSmall) return FLOE_OK;
    if (ZSTD_isError(frame.len)) return floe_no_memory(err); /* nothing else can go wrong */
    out->len = FLOE_PACK_HEADER_MAX + frame.len;
    *page = put_header(
        out, (floe_pack_header){true, rows, (uint32_t)values.len, (uint32_t)frame.len, floe_crc32(frame)});
    return FLOE_OK;
}

floe_status floe_group_writer_init(floe_group_writer *g, floe_upload *upload, uint64_t id, floe_error *err) {
    *g = (floe_group_writer){
        upload, {.id = id}, ZSTD_createCCtx(), .blocks = {.pack = id, .hasher = floe_hasher_new()}};
    if (!g->zstd || !g->blocks.hasher) return floe_no_memory(err);
    return floe_upload_write(upload, floe_view_of(FLOE_PARQUET_MAGIC), err);
}

void floe_group_writer_release(floe_group_writer *g) {
    floe_buf *buffers[] = {&g->raw.numbers, &g->compressed.numbers, &g->held, &g->plain,
                           &g->stored,      &g->description};
    for (size_t i = 0; i < FLOE_COUNT(buffers); i++) floe_buf_release(buffers[i]);
    floe_pack_layout_release(&g->layout);
    floe_block_hasher_release(&g->blocks);
    ZSTD_freeCCtx(g->zstd);
    free(g->raw.pages);
    free(g->compressed.pages);
    free(g->facts);
}

static floe_status note_page(floe_open_group *group, floe_view numbers, size_t plain, size_t header,
                             size_t length, floe_error *err) {
    if (!floe_array_reserve(group->pages, group->page_cap, group->page_count + 1)) return floe_no_memory(err);
    group->pages[group->page_count++] =
        (floe_layout_page){group->length, (uint32_t)length, (uint32_t)(numbers.len / sizeof(uint32_t)),
                           .plain = (uint32_t)plain};
    group->length += length;
    group->header_bytes += header;
    floe_buf_view_append(&group->numbers, numbers);
    return floe_buf_status(&group->numbers, err);
}

floe_status floe_group_writer_raw(floe_group_writer *g, floe_page_values *values, floe_error *err) {
    floe_view plain = floe_page_values_view(values);
    if (!plain.len) return FLOE_OK;
    for (floe_view rest = plain; rest.len;) {
        floe_view value = {rest.data + FLOE_PARQUET_LENGTH_BYTES,
                           (size_t)floe_load_le(rest.data, FLOE_PARQUET_LENGTH_BYTES)};
        rest = floe_view_from(rest, FLOE_PARQUET_LENGTH_BYTES + value.len);
        if (!floe_layout_has_blocks(&g->layout, value.len)) continue;
        floe_block_hasher_update(&g->blocks, value);
        floe_block_hasher_end_value(&g->blocks);
    }
    floe_view page =
        put_header(&values->bytes, floe_pack_raw_header(floe_page_values_rows(values), plain.len));
    FLOE_TRY(
        note_page(&g->raw, floe_buf_view(&values->numbers), plain.len, page.len - plain.len, page.len, err));
    values->bytes.len = values->numbers.len = 0;
    return floe_upload_write(g->upload, page, err);
}

floe_status floe_group_writer_begin_value(floe_group_writer *g, uint32_t number, size_t length,
                                          floe_error *err) {
    uint8_t start[FLOE_PACK_HEADER_MAX + FLOE_PARQUET_LENGTH_BYTES];
    size_t plain = FLOE_PARQUET_LENGTH_BYTES + length;
    size_t header = floe_pack_header_write(floe_pack_raw_header(1, plain), start);
    floe_store_le(start + header, length, FLOE_PARQUET_LENGTH_BYTES);
    g->value_has_blocks = floe_layout_has_blocks(&g->layout, length);
    FLOE_TRY(note_page(&g->raw, floe_view_at(&number, sizeof number), plain, header, header + plain, err));
    return floe_upload_write(g->upload, (floe_view){start, header + FLOE_PARQUET_LENGTH_BYTES}, err);
}

floe_status floe_group_writer_write_value(floe_group_writer *g, floe_view part, floe_error *err) {
    if (g->value_has_blocks) floe_block_hasher_update(&g->blocks, part);
    return floe_upload_write(g->upload, part, err);
}

void floe_group_writer_end_value(floe_group_writer *g) { floe_block_hasher_end_value(&g->blocks); }

static size_t header_length(floe_view page) {
    floe_cursor c = {.in = page};
    floe_pack_header_read(&c, &(floe_pack_header){0});
    return c.pos;
}

floe_status floe_group_writer_hold(floe_group_writer *g, floe_view page, size_t plain, floe_view numbers,
                                   floe_error *err) {
    floe_buf_view_append(&g->held, page);
    FLOE_TRY(floe_buf_status(&g->held, err));
    return note_page(&g->compressed, numbers, plain, header_length(page), page.len, err);
}

/* ---- Row groups ---- */

static floe_status write_key_column(floe_group_writer *g, floe_layout_group *group,
                                    floe_content_column column, const uint32_t *numbers, floe_error *err) {
    floe_buf_clear(&g->plain);
    floe_buf_extend(&g->plain, FLOE_PACK_HEADER_MAX);
    floe_layout_key_values(&g->layout, group, column, numbers, &g->plain);
    FLOE_TRY(floe_buf_status(&g->plain, err));
    floe_view values = floe_view_from(floe_buf_view(&g->plain), FLOE_PACK_HEADER_MAX), page;
    if (group->rows > FLOE_RAW_KEY_ROWS)
        FLOE_TRY(floe_pack_page_compress(g->zstd, 1, values, group->rows, SIZE_MAX, &g->stored, &page, err));
    else
        page = put_header(&g->plain, floe_pack_raw_header(group->rows, values.len));
    group->key_lengths[column] = (uint32_t)page.len;
    g->facts[group - g->layout.groups].plain_lengths[column] = header_length(page) + values.len;
    return floe_upload_write(g->upload, page, err);
}

/* Moves the pages of `open`, which have just been written, to the layout's next row group. */
static void place_pages(floe_group_writer *g, const floe_open_group *open, bool compressed) {
    floe_pack_layout *l = &g->layout;
    floe_layout_group *group = &l->groups[l->group_count];
    struct floe_group_facts *facts = &g->facts[l->group_count];
    const uint32_t *number = (const uint32_t *)open->numbers.data;
    *group = (floe_layout_group){compressed, (uint32_t)l->page_count, (uint32_t)open->page_count,
                                 .keys = floe_upload_length(g->upload)};
    *facts = (struct floe_group_facts){*number, *number, {[FLOE_CONTENT_BYTES] = open->header_bytes}};
    for (size_t i = 0; i < open->page_count; i++, l->page_count++) {
        floe_layout_page *page = &l->pages[l->page_count];
        *page = open->pages[i];
        page->offset += group->keys - open->length;
        page->group = (uint32_t)l->group_count;
        group->rows += page->rows;
        facts->plain_lengths[FLOE_CONTENT_BYTES] += page->plain;
        if (l->piece_bytes && !compressed)
            group->blocks += (uint32_t)floe_pack_block_count(page->plain - FLOE_PARQUET_LENGTH_BYTES);
        for (uint32_t row = 0, at = 0; row < page->rows && !l->piece_bytes; row++, number++) {
            floe_layout_item *item = &l->items[*number];
            item->page = (uint32_t)l->page_count;
            item->at = at + FLOE_PARQUET_LENGTH_BYTES;
            item->first_block = group->blocks;
            at = item->at + item->size;
            if (!compressed && floe_layout_has_blocks(l, item->size))
                group->blocks += (uint32_t)floe_pack_block_count(item->size);
            if (*number < facts->least_item) facts->least_item = *number;
            if (*number > facts->greatest_item) facts->greatest_item = *number;
        }
    }
    l->group_count++;
}

static floe_status end_group(floe_group_writer *g, floe_open_group *open, floe_error *err) {
    floe_pack_layout *l = &g->layout;
    if (!floe_array_reserve(l->pages, l->page_cap, l->page_count + open->page_count) ||
        !floe_array_reserve(l->groups, l->group_cap, l->group_count + 1) ||
        !floe_array_reserve(g->facts, g->facts_cap, l->group_count + 1))
        return floe_no_memory(err);
    place_pages(g, open, open == &g->compressed);
    for (int column = 0; column < FLOE_KEY_COLUMNS; column++)
        FLOE_TRY(write_key_column(g, &l->groups[l->group_count - 1], (floe_content_column)column,
                                  (const uint32_t *)open->numbers.data, err));
    open->page_count = open->numbers.len = 0;
    open->length = open->header_bytes = 0;
    return FLOE_OK;
}

static floe_status write_all(floe_group_writer *g, floe_buf *bytes, floe_error *err) {
    FLOE_TRY(floe_buf_status(bytes, err));
    floe_view all = floe_buf_view(bytes);
    bytes->len = 0;
    return all.len ? floe_upload_write(g->upload, all, err) : FLOE_OK;
}

floe_status floe_group_writer_end_stripe(floe_group_writer *g, floe_error *err) {
    if (g->raw.page_count) FLOE_TRY(end_group(g, &g->raw, err));
    FLOE_TRY(write_all(g, &g->blocks.stored, err));
    FLOE_TRY(write_all(g, &g->held, err));
    return g->compressed.page_count ? end_group(g, &g->compressed, err) : FLOE_OK;
}

/* ---- The suffix ---- */

/* `content` is stored first, so that it need not wait for the others. */
static floe_content_column stored_at(size_t place) {
    return place ? (floe_content_column)(place - 1) : FLOE_CONTENT_BYTES;
}

static void set_bound(floe_parquet_bound *bound, uint64_t value, size_t width) {
    floe_store_le(bound->storage, value, sizeof value);
    bound->bytes = (floe_view){bound->storage, width};
    bound->exact = true;
}

/* Fills in the column chunks of a row group, all but their offset indexes. */
static void describe_group(const floe_group_writer *g, size_t index, floe_parquet_column *columns) {
    const floe_pack_layout *l = &g->layout;
    const floe_layout_group *group = &l->groups[index];
    const struct floe_group_facts *facts = &g->facts[index];
    uint64_t offset = l->pages[group->first_page].offset,
             first = (uint64_t)group->first_page * l->piece_bytes;
    uint64_t bounds[FLOE_CONTENT_COLUMNS][2] = {
        [FLOE_CONTENT_PACK] = {l->id, l->id},
        [FLOE_CONTENT_ITEM] = {facts->least_item, facts->greatest_item},
        [FLOE_CONTENT_OFFSET] = {first, first + (uint64_t)(group->rows - 1) * l->piece_bytes}};
    for (size_t i = 0; i < FLOE_CONTENT_COLUMNS; i++) {
        floe_content_column which = stored_at(i);
        floe_parquet_column *column = &columns[i];
        *column = (floe_parquet_column){.field = floe_content_fields[which],
                                        .zstd = i ? group->rows > FLOE_RAW_KEY_ROWS : group->compressed,
                                        .offset = offset,
                                        .length = i ? group->key_lengths[which] : group->keys - offset,
                                        .plain_length = facts->plain_lengths[which]};
        column->field.optional = false; /* so that pages need no levels */
        set_bound(&column->lower, bounds[which][0], floe_parquet_width(column->field.type));
        set_bound(&column->upper, bounds[which][1], floe_parquet_width(column->field.type));
        offset += column->length;
    }
}

/* Only that of `content` is of use, but some readers want one for all columns or for none. */
static floe_status write_indexes(const floe_pack_layout *l, const floe_layout_group *group,
                                 floe_parquet_column *columns, uint64_t start, floe_buf *out,
                                 floe_error *err) {
    floe_parquet_pages pages = {0};
    floe_status s = FLOE_OK;
    for (uint32_t i = 0, row = 0; !s && i < group->pages; i++) {
        const floe_layout_page *page = &l->pages[group->first_page + i];
        s = floe_parquet_pages_add(&pages, (floe_parquet_page){page->offset, page->length, row}, err);
        row += page->rows;
    }
    for (size_t i = 0; i < FLOE_CONTENT_COLUMNS; i++) {
        floe_parquet_page only = {columns[i].offset, (uint32_t)columns[i].length, 0};
        columns[i].index_offset = start + out->len;
        floe_parquet_index_write(out, i ? &(floe_parquet_pages){&only, 1, 1} : &pages);
        columns[i].index_length = start + out->len - columns[i].index_offset;
    }
    free(pages.items);
    return s;
}

static floe_status encode_suffix(const floe_group_writer *g, uint64_t start, floe_buf *out, floe_error *err) {
    const floe_pack_layout *l = &g->layout;
    floe_parquet_column columns[FLOE_CONTENT_COLUMNS];
    floe_parquet_groups groups = {0};
    floe_status s = FLOE_OK;
    floe_item_table_write(l, out);
    for (size_t i = 0; !s && i < l->group_count; i++) {
        describe_group(g, i, columns);
        if (!l->piece_bytes) s = write_indexes(l, &l->groups[i], columns, start, out, err);
        floe_parquet_groups_add(&groups, columns, FLOE_CONTENT_COLUMNS, l->groups[i].rows);
    }
    floe_parquet_footer footer = {
        .columns = columns,
        .column_count = FLOE_CONTENT_COLUMNS,
        .keys = {{floe_view_of(FLOE_PACK_VERSION_KEY), floe_view_of("2")},
                 {floe_view_of(FLOE_PACK_SEAL_KEY), floe_view_of(FLOE_PACK_BLANK_SEAL)}},
        .key_count = 2,
        .created_by = floe_view_of(FLOE_PACK_CREATOR FLOE_VERSION)};
    if (!s) s = floe_buf_status(&groups.bytes, err);
    if (!s) floe_parquet_footer_write(out, &footer, &groups);
    floe_buf_release(&groups.bytes);
    if (!s && !(s = floe_buf_status(out, err))) floe_pack_seal(out, start);
    return s;
}

floe_status floe_group_writer_finish(floe_group_writer *g, floe_new_file *out, floe_error *err) {
    FLOE_TRY(encode_suffix(g, floe_upload_length(g->upload), &g->held, err));
    if (g->held.len > FLOE_PACK_MAX_SUFFIX)
        return floe_fail(err, FLOE_INVALID, "a pack has too many row groups for its suffix");
    floe_upload_mark_suffix(g->upload);
    FLOE_TRY(write_all(g, &g->held, err));
    floe_buf_release(&g->held);
    return floe_layout_describe(&g->layout, floe_upload_length(g->upload), &g->description, out, err);
}
