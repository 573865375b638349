/* floe_txn_add: takes the sources' files through the steps of an import, and removes what a mirror lacks. */
#include "ops/import/discovery.h"
#include "ops/import/ingest.h"
#include "ops/import/loader.h"
#include "ops/import/moves.h"
#include "ops/import/resume.h"
#include "ops/import/seen_paths.h"
#include "ops/import/stamps.h"
#include "ops/import/unpacking.h"
#include "util/sorter.h"

#include <stdlib.h>

enum { WAITING_SORT_SHARE = 4 };

typedef struct {
    floe_import import;
    floe_discovery *discovery;
    floe_loader *loader;
    /* Only with an unpacker. Members come in any order, so a mirror then waits until all paths have been
     * seen. */
    floe_unpacking *unpacking;
    floe_buf mirrored; /* a mirror has dealt with every stored path that is less than this */
    bool stored_ahead; /* and has yet to deal with some */
    uint64_t steps;
    floe_sorter *waiting; /* new files that may have moved, by path */
    floe_buf encoded;
} adding;

/* Moves the mirror on to the least key after `path`. */
static floe_status mirror_past(adding *a, floe_view path, floe_error *err) {
    floe_buf_set(&a->mirrored, path, NULL);
    floe_buf_byte(&a->mirrored, 0);
    return floe_buf_status(&a->mirrored, err);
}

static floe_status mirror_remove(floe_import *import, const floe_entry *file, floe_view path,
                                 floe_error *err) {
    if (!import->unlisted.status) {
        FLOE_TRY(floe_mirror_moves_note_removed(import->moves, file, err));
        return floe_txn_remove(import->txn, path, err);
    }
    return floe_fail(
        err, import->unlisted.status,
        "the mirror would remove %s, which may be a member of an excluded archive. Remove that file "
        "yourself, or move the archive out of the source: %.600s",
        floe_quote_view(path), import->unlisted.message);
}

/* Removes the stored files that come before `found`, or all that are left if that is NULL. `*same_path` is
 * the stored file at that path, or NULL. */
static floe_status mirror_up_to(adding *a, const floe_view *found, const floe_entry **same_path,
                                floe_error *err) {
    floe_import *import = &a->import;
    floe_view prefix = floe_buf_view(&import->filter.prefix);
    for (*same_path = NULL;;) {
        const floe_entry *entry;
        if (++a->steps % 4096 == 0) FLOE_TRY(floe_store_report(import->store, &import->progress, err));
        FLOE_TRY(floe_txn_seek(import->txn, floe_buf_view(&a->mirrored), &entry, err));
        floe_view path = floe_view_of(entry ? entry->path : NULL);
        a->stored_ahead = entry && floe_view_starts(path, prefix);
        int order = !a->stored_ahead ? 1 : found ? floe_view_compare(path, *found) : -1;
        if (!order) *same_path = entry;
        if (order >= 0) return found ? mirror_past(a, *found, err) : FLOE_OK;
        FLOE_TRY(mirror_past(a, path, err));
        path.data = a->mirrored.data;
        if (floe_filter_passes(&import->filter, floe_view_from(path, prefix.len)))
            FLOE_TRY(mirror_remove(import, entry, path, err));
    }
}

static bool has_flag(const adding *a, uint64_t flag) { return a->import.filter.options.flags & flag; }

static floe_status on_seen(void *context, floe_view path, floe_error *err) {
    const floe_entry *same_path;
    return has_flag(context, FLOE_ADD_MIRROR) ? mirror_up_to(context, &path, &same_path, err) : FLOE_OK;
}

static floe_status number_source(floe_seen_paths *seen, floe_found *file, floe_error *err) {
    floe_import_source *source = file->source;
    floe_view rest = source->named ? file->relative : floe_view_of("");
    if (!source->number) FLOE_TRY(floe_seen_add_source(seen, source->root, rest, &source->number, err));
    file->source_number = source->number;
    return FLOE_OK;
}

/* ---- Files ---- */

/* Notes what the store has at the file's path. A new file of a mirror waits, unless none can have moved. */
static floe_status find_stored(adding *a, floe_found **place, floe_error *err) {
    floe_import *import = &a->import;
    floe_found *file = *place;
    const floe_entry *stored;
    bool in_order = import->moves && !import->seen;
    if (import->seen) FLOE_TRY(number_source(import->seen, file, err));
    FLOE_TRY(in_order ? mirror_up_to(a, &file->path, &stored, err)
                      : floe_txn_find(import->txn, file->path, &stored, err));
    floe_ingest_set_stored(file, stored);
    file->may_have_moved = import->moves && import->seen && !stored;
    if (!in_order || stored || !(a->stored_ahead || floe_mirror_moves_have_removed(import->moves)))
        return FLOE_OK;

    if (!a->waiting)
        FLOE_TRY(floe_sorter_new(floe_store_tuning(import->store)->sort_bytes / WAITING_SORT_SHARE,
                                 &a->waiting, err));
    floe_buf_clear(&a->encoded);
    floe_found_encode(file, &a->encoded);
    FLOE_TRY(floe_buf_status(&a->encoded, err));
    FLOE_TRY(floe_sorter_add(a->waiting, file->relative, floe_buf_view(&a->encoded), err));
    free(file);
    *place = NULL;
    return FLOE_OK;
}

static floe_status add_batch(void *context, floe_found **files, size_t count, floe_error *err) {
    adding *a = context;
    FLOE_TRY(floe_loader_pause(a->loader, err));
    for (size_t i = 0; i < count; i++) {
        floe_found *archive = files[i]->archive ? files[i] : NULL;
        if (archive) files[i] = NULL;
        FLOE_TRY(archive ? floe_unpacking_add(a->unpacking, archive, err) : find_stored(a, &files[i], err));
    }
    return floe_loader_add_batch(a->loader, files, count, err);
}

static floe_status add_waiting(adding *a, floe_error *err) {
    const floe_sorted *next;
    FLOE_TRY(floe_sorter_rewind(a->waiting, err));
    floe_status s = floe_sorter_next(a->waiting, &next, err);
    while (!s && next) {
        floe_found *files[FLOE_BATCH_FILES];
        size_t count = 0;
        while (!s && next && count < FLOE_BATCH_FILES) {
            if ((s = floe_found_decode(next->value, &files[count], err))) break;
            files[count++]->may_have_moved = floe_mirror_moves_have_removed(a->import.moves);
            s = floe_sorter_next(a->waiting, &next, err);
        }
        if (!s) s = floe_loader_pause(a->loader, err);
        if (!s) s = floe_loader_add_batch(a->loader, files, count, err);
        while (count) free(files[--count]);
    }
    floe_sorter_free(a->waiting);
    a->waiting = NULL;
    return s ? s : floe_loader_finish(a->loader, err);
}

static floe_status finish_mirror(adding *a, floe_error *err) {
    const floe_entry *none;
    FLOE_TRY(mirror_up_to(a, NULL, &none, err));
    if (a->waiting) FLOE_TRY(add_waiting(a, err));
    return floe_mirror_moves_finish(a->import.moves, floe_ingest_move, err);
}

static floe_status add_all(adding *a, const char *const *sources, size_t source_count, floe_error *err) {
    floe_txn *txn = a->import.txn;
    bool compresses = floe_txn_compresses(txn);
    FLOE_TRY(floe_labelling_begin(a->import.labelling, err));
    if (has_flag(a, FLOE_ADD_NO_COMPRESSION)) FLOE_TRY(floe_txn_set_compression(txn, false, err));
    if (has_flag(a, FLOE_ADD_RESUME))
        FLOE_TRY(floe_resume_begin(txn, floe_buf_view(&a->import.filter.prefix), sources, source_count, err));
    FLOE_TRY(floe_discovery_run(a->discovery, add_batch, a, err));
    FLOE_TRY(floe_discovery_check_links(a->discovery, err));
    FLOE_TRY(floe_loader_finish(a->loader, err));
    if (a->unpacking) {
        FLOE_TRY(floe_unpacking_finish(a->unpacking, err));
        FLOE_TRY(floe_seen_finish(a->import.seen, on_seen, a, err));
    }
    if (has_flag(a, FLOE_ADD_MIRROR)) FLOE_TRY(finish_mirror(a, err));
    FLOE_TRY(floe_resume_finish(txn, err));
    FLOE_TRY(floe_txn_set_compression(txn, compresses, err));
    FLOE_TRY(floe_store_report(a->import.store, &a->import.progress, err));
    return floe_labelling_finish(a->import.labelling, err);
}

/* Changes nothing, so a failure here leaves the transaction good. */
static floe_status prepare(adding *a, const char *const *sources, size_t count,
                           const floe_add_options *options, floe_error *err) {
    floe_import *import = &a->import;
    FLOE_TRY(floe_import_take_options(import, options, err));
    if (!count && has_flag(a, FLOE_ADD_MIRROR))
        return floe_fail(err, FLOE_INVALID, "a mirror needs at least one source");
    FLOE_TRY(floe_labelling_new(import->filter.options.labels, import->txn, &import->filter, sources, count,
                                has_flag(a, FLOE_ADD_IGNORE_MISSING), &import->labelling, err));
    FLOE_TRY(floe_buf_set(&a->mirrored, floe_buf_view(&import->filter.prefix), err));
    FLOE_TRY(floe_discovery_open(import, sources, count, &a->discovery, err));
    if (import->filter.options.unpacker) {
        FLOE_TRY(floe_seen_new(import->txn, &import->seen, err));
        FLOE_TRY(floe_unpacking_new(import, &a->unpacking, err));
    }
    if (has_flag(a, FLOE_ADD_MIRROR)) FLOE_TRY(floe_mirror_moves_new(import, &import->moves, err));
    FLOE_TRY(floe_stamps_open(import->store, &import->stamps, err));
    return floe_loader_new(import, &a->loader, err);
}

floe_status floe_txn_add(floe_txn *txn, const char *const *sources, size_t count,
                         const floe_add_options *options, floe_error *err) {
    FLOE_TRY(floe_txn_check_open(txn, err));
    adding a = {
        .import = {.txn = txn, .store = floe_txn_store(txn), .follows_changes = floe_txn_has_changes(txn)}};
    floe_status s = prepare(&a, sources, count, options, err);
    if (!s) s = floe_txn_fail_if(txn, add_all(&a, sources, count, err));
    floe_unpacking_free(a.unpacking);
    floe_seen_free(a.import.seen);
    floe_mirror_moves_free(a.import.moves);
    floe_sorter_free(a.waiting);
    floe_loader_free(a.loader);
    floe_discovery_close(a.discovery);
    floe_stamps_close(a.import.stamps); /* saves after a failure too, for the run that resumes */
    floe_labelling_free(a.import.labelling);
    floe_filter_release(&a.import.filter);
    floe_buf_release(&a.import.labels);
    floe_buf_release(&a.mirrored);
    floe_buf_release(&a.encoded);
    return s;
}
