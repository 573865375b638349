/* Names a listing, and fetches and decodes its footer. */
#include "pack/format1_layout.h"
#include "pack/listing_layout.h"
#include "util/text.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME_START "data/"
#define NAME_END ".parquet"

enum {
    WHOLE_UP_TO = 256 << 10,
    /* The least guess at a suffix has the footer and the references of the largest usual listing. These are
       for a pack of format 1, whose suffix has all of its rows. */
    GUESS_ROW_BYTES = 32,
    GUESS_SHARE = 64,
    /* The most that lengths, levels and page headers add to the text of a row. */
    ROW_FRAMING = 96,
    LIST_GROWTH = 5 /* a long of one digit has more bytes than its JSON */
};

const char *floe_listing_name(uint64_t id, char out[FLOE_LISTING_NAME_SIZE]) {
    snprintf(out, FLOE_LISTING_NAME_SIZE, NAME_START "%016" PRIx64 NAME_END, id);
    return out;
}

bool floe_listing_id(const char *name, uint64_t *id) {
    floe_view text = floe_view_of(name), start = floe_view_of(NAME_START);
    return text.len == FLOE_LISTING_NAME_SIZE - 1 && floe_view_starts(text, start) &&
           !strcmp(name + start.len + FLOE_PACK_HEX_DIGITS, NAME_END) &&
           floe_parse_hex((floe_view){text.data + start.len, FLOE_PACK_HEX_DIGITS}, id);
}

static void add_metrics(floe_buf *metrics, const floe_parquet_column *total) {
    floe_metrics_add_column(metrics,
                            (floe_column_metrics){(uint64_t)total->field.id, total->length, total->nulls,
                                                  total->lower.bytes, total->upper.bytes});
}

void floe_listing_metrics(floe_buf *metrics, const floe_parquet_column *totals,
                          const floe_typed_columns *typed) {
    for (size_t i = 0; i < floe_listing_schema.count; i++) add_metrics(metrics, &totals[i]);
    for (size_t i = 0; i < floe_typed_count(typed); i++)
        if (!typed->fields[i].list) add_metrics(metrics, &totals[FLOE_LISTING_COLUMNS + i]);
    /* A listing is too short to be worth several of an engine's tasks. */
    floe_metrics_add_split(metrics, FLOE_PARQUET_MAGIC_BYTES);
}

/* ---- Decoding ---- */

typedef struct {
    floe_cursor in; /* the sealed bytes */
    floe_parquet_footer parquet;
    /* NULL for lineage that the listing lacks. */
    const floe_parquet_column *columns[FLOE_LISTING_COLUMNS + FLOE_MAX_COLUMNS];
    floe_parquet_column *totals;
    floe_view checksums; /* of the row groups that are yet to be read */
    floe_listing_footer *out;
} decoder;

#define fail(d, err, cause) floe_cursor_fail(&(d)->in, err, cause ", in the footer")

static bool read_hex(floe_view text, size_t at, uint64_t *out) {
    return floe_parse_hex((floe_view){text.data + at, FLOE_PACK_HEX_DIGITS}, out);
}

static floe_status find_columns(decoder *d, floe_error *err) {
    for (size_t i = 0; i < FLOE_LISTING_COLUMNS; i++) {
        const floe_parquet_field *field = &floe_listing_fields[i];
        const floe_parquet_column *column = d->columns[i] =
            floe_parquet_footer_column(&d->parquet, field->id);
        if (column ? column->field.optional != field->optional || column->field.list ||
                         floe_parquet_width(column->field.type) != floe_parquet_width(field->type)
                   : i < floe_listing_schema.count)
            return floe_cursor_fail(&d->in, err, "column %s is missing or of the wrong kind, in the footer",
                                    field->name);
    }
    return FLOE_OK;
}

static floe_status find_typed_columns(decoder *d, floe_error *err) {
    floe_listing_footer *footer = d->out;
    floe_view text_bytes = floe_parquet_footer_value(&d->parquet, FLOE_LISTING_TEXT_KEY);
    for (const floe_parquet_column *c = d->parquet.columns; c < d->parquet.columns + d->parquet.column_count;
         c++) {
        if (c->field.id <= FLOE_LAST_FIELD_ID || c->field.id >= floe_listing_fields[FLOE_COLUMN_UPDATED].id)
            continue;
        if (!c->field.optional || !floe_typed_name(&c->field) || !c->name.len ||
            c->name.len > FLOE_MAX_COLUMN_NAME || floe_utf8_valid_prefix(c->name) != c->name.len ||
            memchr(c->name.data, 0, c->name.len) || floe_typed_find(footer->typed, c->name) ||
            floe_typed_count(footer->typed) == FLOE_MAX_COLUMNS ||
            !floe_parse_decimal(text_bytes, &footer->text_bytes))
            return fail(d, err, "a typed column is bad");
        d->columns[floe_listing_column_count(footer)] = c;
        FLOE_TRY(floe_typed_add(&footer->typed, c->name, c->field, err));
    }
    return (d->totals = calloc(floe_listing_column_count(footer), sizeof *d->totals)) ? FLOE_OK
                                                                                      : floe_no_memory(err);
}

static floe_status read_chunk(decoder *d, size_t which, floe_listing_chunk *out, floe_error *err) {
    const floe_parquet_column *column = d->columns[which];
    floe_parquet_column *total = &d->totals[which];
    floe_buf *bounds = &d->out->bounds;
    uint64_t most =
        (FLOE_LISTING_MAX_TEXT + d->parquet.rows * ROW_FRAMING) * (column->field.list ? LIST_GROWTH : 1);
    if (!column->zstd || !column->length || column->offset < FLOE_PARQUET_MAGIC_BYTES ||
        !floe_fits(column->offset, column->length, d->in.base))
        return fail(d, err, "a column is out of place");
    if (!floe_fits(total->plain_length, column->plain_length, most) ||
        !floe_fits(total->length, column->length, floe_min(2 * most, d->in.base)) ||
        !floe_fits(total->nulls, column->nulls, column->field.list ? most : d->parquet.rows))
        return fail(d, err, "a column is too long");
    *out = (floe_listing_chunk){column->offset,
                                0,
                                (uint32_t)column->length,
                                (uint32_t)column->plain_length,
                                (uint32_t)column->nulls,
                                (uint32_t)bounds->len,
                                (uint32_t)column->lower.bytes.len,
                                (uint32_t)column->upper.bytes.len};
    floe_buf_view_append(bounds, column->lower.bytes);
    floe_buf_view_append(bounds, column->upper.bytes);
    FLOE_TRY(floe_buf_status(bounds, err));
    floe_parquet_column_add(total, column);
    return read_hex(d->checksums, (size_t)(column - d->parquet.columns) * FLOE_PACK_HEX_DIGITS,
                    &out->checksum)
               ? FLOE_OK
               : fail(d, err, "a column's checksum is not hexadecimal");
}

static floe_status allocate_groups(decoder *d, floe_error *err) {
    if (!(d->out->groups = calloc(d->parquet.group_count, sizeof *d->out->groups)))
        return floe_no_memory(err);
    d->out->group_count = d->parquet.group_count;
    size_t typed = floe_typed_count(d->out->typed);
    if (typed && !(d->out->typed_chunks = calloc(d->out->group_count * typed, sizeof *d->out->typed_chunks)))
        return floe_no_memory(err);
    for (size_t g = 0; typed && g < d->out->group_count; g++)
        d->out->groups[g].typed = d->out->typed_chunks + g * typed;
    return FLOE_OK;
}

static floe_status read_groups(decoder *d, floe_error *err) {
    size_t digits = d->parquet.column_count * FLOE_PACK_HEX_DIGITS;
    d->checksums = floe_parquet_footer_value(&d->parquet, FLOE_LISTING_CHECKSUMS_KEY);
    FLOE_TRY(find_columns(d, err));
    FLOE_TRY(find_typed_columns(d, err));
    if (d->checksums.len != d->parquet.group_count * digits)
        return fail(d, err, "the number of checksums is wrong");
    FLOE_TRY(allocate_groups(d, err));
    for (size_t g = 0; g < d->out->group_count; g++) {
        floe_listing_group_place *group = &d->out->groups[g];
        uint64_t rows;
        FLOE_TRY(floe_parquet_footer_next_group(&d->parquet, &rows, err));
        if (!rows) return fail(d, err, "a row group is empty");
        group->first = g ? group[-1].end : 0;
        group->end = group->first + (uint32_t)rows;
        for (size_t i = 0; i < floe_listing_column_count(d->out); i++)
            if (d->columns[i]) FLOE_TRY(read_chunk(d, i, floe_listing_chunk_at(d->out, g, i), err));
        d->checksums = floe_view_from(d->checksums, digits);
    }
    return FLOE_OK;
}

/* Appends the branch to the footer's text. */
static floe_status read_origin(decoder *d, floe_error *err) {
    floe_view text = floe_parquet_footer_value(&d->parquet, FLOE_LISTING_ORIGIN_KEY);
    uint64_t numbers[FLOE_ORIGIN_NUMBERS];
    for (size_t i = 0; i < FLOE_ORIGIN_NUMBERS; i++, text = floe_view_from(text, FLOE_ORIGIN_NUMBER_BYTES))
        if (text.len < FLOE_ORIGIN_NUMBER_BYTES || !read_hex(text, 0, &numbers[i]))
            return fail(d, err, "the origin is bad");
    if (memchr(text.data, 0, text.len)) return fail(d, err, "the origin is bad");
    d->out->origin = (floe_listing_origin){NULL, numbers[0], (int64_t)numbers[1], numbers[2]};
    floe_buf_view_append(&d->out->text, text);
    return FLOE_OK;
}

static floe_status check_version(decoder *d, floe_error *err) {
    floe_view listing = floe_parquet_footer_value(&d->parquet, FLOE_LISTING_VERSION_KEY);
    floe_view pack = floe_parquet_footer_value(&d->parquet, FLOE_PACK_VERSION_KEY);
    d->out->format_1 = floe_view_equal(pack, floe_view_of("1"));
    if (d->out->format_1 || floe_view_equal(listing, floe_view_of(FLOE_LISTING_VERSION))) return FLOE_OK;
    if (!listing.len)
        return floe_fail(err, FLOE_UNSUPPORTED, "%s is not a listing", floe_quote(d->in.object));
    return floe_fail(err, FLOE_UNSUPPORTED, "%s is a listing of version %s, which needs a newer floeberg",
                     floe_quote(d->in.object), floe_quote_view(listing));
}

/* The text is the name, the branch and the metrics, with a NUL after each of the first two. */
static void point_at_text(floe_listing_footer *footer) {
    footer->file.name = (const char *)footer->text.data;
    footer->origin.branch = footer->file.name + FLOE_LISTING_NAME_SIZE;
    footer->file.metrics = floe_view_from(floe_buf_view(&footer->text),
                                          FLOE_LISTING_NAME_SIZE + strlen(footer->origin.branch) + 1);
}

static floe_status decode(decoder *d, floe_error *err) {
    floe_listing_footer *footer = d->out;
    char name[FLOE_LISTING_NAME_SIZE];
    FLOE_TRY(floe_parquet_footer_read(d->in, &d->parquet, err));
    FLOE_TRY(check_version(d, err));
    uint64_t rows = footer->file.rows = d->parquet.rows, groups = d->parquet.group_count;
    if (!rows || rows > FLOE_LISTING_MAX_ROWS || !groups || groups > (footer->format_1 ? 1 : rows))
        return fail(d, err, "the count of rows or of row groups is impossible");
    floe_buf_append(&footer->text, floe_listing_name(footer->id, name), sizeof name);
    if (footer->format_1) {
        FLOE_TRY(allocate_groups(d, err));
        footer->groups[0].end = (uint32_t)rows;
    } else {
        FLOE_TRY(read_groups(d, err));
        FLOE_TRY(read_origin(d, err));
    }
    floe_buf_byte(&footer->text, 0);
    if (!footer->format_1) floe_listing_metrics(&footer->text, d->totals, footer->typed);
    FLOE_TRY(floe_buf_status(&footer->text, err));
    point_at_text(footer);
    return FLOE_OK;
}

typedef struct {
    uint64_t id;
    floe_listing_footer **out;
} request;

static floe_status keep_tail(floe_listing_footer *footer, floe_view bytes, uint64_t start, floe_error *err) {
    if (!(footer->tail = malloc(bytes.len + 1))) return floe_no_memory(err);
    memcpy(footer->tail, bytes.data, bytes.len);
    footer->tail_start = start;
    footer->tail_length = bytes.len;
    return FLOE_OK;
}

/* Of the bytes that came with the footer, the part from the first column that is there for all row groups. */
static floe_status keep_whole_columns(floe_listing_footer *footer, floe_view before, floe_error *err) {
    uint64_t start = footer->suffix_start - before.len, first = start ? footer->suffix_start : 0;
    for (size_t i = 0; footer->group_count && i < floe_listing_column_count(footer); i++) {
        const floe_listing_chunk *chunk = floe_listing_chunk_at(footer, 0, i);
        if (chunk->length && chunk->offset >= start) first = floe_min(first, chunk->offset);
    }
    return keep_tail(footer, floe_view_from(before, (size_t)(first - start)), first, err);
}

static floe_status decode_sealed(void *context, floe_sealed *sealed, floe_error *err) {
    const request *r = context;
    uint64_t start = sealed->suffix.base;
    decoder d = {.in = sealed->suffix, .out = calloc(1, sizeof *d.out)};
    if (!d.out) return floe_no_memory(err);
    d.out->id = r->id;
    d.out->holders = 1;
    d.out->suffix_start = start;
    d.out->file.file_size = start + d.in.in.len;
    floe_status s = decode(&d, err);
    floe_parquet_footer_release(&d.parquet);
    free(d.totals);
    sealed->keep_before = !d.out->format_1;
    if (!s)
        s = d.out->format_1 ? keep_tail(d.out, d.in.in, start, err)
                            : keep_whole_columns(d.out, sealed->before, err);
    if (s)
        floe_listing_footer_free(d.out);
    else
        *r->out = d.out;
    return s;
}

/* ---- Fetching ---- */

floe_status floe_listing_footer_read(floe_source *source, uint64_t id, floe_listing_footer **out,
                                     floe_error *err) {
    *out = NULL;
    return floe_sealed_read(source, decode_sealed, &(request){id, out}, err);
}

floe_status floe_listing_footer_load(floe_backend *backend, uint64_t id, uint64_t rows, uint64_t bytes,
                                     floe_listing_footer **out, floe_error *err) {
    char name[FLOE_LISTING_NAME_SIZE];
    uint64_t by_rows = floe_min(rows, FLOE_LISTING_MAX_ROWS) * GUESS_ROW_BYTES;
    /* A pack of format 1 has few rows for its bytes, and those bytes are not wanted. */
    bool whole = bytes <= floe_min(WHOLE_UP_TO, 4 * by_rows);
    size_t guess = (size_t)(whole ? bytes : floe_min(by_rows, bytes / GUESS_SHARE));
    *out = NULL;
    FLOE_TRY(floe_sealed_load(backend, floe_listing_name(id, name), 0, guess, decode_sealed,
                              &(request){id, out}, err));
    floe_status s = floe_listing_footer_check(*out, rows, bytes, err);
    if (!s) return FLOE_OK;
    floe_listing_footer_free(*out);
    *out = NULL;
    return s;
}

/* ---- The decoded footer ---- */

floe_status floe_listing_footer_check(const floe_listing_footer *footer, uint64_t rows, uint64_t bytes,
                                      floe_error *err) {
    if ((!rows || rows == footer->file.rows) && (!bytes || bytes == footer->file.file_size)) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "%s is not the %s that its manifest describes", footer->file.name,
                     footer->format_1 ? "pack" : "listing");
}

floe_listing_footer *floe_listing_footer_retain(const floe_listing_footer *footer) {
    floe_listing_footer *shared = (floe_listing_footer *)footer;
    shared->holders++;
    return shared;
}

void floe_listing_footer_free(floe_listing_footer *footer) {
    if (!footer || --footer->holders) return;
    free(footer->groups);
    free(footer->typed_chunks);
    floe_typed_release(footer->typed);
    floe_buf_release(&footer->bounds);
    free(footer->tail);
    floe_buf_release(&footer->text);
    free(footer);
}

floe_listing_footer *floe_listing_footer_bare(const floe_listing_footer *footer) {
    size_t length = footer->group_count * sizeof *footer->groups;
    floe_listing_footer *copy = malloc(sizeof *copy);
    floe_listing_group_place *groups = malloc(length);
    floe_buf text = {0};
    if (!copy || !groups || floe_buf_set(&text, floe_buf_view(&footer->text), NULL)) {
        free(copy);
        free(groups);
        floe_buf_release(&text);
        return NULL;
    }
    memcpy(groups, footer->groups, length);
    *copy = (floe_listing_footer){footer->id,          footer->file,         footer->format_1,
                                  footer->origin,      footer->suffix_start, groups,
                                  footer->group_count, .holders = 1,         .text = text};
    point_at_text(copy);
    return copy;
}

size_t floe_listing_footer_footprint(const floe_listing_footer *footer) {
    return sizeof *footer + footer->group_count * sizeof *footer->groups + footer->tail_length +
           footer->text.cap + footer->bounds.cap +
           floe_typed_count(footer->typed) *
               (footer->group_count * sizeof(floe_listing_chunk) + FLOE_MAX_COLUMN_NAME);
}

bool floe_listing_bounds(const floe_listing_footer *footer, size_t group, int32_t field_id,
                         floe_bounds *out) {
    for (size_t i = 0; i < floe_listing_column_count(footer); i++) {
        const floe_listing_chunk *chunk = floe_listing_chunk_at(footer, group, i);
        const floe_parquet_field *field = floe_listing_field(footer, i);
        if (field->id != field_id || field->list || !chunk->length) continue;
        const uint8_t *lower = floe_buf_view(&footer->bounds).data + chunk->bounds_at;
        *out = (floe_bounds){
            chunk->nulls, {lower, chunk->lower_length}, {lower + chunk->lower_length, chunk->upper_length}};
        return true;
    }
    return false;
}

size_t floe_listing_group_of(const floe_listing_footer *footer, uint32_t row) {
    size_t low = 0;
    assert(row < footer->file.rows);
    for (size_t high = footer->group_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(footer->groups[middle].first <= row ? &low : &high) = middle;
    }
    return low;
}
