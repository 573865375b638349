/* Checks before a commit that the writer's objects are young enough and still exist, and that the store still
 * has the packs that it refers to. */
#include "txn/fence.h"

#include "table/packs.h"

static floe_status check_epoch(const floe_state *began, const floe_state *head, floe_error *err) {
    if (!floe_property_differs(began->metadata, head->metadata, FLOE_PURGE_EPOCH)) return FLOE_OK;
    return floe_fail(err, FLOE_CONFLICT, "a purge ran meanwhile, so nothing was committed: try again");
}

/* After a refusal the store moves to `head`, or a new try would fail too. */
static floe_status move_on_if_refused(const floe_packer *p, const floe_state *head, floe_status s) {
    if (s == FLOE_CONFLICT) floe_store_advance(p->store, (floe_state *)head);
    return s;
}

/* ---- The writer's own objects ---- */

floe_status floe_new_object_check(floe_store *store, floe_new_object *object, const floe_state *began,
                                  const floe_state *head, floe_error *err) {
    floe_fence then = floe_fence_of(began->metadata);
    FLOE_TRY(check_epoch(began, head, err));
    if (then.gc_runs == floe_fence_of(head->metadata).gc_runs) return FLOE_OK;
    if (!object->stored_us) {
        floe_object found;
        floe_status s = floe_backend_stat(floe_store_cold(store), object->file.name, &found, err);
        if (s && s != FLOE_NOT_FOUND) return s;
        object->stored_us = s ? -1 : found.modified_us;
    }
    if (!floe_before_cutoff(object->stored_us, floe_fence_cutoff_s(then, head->metadata))) return FLOE_OK;
    return floe_fail(
        err, FLOE_CONFLICT,
        "gc took %s for abandoned, so nothing was committed: try again, and give gc a longer age for "
        "uncommitted objects",
        object->file.name);
}

static floe_status check_objects(const floe_packer *p, const floe_new_objects *objects,
                                 const floe_state *head, floe_error *err) {
    for (size_t i = 0; i < objects->count; i++) {
        floe_new_object *object = objects->items[i];
        if (object->live_rows && !object->indexed) /* whoever adopted those has checked them */
            FLOE_TRY(floe_new_object_check(p->store, object, p->began, head, err));
    }
    return FLOE_OK;
}

floe_status floe_fence_check_packs(const floe_packer *p, const floe_state *head, floe_error *err) {
    floe_status s = check_objects(p, &p->packs, head, err);
    return move_on_if_refused(p, head, s ? s : check_objects(p, &p->listings, head, err));
}

/* ---- The store's packs ---- */

/* Only gc, purge and repair drop packs, and each leaves its mark. */
bool floe_fence_doubts_references(const floe_packer *p, const floe_state *head) {
    const floe_metadata *then = p->began->metadata, *now = head->metadata;
    return p->refers_to_store && (p->refers_to_unseen || floe_sweeps_differ(then, now) ||
                                  floe_property_differs(then, now, FLOE_REPAIRED));
}

floe_status floe_fence_check_references(const floe_packer *p, floe_state *head, floe_error *err) {
    const floe_packs *packs;
    char name[FLOE_PACK_NAME_SIZE];
    if (!p->referred.count || !floe_fence_doubts_references(p, head)) return FLOE_OK;
    floe_status s = check_epoch(p->began, head, err);
    if (!s) s = floe_state_packs(p->store, head, &packs, err);
    for (size_t i = 0; !s && i < p->referred.cap; i++) {
        const floe_map_slot *pack = &p->referred.slots[i];
        if (pack->value && !floe_packs_find(packs, pack->key))
            s = floe_fail(err, FLOE_CONFLICT,
                          "a file's content lay in %s, which the store no longer has, so nothing was "
                          "committed: try again",
                          floe_pack_name(pack->key, false, name));
    }
    return move_on_if_refused(p, head, s);
}

/* ---- Whether objects are still there ---- */

enum { PROBES = 32 };

/* The packs, and then the listings. */
typedef struct {
    const floe_packer *packer;
    size_t packs, count;
} early_objects;

static const char *name_at(const early_objects *early, size_t i) {
    const floe_packer *p = early->packer;
    return (i < early->packs ? p->packs.items[i] : p->listings.items[i - early->packs])->file.name;
}

static floe_status probe(const early_objects *early, size_t first, floe_error *err) {
    floe_backend *backend = floe_store_cold(early->packer->store);
    size_t count = (size_t)floe_min(early->count - first, PROBES);
    floe_read reads[PROBES];
    floe_status started[PROBES], s = FLOE_OK;
    char bytes[PROBES];
    for (size_t i = 0; i < count; i++) {
        reads[i] = (floe_read){name_at(early, first + i), FLOE_READ_TAIL, .length = 1, .data = &bytes[i]};
        started[i] = floe_backend_read_start(backend, &reads[i], err);
    }
    for (size_t i = 0; i < count; i++) {
        floe_status found =
            started[i] ? started[i] : floe_backend_read_wait(backend, &reads[i], s ? NULL : err);
        if (s || found == FLOE_DENIED) continue; /* a writer need not have the right to read packs */
        s = found != FLOE_NOT_FOUND ? found
                                    : floe_fail(err, FLOE_CONFLICT,
                                                "%s is gone, as when the store is restored from a backup, so "
                                                "nothing was committed: try again",
                                                name_at(early, first + i));
    }
    return s;
}

floe_status floe_fence_check_present(const floe_packer *p, size_t packs, size_t listings,
                                     const floe_state *known, floe_error *err) {
    early_objects early = {p, packs, packs + listings};
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < early.count; i += PROBES) s = probe(&early, i, err);
    /* The likelier cause is a purge or a gc that this writer has not seen yet. */
    floe_state *head;
    if (s == FLOE_CONFLICT && !floe_store_load_head(p->store, known, &head, NULL)) {
        floe_error cause;
        if (floe_fence_check_packs(p, head, &cause) == FLOE_CONFLICT)
            s = floe_fail(err, s, "%s", cause.message);
        floe_state_release(head);
    }
    return s;
}
