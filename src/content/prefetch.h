/* Fetches a queue of files ahead of their use, within a budget. Files are numbered as they join it. It has no
 * thread: requests run in the backend between its calls. */
#ifndef FLOE_CONTENT_PREFETCH_H
#define FLOE_CONTENT_PREFETCH_H

#include "content/fetch_group.h"

/* Set the first five fields, and leave the others zero. */
typedef struct {
    floe_content *content;
    uint64_t budget;
    uint64_t most_gap; /* between files that share a request */
    bool mixed;        /* neighbours in a pack are far apart in the queue, so groups have to be long */
    bool local;        /* the packs are open: it fetches nothing, and only unpacks each page once */

    floe_fetch_group *first, *last;
    floe_fetch_group *waiting; /* the last group, if the budget has had no room for it yet */
    uint64_t queued;           /* the number of the next file to join */
    uint64_t held, dropped;    /* what groups are charged, and what past ones were */
    uint8_t *spare;            /* a past group's buffer, for the next */
    floe_page_reader reader;
    uint64_t held_page; /* as the last group leaves it */
    uint8_t *aside;     /* the second buffer of one group */
    size_t aside_cap;
    floe_fetch_group *has_aside; /* that group, or NULL */
    size_t under_way;
    unsigned fork_generation;
} floe_prefetch;

void floe_prefetch_release(floe_prefetch *prefetch);

/* Forgets the files before number `file`, and starts what that makes room for. */
floe_status floe_prefetch_advance(floe_prefetch *prefetch, uint64_t file, floe_error *err);
bool floe_prefetch_wants_more(const floe_prefetch *prefetch);
/* Queues at least the first of `entries`. */
floe_status floe_prefetch_add(floe_prefetch *prefetch, const floe_entry *entries, size_t count,
                              floe_error *err);
/* The number of the first file for which there is no room yet. */
static inline uint64_t floe_prefetch_reach(const floe_prefetch *prefetch) {
    return prefetch->waiting ? prefetch->waiting->first : prefetch->queued;
}

/* Copies and checks file number `file`. `*done` is false if it was not fetched or did not come intact: a
 * plain read then gets it, or says what is wrong. */
floe_status floe_prefetch_read(floe_prefetch *prefetch, uint64_t file, const floe_entry *entry, void *data,
                               bool *done, floe_error *err);

#endif
