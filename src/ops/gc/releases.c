/* Finds other engines' metadata files by their lack of a commit id, and compares refs across each. */
#include "ops/gc/releases.h"

#include "iceberg/lookup.h"
#include "iceberg/stubs.h"
#include "table/properties.h"

enum { LOOKUPS_AT_ONCE = 16 };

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
static floe_status examine(floe_backend *backend, floe_releases *releases, uint64_t number, floe_error *err) {
    floe_metadata *before = NULL, *after;
    floe_status s = floe_version_load(backend, number, &after, err);
    if (!s && after) s = floe_version_load(backend, number - 1, &before, err);
    if (!s && before) s = compare_refs(releases, before, after, err);
    floe_metadata_release(before);
    floe_metadata_release(after);
    return floe_is_damage(s) || s == FLOE_UNSUPPORTED ? FLOE_OK : s;
}

static floe_status examine_some(floe_backend *backend, floe_inventory *inventory, uint64_t last,
                                floe_error *err) {
    floe_releases *releases = &inventory->releases;
    floe_lookup starts[LOOKUPS_AT_ONCE] = {0};
    uint64_t numbers[LOOKUPS_AT_ONCE];
    size_t count = 0;
    while (count < LOOKUPS_AT_ONCE && releases->examined < last) {
        uint64_t number = floe_inventory_next_version(inventory, releases->examined);
        releases->examined = floe_min(number, last);
        if (number > last) break;
        floe_lookup_commit_id(&starts[count], number);
        numbers[count++] = number;
    }
    floe_lookups_start(backend, starts, count);
    floe_status s = floe_lookups_wait(backend, starts, count, err);
    for (size_t i = 0; !s && i < count; i++) {
        char commit_id[FLOE_COMMIT_ID_SIZE];
        floe_metadata_peek_commit_id(floe_lookup_bytes(&starts[i]), commit_id);
        if (starts[i].arrived && !*commit_id) s = examine(backend, releases, numbers[i], err);
    }
    floe_lookups_release(backend, starts, count);
    return s;
}

floe_status floe_releases_find(floe_store *store, floe_inventory *inventory, uint64_t last, floe_error *err) {
    while (inventory->releases.examined < last) {
        FLOE_TRY(floe_check_interrupt(floe_store_world(store), err));
        FLOE_TRY(examine_some(floe_store_cold(store), inventory, last, err));
    }
    return FLOE_OK;
}

uint64_t floe_released_ms(const floe_releases *releases, const floe_metadata *metadata,
                          const floe_snapshot *snapshot) {
    return floe_max(found_ms(releases, snapshot), noted_ms(metadata, snapshot));
}

floe_status floe_releases_note(const floe_releases *releases, floe_draft *draft, floe_error *err) {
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
