/* Picks the manifests that a commit merges. */
#include "iceberg/merge.h"

enum { FAN_IN = 8, NO_TIER = -1 };

static int tier_of(uint64_t live, uint64_t most) {
    if (!live || live >= most / 2) return NO_TIER;
    int tier = 0;
    for (; live >= FAN_IN; live /= FAN_IN) tier++;
    return tier;
}

static bool is_in_tier(const floe_manifest *manifest, floe_manifest_kind kind, int tier, uint64_t most) {
    return manifest->kind == kind && tier_of(floe_manifest_live_files(manifest), most) == tier;
}

uint64_t floe_merge_plan(const floe_manifest_list *list, floe_manifest_kind kind, uint64_t added,
                         uint64_t removed, uint64_t most, bool *rewritten) {
    uint64_t entries = added;
    for (size_t i = 0; i < list->count; i++)
        if (rewritten[i] && list->manifests[i].kind == kind)
            entries += floe_manifest_live_files(&list->manifests[i]);

    for (int tier = 0; tier <= tier_of(most / 2 - 1, most); tier++) {
        size_t members = tier_of(entries - removed, most) == tier;
        for (size_t i = 0; i < list->count; i++)
            members += !rewritten[i] && is_in_tier(&list->manifests[i], kind, tier, most);
        for (size_t i = 0; members >= FAN_IN && i < list->count; i++) {
            if (rewritten[i] || !is_in_tier(&list->manifests[i], kind, tier, most)) continue;
            rewritten[i] = true;
            entries += floe_manifest_live_files(&list->manifests[i]);
        }
    }
    /* Even shares, so that a split leaves no small remainder. */
    uint64_t manifests = entries ? (entries - 1) / most + 1 : 0;
    return manifests ? (entries - 1) / manifests + 1 : most;
}
