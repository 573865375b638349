/* Loads files in groups, on a pipeline. A group holds many small files, or one piece of a big one. */
#include "ops/import/loader.h"

#include "content/content.h"
#include "io/blob/origin.h"
#include "ops/import/discovery.h"
#include "ops/import/ingest.h"
#include "ops/import/still_packed.h"
#include "util/hash.h"

#include <stdlib.h>

enum {
    DISK_GROUP_BYTES = 2 << 20,
    BUCKET_GROUP_BYTES = 8 << 20,
    DISK_GROUPS = 32, /* at most */
    BUCKET_GROUPS = 16,
    PROBE_ABOVE = 8 << 20,
    PROBE_BYTES = 1 << 20
};

/* A file belongs to the range that ends it. */
typedef struct {
    floe_file_range ranges[FLOE_MOST_RANGES];
    size_t count, bytes;
    floe_buf memory;
} group;

struct floe_loader {
    floe_import *import;
    floe_hasher *hasher;
    floe_found *splitting; /* the file whose last range is not yet in a group */
    floe_found *differing; /* big files that were only hashed so far, and have to be read again */
    bool in_file;          /* the transaction has a file's first pieces */
    floe_pipeline *groups;
};

static bool is_last(const floe_file_range *r) { return r->offset + r->length == r->file->size; }
static bool is_whole(const floe_file_range *r) { return r->length == r->file->size; }

/* ---- Appending ---- */

/* Gives the last piece of a big file the checksum of all. */
static floe_status hash_piece(floe_loader *l, floe_file_range *r, floe_error *err) {
    if (!l->hasher && !(l->hasher = floe_hasher_new())) return floe_no_memory(err);
    if (!r->offset) floe_hasher_reset(l->hasher);
    floe_hasher_update(l->hasher, floe_view_at(r->data, r->length));
    r->checksum = floe_hasher_digest(l->hasher);
    if (!is_last(r) || !r->file->origin.path || r->checksum == r->file->origin.checksum) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "%s is damaged: it does not match its checksum",
                     floe_found_quote(r->file));
}

static floe_status append_piece(floe_loader *l, const floe_file_range *r, floe_error *err) {
    if (!r->offset) FLOE_TRY(floe_ingest_append(l->import, r->file, NULL, 0, err));
    FLOE_TRY(floe_txn_append_piece(l->import->txn, floe_view_at(r->data, r->length), err));
    if ((l->in_file = !is_last(r))) return FLOE_OK;
    FLOE_TRY(floe_txn_append_end(l->import->txn, err));
    return floe_ingest_note_written(l->import, r->file, &r->checksum, err);
}

static floe_status use_range(floe_loader *l, floe_file_range *r, floe_error *err) {
    floe_found *file = r->file;
    if (r->differs) file->compare = false;
    bool same = file->compare; /* as far as can be told yet */
    if (!file->counted) l->import->progress.bytes += r->length;
    if (!file->counted && !r->offset) floe_warn_if_packed(l->import, file, floe_view_at(r->data, r->length));
    if (!is_whole(r)) FLOE_TRY(hash_piece(l, r, err));
    if (file->compare && is_last(r)) FLOE_TRY(floe_ingest_reuse(l->import, file, r->checksum, &same, err));
    if (!same && is_whole(r)) {
        floe_view content = floe_view_at(r->data, r->length);
        FLOE_TRY(floe_ingest_append(l->import, file, &content, r->checksum, err));
    } else if (!file->compare) {
        FLOE_TRY(append_piece(l, r, err));
    } else if (!same) {
        file->compare = false;
        file->counted = true;
        file->next = l->differing;
        l->differing = file;
        r->file = NULL;
        return FLOE_OK;
    }
    if (is_last(r)) {
        l->import->progress.files++;
        free(file);
    }
    r->file = NULL;
    return FLOE_OK;
}

static floe_status use_group(void *context, void *slot, floe_status loaded, floe_error *err) {
    floe_loader *l = context;
    group *g = slot;
    FLOE_TRY(loaded);
    for (size_t i = 0; i < g->count; i++) FLOE_TRY(use_range(l, &g->ranges[i], err));
    g->count = g->bytes = 0;
    return floe_store_report(l->import->store, &l->import->progress, err);
}

/* ---- Loading ---- */

static const floe_import_source *source_of(const group *g) { return g->ranges[0].file->source; }

static bool may_join(const group *g, const floe_import_source *source) {
    return !g->count || (source_of(g)->load == source->load && source_of(g)->store == source->store);
}

/* A big file whose time has changed but not its size, as a checkpoint's, mostly differs from the start.
 * Asking the stored checksums then saves reading it twice. If they cannot be had, the file's own checksum
 * decides. */
static bool starts_differently(const floe_file_range *r) {
    const floe_found *file = r->file;
    const floe_import *import = file->source->import;
    if (r->offset || file->size <= PROBE_ABOVE || !file->compare || import->follows_changes ||
        file->stored.size != file->size || file->leftover.path || floe_ingest_may_skip(import, file) ||
        floe_has_only_whole_checksum(&file->stored))
        return false;
    floe_blob *blob;
    bool same = true;
    if (floe_content_open(floe_store_content(import->store), &file->stored, &blob, NULL)) return false;
    floe_status s = floe_blob_matches(blob, 0, floe_view_at(r->data, PROBE_BYTES), &same, NULL);
    floe_blob_close(blob);
    return !s && !same;
}

static floe_status load_group(void *context, void *slot, floe_error *err) {
    group *g = slot;
    (void)context;
    floe_buf_clear(&g->memory);
    uint8_t *data = floe_buf_extend(&g->memory, g->bytes);
    if (!data) return floe_no_memory(err);
    /* Local ranges are read in turn, so the byte past each one is free to be written. */
    for (size_t i = 0; i < g->count; data += g->ranges[i++].length) g->ranges[i].data = data;
    FLOE_TRY(source_of(g)->load(g->ranges, g->count, err));
    for (floe_file_range *r = g->ranges; r && r < g->ranges + g->count; r++) {
        if (is_whole(r)) r->checksum = floe_hash(floe_view_at(r->data, r->length));
        r->differs = starts_differently(r);
    }
    return FLOE_OK;
}

static void release_group(void *context, void *slot) {
    group *g = slot;
    (void)context;
    for (size_t i = 0; i < g->count; i++)
        if (g->ranges[i].file && is_last(&g->ranges[i])) free(g->ranges[i].file);
    floe_buf_release(&g->memory);
}

floe_status floe_loader_new(floe_import *import, floe_loader **out, floe_error *err) {
    floe_loader *l = *out = calloc(1, sizeof *l);
    if (!l) return floe_no_memory(err);
    l->import = import;
    size_t groups = (size_t)floe_min(2 * import->threads,
                                     import->remote || import->has_store ? BUCKET_GROUPS : DISK_GROUPS);
    floe_pipeline_options options = {groups,     sizeof(group), .context = l,
                                     load_group, use_group,     release_group};
    return floe_pipeline_new(import->pool, &options, &l->groups, err);
}

void floe_loader_free(floe_loader *l) {
    if (!l) return;
    floe_pipeline_free(l->groups);
    floe_found_free_chain(l->differing);
    free(l->splitting);
    floe_hasher_free(l->hasher);
    free(l);
}

static floe_status start_group(floe_loader *l, floe_error *err) {
    const group *g = floe_pipeline_slot(l->groups);
    return g->count ? floe_pipeline_submit(l->groups, 0, err) : FLOE_OK;
}

static floe_status split(floe_loader *l, floe_found *file, floe_error *err) {
    size_t most = floe_is_on_disk(file->source) ? DISK_GROUP_BYTES : BUCKET_GROUP_BYTES;
    l->splitting = file;
    for (uint64_t offset = 0; l->splitting;) {
        floe_file_range next = {file, offset, (size_t)floe_min(file->size - offset, most), NULL, 0, false};
        group *g = floe_pipeline_slot(l->groups);
        if (g->count == FLOE_MOST_RANGES || g->bytes + next.length > most || !may_join(g, file->source)) {
            FLOE_TRY(start_group(l, err));
            g = floe_pipeline_slot(l->groups);
        }
        g->ranges[g->count++] = next;
        g->bytes += next.length;
        offset += next.length;
        if (is_last(&next)) l->splitting = NULL;
    }
    return FLOE_OK;
}

static floe_status take(floe_loader *l, floe_found *file, floe_error *err) {
    floe_import *import = l->import;
    if (file->compare || !floe_txn_is_dry_run(import->txn)) return split(l, file, err);
    import->progress.files++;
    import->progress.bytes += file->counted ? 0 : file->size;
    if (!file->counted) floe_warn_if_packed(import, file, floe_view_of(""));
    floe_status s = floe_ingest_append(import, file, NULL, 0, err);
    if (!s) s = floe_txn_append_end(import->txn, err);
    if (!s) s = floe_ingest_note_written(import, file, NULL, err);
    free(file);
    return s;
}

static floe_status take_differing(floe_loader *l, floe_error *err) {
    for (floe_found *file; (file = l->differing);) {
        l->differing = file->next;
        FLOE_TRY(take(l, file, err));
    }
    return FLOE_OK;
}

static floe_status add_file(floe_loader *l, floe_found *file, floe_error *err) {
    FLOE_TRY(take(l, file, err));
    return take_differing(l, err);
}

floe_status floe_loader_add_batch(floe_loader *l, floe_found **files, size_t count, floe_error *err) {
    floe_import *import = l->import;
    floe_entry rows[FLOE_BATCH_FILES];
    size_t row_count = 0;
    for (size_t i = 0; i < count; i++)
        if (files[i] && floe_ingest_needs_row(import, files[i])) rows[row_count++] = files[i]->stored;
    if (row_count) FLOE_TRY(floe_txn_read_ahead(import->txn, rows, row_count, err));
    for (size_t i = 0; i < count; i++) {
        floe_found *file = files[i];
        bool reused;
        if (!file) continue;
        FLOE_TRY(floe_ingest_look_up(import, file, err));
        FLOE_TRY(floe_ingest_reuse_unread(import, file, &reused, err));
        if (!reused) continue;
        import->progress.files++;
        import->progress.bytes += file->size;
        free(file);
        files[i] = NULL;
    }
    for (size_t i = 0; i < count; i++) {
        floe_found *file = files[i];
        files[i] = NULL;
        if (file) FLOE_TRY(add_file(l, file, err));
    }
    return floe_store_report(import->store, &import->progress, err);
}

floe_status floe_loader_pause(floe_loader *l, floe_error *err) {
    while (l->in_file)
        FLOE_TRY(floe_pipeline_pending(l->groups) ? floe_pipeline_take(l->groups, err) : start_group(l, err));
    return FLOE_OK;
}

floe_status floe_loader_finish(floe_loader *l, floe_error *err) {
    do {
        FLOE_TRY(take_differing(l, err));
        FLOE_TRY(start_group(l, err));
        FLOE_TRY(floe_pipeline_drain(l->groups, err));
    } while (l->differing);
    return FLOE_OK;
}
