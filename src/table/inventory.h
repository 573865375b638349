/* The objects of a store that floeberg itself named, as one listing found them. */
#ifndef FLOE_TABLE_INVENTORY_H
#define FLOE_TABLE_INVENTORY_H

#include "iceberg/catalog/upkeep.h"
#include "table/store.h"

/* No kind refers to a later one, except that an index root refers to shards. */
typedef enum {
    FLOE_ITEM_PACK,
    FLOE_ITEM_LISTING, /* or a pack of format 1 */
    FLOE_ITEM_VECTORS,
    FLOE_ITEM_INDEX,
    FLOE_ITEM_MANIFEST,
    FLOE_ITEM_MANIFEST_LIST,
    FLOE_ITEM_CONTENT_LIST, /* the manifest list of a content snapshot */
    FLOE_ITEM_KINDS
} floe_item_kind;

enum {
    FLOE_ITEM_KEPT = 1,    /* a snapshot that stays refers to it */
    FLOE_ITEM_EXPIRED = 2, /* a snapshot that goes does */
    FLOE_ITEM_ROOT = 4,    /* an index root, not a shard */
    FLOE_ITEM_CONTENT = 8  /* it is kept for a content snapshot */
};

typedef struct {
    uint64_t id, size;
    int64_t modified_us;
    floe_item_kind kind;
    unsigned marks;
} floe_item;

/* Starts as {0}. */
typedef struct {
    floe_item *items; /* by kind and id */
    size_t count, cap;
    floe_metadata_files metadata;
    floe_buf foreign;    /* the names of other engines' manifests and lists, each with a NUL */
    bool root_missing;   /* a kept snapshot's root is gone */
    bool index_in_doubt; /* a kept snapshot's root is damaged, so any shard may be in use */
    bool packs_only;     /* for claims: marking reads no index root, and keeps superseded packs */
    bool demand_whole;   /* marking fails at a kept object, other than an index's, that is gone or cut */
    const floe_map
        *dead_packs; /* which need not be whole, though the content snapshot has them. May be NULL */
} floe_inventory;

/* FLOE_UNSUPPORTED if an Iceberg catalog has written to the table: its head is then not known here. */
floe_status floe_inventory_take(floe_store *store, floe_inventory *inventory, floe_error *err);
/* For filling an inventory by other means. */
floe_status floe_inventory_note(floe_inventory *inventory, const floe_object *object, floe_error *err);
floe_status floe_inventory_add(floe_inventory *inventory, floe_item item, floe_error *err);
void floe_inventory_sort(floe_inventory *inventory);
void floe_inventory_release(floe_inventory *inventory);

/* NULL if it was not listed. */
floe_item *floe_inventory_find(const floe_inventory *inventory, floe_item_kind kind, uint64_t id);

enum { FLOE_ITEM_NAME_SIZE = 48 };
const char *floe_item_name(const floe_item *item, char out[FLOE_ITEM_NAME_SIZE]);
/* Sets the kind and id if `path` is, or ends with, a name of floeberg's making. */
bool floe_item_of_path(floe_view path, floe_item *out);
/* The same for a whole object name. */
bool floe_item_of_name(const char *name, floe_item *out);
/* Sets the kind if `name` is one that Iceberg's libraries give to a manifest or a manifest list. */
bool floe_foreign_item_of_name(const char *name, floe_item *out);

#endif
