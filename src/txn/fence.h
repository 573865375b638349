/* Keeps a writer from committing a row whose listing or pack gc or purge has removed, or is about to.
 *
 * Both first list what no version reaches, then commit a mark, and only then remove what they listed. So a
 * writer notes the marks before it writes. If the version that it commits on has the same marks, its own
 * objects are safe, whatever any clock says. After a purge none is safe. After a gc, those are that are no
 * older than the cutoff which gc committed.
 *
 * A row may also refer to a pack of the store. The commit that dooms such a pack drops it from the content
 * snapshot, so it is safe if the version that is committed on still lists it: a gc or purge that comes later
 * loses its own swap, and sees the new row. But a purge that came earlier may have erased the very name or
 * labels that the row brings back, so no reference outlasts one. */
#ifndef FLOE_TXN_FENCE_H
#define FLOE_TXN_FENCE_H

#include "table/properties.h"
#include "txn/packer.h"

/* The table, as it was before an object was begun. */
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

/* FLOE_CONFLICT if an object that was begun at `began` must not be committed on `head`. */
floe_status floe_new_object_check(floe_store *store, floe_new_object *object, const floe_state *began,
                                  const floe_state *head, floe_error *err);
/* The same for all of the packer's packs and listings that a live row needs. */
floe_status floe_fence_check_packs(const floe_packer *packer, const floe_state *head, floe_error *err);

/* Whether the content snapshot of `head` may lack a pack of the store that one of the packer's rows refers
 * to.
 */
bool floe_fence_doubts_references(const floe_packer *packer, const floe_state *head);
/* FLOE_CONFLICT unless the live rows may refer to the packs in `packer->referred` on top of `head`. */
floe_status floe_fence_check_references(const floe_packer *packer, floe_state *head, floe_error *err);

/* FLOE_CONFLICT if one of the first `packs` packs or `listings` listings is missing. A restored backup may
 * have the very head that the transaction began on, so the marks cannot tell. */
floe_status floe_fence_check_present(const floe_packer *packer, size_t packs, size_t listings,
                                     const floe_state *known, floe_error *err);

#endif
