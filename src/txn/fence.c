/* Checks a writer's packs before its commit: their age, and that they still exist. */
#include "txn/fence.h"

floe_status floe_new_pack_check(floe_store *store, floe_new_pack *pack, const floe_state *began,
                                const floe_state *head, floe_error *err) {
    floe_fence then = floe_fence_of(began->metadata), now = floe_fence_of(head->metadata);
    if (then.purge_epoch != now.purge_epoch)
        return floe_fail(err, FLOE_CONFLICT, "a purge ran meanwhile, so nothing was committed: try again");
    if (then.gc_runs == now.gc_runs) return FLOE_OK;
    if (!pack->stored_us) {
        floe_object object;
        floe_status s = floe_backend_stat(floe_store_cold(store), pack->name, &object, err);
        if (s && s != FLOE_NOT_FOUND) return s;
        pack->stored_us = s ? -1 : object.modified_us;
    }
    if (!floe_before_cutoff(pack->stored_us, floe_fence_cutoff_s(then, head->metadata))) return FLOE_OK;
    return floe_fail(
        err, FLOE_CONFLICT,
        "gc took %s for abandoned, so nothing was committed: try again, and give gc a longer age for "
        "uncommitted objects",
        pack->name);
}

floe_status floe_fence_check_packs(const floe_packer *p, const floe_state *head, floe_error *err) {
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < p->pack_count; i++)
        if (p->packs[i]->live_rows && !p->packs[i]->indexed) /* whoever adopted those has checked them */
            s = floe_new_pack_check(p->store, p->packs[i], p->began, head, err);
    if (s == FLOE_CONFLICT)
        floe_store_advance(p->store, (floe_state *)head); /* or a new try would fail too */
    return s;
}

enum { PROBES = 32 };

static floe_status probe(floe_backend *backend, floe_new_pack *const *packs, size_t count, floe_error *err) {
    floe_read reads[PROBES];
    floe_status started[PROBES], s = FLOE_OK;
    char bytes[PROBES];
    for (size_t i = 0; i < count; i++) {
        reads[i] = (floe_read){packs[i]->name, FLOE_READ_TAIL, .length = 1, .data = &bytes[i]};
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
                                                packs[i]->name);
    }
    return s;
}

floe_status floe_fence_check_present(const floe_packer *p, size_t count, const floe_state *known,
                                     floe_error *err) {
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < count; i += PROBES)
        s = probe(floe_store_cold(p->store), p->packs + i, (size_t)floe_min(count - i, PROBES), err);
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
