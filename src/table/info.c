/* The figures of one version. */
#include "table/store.h"
#include "util/text.h"

static floe_status gather(floe_store *store, floe_state *state, floe_info *info, floe_error *err) {
    floe_index *index;
    floe_files *files;
    FLOE_TRY(floe_state_index(store, state, &index, err));
    FLOE_TRY(floe_files_load(floe_store_backend(store), state->metadata, state->snapshot, &files, err));
    *info = (floe_info){.version = floe_state_version(state),
                        .snapshot_id = state->snapshot ? state->snapshot->id : FLOE_NO_SNAPSHOT,
                        .files = index->files,
                        .bytes = index->bytes,
                        .packs = files->count};
    for (size_t i = 0; i < files->count; i++)
        info->stored_bytes += files->files[i].size + files->files[i].vector.length;
    floe_files_free(files);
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
