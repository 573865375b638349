/* Where a table's objects lie: its backend, the catalog there, and the hot tier in front of it. */
#ifndef FLOE_TABLE_STORAGE_H
#define FLOE_TABLE_STORAGE_H

#include "iceberg/catalog/catalog.h"

#include <floeberg/hot_tier.h>
#include <floeberg/store.h>

/* Starts as {0}, and does not change once its store is open. */
typedef struct {
    floe_backend *cold;   /* what the store really holds */
    floe_backend *tiered; /* the same through the hot tier, or `cold` if there is none */
    bool owns_cold;
    floe_catalog *catalog;
    floe_s3_options s3; /* owns its strings */
    char *cache_dir;    /* or NULL. A store without a hot tier may have one too */
    floe_hot_tier_options tier;
} floe_storage;

/* Opens the backend, unless `options` have one, and the catalog. Close `storage` on failure too. */
floe_status floe_storage_open(floe_storage *storage, const char *url, const floe_store_options *options,
                              const floe_env *env, floe_error *err);
void floe_storage_close(floe_storage *storage);

/* Settles whether there is to be a hot tier, and where. Opening it must wait for the table's metadata. */
floe_status floe_storage_find_tier(floe_storage *storage, const floe_store_options *options, floe_error *err);
floe_status floe_storage_open_tier(floe_storage *storage, const floe_metadata *metadata, floe_error *err);
/* Tells the hot tier of a new head. */
void floe_storage_note_head(const floe_storage *storage, const floe_metadata *head);
/* Removes what the hot tier holds of this table. */
void floe_storage_forget_table(const floe_storage *storage, const floe_metadata *metadata);

#endif
