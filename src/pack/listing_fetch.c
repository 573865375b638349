/* Fetches and checks the chunks of some of a listing's row groups. */
#include "io/reread.h"
#include "pack/listing_layout.h"
#include "util/hash.h"

#include <stdlib.h>

typedef struct {
    const floe_listing_footer *footer;
    const size_t *indexes;
    size_t count;
    floe_projection wanted;
    size_t columns;    /* of the listing */
    floe_view *chunks; /* by group and column. Empty where none is wanted */
    floe_range *ranges;
    size_t range_count;
    uint8_t *bytes;
} fetching;

static const floe_listing_chunk *stored_chunk(const fetching *f, size_t place) {
    size_t group = f->indexes[place / f->columns], column = place % f->columns;
    return floe_projection_needs(f->wanted, f->footer, group, column)
               ? floe_listing_chunk_at(f->footer, group, column)
               : NULL;
}

/* Empty unless the range came with the footer. */
static floe_view in_tail(const floe_listing_footer *footer, uint64_t offset, size_t length) {
    if (offset < footer->tail_start || !floe_fits(offset - footer->tail_start, length, footer->tail_length))
        return floe_view_of("");
    return (floe_view){footer->tail + (offset - footer->tail_start), length};
}

/* Takes the intact chunks that came with the footer, and returns the length of the others. */
static size_t take_from_tail(fetching *f) {
    size_t missing = 0;
    for (size_t i = 0; i < f->count * f->columns; i++) {
        const floe_listing_chunk *chunk = stored_chunk(f, i);
        if (!chunk) continue;
        floe_view held = in_tail(f->footer, chunk->offset, chunk->length);
        if (held.len && floe_hash(held) == chunk->checksum)
            f->chunks[i] = held;
        else
            missing += chunk->length;
    }
    return missing;
}

static bool lacks_magic(const fetching *f) {
    return f->wanted.columns & FLOE_WITH_MAGIC && !f->indexes[0] &&
           !floe_view_equal(in_tail(f->footer, 0, FLOE_PARQUET_MAGIC_BYTES),
                            floe_view_of(FLOE_PARQUET_MAGIC));
}

static floe_status fetch(fetching *f, floe_source *source, floe_error *err) {
    const char *object = floe_source_name(source);
    size_t places = f->count * f->columns;
    char magic[FLOE_PARQUET_MAGIC_BYTES] = {'P', 'A', 'R', '1'};
    uint8_t *next = f->bytes = malloc(take_from_tail(f) + 1);
    if (!next) return floe_no_memory(err);
    for (size_t i = 0; i < places; i++) {
        const floe_listing_chunk *chunk = stored_chunk(f, i);
        if (!chunk || f->chunks[i].len) continue;
        f->ranges[f->range_count++] = (floe_range){chunk->offset, chunk->length, next};
        next += chunk->length;
    }
    if (lacks_magic(f)) f->ranges[f->range_count++] = (floe_range){0, sizeof magic, magic};
    if (f->range_count) FLOE_TRY(floe_source_read_ranges(source, f->ranges, f->range_count, NULL, err));
    if (memcmp(magic, FLOE_PARQUET_MAGIC, sizeof magic) != 0)
        return floe_damaged(err, object, 0, "the Parquet header is missing");
    next = f->bytes;
    for (size_t i = 0; i < places; i++) {
        const floe_listing_chunk *chunk = stored_chunk(f, i);
        if (!chunk || f->chunks[i].len) continue;
        f->chunks[i] = (floe_view){next, chunk->length};
        next += chunk->length;
        if (floe_hash(f->chunks[i]) != chunk->checksum)
            return floe_damaged(err, object, chunk->offset,
                                "the checksum does not match column %s, which starts",
                                floe_listing_field(f->footer, i % f->columns)->name);
    }
    return FLOE_OK;
}

static floe_status read_format1(floe_source *source, const floe_listing_footer *footer,
                                floe_listing_group **out, floe_error *err) {
    const char *object = floe_source_name(source);
    uint64_t start = footer->suffix_start;
    size_t length = (size_t)(footer->file.file_size - start);
    floe_view held = in_tail(footer, start, length);
    if (held.len) return floe_listing_group_of_format1(footer, floe_cursor_at(held, object, start), out, err);
    floe_buf suffix = {0};
    if (!floe_buf_extend(&suffix, length)) return floe_no_memory(err);
    floe_status s = floe_source_read(source, start, length, suffix.data, err);
    if (!s) s = floe_pack_seal_check(&suffix, object, start, err);
    if (!s)
        s = floe_listing_group_of_format1(footer, floe_cursor_at(floe_buf_view(&suffix), object, start), out,
                                          err);
    floe_buf_release(&suffix);
    return s;
}

static floe_status read_groups(floe_source *source, const floe_listing_footer *footer, const size_t *indexes,
                               size_t count, floe_projection wanted, floe_listing_group **out,
                               floe_error *err) {
    for (size_t i = 0; i < count; i++) out[i] = NULL;
    if (!count) return FLOE_OK;
    if (footer->format_1) return read_format1(source, footer, out, err);
    size_t columns = floe_listing_column_count(footer);
    fetching f = {footer,
                  indexes,
                  count,
                  wanted,
                  columns,
                  .chunks = calloc(count * columns, sizeof *f.chunks),
                  .ranges = calloc(count * columns + 1, sizeof *f.ranges)};
    floe_parquet_scratch scratch = {0};
    floe_status s = f.chunks && f.ranges ? fetch(&f, source, err) : floe_no_memory(err);
    for (size_t i = 0; !s && i < count; i++)
        s = floe_listing_group_decode(footer, indexes[i], wanted, f.chunks + i * columns, &scratch, &out[i],
                                      err);
    for (size_t i = 0; s && i < count; i++) {
        floe_listing_group_free(out[i]);
        out[i] = NULL;
    }
    floe_parquet_scratch_release(&scratch);
    free(f.chunks);
    free(f.ranges);
    free(f.bytes);
    return s;
}

floe_status floe_listing_groups_read(floe_source *source, const floe_listing_footer *footer,
                                     const size_t *indexes, size_t count, floe_columns columns,
                                     floe_listing_group **out, floe_error *err) {
    return read_groups(source, footer, indexes, count, (floe_projection){columns, NULL}, out, err);
}

floe_status floe_listing_groups_load(floe_backend *backend, const floe_listing_footer *footer,
                                     const size_t *indexes, size_t count, floe_columns columns,
                                     floe_listing_group **out, floe_error *err) {
    return floe_listing_groups_load_keys(backend, footer, indexes, count, columns, NULL, out, err);
}

floe_status floe_listing_groups_load_keys(floe_backend *backend, const floe_listing_footer *footer,
                                          const size_t *indexes, size_t count, floe_columns columns,
                                          const floe_keys *keys, floe_listing_group **out, floe_error *err) {
    unsigned flags = FLOE_READ_METADATA;
    floe_status s;
    for (size_t i = 0; i < count; i++) out[i] = NULL;
    do {
        floe_source *source;
        FLOE_TRY(floe_backend_open_source(backend, footer->file.name, footer->file.file_size, flags, &source,
                                          err));
        s = read_groups(source, footer, indexes, count, (floe_projection){columns, keys}, out, err);
        floe_source_close(source);
    } while (floe_should_reread(s, &flags));
    return s;
}
