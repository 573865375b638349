/* floe_store_push: takes the folder's changed files through the steps of a mirror's import.
 *
 * For each of them, the transaction relies on the stored file that the comparison saw. So a commit that
 * another writer makes meanwhile refuses this one, and the push starts again with a new comparison. */
#include "ops/import/discovery.h"
#include "ops/import/ingest.h"
#include "ops/import/loader.h"
#include "ops/import/moves.h"
#include "ops/import/resume.h"
#include "ops/import/stamps.h"
#include "ops/sync/verdict.h"
#include "txn/commit.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_TRIES = 4 };

typedef struct {
    floe_sync_run run;
    floe_txn *txn;
    floe_loader *loader;
    floe_found *files[FLOE_BATCH_FILES];
    size_t count;
    bool raced;
} pushing;

/* A file whose path gets other content may have moved as well as one whose path is gone. */
static floe_status note_leaving(void *context, floe_sync_item *item, floe_error *err) {
    pushing *p = context;
    floe_import *import = &p->run.import;
    floe_view path = floe_view_of(item->path);
    FLOE_TRY(floe_txn_rely_on(p->txn, path, item->stored.mode ? &item->stored : NULL, err));
    import->progress.total_files += item->local.mode != 0;
    import->progress.total_bytes += item->local.size;
    if (!item->stored.mode || floe_sync_keeps_content(item)) return FLOE_OK;
    /* A file that is moved keeps the time that it had in the folder. */
    item->stored.modified_us = item->record.local_modified_us;
    FLOE_TRY(floe_mirror_moves_note_removed(import->moves, &item->stored, err));
    return item->local.mode ? FLOE_OK : floe_txn_remove(p->txn, path, err);
}

static floe_status load_files(pushing *p, floe_error *err) {
    FLOE_TRY(floe_loader_pause(p->loader, err));
    FLOE_TRY(floe_loader_add_batch(p->loader, p->files, p->count, err));
    p->count = 0;
    return FLOE_OK;
}

/* The loader fails unless the file is still as the comparison saw it. */
static floe_status send_file(void *context, floe_sync_item *item, floe_error *err) {
    pushing *p = context;
    const floe_local_file *local = &item->local;
    if (!local->mode) return FLOE_OK;
    floe_found *file = p->files[p->count++] =
        floe_found_new(p->run.source, floe_view_of(""), floe_view_of(item->path), NULL);
    if (!file) return floe_no_memory(err);
    if (local->size > FLOE_FILE_MAX)
        return floe_fail(err, FLOE_INVALID, "cannot push %s: a file may have at most 4 TiB",
                         floe_found_quote(file));
    file->size = local->size;
    file->modified_us = local->modified_us;
    file->mode = floe_record_mode_of(&item->record, local);
    file->changed_ns = local->changed_ns;
    file->stamp = local->stamp;
    file->may_have_moved =
        floe_mirror_moves_have_removed(p->run.import.moves) && !floe_sync_keeps_content(item);
    floe_ingest_set_stored(file, item->stored.mode ? &item->stored : NULL);
    return p->count == FLOE_BATCH_FILES ? load_files(p, err) : FLOE_OK;
}

/* Unlike a mirror's, such a file may replace a stored one, whose labels it gets unless it brings its own. */
static floe_status move_file(floe_import *import, const floe_found *file, const floe_entry *from, bool moved,
                             floe_error *err) {
    const floe_entry *stored;
    floe_found replacing = *file;
    FLOE_TRY(floe_txn_find_stored(import->txn, file->path, &stored, err));
    floe_ingest_set_stored(&replacing, stored);
    return floe_ingest_move(import, &replacing, from, moved, err);
}

static floe_status import_changes(pushing *p, floe_error *err) {
    floe_sync_run *run = &p->run;
    floe_import *import = &run->import;
    const char *folder = run->source->root;
    import->txn = p->txn;
    import->moves_by_content = true;
    FLOE_TRY(floe_mirror_moves_new(import, &import->moves, err));
    FLOE_TRY(floe_stamps_open(run->store, &import->stamps, err));
    FLOE_TRY(floe_loader_new(import, &p->loader, err));
    FLOE_TRY(floe_resume_begin(p->txn, floe_view_of(""), &folder, 1, err));
    FLOE_TRY(floe_plan_visit(run, note_leaving, p, err));
    FLOE_TRY(floe_plan_visit(run, send_file, p, err));
    FLOE_TRY(load_files(p, err));
    FLOE_TRY(floe_loader_finish(p->loader, err));
    FLOE_TRY(floe_mirror_moves_finish(import->moves, move_file, err));
    return floe_resume_finish(p->txn, err);
}

static floe_status describe(void *context, floe_sync_item *item, floe_error *err) {
    const pushing *p = context;
    const floe_entry *sent = NULL;
    if (item->local.mode) FLOE_TRY(floe_txn_find(p->txn, floe_view_of(item->path), &sent, err));
    uint32_t flags = item->record.flags | (item->record.agreed.mode ? 0 : FLOE_RECORD_OWN);
    item->record = !sent ? (floe_sync_record){0}
                         : (floe_sync_record){floe_file_facts_of(sent), flags, item->local.mode,
                                              item->local.modified_us, .stamp = item->local.stamp};
    return FLOE_OK;
}

static floe_status note_commit(floe_sync_run *run, uint64_t version, floe_error *err) {
    char identity[FLOE_IDENTITY_SIZE];
    floe_store_identity(run->store, identity);
    floe_status s = floe_buf_set(&run->header.identity, floe_view_of(identity), err);
    if (!s) s = floe_sync_settle(run, true, err);
    if (!s) return FLOE_OK;
    /* The commit stands, so this is no failure of the call. */
    floe_store_warn(run->store,
                    "version %" PRIu64 " was committed, and the next run will note that in the folder: %s",
                    version, err->message);
    return FLOE_OK;
}

static floe_status commit(pushing *p, floe_commit_result *out, floe_error *err) {
    floe_sync_run *run = &p->run;
    char id[17];
    snprintf(id, sizeof id, "%016" PRIx64, run->header.id);
    floe_commit_plan plan = {.note = {FLOE_SUMMARY_PUSH, id}};
    if (run->folder.read_only) return floe_txn_commit_plan(p->txn, &plan, out, err);
    FLOE_TRY(floe_plan_write_pending(run, describe, p, err));
    floe_status s = floe_txn_commit_plan(p->txn, &plan, out, err);
    if (!s) return note_commit(run, out->version, &(floe_error){0});
    if (s != FLOE_UNKNOWN_OUTCOME) floe_state_folder_drop_pending(&run->folder);
    p->raced =
        (s == FLOE_CONFLICT || s == FLOE_EXISTS) && floe_store_version(run->store) != run->result.version;
    return s;
}

static floe_status push(pushing *p, floe_commit_result *out, floe_error *err) {
    floe_sync_run *run = &p->run;
    floe_txn_options options = {sizeof options, .message = run->options.message};
    if (floe_sync_has(run, FLOE_SYNC_DRY_RUN)) options.flags |= FLOE_TXN_DRY_RUN;
    if (floe_sync_has(run, FLOE_SYNC_NO_COMPRESSION)) options.flags |= FLOE_TXN_NO_COMPRESSION;
    FLOE_TRY(floe_txn_begin(run->store, &options, &p->txn, err));
    /* Another thread may have moved the store on, and the conditions must hold where the transaction begins.
     */
    floe_state_release(run->state);
    run->state = floe_state_retain(floe_txn_base(p->txn));
    FLOE_TRY(floe_sync_compare(run, err));
    if (!floe_sorter_count(run->plan)) return floe_txn_commit(p->txn, out, err);
    FLOE_TRY(import_changes(p, err));
    return commit(p, out, err);
}

static void release(pushing *p) {
    floe_import *import = &p->run.import;
    while (p->count) free(p->files[--p->count]);
    floe_loader_free(p->loader);
    floe_mirror_moves_free(import->moves);
    floe_stamps_close(import->stamps);
    floe_buf_release(&import->labels);
    floe_txn_free(p->txn);
    floe_sync_run_close(&p->run);
}

floe_status floe_store_push(floe_store *store, const char *folder, const floe_sync_options *options,
                            floe_commit_result *out, floe_error *err) {
    for (unsigned tries = 1;; tries++) {
        floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
        pushing p = {.run = {FLOE_RUN_PUSH, .store = store}};
        floe_status s = floe_sync_run_open(&p.run, folder, options, err);
        if (!s) s = push(&p, &result, err);
        release(&p);
        if (!s) floe_sized_return(out, &result);
        if (!p.raced || tries == MOST_TRIES) return s;
    }
}
