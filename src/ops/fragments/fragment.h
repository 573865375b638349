/* A fragment: what a worker has staged, as it travels to the process that commits. */
#ifndef FLOE_OPS_FRAGMENTS_FRAGMENT_H
#define FLOE_OPS_FRAGMENTS_FRAGMENT_H

#include "iceberg/stage.h"
#include "index/run.h"
#include "pack/pack.h"

#include <floeberg/dv.h>

typedef struct {
    uint64_t id;
    char name[FLOE_PACK_NAME_SIZE];
    floe_new_file file;
    floe_bitmap *own_labels; /* the rows whose labels replace the store's, or NULL for none */
} floe_staged_pack;

/* Starts as {0}. Its views are borrowed. */
typedef struct {
    /* The table, as it was before the worker wrote anything. */
    floe_view uuid;
    uint64_t sequence_number, gc_runs, purge_epoch;

    /* The other rows took their labels from the files of this version, or of none if it is 0. */
    uint64_t labels_version;
    uint64_t inherits; /* 1 if any of those had labels */
    bool only_own_labels;

    uint64_t bytes, skipped; /* the size of its files; the source files that the store had already */
    floe_staged_pack *packs; /* each has a live row */
    size_t pack_count;
    floe_run run; /* a record for each live row, and no tombstone. Empty only if there is no pack */
} floe_fragment;

void floe_fragment_release(floe_fragment *fragment);

floe_status floe_fragment_encode(const floe_fragment *fragment, floe_buf *out, floe_error *err);
/* Borrows `bytes`. `name` is for messages. Release the fragment after a failure too. */
floe_status floe_fragment_decode(floe_view bytes, const char *name, floe_index_home *home, floe_fragment *out,
                                 floe_error *err);

/* The least and the greatest path of one that is not empty. */
static inline floe_view floe_fragment_first(const floe_fragment *f) { return f->run.shards[0]->facts.first; }
static inline floe_view floe_fragment_last(const floe_fragment *f) {
    return f->run.shards[f->run.count - 1]->facts.last;
}

#endif
