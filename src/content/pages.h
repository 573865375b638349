/* Unpacks compressed pages, and remembers those that hold more files than were asked for.
 *
 * A reader unpacks a page once for all the files that it takes from it in a row. If it leaves some of the
 * page unused, the page goes to a small cache, since whoever reads files one by one will come back for them.
 */
#ifndef FLOE_CONTENT_PAGES_H
#define FLOE_CONTENT_PAGES_H

#include "content/ref.h"
#include "pack/page.h"
#include "util/buf.h"
#include "util/cache.h"

#include <stdatomic.h>

/* Serves one thread at a time. One that starts as {0} has no cache. */
typedef struct {
    struct floe_pages *cache; /* gets the pages that are left partly unused. May be NULL */
    unsigned generation;      /* of that cache, when the reader was taken */
    floe_page_unpacker unpacker;
    floe_buf stored;       /* for its user to fetch a page into */
    floe_buf plain;        /* the page that it holds, or empty */
    uint64_t pack, offset; /* of that page */
    uint64_t used;         /* of its bytes */
} floe_page_reader;

void floe_page_reader_release(floe_page_reader *reader);

/* Each of these puts a compressed item into `data`, and checks it.
 *
 * False unless the reader holds its page. */
bool floe_page_reader_reuse(floe_page_reader *reader, const floe_pack_item *item, void *data);
/* Unpacks `stored`, which is its page. */
floe_status floe_page_reader_unpack(floe_page_reader *reader, const floe_pack_item *item, floe_view stored,
                                    void *data, floe_error *err);

/* Lends other bytes of the page that an item was just taken from, unchecked. False if it has no such bytes.
 */
bool floe_page_reader_lend(floe_page_reader *reader, const floe_pack_item *item, uint64_t start,
                           uint64_t size, floe_view *out);

/* Tells pages apart, as a key of a map. */
static inline uint64_t floe_page_key(uint64_t pack, uint64_t offset) {
    return floe_hash(floe_view_at((uint64_t[]){pack, offset}, 2 * sizeof(uint64_t)));
}

/* ---- The cache, which threads share ---- */

enum { FLOE_IDLE_PAGE_READERS = 4 };

typedef struct floe_pages {
    floe_cache kept;
    atomic_uint generation; /* grows when it is cleared */
    floe_lock lock;         /* guards the rest */
    floe_page_reader idle[FLOE_IDLE_PAGE_READERS];
    size_t idle_count;
} floe_pages;

void floe_pages_init(floe_pages *pages, size_t bytes);
void floe_pages_release(floe_pages *pages);
/* Forgets all pages, also those that readers are fetching or holding now. */
void floe_pages_clear(floe_pages *pages);

/* As floe_page_reader_reuse, from the cache. */
bool floe_pages_recall(floe_pages *pages, const floe_pack_item *item, void *data);

/* A reader that fills this cache, with the memory of an earlier one. Take it before fetching for it. */
floe_page_reader floe_pages_take(floe_pages *pages);
void floe_pages_give(floe_pages *pages, floe_page_reader *reader);

#endif
