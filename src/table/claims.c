/* Marks what the later versions reach, in an inventory of just the packs in question. */
#include "table/claims.h"

#include "table/mark.h"

#include <stdlib.h>

floe_status floe_packs_claimed(floe_store *store, const floe_metadata *head, uint64_t since,
                               const uint64_t *ids, size_t count, bool *claimed, floe_error *err) {
    floe_inventory packs = {.items = calloc(count + 1, sizeof(floe_item)), .packs_only = true};
    floe_map earlier = {0};
    floe_status s = packs.items ? FLOE_OK : floe_no_memory(err);
    for (; !s && packs.count < count; packs.count++)
        packs.items[packs.count] = (floe_item){.id = ids[packs.count], .kind = FLOE_ITEM_PACK};
    floe_inventory_sort(&packs);
    for (size_t i = 0;
         !s && i < head->snapshot_count && (uint64_t)head->snapshots[i].sequence_number <= since; i++)
        if (!floe_map_put(&earlier, (uint64_t)head->snapshots[i].id, &earlier)) s = floe_no_memory(err);
    if (!s) s = floe_mark_kept(store, &packs, head, &earlier, err);
    if (!s) s = floe_mark_pending(store, &packs, head, err);
    for (size_t i = 0; !s && i < count; i++)
        claimed[i] = floe_inventory_find(&packs, FLOE_ITEM_PACK, ids[i])->marks;
    floe_map_release(&earlier);
    floe_inventory_release(&packs);
    return s;
}
