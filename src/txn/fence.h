/* Keeps a writer from committing a pack that gc or purge has removed, or is about to.
 *
 * Both first list what no version reaches, then commit a mark, and only then remove what they listed. So a
 * writer notes the marks before it writes. If the version that it commits on has the same marks, its packs
 * are safe, whatever any clock says. After a purge none is safe. After a gc, those are that are no older
 * than the cutoff which gc committed. */
#ifndef FLOE_TXN_FENCE_H
#define FLOE_TXN_FENCE_H

#include "table/properties.h"
#include "txn/packer.h"

/* The table, as it was before a pack was begun. */
typedef struct {
    uint64_t sequence_number, gc_runs, purge_epoch;
} floe_fence;

static inline floe_fence floe_fence_of(const floe_metadata *table) {
    return (floe_fence){(uint64_t)table->last_sequence_number, floe_property_number(table, FLOE_GC_RUNS),
                        floe_property_number(table, FLOE_PURGE_EPOCH)};
}

/* The cutoff of `head` if gc has run since the fence, or else 0. */
static inline uint64_t floe_fence_cutoff_s(floe_fence fence, const floe_metadata *head) {
    return fence.gc_runs == floe_fence_of(head).gc_runs ? 0 : floe_property_number(head, FLOE_GC_CUTOFF);
}

/* FLOE_CONFLICT if maintenance up to `head` may remove a pack that has a live row. */
floe_status floe_fence_check_packs(const floe_packer *packer, const floe_state *head, floe_error *err);
/* FLOE_CONFLICT if one of the first `count` packs is missing. A restored backup may have the very head that
 * the transaction began on, so the marks cannot tell. */
floe_status floe_fence_check_present(const floe_packer *packer, size_t count, const floe_state *known,
                                     floe_error *err);

#endif
