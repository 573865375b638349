/* Runs, and the stream of a run's records. */
#include "index/run.h"

#include "index/value.h"
#include "pack/item.h"

#include <stdlib.h>

floe_status floe_run_append(floe_run *run, floe_shard *shard, floe_error *err) {
    if (!shard || !floe_array_reserve(run->shards, run->cap, run->count + 1)) {
        floe_shard_release(shard);
        return floe_no_memory(err);
    }
    run->shards[run->count++] = shard;
    return FLOE_OK;
}

void floe_run_release(floe_run *run) {
    for (size_t i = 0; i < run->count; i++) floe_shard_release(run->shards[i]);
    free(run->shards);
    *run = (floe_run){0};
}

size_t floe_run_search(const floe_run *run, floe_view key) {
    size_t low = 0;
    for (size_t high = run->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (floe_view_compare(run->shards[middle]->facts.last, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t floe_run_records(const floe_run *run) {
    uint64_t records = 0;
    for (size_t i = 0; i < run->count; i++) records += run->shards[i]->facts.records;
    return records;
}

typedef struct {
    floe_reftable_iter base;
    floe_run run; /* borrowed */
    size_t at;    /* the shard that is being read */
    bool entered; /* its iterator has been sought */
    floe_run_record current;
    floe_reftable_iter *iters[]; /* made on first use, and kept with their blocks */
} run_stream;

static floe_status iter_of(run_stream *r, floe_reftable_iter **out, floe_error *err) {
    if (!r->iters[r->at]) {
        floe_shard *shard = r->run.shards[r->at];
        FLOE_TRY(floe_shards_open(&shard, 1, err));
        FLOE_TRY(floe_reftable_iter_new(shard->open->table, NULL, &r->iters[r->at], err));
    }
    *out = r->iters[r->at];
    return FLOE_OK;
}

/* Decodes what the shard's iterator gave, which may be NULL, so that nothing reads the shard afterwards. */
static floe_status take(run_stream *r, const floe_reftable_entry **record, floe_error *err) {
    const floe_reftable_entry *given = *record;
    if (!given) return FLOE_OK;
    r->current.record.key = given->key;
    r->current.record.deleted = given->deleted;
    r->current.file.path = (const char *)given->key.data;
    *record = &r->current.record;
    if (given->deleted) return FLOE_OK;
    const floe_shard *shard = r->run.shards[r->at];
    FLOE_TRY(
        floe_templates_decode(shard->open->templates, given->ref.value, shard->name, &r->current.file, err));
    floe_pack_item item = floe_pack_item_of(&r->current.file);
    return floe_pack_item_is_possible(&item)
               ? FLOE_OK
               : floe_damaged(err, shard->name, 0, "an index value has an impossible place");
}

static floe_status enter(run_stream *r, floe_view key, floe_error *err) {
    floe_reftable_iter *it;
    FLOE_TRY(iter_of(r, &it, err));
    FLOE_TRY(floe_reftable_stream_seek(it, key, err));
    r->entered = true;
    return FLOE_OK;
}

static floe_status seek(floe_reftable_iter *base, floe_view key, floe_error *err) {
    run_stream *r = (run_stream *)base;
    r->at = floe_run_search(&r->run, key);
    r->entered = false;
    return r->at < r->run.count ? enter(r, key, err) : FLOE_OK;
}

static floe_status next(floe_reftable_iter *base, const floe_reftable_entry **out, floe_error *err) {
    run_stream *r = (run_stream *)base;
    for (*out = NULL; r->at < r->run.count; r->at++, r->entered = false) {
        if (!r->entered) FLOE_TRY(enter(r, floe_view_of(""), err));
        FLOE_TRY(floe_reftable_stream_next(r->iters[r->at], out, err));
        FLOE_TRY(take(r, out, err));
        if (*out) break;
    }
    return FLOE_OK;
}

static floe_status find(floe_reftable_iter *base, floe_view key, const floe_reftable_entry **out,
                        floe_error *err) {
    run_stream *r = (run_stream *)base;
    floe_reftable_iter *it;
    *out = NULL;
    r->at = floe_run_search(&r->run, key);
    if (r->at == r->run.count || floe_view_compare(key, r->run.shards[r->at]->facts.first) < 0)
        return FLOE_OK;
    FLOE_TRY(iter_of(r, &it, err));
    FLOE_TRY(floe_reftable_stream_find(it, key, out, err));
    return take(r, out, err);
}

static void free_stream(floe_reftable_iter *base) {
    run_stream *r = (run_stream *)base;
    for (size_t i = 0; i < r->run.count; i++) floe_reftable_iter_free(r->iters[i]);
    free(r);
}

static floe_reftable_iter *new_stream(const floe_run *run) {
    static const floe_reftable_stream_ops ops = {
        .seek = seek, .next = next, .free = free_stream, .find = find};
    run_stream *r = calloc(1, sizeof *r + run->count * sizeof(floe_reftable_iter *));
    if (!r) return NULL;
    floe_reftable_iter_init(&r->base, &ops, NULL);
    r->run = *run;
    return &r->base;
}

floe_status floe_runs_stream(const floe_run *runs, size_t count, floe_reftable_iter **out, floe_error *err) {
    *out = NULL;
    if (count == 1) return (*out = new_stream(runs)) ? FLOE_OK : floe_no_memory(err);
    floe_reftable_iter **streams = calloc(count + 1, sizeof(floe_reftable_iter *));
    size_t made = 0;
    while (streams && made < count && (streams[made] = new_stream(&runs[count - 1 - made]))) made++;
    bool complete = streams && made == count;
    while (!complete && made) floe_reftable_iter_free(streams[--made]);
    floe_status s = complete ? floe_reftable_merge_new(streams, count, NULL, out, err) : floe_no_memory(err);
    free(streams);
    return s;
}
