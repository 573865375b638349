/* The read-ahead policy: how much to request, and when. */
#include "io/blob/policy.h"

#include "util/bytes.h"

enum {
    FIRST_BYTES = 32 << 10,   /* the window at the start of a blob, where headers lie */
    SEEK_BYTES = 16 << 10,    /* the window after a seek, and the run that shows a reader to be sequential */
    SMALL_BYTES = 64 << 10,   /* a rest this short is not worth a second round trip */
    DIRECT_BYTES = 256 << 10, /* from here on, a copy costs more than buffering gains */
    /* The window is this many times the run. It opens fully in three round trips, and a reader that stops
     * early wastes a bounded multiple of what it read. */
    GROWTH = 8,
    CRUISE_BYTES = 32 << 20, /* past this, the window grows only for long streams */
    IN_FLIGHT = 4,           /* requests in a window */
    SPLIT_WAYS = 16          /* requests in a transfer, while they can be 2 to 8 MiB long */
};

static uint64_t clamp(uint64_t n, uint64_t least, uint64_t most) {
    return floe_min(floe_max(n, least), most);
}
static uint64_t whole_chunks(uint64_t n) { return n - n % FLOE_BLOB_CHUNK_BYTES; }

static uint64_t window(const floe_reading *r) {
    if (r->run < SEEK_BYTES || r->cap <= FLOE_BLOB_NO_BUFFER) return 0;
    uint64_t ramp = GROWTH * floe_min(r->run, CRUISE_BYTES / GROWTH);
    return floe_min(floe_max(ramp, r->run / 4), r->cap);
}

/* Long requests end where chunks do, so that they need no widening. */
static uint64_t request_length(uint64_t offset, uint64_t window_bytes) {
    if (window_bytes < FLOE_BLOB_CHUNK_BYTES) return window_bytes;
    uint64_t length = clamp(window_bytes / IN_FLIGHT, FLOE_BLOB_CHUNK_BYTES, FLOE_REQUEST_MAX);
    return floe_min(whole_chunks(offset + length + FLOE_BLOB_CHUNK_BYTES / 2) - offset, FLOE_REQUEST_MAX);
}

bool floe_policy_direct(const floe_reading *r) {
    return r->needed > r->requested && r->needed - r->requested >= floe_min(DIRECT_BYTES, r->cap);
}

uint64_t floe_policy_buffered(const floe_reading *r) {
    uint64_t ahead = window(r), rest = r->size - r->requested;
    uint64_t length = request_length(r->requested, ahead);
    if (r->needed > r->requested) {
        length = floe_max(length, r->requested ? SEEK_BYTES : FIRST_BYTES);
        length = floe_max(length, r->needed - r->requested);
    } else {
        uint64_t lead = r->requested - r->needed;
        if (!ahead || (lead > ahead / 2 && lead + length > ahead)) return 0;
    }
    if (rest <= SMALL_BYTES) length = rest;
    return floe_min(floe_min(length, rest), r->cap);
}

uint64_t floe_policy_split(uint64_t total, uint64_t offset, uint64_t end, uint64_t cap) {
    if (total <= FLOE_REQUEST_MAX) return end - offset;
    uint64_t length = clamp(total / SPLIT_WAYS, 2 * FLOE_BLOB_CHUNK_BYTES, FLOE_REQUEST_MAX);
    length = floe_max(floe_min(length, cap / IN_FLIGHT), FLOE_BLOB_CHUNK_BYTES);
    return floe_min(whole_chunks(offset + length), end) - offset;
}

/* Parsers sniff a header and start again, and step back a little all the time. */
uint64_t floe_policy_keep_from(uint64_t position, uint64_t size) {
    if (position <= FLOE_BLOB_CHUNK_BYTES) return 0;
    return position == size ? size : position - SMALL_BYTES;
}
