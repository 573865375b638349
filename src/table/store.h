/* The inside of an open store. */
#ifndef FLOE_TABLE_STORE_H
#define FLOE_TABLE_STORE_H

#include "content/content.h"
#include "iceberg/catalog/catalog.h"
#include "iceberg/files.h"
#include "index/index.h"
#include "pack/pack.h"
#include "util/pipeline.h"
#include "util/text.h"

#include <floeberg/hot_tier.h>
#include <floeberg/store.h>

/* Keys of a snapshot's summary. */
#define FLOE_SUMMARY_INDEX "floeberg.index"
#define FLOE_SUMMARY_MESSAGE "floeberg.message"
#define FLOE_SUMMARY_ADDED "floeberg.added"
#define FLOE_SUMMARY_REMOVED "floeberg.removed"
/* The ids, in hex between commas, of the first pack of each fragment that gave the commit no live row. */
#define FLOE_SUMMARY_SUPERSEDED "floeberg.superseded"

/* What tests change to reach, with little data, what takes much in real life. Zero is each default. */
typedef struct {
    floe_world world;
    floe_pack_options pack;
    floe_index_limits index;
    size_t sort_bytes, suffix_bytes;
    bool no_threads;
} floe_tuning;

/* One version. It never changes, except that its index comes to be loaded or rebuilt. */
typedef struct {
    atomic_size_t references;
    floe_metadata *metadata;
    const floe_snapshot *snapshot; /* NULL at version 0 */
    bool refused_schema;           /* it heads a branch, and another engine has changed the columns */
    _Atomic(floe_index *) stored_index, rebuilt_index;
} floe_state;

struct floe_store {
    floe_store_options options; /* of its pointers, only the callbacks are kept */
    floe_tuning tuning;
    floe_s3_options s3; /* owns its strings */
    char *branch;       /* NULL if the store is pinned to a version or a tag */
    bool remote;        /* not in a folder, so round trips count for more than bytes */
    bool pretends;      /* `cold` is memory, whose traffic does not count */

    floe_backend *cold, *own_cold;
    floe_backend *tiered; /* the hot tier, or else `cold` */
    /* The same as `tiered` and `cold`, for reading the store's version: if an object is missing because that
     * version is gone, they say so. */
    floe_backend *backend, *cold_backend;
    char *cache_dir; /* or NULL. A store without a hot tier may have one too */
    floe_hot_tier_options tier;
    floe_catalog *catalog;
    floe_content *content;
    floe_index_home index_home;
    /* Traffic that `cold` does not see, such as that of an import's source. */
    atomic_uint_fast64_t other_requests, other_bytes;

    floe_lock lock; /* guards the rest */
    floe_state *state;
    struct floe_reader *idle_readers;
};

static inline const floe_tuning *floe_store_tuning(const floe_store *store) { return &store->tuning; }
static inline const floe_world *floe_store_world(const floe_store *store) { return &store->tuning.world; }
static inline floe_backend *floe_store_cold(const floe_store *store) { return store->cold; }
static inline floe_backend *floe_store_tiered(const floe_store *store) { return store->tiered; }
static inline floe_backend *floe_store_backend(const floe_store *store) { return store->backend; }
static inline floe_backend *floe_store_cold_backend(const floe_store *store) { return store->cold_backend; }
static inline floe_content *floe_store_content(const floe_store *store) { return store->content; }
static inline floe_suffixes *floe_store_suffixes(const floe_store *store) {
    return &store->content->suffixes;
}
static inline bool floe_store_is_remote(const floe_store *store) { return store->remote; }
static inline floe_catalog *floe_store_catalog(const floe_store *store) { return store->catalog; }
static inline const char *floe_store_cache_dir(const floe_store *store) { return store->cache_dir; }
static inline floe_index_home *floe_store_index_home(floe_store *store) { return &store->index_home; }

floe_status floe_store_open_tuned(const char *url, const floe_store_options *options,
                                  const floe_tuning *tuning, floe_store **out, floe_error *err);

void floe_store_warn(const floe_store *store, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Reports progress, and asks whether to stop. */
floe_status floe_store_report(const floe_store *store, const floe_progress *progress, floe_error *err);
/* A pool for work that is bound by processors, or by round trips if it is `remote`. */
floe_status floe_store_pool(const floe_store *store, bool remote, floe_pool **out, unsigned *threads,
                            floe_error *err);
floe_status floe_store_pool_of(const floe_store *store, unsigned threads, floe_pool **out, floe_error *err);
/* A pipeline with a pool of its own, for work on the store's objects. */
floe_status floe_store_pipeline(const floe_store *store, floe_pipeline_options options, floe_pipeline **out,
                                floe_error *err);

/* ---- state.c ---- */

/* The version that `at` names in `metadata`. `is_branch` may be NULL. */
floe_status floe_state_new(floe_metadata *metadata, const char *at, bool *is_branch, floe_state **out,
                           floe_error *err);
floe_status floe_state_of(floe_metadata *metadata, const floe_snapshot *snapshot, floe_state **out,
                          floe_error *err);
floe_state *floe_state_retain(floe_state *state);
void floe_state_release(floe_state *state);

static inline uint64_t floe_state_version(const floe_state *state) {
    return floe_snapshot_version(state->snapshot);
}
/* FLOE_UNSUPPORTED for a refused schema. Such a store opens all the same, for log and restore. */
floe_status floe_state_check_schema(const floe_state *state, floe_error *err);

/* The store's version, which the caller releases. */
floe_state *floe_store_state(floe_store *store);
/* The newest version of the store's branch, which the caller releases. `since` is an earlier one. */
floe_status floe_store_load_head(floe_store *store, const floe_state *since, floe_state **out,
                                 floe_error *err);
/* The same, even if its schema is refused. */
floe_status floe_store_load_any_head(floe_store *store, const floe_state *since, floe_state **out,
                                     floe_error *err);
/* The table's head, which the caller releases. The store stays where it is. */
floe_status floe_store_newest_metadata(floe_store *store, floe_metadata **out, floe_error *err);
/* `ref`, or for NULL the store's version, spelled in `own`. */
const char *floe_store_ref(floe_store *store, const char *ref, char own[FLOE_DECIMAL_SIZE]);
/* FLOE_EXPIRED if maintenance has removed or rewritten the version, FLOE_CONFLICT if the store has been
 * removed or replaced, and else FLOE_OK, even if in doubt. */
floe_status floe_state_check_kept(floe_store *store, const floe_state *state, floe_error *err);
/* Moves the store to `state`, unless it is on a later one. */
void floe_store_advance(floe_store *store, floe_state *state);

/* The index as stored: FLOE_NOT_FOUND or FLOE_CORRUPT if it has to be rebuilt. Lent by the state. */
floe_status floe_state_stored_index(floe_store *store, floe_state *state, floe_index **out, floe_error *err);
/* An index that works, as far as is known. Lent by the state. */
floe_status floe_state_index(floe_store *store, floe_state *state, floe_index **out, floe_error *err);
/* Called with the `failure` of a read of `*index`. If that means damage, replaces `*index` with a rebuilt
 * one; otherwise hands the failure on. */
floe_status floe_state_heal(floe_store *store, floe_state *state, floe_index **index,
                            const floe_error *failure, floe_error *err);

/* Reads all of the stored index from `backend`, past the store's caches, and adds its shards to `done`. Then
 * lends it to `visit`, unless that is NULL. */
floe_status floe_state_read_index_through(
    floe_store *store, const floe_state *state, floe_backend *backend, floe_progress *done,
    floe_status (*visit)(void *context, floe_index *index, floe_error *err), void *context, floe_error *err);

/* Hands on the status of a read of `state`, unless what seems damage is the work of maintenance. Without the
 * right to list, S3 denies the read of an object that is gone. */
static inline floe_status floe_state_explain(floe_store *store, const floe_state *state, floe_status s,
                                             floe_error *err) {
    floe_status cause =
        floe_is_damage(s) || s == FLOE_DENIED ? floe_state_check_kept(store, state, err) : FLOE_OK;
    return cause ? cause : s;
}

#endif
