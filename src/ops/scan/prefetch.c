/* Keeps a queue of waves, and starts and awaits their requests in order. */
#include "ops/scan/prefetch.h"

#include "content/content.h"
#include "io/backend.h"
#include "os/bulk.h"
#include "util/hash.h"
#include "util/source.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_UNDER_WAY = 256,
    LAST_FLIGHTS = 32,
    SPARE_BYTES = 32 << 20, /* malloc itself reuses shorter buffers, and takes longer ones from the kernel */
    PLAIN_WAVE_BYTES = 8 << 20,
    RAMP = 8, /* a scan is taken to go on for this many times what it has used */
    /* Fetched at the start. It grows with what has been used, since a caller may want only a few files. */
    FIRST_AHEAD_BYTES = 64 << 20
};

/* Takes back the requests that have not been awaited. */
static void recall(floe_prefetch *p, floe_wave *wave) {
    for (; wave->started > wave->landed; p->under_way--) {
        floe_flight *f = &wave->flights[--wave->started];
        if (f->under_way) f->source->ops.cancel(f->source->self, f->ticket);
        f->under_way = false;
    }
}

static void drop_first(floe_prefetch *p) {
    floe_wave *wave = p->first;
    recall(p, wave);
    if (!(p->first = wave->next)) p->last = NULL;
    if (wave == p->waiting)
        p->waiting = NULL;
    else
        p->held -= wave->charge;
    p->dropped += wave->charge;
    if (!p->spare && wave->data && wave->bytes >= SPARE_BYTES) {
        p->spare = wave->data;
        wave->data = NULL;
    }
    floe_wave_free(wave);
}

void floe_prefetch_release(floe_prefetch *p) {
    while (p->first) drop_first(p);
    free(p->spare);
    p->spare = NULL;
}

/* A mixed wave is of no use until all of it is there, so the next leaves it the bandwidth until it nearly is.
 */
static bool must_yield(const floe_prefetch *p, const floe_wave *wave) {
    return p->mixed && wave != p->first && p->first->flight_count - p->first->landed > LAST_FLIGHTS;
}

/* A request that fails to start leaves its files to a plain read. */
static void start_flights(floe_prefetch *p) {
    /* The child of a fork would otherwise repeat its parent's requests one by one, as it awaits them. */
    for (floe_wave *wave = p->first; wave && p->fork_generation != floe_fork_generation(); wave = wave->next)
        recall(p, wave);
    p->fork_generation = floe_fork_generation();
    for (floe_wave *wave = p->first; wave && wave != p->waiting && !must_yield(p, wave); wave = wave->next)
        for (; wave->started < wave->flight_count; p->under_way++) {
            if (p->under_way == MOST_UNDER_WAY) return;
            floe_flight *f = &wave->flights[wave->started++];
            floe_range range = {f->offset, f->length, wave->data + f->at};
            f->under_way = !f->source->ops.start(f->source->self, &range, &f->ticket, NULL);
        }
}

/* Memory that has been touched is far quicker to fill than new memory. */
static uint8_t *take_buffer(floe_prefetch *p, size_t bytes) {
    uint8_t *data = realloc(p->spare, bytes);
    if (data) p->spare = NULL;
    floe_bulk_advise(data, bytes);
    return data;
}

static floe_status launch(floe_prefetch *p, floe_error *err) {
    floe_wave *wave = p->waiting;
    if (wave && p->held + wave->charge <= p->budget) {
        if (wave->bytes && !(wave->data = take_buffer(p, wave->bytes))) return floe_no_memory(err);
        p->held += wave->charge;
        p->waiting = NULL;
    }
    start_flights(p);
    return FLOE_OK;
}

floe_status floe_prefetch_advance(floe_prefetch *p, uint64_t file, floe_error *err) {
    while (p->first && p->first->first + p->first->files <= file) drop_first(p);
    p->queued = floe_max(p->queued, file);
    return launch(p, err);
}

bool floe_prefetch_wants_more(const floe_prefetch *p) {
    if (p->waiting) return false;
    return p->first == p->last || (p->under_way < MOST_UNDER_WAY && p->held < FIRST_AHEAD_BYTES + p->dropped);
}

floe_status floe_prefetch_add(floe_prefetch *p, const floe_entry *entries, size_t count, floe_error *err) {
    /* Half of the budget, so that one wave can come while another is used. */
    floe_wave_limits limits = {
        .most_bytes = p->budget / 2,
        .usual_bytes = p->mixed ? p->budget / 2 : floe_min(p->budget / 8, PLAIN_WAVE_BYTES),
        .merge_gap = floe_min(floe_content_merge_gap(floe_store_content(p->store)), p->most_gap),
        .request_bytes =
            floe_content_request_bytes(floe_store_content(p->store), p->budget, RAMP * p->dropped)};
    FLOE_TRY(floe_wave_plan(p->store, entries, count, limits, &p->waiting, err));
    *(p->last ? &p->last->next : &p->first) = p->waiting;
    p->last = p->waiting;
    p->last->first = p->queued;
    p->queued += p->last->files;
    return launch(p, err);
}

/* Awaits requests until the wave's first `bytes` are there. What failed reads as zeros, and so fails its
 * checksum. Damage is left for the plain read to report, which can tell whose it is. */
static floe_status land(floe_prefetch *p, floe_wave *wave, size_t bytes, floe_error *err) {
    while (wave->landed < wave->flight_count && wave->flights[wave->landed].at < bytes) {
        start_flights(p);
        floe_flight *f = &wave->flights[wave->landed++];
        floe_status s = f->under_way ? f->source->ops.wait(f->source->self, f->ticket, err) : FLOE_CORRUPT;
        f->under_way = false;
        p->under_way--;
        if (s) memset(wave->data + f->at, 0, f->length);
        if (s && !floe_is_damage(s)) return s;
    }
    return FLOE_OK;
}

floe_status floe_prefetch_read(floe_prefetch *p, uint64_t file, const floe_entry *entry, void *data,
                               bool *done, floe_error *err) {
    floe_wave *wave = p->first;
    if ((*done = !entry->size)) return FLOE_OK;
    for (; wave && wave != p->waiting && file >= wave->first + wave->files; wave = wave->next)
        FLOE_TRY(land(p, wave, wave->bytes, err)); /* or its requests might hold all places */
    if (!wave || !wave->data || file < wave->first) return FLOE_OK;
    size_t at = wave->places[file - wave->first];
    FLOE_TRY(land(p, wave, at + (size_t)entry->size, err));
    *done = floe_copy_hash(data, (floe_view){wave->data + at, (size_t)entry->size}, NULL) == entry->checksum;
    return FLOE_OK;
}
