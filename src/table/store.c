/* Opens, creates and closes stores. */
#include "table/store.h"

#include "iceberg/location.h"
#include "iceberg/schema.h"
#include "io/backend.h"
#include "io/cache/notes.h"
#include "io/cache/settings.h"
#include "io/schemes/url.h"
#include "table/properties.h"
#include "table/reader.h"
#include "util/options.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { SUFFIX_BYTES = 96 << 20, SORT_BYTES = 48 << 20, MOST_THREADS = 256, S3_STRINGS = 6 };

static const char **s3_string(floe_s3_options *o, size_t i) {
    const char **strings[S3_STRINGS] = {&o->endpoint,          &o->region,        &o->access_key_id,
                                        &o->secret_access_key, &o->session_token, &o->profile};
    return strings[i];
}

static floe_status keep_s3_options(floe_store *store, floe_error *err) {
    floe_s3_options *s3 = &store->s3;
    floe_sized_copy(s3, store->options.s3);
    if (!s3->interrupted) {
        s3->interrupted = store->options.interrupted;
        s3->interrupted_context = store->options.context;
    }
    bool failed = false;
    for (size_t i = 0; i < S3_STRINGS; i++) {
        const char **string = s3_string(s3, i);
        if (*string && !(*string = strdup(*string))) failed = true;
    }
    return failed ? floe_no_memory(err) : FLOE_OK;
}

static floe_status open_storage(floe_store *store, const char *url, floe_error *err) {
    if (!store->options.backend) FLOE_TRY(floe_backend_open_url(url, &store->s3, &store->own_cold, err));
    store->tiered = store->cold = store->own_cold ? store->own_cold : store->options.backend;
    floe_abilities abilities = floe_backend_abilities(store->cold);
    store->remote = abilities.remote;

    floe_hot_tier_settings settings;
    FLOE_TRY(
        floe_hot_tier_settings_load(store->options.cache_dir, store->options.cache_size, &settings, err));
    store->tier = (floe_hot_tier_options){.size = sizeof store->tier, .capacity = settings.capacity};
    store->cache_dir = settings.directory;
    if (abilities.wants_hot_tier || settings.named) store->tier.directory = store->cache_dir;
    return FLOE_OK;
}

static floe_status open_catalog(floe_store *store, floe_error *err) {
    return floe_catalog_open(store->cold, &store->tuning.world,
                             store->options.flags & FLOE_STORE_SINGLE_WRITER, &store->catalog, err);
}

#define PACKS_REMAIN ". If it is a store that has lost its metadata, " FLOE_RUN_REPAIR

static floe_status note_pack(void *context, const floe_object *object, floe_error *err) {
    uint64_t id;
    (void)err;
    *(bool *)context |= floe_pack_id(object->name, &id);
    return FLOE_OK;
}

static bool has_packs(floe_store *store) {
    floe_list_options some = {.size = sizeof some, .prefix = "data/", .limit = 16};
    bool found = false;
    floe_backend_list(store->cold, &some, note_pack, &found, NULL);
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
    floe_backend *memory;
    FLOE_TRY(floe_backend_open_memory(&memory, err));
    store->other_requests += floe_backend_io_stats(store->cold).requests;
    floe_catalog_close(store->catalog);
    store->catalog = NULL;
    floe_backend_close(store->own_cold);
    store->tiered = store->cold = store->own_cold = memory;
    store->pretends = true;
    store->tier.directory = NULL;
    return open_catalog(store, err);
}

static floe_status check_empty(floe_store *store, floe_error *err) {
    floe_list_options some = {.size = sizeof some, .limit = 16};
    return floe_backend_list(store->cold, &some, refuse_occupied, (void *)floe_store_location(store), err);
}

static floe_status create_table(floe_store *store, bool is_empty, floe_metadata **out, floe_error *err) {
    floe_error warning = {0};
    floe_status s = is_empty ? FLOE_OK : check_empty(store, err);
    if (!s) s = floe_location_check(floe_store_location(store), err);
    if (!s && (store->options.flags & FLOE_STORE_PRETEND)) s = pretend(store, err);
    if (!s)
        s = floe_metadata_create(floe_backend_location(store->cold), floe_table_schema, floe_table_properties,
                                 &store->tuning.world, out, err);
    if (!s) s = floe_catalog_commit(store->catalog, *out, NULL, &warning, err);
    if (!s && warning.status) floe_store_warn(store, "%s", warning.message);
    if (!s) return FLOE_OK;
    floe_metadata_release(*out);
    *out = NULL;
    /* Another writer may have made the store meanwhile. */
    bool raced = s == FLOE_EXISTS || s == FLOE_CONFLICT;
    return raced && !floe_catalog_load(store->catalog, NULL, 0, out, NULL) ? FLOE_OK : s;
}

static floe_status load_table(floe_store *store, floe_metadata **out, floe_error *err) {
    const char *location = floe_backend_location(store->cold);
    uint64_t known = 0;
    floe_hot_tier_recall(&store->tier, location, &known);
    bool may_create = store->options.flags & FLOE_STORE_CREATE;
    /* A place that the hot tier has never seen is likely to be new, which one round trip then shows. */
    floe_status s = may_create && store->tier.directory && !known ? check_empty(store, err) : FLOE_EXISTS;
    if (s && s != FLOE_EXISTS && s != FLOE_DENIED) return s;
    bool is_empty = !s;
    s = is_empty ? FLOE_NOT_FOUND : floe_catalog_load(store->catalog, NULL, known, out, err);
    if (s == FLOE_NOT_FOUND && !may_create)
        return floe_fail(err, FLOE_NOT_FOUND, "there is no floeberg store at %s%s", floe_quote(location),
                         has_packs(store) ? PACKS_REMAIN : "");
    if (s == FLOE_NOT_FOUND) s = create_table(store, is_empty, out, err);
    if (s == FLOE_EXISTS && err && has_packs(store)) floe_error_set(err, s, "%s" PACKS_REMAIN, err->message);
    if (!s && (*out)->number != known)
        floe_hot_tier_remember(&store->tier, floe_backend_location(store->cold), (*out)->number);
    return s;
}

static floe_status explain_missing(void *context, floe_status failure, floe_error *err) {
    floe_state *state = floe_store_state(context);
    floe_status s = floe_state_explain(context, state, failure, err);
    floe_state_release(state);
    return s;
}

static unsigned usual_threads(const floe_store *store, bool remote) {
    /* Twice the processors, so that they stay busy while some threads wait for a disk. */
    uint64_t usual = floe_min(floe_max(2 * (uint64_t)floe_cpu_count(), remote ? 16 : 4), 64);
    return (unsigned)floe_min(store->options.threads ? store->options.threads : usual, MOST_THREADS);
}

static floe_status open_content(floe_store *store, floe_error *err) {
    floe_content_options options = {.backend = store->backend,
                                    .folder = store->remote ? NULL : store->cold,
                                    .world = &store->tuning.world,
                                    .read_ahead_bytes = store->options.read_ahead_budget,
                                    .suffix_bytes = store->tuning.suffix_bytes};
    floe_sized_copy(&options.plan, store->options.plan);
    options.load_threads = store->tuning.no_threads ? 0 : usual_threads(store, store->remote);
    options.copy_threads = store->tuning.no_threads ? 1 : store->options.threads;
    return floe_content_new(&options, &store->content, err);
}

static floe_status open_version(floe_store *store, floe_metadata *metadata, floe_error *err) {
    const char *at = store->options.at ? store->options.at : FLOE_MAIN_BRANCH;
    bool is_branch;
    FLOE_TRY(floe_state_new(metadata, at, &is_branch, &store->state, err));
    if (is_branch && !(store->branch = strdup(at))) return floe_no_memory(err);
    if (store->tier.directory) {
        floe_backend *tier;
        FLOE_TRY(floe_backend_open_hot_tier(store->cold, metadata->uuid,
                                            floe_property_number(metadata, FLOE_PURGE_EPOCH), &store->tier,
                                            &tier, err));
        store->tiered = tier;
    }
    FLOE_TRY(floe_backend_open_alias(store->tiered, explain_missing, store, &store->backend, err));
    FLOE_TRY(floe_backend_open_alias(store->cold, explain_missing, store, &store->cold_backend, err));
    store->index_home.backend = store->backend;
    return open_content(store, err);
}

floe_status floe_store_open_tuned(const char *url, const floe_store_options *options,
                                  const floe_tuning *tuning, floe_store **out, floe_error *err) {
    floe_store_options known;
    *out = NULL;
    FLOE_TRY(floe_options_take(&known, options,
                               FLOE_STORE_CREATE | FLOE_STORE_PRETEND | FLOE_STORE_SINGLE_WRITER, err));
    floe_store *store = calloc(1, sizeof *store);
    if (!store) return floe_no_memory(err);
    store->options = known;
    if (tuning) store->tuning = *tuning;
    if (!store->tuning.sort_bytes) store->tuning.sort_bytes = SORT_BYTES;
    if (!store->tuning.suffix_bytes) store->tuning.suffix_bytes = SUFFIX_BYTES;
    store->tuning.world.interrupted = store->options.interrupted;
    store->tuning.world.interrupted_context = store->options.context;
    floe_lock_init(&store->lock);
    floe_index_home_init(&store->index_home, &store->tuning.world, store->tuning.index);

    floe_metadata *metadata = NULL;
    floe_status s = keep_s3_options(store, err);
    if (!s) s = open_storage(store, url, err);
    if (!s) s = open_catalog(store, err);
    if (!s) s = load_table(store, &metadata, err);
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

void floe_store_close(floe_store *store) {
    if (!store) return;
    floe_readers_free(store->idle_readers);
    floe_state_release(store->state);
    floe_content_free(store->content);
    floe_index_home_release(&store->index_home);
    floe_catalog_close(store->catalog);
    floe_backend_close(store->backend);
    floe_backend_close(store->cold_backend);
    if (store->tiered != store->cold) floe_backend_close(store->tiered);
    floe_backend_close(store->own_cold);
    floe_lock_release(&store->lock);
    for (size_t i = 0; i < S3_STRINGS; i++) free((char *)*s3_string(&store->s3, i));
    floe_free(store->cache_dir);
    free(store->branch);
    free(store);
}

const char *floe_store_branch(const floe_store *store) { return store->branch; }

const char *floe_store_location(const floe_store *store) { return floe_backend_location(store->cold); }

floe_io_stats floe_store_io_stats(floe_store *store) {
    floe_io_stats stats = store->pretends ? (floe_io_stats){0} : floe_backend_io_stats(store->cold);
    stats.requests += store->other_requests + store->content->open_packs.requests;
    stats.bytes_read += store->other_bytes + store->content->open_packs.bytes;
    return stats;
}

void floe_store_warn(const floe_store *store, const char *format, ...) {
    if (!store->options.warn) return;
    char text[2 * sizeof(floe_error)];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    store->options.warn(store->options.context, text);
}

floe_status floe_store_report(const floe_store *store, const floe_progress *progress, floe_error *err) {
    if (store->options.progress) store->options.progress(store->options.context, progress);
    return floe_check_interrupt(&store->tuning.world, err);
}

floe_status floe_store_pool(const floe_store *store, bool remote, floe_pool **out, unsigned *threads,
                            floe_error *err) {
    *threads = usual_threads(store, remote);
    return floe_store_pool_of(store, *threads, out, err);
}

floe_status floe_store_pipeline(const floe_store *store, floe_pipeline_options options, floe_pipeline **out,
                                floe_error *err) {
    floe_pool *pool;
    unsigned threads;
    *out = NULL;
    FLOE_TRY(floe_store_pool(store, floe_store_is_remote(store), &pool, &threads, err));
    options.owns_pool = true;
    return floe_pipeline_new(pool, &options, out, err);
}

floe_status floe_store_pool_of(const floe_store *store, unsigned threads, floe_pool **out, floe_error *err) {
    FLOE_TRY(floe_pool_new(store->tuning.no_threads ? 0 : threads, out, err));
    floe_pool_heed(*out, &store->tuning.world);
    return FLOE_OK;
}
