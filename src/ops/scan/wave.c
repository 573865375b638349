/* Chooses the files of a wave, and has the planner merge them into requests. */
#include "ops/scan/wave.h"

#include "content/content.h"
#include "io/plan.h"

#include <stdlib.h>

enum {
    FRAMING_BYTES = 64,  /* no more lies between neighbours in a pack */
    TRACKING_BYTES = 192 /* an entry, a place and a flight */
};

void floe_wave_free(floe_wave *wave) {
    if (!wave) return;
    floe_content_sources_close(&wave->sources);
    free(wave->places);
    free(wave->flights);
    free(wave->data);
    free(wave);
}

static size_t files_that_fit(const floe_entry *entries, size_t count, floe_wave_limits limits) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += entries[i].size + FRAMING_BYTES + TRACKING_BYTES;
        if (bytes > (i ? limits.usual_bytes : limits.most_bytes)) return i;
    }
    return count;
}

/* A long span is cut into requests of equal length. */
static floe_status add_span(floe_wave *wave, const floe_plan *plan, const floe_span *span,
                            uint64_t request_bytes, floe_error *err) {
    for (size_t i = span->first; i < span->end; i++)
        wave->places[plan->items[i].index] = wave->bytes + (size_t)(plan->items[i].offset - span->offset);
    size_t left = (size_t)((span->length + request_bytes - 1) / request_bytes);
    if (!floe_array_reserve(wave->flights, wave->flight_cap, wave->flight_count + left + 1))
        return floe_no_memory(err);
    for (size_t done = 0; left; left--) {
        size_t length = (span->length - done) / left;
        wave->flights[wave->flight_count++] =
            (floe_flight){span->source, span->offset + done, wave->bytes + done, .length = length};
        done += length;
    }
    wave->bytes += span->length;
    return FLOE_OK;
}

/* Gaps take memory too. Where they do not fit, only shorter ones are read. */
static floe_status lay_out(floe_wave *wave, const floe_wanted *wanted, floe_wave_limits limits,
                           floe_error *err) {
    floe_plan_options options = {.size = sizeof options, .merge_cap = limits.most_bytes};
    floe_plan plan;
    floe_status s = floe_plan_init(&plan, wanted, wave->files, &options, err);
    for (uint64_t gap = limits.merge_gap; !s; gap /= 4) {
        plan.options.merge_gap = floe_max(gap, FRAMING_BYTES);
        plan.planned = wave->bytes = wave->flight_count = 0;
        for (floe_span span; !s && floe_plan_next(&plan, &span);)
            s = add_span(wave, &plan, &span, limits.request_bytes, err);
        wave->charge = wave->bytes + wave->files * TRACKING_BYTES;
        if (wave->charge <= limits.most_bytes || gap <= FRAMING_BYTES) break;
    }
    floe_plan_release(&plan);
    return s;
}

static floe_status plan_requests(floe_store *store, floe_wave *wave, const floe_entry *entries,
                                 floe_wave_limits limits, floe_error *err) {
    floe_wanted *wanted = calloc(wave->files, sizeof *wanted);
    wave->places = calloc(wave->files, sizeof *wave->places);
    floe_status s = wanted && wave->places ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < wave->files; i++) {
        wanted[i].range = (floe_range){entries[i].offset, (size_t)entries[i].size, NULL};
        s = floe_content_source(floe_store_content(store), &wave->sources, entries[i].pack, &wanted[i].source,
                                err);
    }
    if (!s) s = lay_out(wave, wanted, limits, err);
    free(wanted);
    return s;
}

floe_status floe_wave_plan(floe_store *store, const floe_entry *entries, size_t count,
                           floe_wave_limits limits, floe_wave **out, floe_error *err) {
    floe_wave *wave = *out = calloc(1, sizeof *wave);
    if (!wave) return floe_no_memory(err);
    if (!(wave->files = files_that_fit(entries, count, limits))) {
        /* The file will be read straight to its place. The charge keeps the scan from running far past it. */
        wave->files = 1;
        wave->charge = limits.most_bytes;
        return FLOE_OK;
    }
    floe_status s = plan_requests(store, wave, entries, limits, err);
    if (!s) return FLOE_OK;
    floe_wave_free(wave);
    *out = NULL;
    return s;
}
