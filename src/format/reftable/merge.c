/* Merges sorted streams through a heap of their first entries. */
#include "format/reftable/iter.h"
#include "format/reftable/table.h"
#include "util/heap.h"

#include <stdlib.h>

typedef struct {
    floe_reftable_iter *it;
    const floe_reftable_entry *entry; /* its first that has not been passed */
} stream;

typedef struct {
    floe_reftable_iter base;
    floe_heap heap; /* of the streams that have not ended */
    bool started;   /* the heap is built, and its top was handed out */
    bool by_object; /* which of its two positions a stream is read at */
    void (*release)(void *owner);
    void *owner;
    size_t count;
    stream streams[]; /* oldest first */
} merge;

/* Among equal keys, the newest comes first. */
static bool precedes(const void *left, const void *right) {
    const stream *a = left, *b = right;
    floe_view x = a->entry->key, y = b->entry->key;
    size_t shared = floe_key_shared(x, y);
    return shared == x.len && shared == y.len ? a > b : floe_key_before_at(x, y, shared);
}

static const floe_reftable_entry *entry_at(const merge *m, size_t at) {
    return ((const stream *)m->heap.items[at])->entry;
}

static floe_status pull(const merge *m, stream *from, floe_error *err) {
    return (m->by_object ? from->it->ops->next_object : from->it->ops->next)(from->it, &from->entry, err);
}

/* `at` is the top or a child of it, so whatever takes its place can only move down. */
REFTABLE_INLINE floe_status advance(merge *m, size_t at, floe_error *err) {
    FLOE_TRY(pull(m, m->heap.items[at], err));
    if (!entry_at(m, at)) m->heap.items[at] = m->heap.items[--m->heap.count];
    floe_heap_sink(&m->heap, at);
    return FLOE_OK;
}

static floe_status build_heap(merge *m, floe_error *err) {
    m->heap.count = 0;
    for (stream *from = m->streams; from < m->streams + m->count; from++) {
        FLOE_TRY(pull(m, from, err));
        if (from->entry) m->heap.items[m->heap.count++] = from;
    }
    floe_heap_build(&m->heap);
    m->started = true;
    return FLOE_OK;
}

/* The top goes last: its key, which the older entries are held against, lives only until then. */
static floe_status pass_top_key(merge *m, floe_error *err) {
    for (size_t child = 1; child <= 2; child++)
        while (child < m->heap.count && floe_key_equal(entry_at(m, child)->key, entry_at(m, 0)->key))
            FLOE_TRY(advance(m, child, err));
    return m->heap.count ? advance(m, 0, err) : FLOE_OK;
}

static floe_status next(floe_reftable_iter *base, const floe_reftable_entry **out, floe_error *err) {
    merge *m = (merge *)base;
    FLOE_TRY(m->started ? pass_top_key(m, err) : build_heap(m, err));
    *out = m->heap.count ? entry_at(m, 0) : NULL;
    return FLOE_OK;
}

static floe_status seek(floe_reftable_iter *base, floe_view key, floe_error *err) {
    merge *m = (merge *)base;
    m->started = m->by_object = false;
    for (size_t i = 0; i < m->count; i++) {
        floe_reftable_iter *it = m->streams[i].it;
        FLOE_TRY((it->ops->begin_seek ? it->ops->begin_seek : it->ops->seek)(it, key, err));
    }
    for (size_t i = 0; i < m->count; i++) {
        floe_reftable_iter *it = m->streams[i].it;
        if (it->ops->end_seek) FLOE_TRY(it->ops->end_seek(it, key, err));
    }
    return FLOE_OK;
}

static floe_status find_from(merge *m, const stream *oldest, floe_view key, const floe_reftable_entry **out,
                             floe_error *err) {
    *out = NULL;
    for (const stream *from = m->streams + m->count; from > oldest && !*out;)
        FLOE_TRY(floe_reftable_stream_find((--from)->it, key, out, err));
    return FLOE_OK;
}

static floe_status find(floe_reftable_iter *base, floe_view key, const floe_reftable_entry **out,
                        floe_error *err) {
    return find_from((merge *)base, ((merge *)base)->streams, key, out, err);
}

static floe_status seek_object(floe_reftable_iter *base, floe_view id, floe_error *err) {
    merge *m = (merge *)base;
    m->started = false;
    m->by_object = true;
    for (size_t i = 0; i < m->count; i++) FLOE_TRY(floe_reftable_iter_seek_object(m->streams[i].it, id, err));
    return FLOE_OK;
}

/* A ref that holds the object counts only if no newer stream has its name. */
static floe_status next_object(floe_reftable_iter *base, const floe_reftable_entry **out, floe_error *err) {
    merge *m = (merge *)base;
    for (;;) {
        FLOE_TRY(next(base, out, err));
        const floe_reftable_entry *newer = NULL;
        if (*out) FLOE_TRY(find_from(m, (const stream *)m->heap.items[0] + 1, (*out)->key, &newer, err));
        if (!newer) return FLOE_OK;
    }
}

static void free_merge(floe_reftable_iter *base) {
    merge *m = (merge *)base;
    for (size_t i = 0; i < m->count; i++) floe_reftable_iter_free(m->streams[i].it);
    if (m->release) m->release(m->owner);
    free(m);
}

/* A merge of `count` streams that are all still NULL. */
static merge *new_merge(size_t count, const floe_reftable_iter_options *options) {
    static const floe_reftable_stream_ops ops = {.seek = seek,
                                                 .next = next,
                                                 .free = free_merge,
                                                 .find = find,
                                                 .seek_object = seek_object,
                                                 .next_object = next_object};
    merge *m = calloc(1, sizeof *m + count * (sizeof(stream) + sizeof(void *)));
    if (!m) return NULL;
    floe_reftable_iter_init(&m->base, &ops, options);
    m->count = count;
    m->heap = (floe_heap){.items = (void **)(m->streams + count), .before = precedes};
    return m;
}

floe_status floe_reftable_merge_new(floe_reftable_iter *const *streams, size_t count,
                                    const floe_reftable_iter_options *options, floe_reftable_iter **out,
                                    floe_error *err) {
    merge *m = new_merge(count, options);
    for (size_t i = 0; i < count; i++) {
        if (m)
            m->streams[i].it = streams[i];
        else
            floe_reftable_iter_free(streams[i]);
    }
    *out = m ? &m->base : NULL;
    return m ? FLOE_OK : floe_no_memory(err);
}

void floe_reftable_merge_hold(floe_reftable_iter *merged, void (*release)(void *owner), void *owner) {
    ((merge *)merged)->release = release;
    ((merge *)merged)->owner = owner;
}

floe_status floe_reftable_iter_new_merged(floe_reftable *const *tables, size_t count,
                                          const floe_reftable_iter_options *options, floe_reftable_iter **out,
                                          floe_error *err) {
    *out = NULL;
    for (size_t i = 1; i < count; i++)
        if (tables[i]->info.hash != tables[0]->info.hash)
            return floe_fail(err, FLOE_INVALID, "%s and %s use different hashes",
                             floe_quote(tables[0]->source->name), floe_quote(tables[i]->source->name));
    merge *m = new_merge(count, options);
    if (!m) return floe_no_memory(err);
    floe_status s = FLOE_OK;
    for (size_t i = 0; i < count && !s; i++)
        s = floe_reftable_iter_new(tables[i], options, &m->streams[i].it, err);
    if (s)
        floe_reftable_iter_free(&m->base);
    else
        *out = &m->base;
    return s;
}
