/* The commit loop, through which every change of a table's metadata goes. */
#ifndef FLOE_TABLE_COMMIT_LOOP_H
#define FLOE_TABLE_COMMIT_LOOP_H

#include "iceberg/draft.h"
#include "table/store.h"

/* What one try wants to commit: `draft` once that is initialised, or else nothing. The loop takes over all
 * of it, on failure too. */
typedef struct {
    floe_draft draft;
    floe_index *index; /* that of the branch's head after the commit, if it is at hand */
} floe_proposal;

/* What does not stop a commit that mends it, or that touches no file. */
enum { FLOE_DESPITE_SCHEMA = 1, FLOE_DESPITE_MOVE = 2, FLOE_DESPITE_FORMAT = 4 };

/* Set the first group of fields, and leave the others zero. */
typedef struct {
    floe_store *store;
    /* Called for each try. What it puts in `write_queue` is made durable before the swap, and removed if the
     * try is lost. If it fails with damage or FLOE_EXPIRED while there is a newer head, that is a lost try
     * too, so keep a refusal aside and propose nothing. */
    floe_status (*prepare)(void *context, floe_state *base, floe_write_queue *write_queue, floe_proposal *out,
                           floe_error *err);
    /* In place of `prepare`, for a commit that writes no object but the metadata. */
    floe_status (*edit)(void *context, floe_draft *draft, floe_error *err);
    /* If not NULL, called before each swap in place of floe_store_check_swap. */
    floe_status (*before_swap)(void *context, const floe_state *base, floe_error *err);
    void *context;
    floe_state *base; /* borrowed: where the first try starts. Default: the head, freshly loaded */
    floe_pool *pool;  /* borrowed. Default: one of its own */
    bool dry_run;     /* prepare once, into a write queue that drops its bytes */
    bool stay;        /* leave the store on its version */
    bool quiet;       /* no warning if other engines miss the head: the caller mends that */
    unsigned despite;

    floe_state *committed; /* NULL if nothing was. The caller releases it */
    bool may_have_committed;
    uint64_t bytes_written;
    floe_parent_check *parent_check;
} floe_commit_loop;

/* Moves the store to what it commits. With nothing to commit, it calls floe_store_mend_catalog. */
floe_status floe_commit_loop_run(floe_commit_loop *loop, floe_error *err);

/* How often a writer tries, and its random wait after so many lost tries. */
enum { FLOE_COMMIT_TRIES = 200 };
floe_status floe_commit_back_off(const floe_env *env, unsigned tries, floe_error *err);

/* For a call that would write, but has nothing to commit. It shows the head to other engines or warns, and
 * fails as a commit would if the store has been replaced or its head is lost. */
floe_status floe_store_mend_catalog(floe_store *store, floe_error *err);

/* FLOE_DENIED if the store is pinned to a version, or is not at the place that `state` records.
 * FLOE_UNSUPPORTED for a refused schema, and for format 1. */
floe_status floe_store_check_writable(const floe_store *store, const floe_state *state, floe_error *err);
/* The newest version of a writable store, which the caller releases, on failure too. For those who delete, it
 * also makes sure by a listing that no metadata file is hidden. */
floe_status floe_store_writable_head(floe_store *store, floe_state **out, floe_error *err);
/* FLOE_UNSUPPORTED if the storage cannot keep two writers apart. Only the first success costs a request. */
floe_status floe_store_check_swap(floe_store *store, const floe_state *state, floe_error *err);

/* FLOE_INVALID unless a commit's message is UTF-8 within the limit. NULL is fine. */
floe_status floe_message_check(const char *message, floe_error *err);

#endif
