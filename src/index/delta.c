/* Finds where two indexes may differ, without reading the shards that they share.
 *
 * Shards that overlap keep their order in every index that has them both. So a path whose records all lie in
 * shared shards is the same file in both. */
#include "index/run.h"
#include "util/map.h"

#include <stdlib.h>

enum { INTERRUPT_EVERY = 1 << 14 };

typedef struct {
    floe_index own; /* the shards that the other index lacks */
    floe_reftable_iter *stream;
    const floe_reftable_entry *record; /* NULL at the end of the range */
} side;

static floe_status note_shards(const floe_index *index, floe_map *ids, floe_error *err) {
    for (size_t r = 0; !index->rebuilt && r < index->run_count; r++)
        for (size_t i = 0; i < index->runs[r].count; i++)
            if (!floe_map_put(ids, index->runs[r].shards[i]->facts.id, ids)) return floe_no_memory(err);
    return FLOE_OK;
}

static floe_status gather(side *s, const floe_index *index, const floe_map *shared, floe_view first,
                          floe_view end, floe_error *err) {
    if (!(s->own.runs = calloc(index->run_count + 1, sizeof(floe_run)))) return floe_no_memory(err);
    for (size_t r = 0; r < index->run_count; r++) {
        const floe_run *run = &index->runs[r];
        floe_run *own = &s->own.runs[s->own.run_count++];
        for (size_t i = floe_run_search(run, first);
             i < run->count && floe_view_compare(run->shards[i]->facts.first, end) < 0; i++)
            if (index->rebuilt || !floe_map_get(shared, run->shards[i]->facts.id))
                FLOE_TRY(floe_run_append(own, floe_shard_retain(run->shards[i]), err));
    }
    return FLOE_OK;
}

static floe_status step(side *s, floe_view end, floe_error *err) {
    FLOE_TRY(floe_reftable_stream_next(s->stream, &s->record, err));
    if (s->record && floe_view_compare(s->record->key, end) >= 0) s->record = NULL;
    return FLOE_OK;
}

static floe_status start(side *s, const floe_index *index, const floe_index *other, floe_view first,
                         floe_view end, floe_error *err) {
    floe_map shared = {0};
    floe_status status = note_shards(other, &shared, err);
    if (!status) status = gather(s, index, &shared, first, end, err);
    floe_map_release(&shared);
    floe_reftable_iter *stream = NULL;
    if (!status) status = floe_runs_stream(s->own.runs, s->own.run_count, &stream, err);
    s->stream = stream;
    if (!status) status = floe_reftable_stream_seek(s->stream, first, err);
    return status ? status : step(s, end, err);
}

/* A merge has copied the record. */
static bool is_same_row(const floe_reftable_entry *left, const floe_reftable_entry *right) {
    const floe_entry *a = floe_run_file(left), *b = floe_run_file(right);
    return a && b && a->listing == b->listing && a->row == b->row;
}

static floe_status walk(floe_index_delta *delta, side sides[2], floe_view first, floe_view end,
                        floe_error *err) {
    for (int i = 0; i < 2; i++) {
        delta->reading = i;
        FLOE_TRY(start(&sides[i], delta->indexes[i], delta->indexes[!i], first, end, err));
    }
    for (uint64_t count = 1; sides[0].record || sides[1].record; count++) {
        const floe_reftable_entry *a = sides[0].record, *b = sides[1].record;
        int order = !a ? 1 : !b ? -1 : floe_view_compare(a->key, b->key);
        delta->reading = -1;
        if (count % INTERRUPT_EVERY == 0) FLOE_TRY(floe_check_interrupt(delta->indexes[0]->io->env, err));
        if (order || !is_same_row(a, b))
            FLOE_TRY(delta->visit(delta->context, (order > 0 ? b : a)->key, err));
        if (order <= 0) FLOE_TRY(step(&sides[delta->reading = 0], end, err));
        if (order >= 0) FLOE_TRY(step(&sides[delta->reading = 1], end, err));
    }
    return FLOE_OK;
}

floe_status floe_index_delta_walk(floe_index_delta *delta, floe_view first, floe_view end, floe_error *err) {
    side sides[2] = {0};
    floe_status status = walk(delta, sides, first, end, err);
    for (side *s = sides; s < sides + 2; s++) {
        floe_reftable_iter_free(s->stream);
        for (size_t r = 0; r < s->own.run_count; r++) floe_run_release(&s->own.runs[r]);
        free(s->own.runs);
    }
    return status;
}
