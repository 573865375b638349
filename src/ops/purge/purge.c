/* Purge: erases files from every version, and proves that nothing of them is left.
 *
 * 1. Search the listings of all versions for the selected rows, for other names of those files, and for
 * copies of their bytes. That also tells which items no row names any more (search.h). A dry run ends here.
 * 2. Commit a higher FLOE_PURGE_EPOCH and nothing else. Every transaction that began earlier now fails, so
 *    none can bring the files back. Then leave a mark that a purge is unfinished (unfinished.c).
 * 3. Copy each pack that has such items, without them. Copy each listing that has selected rows or refers to
 *    one of those packs. List the store. Commit a history in which every version and the content snapshot
 *    have the copies, and new manifests, vectors and indexes to match, with the epoch raised again.
 * 4. Delete all that was listed and that this history does not reach, whatever its age: as in gc, the commit
 *    keeps writers from using such an object. Old metadata, partial uploads and a bucket's old versions go
 *    too.
 * 5. Search every object that is left for the files (absence.c). If another writer has added one meanwhile,
 *    go back to step 3. Otherwise remove the mark.
 *
 * Nothing is deleted before step 4, and all that a killed run leaves from then on is out of reach of every
 * version. So running the same purge again finishes it, and the mark tells it why no row matches. */
#include "iceberg/rewrite.h"
#include "ops/gc/dead_packs.h"
#include "ops/gc/remnants.h"
#include "ops/gc/sweep.h"
#include "ops/purge/absence.h"
#include "ops/purge/steps.h"
#include "ops/purge/unfinished.h"
#include "table/commit_loop.h"
#include "table/mark.h"
#include "table/properties.h"
#include "txn/fence.h"

#include <assert.h>

enum { MOST_ROUNDS = 50 };

typedef struct {
    floe_store *store;
    floe_selection selection;
    floe_filtering filtering;
    floe_search search;
    floe_state *head;
    floe_duplicates duplicates;
    floe_match match;
    bool fenced;
    floe_map tainted; /* the objects with traces that the last search found */
    floe_purge_result result;

    /* For the round in hand. The copies outlast a lost try. */
    floe_write_queue *copies;
    floe_item_places places;
    floe_pack_losses losses;
    floe_inventory inventory;
    uint64_t versions_rewritten, indexes_dropped;
} purge;

static void move_to(purge *p, floe_state *head) {
    floe_state_release(p->head);
    p->head = head;
}

static void count_changes(purge *p, bool estimating) {
    floe_purge_result *result = &p->result;
    result->files = floe_selection_count(&p->selection, FLOE_NAME_ERASED, NULL);
    result->copies_found = p->selection.copy_count;
    result->paths_missing = floe_selection_missing(&p->selection);
    result->resumed = p->match == FLOE_MATCH_RESUMED;
    result->copies += p->losses.erased_items;
    result->bytes += p->losses.erased_bytes;
    result->nameless_bytes += p->losses.nameless_bytes;
    result->packs_rewritten += p->losses.rewritten;
    result->packs_dropped += p->losses.dropped;
    if (estimating) result->bytes_written += p->losses.bytes_to_write;
    FLOE_EACH_VALUE (const floe_searched_listing, listing, &p->search.listings) {
        if (!listing->changes || floe_listing_is_dropped(listing)) continue;
        result->listings_rewritten++;
        if (estimating) result->bytes_written += listing->file.size;
    }
}

/* A pack that the content snapshot lacks is removed, so only deleted rows may refer to one. */
static floe_status check_references(const purge *p, floe_error *err) {
    bool in_doubt = false;
    FLOE_EACH_VALUE (const floe_searched_pack, pack, &p->search.packs) in_doubt |= !pack->held && pack->named;
    if (!in_doubt) return FLOE_OK;
    floe_dead_packs dead = {.references = {.store = p->store}};
    floe_status s = floe_dead_packs_find(&dead, p->head->metadata, &(floe_map){0}, err);
    floe_dead_packs_release(&dead);
    return floe_is_damage(s) ? floe_wrap(err, s, "a version is damaged (" FLOE_RUN_REPAIR ")") : s;
}

static floe_status run_search(purge *p, floe_state *head, floe_error *err) {
    FLOE_TRY(floe_filtering_update(&p->filtering, &p->search, head, err));
    return floe_search_run(&p->search, head, err);
}

/* After a search of `head`. */
static floe_status settle(purge *p, floe_state *head, floe_error *err) {
    FLOE_TRY(floe_duplicates_settle(&p->duplicates, &p->search, head, err));
    return floe_pack_losses_count(&p->search, &p->losses, err);
}

/* ---- The commits ---- */

static floe_status raise_epoch(void *unused, floe_draft *draft, floe_error *err) {
    uint64_t epoch = floe_property_number(draft->base, FLOE_PURGE_EPOCH) + 1;
    (void)unused;
    return floe_draft_set_property(draft, FLOE_PURGE_EPOCH, floe_decimal((int64_t)epoch), err);
}

/* Stops the transactions that are under way, which may be adding or moving the files. */
static floe_status fence(purge *p, floe_error *err) {
    floe_commit_loop loop = {.store = p->store, .edit = raise_epoch, .base = p->head};
    FLOE_TRY(floe_commit_loop_run(&loop, err));
    move_to(p, loop.committed);
    p->result.bytes_written += loop.bytes_written;
    return FLOE_OK;
}

static const floe_searched_listing *listing_named(const purge *p, const char *name) {
    uint64_t id;
    return floe_listing_id(name, &id) ? floe_search_changing_listing(&p->search, id) : NULL;
}

static floe_file_fate replaced_or_dropped(const floe_replacement *replacement, bool dropped) {
    assert(!replacement->object == dropped); /* or what stays would be lost */
    return (floe_file_fate){dropped, dropped ? NULL : &replacement->object->file};
}

static floe_file_fate fate_of(void *context, const char *name) {
    const purge *p = context;
    uint64_t id;
    const floe_searched_listing *listing = listing_named(p, name);
    const floe_searched_pack *pack =
        floe_pack_id(name, false, &id) ? floe_map_get(&p->search.packs, id) : NULL;
    if (listing) return replaced_or_dropped(&listing->replacement, floe_listing_is_dropped(listing));
    if (floe_pack_changes(pack)) return replaced_or_dropped(&pack->replacement, floe_pack_is_dropped(pack));
    return (floe_file_fate){0};
}

static floe_status remap(void *context, const char *name, const floe_bitmap *deleted, floe_bitmap *out,
                         floe_error *err) {
    return floe_listing_remap(listing_named(context, name), deleted, out, err);
}

static floe_status rewrite_history(purge *p, floe_draft *draft, floe_write_queue *write_queue,
                                   floe_error *err) {
    const floe_metadata *base = draft->base;
    floe_rewrite_rules rules = {
        floe_store_tiered(p->store), write_queue, draft->env, base, NULL, fate_of, remap, .context = p};
    floe_rewriter *rewriter = NULL;
    floe_index_eraser *eraser = NULL;
    p->versions_rewritten = p->indexes_dropped = 0;
    floe_status s = floe_rewriter_new(&rules, &rewriter, err);
    if (!s) s = floe_index_eraser_new(&p->search, &p->places, write_queue, &eraser, err);
    for (size_t i = 0; !s && i < base->snapshot_count; i++) {
        floe_index_fate index = FLOE_INDEX_STAYS;
        bool changed = false;
        s = floe_check_interrupt(draft->env, err);
        if (!s) s = floe_rewrite_snapshot(rewriter, draft, &base->snapshots[i], &changed, err);
        if (!s) s = floe_index_erase(eraser, draft, &base->snapshots[i], &index, err);
        p->versions_rewritten += changed || index != FLOE_INDEX_STAYS;
        p->indexes_dropped += index == FLOE_INDEX_DROPPED;
    }
    if (!s && base->content) s = floe_rewrite_snapshot(rewriter, draft, base->content, &(bool){false}, err);
    floe_index_eraser_free(eraser);
    floe_rewriter_free(rewriter);
    return s;
}

static floe_status check_replacement(purge *p, const floe_replacement *replacement, const floe_state *base,
                                     floe_error *err) {
    if (!replacement->object) return FLOE_OK;
    return floe_new_object_check(p->store, replacement->object, p->head, base, err);
}

static floe_status write_replacements(purge *p, const floe_state *base, floe_error *err) {
    FLOE_TRY(floe_packs_copy(&p->search, p->copies, &p->places, err));
    FLOE_TRY(floe_listings_copy(&p->search, p->copies, err));
    FLOE_TRY(floe_write_queue_wait(p->copies, err));
    FLOE_EACH_VALUE (const floe_searched_pack, pack, &p->search.packs)
        FLOE_TRY(check_replacement(p, &pack->replacement, base, err));
    FLOE_EACH_VALUE (const floe_searched_listing, listing, &p->search.listings)
        FLOE_TRY(check_replacement(p, &listing->replacement, base, err));
    return FLOE_OK;
}

static floe_status prepare_erasure(void *context, floe_state *base, floe_write_queue *write_queue,
                                   floe_proposal *out, floe_error *err) {
    purge *p = context;
    assert(p->fenced);
    FLOE_TRY(run_search(p, base, err));
    FLOE_TRY(settle(p, base, err));
    FLOE_TRY(write_replacements(p, base, err));
    /* Listed for each try, so that it has all that this base reaches. */
    floe_inventory_release(&p->inventory);
    FLOE_TRY(floe_inventory_take(p->store, &p->inventory, err));
    FLOE_TRY(floe_draft_init(&out->draft, base->metadata, floe_store_env(p->store), err));
    FLOE_TRY(raise_epoch(NULL, &out->draft, err));
    return rewrite_history(p, &out->draft, write_queue, err);
}

static floe_status commit_erasure(purge *p, floe_error *err) {
    floe_commit_loop loop = {.store = p->store, .prepare = prepare_erasure, .context = p, .base = p->head};
    floe_status s = floe_store_waiting_pool(p->store, &loop.pool, err);
    if (!s) s = floe_write_queue_new(floe_store_tiered(p->store), loop.pool, &p->copies, err);
    if (!s) s = floe_commit_loop_run(&loop, err);
    if (!s) {
        move_to(p, loop.committed);
        count_changes(p, false);
        p->result.bytes_written += loop.bytes_written + floe_write_queue_bytes(p->copies);
        p->result.versions_rewritten = floe_max(p->result.versions_rewritten, p->versions_rewritten);
        if (p->indexes_dropped)
            floe_store_warn(p->store, "%" PRIu64 " version%s had a damaged index, and now none: run reindex",
                            p->indexes_dropped, p->indexes_dropped == 1 ? "" : "s");
    }
    if (p->copies && !loop.may_have_committed) floe_write_queue_discard(p->copies);
    floe_write_queue_free(p->copies);
    floe_pool_free(loop.pool);
    p->copies = NULL;
    floe_item_places_release(&p->places);
    FLOE_EACH_VALUE (floe_searched_pack, pack, &p->search.packs) floe_replacement_forget(&pack->replacement);
    FLOE_EACH_VALUE (floe_searched_listing, listing, &p->search.listings)
        floe_replacement_forget(&listing->replacement);
    return s;
}

/* ---- After the commit ---- */

static floe_status remove_unreached(purge *p, floe_error *err) {
    floe_metadata *committed = floe_metadata_retain(p->head->metadata);
    floe_progress done = {0}, uploads = {0};
    floe_releases releases = {0};
    floe_status s = floe_mark_head(p->store, &p->inventory, &p->head, NULL, err);
    if (!s) s = floe_sweep(p->store, &p->inventory, UINT64_MAX, &done, err);
    if (!s) s = floe_sweep_foreign(p->store, &p->inventory, &done, err);
    if (!s) s = floe_retire_metadata(p->store, &p->inventory.metadata, &releases, committed, err);
    if (!s) s = floe_uploads_abort(p->store, UINT64_MAX, FLOE_UPLOADS_ALL, &uploads, err);
    if (!s) s = floe_old_versions_remove(p->store, &p->head, &p->result.old_versions_removed, err);
    p->result.objects_removed += done.files;
    p->result.uploads_aborted += uploads.files;
    floe_map_release(&releases.times);
    floe_metadata_release(committed);
    return s;
}

static bool share_a_key(const floe_map *a, const floe_map *b) {
    for (size_t i = 0; i < a->cap; i++)
        if (a->slots[i].value && floe_map_get(b, a->slots[i].key)) return true;
    return false;
}

/* A new trace is the work of another writer, and goes in the next round. One that outlived a round stays. */
static floe_status search_for_traces(purge *p, bool last_round, floe_error *err) {
    const floe_purge_options *o = &p->selection.options;
    floe_absence absence = {p->store, &p->selection, .cleared = &p->search.cleared, .older = &p->inventory};
    floe_status s = floe_absence_search(&absence, err);
    bool hopeless = last_round || share_a_key(&absence.tainted, &p->tainted);
    floe_map_release(&p->tainted);
    p->tainted = absence.tainted;
    absence.tainted = (floe_map){0};
    if (!s && absence.traces && !hopeless) {
        s = floe_fail(err, FLOE_CONFLICT, "another writer keeps adding the files: %s", absence.first.message);
    } else if (!s && absence.traces) {
        floe_absence_release(&absence);
        absence = (floe_absence){p->store,    &p->selection, &p->search.cleared,
                                 o->survived, o->context,    .older = &p->inventory};
        s = floe_absence_search(&absence, err);
        if (!s) s = floe_absence_result(&absence, err);
    }
    floe_absence_release(&absence);
    return s;
}

/* ---- Rounds ---- */

static floe_status run_round(purge *p, bool last, floe_error *err) {
    uint64_t flags = p->selection.options.flags;
    if (!p->fenced) {
        FLOE_TRY(run_search(p, p->head, err));
        FLOE_TRY(floe_selection_check_folders(&p->selection, err));
        bool purged_before = floe_property_number(p->head->metadata, FLOE_PURGE_EPOCH);
        FLOE_TRY(floe_unmatched_check(&p->search, &p->filtering, purged_before, &p->match, err));
        FLOE_TRY(settle(p, p->head, err));
        FLOE_TRY(check_references(p, err));
        if (flags & FLOE_MAINTENANCE_DRY_RUN) {
            count_changes(p, true);
            return FLOE_OK;
        }
        FLOE_TRY(fence(p, err));
        FLOE_TRY(floe_unfinished_mark(floe_store_cold(p->store), &p->selection, err));
        p->fenced = true;
    }
    FLOE_TRY(commit_erasure(p, err));
    FLOE_TRY(remove_unreached(p, err));
    return search_for_traces(p, last, err);
}

static floe_status run_rounds(purge *p, floe_error *err) {
    FLOE_TRY(floe_store_writable_head(p->store, &p->head, err));
    for (unsigned round = 1;; round++) {
        floe_store_advance(p->store, p->head);
        floe_status s = run_round(p, round == MOST_ROUNDS, err);
        if (p->match == FLOE_MATCH_REFUSED) return s;
        if (round == MOST_ROUNDS || (s != FLOE_CONFLICT && s != FLOE_EXPIRED && !floe_is_damage(s))) return s;
        floe_state *head;
        floe_error failure;
        if (floe_store_load_head(p->store, p->head, &head, &failure)) return floe_error_copy(err, &failure);
        /* What looks like damage may be the work of gc or of another purge. */
        bool swept = floe_sweeps_differ(p->head->metadata, head->metadata);
        move_to(p, head);
        if (floe_is_damage(s) && !swept) return floe_wrap(err, FLOE_CORRUPT, "purge cannot go on");
        FLOE_TRY(floe_commit_back_off(floe_store_env(p->store), round, err));
    }
}

/* The mark goes last, and its removal cannot fail the purge: after any failure, the next run must find it. */
static floe_status finish(const purge *p, floe_error *err) {
    floe_error failure;
    floe_unmatched_warn(&p->search, &p->filtering, p->result.resumed);
    FLOE_TRY(floe_selection_tell(&p->selection, FLOE_NAME_COPY, err));
    FLOE_TRY(floe_selection_tell(&p->selection, FLOE_NAME_ERASED, err));
    bool versioned = p->result.old_versions_removed || p->result.resumed;
    if (p->fenced && floe_unfinished_clear(floe_store_cold(p->store), &p->selection, versioned, &failure))
        floe_store_warn(p->store, "the purge is complete, but may still be marked as unfinished: %s",
                        failure.message);
    return FLOE_OK;
}

floe_status floe_store_purge(floe_store *store, const floe_purge_options *options, floe_purge_result *out,
                             floe_error *err) {
    purge p = {.store = store, .search = {store, .selection = &p.selection}};
    floe_status s = floe_selection_init(&p.selection, options, err);
    if (!s) s = run_rounds(&p, err);
    if (s == FLOE_EXISTS) floe_selection_tell(&p.selection, FLOE_NAME_COPY, NULL);
    if (!s) s = finish(&p, err);
    if (!s) floe_sized_return(out, &p.result);
    floe_inventory_release(&p.inventory);
    floe_map_release(&p.tainted);
    floe_duplicates_release(&p.duplicates);
    floe_state_release(p.head);
    floe_search_release(&p.search);
    floe_selection_release(&p.selection);
    floe_filtering_release(&p.filtering);
    return s;
}
