/* Opens shards, and lets only checked bytes reach their tables. */
#include "store/index/shard.h"

#include "format/reftable/table.h"
#include "io/backend.h"
#include "util/cursor.h"
#include "util/hash.h"

#include <stdio.h>
#include <stdlib.h>

/* A shard this small comes in one request. Of a larger one, the table's index and the trailer come first. */
enum { FETCH_WHOLE_UP_TO = 1 << 20 };

const char *floe_index_name(uint64_t id, char out[FLOE_INDEX_NAME_SIZE]) {
    snprintf(out, FLOE_INDEX_NAME_SIZE, "_index/%016" PRIx64 ".puffin", id);
    return out;
}

floe_shard *floe_shard_new(floe_index_home *home, const floe_shard_facts *facts) {
    floe_shard *shard = calloc(1, sizeof *shard + facts->first.len + facts->last.len);
    if (!shard) return NULL;
    shard->facts = *facts;
    shard->facts.first.data = memcpy(shard->keys, facts->first.data, facts->first.len);
    shard->facts.last.data = memcpy(shard->keys + facts->first.len, facts->last.data, facts->last.len);
    shard->home = home;
    shard->references = 1;
    shard->next_unit = UINT64_MAX;
    floe_index_name(facts->id, shard->name);
    return shard;
}

floe_shard *floe_shard_retain(floe_shard *shard) {
    shard->references++;
    return shard;
}

static void close_shard(floe_open_shard *open) {
    if (!open) return;
    floe_reftable_close(open->table);
    floe_source_close(open->source);
    floe_mapping_close(open->mapping);
    free(open->checked);
    free(open->checksums);
    free(open);
}

void floe_shard_release(floe_shard *shard) {
    if (!shard || --shard->references) return;
    close_shard(shard->open);
    free(shard);
}

floe_status floe_shard_check(const floe_shard *shard, const uint8_t *checksums, uint64_t offset,
                             floe_view bytes, floe_error *err) {
    for (size_t at = 0; at < bytes.len; at += FLOE_SHARD_PAGE) {
        floe_view page = {bytes.data + at, (size_t)floe_min(bytes.len - at, FLOE_SHARD_PAGE)};
        if (floe_hash(page) != floe_load_le(checksums + (offset + at) / FLOE_SHARD_PAGE * 8, 8))
            return floe_damaged(err, shard->name, offset + at, "a page does not match its checksum");
    }
    return FLOE_OK;
}

static floe_status check_trailer(const floe_shard *shard, floe_view trailer, floe_error *err) {
    if (floe_hash(trailer) == shard->facts.trailer_hash) return FLOE_OK;
    return floe_damaged(err, shard->name, shard->facts.table_end, "the checksums or the footer are damaged");
}

floe_status floe_shard_cut(const floe_shard *shard, floe_error *err) {
    return floe_fail(err, FLOE_CORRUPT, "%s was cut short or became unreadable while in use", shard->name);
}

static floe_status check_mapped_page(floe_open_shard *open, uint64_t page, floe_error *err) {
    uint64_t start = page * FLOE_SHARD_PAGE;
    floe_view bytes = {open->mapping->bytes.data + start,
                       (size_t)floe_min(open->shard->facts.table_end - start, FLOE_SHARD_PAGE)};
    FLOE_TRY(floe_shard_check(open->shard, open->checksums, start, bytes, err));
    atomic_store_explicit(&open->checked[page], true, memory_order_relaxed);
    return FLOE_OK;
}

static floe_status borrow_mapped(void *self, uint64_t offset, size_t length, const uint8_t **out,
                                 floe_error *err) {
    floe_open_shard *open = self;
    offset += FLOE_SHARD_TABLE_START;
    for (uint64_t page = offset / FLOE_SHARD_PAGE; page * FLOE_SHARD_PAGE < offset + length; page++)
        if (!atomic_load_explicit(&open->checked[page], memory_order_relaxed))
            FLOE_TRY(check_mapped_page(open, page, err));
    *out = open->mapping->bytes.data + offset;
    return FLOE_OK;
}

static floe_status read_table(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    floe_open_shard *open = self;
    for (const floe_range *r = ranges; r < ranges + count; r++) {
        const uint8_t *mapped = NULL;
        if (open->mapping)
            FLOE_TRY(borrow_mapped(open, r->offset, r->length, &mapped, err));
        else
            FLOE_TRY(
                floe_units_read(open->shard, r->offset + FLOE_SHARD_TABLE_START, r->length, r->data, err));
        if (mapped) memcpy(r->data, mapped, r->length);
    }
    return FLOE_OK;
}

/* `table_tail` and `trailer` have been checked. Takes over `mapping`. */
static floe_status open_shard(floe_shard *shard, floe_mapping *mapping, floe_view table_tail,
                              floe_view trailer, floe_error *err) {
    floe_open_shard *open = calloc(1, sizeof *open);
    if (!open) {
        floe_mapping_close(mapping);
        return floe_no_memory(err);
    }
    size_t pages = (size_t)floe_shard_pages(&shard->facts);
    if (!pages) __builtin_unreachable(); /* a root with an empty table is refused */
    *open = (floe_open_shard){shard, mapping, .checksums = malloc(pages * 8),
                              .checked = mapping ? calloc(pages, sizeof *open->checked) : NULL};
    floe_status s = open->checksums && (open->checked || !mapping) ? FLOE_OK : floe_no_memory(err);
    if (!s) memcpy(open->checksums, trailer.data, pages * 8);

    floe_source_ops ops = {.size = sizeof ops, .read = read_table, .borrow = mapping ? borrow_mapped : NULL};
    if (!s)
        s = floe_source_open(&ops, open, shard->name, shard->facts.table_end - FLOE_SHARD_TABLE_START,
                             &open->source, err);
    if (!s) s = floe_reftable_open_refs(open->source, table_tail, &open->table, err);
    if (s == FLOE_UNSUPPORTED) s = floe_wrap(err, FLOE_CORRUPT, "the index is damaged");
    if (!s) s = floe_shard_still_whole(open, err);

    floe_open_shard *first = NULL; /* threads may open a shard at the same time */
    if (s || !atomic_compare_exchange_strong(&shard->open, &first, open)) close_shard(open);
    return s;
}

floe_status floe_shard_open_from(floe_shard *shard, floe_mapping *mapping, uint64_t offset, floe_view end,
                                 floe_error *err) {
    size_t table_bytes = (size_t)(shard->facts.table_end - offset);
    floe_view trailer = floe_view_from(end, table_bytes);
    /* The table's footer lies within its last two pages. */
    size_t checked_from =
        (size_t)(floe_max(floe_shard_pages(&shard->facts), 2) - 2) * FLOE_SHARD_PAGE - offset;
    floe_view last_pages = {end.data + checked_from, table_bytes - checked_from};
    floe_status s = check_trailer(shard, trailer, err);
    if (!s) s = floe_shard_check(shard, trailer.data, offset + checked_from, last_pages, err);
    if (!s) return open_shard(shard, mapping, last_pages, trailer, err);
    floe_mapping_close(mapping);
    return s;
}

floe_status floe_shard_open_mapped(floe_shard *shard, int fd, floe_error *err) {
    floe_mapping *mapping = floe_mapping_open(fd);
    if (!mapping) return FLOE_OK;
    uint64_t length = mapping->bytes.len;
    if (length == shard->facts.file_size) return floe_shard_open_from(shard, mapping, 0, mapping->bytes, err);
    floe_mapping_close(mapping);
    return floe_damaged(err, shard->name, floe_min(length, shard->facts.file_size),
                        "the object has %" PRIu64 " bytes, not %" PRIu64, length, shard->facts.file_size);
}

static floe_shard_range first_fetch(floe_shard *shard) {
    const floe_shard_facts *facts = &shard->facts;
    uint64_t start = facts->file_size <= FETCH_WHOLE_UP_TO
                         ? 0
                         : floe_min(facts->index_offset,
                                    facts->table_end - floe_min(facts->table_end, 2 * FLOE_SHARD_PAGE));
    return (floe_shard_range){shard, start, facts->file_size};
}

floe_status floe_shards_open(floe_shard *const *shards, size_t count, floe_error *err) {
    floe_shard_range *ranges = NULL;
    size_t wanted = 0, cap = 0;
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < count; i++) {
        floe_shard *shard = shards[i];
        int fd = -1;
        if (!shard->open) s = floe_backend_open_mappable(shard->home->backend, shard->name, &fd, err);
        if (!s && fd >= 0) s = floe_shard_open_mapped(shard, fd, err);
        if (s || shard->open) continue;
        if (floe_array_reserve(ranges, cap, wanted + 1))
            ranges[wanted++] = first_fetch(shard);
        else
            s = floe_no_memory(err);
    }
    if (!s && wanted) s = floe_units_fetch(ranges, wanted, err);
    free(ranges);
    return s;
}
