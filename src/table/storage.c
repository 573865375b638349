/* Opens and closes the backends of a table, and keeps its hot tier in step with purges. */
#include "table/storage.h"

#include "io/backend.h"
#include "io/cache/notes.h"
#include "io/cache/settings.h"
#include "io/schemes/url.h"
#include "table/properties.h"

#include <stdlib.h>

enum { S3_STRINGS = 6 };

static const char **s3_string(floe_s3_options *o, size_t i) {
    const char **strings[S3_STRINGS] = {&o->endpoint,          &o->region,        &o->access_key_id,
                                        &o->secret_access_key, &o->session_token, &o->profile};
    return strings[i];
}

static floe_status keep_s3_options(floe_s3_options *s3, const floe_store_options *options, floe_error *err) {
    floe_sized_copy(s3, options->s3);
    if (!s3->interrupted) {
        s3->interrupted = options->interrupted;
        s3->interrupted_context = options->context;
    }
    bool failed = false;
    for (size_t i = 0; i < S3_STRINGS; i++) {
        const char **string = s3_string(s3, i);
        if (*string && !(*string = strdup(*string))) failed = true;
    }
    return failed ? floe_no_memory(err) : FLOE_OK;
}

floe_status floe_storage_open(floe_storage *storage, const char *url, const floe_store_options *options,
                              const floe_env *env, floe_error *err) {
    *storage = (floe_storage){.cold = options->backend, .owns_cold = !options->backend};
    FLOE_TRY(keep_s3_options(&storage->s3, options, err));
    if (storage->owns_cold) FLOE_TRY(floe_backend_open_url(url, &storage->s3, &storage->cold, err));
    storage->tiered = storage->cold;
    return floe_catalog_open(storage->cold, env, options->flags & FLOE_STORE_SINGLE_WRITER, &storage->catalog,
                             err);
}

void floe_storage_close(floe_storage *storage) {
    floe_catalog_close(storage->catalog);
    if (storage->tiered != storage->cold) floe_backend_close(storage->tiered);
    if (storage->owns_cold) floe_backend_close(storage->cold);
    for (size_t i = 0; i < S3_STRINGS; i++) free((char *)*s3_string(&storage->s3, i));
    floe_free(storage->cache_dir);
}

floe_status floe_storage_find_tier(floe_storage *storage, const floe_store_options *options,
                                   floe_error *err) {
    floe_hot_tier_settings settings;
    FLOE_TRY(floe_hot_tier_settings_load(options->cache_dir, options->cache_size, &settings, err));
    bool wanted = settings.named || floe_backend_abilities(storage->cold).wants_hot_tier;
    storage->cache_dir = settings.directory;
    storage->tier = (floe_hot_tier_options){.size = sizeof storage->tier,
                                            .directory = wanted ? settings.directory : NULL,
                                            .capacity = settings.capacity};
    return FLOE_OK;
}

static uint64_t epoch_of(const floe_metadata *metadata) {
    return floe_property_number(metadata, FLOE_PURGE_EPOCH);
}

floe_status floe_storage_open_tier(floe_storage *storage, const floe_metadata *metadata, floe_error *err) {
    if (!storage->tier.directory) return FLOE_OK;
    return floe_backend_open_hot_tier(storage->cold, metadata->uuid, epoch_of(metadata), &storage->tier,
                                      &storage->tiered, err);
}

void floe_storage_note_head(const floe_storage *storage, const floe_metadata *head) {
    floe_hot_tier_advance(storage->tiered, epoch_of(head));
    floe_hot_tier_remember(&storage->tier, floe_backend_location(storage->cold), head->number);
}

/* Opening a later epoch removes the files of the earlier ones. */
void floe_storage_forget_table(const floe_storage *storage, const floe_metadata *metadata) {
    floe_backend *tier;
    if (storage->tier.directory &&
        !floe_backend_open_hot_tier(storage->cold, metadata->uuid, epoch_of(metadata) + 1, &storage->tier,
                                    &tier, NULL))
        floe_backend_close(tier);
}
