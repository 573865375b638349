/* Finds other engines' metadata files by their lack of a commit id, and compares refs across each. */
#include "ops/gc/releases.h"

#include "table/properties.h"

static uint64_t found_ms(const floe_releases *releases, const floe_snapshot *snapshot) {
    return (uintptr_t)floe_map_get(&releases->times, (uint64_t)snapshot->id);
}

static uint64_t noted_ms(const floe_metadata *metadata, const floe_snapshot *snapshot) {
    char key[FLOE_RELEASED_KEY_SIZE];
    return floe_property_number(metadata, floe_released_key(snapshot->id, key));
}

static floe_status compare_refs(floe_releases *releases, const floe_metadata *before,
                                const floe_metadata *after, floe_error *err) {
    for (floe_ref ref = {0}; floe_metadata_next_ref(before, &ref);) {
        const floe_snapshot *now = floe_metadata_ref(after, ref.name, NULL);
        /* A commit on top of the snapshot has its own time. */
        if (now && (now->id == ref.snapshot->id || now->parent_id == ref.snapshot->id)) continue;
        if (!releases->first_witness) releases->first_witness = before->number;
        uintptr_t time_ms = floe_max((uint64_t)after->last_updated_ms, 1);
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        if (!floe_map_put(&releases->times, (uint64_t)ref.snapshot->id, (void *)time_ms))
            return floe_no_memory(err);
    }
    return FLOE_OK;
}

/* A file that cannot be read any more tells nothing. */
static floe_status examine(floe_catalog *catalog, floe_releases *releases, uint64_t number, floe_error *err) {
    floe_metadata *before = NULL, *after;
    floe_status s = floe_catalog_load_old(catalog, number, &after, err);
    if (!s && after) s = floe_catalog_load_old(catalog, number - 1, &before, err);
    if (!s && before) s = compare_refs(releases, before, after, err);
    floe_metadata_release(before);
    floe_metadata_release(after);
    return floe_is_damage(s) || s == FLOE_UNSUPPORTED ? FLOE_OK : s;
}

floe_status floe_releases_find(floe_releases *releases, floe_store *store, const floe_metadata_files *listed,
                               uint64_t last, floe_error *err) {
    floe_catalog *catalog = floe_store_catalog(store);
    while (releases->examined < last) {
        uint64_t numbers[FLOE_CATALOG_BATCH];
        bool foreign[FLOE_CATALOG_BATCH];
        size_t count = 0;
        FLOE_TRY(floe_check_interrupt(floe_store_world(store), err));
        while (count < FLOE_CATALOG_BATCH && releases->examined < last) {
            uint64_t number = floe_metadata_files_next(listed, releases->examined);
            releases->examined = floe_min(number, last);
            if (number <= last) numbers[count++] = number;
        }
        FLOE_TRY(floe_catalog_find_foreign(catalog, numbers, count, foreign, err));
        for (size_t i = 0; i < count; i++)
            if (foreign[i]) FLOE_TRY(examine(catalog, releases, numbers[i], err));
    }
    return FLOE_OK;
}

uint64_t floe_released_ms(const floe_releases *releases, const floe_metadata *metadata,
                          const floe_snapshot *snapshot) {
    return floe_max(found_ms(releases, snapshot), noted_ms(metadata, snapshot));
}

floe_status floe_releases_note(void *context, floe_draft *draft, floe_error *err) {
    const floe_releases *releases = context;
    for (size_t i = 0; releases->times.count && i < draft->base->snapshot_count; i++) {
        const floe_snapshot *snapshot = &draft->base->snapshots[i];
        char key[FLOE_RELEASED_KEY_SIZE];
        uint64_t time_ms = found_ms(releases, snapshot);
        if (time_ms > noted_ms(draft->base, snapshot))
            FLOE_TRY(floe_draft_set_property(draft, floe_released_key(snapshot->id, key),
                                             floe_decimal((int64_t)time_ms), err));
    }
    return FLOE_OK;
}
