/* Takes an iterator past tombstones. Long runs of them are remembered and jumped over, or a seek to each of
 * their keys would take quadratic time. */
#include "format/reftable/iter.h"

#include <stdlib.h>

enum { LONG_RUN = 16, MOST_RUNS = 1024 };

static void forget_runs(floe_tombstone_runs *runs) {
    while (runs->count) {
        floe_tombstone_run *run = runs->items + --runs->count;
        floe_buf_release(&run->first);
        floe_buf_release(&run->stop);
    }
}

void floe_tombstone_runs_release(floe_tombstone_runs *runs) {
    forget_runs(runs);
    free(runs->items);
    floe_buf_release(&runs->entered_at);
}

/* The place of the first run that stops after `key`. */
static size_t find_run(const floe_tombstone_runs *runs, floe_view key) {
    size_t low = 0;
    for (size_t high = runs->count; low < high;) {
        size_t middle = (low + high) / 2;
        floe_view stop = floe_buf_view(&runs->items[middle].stop);
        if (!stop.len || floe_key_before(key, stop))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Memory stays bounded: when the runs get too many, a run must be twice as long to count. */
static floe_status insert_run(floe_tombstone_runs *runs, size_t place, const floe_reftable_entry *stop,
                              floe_error *err) {
    if (runs->count == MOST_RUNS) {
        forget_runs(runs);
        runs->doublings++;
        return FLOE_OK;
    }
    if (!floe_array_reserve(runs->items, runs->cap, runs->count + 1)) return floe_no_memory(err);
    floe_tombstone_run run = {.first = runs->entered_at};
    if (stop) FLOE_TRY(floe_buf_set(&run.stop, stop->key, err));
    runs->entered_at = (floe_buf){0};
    memmove(runs->items + place + 1, runs->items + place, (runs->count++ - place) * sizeof run);
    runs->items[place] = run;
    return FLOE_OK;
}

static bool is_tombstone(const floe_reftable_entry *entry) { return entry && entry->deleted; }

static floe_status cross_long_run(floe_reftable_iter *it, const floe_reftable_entry **entry,
                                  floe_error *err) {
    floe_tombstone_runs *runs = &it->runs;
    size_t place = find_run(runs, (*entry)->key);
    floe_tombstone_run *known = place < runs->count ? runs->items + place : NULL;
    if (!known || floe_key_before((*entry)->key, floe_buf_view(&known->first))) {
        FLOE_TRY(floe_buf_set(&runs->entered_at, (*entry)->key, err));
        do {
            FLOE_TRY(floe_reftable_stream_next(it, entry, err));
            if (!is_tombstone(*entry)) return insert_run(runs, place, *entry, err);
        } while (!known || floe_key_before((*entry)->key, floe_buf_view(&known->first)));
        floe_buf spare = known->first;
        known->first = runs->entered_at;
        runs->entered_at = spare;
    }
    if (!known->stop.len) {
        it->state = ITER_AT_END;
        *entry = NULL;
        return FLOE_OK;
    }
    FLOE_TRY(floe_reftable_stream_seek(it, floe_buf_view(&known->stop), err));
    return floe_reftable_stream_next(it, entry, err);
}

floe_status floe_tombstones_pass(floe_reftable_iter *it, const floe_reftable_entry **entry, floe_error *err) {
    uint64_t long_run = (uint64_t)LONG_RUN << it->runs.doublings;
    for (uint64_t passed = 0; is_tombstone(*entry); passed++)
        FLOE_TRY(passed < long_run ? floe_reftable_stream_next(it, entry, err)
                                   : cross_long_run(it, entry, err));
    return FLOE_OK;
}
