/* Merges sorted streams through a heap of their first entries. */
#include "format/reftable/iter.h"
#include "format/reftable/table.h"

#include <stdlib.h>

typedef struct {
    const floe_reftable_entry *entry;
    size_t stream;
} head;

typedef struct {
    floe_reftable_iter base;
    head *heap;
    size_t live;    /* streams in the heap */
    bool started;   /* the heap is built, and its top was handed out */
    bool by_object; /* which of its two positions a stream is read at */
    void (*release)(void *owner);
    void *owner;
    size_t count;
    floe_reftable_iter *streams[];
} merge;

/* Among equal keys, the newest comes first. */
REFTABLE_INLINE bool precedes(head a, head b) {
    floe_view x = a.entry->key, y = b.entry->key;
    size_t shared = floe_key_shared(x, y);
    return shared == x.len && shared == y.len ? a.stream > b.stream : floe_key_before_at(x, y, shared);
}

static void sift_down(merge *m, size_t at) {
    head moving = m->heap[at];
    for (size_t child; (child = 2 * at + 1) < m->live; at = child) {
        if (child + 1 < m->live && precedes(m->heap[child + 1], m->heap[child])) child++;
        if (!precedes(m->heap[child], moving)) break;
        m->heap[at] = m->heap[child];
    }
    m->heap[at] = moving;
}

static floe_status pull(const merge *m, head *h, floe_error *err) {
    floe_reftable_iter *it = m->streams[h->stream];
    return (m->by_object ? it->ops->next_object : it->ops->next)(it, &h->entry, err);
}

/* `at` is the top or a child of it, so whatever takes its place can only move down. */
static floe_status advance(merge *m, size_t at, floe_error *err) {
    FLOE_TRY(pull(m, m->heap + at, err));
    if (!m->heap[at].entry) m->heap[at] = m->heap[--m->live];
    if (2 * at + 1 < m->live) sift_down(m, at);
    return FLOE_OK;
}

static floe_status build_heap(merge *m, floe_error *err) {
    m->live = 0;
    for (size_t i = 0; i < m->count; i++) {
        m->heap[m->live].stream = i;
        FLOE_TRY(pull(m, m->heap + m->live, err));
        if (m->heap[m->live].entry) m->live++;
    }
    for (size_t i = m->live / 2; i--;) sift_down(m, i);
    m->started = true;
    return FLOE_OK;
}

/* The top goes last: its key, which the older entries are held against, lives only until then. */
static floe_status pass_top_key(merge *m, floe_error *err) {
    for (size_t child = 1; child <= 2; child++)
        while (child < m->live && floe_key_equal(m->heap[child].entry->key, m->heap[0].entry->key))
            FLOE_TRY(advance(m, child, err));
    return m->live ? advance(m, 0, err) : FLOE_OK;
}

static floe_status next(floe_reftable_iter *base, const floe_reftable_entry **out, floe_error *err) {
    merge *m = (merge *)base;
    FLOE_TRY(m->started ? pass_top_key(m, err) : build_heap(m, err));
    *out = m->live ? m->heap[0].entry : NULL;
    return FLOE_OK;
}

static floe_status seek(floe_reftable_iter *base, floe_view key, floe_error *err) {
    merge *m = (merge *)base;
    m->started = m->by_object = false;
    for (size_t i = 0; i < m->count; i++) FLOE_TRY(floe_reftable_stream_seek(m->streams[i], key, err));
    return FLOE_OK;
}

static floe_status find_from(merge *m, size_t oldest, floe_view key, const floe_reftable_entry **out,
                             floe_error *err) {
    *out = NULL;
    for (size_t i = m->count; i-- > oldest && !*out;)
        FLOE_TRY(floe_reftable_stream_find(m->streams[i], key, out, err));
    return FLOE_OK;
}

static floe_status find(floe_reftable_iter *base, floe_view key, const floe_reftable_entry **out,
                        floe_error *err) {
    return find_from((merge *)base, 0, key, out, err);
}

static floe_status seek_object(floe_reftable_iter *base, floe_view id, floe_error *err) {
    merge *m = (merge *)base;
    m->started = false;
    m->by_object = true;
    for (size_t i = 0; i < m->count; i++) FLOE_TRY(floe_reftable_iter_seek_object(m->streams[i], id, err));
    return FLOE_OK;
}

/* A ref that holds the object counts only if no newer stream has its name. */
static floe_status next_object(floe_reftable_iter *base, const floe_reftable_entry **out, floe_error *err) {
    merge *m = (merge *)base;
    for (;;) {
        FLOE_TRY(next(base, out, err));
        const floe_reftable_entry *newer = NULL;
        if (*out) FLOE_TRY(find_from(m, m->heap[0].stream + 1, (*out)->key, &newer, err));
        if (!newer) return FLOE_OK;
    }
}

static void free_merge(floe_reftable_iter *base) {
    merge *m = (merge *)base;
    for (size_t i = 0; i < m->count; i++) floe_reftable_iter_free(m->streams[i]);
    if (m->release) m->release(m->owner);
    free(m);
}

/* A merge of `count` streams that are all still NULL. */
static merge *new_merge(size_t count, const floe_reftable_iter_options *options) {
    static const floe_reftable_stream_ops ops = {seek, next, free_merge, find, seek_object, next_object};
    merge *m = calloc(1, sizeof *m + count * (sizeof(floe_reftable_iter *) + sizeof(head)));
    if (!m) return NULL;
    floe_reftable_iter_init(&m->base, &ops, options);
    m->count = count;
    m->heap = (head *)(m->streams + count);
    return m;
}

floe_status floe_reftable_merge_new(floe_reftable_iter *const *streams, size_t count,
                                    const floe_reftable_iter_options *options, floe_reftable_iter **out,
                                    floe_error *err) {
    merge *m = new_merge(count, options);
    for (size_t i = 0; i < count; i++) {
        if (m)
            m->streams[i] = streams[i];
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
        s = floe_reftable_iter_new(tables[i], options, m->streams + i, err);
    if (s)
        floe_reftable_iter_free(&m->base);
    else
        *out = &m->base;
    return s;
}
