/* A wave: files that a scan will give one after another, and that are fetched together into one buffer. */
#ifndef FLOE_OPS_SCAN_WAVE_H
#define FLOE_OPS_SCAN_WAVE_H

#include "table/store.h"

typedef struct {
    uint64_t most_bytes;    /* that a wave is charged */
    uint64_t usual_bytes;   /* where a wave ends, unless its first file is longer */
    uint64_t merge_gap;     /* bytes between two files that are worth reading to save a request */
    uint64_t request_bytes; /* at most */
} floe_wave_limits;

typedef struct {
    floe_source *source;
    uint64_t offset;
    size_t at, length; /* in the buffer */
    void *ticket;
    bool under_way;
} floe_flight;

typedef struct floe_wave {
    size_t files;
    size_t bytes;    /* of the buffer. 0 if there is nothing to fetch: no bytes, or a file too long to hold */
    uint64_t charge; /* the buffer, and what it takes to keep track of the files */
    size_t *places;  /* of each file in the buffer */
    floe_flight *flights; /* in the order of the buffer */
    size_t flight_count, flight_cap;
    floe_map sources;

    /* The rest is the prefetcher's. */
    struct floe_wave *next;
    uint64_t first;
    uint8_t *data;
    size_t started, landed;
} floe_wave;

/* Plans a wave for the first of `entries`, and as many after it as the limits allow. Does no I/O. */
floe_status floe_wave_plan(floe_store *store, const floe_entry *entries, size_t count,
                           floe_wave_limits limits, floe_wave **out, floe_error *err);
/* None of its flights is under way. */
void floe_wave_free(floe_wave *wave);

#endif
