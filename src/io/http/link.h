/* What replies tell of the way to the server: its latency, its bandwidth and its clock. Does no I/O. */
#ifndef FLOE_IO_HTTP_LINK_H
#define FLOE_IO_HTTP_LINK_H

#include <floeberg/base.h>

/* Starts as {0}. Times without a date are those of floe_monotonic_us. */
typedef struct {
    double latency_us;   /* from a read's request to the head of its reply */
    double bytes_per_us; /* of one connection */
    int64_t clock_offset_us, clock_seen_us;
} floe_http_link;

void floe_http_link_note_read(floe_http_link *link, int64_t latency_us, uint64_t body_bytes, int64_t body_us);
/* The bytes that take as long to arrive as one more request would. */
uint64_t floe_http_link_merge_gap(floe_http_link link);

void floe_http_link_note_date(floe_http_link *link, int64_t date_us, int64_t now_us);
/* The server's time, at most a second early. False unless a recent reply had a date. */
bool floe_http_link_date(floe_http_link link, int64_t now_us, int64_t *date_us);

#endif
