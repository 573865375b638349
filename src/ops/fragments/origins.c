/* Finds the file that a staged row took its labels from, so that the commit can merge later changes. */
#include "ops/fragments/assembly.h"

static floe_status find_in(floe_assembly *a, uint64_t version, const char *path, floe_dependency *out,
                           floe_error *err) {
    floe_metadata *table = a->base->metadata;
    if (!a->staged_on || floe_state_version(a->staged_on->state) != version) {
        const floe_snapshot *snapshot = floe_metadata_snapshot_at(table, (int64_t)version);
        floe_state *state;
        if (!snapshot) return FLOE_EXPIRED;
        floe_reader_give(a->staged_on);
        a->staged_on = NULL;
        FLOE_TRY(floe_state_of(table, snapshot, &state, err));
        floe_status s = floe_reader_take(a->store, state, &a->staged_on, err);
        floe_state_release(state);
        if (s) return s;
    }
    return floe_reader_find(a->staged_on, floe_view_of(path), &out->file, &out->has_file, err);
}

floe_status floe_assembly_find_origin(void *assembly, const floe_entry *file, floe_dependency *out,
                                      floe_error *err) {
    floe_assembly *a = assembly;
    const floe_fragment *f = &((const floe_part *)floe_map_get(&a->owners, file->pack))->fragment;
    bool own = f->only_own_labels ||
               floe_bitmap_contains(floe_row_set_of(&f->own_labels, file->pack), (int64_t)file->row);
    *out = (floe_dependency){own ? FLOE_DEP_OWN_LABELS : FLOE_DEP_INHERITED, .file.path = file->path};
    if (own || !f->inherits) return FLOE_OK;
    floe_status s = find_in(a, f->labels_version, file->path, out, err);
    out->is_lost = s == FLOE_EXPIRED;
    return out->is_lost ? FLOE_OK : s;
}
