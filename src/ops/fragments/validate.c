/* Refuses a fragment that was committed before, or whose objects gc or purge has removed or is about to.
 *
 * The rules are those of txn/fence.h. But a fragment may also have been committed, and may since have
 * expired, in which case gc removes its objects whatever their age. */
#include "ops/fragments/assembly.h"
#include "table/mark.h"

enum { STATS_AT_ONCE = 32 };

static floe_status check_epoch(const floe_assembly *a, const floe_metadata *head, floe_error *err) {
    uint64_t epoch = floe_property_number(head, FLOE_PURGE_EPOCH);
    for (const floe_part *part = a->parts; part < a->parts + a->count; part++)
        if (part->fragment.fence.purge_epoch != epoch)
            return floe_fail(err, FLOE_CONFLICT,
                             "a purge ran after fragment %zu was begun, so nothing was committed: stage its "
                             "files again",
                             part->number);
    return FLOE_OK;
}

static floe_status check_claims(const floe_assembly *a, const floe_metadata *head, floe_error *err) {
    floe_map claimed = {0};
    uint64_t since = UINT64_MAX;
    for (size_t i = 0; i < a->count; i++) since = floe_min(since, a->parts[i].fragment.fence.sequence_number);
    floe_status s = floe_packs_claimed(a->store, head, since, &a->owners, &claimed, err);
    for (const floe_part *part = a->parts; part < a->parts + a->count; part++)
        for (size_t i = 0; !s && i < part->fragment.object_count; i++)
            if (floe_map_get(&claimed, part->fragment.objects[i].id))
                s = floe_fail(err, FLOE_CONFLICT,
                              "fragment %zu was committed before, so nothing was committed now",
                              part->number);
    floe_map_release(&claimed);
    return s;
}

typedef struct {
    const char *name;
    size_t number;
    uint64_t cutoff_s; /* 0 unless gc has run since the fragment was begun */
} age_check;

static floe_status check_age(void *store, void *slot, floe_error *err) {
    const age_check *check = slot;
    floe_object object;
    floe_status s = floe_backend_stat(floe_store_cold(store), check->name, &object, err);
    if (s && s != FLOE_NOT_FOUND) return s;
    if (!s && !floe_before_cutoff(object.modified_us, check->cutoff_s)) return FLOE_OK;
    return floe_fail(err, FLOE_CONFLICT,
                     "%s of fragment %zu is gone, or gc is about to remove it, so nothing was committed: "
                     "unless it was committed before, stage "
                     "its files again, and give gc a longer age for uncommitted objects",
                     check->name, check->number);
}

static floe_status check_ages(const floe_assembly *a, const floe_metadata *head, floe_error *err) {
    floe_store *store = a->store;
    floe_pipeline_options options = {STATS_AT_ONCE, sizeof(age_check), .context = store, .work = check_age};
    floe_pipeline *checks;
    floe_status s = floe_pipeline_new(a->packer->pool, &options, &checks, err);
    for (const floe_part *part = a->parts; part < a->parts + a->count; part++) {
        const floe_fragment *f = &part->fragment;
        for (size_t i = 0; !s && i < f->object_count + f->run.count; i++) {
            const char *name =
                i < f->object_count ? f->objects[i].name : f->run.shards[i - f->object_count]->name;
            age_check *check = floe_pipeline_slot(checks);
            *check = (age_check){name, part->number, floe_fence_cutoff_s(f->fence, head)};
            s = floe_check_interrupt(floe_store_env(store), err);
            if (!s) s = floe_pipeline_submit(checks, 0, err);
        }
    }
    if (!s) s = floe_pipeline_drain(checks, err);
    floe_pipeline_free(checks);
    return s;
}

floe_status floe_assembly_validate(const floe_assembly *a, const floe_metadata *head, floe_error *err) {
    FLOE_TRY(check_epoch(a, head, err));
    FLOE_TRY(check_claims(a, head, err));
    return check_ages(a, head, err);
}
