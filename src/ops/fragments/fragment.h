/* A fragment describes the listings, packs and index shards that a worker has written, for the process that
 * commits.
 *
 * A worker fills an ordinary transaction, and stages it instead of committing (stage.c). That uploads its
 * listings and packs, writes its journal as index shards, and returns a fragment of a few hundred bytes for
 * each object. Nothing in the store refers to these objects yet, so gc removes them once they are old enough.
 *
 * One process then commits any number of fragments in one transaction (commit.c), which adopts the objects.
 * Before each try it checks that no fragment was committed before, and that gc and purge have spared them
 * (validate.c). A fragment whose range of paths overlaps nothing else is attached: its shards become part of
 * the index without being read (attach.c). Any other is merged: its shards are read into the journal, where
 * the last fragment with a path wins (merge.c). If another writer has changed labels since a worker read
 * them, the commit merges those as it does for any transaction.
 *
 * A fragment is known by its listings, since it need not have a pack: a file whose bytes the store has gets a
 * row that refers to them. Such a fragment is always merged, so that the fence (txn/fence.h) sees each
 * reference.
 */
#ifndef FLOE_OPS_FRAGMENTS_FRAGMENT_H
#define FLOE_OPS_FRAGMENTS_FRAGMENT_H

#include "index/run.h"
#include "txn/fence.h"
#include "txn/row_set.h"

typedef struct {
    uint64_t id;
    char name[FLOE_PACK_NAME_SIZE]; /* which is longer than a listing's */
    floe_new_file file;
} floe_staged_object;

/* Starts as {0}. Its views are borrowed. */
typedef struct {
    floe_view uuid;   /* of the table */
    floe_fence fence; /* from before the worker wrote anything */

    floe_row_set own_labels; /* the rows whose labels replace the store's */
    /* The other rows took their labels from the files of this version, or of none if it is 0. */
    uint64_t labels_version;
    uint64_t inherits; /* 1 if any of those had labels */

    uint64_t bytes, skipped; /* the size of its files; the source files that the store had already */
    /* The listings and then the packs. Each has a live row, or one that refers to it. */
    floe_staged_object *objects;
    size_t listing_count, object_count;
    uint64_t refers;            /* 1 if a live row refers to a pack of the store */
    floe_bitmap *row_ids;       /* those that its rows have kept, or NULL */
    floe_typed_columns *typed;  /* that its listings are encoded for */
    floe_typed_columns *wanted; /* those of them that the commit is to make */
    floe_run run; /* a record for each live row, and no tombstone. Empty only if there is no listing */
} floe_fragment;

void floe_fragment_release(floe_fragment *fragment);

floe_status floe_fragment_encode(const floe_fragment *fragment, floe_buf *out, floe_error *err);
/* Borrows `bytes`. `name` is for messages. Release the fragment after a failure too. */
floe_status floe_fragment_decode(floe_view bytes, const char *name, floe_index_io *io, floe_fragment *out,
                                 floe_error *err);

/* The least and the greatest path of one that is not empty. */
static inline floe_view floe_fragment_first(const floe_fragment *f) { return f->run.shards[0]->facts.first; }
static inline floe_view floe_fragment_last(const floe_fragment *f) {
    return f->run.shards[f->run.count - 1]->facts.last;
}

#endif
