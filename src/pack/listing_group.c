/* Decodes the columns of a listing's row group into one block of memory, and gives its rows.
 *
 * A column of numbers is an array. A column of text is an array of where each row's text starts, and the last
 * one ends, followed by the text. */
#include "pack/format1_layout.h"
#include "pack/listing_layout.h"
#include "util/file.h"
#include "util/text.h"

#include <assert.h>
#include <stdlib.h>

/* The place in `values` of the offsets that the rows of a format 1 pack have. */
enum { OFFSETS = FLOE_LISTING_COLUMNS, ARRAYS, ALIGNMENT = 8 };

static const uint8_t widths[ARRAYS] = {
    [FLOE_COLUMN_PATH] = 4,     [FLOE_COLUMN_SIZE] = 8, [FLOE_COLUMN_MODIFIED] = 8,
    [FLOE_COLUMN_CHECKSUM] = 8, [FLOE_COLUMN_MODE] = 4, [FLOE_COLUMN_ATTRIBUTES] = 4,
    [FLOE_COLUMN_PACK] = 8,     [FLOE_COLUMN_ITEM] = 4, [FLOE_COLUMN_ROW_ID] = 8,
    [FLOE_COLUMN_UPDATED] = 8,  [OFFSETS] = 8};

static bool is_text(size_t column) { return column == FLOE_COLUMN_PATH || column == FLOE_COLUMN_ATTRIBUTES; }

static size_t rows_of(const floe_listing_group *group) { return group->end - group->first; }

floe_columns floe_listing_columns_loaded(const floe_listing_footer *footer, floe_columns columns) {
    if (footer->format_1) return FLOE_WITH_ALL | FLOE_WITH_MAGIC; /* the check of its content has the magic */
    for (size_t i = FLOE_COLUMN_ROW_ID; i < FLOE_LISTING_COLUMNS; i++)
        if (!footer->groups[0].chunks[i].length) columns |= 1u << i;
    return columns;
}

uint64_t floe_listing_group_weight(const floe_listing_footer *footer, size_t index, floe_projection wanted) {
    enum { FORMAT_1_ROW_BYTES = 96, FORMAT_1_TEXT_FACTOR = 4, TYPED_TEXT_FACTOR = 4 };
    const floe_listing_group_place *place = &footer->groups[index];
    uint64_t rows = place->end - place->first, weight = 0;
    if (footer->format_1)
        return rows * FORMAT_1_ROW_BYTES +
               (footer->file.file_size - footer->suffix_start) * FORMAT_1_TEXT_FACTOR;
    for (size_t i = 0; i < FLOE_LISTING_COLUMNS; i++)
        if (floe_projection_needs(wanted, footer, index, i))
            weight +=
                place->chunks[i].length + rows * widths[i] + (is_text(i) ? place->chunks[i].plain_length : 0);
    for (size_t i = 0; i < floe_typed_count(footer->typed); i++)
        if (floe_projection_needs(wanted, footer, index, FLOE_LISTING_COLUMNS + i))
            weight += (uint64_t)place->typed[i].plain_length * TYPED_TEXT_FACTOR +
                      rows * (wanted.keys && wanted.keys->apart ? sizeof(floe_listing_cell)
                                                                : strlen(footer->typed->fields[i].name));
    return weight;
}

static void point_at(floe_listing_group *group, const uint8_t *memory, const size_t *starts,
                     unsigned arrays) {
    for (size_t i = 0; i < ARRAYS; i++) group->values[i] = arrays >> i & 1 ? memory + starts[i] : NULL;
    group->packs = group->values[FLOE_COLUMN_PACK];
    group->items = group->values[FLOE_COLUMN_ITEM];
}

/* Makes a group with room for the set of `arrays`, and for `text[column]` bytes in those of text. */
static floe_status allocate(const floe_listing_footer *footer, size_t index, floe_columns columns,
                            unsigned arrays, const size_t *text, floe_listing_group **out, floe_error *err) {
    floe_listing_group *group = *out = malloc(sizeof *group);
    size_t starts[ARRAYS] = {0};
    if (!group) return floe_no_memory(err);
    *group = (floe_listing_group){footer->id, footer->groups[index].first, footer->groups[index].end,
                                  floe_listing_columns_loaded(footer, columns), .format_1 = footer->format_1};
    for (size_t i = 0; i < ARRAYS; i++) {
        if (!(arrays >> i & 1)) continue;
        starts[i] = group->bytes;
        group->bytes += (rows_of(group) + 1) * widths[i] + text[i];
        group->bytes += -group->bytes % ALIGNMENT;
    }
    if (!(group->memory = calloc(1, group->bytes + 1))) return floe_no_memory(err);
    point_at(group, group->memory, starts, arrays);
    return FLOE_OK;
}

static floe_status hand_over(floe_status s, floe_listing_group **group) {
    if (!s) return FLOE_OK;
    floe_listing_group_free(*group);
    *group = NULL;
    return s;
}

/* ---- Filling ---- */

typedef struct {
    void *array;
    size_t rows;
    size_t room, longest; /* for all text, and for that of one row */
} filling;

static filling filling_of(const floe_listing_group *group, size_t column, size_t room) {
    return (filling){(void *)group->values[column], rows_of(group), room,
                     column == FLOE_COLUMN_PATH ? FLOE_PATH_MAX : FLOE_ATTRIBUTES_MAX};
}

static bool set_text(void *context, size_t row, const floe_parquet_value *value) {
    const filling *f = context;
    uint32_t *starts = f->array;
    floe_view text = value->bytes;
    if (text.len > f->longest || !floe_fits(starts[row], text.len, f->room)) return false;
    if (text.len) memcpy((uint8_t *)(starts + f->rows + 1) + starts[row], text.data, text.len);
    starts[row + 1] = starts[row] + (uint32_t)text.len;
    return true;
}

static bool set_path(void *context, size_t row, const floe_parquet_value *value) {
    return value->bytes.len && set_text(context, row, value);
}

static bool set_checksum(void *context, size_t row, const floe_parquet_value *value) {
    floe_view prefix = floe_view_of(FLOE_CHECKSUM_PREFIX), text = value->bytes;
    return text.len == prefix.len + FLOE_PACK_HEX_DIGITS && floe_view_starts(text, prefix) &&
           floe_parse_hex(floe_view_from(text, prefix.len), (uint64_t *)((filling *)context)->array + row);
}

static bool set_mode(void *context, size_t row, const floe_parquet_value *value) {
    ((uint32_t *)((filling *)context)->array)[row] = (uint32_t)value->number;
    return true;
}

static bool set_lineage(void *context, size_t row, const floe_parquet_value *value) {
    ((int64_t *)((filling *)context)->array)[row] = value->null ? -1 : value->number;
    return value->number >= 0;
}

/* The first row whose size or item no file can have, or `rows`. */
static size_t first_out_of_range(const filling *f, size_t column) {
    size_t row = 0;
    if (column == FLOE_COLUMN_SIZE)
        while (row < f->rows && ((const uint64_t *)f->array)[row] <= FLOE_FILE_MAX) row++;
    else if (column == FLOE_COLUMN_ITEM)
        while (row < f->rows && ((const uint32_t *)f->array)[row] <= INT32_MAX) row++;
    else
        row = f->rows;
    return row;
}

static floe_status decode_column(const floe_listing_group *group, size_t column, floe_cursor c, size_t room,
                                 floe_parquet_scratch *scratch, floe_error *err) {
    static const floe_parquet_setter setters[FLOE_LISTING_COLUMNS] = {
        [FLOE_COLUMN_PATH] = set_path,      [FLOE_COLUMN_CHECKSUM] = set_checksum,
        [FLOE_COLUMN_MODE] = set_mode,      [FLOE_COLUMN_ATTRIBUTES] = set_text,
        [FLOE_COLUMN_ROW_ID] = set_lineage, [FLOE_COLUMN_UPDATED] = set_lineage};
    const floe_parquet_field *field = &floe_listing_fields[column];
    filling f = filling_of(group, column, room);
    floe_cursor start = c;
    if (setters[column])
        return floe_parquet_column_read(scratch, &c, field, f.rows, setters[column], &f, err);
    FLOE_TRY(floe_parquet_numbers_read(scratch, &c, field, f.rows, f.array, err));
    size_t bad = first_out_of_range(&f, column);
    if (bad == f.rows) return FLOE_OK;
    return floe_cursor_fail(&start, err, "row %zu of column %s is out of range, in the chunk", bad,
                            field->name);
}

floe_status floe_listing_group_decode(const floe_listing_footer *footer, size_t index, floe_projection wanted,
                                      const floe_view *chunks, floe_parquet_scratch *scratch,
                                      floe_listing_group **out, floe_error *err) {
    const floe_listing_group_place *place = &footer->groups[index];
    const floe_listing_chunk *stored = place->chunks;
    bool merges = footer->typed && wanted.columns & FLOE_WITH_ATTRIBUTES, lacks_heavy = false;
    floe_buf merged = {0};
    size_t text[ARRAYS] = {0};
    unsigned arrays = 0;
    for (size_t i = 0; i < FLOE_LISTING_COLUMNS; i++) {
        if (stored[i].length) arrays |= wanted.columns & 1u << i;
        if (is_text(i)) text[i] = stored[i].plain_length;
    }
    *out = NULL;
    floe_status s = merges ? floe_listing_attributes_decode(footer, index, wanted, chunks, scratch, &merged,
                                                            &lacks_heavy, err)
                           : FLOE_OK;
    if (!s && merges && wanted.keys && wanted.keys->apart)
        s = floe_listing_cells_decode(footer, index, wanted, chunks, scratch, &merged, err);
    if (merges)
        text[FLOE_COLUMN_ATTRIBUTES] = merged.len - (place->end - place->first + 1) * sizeof(uint32_t);
    if (!s) s = allocate(footer, index, wanted.columns, arrays, text, out, err);
    if (!s && merges) {
        memcpy((void *)(*out)->values[FLOE_COLUMN_ATTRIBUTES], merged.data, merged.len);
        (*out)->lacks_heavy = lacks_heavy;
        (*out)->keys_hash = floe_projection_hash(wanted, footer);
        arrays &= ~(unsigned)FLOE_WITH_ATTRIBUTES;
    }
    floe_buf_release(&merged);
    for (size_t i = 0; !s && i < FLOE_LISTING_COLUMNS; i++)
        if (arrays >> i & 1)
            s = decode_column(*out, i, floe_cursor_at(chunks[i], footer->file.name, stored[i].offset),
                              text[i], scratch, err);
    /* The chunk's checksum has matched, so this is no file of another engine. */
    return hand_over(s == FLOE_UNSUPPORTED ? floe_wrap(err, FLOE_CORRUPT, "a listing is damaged") : s, out);
}

static void fill_from_format1(const floe_listing_group *group, const floe_pack1_suffix *suffix,
                              const size_t *text) {
    filling paths = filling_of(group, FLOE_COLUMN_PATH, text[FLOE_COLUMN_PATH]);
    filling attributes = filling_of(group, FLOE_COLUMN_ATTRIBUTES, text[FLOE_COLUMN_ATTRIBUTES]);
    for (uint32_t i = 0; i < group->end; i++) {
        floe_pack1_row row;
        floe_pack1_suffix_row(suffix, i, &row);
        const uint64_t numbers[ARRAYS] = {[FLOE_COLUMN_SIZE] = row.size,
                                          [FLOE_COLUMN_MODIFIED] = (uint64_t)row.modified_us,
                                          [FLOE_COLUMN_CHECKSUM] = row.checksum,
                                          [FLOE_COLUMN_PACK] = group->listing,
                                          [FLOE_COLUMN_ROW_ID] = (uint64_t)row.row_id,
                                          [FLOE_COLUMN_UPDATED] = (uint64_t)row.updated_sequence_number,
                                          [OFFSETS] = row.offset};
        for (size_t c = 0; c < ARRAYS; c++)
            if (widths[c] == 8 && group->values[c]) ((uint64_t *)group->values[c])[i] = numbers[c];
        ((uint32_t *)group->values[FLOE_COLUMN_MODE])[i] = row.mode;
        ((uint32_t *)group->values[FLOE_COLUMN_ITEM])[i] = i;
        set_text(&paths, i, &(floe_parquet_value){.bytes = row.path});
        set_text(&attributes, i, &(floe_parquet_value){.bytes = row.attributes});
    }
}

floe_status floe_listing_group_of_format1(const floe_listing_footer *footer, floe_cursor suffix,
                                          floe_listing_group **out, floe_error *err) {
    floe_pack1_suffix *decoded;
    *out = NULL;
    FLOE_TRY(floe_pack1_suffix_decode(suffix, &decoded, err));
    const floe_pack1_table *table = &decoded->table;
    size_t text[ARRAYS] = {
        [FLOE_COLUMN_PATH] = table->paths.len, [FLOE_COLUMN_ATTRIBUTES] = table->attributes.len};
    unsigned arrays = (table->lineage ? FLOE_WITH_ALL : FLOE_WITH_ENTRY) | 1u << OFFSETS;
    floe_status s = floe_listing_footer_check(footer, table->count, 0, err);
    if (!s) s = allocate(footer, 0, FLOE_WITH_ALL, arrays, text, out, err);
    if (!s) fill_from_format1(*out, decoded, text);
    floe_pack1_suffix_free(decoded);
    return hand_over(s, out);
}

/* ---- The decoded group ---- */

void floe_listing_group_free(floe_listing_group *group) {
    if (!group) return;
    floe_mapping_close(group->spilled);
    free(group->memory);
    free(group);
}

bool floe_listing_group_spill(floe_listing_group *group) {
    size_t starts[ARRAYS] = {0};
    unsigned arrays = 0;
    int fd;
    floe_status s = floe_scratch_open(&fd, NULL);
    if (!s) s = floe_scratch_write(fd, (floe_view){group->memory, group->bytes}, NULL);
    if (s) floe_close(fd);
    if (s || !(group->spilled = floe_mapping_open(fd))) return false;
    for (size_t i = 0; i < ARRAYS; i++) {
        if (!group->values[i]) continue;
        arrays |= 1u << i;
        starts[i] = (size_t)((const uint8_t *)group->values[i] - group->memory);
    }
    point_at(group, group->spilled->bytes.data, starts, arrays);
    free(group->memory);
    group->memory = NULL;
    return true;
}

static floe_view text_at(const floe_listing_group *group, size_t column, size_t i) {
    const uint32_t *starts = group->values[column];
    if (!starts) return floe_view_of("");
    return (floe_view){(const uint8_t *)(starts + rows_of(group) + 1) + starts[i], starts[i + 1] - starts[i]};
}

static uint64_t long_at(const floe_listing_group *group, size_t column, size_t i, uint64_t absent) {
    return group->values[column] ? ((const uint64_t *)group->values[column])[i] : absent;
}

static uint32_t int_at(const floe_listing_group *group, size_t column, size_t i) {
    return group->values[column] ? ((const uint32_t *)group->values[column])[i] : 0;
}

void floe_listing_group_row(const floe_listing_group *group, uint32_t row, floe_row *out) {
    assert(row >= group->first && row < group->end);
    size_t i = row - group->first;
    *out = (floe_row){.path = text_at(group, FLOE_COLUMN_PATH, i),
                      .size = long_at(group, FLOE_COLUMN_SIZE, i, 0),
                      .modified_us = (int64_t)long_at(group, FLOE_COLUMN_MODIFIED, i, 0),
                      .checksum = long_at(group, FLOE_COLUMN_CHECKSUM, i, 0),
                      .mode = int_at(group, FLOE_COLUMN_MODE, i),
                      .attributes = text_at(group, FLOE_COLUMN_ATTRIBUTES, i),
                      .pack = long_at(group, FLOE_COLUMN_PACK, i, 0),
                      .item = int_at(group, FLOE_COLUMN_ITEM, i),
                      .row_id = (int64_t)long_at(group, FLOE_COLUMN_ROW_ID, i, UINT64_MAX),
                      .updated_sequence_number = (int64_t)long_at(group, FLOE_COLUMN_UPDATED, i, UINT64_MAX),
                      .format_1 = group->format_1,
                      .offset = long_at(group, OFFSETS, i, 0)};
}
