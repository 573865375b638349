/* Room on a full disk for the commit of gc, which must come before anything is deleted.
 *
 * Old metadata files are emptied: that frees their blocks, needs none, and keeps their numbers taken. No
 * reader or writer needs their bytes, so it is safe at any time. They become stubs once there is space again.
 */
#ifndef FLOE_OPS_GC_ROOM_H
#define FLOE_OPS_GC_ROOM_H

#include "table/inventory.h"

/* Starts as {0}. */
typedef struct {
    struct floe_emptied_version *emptied;
    size_t count, cap;
    bool hint_removed;
    uint64_t bytes_freed; /* by files that were whole */
} floe_room;

bool floe_disk_is_full(const floe_error *failure);

/* Frees more than the call before, or returns false. The inventory's releases reach up to `head`. With
 * `stubs_only`, every whole file stays. */
bool floe_room_make(floe_room *room, floe_backend *backend, const floe_inventory *inventory,
                    const floe_metadata *head, bool stubs_only);

/* Writes the stubs, as far as they fit. The hint is left to the caller. */
void floe_room_release(floe_room *room, floe_backend *backend);

#endif
