/* The three-way comparison of one path. */
#include "ops/sync/verdict.h"

static bool same_content(floe_file_facts a, floe_file_facts b) {
    return (a.mode & S_IFMT) == (b.mode & S_IFMT) &&
           (!a.mode || (a.size == b.size && a.checksum == b.checksum));
}

static bool same_file(floe_file_facts a, floe_file_facts b) {
    return same_content(a, b) && (a.mode == b.mode || S_ISLNK(a.mode));
}

bool floe_record_vouches(const floe_sync_record *record, const floe_local_file *local) {
    return record->stamp && record->stamp == local->stamp && record->agreed.size == local->size &&
           record->local_modified_us == local->modified_us;
}

uint32_t floe_record_mode_of(const floe_sync_record *record, const floe_local_file *local) {
    return record->agreed.mode && local->mode && local->mode == record->local_mode ? record->agreed.mode
                                                                                   : local->mode;
}

bool floe_sync_keeps_content(const floe_sync_item *item) {
    return item->stored.mode && item->local.has_checksum && item->local.size == item->stored.size &&
           item->local.checksum == item->stored.checksum;
}

static floe_file_facts local_file(const floe_sync_item *item) {
    const floe_local_file *local = &item->local;
    return (floe_file_facts){local->has_checksum ? local->size : UINT64_MAX, local->checksum,
                             floe_record_mode_of(&item->record, local)};
}

bool floe_sync_is_gone(const floe_sync_item *item) {
    return item->record.agreed.mode && !item->stored.mode &&
           !same_content(local_file(item), item->record.agreed);
}

static void agree_on_stored(floe_sync_item *item) {
    floe_sync_record *record = &item->record;
    if (!record->agreed.mode) record->flags |= FLOE_RECORD_OWN;
    record->flags &= ~(uint32_t)(FLOE_RECORD_IN_DOUBT | FLOE_RECORD_REVIVED);
    record->agreed = floe_file_facts_of(&item->stored);
    record->local_mode = item->local.mode;
    record->stamp = 0;
}

floe_verdict floe_sync_judge(floe_sync_item *item) {
    floe_sync_record *record = &item->record;
    floe_file_facts stored = floe_file_facts_of(&item->stored), local = local_file(item);
    if (same_content(local, stored)) {
        /* Without a record, another mode is more likely the umask's work than anybody's wish. */
        if (same_file(local, stored) || (record->agreed.mode ^ stored.mode) & S_IFMT ||
            record->flags & FLOE_RECORD_IN_DOUBT)
            agree_on_stored(item);
        record->agreed.size = stored.size;
        record->agreed.checksum = stored.checksum;
        local = local_file(item);
    }
    if (record->flags & FLOE_RECORD_IN_DOUBT) return (floe_verdict){true, true};
    if (same_content(local, record->agreed)) {
        record->stamp = item->local.stamp;
        record->local_modified_us = item->local.modified_us;
    }
    return (floe_verdict){!same_file(local, record->agreed), !same_file(stored, record->agreed)};
}

void floe_sync_keep_local(floe_sync_item *item) {
    uint32_t mode = floe_record_mode_of(&item->record, &item->local);
    agree_on_stored(item);
    if (mode != item->stored.mode) item->record.local_mode = item->stored.mode;
}

const char *floe_sync_conflict_reason(const floe_sync_item *item) {
    if (item->record.flags & FLOE_RECORD_REVIVED)
        return "moved here in the folder, and deleted or moved elsewhere in the store";
    if (item->record.flags & FLOE_RECORD_IN_DOUBT)
        return "the two differ, and an interrupted run left it unknown which is newer";
    if (!item->record.agreed.mode) return "added on both sides, with different content";
    if (!item->local.mode) return "deleted in the folder, and changed in the store";
    return item->stored.mode ? "changed on both sides"
                             : "changed in the folder, and deleted or moved in the store";
}
