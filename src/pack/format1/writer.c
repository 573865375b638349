/* Writes a pack: content as it comes, then the suffix. */
#include "io/backend.h"
#include "pack/format1/layout.h"
#include "util/hash.h"
#include "util/source.h"

#include <assert.h>
#include <stdlib.h>

enum {
    DEFAULT_TARGET_BYTES = 128 << 20,
    DEFAULT_PAGE_BYTES = 1 << 20,
    DEFAULT_MAX_ROWS = 1 << 18,
    TARGET_TEXT_BYTES = 16 << 20,
    SUFFIX_ROW_BYTES = 32, /* beside its text: more than is usual */
    /* Left free before a page's values, so that its header and they go out in one write. */
    HEADROOM = FLOE_PARQUET_MAX_PAGE_START
};

struct floe_pack1_writer {
    floe_upload *upload;
    floe_pack_options options;
    floe_pack1_table table; /* the open file's entry is the one past its count */
    size_t entries_cap, lineage_cap;
    size_t placed;
    floe_buf page;    /* empty, or HEADROOM and the values of the rows that are not placed */
    floe_buf framing; /* the start of the page being written */
    floe_buf chunks;  /* their checksums, as the footer holds them */
    /* Attributes that replace those in `table`. For each row up to the last such: where its own lie. */
    floe_buf amended;
    struct amendment {
        uint32_t start, length;
        bool made;
    } * amendments;
    size_t amendment_count, amendment_cap;
    bool finished;
    struct {
        bool open;
        bool direct;  /* goes straight to the upload, not through `page` */
        bool chunked; /* has chunk checksums, or may turn out to */
        uint64_t written;
        floe_hasher *whole, *chunk;
    } file;
    floe_pack1_footer footer; /* holds the summary's bounds */
};

static floe_pack_options settle(const floe_pack_options *options) {
    floe_pack_options o = options ? *options : (floe_pack_options){0};
    o.target_bytes = floe_min(o.target_bytes ? o.target_bytes : DEFAULT_TARGET_BYTES, FLOE_FILE_MAX);
    o.page_bytes = floe_min(o.page_bytes ? o.page_bytes : DEFAULT_PAGE_BYTES, FLOE_LARGE_FILE_ABOVE);
    o.max_rows = o.large ? 1 : floe_min(o.max_rows ? o.max_rows : DEFAULT_MAX_ROWS, FLOE_PACK_MAX_ROWS);
    return o;
}

bool floe_pack1_is_small(const floe_pack_options *options, uint64_t bytes, uint64_t rows, uint64_t text) {
    floe_pack_options o = settle(options);
    return bytes < o.target_bytes / 2 && rows <= o.max_rows / 2 && text < TARGET_TEXT_BYTES / 2;
}

floe_status floe_pack1_writer_new(floe_upload *upload, const floe_pack_options *options,
                                  floe_pack1_writer **out, floe_error *err) {
    floe_pack1_writer *w = *out = calloc(1, sizeof *w);
    if (!w) return floe_no_memory(err);
    w->upload = upload;
    w->options = settle(options);
    w->file.whole = floe_hasher_new();
    w->file.chunk = floe_hasher_new();
    floe_status s = w->file.whole && w->file.chunk
                        ? floe_upload_write(upload, floe_view_of(FLOE_PARQUET_MAGIC), err)
                        : floe_no_memory(err);
    if (!s) return FLOE_OK;
    floe_pack1_writer_free(w);
    *out = NULL;
    return s;
}

void floe_pack1_writer_free(floe_pack1_writer *writer) {
    if (!writer) return;
    floe_pack1_table_release(&writer->table);
    floe_buf_release(&writer->page);
    floe_buf_release(&writer->framing);
    floe_buf_release(&writer->chunks);
    floe_buf_release(&writer->amended);
    free(writer->amendments);
    floe_hasher_free(writer->file.whole);
    floe_hasher_free(writer->file.chunk);
    free(writer);
}

/* ---- Content ---- */

static size_t text_bytes(const floe_pack1_writer *w) {
    return w->table.paths.len + w->table.attributes.len + w->amended.len;
}

static uint64_t used_bytes(const floe_pack1_writer *w) {
    return floe_upload_length(w->upload) + (w->page.len ? w->page.len - HEADROOM : 0);
}

static bool fits(const floe_pack1_writer *w, const floe_pack1_row *row, uint64_t rows, uint64_t text,
                 uint64_t bytes) {
    return w->table.count < rows && floe_fits(used_bytes(w), row->size, bytes) &&
           floe_fits(text_bytes(w), row->path.len + row->attributes.len, text);
}

bool floe_pack1_writer_has_room(const floe_pack1_writer *writer, const floe_pack1_row *row) {
    const floe_pack_options *o = &writer->options;
    /* The suffix counts, or a full pack would be a little longer than a whole number of S3's parts. */
    uint64_t suffix =
        floe_min(text_bytes(writer) + writer->table.count * SUFFIX_ROW_BYTES, o->target_bytes / 8);
    /* But that guess must not end a pack that is still small, which every compaction would then rewrite. */
    if (floe_pack1_is_small(o, used_bytes(writer), 0, 0)) suffix = 0;
    return !writer->table.count ||
           (row->size <= FLOE_LARGE_FILE_ABOVE &&
            fits(writer, row, o->max_rows, TARGET_TEXT_BYTES, o->target_bytes - suffix));
}

static floe_status check_state(const floe_pack1_writer *w, bool open, floe_error *err) {
    if (w->finished) return floe_fail(err, FLOE_INVALID, "the pack is finished");
    if (w->file.open == open) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "the pack has %s open file", open ? "no" : "an");
}

static floe_status refuse(floe_view path, const char *reason, floe_error *err) {
    return floe_fail(err, FLOE_INVALID, "cannot pack %s: %s", floe_quote_view(path), reason);
}

#define TOO_LARGE "a file may have at most 4 TiB"

/* Refuses what a reader would. */
static floe_status check_row(const floe_pack1_writer *w, const floe_pack1_row *row, floe_error *err) {
    if (!row->path.len || row->path.len > FLOE_PATH_MAX)
        return refuse(row->path, "a path must have 1 to 4096 bytes", err);
    if (row->attributes.len > FLOE_ATTRIBUTES_MAX)
        return refuse(row->path, "attributes may have at most 1 MiB", err);
    if (row->size > FLOE_FILE_MAX) return refuse(row->path, TOO_LARGE, err);
    if (!w->options.large && row->size > FLOE_LARGE_FILE_ABOVE)
        return refuse(row->path, "a file of more than 64 MiB needs a pack of its own", err);
    bool room = w->options.large ? !w->table.count
                                 : fits(w, row, FLOE_PACK_MAX_ROWS, FLOE_PACK_MAX_TEXT, FLOE_FILE_MAX);
    return room ? FLOE_OK : refuse(row->path, "the pack is full", err);
}

static floe_status note_row(floe_pack1_writer *w, const floe_pack1_row *row, floe_error *err) {
    floe_pack1_table *t = &w->table;
    floe_buf_view_append(&t->paths, row->path);
    if (row->attributes.len) floe_buf_view_append(&t->attributes, row->attributes);
    if (t->paths.failed || t->attributes.failed ||
        !floe_array_reserve(t->entries, w->entries_cap, t->count + 1))
        return floe_no_memory(err);
    t->entries[t->count] = (floe_pack1_entry){.size = row->size,
                                              .offset = FLOE_PARQUET_MAGIC_BYTES, /* stays, in a large pack */
                                              .checksum = row->checksum,
                                              .modified_us = row->modified_us,
                                              .mode = row->mode,
                                              .path_end = (uint32_t)t->paths.len,
                                              .attributes_end = (uint32_t)t->attributes.len};
    if (!w->options.lineage) return FLOE_OK;
    if (!floe_array_reserve(t->lineage, w->lineage_cap, t->count + 1)) return floe_no_memory(err);
    t->lineage[t->count] = (floe_pack1_lineage){row->row_id, row->updated_sequence_number};
    return FLOE_OK;
}

/* Lays out the page that comes next, of the rows from the first unplaced one to before `end`. */
static floe_status frame_page(floe_pack1_writer *w, size_t end, size_t values_length, floe_error *err) {
    floe_buf_clear(&w->framing);
    floe_parquet_page_start_write(&w->framing, (uint32_t)(end - w->placed), (uint32_t)values_length);
    FLOE_TRY(floe_buf_status(&w->framing, err));
    floe_parquet_page page = {floe_upload_length(w->upload), (uint32_t)(w->framing.len + values_length),
                              (uint32_t)w->placed};
    floe_pack1_table_place(&w->table, w->placed, end, page.offset + w->framing.len);
    return floe_parquet_pages_add(&w->table.pages, page, err);
}

static floe_status end_page(floe_pack1_writer *w, floe_error *err) {
    if (!w->page.len) return FLOE_OK;
    FLOE_TRY(frame_page(w, w->table.count, w->page.len - HEADROOM, err));
    assert(w->framing.len <= HEADROOM);
    size_t start = HEADROOM - w->framing.len;
    memcpy(w->page.data + start, w->framing.data, w->framing.len);
    FLOE_TRY(floe_upload_write(w->upload, floe_view_from(floe_buf_view(&w->page), start), err));
    floe_buf_clear(&w->page);
    w->placed = w->table.count;
    return FLOE_OK;
}

static floe_status start_own_page(floe_pack1_writer *w, size_t size, floe_error *err) {
    FLOE_TRY(end_page(w, err));
    FLOE_TRY(frame_page(w, w->table.count + 1, FLOE_PARQUET_LENGTH_BYTES + size, err));
    floe_buf_le(&w->framing, size, FLOE_PARQUET_LENGTH_BYTES);
    FLOE_TRY(floe_buf_status(&w->framing, err));
    return floe_upload_write(w->upload, floe_buf_view(&w->framing), err);
}

static floe_status join_page(floe_pack1_writer *w, size_t size, floe_error *err) {
    if (w->page.len + FLOE_PARQUET_LENGTH_BYTES + size > HEADROOM + w->options.page_bytes)
        FLOE_TRY(end_page(w, err));
    if (!w->page.len) floe_buf_extend(&w->page, HEADROOM);
    floe_buf_le(&w->page, size, FLOE_PARQUET_LENGTH_BYTES);
    return floe_buf_reserve(&w->page, size) ? FLOE_OK : floe_no_memory(err);
}

static floe_status open_file(floe_pack1_writer *w, const floe_pack1_row *row, floe_error *err) {
    FLOE_TRY(check_state(w, false, err));
    FLOE_TRY(check_row(w, row, err));
    FLOE_TRY(note_row(w, row, err));
    w->file.open = true;
    w->file.written = 0;
    w->file.direct = w->options.large || row->size >= w->options.page_bytes;
    w->file.chunked = w->options.large || row->size > FLOE_CHUNKED_ABOVE;
    if (w->options.large) return FLOE_OK;
    return w->file.direct ? start_own_page(w, (size_t)row->size, err) : join_page(w, (size_t)row->size, err);
}

static void end_chunk(floe_pack1_writer *w) {
    uint8_t *digits = floe_buf_extend(&w->chunks, FLOE_PACK_HEX_DIGITS);
    if (digits) floe_pack_put_hex(digits, floe_hasher_digest(w->file.chunk));
    floe_hasher_reset(w->file.chunk);
}

static void hash_chunks(floe_pack1_writer *w, floe_view piece) {
    for (uint64_t at = w->file.written; piece.len;) {
        size_t n = (size_t)floe_min(piece.len, FLOE_CHUNK_BYTES - at % FLOE_CHUNK_BYTES);
        floe_hasher_update(w->file.chunk, (floe_view){piece.data, n});
        piece = floe_view_from(piece, n);
        at += n;
        if (at % FLOE_CHUNK_BYTES == 0) end_chunk(w);
    }
}

static floe_status put_piece(floe_pack1_writer *w, floe_view piece, floe_error *err) {
    const floe_pack1_table *t = &w->table;
    if (!floe_fits(w->file.written, piece.len, w->options.large ? FLOE_FILE_MAX : t->entries[t->count].size))
        return refuse(floe_pack1_table_path(t, t->count),
                      w->options.large ? TOO_LARGE : "it is longer than its stated size", err);
    if (w->file.chunked) hash_chunks(w, piece);
    w->file.written += piece.len;
    return floe_sink_write(w->file.direct ? floe_upload_sink(w->upload) : floe_buf_sink(&w->page), piece,
                           err);
}

static floe_status close_file(floe_pack1_writer *w, floe_error *err) {
    floe_pack1_table *t = &w->table;
    uint64_t size = w->file.written;
    if (w->options.large) t->entries[0].size = size;
    if (size != t->entries[t->count].size)
        return refuse(floe_pack1_table_path(t, t->count), "it is shorter than its stated size", err);
    if (w->file.chunked && size % FLOE_CHUNK_BYTES) end_chunk(w);
    if (w->options.large && size <= FLOE_CHUNKED_ABOVE) w->chunks.len = 0;
    w->file.open = false;
    t->count++;
    if (w->file.direct) w->placed = t->count;
    return floe_buf_status(&w->chunks, err);
}

floe_status floe_pack1_writer_add(floe_pack1_writer *writer, const floe_pack1_row *row, floe_view content,
                                  floe_error *err) {
    FLOE_TRY(open_file(writer, row, err));
    FLOE_TRY(put_piece(writer, content, err));
    return close_file(writer, err);
}

floe_status floe_pack1_writer_begin(floe_pack1_writer *writer, const floe_pack1_row *row, floe_error *err) {
    FLOE_TRY(open_file(writer, row, err));
    if (writer->options.large) floe_upload_expect(writer->upload, row->size);
    floe_hasher_reset(writer->file.whole);
    return FLOE_OK;
}

floe_status floe_pack1_writer_write(floe_pack1_writer *writer, floe_view piece, floe_error *err) {
    FLOE_TRY(check_state(writer, true, err));
    FLOE_TRY(put_piece(writer, piece, err));
    floe_hasher_update(writer->file.whole, piece);
    return FLOE_OK;
}

floe_status floe_pack1_writer_end(floe_pack1_writer *writer, floe_error *err) {
    FLOE_TRY(check_state(writer, true, err));
    writer->table.entries[writer->table.count].checksum = floe_hasher_digest(writer->file.whole);
    return close_file(writer, err);
}

uint64_t floe_pack1_writer_placed(const floe_pack1_writer *writer) { return writer->placed; }

floe_status floe_pack1_writer_flush(floe_pack1_writer *writer, floe_error *err) {
    FLOE_TRY(check_state(writer, false, err));
    return end_page(writer, err);
}

void floe_pack1_writer_row(const floe_pack1_writer *writer, uint64_t index, floe_pack1_row *out) {
    assert(index < writer->placed);
    floe_pack1_table_row(&writer->table, (size_t)index, out);
}

/* ---- Amendments ---- */

bool floe_pack1_writer_can_amend(const floe_pack1_writer *writer, floe_view attributes) {
    return floe_fits(text_bytes(writer), attributes.len, 2 * TARGET_TEXT_BYTES);
}

floe_status floe_pack1_writer_amend(floe_pack1_writer *writer, uint64_t index, floe_view attributes,
                                    floe_error *err) {
    assert(index < writer->table.count);
    if (!floe_array_reserve(writer->amendments, writer->amendment_cap, (size_t)index + 1))
        return floe_no_memory(err);
    while (writer->amendment_count <= index) writer->amendments[writer->amendment_count++].made = false;
    writer->amendments[index] =
        (struct amendment){(uint32_t)writer->amended.len, (uint32_t)attributes.len, true};
    floe_buf_view_append(&writer->amended, attributes);
    return floe_buf_status(&writer->amended, err);
}

floe_view floe_pack1_writer_attributes(const floe_pack1_writer *writer, uint64_t index) {
    const struct amendment *a = index < writer->amendment_count ? &writer->amendments[index] : NULL;
    return a && a->made ? (floe_view){writer->amended.data + a->start, a->length}
                        : floe_pack1_table_attributes(&writer->table, (size_t)index);
}

static floe_status apply_amendments(floe_pack1_writer *w, floe_error *err) {
    floe_pack1_table *t = &w->table;
    floe_buf all = {0};
    size_t end = 0;
    if (!w->amendment_count) return FLOE_OK;
    for (size_t i = 0; i < t->count; i++) end += floe_pack1_writer_attributes(w, i).len;
    if (!floe_buf_extend(&all, end)) return floe_no_memory(err);
    /* Backwards, since a row's old text starts where that of the row before ends. */
    for (size_t i = t->count; i--;) {
        floe_view text = floe_pack1_writer_attributes(w, i);
        t->entries[i].attributes_end = (uint32_t)end;
        memcpy(all.data + (end -= text.len), text.data, text.len);
    }
    floe_buf_release(&t->attributes);
    t->attributes = all;
    w->amendment_count = 0;
    return FLOE_OK;
}

/* ---- The end ---- */

static void summarise(const floe_pack1_footer *footer, uint64_t file_size, floe_pack1_summary *out) {
    *out = (floe_pack1_summary){
        .rows = footer->rows, .file_size = file_size, .split_offset = footer->columns[0].offset};
    for (size_t i = 0; i < FLOE_TABLE_FIELDS; i++) {
        const floe_parquet_column *column = &footer->columns[i];
        size_t at = (size_t)column->field.id - 1;
        out->column_sizes[at] = column->length;
        out->null_counts[at] = column->nulls;
        out->lower_bounds[at] = floe_view_at(column->lower.bytes.data, column->lower.bytes.len);
        out->upper_bounds[at] = floe_view_at(column->upper.bytes.data, column->upper.bytes.len);
    }
}

floe_status floe_pack1_writer_finish(floe_pack1_writer *writer, floe_pack1_summary *out, floe_error *err) {
    FLOE_TRY(floe_pack1_writer_flush(writer, err));
    if (!writer->table.count) return floe_fail(err, FLOE_INVALID, "a pack needs at least one file");
    FLOE_TRY(apply_amendments(writer, err));
    writer->finished = true;
    floe_buf *suffix = &writer->page;
    floe_status s =
        floe_pack1_suffix_encode(&writer->table, floe_buf_view(&writer->chunks),
                                 floe_upload_length(writer->upload), &writer->footer, suffix, err);
    if (!s) {
        floe_upload_mark_suffix(writer->upload);
        s = floe_upload_write(writer->upload, floe_buf_view(suffix), err);
    }
    floe_buf_release(suffix);
    if (!s) summarise(&writer->footer, floe_upload_length(writer->upload), out);
    return s;
}

floe_status floe_pack1_suffix_summarise(const floe_pack1_suffix *suffix, floe_pack1_footer *footer,
                                        floe_pack1_summary *out, floe_error *err) {
    floe_buf bytes = {0};
    floe_status s =
        floe_pack1_suffix_encode(&suffix->table, floe_view_of(""), suffix->start, footer, &bytes, err);
    floe_buf_release(&bytes);
    if (!s) summarise(footer, suffix->file_size, out);
    return s;
}
