/* Encodes a pack's suffix: the columns other than content, the offset indexes and the footer. */
#include "pack/format1/layout.h"

#include <stdlib.h>

enum { PREFIX_BYTES = sizeof FLOE_PACK_CHECKSUM_PREFIX - 1 };

typedef struct {
    const floe_pack1_table *table;
    floe_pack_column column;
    uint8_t checksum[PREFIX_BYTES + FLOE_PACK_HEX_DIGITS];
} cell_reader;

static floe_parquet_value number(int64_t value) { return (floe_parquet_value){.number = value}; }
static floe_parquet_value null_if_negative(int64_t value) {
    return (floe_parquet_value){.null = value < 0, .number = value};
}
static floe_parquet_value null_if_empty(floe_view text) {
    return (floe_parquet_value){.null = !text.len, .bytes = text};
}

static floe_parquet_value get_cell(void *context, size_t row) {
    cell_reader *r = context;
    const floe_pack1_entry *entry = &r->table->entries[row];
    switch (r->column) {
    case FLOE_PACK_PATH: return null_if_empty(floe_pack1_table_path(r->table, row));
    case FLOE_PACK_SIZE: return number((int64_t)entry->size);
    case FLOE_PACK_MODIFIED: return number(entry->modified_us);
    case FLOE_PACK_CHECKSUM:
        floe_pack_put_hex(r->checksum + PREFIX_BYTES, entry->checksum);
        return null_if_empty((floe_view){r->checksum, sizeof r->checksum});
    case FLOE_PACK_MODE: return number((int32_t)entry->mode);
    case FLOE_PACK_ATTRIBUTES: return null_if_empty(floe_pack1_table_attributes(r->table, row));
    case FLOE_PACK_ROW_ID: return null_if_negative(r->table->lineage[row].row_id);
    case FLOE_PACK_UPDATED: return null_if_negative(r->table->lineage[row].updated_sequence_number);
    default: return (floe_parquet_value){.null = true}; /* the content of a large pack */
    }
}

/* A pack stores its content first, and then the others in order. */
static floe_pack_column stored_at(size_t place) {
    return !place ? FLOE_PACK_CONTENT : (floe_pack_column)(place - (place <= FLOE_PACK_CONTENT));
}

static floe_status encode_columns(const floe_pack1_table *table, uint64_t start, floe_pack1_footer *footer,
                                  floe_buf *out, floe_error *err) {
    floe_parquet_scratch scratch = {0};
    floe_parquet_pages pages[FLOE_PACK_COLUMNS] = {0};
    cell_reader reader = {.table = table, .checksum = FLOE_PACK_CHECKSUM_PREFIX};
    floe_status s = FLOE_OK;
    bool content_written = table->pages.count;
    if (content_written) {
        floe_parquet_column *content = &footer->columns[0];
        content->offset = FLOE_PARQUET_MAGIC_BYTES;
        content->length = content->plain_length = start - content->offset;
    }
    for (size_t i = content_written; !s && i < footer->column_count; i++) {
        reader.column = stored_at(i);
        s = floe_parquet_column_write(&scratch, &footer->columns[i], table->count, get_cell, &reader, out,
                                      start, &pages[i], err);
    }
    /* Only the content's index is needed here, but some readers want one for all columns or for none. */
    for (size_t i = 0; i < footer->column_count; i++) {
        floe_parquet_column *column = &footer->columns[i];
        column->index_offset = start + out->len;
        floe_parquet_index_write(out, !i && content_written ? &table->pages : &pages[i]);
        column->index_length = start + out->len - column->index_offset;
        free(pages[i].items);
    }
    floe_parquet_scratch_release(&scratch);
    return s;
}

static void add_key(floe_parquet_footer *footer, const char *key, floe_view value) {
    footer->keys[footer->key_count++] = (floe_parquet_key){floe_view_of(key), value};
}

floe_status floe_pack1_suffix_encode(const floe_pack1_table *table, floe_view chunks, uint64_t start,
                                     floe_pack1_footer *footer, floe_buf *out, floe_error *err) {
    /* parquet-java ignores the bounds of strings unless the creator has this form. */
    static const char creator[] = FLOE_PACK_CREATOR FLOE_VERSION;
    _Static_assert(sizeof creator <= 64, "the seal must stay within the tail");
    *footer = (floe_pack1_footer){.rows = table->count,
                                  .column_count = table->lineage ? FLOE_PACK_COLUMNS : FLOE_TABLE_FIELDS};
    for (size_t i = 0; i < footer->column_count; i++)
        footer->columns[i].field = floe_pack_fields[stored_at(i)];
    FLOE_TRY(encode_columns(table, start, footer, out, err));
    floe_parquet_footer file = {.columns = footer->columns,
                                .column_count = footer->column_count,
                                .created_by = floe_view_of(creator)};
    add_key(&file, FLOE_PACK_VERSION_KEY, floe_view_of(FLOE_PACK_VERSION));
    if (chunks.len) add_key(&file, FLOE_PACK_CHUNKS_KEY, chunks);
    add_key(&file, FLOE_PACK_SEAL_KEY, floe_view_of(FLOE_PACK_BLANK_SEAL));
    floe_parquet_groups groups = {0};
    floe_parquet_groups_add(&groups, footer->columns, footer->column_count, footer->rows);
    floe_parquet_footer_write(out, &file, &groups);
    floe_buf_release(&groups.bytes);
    FLOE_TRY(floe_buf_status(out, err));
    floe_pack_seal(out, start);
    return FLOE_OK;
}
