/* Running estimates of latency, bandwidth and the server's clock. */
#include "io/http/link.h"

#include "util/bytes.h"

enum {
    /* Until there are measurements, those of a cloud's storage from within its region. */
    USUAL_LATENCY_US = 20000,
    USUAL_BYTES_PER_US = 80,
    TIMED_BODY_BYTES =
        256 * FLOE_KIB, /* a shorter body may have been in the socket before its head was read */
    LEAST_GAP = 32 * FLOE_KIB,
    MOST_GAP = FLOE_MIB,
    CLOCK_TRUSTED_US = 300 * 1000000
};

/* Queues make a sample worse than the link, and nothing makes it better, so good news weighs more. */
static double blend(double estimate, double sample, bool better) {
    return estimate > 0 ? estimate + (sample - estimate) / (better ? 2 : 16) : sample;
}

void floe_http_link_note_read(floe_http_link *link, int64_t latency_us, uint64_t body_bytes,
                              int64_t body_us) {
    double latency = (double)latency_us + 1, rate = (double)body_bytes / ((double)body_us + 1);
    link->latency_us = blend(link->latency_us, latency, latency < link->latency_us);
    if (body_bytes >= TIMED_BODY_BYTES)
        link->bytes_per_us = blend(link->bytes_per_us, rate, rate > link->bytes_per_us);
}

uint64_t floe_http_link_merge_gap(floe_http_link link) {
    double gap = (link.latency_us > 0 ? link.latency_us : USUAL_LATENCY_US) *
                 (link.bytes_per_us > 0 ? link.bytes_per_us : USUAL_BYTES_PER_US);
    return gap > MOST_GAP ? MOST_GAP : floe_max((uint64_t)gap, LEAST_GAP);
}

static bool knows_clock(const floe_http_link *link, int64_t now_us) {
    return link->clock_seen_us && now_us - link->clock_seen_us < CLOCK_TRUSTED_US;
}

/* A date is rounded down to a second and arrives late, so the greatest offset is the truest. */
void floe_http_link_note_date(floe_http_link *link, int64_t date_us, int64_t now_us) {
    if (knows_clock(link, now_us) && date_us - now_us < link->clock_offset_us) return;
    link->clock_offset_us = date_us - now_us;
    link->clock_seen_us = now_us;
}

bool floe_http_link_date(floe_http_link link, int64_t now_us, int64_t *date_us) {
    *date_us = now_us + link.clock_offset_us;
    return knows_clock(&link, now_us);
}
