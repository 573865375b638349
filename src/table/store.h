/* An open store, as the rest of the library sees it. */
#ifndef FLOE_TABLE_STORE_H
#define FLOE_TABLE_STORE_H

#include "content/content.h"
#include "iceberg/files.h"
#include "pack/listing_cache.h"
#include "pack/listing_writer.h"
#include "table/state.h"
#include "table/storage.h"
#include "util/pipeline.h"
#include "util/text.h"

/* Keys of a snapshot's summary. */
#define FLOE_SUMMARY_INDEX "floeberg.index"
#define FLOE_SUMMARY_MESSAGE "floeberg.message"
#define FLOE_SUMMARY_ADDED "floeberg.added"
#define FLOE_SUMMARY_REMOVED "floeberg.removed"
/* The ids, in hex between commas, of the first pack of each fragment that gave the commit no live row. */
#define FLOE_SUMMARY_SUPERSEDED "floeberg.superseded"

/* What tests change to reach, with little data, what takes much in real life. Zero is each default. */
typedef struct {
    floe_env env;
    floe_pack_options pack;
    floe_listing_limits listing;
    floe_index_limits index;
    size_t sort_bytes, suffix_bytes;
    bool no_threads;
} floe_tuning;

/* ---- The parts of a store. Each lasts as long as it does ---- */

/* Of its pointers, only the callbacks may be used. */
const floe_store_options *floe_store_settings(const floe_store *store);
const floe_tuning *floe_store_tuning(const floe_store *store);
const floe_storage *floe_store_storage(const floe_store *store);
floe_content *floe_store_content(const floe_store *store);
floe_listings *floe_store_listings(floe_store *store);
floe_index_io *floe_store_index_io(floe_store *store);
/* For reading the store's version: floe_store_explained of the tiered backend. */
floe_backend *floe_store_backend(const floe_store *store);

static inline const floe_env *floe_store_env(const floe_store *store) {
    return &floe_store_tuning(store)->env;
}
static inline floe_backend *floe_store_cold(const floe_store *store) {
    return floe_store_storage(store)->cold;
}
static inline floe_backend *floe_store_tiered(const floe_store *store) {
    return floe_store_storage(store)->tiered;
}
static inline floe_catalog *floe_store_catalog(const floe_store *store) {
    return floe_store_storage(store)->catalog;
}
static inline const char *floe_store_cache_dir(const floe_store *store) {
    return floe_store_storage(store)->cache_dir;
}
/* Whether round trips count for more than bytes. */
bool floe_store_is_remote(const floe_store *store);

/* ---- What operations ask of it ---- */

floe_status floe_store_open_tuned(const char *url, const floe_store_options *options,
                                  const floe_tuning *tuning, floe_store **out, floe_error *err);

void floe_store_warn(const floe_store *store, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Reports progress, and asks whether to stop. */
floe_status floe_store_report(const floe_store *store, const floe_progress *progress, floe_error *err);
/* Adds traffic that the store's own backend does not see, such as that of an import's source. */
void floe_store_count_traffic(floe_store *store, floe_io_stats traffic);
/* For finishing uploads and other work that only waits for a disk or a server. */
floe_status floe_store_waiting_pool(const floe_store *store, floe_pool **out, floe_error *err);
/* How many threads to use for work that is bound by processors, or by round trips if it is `remote`. */
unsigned floe_store_threads(const floe_store *store, bool remote);
floe_status floe_store_pool(const floe_store *store, unsigned threads, floe_pool **out, floe_error *err);
/* A pipeline with a pool of its own, for work on the store's objects. */
floe_status floe_store_pipeline(const floe_store *store, floe_pipeline_options options, floe_pipeline **out,
                                floe_error *err);

/* ---- Its version ---- */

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
/* Hands on the status of a read of `state`, unless what seems damage is the work of maintenance. */
floe_status floe_state_explain(floe_store *store, const floe_state *state, floe_status s, floe_error *err);
/* An alias of `backend` that explains a missing object in that way, for the store's version. */
floe_status floe_store_explained(floe_store *store, floe_backend *backend, floe_backend **out,
                                 floe_error *err);
/* Moves the store to `state`, unless it is on a later one. */
void floe_store_advance(floe_store *store, floe_state *state);

/* ---- A version's index (state_index.c) ---- */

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

#endif
