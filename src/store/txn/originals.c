/* Keeps a place and a digest for each copied path, and compares them at the commit. */
#include "store/txn/originals.h"

#include "util/hash.h"

#include <stdlib.h>

typedef struct {
    uint64_t pack, row, digest;
} original;

uint64_t floe_original_digest(const floe_entry *file, const char *attributes) {
    uint64_t parts[] = {file->size, file->checksum, (uint64_t)file->modified_us, file->mode,
                        floe_hash(floe_view_of(attributes))};
    return floe_hash(floe_view_at(parts, sizeof parts));
}

floe_status floe_originals_add(floe_originals *originals, const floe_store *store, const floe_entry *file,
                               uint64_t digest, floe_error *err) {
    original kept = {file->pack, file->row, digest};
    if (!originals->sorter) FLOE_TRY(floe_sorter_new(store->tuning.sort_bytes / 2, &originals->sorter, err));
    return floe_sorter_add(originals->sorter, floe_view_of(file->path), floe_view_at(&kept, sizeof kept),
                           err);
}

void floe_originals_release(floe_originals *originals) { floe_sorter_free(originals->sorter); }

floe_status floe_originals_rewind(floe_originals *originals, floe_error *err) {
    if (!originals->sorter) return FLOE_OK;
    FLOE_TRY(floe_sorter_rewind(originals->sorter, err));
    return floe_sorter_next(originals->sorter, &originals->next, err);
}

static floe_status compare(floe_store *store, const floe_sorted *record, const floe_entry *now,
                           floe_error *err) {
    original was;
    memcpy(&was, record->value.data, sizeof was);
    bool same = now && now->pack == was.pack && now->row == was.row;
    if (now && !same) {
        floe_entry file = *now;
        char *attributes;
        file.path = (const char *)record->key.data;
        FLOE_TRY(floe_store_attributes(store, &file, &attributes, err));
        same = floe_original_digest(&file, attributes) == was.digest;
        free(attributes);
    }
    if (same) return FLOE_OK;
    return floe_fail(err, FLOE_CONFLICT,
                     "another writer %s %s while it was being annotated; nothing was committed",
                     now ? "changed" : "deleted", floe_quote_view(record->key));
}

floe_status floe_originals_check(floe_originals *originals, floe_store *store, floe_view path,
                                 const floe_entry *now, floe_error *err) {
    while (originals->next && floe_view_equal(originals->next->key, path)) {
        FLOE_TRY(compare(store, originals->next, now, err));
        FLOE_TRY(floe_sorter_next(originals->sorter, &originals->next, err));
    }
    return FLOE_OK;
}
