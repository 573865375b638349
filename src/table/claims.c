/* Marks what the later versions reach, in an inventory of just the packs in question. */
#include "table/claims.h"

#include "table/mark.h"

#include <stdlib.h>

floe_status floe_packs_claimed(floe_store *store, const floe_metadata *head, uint64_t since,
                               const floe_map *packs, floe_map *claimed, floe_error *err) {
    floe_inventory wanted = {.items = calloc(packs->count + 1, sizeof(floe_item)), .packs_only = true};
    floe_map earlier = {0};
    floe_status s = wanted.items ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < packs->cap; i++)
        if (packs->slots[i].value)
            wanted.items[wanted.count++] = (floe_item){.id = packs->slots[i].key, .kind = FLOE_ITEM_PACK};
    floe_inventory_sort(&wanted);
    for (size_t i = 0;
         !s && i < head->snapshot_count && (uint64_t)head->snapshots[i].sequence_number <= since; i++)
        if (!floe_map_put(&earlier, (uint64_t)head->snapshots[i].id, &earlier)) s = floe_no_memory(err);
    if (!s) s = floe_mark_kept(store, &wanted, head, &earlier, err);
    if (!s) s = floe_mark_pending(store, &wanted, head, err);
    for (const floe_item *item = wanted.items; !s && item < wanted.items + wanted.count; item++)
        if (item->marks && !floe_map_put(claimed, item->id, floe_map_get(packs, item->id)))
            s = floe_no_memory(err);
    floe_map_release(&earlier);
    floe_inventory_release(&wanted);
    return s;
}
