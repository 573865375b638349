/* Reads an index: one stream over all its runs, sought again and again. */
#include "format/reftable/table.h"
#include "index/run.h"

#include <stdlib.h>

enum { READ_THROUGH_BYTES = 4 << 20, READ_THROUGH_REQUESTS = 8 };

floe_status floe_index_cursor_init(floe_index_cursor *cursor, floe_index *index, floe_error *err) {
    cursor->index = index;
    return floe_runs_stream(index->runs, index->run_count, &cursor->stream, err);
}

void floe_index_cursor_release(floe_index_cursor *cursor) { floe_reftable_iter_free(cursor->stream); }

floe_status floe_index_find(floe_index_cursor *cursor, floe_view path, floe_entry *out, bool *found,
                            floe_error *err) {
    const floe_reftable_entry *record = NULL;
    if (path.len) FLOE_TRY(floe_reftable_stream_find(cursor->stream, path, &record, err));
    if ((*found = record && !record->deleted)) {
        const char *own = out->path;
        *out = *floe_run_file(record);
        out->path = own;
    }
    return FLOE_OK;
}

/* Opens the shard of each run that `path` leads to, side by side. */
static floe_status open_along(const floe_index *index, floe_view path, floe_error *err) {
    floe_shard *closed[16];
    size_t count = 0;
    for (size_t i = 0; i < index->run_count && count < FLOE_COUNT(closed); i++) {
        const floe_run *run = &index->runs[i];
        size_t at = floe_run_search(run, path);
        if (at < run->count && !run->shards[at]->open) closed[count++] = run->shards[at];
    }
    return count ? floe_shards_open(closed, count, err) : FLOE_OK;
}

floe_status floe_index_seek(floe_index_cursor *cursor, floe_view path, floe_error *err) {
    if (cursor->index->run_count > 1) FLOE_TRY(open_along(cursor->index, path, err));
    return floe_reftable_stream_seek(cursor->stream, path, err);
}

floe_status floe_index_next(floe_index_cursor *cursor, floe_view within, const floe_entry **out,
                            floe_view *path, floe_error *err) {
    const floe_reftable_entry *record;
    *out = NULL;
    do {
        FLOE_TRY(floe_reftable_stream_next(cursor->stream, &record, err));
        if (!record || !floe_view_starts(record->key, within)) return FLOE_OK;
    } while (record->deleted);
    *out = floe_run_file(record);
    *path = record->key;
    return FLOE_OK;
}

/* A path, and a shard whose keys enclose it. */
typedef struct {
    floe_shard *shard;
    const char *path;
} probe;

static int by_shard(const void *a, const void *b) {
    return floe_order(((const probe *)a)->shard->facts.id, ((const probe *)b)->shard->facts.id);
}

static size_t list_probes(const floe_index *index, const char *const *paths, size_t count, probe *out) {
    size_t listed = 0;
    for (size_t n = 0; n < index->run_count; n++) {
        const floe_run *run = &index->runs[n];
        for (size_t i = 0; i < count; i++) {
            floe_view path = floe_view_of(paths[i]);
            size_t at = floe_run_search(run, path);
            if (at < run->count && floe_view_compare(run->shards[at]->facts.first, path) <= 0)
                out[listed++] = (probe){run->shards[at], paths[i]};
        }
    }
    qsort(out, listed, sizeof *out, by_shard);
    return listed;
}

static floe_status open_probed(const probe *probes, size_t count, floe_error *err) {
    floe_shard **shards = calloc(count + 1, sizeof(floe_shard *));
    if (!shards) return floe_no_memory(err);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (!i || probes[i].shard != probes[i - 1].shard) shards[distinct++] = probes[i].shard;
    floe_status s = floe_shards_open(shards, distinct, err);
    free(shards);
    return s;
}

static floe_status fetch_blocks(const probe *probes, size_t count, floe_error *err) {
    floe_shard_range *ranges = calloc(count + 1, sizeof *ranges);
    floe_reftable_iter *it = NULL;
    size_t wanted = 0;
    floe_status s = ranges ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < count; i++) {
        floe_shard *shard = probes[i].shard;
        uint64_t offset;
        size_t length = 0;
        if (floe_shard_is_local(shard->open)) continue;
        if (!i || shard != probes[i - 1].shard) {
            floe_reftable_iter_free(it);
            s = floe_reftable_iter_new(shard->open->table, NULL, &it, err);
        }
        if (!s) s = floe_reftable_iter_locate(it, floe_view_of(probes[i].path), &offset, &length, err);
        if (s || !length) continue;
        offset += FLOE_SHARD_TABLE_START;
        ranges[wanted++] = (floe_shard_range){shard, offset, offset + length};
    }
    if (!s) s = floe_shards_fetch(ranges, wanted, err);
    floe_reftable_iter_free(it);
    free(ranges);
    return s;
}

static bool is_at_hand(const floe_index *index) {
    for (const floe_run *run = index->runs; run && run < index->runs + index->run_count; run++)
        for (size_t i = 0; i < run->count; i++)
            if (!run->shards[i]->open || !floe_shard_is_local(run->shards[i]->open)) return false;
    return true;
}

floe_status floe_index_prefetch(floe_index_cursor *cursor, const char *const *paths, size_t count,
                                floe_error *err) {
    const floe_index *index = cursor->index;
    if (count * index->run_count < 2) return FLOE_OK; /* a lone lookup takes no more round trips by itself */
    if (is_at_hand(index)) return FLOE_OK;
    probe *probes = calloc(count * index->run_count, sizeof *probes);
    if (!probes) return floe_no_memory(err);
    size_t listed = list_probes(index, paths, count, probes);
    floe_status s = open_probed(probes, listed, err);
    if (!s) s = fetch_blocks(probes, listed, err);
    free(probes);
    return s;
}

static floe_status read_local_through(floe_source *table, floe_error *err) {
    uint8_t bytes[4 * FLOE_SHARD_PAGE];
    for (uint64_t at = 0, length = floe_source_length(table); at < length; at += sizeof bytes)
        FLOE_TRY(floe_source_read(table, at, (size_t)floe_min(length - at, sizeof bytes), bytes, err));
    return FLOE_OK;
}

static floe_status read_shard_through(floe_shard *shard, floe_error *err) {
    FLOE_TRY(floe_shards_open(&shard, 1, err));
    if (floe_shard_is_local(shard->open)) return read_local_through(shard->open->source, err);
    uint64_t end = shard->facts.table_end;
    for (uint64_t at = 0; at < end;) {
        floe_shard_range ranges[READ_THROUGH_REQUESTS];
        size_t count = 0;
        for (; at < end && count < READ_THROUGH_REQUESTS; at += READ_THROUGH_BYTES)
            ranges[count++] = (floe_shard_range){shard, at, floe_min(at + READ_THROUGH_BYTES, end)};
        FLOE_TRY(floe_check_interrupt(shard->io->env, err));
        FLOE_TRY(floe_shards_fetch(ranges, count, err));
    }
    return FLOE_OK;
}

floe_status floe_index_read_through(floe_index *index, floe_progress *done, floe_error *err) {
    for (size_t n = 0; n < index->run_count; n++) {
        const floe_run *run = &index->runs[n];
        for (size_t i = 0; i < run->count; i++) {
            FLOE_TRY(read_shard_through(run->shards[i], err));
            done->files++;
            done->bytes += run->shards[i]->facts.file_size;
        }
    }
    return FLOE_OK;
}

floe_status floe_index_check(floe_index_io *io, const char *root, floe_map *sound,
                             char damaged[FLOE_INDEX_NAME_SIZE], floe_error *err) {
    floe_index *index;
    FLOE_TRY(floe_index_load(io, root, &index, err));
    floe_status s = FLOE_OK;
    for (size_t n = 0; !s && n < index->run_count; n++) {
        for (size_t i = 0; !s && i < index->runs[n].count; i++) {
            floe_shard *shard = index->runs[n].shards[i];
            if (floe_map_get(sound, shard->facts.id)) continue;
            s = read_shard_through(shard, err);
            if (s && damaged) memcpy(damaged, shard->name, FLOE_INDEX_NAME_SIZE);
            if (!s && !floe_map_put(sound, shard->facts.id, sound)) s = floe_no_memory(err);
        }
    }
    floe_index_free(index);
    return s;
}
