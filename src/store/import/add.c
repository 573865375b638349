/* floe_txn_add: sets the sources' files beside the store's, and decides what becomes of each. */
#include "io/url.h"
#include "store/import/loader.h"
#include "store/import/survey.h"

#include <stdlib.h>

typedef struct {
    floe_import import;
    floe_survey *survey;
    floe_loader *loader;
    floe_buf mirrored; /* a mirror has dealt with every stored path that is less than this */
    uint64_t steps;
} adding;

/* Moves the mirror on to the least key after `path`. */
static floe_status mirror_past(adding *a, floe_view path, floe_error *err) {
    floe_buf_set(&a->mirrored, path, NULL);
    floe_buf_byte(&a->mirrored, 0);
    return floe_buf_status(&a->mirrored, err);
}

/* Removes the stored files that come before `file`, or all that are left if that is NULL. `*same_path` is the
 * stored file at its path, or NULL. */
static floe_status mirror_up_to(adding *a, const floe_found *file, const floe_entry **same_path,
                                floe_error *err) {
    floe_import *import = &a->import;
    floe_view prefix = floe_buf_view(&import->filter.prefix);
    for (*same_path = NULL;;) {
        const floe_entry *entry;
        if (++a->steps % 4096 == 0) FLOE_TRY(floe_store_report(import->store, &import->progress, err));
        FLOE_TRY(floe_txn_seek(import->txn, floe_buf_view(&a->mirrored), &entry, err));
        floe_view path = floe_view_of(entry ? entry->path : NULL);
        int order = !entry || !floe_view_starts(path, prefix) ? 1
                    : file                                    ? floe_view_compare(path, file->path)
                                                              : -1;
        if (!order) *same_path = entry;
        if (order >= 0) return file ? mirror_past(a, file->path, err) : FLOE_OK;
        FLOE_TRY(mirror_past(a, path, err));
        path.data = a->mirrored.data;
        if (floe_filter_passes(&import->filter, floe_view_from(path, prefix.len)))
            FLOE_TRY(floe_txn_remove(import->txn, path, err));
    }
}

/* Notes what the store has at the file's path, and says whether the file has to be loaded. */
static floe_status decide(adding *a, floe_found *file, bool *wanted, floe_error *err) {
    uint64_t flags = a->import.filter.options.flags;
    const floe_entry *stored;
    FLOE_TRY(flags & FLOE_ADD_MIRROR ? mirror_up_to(a, file, &stored, err)
                                     : floe_txn_find(a->import.txn, file->path, &stored, err));
    *wanted = true;
    if (!stored) return FLOE_OK;
    file->stored = *stored;
    file->stored.path = file->text;
    if (stored->size != file->size || stored->mode != file->mode) return FLOE_OK;
    file->compare = flags & FLOE_ADD_CHECKSUM;
    *wanted = file->compare || stored->modified_us != file->modified_us;
    return FLOE_OK;
}

/* Takes the files out of the array as it goes. All lookups come first, since they need the loader to pause.
 */
static floe_status add_batch(adding *a, floe_found **files, size_t count, floe_error *err) {
    floe_import *import = &a->import;
    FLOE_TRY(floe_loader_pause(a->loader, err));
    for (size_t i = 0; i < count; i++) {
        bool wanted;
        FLOE_TRY(decide(a, files[i], &wanted, err));
        if (wanted) continue;
        floe_txn_count_skipped(import->txn);
        import->progress.files++;
        import->progress.bytes += files[i]->size;
        free(files[i]);
        files[i] = NULL;
    }
    for (size_t i = 0; i < count; i++) {
        floe_found *file = files[i];
        files[i] = NULL;
        if (file) FLOE_TRY(floe_loader_add(a->loader, file, err));
    }
    return floe_store_report(import->store, &import->progress, err);
}

static floe_status add_all(adding *a, floe_error *err) {
    for (size_t count = 1; count;) {
        floe_found *files[FLOE_SURVEY_BATCH];
        floe_status s = floe_survey_next(a->survey, files, &count, err);
        if (!s && count) s = add_batch(a, files, count, err);
        for (size_t i = 0; i < count; i++) free(files[i]);
        if (s) return s;
    }
    FLOE_TRY(floe_loader_finish(a->loader, err));
    const floe_entry *none;
    if (a->import.filter.options.flags & FLOE_ADD_MIRROR) FLOE_TRY(mirror_up_to(a, NULL, &none, err));
    return floe_store_report(a->import.store, &a->import.progress, err);
}

/* Changes nothing, so a failure here leaves the transaction good. */
static floe_status prepare(adding *a, const char *const *sources, size_t count,
                           const floe_add_options *options, floe_error *err) {
    floe_import *import = &a->import;
    FLOE_TRY(floe_filter_init(&import->filter, options, err));
    if (!count && (import->filter.options.flags & FLOE_ADD_MIRROR))
        return floe_fail(err, FLOE_INVALID, "a mirror needs at least one source");
    FLOE_TRY(floe_buf_set(&a->mirrored, floe_buf_view(&import->filter.prefix), err));
    for (size_t i = 0; i < count; i++) import->remote |= floe_url_is_s3(sources[i]);
    FLOE_TRY(floe_store_pool(import->store, import->remote, &import->pool, &import->threads, err));
    FLOE_TRY(floe_survey_open(import, sources, count, &a->survey, err));
    return floe_loader_new(import, &a->loader, err);
}

floe_status floe_txn_add(floe_txn *txn, const char *const *sources, size_t count,
                         const floe_add_options *options, floe_error *err) {
    FLOE_TRY(floe_txn_ready(txn, err));
    adding a = {.import = {.txn = txn, .store = floe_txn_store(txn)}};
    floe_status s = prepare(&a, sources, count, options, err);
    if (!s) s = floe_txn_settle(txn, add_all(&a, err));
    floe_loader_free(a.loader);
    floe_survey_close(a.survey);
    floe_pool_free(a.import.pool);
    floe_filter_release(&a.import.filter);
    floe_buf_release(&a.mirrored);
    return s;
}
