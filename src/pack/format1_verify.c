/* Checks every byte before a pack's suffix. Those bytes are, in turn, framing and a row's content. */
#include "io/planner.h"
#include "pack/format1_layout.h"
#include "util/hash.h"

enum { RANGE_BYTES = 4 << 20, BATCH_RANGES = 256 };

typedef struct {
    const floe_pack1_suffix *suffix;
    const char *object;
    floe_pack1_damage_visitor damaged;
    floe_pack1_progress progress;
    void *context;
    uint64_t offset;  /* of the next byte */
    size_t row, page; /* the row that it frames or belongs to, and the first page that has not begun */
    floe_buf framing; /* what must come right before that row */
    bool framing_reported, content_reported;
    floe_hasher *whole, *chunk;
} checker;

static floe_status report(checker *c, uint64_t row, const floe_error *damage, floe_error *err) {
    return c->damaged ? c->damaged(c->context, row, damage, err) : floe_error_copy(err, damage);
}

static floe_status report_content(checker *c, uint64_t offset, const char *cause, floe_error *err) {
    if (c->content_reported) return FLOE_OK;
    c->content_reported = true;
    floe_error damage;
    floe_error_set_damaged(&damage, c->object, offset, "%s is damaged: %s",
                           floe_quote_view(floe_pack1_table_path(&c->suffix->table, c->row)), cause);
    return report(c, c->row, &damage, err);
}

static floe_status start_row(checker *c, floe_error *err) {
    const floe_pack1_table *t = &c->suffix->table;
    c->framing_reported = c->content_reported = false;
    floe_hasher_reset(c->whole);
    floe_buf_clear(&c->framing);
    if (!c->row) floe_buf_text(&c->framing, FLOE_PARQUET_MAGIC);
    if (c->page < t->pages.count && t->pages.items[c->page].first_row == c->row) {
        const floe_parquet_page *page = &t->pages.items[c->page];
        uint64_t values =
            page->offset + page->length - (t->entries[c->row].offset - FLOE_PARQUET_LENGTH_BYTES);
        size_t rows = floe_pack1_table_page_end(t, c->page++) - c->row;
        floe_parquet_page_start_write(&c->framing, (uint32_t)rows, (uint32_t)values);
    }
    if (t->pages.count) floe_buf_le(&c->framing, t->entries[c->row].size, FLOE_PARQUET_LENGTH_BYTES);
    return floe_buf_status(&c->framing, err);
}

static floe_status end_row(checker *c, floe_error *err) {
    const floe_pack1_entry *entry = &c->suffix->table.entries[c->row];
    if (floe_hasher_digest(c->whole) != entry->checksum)
        FLOE_TRY(
            report_content(c, entry->offset, "its checksum does not match the content that starts", err));
    return ++c->row < c->suffix->table.count ? start_row(c, err) : FLOE_OK;
}

static floe_status check_framing(checker *c, const floe_pack1_entry *entry, floe_view bytes,
                                 floe_error *err) {
    const uint8_t *expected = c->framing.data + c->framing.len - (entry->offset - c->offset);
    size_t same = 0;
    while (same < bytes.len && bytes.data[same] == expected[same]) same++;
    if (same == bytes.len || c->framing_reported) return FLOE_OK;
    c->framing_reported = true;
    floe_error damage;
    floe_error_set_damaged(&damage, c->object, c->offset + same,
                           "the framing that other engines read is damaged");
    return report(c, UINT64_MAX, &damage, err);
}

/* `bytes` lie within one chunk. */
static floe_status check_content(checker *c, const floe_pack1_entry *entry, floe_view bytes,
                                 floe_error *err) {
    floe_hasher_update(c->whole, bytes);
    if (!floe_pack1_chunk_count(entry->size)) return FLOE_OK;
    uint64_t at = c->offset - entry->offset, end = at + bytes.len, chunk = at / FLOE_CHUNK_BYTES;
    if (at % FLOE_CHUNK_BYTES == 0) floe_hasher_reset(c->chunk);
    floe_hasher_update(c->chunk, bytes);
    if (end % FLOE_CHUNK_BYTES && end < entry->size) return FLOE_OK;
    if (floe_hasher_digest(c->chunk) == c->suffix->chunks[entry->first_chunk + chunk]) return FLOE_OK;
    return report_content(c, entry->offset + chunk * FLOE_CHUNK_BYTES,
                          "a checksum does not match the chunk that starts", err);
}

static floe_status check_range(void *context, size_t index, floe_view bytes, floe_error *err) {
    checker *c = context;
    (void)index;
    for (floe_view rest = bytes; rest.len;) {
        const floe_pack1_entry *entry = &c->suffix->table.entries[c->row];
        uint64_t end = entry->offset + entry->size;
        bool framing = c->offset < entry->offset;
        uint64_t most = framing ? entry->offset - c->offset
                                : floe_min(end - c->offset,
                                           FLOE_CHUNK_BYTES - (c->offset - entry->offset) % FLOE_CHUNK_BYTES);
        floe_view piece = {rest.data, (size_t)floe_min(rest.len, most)};
        FLOE_TRY(framing ? check_framing(c, entry, piece, err) : check_content(c, entry, piece, err));
        rest = floe_view_from(rest, piece.len);
        c->offset += piece.len;
        if (c->offset == end) FLOE_TRY(end_row(c, err));
    }
    return c->progress ? c->progress(c->context, bytes.len, err) : FLOE_OK;
}

static floe_status check_batch(checker *c, floe_source *source, floe_error *err) {
    floe_wanted wanted[BATCH_RANGES];
    floe_plan_options options = {.size = sizeof options, .merge_cap = RANGE_BYTES};
    size_t count = 0;
    for (uint64_t at = c->offset; at < c->suffix->start && count < BATCH_RANGES; at += RANGE_BYTES)
        wanted[count++] =
            (floe_wanted){source, {at, (size_t)floe_min(RANGE_BYTES, c->suffix->start - at), NULL}};
    return floe_planner_read(wanted, count, &options, check_range, c, err);
}

floe_status floe_pack1_verify(floe_source *source, const floe_pack1_suffix *suffix,
                              floe_pack1_damage_visitor damaged, floe_pack1_progress progress, void *context,
                              floe_error *err) {
    checker c = {.suffix = suffix,
                 .object = floe_source_name(source),
                 .damaged = damaged,
                 .progress = progress,
                 .context = context,
                 .whole = floe_hasher_new(),
                 .chunk = floe_hasher_new()};
    floe_status s = c.whole && c.chunk ? start_row(&c, err) : floe_no_memory(err);
    while (!s && c.offset < suffix->start) s = check_batch(&c, source, err);
    floe_buf_release(&c.framing);
    floe_hasher_free(c.whole);
    floe_hasher_free(c.chunk);
    return s;
}
