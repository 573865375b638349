/* Decodes a pack's suffix, and works out where each row's content lies. */
#include "pack/format1_layout.h"
#include "util/text.h"

#include <assert.h>
#include <stdlib.h>

typedef struct {
    floe_cursor in; /* the whole suffix */
    floe_parquet_footer footer;
    floe_parquet_scratch scratch;
    floe_buf framing;
    floe_pack1_suffix *suffix;
    floe_pack_column column; /* the one being read */
} decoder;

#define fail(d, err, cause) floe_cursor_fail(&(d)->in, err, cause ", in the suffix")

/* A cursor over a range of the file, which must lie in the suffix. */
static floe_status open_range(const decoder *d, uint64_t offset, uint64_t length, floe_cursor *out,
                              floe_error *err) {
    if (offset < d->in.base || !floe_fits(offset - d->in.base, length, d->in.in.len))
        return fail(d, err, "a column or its index is out of place");
    floe_view bytes = {d->in.in.data + (offset - d->in.base), (size_t)length};
    *out = floe_cursor_at(bytes, d->in.object, offset);
    return FLOE_OK;
}

/* ---- Columns ---- */

static bool set_text(floe_pack1_table *table, floe_buf *texts, floe_view text, size_t most, uint32_t *end) {
    if (text.len > most || table->paths.len + table->attributes.len + text.len > FLOE_PACK_MAX_TEXT)
        return false;
    if (text.len) floe_buf_view_append(texts, text);
    *end = (uint32_t)texts->len;
    return true;
}

static bool set_checksum(floe_view text, uint64_t *out) {
    floe_view prefix = floe_view_of(FLOE_PACK_CHECKSUM_PREFIX);
    return text.len == prefix.len + FLOE_PACK_HEX_DIGITS && floe_view_starts(text, prefix) &&
           floe_parse_hex(floe_view_from(text, prefix.len), out);
}

static bool set_lineage(const floe_parquet_value *value, int64_t *out) {
    *out = value->null ? -1 : value->number;
    return value->number >= 0;
}

static bool set_cell(void *context, size_t row, const floe_parquet_value *value) {
    decoder *d = context;
    floe_pack1_table *t = &d->suffix->table;
    floe_pack1_entry *entry = &t->entries[row];
    switch (d->column) {
    case FLOE_PACK_PATH:
        return value->bytes.len && set_text(t, &t->paths, value->bytes, FLOE_PATH_MAX, &entry->path_end);
    case FLOE_PACK_SIZE: entry->size = (uint64_t)value->number; return entry->size <= FLOE_FILE_MAX;
    case FLOE_PACK_MODIFIED: entry->modified_us = value->number; return true;
    case FLOE_PACK_CHECKSUM: return set_checksum(value->bytes, &entry->checksum);
    case FLOE_PACK_MODE: entry->mode = (uint32_t)value->number; return true;
    case FLOE_PACK_ATTRIBUTES:
        return set_text(t, &t->attributes, value->bytes, FLOE_ATTRIBUTES_MAX, &entry->attributes_end);
    case FLOE_PACK_ROW_ID: return set_lineage(value, &t->lineage[row].row_id);
    case FLOE_PACK_UPDATED: return set_lineage(value, &t->lineage[row].updated_sequence_number);
    default: return value->null; /* the content of a large pack */
    }
}

static floe_status find_column(const decoder *d, floe_pack_column which, bool zstd,
                               const floe_parquet_column **out, floe_error *err) {
    const floe_parquet_field *field = &floe_pack_fields[which];
    const floe_parquet_column *column = *out = floe_parquet_footer_column(&d->footer, field->id);
    if (column && column->zstd == zstd && column->field.optional == field->optional &&
        floe_parquet_width(column->field.type) == floe_parquet_width(field->type))
        return FLOE_OK;
    return floe_cursor_fail(&d->in, err, "column %s is missing or of the wrong kind, in the suffix",
                            field->name);
}

static floe_status read_column(decoder *d, floe_pack_column which, floe_error *err) {
    const floe_parquet_column *column;
    floe_cursor c;
    FLOE_TRY(find_column(d, which, true, &column, err));
    FLOE_TRY(open_range(d, column->offset, column->length, &c, err));
    d->column = which;
    return floe_parquet_column_read(&d->scratch, &c, &floe_pack_fields[which], d->suffix->table.count,
                                    set_cell, d, err);
}

static floe_status read_rows(decoder *d, floe_error *err) {
    floe_pack1_table *t = &d->suffix->table;
    uint64_t rows = d->footer.rows;
    /* Every row takes room before the suffix, so the size of the pack bounds what is allocated. */
    if (!rows || rows > FLOE_PACK_MAX_ROWS || rows > d->in.base / FLOE_PARQUET_LENGTH_BYTES)
        return fail(d, err, "the row count is impossible");
    bool lineage = floe_parquet_footer_column(&d->footer, floe_pack_fields[FLOE_PACK_ROW_ID].id);
    t->count = (size_t)rows;
    t->entries = calloc(t->count, sizeof *t->entries);
    t->lineage = lineage ? calloc(t->count, sizeof *t->lineage) : NULL;
    if (!t->entries || (lineage && !t->lineage)) return floe_no_memory(err);
    for (int i = FLOE_PACK_PATH; i < (lineage ? FLOE_PACK_COLUMNS : FLOE_PACK_ROW_ID); i++)
        if (i != FLOE_PACK_CONTENT) FLOE_TRY(read_column(d, (floe_pack_column)i, err));
    FLOE_TRY(floe_buf_status(&t->paths, err));
    return floe_buf_status(&t->attributes, err);
}

/* ---- Offsets ---- */

/* Places the rows of a page, which must start at `*offset` and be just as long as they make it. */
static floe_status place_page(decoder *d, size_t index, uint64_t *offset, floe_error *err) {
    floe_pack1_table *t = &d->suffix->table;
    const floe_parquet_page *page = &t->pages.items[index];
    size_t first = page->first_row, end = floe_pack1_table_page_end(t, index);
    if (page->offset != *offset || (!index && first) || first >= end || end > t->count)
        return fail(d, err, "the pages of content are out of order");
    uint64_t values = 0;
    for (size_t i = first; i < end; i++) values += FLOE_PARQUET_LENGTH_BYTES + t->entries[i].size;
    floe_buf_clear(&d->framing);
    if (values < page->length)
        floe_parquet_page_start_write(&d->framing, (uint32_t)(end - first), (uint32_t)values);
    FLOE_TRY(floe_buf_status(&d->framing, err));
    if (!d->framing.len || d->framing.len + values != page->length)
        return fail(d, err, "the sizes of files do not add up to their page");
    floe_pack1_table_place(t, first, end, page->offset + d->framing.len);
    *offset += page->length;
    return FLOE_OK;
}

static floe_status place_in_pages(decoder *d, floe_error *err) {
    floe_parquet_pages *pages = &d->suffix->table.pages;
    const floe_parquet_column *content;
    floe_cursor c;
    FLOE_TRY(find_column(d, FLOE_PACK_CONTENT, false, &content, err));
    FLOE_TRY(open_range(d, content->index_offset, content->index_length, &c, err));
    FLOE_TRY(floe_parquet_index_read(&c, pages, err));
    uint64_t offset = FLOE_PARQUET_MAGIC_BYTES;
    for (size_t i = 0; i < pages->count; i++) FLOE_TRY(place_page(d, i, &offset, err));
    return pages->count && offset == d->in.base ? FLOE_OK
                                                : fail(d, err, "the pages do not cover the content");
}

static floe_status place_rows(decoder *d, floe_error *err) {
    floe_pack1_table *t = &d->suffix->table;
    const floe_parquet_column *content =
        floe_parquet_footer_column(&d->footer, floe_pack_fields[FLOE_PACK_CONTENT].id);
    bool large = content && content->offset == d->in.base;
    if (!large) return place_in_pages(d, err);
    t->entries[0].offset = FLOE_PARQUET_MAGIC_BYTES;
    if (t->count != 1 || t->entries[0].size != d->in.base - FLOE_PARQUET_MAGIC_BYTES)
        return fail(d, err, "the size of a large file does not match its pack");
    return read_column(d, FLOE_PACK_CONTENT, err);
}

static floe_status read_chunks(decoder *d, floe_error *err) {
    floe_pack1_suffix *suffix = d->suffix;
    floe_view text = floe_parquet_footer_value(&d->footer, FLOE_PACK_CHUNKS_KEY);
    uint64_t count = 0;
    for (size_t i = 0; i < suffix->table.count; i++) {
        suffix->table.entries[i].first_chunk = (uint32_t)count;
        count += floe_pack1_chunk_count(suffix->table.entries[i].size);
    }
    if (text.len != count * FLOE_PACK_HEX_DIGITS)
        return fail(d, err, "the number of chunk checksums is wrong");
    if (!count) return FLOE_OK;
    suffix->chunk_count = (size_t)count;
    if (!(suffix->chunks = calloc(suffix->chunk_count, sizeof *suffix->chunks))) return floe_no_memory(err);
    for (size_t i = 0; i < count; i++)
        if (!floe_parse_hex((floe_view){text.data + i * FLOE_PACK_HEX_DIGITS, FLOE_PACK_HEX_DIGITS},
                            &suffix->chunks[i]))
            return fail(d, err, "a chunk checksum is not hexadecimal");
    return FLOE_OK;
}

static floe_status decode(decoder *d, floe_error *err) {
    FLOE_TRY(floe_parquet_footer_read(d->in, &d->footer, err));
    floe_view version = floe_parquet_footer_value(&d->footer, FLOE_PACK_VERSION_KEY);
    if (!floe_view_equal(version, floe_view_of(FLOE_PACK_VERSION)))
        return floe_fail(err, FLOE_UNSUPPORTED, "%s is a pack of version %s, which needs a newer floeberg",
                         floe_quote(d->in.object), floe_quote_view(version));
    uint64_t rows;
    if (d->footer.group_count != 1) return fail(d, err, "there is not just one row group");
    FLOE_TRY(floe_parquet_footer_next_group(&d->footer, &rows, err));
    FLOE_TRY(read_rows(d, err));
    FLOE_TRY(place_rows(d, err));
    return read_chunks(d, err);
}

floe_status floe_pack1_suffix_decode(floe_cursor c, floe_pack1_suffix **out, floe_error *err) {
    decoder d = {.in = c, .suffix = calloc(1, sizeof *d.suffix)};
    *out = NULL;
    if (!d.suffix) return floe_no_memory(err);
    d.suffix->start = c.base;
    d.suffix->file_size = c.base + c.in.len;
    floe_status s = decode(&d, err);
    floe_parquet_scratch_release(&d.scratch);
    floe_parquet_footer_release(&d.footer);
    floe_buf_release(&d.framing);
    if (s)
        floe_pack1_suffix_free(d.suffix);
    else
        *out = d.suffix;
    return s;
}

/* ---- The decoded suffix ---- */

void floe_pack1_suffix_free(floe_pack1_suffix *suffix) {
    if (!suffix) return;
    if (suffix->spilled) suffix->table = (floe_pack1_table){.pages = suffix->table.pages};
    floe_mapping_close(suffix->spilled);
    floe_pack1_table_release(&suffix->table);
    free(suffix->chunks);
    free(suffix);
}

uint64_t floe_pack1_suffix_rows(const floe_pack1_suffix *suffix) { return suffix->table.count; }

uint64_t floe_pack1_suffix_file_size(const floe_pack1_suffix *suffix) { return suffix->file_size; }

uint64_t floe_pack1_suffix_start(const floe_pack1_suffix *suffix) { return suffix->start; }

size_t floe_pack1_suffix_footprint(const floe_pack1_suffix *suffix) {
    const floe_pack1_table *t = &suffix->table;
    return sizeof *suffix + t->count * (sizeof *t->entries + (t->lineage ? sizeof *t->lineage : 0)) +
           t->paths.cap + t->attributes.cap + t->pages.cap * sizeof *t->pages.items +
           suffix->chunk_count * sizeof *suffix->chunks;
}

void floe_pack1_suffix_row(const floe_pack1_suffix *suffix, uint64_t index, floe_pack1_row *out) {
    assert(index < suffix->table.count);
    floe_pack1_table_row(&suffix->table, (size_t)index, out);
}

const uint64_t *floe_pack1_suffix_chunks(const floe_pack1_suffix *suffix, uint64_t index, size_t *count) {
    assert(index < suffix->table.count);
    const floe_pack1_entry *entry = &suffix->table.entries[index];
    *count = (size_t)floe_pack1_chunk_count(entry->size);
    return *count ? suffix->chunks + entry->first_chunk : NULL;
}
