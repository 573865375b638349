/* Holds a journal against a version, and writes the index, vectors and manifests that result. */
#include "txn/attempt.h"

#include "txn/deletions.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    floe_attempt *attempt;
    floe_txn *txn;
    floe_overlay overlay;
    floe_journal_cursor changes, ahead;
    floe_index stacked; /* borrows all but its array of runs */
    floe_index_update *update;
    floe_deletions deletions;
    floe_files *files;
    floe_buf last_added, upcoming, superseded;
} work;

static floe_status touches(void *context, floe_view first, floe_view last, bool *out, floe_error *err) {
    floe_journal_cursor *ahead = context;
    FLOE_TRY(floe_journal_seek(ahead, first, err));
    *out = ahead->at && floe_view_compare(ahead->at->path, last) <= 0;
    return FLOE_OK;
}

/* Fetches the index blocks for the next changes together. */
static floe_status look_ahead(work *d, floe_error *err) {
    const char *paths[FLOE_PREFETCH_PATHS];
    size_t count = 0;
    FLOE_TRY(floe_check_interrupt(floe_store_world(d->txn->store), err));
    if (!floe_store_is_remote(d->txn->store) || !d->overlay.finder->index->files) return FLOE_OK;
    floe_buf_clear(&d->upcoming);
    FLOE_TRY(floe_journal_seek(&d->ahead, d->changes.at->path, err));
    for (; d->ahead.at && count < FLOE_PREFETCH_PATHS; count++) {
        floe_buf_append(&d->upcoming, d->ahead.at->path.data, d->ahead.at->path.len + 1);
        FLOE_TRY(floe_journal_step(&d->ahead, err));
    }
    FLOE_TRY(floe_buf_status(&d->upcoming, err));
    const char *path = floe_buf_string(&d->upcoming);
    for (size_t i = 0; i < count; i++, path += strlen(path) + 1) paths[i] = path;
    return floe_reader_look_ahead(d->overlay.finder, paths, count, 0, err);
}

static void mark_all_dead(const floe_packer *packer) {
    for (size_t i = 0; i < packer->pack_count; i++) {
        floe_new_pack *pack = packer->packs[i];
        pack->live_rows = 0;
        memset(pack->live, 0, (size_t)(pack->file.rows + 7) / 8);
    }
}

/* Blames the index for a failure to read it. */
static floe_status from_index(work *d, floe_status s) {
    d->attempt->index_is_damaged = floe_is_damage(s);
    return s;
}

static floe_status apply(work *d, const floe_noted *change, floe_error *err) {
    floe_entry before = {0};
    bool existed;
    FLOE_TRY(floe_reader_find(d->overlay.finder, change->path, &before, &existed, err));
    if ((!existed && !change->file) || floe_packer_is_taken_back(&d->txn->packer, change)) return FLOE_OK;
    if (d->txn->moves && !(existed && floe_moves_took(d->txn->moves, &before))) return FLOE_OK;
    if (existed) {
        FLOE_TRY(floe_deletions_add(&d->deletions, &before, err));
    } else {
        FLOE_TRY(floe_overlay_check_clash(&d->overlay, change->path, floe_buf_view(&d->last_added), err));
        FLOE_TRY(floe_buf_set(&d->last_added, change->path, err));
    }
    if (change->file) floe_packer_mark_live(&d->txn->packer, change->file);

    floe_commit_result *counts = &d->attempt->counts;
    ++*(!existed ? &counts->added : change->file ? &counts->replaced : &counts->removed);
    return from_index(
        d, floe_index_update_set(d->update, change->path, existed ? &before : NULL, change->file, err));
}

/* Carried shards go on top of the base as a run, which the update then treats as any other. */
static floe_status start_update(work *d, floe_index *index, floe_index_extent extent, floe_error *err) {
    const floe_carried *carried = d->txn->carried;
    if (carried && carried->run.count) {
        floe_run *runs = calloc(index->run_count + 1, sizeof *runs);
        if (!runs) return floe_no_memory(err);
        runs[0] = carried->run;
        for (size_t i = 0; i < index->run_count; i++) runs[i + 1] = index->runs[i];
        d->stacked = *index;
        index = &d->stacked;
        index->runs = runs;
        index->run_count++;
        index->files += d->attempt->counts.added = floe_run_records(&carried->run);
        index->bytes += carried->bytes;
    }
    return from_index(d, floe_index_update_new(index, extent, d->attempt->outbox, &d->update, err));
}

static floe_status write_index(work *d, floe_index *index, floe_error *err) {
    floe_attempt *attempt = d->attempt;
    floe_index_extent extent = {floe_journal_count(d->txn->journal), touches, &d->ahead,
                                .merge_all = d->txn->moves};
    mark_all_dead(&d->txn->packer);
    FLOE_TRY(start_update(d, index, extent, err));
    FLOE_TRY(floe_journal_seek(&d->changes, floe_view_of(""), err));
    for (uint64_t done = 0; d->changes.at; done++) {
        if (done % FLOE_PREFETCH_PATHS == 0) FLOE_TRY(look_ahead(d, err));
        FLOE_TRY(apply(d, d->changes.at, err));
        FLOE_TRY(floe_journal_step(&d->changes, err));
    }
    /* A reader that met damage went on with a rebuilt index. The next version must not inherit the damage. */
    floe_index *rebuilt = attempt->base->rebuilt_index;
    if (rebuilt && rebuilt != index)
        return from_index(d, floe_fail(err, FLOE_CORRUPT, "the index is damaged"));
    const floe_commit_result *counts = &attempt->counts;
    if (!counts->added && !counts->replaced && !counts->removed && !d->txn->moves) return FLOE_OK;
    return from_index(d, floe_index_update_finish(d->update, &attempt->index, err));
}

static floe_status write_vectors(work *d, floe_error *err) {
    floe_store *store = d->txn->store;
    const floe_state *base = d->attempt->base;
    const floe_packer *packer = &d->txn->packer;
    if (d->deletions.rows.count || d->txn->moves) {
        FLOE_TRY(floe_files_load(floe_store_backend(store), base->metadata, base->snapshot, &d->files, err));
        floe_status s = floe_deletions_join(&d->deletions, store, d->files, err);
        if (s)
            return s == FLOE_CONFLICT ? from_index(d, floe_wrap(err, FLOE_CORRUPT, "the index is wrong")) : s;
        FLOE_TRY(floe_deletions_remove_spent(&d->deletions, d->files, err));
    }
    for (size_t i = 0; i < packer->pack_count; i++)
        if (packer->packs[i]->live_rows)
            FLOE_TRY(floe_deletions_add_new(&d->deletions, base->metadata->location, packer->packs[i], err));
    return floe_deletions_write(&d->deletions, floe_store_world(store), d->attempt->outbox, err);
}

static floe_status stage(work *d, const char *root, floe_error *err) {
    const floe_txn *txn = d->txn;
    const floe_commit_result *counts = &d->attempt->counts;
    char added[24], removed[24];
    snprintf(added, sizeof added, "%" PRIu64, txn->moves ? 0 : counts->added + counts->replaced);
    snprintf(removed, sizeof removed, "%" PRIu64, txn->moves ? 0 : counts->removed + counts->replaced);
    floe_property summary[5] = {
        {FLOE_SUMMARY_INDEX, root}, {FLOE_SUMMARY_ADDED, added}, {FLOE_SUMMARY_REMOVED, removed}};
    size_t stated = 3;
    if (txn->options.message) summary[stated++] = (floe_property){FLOE_SUMMARY_MESSAGE, txn->options.message};
    if (txn->carried) txn->carried->list_superseded(txn->carried, &d->superseded);
    FLOE_TRY(floe_buf_status(&d->superseded, err));
    if (d->superseded.len)
        summary[stated++] = (floe_property){FLOE_SUMMARY_SUPERSEDED, floe_buf_string(&d->superseded)};
    size_t carried = txn->carried ? txn->carried->pack_count : 0;
    floe_new_file *packs = calloc(carried + txn->packer.pack_count + 1, sizeof *packs);
    if (!packs) return floe_no_memory(err);
    floe_change change = {.branch = strcmp(floe_store_branch(txn->store), FLOE_MAIN_BRANCH)
                                        ? floe_store_branch(txn->store)
                                        : NULL,
                          .files = d->files,
                          .added = packs,
                          .vectors = d->deletions.vectors,
                          .vector_count = d->deletions.vector_count,
                          .removed = d->deletions.removed,
                          .removed_count = d->deletions.removed_count,
                          .summary = summary,
                          .summary_count = stated};
    for (size_t i = 0; i < carried; i++) packs[change.added_count++] = *txn->carried->packs[i];
    for (size_t i = 0; i < txn->packer.pack_count; i++)
        if (txn->packer.packs[i]->live_rows) packs[change.added_count++] = txn->packer.packs[i]->file;
    bool deletes = change.vector_count || change.removed_count;
    change.merge_manifests = txn->moves;
    change.operation = txn->moves           ? "replace"
                       : !deletes           ? "append"
                       : change.added_count ? "overwrite"
                                            : "delete";
    floe_status s =
        floe_stage(floe_store_backend(txn->store), d->attempt->outbox, floe_store_world(txn->store),
                   d->attempt->base->metadata, &change, &d->attempt->next, err);
    free(packs);
    return s;
}

/* For a dry run that is known to work. */
static floe_status report_changes(work *d, floe_error *err) {
    const floe_txn_options *options = &d->txn->options;
    FLOE_TRY(floe_journal_seek(&d->changes, floe_view_of(""), err));
    for (const floe_noted *change; (change = d->changes.at);) {
        floe_entry before = {0};
        bool existed;
        FLOE_TRY(floe_reader_find(d->overlay.finder, change->path, &before, &existed, err));
        floe_change_kind kind = !existed       ? FLOE_CHANGE_ADDED
                                : change->file ? FLOE_CHANGE_REPLACED
                                               : FLOE_CHANGE_REMOVED;
        if ((existed || change->file) && !floe_packer_is_taken_back(&d->txn->packer, change))
            options->changed(options->context, kind, (const char *)change->path.data);
        FLOE_TRY(floe_journal_step(&d->changes, err));
    }
    return FLOE_OK;
}

static floe_status write_all(work *d, floe_index *index, floe_error *err) {
    floe_attempt *attempt = d->attempt;
    char root[FLOE_INDEX_NAME_SIZE];
    FLOE_TRY(floe_overlay_init(&d->overlay, d->txn->store, attempt->base, d->txn->journal, err));
    FLOE_TRY(write_index(d, index, err));
    if (!attempt->index) return FLOE_OK;
    FLOE_TRY(floe_index_save(attempt->index, attempt->outbox, root, err));
    FLOE_TRY(write_vectors(d, err));
    FLOE_TRY(stage(d, root, err));
    return floe_txn_is_dry_run(d->txn) && d->txn->options.changed ? report_changes(d, err) : FLOE_OK;
}

floe_status floe_attempt_write(floe_attempt *attempt, floe_index *index, floe_error *err) {
    floe_journal *journal = attempt->txn->journal;
    work d = {attempt, attempt->txn, .changes.journal = journal, .ahead.journal = journal};
    floe_status s = write_all(&d, index, err);
    floe_overlay_release(&d.overlay);
    floe_journal_cursor_release(&d.changes);
    floe_journal_cursor_release(&d.ahead);
    floe_index_update_free(d.update);
    free(d.stacked.runs);
    floe_deletions_release(&d.deletions);
    floe_files_free(d.files);
    floe_buf_release(&d.last_added);
    floe_buf_release(&d.upcoming);
    floe_buf_release(&d.superseded);
    return s;
}

void floe_attempt_release(floe_attempt *attempt) {
    floe_metadata_release(attempt->next);
    floe_index_free(attempt->index);
}
