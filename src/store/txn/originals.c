/* Keeps a place and a digest for each path, and compares them at the commit. */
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

static floe_status compare(floe_reader *reader, const char *path, const original *was, floe_error *err) {
    floe_entry now = {.path = path};
    bool found;
    FLOE_TRY(floe_reader_find(reader, floe_view_of(path), &now, &found, err));
    bool same = found && now.pack == was->pack && now.row == was->row;
    if (found && !same) {
        char *attributes;
        FLOE_TRY(floe_store_attributes(reader->store, &now, &attributes, err));
        same = floe_original_digest(&now, attributes) == was->digest;
        free(attributes);
    }
    if (same) return FLOE_OK;
    return floe_fail(err, FLOE_CONFLICT,
                     "another writer %s %s while it was being annotated; nothing was committed",
                     found ? "changed" : "deleted", floe_quote(path));
}

/* As many as the index is asked for at once. */
typedef struct {
    size_t count;
    original files[FLOE_PREFETCH_PATHS];
    const char *paths[FLOE_PREFETCH_PATHS];
    floe_buf text;
} lot;

static floe_status next_lot(floe_sorter *sorter, lot *l, floe_error *err) {
    floe_buf_clear(&l->text);
    for (l->count = 0; l->count < FLOE_PREFETCH_PATHS; l->count++) {
        const floe_sorted *record;
        FLOE_TRY(floe_sorter_next(sorter, &record, err));
        if (!record) break;
        memcpy(&l->files[l->count], record->value.data, sizeof(original));
        floe_buf_view_append(&l->text, record->key);
        floe_buf_byte(&l->text, 0);
    }
    FLOE_TRY(floe_buf_status(&l->text, err));
    const char *path = floe_buf_string(&l->text);
    for (size_t i = 0; i < l->count; i++, path += strlen(path) + 1) l->paths[i] = path;
    return FLOE_OK;
}

static floe_status check_lots(floe_sorter *sorter, floe_reader *reader, lot *l, floe_error *err) {
    FLOE_TRY(floe_sorter_rewind(sorter, err));
    do {
        FLOE_TRY(floe_check_interrupt(&reader->store->tuning.world, err));
        FLOE_TRY(next_lot(sorter, l, err));
        for (size_t i = 0; i < l->count; i++) {
            if (reader->store->remote) FLOE_TRY(floe_reader_look_ahead(reader, l->paths, l->count, i, err));
            FLOE_TRY(compare(reader, l->paths[i], &l->files[i], err));
        }
    } while (l->count == FLOE_PREFETCH_PATHS);
    return FLOE_OK;
}

floe_status floe_originals_check(floe_originals *originals, floe_reader *reader, floe_error *err) {
    if (!originals->sorter) return FLOE_OK;
    lot *l = calloc(1, sizeof *l);
    if (!l) return floe_no_memory(err);
    floe_status s = check_lots(originals->sorter, reader, l, err);
    floe_buf_release(&l->text);
    free(l);
    return s;
}
