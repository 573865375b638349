/* Works out what a transaction changes in a version: which rows to add, and which to delete. Then writes the
 * index, the deletion vectors and the manifests of the next version. */
#include "index/run.h"
#include "pack/schema.h"
#include "table/packs.h"
#include "txn/deletions.h"
#include "txn/txn.h"
#include "util/text.h"

#include <assert.h>
#include <stdlib.h>

typedef struct {
    floe_txn *txn;
    const floe_commit_plan *plan;
    floe_state *base;
    floe_write_queue *write_queue;
    floe_proposal *out;
    floe_commit_result counts;
    uint64_t converted;    /* of those that count as replaced */
    bool index_is_damaged; /* why it failed */
    floe_overlay overlay;
    floe_journal_cursor changes, ahead;
    floe_index stacked; /* borrows all but its array of runs */
    floe_index_update *update;
    floe_deletions deletions;
    const floe_files *files;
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
    FLOE_TRY(floe_check_interrupt(floe_store_env(d->txn->store), err));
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
    return floe_finder_look_ahead(d->overlay.finder, paths, count, 0, err);
}

/* Blames the index for a failure to read it. */
static floe_status from_index(work *d, floe_status s) {
    d->index_is_damaged = floe_is_damage(s);
    return s;
}

/* Finds the file that a record replaces or removes. `*matters` is false if the record changes nothing. */
static floe_status find_before(work *d, const floe_journal_record *change, floe_entry *before, bool *existed,
                               bool *matters, floe_error *err) {
    const floe_row_set *only = d->plan->only_rows;
    /* With the plan's run, the update's base is more than the version. */
    const floe_entry *next = d->plan->run.count ? NULL : floe_index_update_peek(d->update, change->path);
    if ((*existed = next))
        *before = *next;
    else
        FLOE_TRY(floe_finder_find(d->overlay.finder, change->path, before, existed, err));
    if (floe_packer_is_conversion(&d->txn->packer, change))
        *matters = *existed && floe_row_set_contains(&d->txn->columns.converted, before);
    else
        *matters = (*existed || change->file) && !floe_packer_is_undone(&d->txn->packer, change) &&
                   (!only || (*existed && floe_row_set_contains(only, before)));
    return FLOE_OK;
}

static floe_status apply(work *d, const floe_journal_record *change, floe_error *err) {
    floe_entry before = {0};
    bool existed, matters;
    FLOE_TRY(find_before(d, change, &before, &existed, &matters, err));
    if (!matters) return FLOE_OK;
    if (existed) {
        FLOE_TRY(floe_row_set_add(&d->deletions.rows, &before, err));
    } else {
        assert(floe_view_compare(floe_buf_view(&d->last_added), change->path) < 0);
        FLOE_TRY(floe_overlay_check_clash(&d->overlay, change->path, floe_buf_view(&d->last_added), err));
        FLOE_TRY(floe_buf_set(&d->last_added, change->path, err));
    }
    if (change->file) FLOE_TRY(floe_packer_mark_live(&d->txn->packer, change->file, err));

    floe_commit_result *counts = &d->counts;
    d->converted += floe_packer_is_conversion(&d->txn->packer, change);
    ++*(!existed ? &counts->added : change->file ? &counts->replaced : &counts->removed);
    return from_index(
        d, floe_index_update_set(d->update, change->path, existed ? &before : NULL, change->file, err));
}

/* The plan's run goes on top of the base's, and the update then treats it as any other. */
static floe_status start_update(work *d, floe_index *index, floe_index_extent extent, floe_error *err) {
    const floe_commit_plan *plan = d->plan;
    if (plan->run.count) {
        floe_run *runs = calloc(index->run_count + 1, sizeof *runs);
        if (!runs) return floe_no_memory(err);
        runs[0] = plan->run;
        for (size_t i = 0; i < index->run_count; i++) runs[i + 1] = index->runs[i];
        d->stacked = *index;
        index = &d->stacked;
        index->runs = runs;
        index->run_count++;
        index->files += d->counts.added = floe_run_records(&plan->run);
        index->bytes += plan->run_bytes;
    }
    return from_index(d, floe_index_update_new(index, extent, d->write_queue, &d->update, err));
}

static floe_status write_index(work *d, floe_index *index, floe_error *err) {
    floe_index_extent extent = {floe_journal_count(d->txn->journal), touches, &d->ahead,
                                .merge_all = d->plan->reorganises};
    floe_packer_clear_live(&d->txn->packer);
    FLOE_TRY(start_update(d, index, extent, err));
    FLOE_TRY(floe_journal_seek(&d->changes, floe_view_of(""), err));
    for (uint64_t done = 0; d->changes.at; done++) {
        if (done % FLOE_PREFETCH_PATHS == 0) FLOE_TRY(look_ahead(d, err));
        FLOE_TRY(apply(d, d->changes.at, err));
        FLOE_TRY(floe_journal_step(&d->changes, err));
    }
    /* A finder that met damage went on with a rebuilt index. The next version must not inherit the damage. */
    floe_index *rebuilt = d->base->rebuilt_index;
    if (rebuilt && rebuilt != index)
        return from_index(d, floe_fail(err, FLOE_CORRUPT, "the index is damaged"));
    const floe_commit_result *counts = &d->counts;
    if (!counts->added && !counts->replaced && !counts->removed && !d->plan->reorganises &&
        !d->txn->columns.changes && !d->plan->even_if_empty)
        return FLOE_OK;
    FLOE_TRY(from_index(d, floe_index_update_finish(d->update, &d->out->index, err)));
    assert(d->out->index->files == index->files + counts->added - counts->removed);
    assert(!d->plan->reorganises || (!counts->added && !counts->removed));
    return FLOE_OK;
}

static floe_status write_vectors(work *d, floe_error *err) {
    floe_store *store = d->txn->store;
    const floe_new_objects *listings = &d->txn->packer.listings;
    if (d->deletions.rows.by_listing.count || d->plan->reorganises) {
        FLOE_TRY(floe_state_files(store, d->base, &d->files, err));
        floe_status s = floe_deletions_join(&d->deletions, store, d->files, err);
        if (s)
            return s == FLOE_CONFLICT ? from_index(d, floe_wrap(err, FLOE_CORRUPT, "the index is wrong")) : s;
    }
    for (size_t i = 0; i < listings->count; i++)
        if (listings->items[i]->live_rows)
            FLOE_TRY(
                floe_deletions_add_new(&d->deletions, d->base->metadata->location, listings->items[i], err));
    return floe_deletions_write(&d->deletions, floe_store_env(store), d->write_queue, err);
}

static void list_superseded(const floe_new_objects *listings, floe_buf *out) {
    for (size_t i = 0; i < listings->count; i++) {
        const floe_new_object *first = listings->items[i];
        bool unused = first->group;
        assert(i + first->group <= listings->count);
        for (size_t k = 0; unused && k < first->group; k++) unused = !listings->items[i + k]->live_rows;
        if (unused) floe_buf_printf(out, "%s%016" PRIx64, out->len ? "," : "", first->id);
    }
}

/* Sets the files that `change` adds to those that live rows need. The caller frees them. */
static floe_status add_used(const floe_new_objects *objects, floe_change *change, floe_error *err) {
    floe_new_file *files = calloc(objects->count + 1, sizeof *files);
    if (!(change->added = files)) return floe_no_memory(err);
    for (size_t i = 0; i < objects->count; i++)
        if (objects->items[i]->live_rows) files[change->added_count++] = objects->items[i]->file;
    return FLOE_OK;
}

static floe_status write_content_snapshot(work *d, floe_error *err) {
    floe_change change = {.merge_manifests = d->plan->reorganises};
    FLOE_TRY(add_used(&d->txn->packer.packs, &change, err));
    floe_status s = change.added_count
                        ? floe_content_change_write(floe_store_backend(d->txn->store), d->write_queue,
                                                    &floe_content_schema, &change, &d->out->draft, err)
                        : FLOE_OK;
    free((void *)change.added);
    return s;
}

static floe_status write_snapshot(work *d, const char *root, floe_error *err) {
    const floe_txn *txn = d->txn;
    const char *branch = txn->packer.branch;
    const floe_commit_result *counts = &d->counts;
    const floe_change *converts = d->plan->converts;
    uint64_t replaced = counts->replaced - d->converted;
    bool reorganises = d->plan->reorganises || (!counts->added && !replaced && !counts->removed);
    const char *added = floe_decimal(reorganises ? 0 : (int64_t)(counts->added + replaced));
    const char *removed = floe_decimal(reorganises ? 0 : (int64_t)(counts->removed + replaced));
    floe_property summary[6] = {
        {FLOE_SUMMARY_INDEX, root}, {FLOE_SUMMARY_ADDED, added}, {FLOE_SUMMARY_REMOVED, removed}};
    size_t stated = 3;
    if (txn->options.message) summary[stated++] = (floe_property){FLOE_SUMMARY_MESSAGE, txn->options.message};
    if (d->plan->note.key) summary[stated++] = d->plan->note;
    list_superseded(&txn->packer.listings, &d->superseded);
    FLOE_TRY(floe_buf_status(&d->superseded, err));
    if (d->superseded.len)
        summary[stated++] = (floe_property){FLOE_SUMMARY_SUPERSEDED, floe_buf_string(&d->superseded)};
    floe_change change = {.branch = strcmp(branch, FLOE_MAIN_BRANCH) ? branch : NULL,
                          .files = d->files,
                          .vectors = d->deletions.vectors,
                          .vector_count = d->deletions.vector_count,
                          .removed = d->deletions.removed,
                          .removed_count = d->deletions.removed_count,
                          .summary = summary,
                          .summary_count = stated,
                          .merge_manifests = d->plan->reorganises};
    if (converts) {
        for (stated = 1; stated <= converts->summary_count; stated++)
            summary[stated] = converts->summary[stated - 1];
        change.summary_count = stated;
        change.from = d->base->snapshot;
        change.follows_from = converts->follows_from;
    }
    FLOE_TRY(add_used(&txn->packer.listings, &change, err));
    uint64_t live_rows = 0;
    for (size_t i = 0; i < txn->packer.listings.count; i++)
        live_rows += txn->packer.listings.items[i]->live_rows;
    /* Only a faulty index from another process can give two paths one row. */
    assert(live_rows == counts->added + counts->replaced || txn->packer.hooks.before_try);
    (void)live_rows;
    bool deletes = change.vector_count || change.removed_count;
    change.operation = converts             ? converts->operation
                       : reorganises        ? "replace"
                       : !deletes           ? "append"
                       : change.added_count ? "overwrite"
                                            : "delete";
    floe_draft *draft = &d->out->draft;
    floe_status s =
        draft->root ? FLOE_OK : floe_draft_init(draft, d->base->metadata, floe_store_env(txn->store), err);
    if (!s && converts && floe_metadata_check_schema(draft->base, &floe_listing_schema, NULL))
        s = floe_schema_reset(draft->root, &floe_listing_schema, txn->packer.typed, err);
    if (!s && (txn->columns.changes || converts))
        s = floe_schema_set(draft->root, &floe_listing_schema, txn->packer.typed, err);
    if (!s)
        s = floe_change_write(floe_store_backend(txn->store), d->write_queue, &floe_listing_schema, &change,
                              draft, err);
    free((void *)change.added);
    return s;
}

/* A dry run reports its changes only once it is known to succeed. */
static floe_status report_changes(work *d, floe_error *err) {
    const floe_txn_options *options = &d->txn->options;
    FLOE_TRY(floe_journal_seek(&d->changes, floe_view_of(""), err));
    for (const floe_journal_record *change; (change = d->changes.at);) {
        floe_entry before = {0};
        bool existed, matters;
        FLOE_TRY(find_before(d, change, &before, &existed, &matters, err));
        floe_change_kind kind = !existed       ? FLOE_CHANGE_ADDED
                                : change->file ? FLOE_CHANGE_REPLACED
                                               : FLOE_CHANGE_REMOVED;
        if (matters) options->changed(options->context, kind, (const char *)change->path.data);
        FLOE_TRY(floe_journal_step(&d->changes, err));
    }
    return FLOE_OK;
}

static floe_status write_all(work *d, floe_index *index, floe_error *err) {
    char root[FLOE_INDEX_NAME_SIZE];
    FLOE_TRY(floe_overlay_init(&d->overlay, d->txn->store, d->base, d->txn->journal, err));
    FLOE_TRY(write_index(d, index, err));
    if (!d->out->index) return FLOE_OK;
    FLOE_TRY(floe_index_save(d->out->index, d->write_queue, root, err));
    FLOE_TRY(write_vectors(d, err));
    FLOE_TRY(write_snapshot(d, root, err));
    FLOE_TRY(write_content_snapshot(d, err));
    return floe_txn_is_dry_run(d->txn) && d->txn->options.changed ? report_changes(d, err) : FLOE_OK;
}

static void release(work *d) {
    floe_overlay_release(&d->overlay);
    floe_journal_cursor_release(&d->changes);
    floe_journal_cursor_release(&d->ahead);
    floe_index_update_free(d->update);
    free(d->stacked.runs);
    floe_deletions_release(&d->deletions);
    floe_buf_release(&d->last_added);
    floe_buf_release(&d->upcoming);
    floe_buf_release(&d->superseded);
}

static bool is_overtaken(floe_store *store, const floe_state *base) {
    floe_state *head;
    bool moved = !floe_store_load_head(store, base, &head, NULL) && head->metadata != base->metadata;
    floe_state_release(head);
    return moved;
}

floe_status floe_txn_apply(floe_txn *txn, const floe_commit_plan *plan, floe_state *base,
                           floe_write_queue *write_queue, floe_proposal *out, floe_commit_result *counts,
                           floe_error *err) {
    assert(txn->phase == FLOE_TXN_COMMITTING);
    floe_index *index;
    FLOE_TRY(floe_state_index(txn->store, base, &index, err));
    for (floe_error failure;;) {
        work d = {txn,
                  plan,
                  base,
                  write_queue,
                  out,
                  .changes.journal = txn->journal,
                  .ahead.journal = txn->journal};
        floe_status s = write_all(&d, index, &failure);
        *counts = d.counts;
        release(&d);
        /* What is missing may be a shard of the plan that gc has taken. A try on the new head says so. */
        if (!s || !d.index_is_damaged || (plan->run.count && is_overtaken(txn->store, base)))
            return s ? floe_error_copy(err, &failure) : FLOE_OK;
        floe_index_free(out->index);
        out->index = NULL;
        /* The draft may have other branches' versions, whose objects must stay. gc takes what this leaves. */
        if (!out->draft.root) floe_write_queue_discard(write_queue);
        FLOE_TRY(floe_state_heal(txn->store, base, &index, &failure, err));
    }
}
