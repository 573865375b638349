/* Names an import for its journal, and empties the leftover packs that are partly outdated. */
#include "ops/import/rerun.h"

#include "io/schemes/url.h"
#include "txn/copier.h"
#include "util/hash.h"

#include <stdlib.h>

static floe_status hash_source(const char *source, uint64_t *out, floe_error *err) {
    char *path = NULL;
    if (!floe_url_is_bucket(source)) FLOE_TRY(floe_url_local_path(source, &path, err));
    /* A pipe's name differs from run to run. */
    char *real = path ? realpath(path, NULL) : NULL;
    floe_view name = floe_view_of(path ? real : source);
    if (name.len && name.data[name.len - 1] == '/') name.len--;
    *out = floe_hash(name);
    free(real);
    free(path);
    return FLOE_OK;
}

floe_status floe_rerun_begin(floe_import *import, const char *const *sources, size_t count, floe_error *err) {
    uint64_t key = floe_hash(floe_buf_view(&import->filter.prefix));
    for (size_t i = 0; i < count; i++) {
        uint64_t hash;
        FLOE_TRY(hash_source(sources[i], &hash, err));
        key += 2 * hash;
    }
    return floe_txn_resume(import->txn, key, err);
}

static floe_status copy_out(floe_copier *copier, floe_store *store, uint64_t pack, floe_error *err) {
    floe_pack_suffix *suffix;
    floe_status s = floe_pack_suffix_load(floe_store_backend(store), pack, 0, &suffix, err);
    for (uint64_t i = 0; !s && i < floe_pack_suffix_rows(suffix); i++) {
        floe_pack_row row;
        floe_pack_suffix_row(suffix, i, &row);
        s = floe_copier_add_own(copier, row.path, pack, i, row.attributes, err);
    }
    floe_pack_suffix_free(suffix);
    return s;
}

floe_status floe_rerun_finish(floe_import *import, floe_error *err) {
    floe_copier copier = {.txn = import->txn};
    floe_status s = FLOE_OK;
    uint64_t pack;
    for (size_t at = 0; !s && floe_txn_next_mixed_leftover(import->txn, &at, &pack);)
        s = copy_out(&copier, import->store, pack, err);
    if (!s) s = floe_copier_flush(&copier, err);
    floe_copier_release(&copier);
    return s;
}
