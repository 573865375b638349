/* An external merge sort. Records are the same on disk as in memory. */
#include "util/sorter.h"

#include "util/buf.h"
#include "util/file.h"
#include "util/heap.h"
#include "util/records.h"

#include <stdlib.h>

enum { MOST_RUNS = 128, FILE_STEP = 32 << 10, FETCH_AHEAD = 8 };

/* Reads a spilled run, or the records in memory. */
typedef struct {
    uint64_t start, end, at;
    floe_buf window;
    size_t used;
    floe_sorted record;
} run;

struct floe_sorter {
    size_t memory;
    uint64_t total;
    floe_buf arena;
    floe_record_place *places;
    size_t count, cap;
    bool disordered; /* whether `places` needs sorting */
    int fd;
    floe_buf pending; /* bytes on their way to the file */
    uint64_t file_length;
    floe_buf last; /* the record that ends the last run */
    run *runs, in_memory;
    size_t run_count, run_cap, heap_cap;
    floe_heap heap;
    bool lent;
};

/* Fetches ahead, since the records are asked for in turn, and lie anywhere. */
static const uint8_t *record_at(const floe_sorter *s, size_t index) {
    if (index + FETCH_AHEAD < s->count) {
        const uint8_t *later = s->arena.data + s->places[index + FETCH_AHEAD].offset;
        __builtin_prefetch(later);
        __builtin_prefetch(later + 64);
    }
    return s->arena.data + s->places[index].offset;
}

static bool run_before(const void *a, const void *b) {
    return floe_record_compare(((const run *)a)->record, ((const run *)b)->record) < 0;
}

floe_status floe_sorter_new(size_t memory, floe_sorter **out, floe_error *err) {
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    **out = (floe_sorter){.memory = memory, .fd = -1, .heap.before = run_before};
    return FLOE_OK;
}

static void drop_runs(floe_sorter *s) {
    while (s->run_count) floe_buf_release(&s->runs[--s->run_count].window);
    floe_close(s->fd);
}

void floe_sorter_free(floe_sorter *s) {
    if (!s) return;
    drop_runs(s);
    floe_buf_release(&s->arena);
    floe_buf_release(&s->pending);
    floe_buf_release(&s->last);
    free(s->places);
    free(s->runs);
    free(s->heap.items);
    free(s);
}

uint64_t floe_sorter_count(const floe_sorter *s) { return s->total; }

static void sort_memory(floe_sorter *s) {
    if (s->disordered) floe_records_sort(s->places, s->count, s->arena.data);
    s->disordered = false;
}

static floe_status flush(floe_sorter *s, int fd, floe_error *err) {
    FLOE_TRY(floe_buf_status(&s->pending, err));
    floe_status status = floe_scratch_write(fd, floe_buf_view(&s->pending), err);
    s->pending.len = 0;
    return status;
}

static floe_status write_record(floe_sorter *s, int fd, const uint8_t *raw, floe_error *err) {
    floe_buf_append(&s->pending, raw, floe_record_length(raw));
    return s->pending.len < 8 * (size_t)FILE_STEP ? FLOE_OK : flush(s, fd, err);
}

/* Merges all runs and the records in memory into one run, in a new file. */
static floe_status merge_runs(floe_sorter *s, floe_error *err) {
    int fd;
    FLOE_TRY(floe_scratch_open(&fd, err));
    const floe_sorted *record;
    floe_status status = floe_sorter_rewind(s, err);
    while (!status && !(status = floe_sorter_next(s, &record, err)) && record)
        status = write_record(s, fd, record->key.data - FLOE_RECORD_HEADER, err);
    if (status || (status = flush(s, fd, err))) {
        floe_close(fd);
        return status;
    }
    drop_runs(s);
    s->fd = fd;
    s->runs[s->run_count++] = (run){.end = s->file_length + s->arena.len};
    s->last.len = 0;
    return FLOE_OK;
}

static floe_status append_run(floe_sorter *s, floe_error *err) {
    if (s->fd < 0) FLOE_TRY(floe_scratch_open(&s->fd, err));
    sort_memory(s);
    /* Input that comes in order makes one long run. */
    if (!s->last.len ||
        floe_record_compare(floe_record_decode(s->last.data), floe_record_decode(record_at(s, 0))) > 0) {
        if (!floe_array_reserve(s->runs, s->run_cap, s->run_count + 1)) return floe_no_memory(err);
        s->runs[s->run_count++] = (run){.start = s->file_length};
    }
    for (size_t i = 0; i < s->count; i++) FLOE_TRY(write_record(s, s->fd, record_at(s, i), err));
    FLOE_TRY(flush(s, s->fd, err));
    s->runs[s->run_count - 1].end = s->file_length + s->arena.len;
    const uint8_t *last = record_at(s, s->count - 1);
    return floe_buf_set(&s->last, floe_view_at(last, floe_record_length(last)), err);
}

floe_status floe_sorter_add(floe_sorter *s, floe_view key, floe_view value, floe_error *err) {
    if (s->count && s->arena.len + s->count * sizeof *s->places >= s->memory) {
        FLOE_TRY(s->run_count < MOST_RUNS ? append_run(s, err) : merge_runs(s, err));
        s->file_length += s->arena.len;
        s->arena.len = s->count = 0;
    }
    s->heap.count = 0;
    if (!floe_array_reserve(s->places, s->cap, s->count + 1)) return floe_no_memory(err);
    s->places[s->count].offset = s->arena.len;
    uint8_t *raw = floe_buf_extend(&s->arena, FLOE_RECORD_HEADER + key.len + 1 + value.len);
    if (!raw) return floe_no_memory(err);
    floe_store_le(raw, key.len, 4);
    floe_store_le(raw + 4, value.len, 4);
    memcpy(raw + FLOE_RECORD_HEADER, key.data, key.len);
    raw[FLOE_RECORD_HEADER + key.len] = 0;
    memcpy(raw + FLOE_RECORD_HEADER + key.len + 1, value.data, value.len);
    if (s->count && !s->disordered)
        s->disordered =
            floe_record_compare(floe_record_decode(record_at(s, s->count - 1)), floe_record_decode(raw)) > 0;
    s->count++;
    s->total++;
    return FLOE_OK;
}

/* Makes the run's window hold `length` unread bytes. */
static floe_status fill(floe_sorter *s, run *r, size_t length, floe_error *err) {
    size_t held = r->window.len - r->used;
    if (held >= length) return FLOE_OK;
    if (held) memmove(r->window.data, r->window.data + r->used, held);
    r->window.len = held;
    r->used = 0;
    size_t more = (size_t)floe_max(length - held, floe_min(FILE_STEP, r->end - r->at));
    uint8_t *to = floe_buf_extend(&r->window, more);
    if (!to) return floe_no_memory(err);
    r->at += more;
    return floe_read_exactly(s->fd, "a temporary file", r->at - more, more, to, err);
}

static floe_status step(floe_sorter *s, run *r, bool *ended, floe_error *err) {
    *ended = r->at == r->end && r->used == r->window.len;
    if (*ended) return FLOE_OK;
    if (r == &s->in_memory) {
        r->record = floe_record_decode(record_at(s, (size_t)r->at++));
        return FLOE_OK;
    }
    FLOE_TRY(fill(s, r, FLOE_RECORD_HEADER, err));
    size_t length = floe_record_length(r->window.data + r->used);
    FLOE_TRY(fill(s, r, length, err));
    r->record = floe_record_decode(r->window.data + r->used);
    r->used += length;
    return FLOE_OK;
}

floe_status floe_sorter_rewind(floe_sorter *s, floe_error *err) {
    sort_memory(s);
    s->in_memory = (run){.end = s->count};
    s->heap.count = 0;
    s->lent = false;
    if (!floe_array_reserve(s->heap.items, s->heap_cap, s->run_count + 1)) return floe_no_memory(err);
    for (size_t i = 0; i <= s->run_count; i++) {
        run *r = i < s->run_count ? &s->runs[i] : &s->in_memory;
        r->at = r->start;
        r->used = r->window.len = 0;
        bool ended;
        FLOE_TRY(step(s, r, &ended, err));
        if (!ended) s->heap.items[s->heap.count++] = r;
    }
    floe_heap_build(&s->heap);
    return FLOE_OK;
}

floe_status floe_sorter_next(floe_sorter *s, const floe_sorted **out, floe_error *err) {
    *out = NULL;
    if (s->lent && s->heap.count) {
        bool ended;
        FLOE_TRY(step(s, s->heap.items[0], &ended, err));
        floe_heap_advance(&s->heap, ended);
    }
    s->lent = true;
    if (s->heap.count) *out = &((run *)s->heap.items[0])->record;
    return FLOE_OK;
}
