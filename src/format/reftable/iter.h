/* The inside of an iterator: a stream of sorted entries, and the merge of several.
 *
 * For a stream of your own, put a floe_reftable_iter first in your struct and call floe_reftable_iter_init.
 * Every public floe_reftable_iter_* call then works on it, and it can be merged. */
#ifndef FLOE_REFTABLE_ITER_H
#define FLOE_REFTABLE_ITER_H

#include "format/reftable/format.h"

typedef struct {
    floe_view key; /* a ref's name, or a log's name and update index */
    bool deleted;
    union {
        floe_reftable_ref ref;
        floe_reftable_log log;
    };
} floe_reftable_entry;

/* A stream's content never changes, and it hands out its tombstones too. It is sought before its first
 * `next`, and again after a failure or a `find`. A key never lies in the stream's own memory. An entry is
 * lent until the next call; NULL marks the end, also when asked again. */
typedef struct {
    floe_status (*seek)(floe_reftable_iter *it, floe_view key, floe_error *err);
    floe_status (*next)(floe_reftable_iter *it, const floe_reftable_entry **out, floe_error *err);
    void (*free)(floe_reftable_iter *it); /* frees the struct too */
    /* Optional: a faster way to the entry that has exactly `key`, or NULL. */
    floe_status (*find)(floe_reftable_iter *it, floe_view key, const floe_reftable_entry **out,
                        floe_error *err);
    /* Optional, both or neither: the refs that hold an object. A `find` does not disturb them. */
    floe_status (*seek_object)(floe_reftable_iter *it, floe_view id, floe_error *err);
    floe_status (*next_object)(floe_reftable_iter *it, const floe_reftable_entry **out, floe_error *err);
    /* Optional, both or neither: `seek` in two halves, so that a merge's waits for memory overlap. */
    floe_status (*begin_seek)(floe_reftable_iter *it, floe_view key, floe_error *err);
    floe_status (*end_seek)(floe_reftable_iter *it, floe_view key, floe_error *err);
} floe_reftable_stream_ops;

/* Only tombstones lie from the key `first` up to the live key `stop`, or to the end if that is empty. */
typedef struct {
    floe_buf first, stop;
} floe_tombstone_run;

typedef struct {
    floe_tombstone_run *items; /* in order */
    size_t count, cap;
    unsigned doublings;  /* of the length that makes a run worth keeping */
    floe_buf entered_at; /* the `first` of the run that is being crossed */
} floe_tombstone_runs;

struct floe_reftable_iter {
    const floe_reftable_stream_ops *ops;
    floe_reftable_iter_options options;
    enum { ITER_NEW, ITER_BY_KEY, ITER_BY_OBJECT, ITER_AT_END, ITER_NOWHERE } state;
    floe_buf sought;
    floe_tombstone_runs runs;
};

void floe_reftable_iter_init(floe_reftable_iter *it, const floe_reftable_stream_ops *ops,
                             const floe_reftable_iter_options *options);

/* Goes from the tombstone `*entry` to the next live entry, or to NULL. */
floe_status floe_tombstones_pass(floe_reftable_iter *it, const floe_reftable_entry **entry, floe_error *err);
void floe_tombstone_runs_release(floe_tombstone_runs *runs);

/* For a stream that is built on others. These skip the public calls' copy of the key and their options. */
static inline floe_status floe_reftable_stream_seek(floe_reftable_iter *it, floe_view key, floe_error *err) {
    return it->ops->seek(it, key, err);
}
static inline floe_status floe_reftable_stream_next(floe_reftable_iter *it, const floe_reftable_entry **out,
                                                    floe_error *err) {
    return it->ops->next(it, out, err);
}
static inline floe_status floe_reftable_stream_find(floe_reftable_iter *it, floe_view key,
                                                    const floe_reftable_entry **out, floe_error *err) {
    if (it->ops->find) return it->ops->find(it, key, out, err);
    FLOE_TRY(it->ops->seek(it, key, err));
    FLOE_TRY(it->ops->next(it, out, err));
    if (*out && !floe_key_equal((*out)->key, key)) *out = NULL;
    return FLOE_OK;
}

/* Merges streams, oldest first: the newest entry of each key wins, and `options` says whether tombstones
 * show. Takes over the streams, on failure too, but not the array. */
floe_status floe_reftable_merge_new(floe_reftable_iter *const *streams, size_t count,
                                    const floe_reftable_iter_options *options, floe_reftable_iter **out,
                                    floe_error *err);
/* Has a merge call `release(owner)` once it has freed its streams. */
void floe_reftable_merge_hold(floe_reftable_iter *merged, void (*release)(void *owner), void *owner);

#endif
