/* Holds the rows of a new listing, and encodes them. */
#include "pack/listing_writer.h"

#include "pack/listing_layout.h"
#include "pack/pack.h"
#include "util/hash.h"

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
    free(writer);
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

typedef struct {
    size_t first, end;
    floe_parquet_column columns[FLOE_LISTING_COLUMNS];
    uint64_t checksums[FLOE_LISTING_COLUMNS];
} encoded_group;

typedef struct {
    floe_listing_writer *writer;
    floe_upload *upload;
    encoded_group *groups;
    size_t group_count, column_count;
    floe_parquet_scratch scratch;
    floe_buf bytes; /* that have yet to go to the upload */
    /* The chunk that is being written. */
    size_t first;
    floe_listing_column column;
    uint8_t checksum[PREFIX_BYTES + FLOE_PACK_HEX_DIGITS];
} encoder;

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
    case FLOE_COLUMN_ATTRIBUTES: return null_if_empty(text_of(e->writer, held->attributes));
    case FLOE_COLUMN_PACK: return number((int64_t)held->pack);
    case FLOE_COLUMN_ITEM: return number((int32_t)held->item);
    case FLOE_COLUMN_ROW_ID: return null_if_negative(lineage_of(e->writer, e->first + row).row_id);
    default: return null_if_negative(lineage_of(e->writer, e->first + row).updated_sequence_number);
    }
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

static floe_status flush(encoder *e, floe_error *err) {
    FLOE_TRY(floe_buf_status(&e->bytes, err));
    FLOE_TRY(floe_upload_write(e->upload, floe_buf_view(&e->bytes), err));
    floe_buf_clear(&e->bytes);
    return FLOE_OK;
}

/* Writes the set of `columns` for each row group in turn. */
static floe_status write_chunks(encoder *e, floe_columns columns, floe_error *err) {
    for (encoded_group *g = e->groups; g && g < e->groups + e->group_count; g++) {
        e->first = g->first;
        for (e->column = 0; e->column < e->column_count; e->column++) {
            if (!(columns >> e->column & 1)) continue;
            size_t start = e->bytes.len;
            g->columns[e->column].field = floe_listing_fields[e->column];
            FLOE_TRY(floe_parquet_column_write(&e->scratch, &g->columns[e->column], g->end - g->first,
                                               get_cell, e, &e->bytes, floe_upload_length(e->upload), NULL,
                                               err));
            g->checksums[e->column] = floe_hash(floe_view_from(floe_buf_view(&e->bytes), start));
        }
        FLOE_TRY(flush(e, err));
    }
    return FLOE_OK;
}

static void add_key(floe_parquet_footer *footer, const char *key, floe_view value) {
    footer->keys[footer->key_count++] = (floe_parquet_key){floe_view_of(key), value};
}

static floe_status write_footer(encoder *e, const floe_listing_origin *origin, floe_error *err) {
    floe_parquet_column totals[FLOE_LISTING_COLUMNS] = {0};
    floe_parquet_groups groups = {0};
    floe_buf checksums = {0}, origin_text = {0};
    for (const encoded_group *g = e->groups; g && g < e->groups + e->group_count; g++) {
        floe_parquet_groups_add(&groups, g->columns, e->column_count, g->end - g->first);
        for (size_t i = 0; i < e->column_count; i++) {
            floe_parquet_column_add(&totals[i], &g->columns[i]);
            floe_buf_printf(&checksums, "%016" PRIx64, g->checksums[i]);
        }
    }
    floe_buf_printf(&origin_text, "%016" PRIx64 " %016" PRIx64 " %016" PRIx64 " %s", origin->after,
                    (uint64_t)origin->written_us, origin->part,
                    origin->branch ? origin->branch : FLOE_MAIN_BRANCH);
    floe_parquet_footer footer = {.columns = totals,
                                  .column_count = e->column_count,
                                  .created_by = floe_view_of(FLOE_PACK_CREATOR FLOE_VERSION)};
    add_key(&footer, FLOE_LISTING_VERSION_KEY, floe_view_of(FLOE_LISTING_VERSION));
    add_key(&footer, FLOE_LISTING_ORIGIN_KEY, floe_buf_view(&origin_text));
    add_key(&footer, FLOE_LISTING_CHECKSUMS_KEY, floe_buf_view(&checksums));
    add_key(&footer, FLOE_PACK_SEAL_KEY, floe_view_of(FLOE_PACK_BLANK_SEAL));
    floe_parquet_footer_write(&e->bytes, &footer, &groups);
    floe_buf_clear(&e->writer->metrics);
    floe_listing_metrics(&e->writer->metrics, totals);
    e->bytes.failed |= checksums.failed || origin_text.failed || e->writer->metrics.failed;
    floe_buf_release(&groups.bytes);
    floe_buf_release(&checksums);
    floe_buf_release(&origin_text);
    if (!e->bytes.failed) floe_pack_seal(&e->bytes, floe_upload_length(e->upload));
    return flush(e, err);
}

floe_status floe_listing_writer_finish(floe_listing_writer *writer, const floe_listing_origin *origin,
                                       floe_upload *upload, floe_new_file *out, floe_error *err) {
    if (!writer->count) return floe_fail(err, FLOE_INVALID, "a listing needs at least one row");
    encoder e = {writer, upload,
                 .column_count = writer->lineage_count ? FLOE_LISTING_COLUMNS : floe_listing_schema.count,
                 .checksum = FLOE_CHECKSUM_PREFIX};
    floe_upload_mark_suffix(upload);
    floe_buf_text(&e.bytes, FLOE_PARQUET_MAGIC);
    floe_status s = divide(&e, err);
    if (!s) s = write_chunks(&e, FLOE_WITH_ALL & ~FLOE_WITH_REFERENCE, err);
    /* Views and gc read these of every row, and get them in one request with the footer. */
    if (!s) s = write_chunks(&e, FLOE_WITH_REFERENCE, err);
    if (!s) s = write_footer(&e, origin, err);
    if (!s)
        *out =
            (floe_new_file){NULL, writer->count, floe_upload_length(upload), floe_buf_view(&writer->metrics)};
    floe_parquet_scratch_release(&e.scratch);
    floe_buf_release(&e.bytes);
    free(e.groups);
    return s;
}
