/* Finds the file that a staged row took its labels from, so that the commit can merge later changes. */
#include "ops/fragments/assembly.h"

void floe_assembly_meet(floe_assembly *a, floe_state *base) {
    floe_reader_give(a->staged_on);
    a->staged_on = NULL;
    a->base = base;
    a->carried.raced = false;
    for (const floe_part *part = a->parts; part < a->parts + a->count; part++)
        a->carried.raced |= part->fragment.labels_version != floe_state_version(base);
}

static floe_status find_in(floe_assembly *a, uint64_t version, const char *path, floe_reliance *out,
                           floe_error *err) {
    floe_metadata *table = a->base->metadata;
    if (!a->staged_on || floe_state_version(a->staged_on->state) != version) {
        const floe_snapshot *snapshot = floe_metadata_snapshot_at(table, (int64_t)version);
        floe_state *state;
        if (!snapshot) return FLOE_EXPIRED;
        floe_reader_give(a->staged_on);
        a->staged_on = NULL;
        FLOE_TRY(floe_state_of(table, snapshot, &state, err));
        floe_status s = floe_reader_take(a->txn->store, state, &a->staged_on, err);
        floe_state_release(state);
        if (s) return s;
    }
    return floe_reader_find(a->staged_on, floe_view_of(path), &out->file, &out->has_file, err);
}

floe_status floe_assembly_find_origin(floe_carried *carried, const floe_entry *file, floe_reliance *out,
                                      floe_error *err) {
    floe_assembly *a = (floe_assembly *)carried;
    const floe_fragment *f = &((const floe_part *)floe_map_get(&a->owners, file->pack))->fragment;
    const floe_staged_pack *pack = f->packs;
    while (pack->id != file->pack) pack++;
    bool own = f->only_own_labels || floe_bitmap_contains(pack->own_labels, (int64_t)file->row);
    *out = (floe_reliance){own ? FLOE_RELY_OWN_LABELS : FLOE_RELY_INHERITED, .file.path = file->path};
    if (own || !f->inherits) return FLOE_OK;
    floe_status s = find_in(a, f->labels_version, file->path, out, err);
    out->is_lost = s == FLOE_EXPIRED;
    return out->is_lost ? FLOE_OK : s;
}
