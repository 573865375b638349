/* Makes the next index: the changes, merged with the newest runs where those are due. */
#include "index/run.h"

#include <stdlib.h>

enum {
    GROWTH = 4,      /* a run is due unless it is this many times all the newer ones together */
    SMALL_RUN = 256, /* or if it has so few records that it is not worth a request of its own */
    INTERRUPT_EVERY = 1 << 14
};

struct floe_index_update {
    floe_index *base;
    bool temporary;
    size_t merged; /* how many of the base's runs the new run replaces */
    floe_run *old; /* those runs, without the shards that are carried over */
    floe_run carried;
    size_t next_carried;
    floe_reftable_iter *stream;
    const floe_reftable_entry *pending; /* the next old record */
    floe_run run;
    floe_run_writer *writer;
    uint64_t files, bytes, copied;
};

static bool overlaps(const floe_run *run, const floe_shard_facts *facts) {
    size_t at = floe_run_search(run, facts->first);
    return at < run->count && floe_view_compare(run->shards[at]->facts.first, facts->last) <= 0;
}

/* Whether a shard of run `own` can stay as it is when the newest `merged` runs become one. */
static floe_status can_carry(const floe_index *base, size_t merged, size_t own, const floe_shard_facts *facts,
                             floe_index_extent extent, bool *out, floe_error *err) {
    bool touched = base->rebuilt || facts->file_size < base->io->limits.shard_bytes / 4 ||
                   (merged == base->run_count && facts->tombstones);
    for (size_t i = 0; i < merged && !touched; i++) touched = i != own && overlaps(&base->runs[i], facts);
    if (!touched) FLOE_TRY(extent.touches(extent.context, facts->first, facts->last, &touched, err));
    *out = !touched;
    return FLOE_OK;
}

static void forget_plan(floe_index_update *u) {
    for (size_t i = 0; i < u->merged; i++) floe_run_release(&u->old[i]);
    floe_run_release(&u->carried);
}

/* Sorts the shards of the newest `merged` runs into `old` and `carried`. `*cost` is the records in `old`. */
static floe_status plan(floe_index_update *u, size_t merged, floe_index_extent extent, uint64_t *cost,
                        floe_error *err) {
    forget_plan(u);
    u->merged = merged;
    *cost = 0;
    for (size_t r = 0; r < merged; r++) {
        const floe_run *run = &u->base->runs[r];
        for (size_t i = 0; i < run->count; i++) {
            bool carry;
            FLOE_TRY(can_carry(u->base, merged, r, &run->shards[i]->facts, extent, &carry, err));
            FLOE_TRY(
                floe_run_append(carry ? &u->carried : &u->old[r], floe_shard_retain(run->shards[i]), err));
        }
        *cost += floe_run_records(&u->old[r]);
    }
    return FLOE_OK;
}

static size_t runs_due(const floe_index *base, uint64_t newer) {
    size_t due = 0;
    for (size_t r = 0; r < base->run_count; r++) {
        uint64_t records = floe_run_records(&base->runs[r]);
        if (records <= GROWTH * newer || records <= floe_min(SMALL_RUN, base->io->limits.merge_records / 8))
            due = r + 1;
        newer += records;
    }
    return due;
}

static int by_first_key(const void *a, const void *b) {
    return floe_view_compare((*(floe_shard *const *)a)->facts.first, (*(floe_shard *const *)b)->facts.first);
}

static floe_status choose_runs(floe_index_update *u, floe_index_extent extent, floe_error *err) {
    const floe_index *base = u->base;
    uint64_t cost, allowed = base->io->limits.merge_records + 2 * GROWTH * extent.count;
    bool all = base->rebuilt || extent.merge_all;
    size_t merged = all ? base->run_count : runs_due(base, extent.count);
    do FLOE_TRY(plan(u, merged--, extent, &cost, err));
    while (cost > allowed && !all);
    if (u->carried.count) qsort(u->carried.shards, u->carried.count, sizeof(floe_shard *), by_first_key);
    return FLOE_OK;
}

static floe_status start(floe_index_update *u, floe_index_extent extent, floe_write_queue *write_queue,
                         floe_error *err) {
    if (!(u->old = calloc(u->base->run_count + 1, sizeof *u->old))) return floe_no_memory(err);
    FLOE_TRY(choose_runs(u, extent, err));
    FLOE_TRY(floe_run_writer_new(u->base->io, write_queue, &u->run, &u->writer, err));
    FLOE_TRY(floe_runs_stream(u->old, u->merged, &u->stream, err));
    FLOE_TRY(floe_reftable_stream_seek(u->stream, floe_view_of(""), err));
    return floe_reftable_stream_next(u->stream, &u->pending, err);
}

floe_status floe_index_update_new(floe_index *base, floe_index_extent extent, floe_write_queue *write_queue,
                                  floe_index_update **out, floe_error *err) {
    *out = NULL;
    floe_index_update *u = malloc(sizeof *u);
    if (!u) return floe_no_memory(err);
    *u = (floe_index_update){
        .base = base, .temporary = !write_queue, .files = base->files, .bytes = base->bytes};
    floe_status s = start(u, extent, write_queue, err);
    if (s)
        floe_index_update_free(u);
    else
        *out = u;
    return s;
}

void floe_index_update_free(floe_index_update *u) {
    if (!u) return;
    floe_run_writer_free(u->writer);
    floe_reftable_iter_free(u->stream);
    forget_plan(u);
    floe_run_release(&u->run);
    free(u->old);
    free(u);
}

/* Puts the carried shards that come before `path`, or all of them if it is NULL, into the new run. */
static floe_status carry_up_to(floe_index_update *u, const floe_view *path, floe_error *err) {
    for (; u->next_carried < u->carried.count; u->next_carried++) {
        floe_shard *shard = u->carried.shards[u->next_carried];
        if (path && floe_view_compare(shard->facts.first, *path) > 0) break;
        FLOE_TRY(floe_run_writer_cut(u->writer, err));
        FLOE_TRY(floe_run_append(&u->run, floe_shard_retain(shard), err));
    }
    return FLOE_OK;
}

static floe_status emit(floe_index_update *u, floe_view path, const floe_entry *file, floe_error *err) {
    if (!file && u->merged == u->base->run_count) return FLOE_OK; /* nothing older is left to hide */
    FLOE_TRY(carry_up_to(u, &path, err));
    return floe_run_writer_add(u->writer, path, file, err);
}

/* Copies the old records before `path`, or all of them if it is NULL, and drops the one for `path`. */
static floe_status copy_up_to(floe_index_update *u, const floe_view *path, floe_error *err) {
    for (int order; u->pending && (order = path ? floe_view_compare(u->pending->key, *path) : -1) <= 0;) {
        if (++u->copied % INTERRUPT_EVERY == 0) FLOE_TRY(floe_check_interrupt(u->base->io->env, err));
        if (order) FLOE_TRY(emit(u, u->pending->key, floe_run_file(u->pending), err));
        FLOE_TRY(floe_reftable_stream_next(u->stream, &u->pending, err));
    }
    return FLOE_OK;
}

floe_status floe_index_update_set(floe_index_update *u, floe_view path, const floe_entry *before,
                                  const floe_entry *after, floe_error *err) {
    if (before) u->files--, u->bytes -= before->size;
    if (after) u->files++, u->bytes += after->size;
    FLOE_TRY(copy_up_to(u, &path, err));
    return emit(u, path, after, err);
}

const floe_entry *floe_index_update_peek(const floe_index_update *u, floe_view path) {
    return u->pending && floe_view_equal(u->pending->key, path) ? floe_run_file(u->pending) : NULL;
}

static floe_status gather_runs(floe_index_update *u, floe_index *index, floe_error *err) {
    const floe_index *base = u->base;
    if (!(index->runs = calloc(base->run_count + 1, sizeof *index->runs))) return floe_no_memory(err);

    if (u->run.count) {
        index->runs[index->run_count++] = u->run;
        u->run = (floe_run){0};
    }
    for (size_t r = u->merged; r < base->run_count; r++) {
        const floe_run *kept = &base->runs[r];
        floe_run *copy = &index->runs[index->run_count++];
        for (size_t i = 0; i < kept->count; i++)
            FLOE_TRY(floe_run_append(copy, floe_shard_retain(kept->shards[i]), err));
    }
    return FLOE_OK;
}

floe_status floe_index_update_finish(floe_index_update *u, floe_index **out, floe_error *err) {
    *out = NULL;
    FLOE_TRY(copy_up_to(u, NULL, err));
    FLOE_TRY(carry_up_to(u, NULL, err));
    FLOE_TRY(floe_run_writer_cut(u->writer, err));
    floe_index *index = malloc(sizeof *index);
    if (!index) return floe_no_memory(err);
    *index = (floe_index){.io = u->base->io, .files = u->files, .bytes = u->bytes, .rebuilt = u->temporary};
    floe_status s = gather_runs(u, index, err);
    if (s)
        floe_index_free(index);
    else
        *out = index;
    return s;
}

floe_status floe_index_save_whole(floe_index *index, floe_write_queue *write_queue,
                                  char name[FLOE_INDEX_NAME_SIZE], floe_error *err) {
    floe_index_update *update;
    floe_index *stored = NULL;
    FLOE_TRY(floe_index_update_new(index, (floe_index_extent){0}, write_queue, &update, err));
    floe_status s = floe_index_update_finish(update, &stored, err);
    if (!s) s = floe_index_save(stored, write_queue, name, err);
    floe_index_free(stored);
    floe_index_update_free(update);
    return s;
}
