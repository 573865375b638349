/* Files that a scan will give one after another, and that are fetched together into one buffer.
 *
 * A page is fetched once for all of its files. It is unpacked when the first is read, and serves those that
 * follow at once. If other pages come in between, it is *scattered*: all of its files are then set aside in a
 * second buffer, where they wait for their turn. */
#ifndef FLOE_CONTENT_FETCH_GROUP_H
#define FLOE_CONTENT_FETCH_GROUP_H

#include "content/content.h"

typedef struct {
    uint64_t most_bytes;    /* that a group is charged, with half of what it sets aside */
    uint64_t usual_bytes;   /* where a group ends, unless its first file is longer */
    uint64_t merge_gap;     /* bytes between two files that are worth reading to save a request */
    uint64_t most_gap;      /* the same, as if nothing were compressed */
    uint64_t request_bytes; /* at most */
    uint64_t held_page;     /* the key of a page that the group before leaves unpacked, or 0 */
    bool local;             /* nothing is fetched ahead, but scattered pages are still unpacked once */
} floe_fetch_group_limits;

#define FLOE_NO_PLACE SIZE_MAX

typedef struct {
    size_t at; /* of its bytes or its page in the buffer. FLOE_NO_PLACE if they are not fetched */
    /* The rest is for a file that may share its page. */
    uint32_t next;        /* the files of a page form a ring */
    uint32_t start, size; /* in the page */
    bool scattered, is_aside;
    size_t aside; /* its place in the second buffer */
} floe_group_file;

typedef struct {
    floe_source *source;
    uint64_t offset;
    size_t at, length; /* in the buffer */
    void *ticket;
    bool under_way;
} floe_group_request;

typedef struct floe_fetch_group {
    size_t count;
    floe_group_file *files;       /* NULL for a file that is divided, or too long to hold */
    size_t bytes, aside_bytes;    /* of the two buffers */
    uint64_t charge;              /* the first buffer, and what it takes to keep track of the files */
    uint64_t held_page;           /* for the limits of the next group */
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
