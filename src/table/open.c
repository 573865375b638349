/* Opens a store, and creates its table if need be. */
#include "iceberg/author.h"
#include "iceberg/location.h"
#include "io/cache/notes.h"
#include "pack/schema.h"
#include "table/store_private.h"
#include "util/options.h"

#include <stdlib.h>

enum { SUFFIX_BYTES = 96 << 20, SORT_BYTES = 48 << 20 };

#define PACKS_REMAIN ". If it is a store that has lost its metadata, " FLOE_RUN_REPAIR

static floe_status note_pack(void *context, const floe_object *object, floe_error *err) {
    uint64_t id;
    (void)err;
    *(bool *)context |= floe_listing_id(object->name, &id);
    return FLOE_OK;
}

static bool has_packs(floe_store *store) {
    floe_list_options some = {.size = sizeof some, .prefix = "data/", .limit = 16};
    bool found = false;
    floe_backend_list(store->storage.cold, &some, note_pack, &found, NULL);
    return found;
}

static floe_status refuse_occupied(void *context, const floe_object *object, floe_error *err) {
    floe_view name = floe_view_of(object->name);
    if (!name.len || name.data[name.len - 1] == '/') return FLOE_OK; /* a console's folder marker */
    return floe_fail(err, FLOE_EXISTS, "%s is neither empty nor a floeberg store: it holds %s",
                     floe_quote(context), floe_quote(object->name));
}

/* Swaps the storage for memory, and keeps the count of what it took to get here. */
static floe_status pretend(floe_store *store, floe_error *err) {
    floe_storage *storage = &store->storage;
    floe_backend *memory;
    FLOE_TRY(floe_backend_open_memory(&memory, err));
    store->other_requests += floe_backend_io_stats(storage->cold).requests;
    store->pretends = true;
    floe_catalog_close(storage->catalog);
    if (storage->owns_cold) floe_backend_close(storage->cold);
    storage->tiered = storage->cold = memory;
    storage->owns_cold = true;
    storage->tier.directory = NULL;
    return floe_catalog_open(memory, &store->tuning.env, store->options.flags & FLOE_STORE_SINGLE_WRITER,
                             &storage->catalog, err);
}

static floe_status check_empty(floe_store *store, floe_error *err) {
    floe_list_options some = {.size = sizeof some, .limit = 16};
    return floe_backend_list(store->storage.cold, &some, refuse_occupied, (void *)floe_store_location(store),
                             err);
}

static floe_status create_table(floe_store *store, bool is_empty, floe_metadata **out, floe_error *err) {
    floe_error warning = {0};
    floe_status s = is_empty ? FLOE_OK : check_empty(store, err);
    if (!s) s = floe_location_check(floe_store_location(store), err);
    if (!s && (store->options.flags & FLOE_STORE_PRETEND)) s = pretend(store, err);
    if (!s)
        s = floe_metadata_create(floe_store_location(store), &floe_listing_schema, floe_table_properties,
                                 &store->tuning.env, out, err);
    if (!s) s = floe_catalog_commit(store->storage.catalog, *out, NULL, &warning, err);
    if (!s && warning.status) floe_store_warn(store, "%s", warning.message);
    if (!s) return FLOE_OK;
    floe_metadata_release(*out);
    *out = NULL;
    /* Another writer may have made the store meanwhile. */
    bool raced = s == FLOE_EXISTS || s == FLOE_CONFLICT;
    return raced && !floe_catalog_load(store->storage.catalog, NULL, 0, out, NULL) ? FLOE_OK : s;
}

static floe_status load_table(floe_store *store, floe_metadata **out, floe_error *err) {
    const char *location = floe_store_location(store);
    uint64_t known = 0;
    floe_hot_tier_recall(&store->storage.tier, location, &known);
    bool may_create = store->options.flags & FLOE_STORE_CREATE;
    /* A place that the hot tier has never seen is likely to be new, which one round trip then shows. */
    floe_status s =
        may_create && store->storage.tier.directory && !known ? check_empty(store, err) : FLOE_EXISTS;
    if (s && s != FLOE_EXISTS && s != FLOE_DENIED) return s;
    bool is_empty = !s;
    s = is_empty ? FLOE_NOT_FOUND : floe_catalog_load(store->storage.catalog, NULL, known, out, err);
    if (s == FLOE_NOT_FOUND && !may_create)
        return floe_fail(err, FLOE_NOT_FOUND, "there is no floeberg store at %s%s", floe_quote(location),
                         has_packs(store) ? PACKS_REMAIN : "");
    if (s == FLOE_NOT_FOUND) s = create_table(store, is_empty, out, err);
    if (s == FLOE_EXISTS && err && has_packs(store)) floe_error_set(err, s, "%s" PACKS_REMAIN, err->message);
    if (!s && (*out)->number != known)
        floe_hot_tier_remember(&store->storage.tier, floe_store_location(store), (*out)->number);
    return s;
}

static floe_status open_content(floe_store *store, floe_error *err) {
    floe_content_options options = {.backend = store->backend,
                                    .folder = floe_store_is_remote(store) ? NULL : store->storage.cold,
                                    .env = &store->tuning.env,
                                    .read_ahead_bytes = store->options.read_ahead_budget,
                                    .suffix_bytes = store->tuning.suffix_bytes / 3};
    floe_sized_copy(&options.plan, store->options.plan);
    options.load_threads = store->listings.threads =
        store->tuning.no_threads ? 0 : floe_store_threads(store, floe_store_is_remote(store));
    options.copy_threads = store->tuning.no_threads ? 1 : store->options.threads;
    return floe_content_new(&options, &store->content, err);
}

static floe_status open_version(floe_store *store, floe_metadata *metadata, floe_error *err) {
    const char *at = store->options.at ? store->options.at : FLOE_MAIN_BRANCH;
    bool is_branch;
    FLOE_TRY(floe_state_new(metadata, at, &is_branch, &store->state, err));
    if (is_branch && !(store->branch = strdup(at))) return floe_no_memory(err);
    FLOE_TRY(floe_storage_open_tier(&store->storage, metadata, err));
    FLOE_TRY(floe_store_explained(store, store->storage.tiered, &store->backend, err));
    store->listings.backend = store->index_io.backend = store->backend;
    return open_content(store, err);
}

floe_status floe_store_open_tuned(const char *url, const floe_store_options *options,
                                  const floe_tuning *tuning, floe_store **out, floe_error *err) {
    floe_store_options known;
    *out = NULL;
    FLOE_TRY(floe_options_take(&known, options,
                               FLOE_STORE_CREATE | FLOE_STORE_PRETEND | FLOE_STORE_SINGLE_WRITER, err));
    /* A bad variable stops only those who write. */
    const char *author = known.author ? known.author : "";
    if (*author || known.flags & FLOE_STORE_CREATE) FLOE_TRY(floe_author_check(author, err));
    floe_store *store = calloc(1, sizeof *store);
    if (!store) return floe_no_memory(err);
    store->options = known;
    if (tuning) store->tuning = *tuning;
    if (!store->tuning.sort_bytes) store->tuning.sort_bytes = SORT_BYTES;
    if (!store->tuning.suffix_bytes) store->tuning.suffix_bytes = SUFFIX_BYTES;
    store->tuning.pack.env = &store->tuning.env;
    if (!store->tuning.no_threads && store->options.threads != 1)
        store->tuning.pack.threads = (unsigned)floe_min(floe_cpu_count(), floe_store_threads(store, false));
    store->tuning.env.interrupted = store->options.interrupted;
    store->tuning.env.interrupted_context = store->options.context;
    store->tuning.env.author = store->options.author = memcpy(store->author, author, strlen(author) + 1);
    floe_lock_init(&store->lock);
    floe_listings_init(&store->listings, NULL, &store->tuning.env, store->tuning.suffix_bytes / 3 * 2, 0);
    floe_index_io_init(&store->index_io, &store->tuning.env, store->tuning.index);

    floe_metadata *metadata = NULL;
    floe_status s = floe_storage_open(&store->storage, url, &known, &store->tuning.env, err);
    if (!s) s = floe_storage_find_tier(&store->storage, &known, err);
    if (!s) s = load_table(store, &metadata, err);
    /* The rows of format 1 have the places of their bytes, so they take the share of packs' suffixes too. */
    if (!s && metadata->format == 1) store->listings.in_memory.capacity = store->tuning.suffix_bytes;
    if (!s) s = open_version(store, metadata, err);
    floe_metadata_release(metadata);
    if (s)
        floe_store_close(store);
    else
        *out = store;
    return s;
}

floe_status floe_store_open(const char *url, const floe_store_options *options, floe_store **out,
                            floe_error *err) {
    return floe_store_open_tuned(url, options, NULL, out, err);
}
