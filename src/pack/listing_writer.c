/* Holds the rows of a new listing, and encodes them. */
#include "pack/listing_writer.h"

#include "pack/listing_layout.h"
#include "pack/pack.h"
#include "pack/typed_labels.h"
#include "util/hash.h"
#include "util/text.h"

#include <assert.h>
#include <stdlib.h>

enum {
    DEFAULT_MAX_ROWS = 1 << 17,
    DEFAULT_GROUP_ROWS = 1 << 13,
    TARGET_TEXT = 16 << 20,
    GROUP_TEXT = 1 << 20, /* a row group ends with the row that brings its text to this */
    PREFIX_BYTES = sizeof FLOE_CHECKSUM_PREFIX - 1
};

typedef struct {
    uint32_t start, length;
} span;

typedef struct {
    uint64_t size, checksum, pack;
    int64_t modified_us;
    uint32_t mode, item;
    span path, attributes;
} held_row;

typedef struct {
    int64_t row_id, updated_sequence_number;
} lineage;

struct floe_listing_writer {
    floe_listing_limits limits;
    held_row *rows;
    lineage *lineages; /* of the rows up to the last that has some */
    size_t count, cap, lineage_count, lineage_cap;
    floe_buf text, metrics;
    floe_typed_columns *typed;
    size_t live_text; /* without the attributes that were replaced */
};

static floe_listing_limits settle(const floe_listing_limits *limits) {
    floe_listing_limits l = limits ? *limits : (floe_listing_limits){0};
    return (floe_listing_limits){floe_min(l.max_rows ? l.max_rows : DEFAULT_MAX_ROWS, FLOE_LISTING_MAX_ROWS),
                                 l.group_rows ? l.group_rows : DEFAULT_GROUP_ROWS};
}

bool floe_listing_is_small(const floe_listing_limits *limits, uint64_t rows, uint64_t text) {
    return rows <= settle(limits).max_rows / 2 && text < TARGET_TEXT / 2;
}

uint64_t floe_listing_text_bytes(const floe_listing_footer *footer) {
    uint64_t bytes = 0;
    if (footer->typed) return footer->text_bytes;
    for (const floe_listing_group_place *g = footer->groups; g && g < footer->groups + footer->group_count;
         g++)
        bytes += (uint64_t)g->chunks[FLOE_COLUMN_PATH].plain_length +
                 g->chunks[FLOE_COLUMN_ATTRIBUTES].plain_length;
    return bytes;
}

floe_status floe_listing_writer_new(const floe_listing_limits *limits, floe_listing_writer **out,
                                    floe_error *err) {
    if (!(*out = calloc(1, sizeof **out))) return floe_no_memory(err);
    (*out)->limits = settle(limits);
    return FLOE_OK;
}

void floe_listing_writer_free(floe_listing_writer *writer) {
    if (!writer) return;
    free(writer->rows);
    free(writer->lineages);
    floe_buf_release(&writer->text);
    floe_buf_release(&writer->metrics);
    floe_typed_release(writer->typed);
    free(writer);
}

void floe_listing_writer_set_typed(floe_listing_writer *writer, const floe_typed_columns *typed) {
    floe_typed_release(writer->typed);
    writer->typed = floe_typed_retain(typed);
}

/* ---- Rows ---- */

static floe_view text_of(const floe_listing_writer *w, span s) {
    return (floe_view){w->text.data + s.start, s.length};
}

static span keep_text(floe_listing_writer *w, floe_view text) {
    span kept = {(uint32_t)w->text.len, (uint32_t)text.len};
    if (text.len) floe_buf_view_append(&w->text, text);
    return kept;
}

floe_status floe_listing_writer_reserve(floe_listing_writer *writer, const floe_listing_writer *other,
                                        floe_error *err) {
    bool reserved = floe_array_reserve(writer->rows, writer->cap, other->count) &&
                    floe_array_reserve(writer->lineages, writer->lineage_cap, other->lineage_count) &&
                    floe_buf_reserve(&writer->text, other->live_text);
    return reserved ? FLOE_OK : floe_no_memory(err);
}

bool floe_listing_writer_has_room(const floe_listing_writer *writer, const floe_row *row) {
    return !writer->count || (writer->count < writer->limits.max_rows &&
                              floe_fits(writer->live_text, row->path.len + row->attributes.len, TARGET_TEXT));
}

static floe_status refuse(floe_view path, const char *reason, floe_error *err) {
    return floe_fail(err, FLOE_INVALID, "cannot list %s: %s", floe_quote_view(path), reason);
}

/* Refuses what a reader would. */
static floe_status check_text(const floe_listing_writer *w, floe_view path, floe_view attributes, size_t more,
                              floe_error *err) {
    if (!path.len || path.len > FLOE_PATH_MAX) return refuse(path, "a path must have 1 to 4096 bytes", err);
    if (attributes.len > FLOE_ATTRIBUTES_MAX) return refuse(path, "attributes may have at most 1 MiB", err);
    return floe_fits(w->text.len, more, FLOE_LISTING_MAX_TEXT) ? FLOE_OK
                                                               : refuse(path, "the listing is full", err);
}

static floe_status add_lineage(floe_listing_writer *w, const floe_row *row, floe_error *err) {
    if (row->row_id < 0 && row->updated_sequence_number < 0) return FLOE_OK;
    if (!floe_array_reserve(w->lineages, w->lineage_cap, w->count + 1)) return floe_no_memory(err);
    while (w->lineage_count < w->count) w->lineages[w->lineage_count++] = (lineage){-1, -1};
    w->lineages[w->lineage_count++] = (lineage){row->row_id, row->updated_sequence_number};
    return FLOE_OK;
}

floe_status floe_listing_writer_add(floe_listing_writer *writer, const floe_row *row, floe_error *err) {
    size_t text = row->path.len + row->attributes.len;
    FLOE_TRY(check_text(writer, row->path, row->attributes, text, err));
    if (writer->count == FLOE_LISTING_MAX_ROWS) return refuse(row->path, "the listing is full", err);
    if (row->size > FLOE_FILE_MAX) return refuse(row->path, "a file may have at most 4 TiB", err);
    if (!floe_array_reserve(writer->rows, writer->cap, writer->count + 1) ||
        !floe_buf_reserve(&writer->text, text))
        return floe_no_memory(err);
    FLOE_TRY(add_lineage(writer, row, err));
    held_row *held = &writer->rows[writer->count++];
    *held = (held_row){row->size,
                       row->checksum,
                       row->pack,
                       row->modified_us,
                       row->mode,
                       row->item,
                       .path = keep_text(writer, row->path)};
    held->attributes = keep_text(writer, row->attributes);
    writer->live_text += text;
    return FLOE_OK;
}

uint32_t floe_listing_writer_count(const floe_listing_writer *writer) { return (uint32_t)writer->count; }

static lineage lineage_of(const floe_listing_writer *w, size_t index) {
    return index < w->lineage_count ? w->lineages[index] : (lineage){-1, -1};
}

void floe_listing_writer_row(const floe_listing_writer *writer, uint32_t index, floe_row *out) {
    assert(index < writer->count);
    const held_row *held = &writer->rows[index];
    lineage own = lineage_of(writer, index);
    *out = (floe_row){.path = text_of(writer, held->path),
                      .size = held->size,
                      .modified_us = held->modified_us,
                      .checksum = held->checksum,
                      .mode = held->mode,
                      .attributes = text_of(writer, held->attributes),
                      .pack = held->pack,
                      .item = held->item,
                      .row_id = own.row_id,
                      .updated_sequence_number = own.updated_sequence_number};
}

void floe_listing_writer_set_content(floe_listing_writer *writer, uint32_t index, uint64_t pack,
                                     uint32_t item, uint64_t size, uint64_t checksum) {
    assert(index < writer->count && size <= FLOE_FILE_MAX && item <= INT32_MAX);
    held_row *held = &writer->rows[index];
    held->pack = pack;
    held->item = item;
    held->size = size;
    held->checksum = checksum;
}

bool floe_listing_writer_can_amend(const floe_listing_writer *writer, floe_view attributes) {
    return floe_fits(writer->text.len, attributes.len, 2 * TARGET_TEXT);
}

floe_status floe_listing_writer_amend(floe_listing_writer *writer, uint32_t index, floe_view attributes,
                                      floe_error *err) {
    assert(index < writer->count);
    held_row *held = &writer->rows[index];
    FLOE_TRY(check_text(writer, text_of(writer, held->path), attributes, attributes.len, err));
    if (!floe_buf_reserve(&writer->text, attributes.len)) return floe_no_memory(err);
    writer->live_text = writer->live_text - held->attributes.length + attributes.len;
    held->attributes = keep_text(writer, attributes);
    return FLOE_OK;
}

/* ---- Encoding ---- */

/* The parts of the file, in their order. Each has its chunks of all row groups, so that a reader of light
 * columns has no heavy one between them. Engines find a row group by the middle of a span that starts at its
 * first column and has its length, so that must come before the heavy ones. */
typedef enum { BUILT_IN, HEAVY, LIGHT, REFERENCES, PARTS } part;

typedef struct {
    floe_parquet_column column; /* its offset counts from the start of its part */
    uint64_t checksum;
    part part;
} encoded_chunk;

typedef struct {
    size_t first, end;
    encoded_chunk *chunks; /* by column */
} encoded_group;

typedef struct {
    floe_listing_writer *writer;
    floe_upload *upload;
    encoded_group *groups;
    size_t group_count, column_count;
    floe_parquet_scratch scratch;
    floe_buf parts[PARTS]; /* what has yet to go to the upload */
    uint64_t starts[PARTS];
    /* The row group that is being written, if there are typed columns. */
    floe_view *cells; /* for each row: its JSON, which lies in `rest`, and its typed values */
    size_t cells_cap;
    floe_buf rest;
    floe_buf unescaped; /* strings of all row groups, since bounds borrow them. It never moves */
    /* The chunk that is being written. */
    size_t first, column;
    floe_view elements; /* the rest of a list */
    bool in_list, misfit;
    uint8_t checksum[PREFIX_BYTES + FLOE_PACK_HEX_DIGITS];
} encoder;

static floe_view *cells_of(const encoder *e, size_t row) {
    return e->cells + row * (1 + e->writer->typed->count);
}

static floe_parquet_value number(int64_t value) { return (floe_parquet_value){.number = value}; }
static floe_parquet_value null_if_negative(int64_t value) {
    return (floe_parquet_value){.null = value < 0, .number = value};
}
static floe_parquet_value null_if_empty(floe_view text) {
    return (floe_parquet_value){.null = !text.len, .bytes = text};
}

static floe_parquet_value get_cell(void *context, size_t row) {
    encoder *e = context;
    const held_row *held = &e->writer->rows[e->first + row];
    switch (e->column) {
    case FLOE_COLUMN_PATH: return null_if_empty(text_of(e->writer, held->path));
    case FLOE_COLUMN_SIZE: return number((int64_t)held->size);
    case FLOE_COLUMN_MODIFIED: return number(held->modified_us);
    case FLOE_COLUMN_CHECKSUM:
        floe_pack_put_hex(e->checksum + PREFIX_BYTES, held->checksum);
        return null_if_empty((floe_view){e->checksum, sizeof e->checksum});
    case FLOE_COLUMN_MODE: return number((int32_t)held->mode);
    case FLOE_COLUMN_ATTRIBUTES:
        return null_if_empty(e->cells ? *cells_of(e, row) : text_of(e->writer, held->attributes));
    case FLOE_COLUMN_PACK: return number((int64_t)held->pack);
    case FLOE_COLUMN_ITEM: return number((int32_t)held->item);
    case FLOE_COLUMN_ROW_ID: return null_if_negative(lineage_of(e->writer, e->first + row).row_id);
    default: return null_if_negative(lineage_of(e->writer, e->first + row).updated_sequence_number);
    }
}

static floe_parquet_value get_typed(void *context, size_t row) {
    encoder *e = context;
    size_t index = e->column - FLOE_LISTING_COLUMNS;
    const floe_parquet_field *field = &e->writer->typed->fields[index];
    floe_view json = cells_of(e, row)[1 + index];
    floe_parquet_value value;
    if (field->list && !e->in_list) {
        bool is_list = floe_typed_open_list(json, &e->elements);
        e->misfit |= !is_list && json.len && !floe_view_equal(json, floe_view_of("null"));
        if (!is_list || !e->elements.len)
            return (floe_parquet_value){true,
                                        .kind = is_list ? FLOE_PARQUET_EMPTY_LIST : FLOE_PARQUET_NO_LIST};
    }
    if (!json.len) return (floe_parquet_value){.null = true};
    if (field->list) e->in_list = floe_typed_next_element(&e->elements, &json);
    if (!floe_typed_read(field->type, json, &e->unescaped, &value)) value.null = e->misfit = true;
    value.has_next = e->in_list;
    return value;
}

static floe_status split_labels(encoder *e, const encoded_group *g, floe_error *err) {
    const floe_listing_writer *w = e->writer;
    size_t rows = g->end - g->first, bytes = 0;
    for (size_t row = g->first; row < g->end; row++) bytes += w->rows[row].attributes.length;
    floe_buf_clear(&e->rest);
    if (!floe_array_reserve(e->cells, e->cells_cap, rows * (1 + w->typed->count)) ||
        !floe_buf_reserve(&e->rest, bytes) || (!g->first && !floe_buf_reserve(&e->unescaped, w->live_text)))
        return floe_no_memory(err);
    for (size_t row = 0; row < rows; row++) {
        floe_view *cells = cells_of(e, row);
        size_t start = e->rest.len;
        FLOE_TRY(floe_labels_split(w->typed, text_of(w, w->rows[g->first + row].attributes), &e->rest,
                                   cells + 1, err));
        *cells = floe_view_from(floe_buf_view(&e->rest), start);
    }
    return FLOE_OK;
}

static floe_status divide(encoder *e, floe_error *err) {
    const floe_listing_writer *w = e->writer;
    for (size_t row = 0, cap = 0; row < w->count;) {
        size_t first = row;
        for (uint64_t text = 0; row < w->count && row - first < w->limits.group_rows && text < GROUP_TEXT;
             row++)
            text += w->rows[row].path.length + w->rows[row].attributes.length;
        if (!floe_array_reserve(e->groups, cap, e->group_count + 1)) return floe_no_memory(err);
        e->groups[e->group_count++] = (encoded_group){.first = first, .end = row};
    }
    return FLOE_OK;
}

static floe_status flush(encoder *e, floe_buf *bytes, floe_error *err) {
    FLOE_TRY(floe_buf_status(bytes, err));
    if (bytes->len) FLOE_TRY(floe_upload_write(e->upload, floe_buf_view(bytes), err));
    floe_buf_clear(bytes);
    return FLOE_OK;
}

static bool has_column(const encoder *e, size_t column) {
    return column < floe_listing_schema.count || column >= FLOE_LISTING_COLUMNS || e->writer->lineage_count;
}

static floe_status write_chunk(encoder *e, const encoded_group *g, floe_error *err) {
    encoded_chunk *chunk = &g->chunks[e->column];
    floe_parquet_column *column = &chunk->column;
    bool typed = e->column >= FLOE_LISTING_COLUMNS;
    size_t rows = g->end - g->first;
    column->field =
        typed ? e->writer->typed->fields[e->column - FLOE_LISTING_COLUMNS] : floe_listing_fields[e->column];
    /* Views and gc read the references of every row, and get them in one request with the footer. */
    chunk->part = typed ? LIGHT : FLOE_WITH_REFERENCE >> e->column & 1 ? REFERENCES : BUILT_IN;
    floe_buf *bytes = &e->parts[chunk->part];
    size_t start = bytes->len;
    FLOE_TRY(floe_parquet_column_write(&e->scratch, column, rows, typed ? get_typed : get_cell, e, bytes,
                                       chunk->part == BUILT_IN ? floe_upload_length(e->upload) : 0, NULL,
                                       err));
    if (e->misfit)
        return floe_fail(err, FLOE_INVALID, "a value does not fit the column %s",
                         floe_quote(column->field.name));
    floe_view stored = floe_view_from(floe_buf_view(bytes), start);
    chunk->checksum = floe_hash(stored);
    if (!floe_chunk_is_heavy(&column->field, column->plain_length, rows)) return FLOE_OK;
    chunk->part = HEAVY;
    column->offset = e->parts[HEAVY].len;
    floe_buf_view_append(&e->parts[HEAVY], stored);
    bytes->len = start;
    return FLOE_OK;
}

static floe_status write_chunks(encoder *e, floe_error *err) {
    for (encoded_group *g = e->groups; g && g < e->groups + e->group_count; g++) {
        e->first = g->first;
        if (!(g->chunks = calloc(e->column_count + 1, sizeof *g->chunks))) return floe_no_memory(err);
        if (e->column_count > FLOE_LISTING_COLUMNS) FLOE_TRY(split_labels(e, g, err));
        for (e->column = 0; e->column < e->column_count; e->column++)
            if (has_column(e, e->column)) FLOE_TRY(write_chunk(e, g, err));
        FLOE_TRY(flush(e, &e->parts[BUILT_IN], err));
    }
    for (part p = HEAVY; p < PARTS; p++) {
        e->starts[p] = floe_upload_length(e->upload);
        FLOE_TRY(flush(e, &e->parts[p], err));
    }
    return FLOE_OK;
}

/* The schema has the typed columns before those of lineage. */
static size_t column_in_schema(const encoder *e, size_t place) {
    size_t typed = e->column_count - FLOE_LISTING_COLUMNS;
    return place < FLOE_COLUMN_ROW_ID           ? place
           : place < FLOE_COLUMN_ROW_ID + typed ? place - FLOE_COLUMN_ROW_ID + FLOE_LISTING_COLUMNS
                                                : place - typed;
}

static void add_key(floe_parquet_footer *footer, const char *key, floe_view value) {
    footer->keys[footer->key_count++] = (floe_parquet_key){floe_view_of(key), value};
}

/* `columns` and `totals` have room for all columns. */
static floe_status write_footer(encoder *e, const floe_listing_origin *origin, floe_parquet_column *columns,
                                floe_parquet_column *totals, floe_error *err) {
    size_t count =
        e->column_count - (e->writer->lineage_count ? 0 : FLOE_LISTING_COLUMNS - FLOE_COLUMN_ROW_ID);
    const char *text_bytes = floe_decimal((int64_t)e->writer->live_text);
    floe_parquet_groups groups = {0};
    floe_buf checksums = {0}, origin_text = {0}, *bytes = &e->parts[BUILT_IN];
    for (const encoded_group *g = e->groups; g && g < e->groups + e->group_count; g++) {
        for (size_t i = 0; i < count; i++) {
            const encoded_chunk *chunk = &g->chunks[column_in_schema(e, i)];
            columns[i] = chunk->column;
            columns[i].offset += e->starts[chunk->part];
            floe_parquet_column_add(&totals[chunk - g->chunks], &chunk->column);
            floe_buf_printf(&checksums, "%016" PRIx64, chunk->checksum);
        }
        floe_parquet_groups_add(&groups, columns, count, g->end - g->first);
    }
    floe_buf_printf(&origin_text, "%016" PRIx64 " %016" PRIx64 " %016" PRIx64 " %s", origin->after,
                    (uint64_t)origin->written_us, origin->part,
                    origin->branch ? origin->branch : FLOE_MAIN_BRANCH);
    floe_parquet_footer footer = {.columns = columns,
                                  .column_count = count,
                                  .created_by = floe_view_of(FLOE_PACK_CREATOR FLOE_VERSION)};
    add_key(&footer, FLOE_LISTING_VERSION_KEY, floe_view_of(FLOE_LISTING_VERSION));
    add_key(&footer, FLOE_LISTING_ORIGIN_KEY, floe_buf_view(&origin_text));
    add_key(&footer, FLOE_LISTING_CHECKSUMS_KEY, floe_buf_view(&checksums));
    if (e->cells) add_key(&footer, FLOE_LISTING_TEXT_KEY, floe_view_of(text_bytes));
    add_key(&footer, FLOE_PACK_SEAL_KEY, floe_view_of(FLOE_PACK_BLANK_SEAL));
    floe_parquet_footer_write(bytes, &footer, &groups);
    floe_buf_clear(&e->writer->metrics);
    floe_listing_metrics(&e->writer->metrics, totals, e->writer->typed);
    bytes->failed |= checksums.failed || origin_text.failed || e->writer->metrics.failed;
    floe_buf_release(&groups.bytes);
    floe_buf_release(&checksums);
    floe_buf_release(&origin_text);
    if (!bytes->failed) floe_pack_seal(bytes, floe_upload_length(e->upload));
    return flush(e, bytes, err);
}

floe_status floe_listing_writer_finish(floe_listing_writer *writer, const floe_listing_origin *origin,
                                       floe_upload *upload, floe_new_file *out, floe_error *err) {
    if (!writer->count) return floe_fail(err, FLOE_INVALID, "a listing needs at least one row");
    encoder e = {writer, upload, .column_count = FLOE_LISTING_COLUMNS + floe_typed_count(writer->typed),
                 .checksum = FLOE_CHECKSUM_PREFIX};
    floe_parquet_column *columns = calloc(2 * e.column_count, sizeof *columns);
    floe_upload_mark_suffix(upload);
    floe_buf_text(&e.parts[BUILT_IN], FLOE_PARQUET_MAGIC);
    floe_status s = columns ? divide(&e, err) : floe_no_memory(err);
    if (!s) s = write_chunks(&e, err);
    if (!s) s = write_footer(&e, origin, columns, columns + e.column_count, err);
    if (!s)
        *out =
            (floe_new_file){NULL, writer->count, floe_upload_length(upload), floe_buf_view(&writer->metrics)};
    floe_parquet_scratch_release(&e.scratch);
    for (part p = 0; p < PARTS; p++) floe_buf_release(&e.parts[p]);
    for (size_t i = 0; i < e.group_count; i++) free(e.groups[i].chunks);
    floe_buf_release(&e.rest);
    floe_buf_release(&e.unescaped);
    free(e.cells);
    free(columns);
    free(e.groups);
    return s;
}
