/* Opens shards, and lets only checked bytes reach their tables. */
#include "index/shard.h"

#include "format/reftable/table.h"
#include "index/value.h"
#include "io/backend.h"
#include "os/descriptors.h"
#include "util/cursor.h"
#include "util/file.h"
#include "util/hash.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { CACHE_BYTES = 80 << 20 /* more than the units of FLOE_PREFETCH_PATHS lookups in one run */ };

void floe_index_io_init(floe_index_io *io, const floe_env *env, floe_index_limits limits) {
    if (!limits.shard_bytes) limits.shard_bytes = 64 * FLOE_MIB;
    if (!limits.merge_records) limits.merge_records = 2000000;
    if (!limits.block_bytes) limits.block_bytes = 4 * FLOE_KIB;
    *io = (floe_index_io){.env = env, .limits = limits};
    floe_cache_init(&io->units, CACHE_BYTES, free);
}

void floe_index_io_release(floe_index_io *io) { floe_cache_release(&io->units); }

const char *floe_index_name(uint64_t id, char out[FLOE_INDEX_NAME_SIZE]) {
    snprintf(out, FLOE_INDEX_NAME_SIZE, "_index/%016" PRIx64 ".puffin", id);
    return out;
}

floe_shard *floe_shard_new(floe_index_io *io, const floe_shard_facts *facts) {
    floe_shard *shard = calloc(1, sizeof *shard + facts->first.len + facts->last.len);
    if (!shard) return NULL;
    shard->facts = *facts;
    shard->facts.first.data = memcpy(shard->keys, facts->first.data, facts->first.len);
    shard->facts.last.data = memcpy(shard->keys + facts->first.len, facts->last.data, facts->last.len);
    shard->io = io;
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
    floe_paged_file_free(open->file);
    if (open->fd >= 0) floe_descriptor_release(open->fd);
    floe_mapping_close(open->mapping);
    free(open->checksums);
    free(open);
}

void floe_shard_release(floe_shard *shard) {
    if (!shard || --shard->references) return;
    close_shard(shard->open);
    free(shard);
}

/* May decline, by lending NULL. The table then reads. */
static floe_status borrow_kept(void *self, uint64_t offset, size_t length, const uint8_t **out,
                               floe_error *err) {
    (void)err;
    *out = floe_paged_file_lend(((floe_open_shard *)self)->file, offset + FLOE_SHARD_TABLE_START, length);
    return FLOE_OK;
}

static floe_status read_file(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    floe_open_shard *open = self;
    for (const floe_range *r = ranges; r < ranges + count; r++)
        FLOE_TRY(
            floe_paged_file_read(open->file, r->offset + FLOE_SHARD_TABLE_START, r->length, r->data, err));
    return FLOE_OK;
}

/* The table's footer lies within its last two pages. */
static uint64_t last_pages_start(const floe_shard *shard) {
    return (floe_max(floe_shard_pages(&shard->facts), 2) - 2) * FLOE_SHARD_PAGE;
}

/* A root gives every shard's trailer room for the checksums. */
static floe_view templates_in(const floe_shard *shard, floe_view trailer) {
    return floe_templates_find(floe_view_from(trailer, (size_t)floe_shard_pages(&shard->facts) * 8));
}

static floe_status open_table(floe_open_shard *open, const floe_source_ops *ops, uint64_t offset,
                              floe_view end, floe_error *err) {
    const floe_shard *shard = open->shard;
    uint64_t start = last_pages_start(shard), table_end = shard->facts.table_end;
    floe_view last_pages = {end.data + (start - offset), (size_t)(table_end - start)};
    floe_view trailer = floe_view_from(end, (size_t)(table_end - offset));
    if (floe_hash(trailer) != shard->facts.trailer_hash)
        return floe_damaged(err, shard->name, table_end, "the checksums or the footer are damaged");
    FLOE_TRY(floe_pages_check(shard->name, trailer.data, start, last_pages, err));

    size_t pages = (size_t)floe_shard_pages(&shard->facts);
    if (!pages) __builtin_unreachable(); /* a root with an empty table is refused */
    floe_view templates = templates_in(shard, trailer);
    if (!(open->checksums = malloc(pages * 8 + templates.len))) return floe_no_memory(err);
    memcpy(open->checksums, trailer.data, pages * 8);
    open->templates =
        (floe_view){memcpy(open->checksums + pages * 8, templates.data, templates.len), templates.len};
    if (open->fd >= 0 &&
        !(open->file = floe_paged_file_new(open->fd, shard->name, table_end, open->checksums)))
        return floe_no_memory(err);

    FLOE_TRY(
        floe_source_open(ops, open, shard->name, table_end - FLOE_SHARD_TABLE_START, &open->source, err));
    floe_status s = floe_reftable_open_refs(open->source, last_pages, &open->table, err);
    return s == FLOE_UNSUPPORTED ? floe_wrap(err, FLOE_CORRUPT, "the index is damaged") : s;
}

static floe_open_shard *open_shard_new(floe_shard *shard) {
    floe_open_shard *open = malloc(sizeof *open);
    if (open) *open = (floe_open_shard){shard, .fd = -1};
    return open;
}

/* Takes over `open`, whose opening ended with `s`. Threads may open a shard at the same time. */
static floe_status publish(floe_open_shard *open, floe_status s) {
    floe_open_shard *first = NULL;
    if (s || !atomic_compare_exchange_strong(&open->shard->open, &first, open)) close_shard(open);
    return s;
}

floe_status floe_shard_open_remote(floe_shard *shard, const floe_source_ops *ops, uint64_t offset,
                                   floe_view end, floe_error *err) {
    floe_open_shard *open = open_shard_new(shard);
    return open ? publish(open, open_table(open, ops, offset, end, err)) : floe_no_memory(err);
}

/* Like every scratch file, it is this process's own, so its pages are not checked. */
floe_status floe_shard_open_temporary(floe_shard *shard, int fd, floe_error *err) {
    floe_mapping *mapping = floe_mapping_open(fd);
    if (!mapping) return floe_fail(err, FLOE_NO_MEMORY, "cannot map a temporary file");
    floe_open_shard *open = open_shard_new(shard);
    if (!open) {
        floe_mapping_close(mapping);
        return floe_no_memory(err);
    }
    open->mapping = mapping;
    open->templates = templates_in(shard, floe_view_from(mapping->bytes, (size_t)shard->facts.table_end));
    floe_view table = {mapping->bytes.data, (size_t)shard->facts.table_end};
    table = floe_view_from(table, FLOE_SHARD_TABLE_START);
    floe_status s = floe_source_open_memory(table, shard->name, &open->source, err);
    return publish(open, s ? s : floe_reftable_open_refs(open->source, table, &open->table, err));
}

static floe_status open_file(floe_open_shard *open, floe_error *err) {
    static const floe_source_ops ops = {.size = sizeof ops, .read = read_file, .borrow = borrow_kept};
    const floe_shard *shard = open->shard;
    uint64_t start = last_pages_start(shard), size = shard->facts.file_size;
    struct stat st;
    if (fstat(open->fd, &st)) return floe_fail_errno(err, errno, "cannot read %s", shard->name);
    if (!S_ISREG(st.st_mode)) return floe_fail(err, FLOE_NOT_FOUND, "%s is not a file", shard->name);
    if ((uint64_t)st.st_size != size)
        return floe_damaged(err, shard->name, floe_min((uint64_t)st.st_size, size),
                            "the object has %" PRIu64 " bytes, not %" PRIu64, (uint64_t)st.st_size, size);
    uint8_t *end = malloc((size_t)(size - start));
    if (!end) return floe_no_memory(err);
    floe_status s = floe_read_exactly(open->fd, shard->name, start, (size_t)(size - start), end, err);
    if (!s) s = open_table(open, &ops, start, (floe_view){end, (size_t)(size - start)}, err);
    free(end);
    return s;
}

floe_status floe_shard_open_local(floe_shard *shard, floe_error *err) {
    if (!floe_descriptor_reserve()) return FLOE_OK;
    floe_open_shard *open = open_shard_new(shard);
    floe_status s = open ? floe_backend_open_mappable(shard->io->backend, shard->name, &open->fd, err)
                         : floe_no_memory(err);
    if (open && open->fd >= 0) return publish(open, open_file(open, err));
    floe_descriptor_release(-1);
    free(open);
    return s;
}
