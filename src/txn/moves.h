/* The rows that a compaction has copied: all that were live in certain packs when it read them. */
#ifndef FLOE_TXN_MOVES_H
#define FLOE_TXN_MOVES_H

#include "util/map.h"

#include <floeberg/dv.h>
#include <floeberg/store.h>

/* Starts as {0}. */
typedef struct {
    floe_map left_out; /* by pack id: a bitmap of the rows that were already deleted */
} floe_moves;

void floe_moves_release(floe_moves *moves);
/* Copies `deleted`, which may be NULL. */
floe_status floe_moves_add_pack(floe_moves *moves, uint64_t pack, const floe_bitmap *deleted,
                                floe_error *err);

/* Whether `file` is one of the copied rows. A path that has another row by now keeps it, and its copy is
 * committed as deleted. */
bool floe_moves_took(const floe_moves *moves, const floe_entry *file);

#endif
