/* Files that a scan will give one after another, and that are fetched together into one buffer. */
#ifndef FLOE_CONTENT_FETCH_GROUP_H
#define FLOE_CONTENT_FETCH_GROUP_H

#include "content/content.h"

typedef struct {
    uint64_t most_bytes;    /* that a group is charged */
    uint64_t usual_bytes;   /* where a group ends, unless its first file is longer */
    uint64_t merge_gap;     /* bytes between two files that are worth reading to save a request */
    uint64_t request_bytes; /* at most */
} floe_fetch_group_limits;

typedef struct {
    floe_source *source;
    uint64_t offset;
    size_t at, length; /* in the buffer */
    void *ticket;
    bool under_way;
} floe_group_request;

typedef struct floe_fetch_group {
    size_t files;
    size_t bytes;    /* of the buffer. 0 if there is nothing to fetch: no bytes, or a file too long to hold */
    uint64_t charge; /* the buffer, and what it takes to keep track of the files */
    size_t *places;  /* of each file in the buffer */
    floe_group_request *requests; /* in the order of the buffer */
    size_t request_count, request_cap;
    floe_map sources;

    /* The rest is the prefetcher's. */
    struct floe_fetch_group *next;
    uint64_t first;
    uint8_t *data;
    size_t started, awaited;
} floe_fetch_group;

/* Plans a group for the first of `entries`, and as many after it as the limits allow. Does no I/O. */
floe_status floe_fetch_group_plan(floe_content *content, const floe_entry *entries, size_t count,
                                  floe_fetch_group_limits limits, floe_fetch_group **out, floe_error *err);
/* None of its requests is under way. */
void floe_fetch_group_free(floe_fetch_group *group);

#endif
