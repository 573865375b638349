/* The figures of one version. */
#include "table/packs.h"
#include "table/rows.h"
#include "util/text.h"

static floe_status count_packs(floe_store *store, const floe_files *files, const floe_packs *packs,
                               floe_info *info, floe_error *err) {
    floe_map used = {0};
    floe_status s = floe_files_used_packs(store, files, &used, err);
    info->packs = used.count;
    for (size_t i = 0; i < packs->count; i++)
        if (floe_map_get(&used, packs->packs[i].id)) info->stored_bytes += packs->packs[i].size;
    floe_map_release(&used);
    return s;
}

static floe_status gather(floe_store *store, floe_state *state, floe_info *info, floe_error *err) {
    const floe_snapshot *content = state->metadata->content;
    bool format_1 = state->metadata->format == 1; /* whose data files are the packs */
    floe_index *index;
    const floe_files *files;
    const floe_packs *packs = NULL;
    FLOE_TRY(floe_state_index(store, state, &index, err));
    FLOE_TRY(format_1 ? floe_state_files(store, state, &files, err)
                      : floe_state_files_and_packs(store, state, &files, &packs, err));
    *info = (floe_info){.version = floe_state_version(state),
                        .snapshot_id = state->snapshot ? state->snapshot->id : FLOE_NO_SNAPSHOT,
                        .files = index->files,
                        .bytes = index->bytes,
                        .packs = files->count,
                        .content_snapshot_id = content ? content->id : FLOE_NO_SNAPSHOT};
    for (size_t i = 0; i < files->count; i++)
        info->stored_bytes += files->files[i].size + files->files[i].vector.length;
    if (packs) FLOE_TRY(count_packs(store, files, packs, info, err));
    info->metadata_location = floe_catalog_locate(floe_store_catalog(store), state->metadata);
    return info->metadata_location ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_store_info(floe_store *store, floe_info *out, floe_error *err) {
    floe_state *state = floe_store_state(store);
    floe_info info;
    floe_status s = gather(store, state, &info, err);
    floe_state_release(state);
    if (!s) floe_sized_return(out, &info);
    return s;
}
