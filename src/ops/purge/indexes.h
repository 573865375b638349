/* Rewrites the indexes of snapshots: without the selected names, and with the rows of copied packs moved. */
#ifndef FLOE_OPS_PURGE_INDEXES_H
#define FLOE_OPS_PURGE_INDEXES_H

#include "iceberg/draft.h"
#include "ops/purge/pack_search.h"

/* Reads and writes each shard once, however many snapshots share it. It serves one try of one commit. */
typedef struct floe_index_eraser floe_index_eraser;

/* Borrows both. The search's hits have their copies. */
floe_status floe_index_eraser_new(floe_pack_search *search, floe_write_queue *write_queue,
                                  floe_index_eraser **out, floe_error *err);
void floe_index_eraser_free(floe_index_eraser *eraser);

typedef enum {
    FLOE_INDEX_STAYS,
    FLOE_INDEX_REPLACED,
    FLOE_INDEX_DROPPED /* it is damaged, so it cannot be cleared of a name */
} floe_index_fate;

floe_status floe_index_erase(floe_index_eraser *eraser, floe_draft *draft, const floe_snapshot *snapshot,
                             floe_index_fate *out, floe_error *err);

#endif
