/* Garbage collection: expires old versions, and deletes the objects that no version needs.
 *
 * Writers take no lock, so an object that no version reaches may be garbage, or part of a commit that is
 * still under way. gc keeps the two apart by a commit of its own, which works as a fence:
 *
 * 1. List the store's objects, and mark those that the versions which stay can reach. Find the packs that
 * none of their live rows refers to.
 * 2. Commit metadata without the expired versions, with a higher FLOE_GC_RUNS, and with a cutoff time. Its
 * content snapshot lacks those packs, unless a version that has come meanwhile refers to them.
 * 3. Mark again from that commit, since others may have come before it. Then delete the listed objects
 *    without a mark that belonged to an expired version or were dropped, or are older than the cutoff.
 * 4. Retire the old metadata files. Until then FLOE_GC_PENDING names those that tell of expired versions, so
 *    that the next run can finish the work of one that was killed.
 *
 * A writer that commits before step 2 has its objects marked in step 3. One that commits later must build on
 * gc's commit, and writes its manifests anew for that, so the listing does not have them. Only its packs and
 * listings can be older. It sees that FLOE_GC_RUNS has changed since it began, and gives up if one of them is
 * older than the cutoff (floe_new_object_check). Both times are by the storage's clock, so no writer's clock
 * matters. A row that refers to an old pack is safe too: it is committed only if the content snapshot still
 * has that pack. */
#include "iceberg/draft.h"
#include "ops/gc/ancestors.h"
#include "ops/gc/dead_packs.h"
#include "ops/gc/remnants.h"
#include "ops/gc/sweep.h"
#include "table/commit_loop.h"
#include "table/mark.h"
#include "table/properties.h"
#include "table/rows.h"
#include "util/options.h"

#include <assert.h>
#include <errno.h>
#include <floeberg/maintenance.h>

enum { DAY_S = 86400, DEFAULT_AGE_S = 7 * DAY_S };

typedef struct {
    floe_store *store;
    bool dry_run;
    bool keep_packs; /* drop none, which needs no new manifest */
    int64_t expire_before_ms;
    uint64_t cutoff_s;
    bool after_repair;   /* what no version reaches stays, and so do whole metadata files */
    bool has_grace;      /* what no version reaches stays for a while */
    bool packs_in_doubt; /* a version that stays has another engine's data file, which may refer to any */
    bool committed;
    floe_state *head;
    floe_metadata *listed; /* the head before the listing, which therefore has all its objects */
    floe_inventory inventory;
    floe_releases releases;
    floe_map expiring; /* by snapshot id */
    floe_dead_packs dead;
    floe_gc_result result;
} collection;

static floe_status read_clock(collection *c, const floe_gc_options *options, floe_error *err) {
    int64_t now_us;
    FLOE_TRY(floe_backend_now(floe_store_cold(c->store), &now_us, err));
    uint64_t now_s = now_us > 0 ? (uint64_t)now_us / 1000000 : 0;
    uint64_t age = options->older_than_s ? *options->older_than_s : DEFAULT_AGE_S;
    uint64_t grace = options->uncommitted_older_than_s ? *options->uncommitted_older_than_s : DAY_S;
    /* An age of 0 means all, even if a writer's clock was ahead. */
    c->expire_before_ms = age ? (int64_t)(now_s - floe_min(age, now_s)) * 1000 : INT64_MAX;
    c->cutoff_s = grace ? now_s - floe_min(grace, now_s) : now_s + 1;
    c->has_grace = grace;
    uint64_t repaired_s = floe_property_number(c->head->metadata, FLOE_REPAIRED);
    c->after_repair = age && repaired_s && repaired_s >= now_s - floe_min(age, now_s);
    if (c->after_repair) c->cutoff_s = 0;
    return FLOE_OK;
}

static floe_status refuse_foreign_files(const collection *c, floe_error *err) {
    const floe_metadata *metadata = c->head->metadata;
    for (floe_ref ref = {0}; floe_metadata_next_ref(metadata, &ref);) {
        floe_files *files;
        if (!ref.is_branch) continue;
        FLOE_TRY(floe_files_load(floe_store_tiered(c->store), metadata, ref.snapshot, &files, err));
        floe_status s = floe_files_check_listings(files, err);
        floe_files_free(files);
        FLOE_TRY(s);
    }
    return FLOE_OK;
}

static floe_status choose_expiring(void *context, floe_error *err) {
    collection *c = context;
    floe_map_release(&c->expiring);
    FLOE_TRY(
        floe_releases_find(&c->releases, c->store, &c->inventory.metadata, c->head->metadata->number, err));
    FLOE_TRY(floe_expiry_choose(c->head->metadata, &c->releases, c->expire_before_ms, &c->expiring, err));
    FLOE_TRY(floe_bases_spare(c->head->metadata, &c->expiring, &c->result.bases_kept, err));
    FLOE_TRY(refuse_foreign_files(c, err));
    c->dead.references.store = c->store;
    FLOE_TRY(floe_dead_packs_find(&c->dead, c->head->metadata, &c->expiring, err));
    c->packs_in_doubt = c->dead.references.in_doubt;
    return FLOE_OK;
}

/* Keeps more than the content snapshot does. In doubt, nothing has shown that it lists all packs in use. */
static floe_status keep_more_content(collection *c, floe_error *err) {
    for (size_t i = 0; c->packs_in_doubt && i < c->inventory.count; i++)
        if (c->inventory.items[i].kind == FLOE_ITEM_PACK) c->inventory.items[i].marks |= FLOE_ITEM_KEPT;
    return c->has_grace ? floe_keep_recent_content(c->store, &c->inventory, c->cutoff_s, err) : FLOE_OK;
}

/* Counts what the marks say will go. `newest` is the first metadata file that stays whole. */
static floe_progress count_garbage(collection *c, uint64_t newest) {
    const floe_inventory *inventory = &c->inventory;
    floe_progress all = {0};
    for (size_t i = 0; i < inventory->count; i++) {
        if (!floe_item_is_garbage(inventory, &inventory->items[i], c->cutoff_s)) continue;
        all.total_files++;
        all.total_bytes += inventory->items[i].size;
    }
    c->result.objects_removed = all.total_files;
    c->result.bytes_freed = all.total_bytes;
    if (c->after_repair) return all;
    for (size_t i = 0; i < inventory->metadata.count && inventory->metadata.files[i].number < newest; i++)
        c->result.bytes_freed += floe_metadata_file_excess(&inventory->metadata.files[i]);
    return all;
}

/* A snapshot may have got a ref since the plan. None is added to it, or gc could chase a busy writer. */
static floe_status drop_snapshots(collection *c, floe_draft *draft, floe_map *dropped, floe_error *err) {
    floe_map due = {0};
    floe_status s = floe_expiry_choose(draft->base, &c->releases, c->expire_before_ms, &due, err);
    if (!s) s = floe_bases_spare(draft->base, &due, &c->result.bases_kept, err);
    c->result.versions_expired = 0;
    for (size_t i = 0; !s && i < draft->base->snapshot_count; i++) {
        const floe_snapshot *snapshot = &draft->base->snapshots[i];
        char key[FLOE_RELEASED_KEY_SIZE];
        if (!floe_map_get(&due, (uint64_t)snapshot->id) ||
            !floe_map_get(&c->expiring, (uint64_t)snapshot->id))
            continue;
        c->result.versions_expired++;
        s = floe_map_put(dropped, (uint64_t)snapshot->id, c) ? floe_draft_drop_snapshot(draft, snapshot, err)
                                                             : floe_no_memory(err);
        if (!s) s = floe_draft_set_property(draft, floe_released_key(snapshot->id, key), NULL, err);
    }
    floe_map_release(&due);
    return s ? s : floe_ancestors_note(draft, dropped, err);
}

static floe_status forget_finished(const collection *c, floe_draft *draft, floe_error *err) {
    const char *old = floe_metadata_property(draft->base, FLOE_GC_PENDING);
    floe_buf list = {0};
    for (uint64_t number; floe_pending_next(&old, &number);)
        if (number > c->inventory.metadata.last || floe_metadata_files_find(&c->inventory.metadata, number))
            floe_buf_printf(&list, ",%" PRIu64, number);
    floe_status s = floe_buf_status(&list, err);
    if (!s)
        s = floe_draft_set_property(draft, FLOE_GC_PENDING, list.len ? floe_buf_string(&list) + 1 : NULL,
                                    err);
    floe_buf_release(&list);
    return s;
}

static floe_status prepare(void *context, floe_state *base, floe_write_queue *write_queue, floe_proposal *out,
                           floe_error *err) {
    collection *c = context;
    floe_draft *draft = &out->draft;
    floe_map dropped = {0};
    size_t packs = 0;
    floe_status s = floe_draft_init(draft, base->metadata, floe_store_env(c->store), err);
    if (!s) s = drop_snapshots(c, draft, &dropped, err);
    if (!s) s = floe_dead_packs_drop(&c->dead, &dropped, write_queue, draft, &packs, err);
    floe_map_release(&dropped);
    /* After a failure, what is known of references may lack some. */
    if (s) floe_references_release(&c->dead.references);
    FLOE_TRY(s);
    uint64_t runs = floe_property_number(draft->base, FLOE_GC_RUNS) + 1;
    uint64_t cutoff_s = floe_max(c->cutoff_s, floe_property_number(draft->base, FLOE_GC_CUTOFF));
    FLOE_TRY(forget_finished(c, draft, err));
    if (c->result.versions_expired || packs) FLOE_TRY(floe_draft_note_pending(draft, err));
    FLOE_TRY(floe_draft_set_property(draft, FLOE_GC_RUNS, floe_decimal((int64_t)runs), err));
    return floe_draft_set_property(draft, FLOE_GC_CUTOFF, floe_decimal((int64_t)cutoff_s), err);
}

static floe_status remove_garbage(collection *c, const floe_metadata *committed, floe_error *err) {
    assert(committed->number > c->listed->number); /* the listing comes before the fence */
    FLOE_TRY(floe_mark_head(c->store, &c->inventory, &c->head, NULL, err));
    FLOE_TRY(floe_mark_pending(c->store, &c->inventory, committed, err));
    FLOE_TRY(keep_more_content(c, err));
    if (c->inventory.index_in_doubt)
        floe_store_warn(c->store, "an index is damaged, so no index file was removed: run reindex");
    floe_progress done = count_garbage(c, committed->number);
    FLOE_TRY(floe_sweep(c->store, &c->inventory, c->cutoff_s, &done, err));
    if (c->after_repair) return FLOE_OK;
    /* After a rival, versions may have expired whose packs were not listed. The files that tell of them stay
     * whole for the next run, or their fragments could be committed again. */
    bool alone =
        floe_property_number(committed, FLOE_GC_RUNS) == floe_property_number(c->listed, FLOE_GC_RUNS) + 1 &&
        !floe_property_differs(committed, c->listed, FLOE_PURGE_EPOCH);
    return floe_retire_metadata(c->store, &c->inventory.metadata, &c->releases, alone ? committed : c->listed,
                                err);
}

static floe_status commit_and_remove(collection *c, floe_error *err) {
    floe_commit_loop loop = {
        .store = c->store, .prepare = prepare, .context = c, .base = c->head, .quiet = true};
    FLOE_TRY(floe_commit_loop_run(&loop, err));
    c->committed = true;
    floe_state_release(c->head);
    c->head = floe_state_retain(loop.committed);
    floe_status s = remove_garbage(c, loop.committed->metadata, err);
    floe_state_release(loop.committed);
    return s;
}

/* Whether the two newest metadata files, and no others, are whole, and gc has finished with both. */
static bool metadata_is_tidy(const collection *c) {
    const floe_metadata *head = c->head->metadata;
    const char *pending = floe_metadata_property(head, FLOE_GC_PENDING);
    for (uint64_t number; floe_pending_next(&pending, &number);)
        if (floe_metadata_files_find(&c->inventory.metadata, number)) return false;
    return floe_metadata_files_next(&c->inventory.metadata, 0) == floe_max(head->number - 1, 1);
}

static floe_status collect(collection *c, const floe_gc_options *options, floe_error *err) {
    FLOE_TRY(floe_store_writable_head(c->store, &c->head, err));
    floe_store_advance(c->store, c->head);
    c->listed = floe_metadata_retain(c->head->metadata);
    FLOE_TRY(read_clock(c, options, err));
    FLOE_TRY(floe_inventory_take(c->store, &c->inventory, err));
    floe_mark_plan plan = {choose_expiring, c, &c->expiring};
    /* A version that is due may have the last copy of what a later one has lost. */
    c->inventory.demand_whole = true;
    c->inventory.dead_packs = &c->dead.ids;
    FLOE_TRY(floe_mark_head(c->store, &c->inventory, &c->head, &plan, err));
    c->inventory.demand_whole = false;
    /* The packs of a version that repair has given up look dead, and may hold the last copy of a file. */
    if (c->keep_packs || c->after_repair) floe_dead_packs_release(&c->dead);
    floe_dead_packs_mark(&c->dead, &c->inventory);
    FLOE_TRY(keep_more_content(c, err));
    if (c->packs_in_doubt)
        floe_store_warn(c->store,
                        "a version has a data file of another engine, so no pack is removed while it stays");
    const floe_metadata *head = c->head->metadata;
    if (c->dry_run) {
        FLOE_TRY(floe_mark_expired(c->store, &c->inventory, head, head, &c->expiring, err));
        FLOE_TRY(floe_mark_pending(c->store, &c->inventory, head, err));
    }
    count_garbage(c, 0);
    c->result.versions_expired = c->expiring.count;
    bool idle = !c->result.versions_expired && !c->dead.ids.count && !c->result.objects_removed &&
                (c->after_repair || metadata_is_tidy(c));
    if (idle) return FLOE_OK;
    if (!c->dry_run) return commit_and_remove(c, err);
    count_garbage(c, head->number + 1);
    return FLOE_OK;
}

/* This needs no commit, since the writer of an aborted upload learns of it from the storage. */
static floe_status abort_old_uploads(const collection *c, floe_progress *done, floe_error *err) {
    floe_error failure;
    floe_status s =
        floe_uploads_abort(c->store, c->cutoff_s, c->dry_run ? FLOE_UPLOADS_DRY_RUN : 0, done, &failure);
    if (s && s != FLOE_DENIED && s != FLOE_UNSUPPORTED) return floe_error_copy(err, &failure);
    if (s) floe_store_warn(c->store, "partial uploads were left: %s", failure.message);
    return FLOE_OK;
}

static void release(collection *c) {
    floe_map_release(&c->expiring);
    floe_dead_packs_release(&c->dead);
    floe_map_release(&c->releases.times);
    floe_inventory_release(&c->inventory);
    floe_metadata_release(c->listed);
    floe_state_release(c->head);
}

/* ---- On a full disk, gc needs space for its commit before it may delete anything ---- */

enum { FIRST_LOAN = 16, LOAN_GROWTH = 8 };

/* An error keeps its errno only as text. */
static bool disk_is_full(const floe_error *failure) {
    return failure->status == FLOE_IO &&
           (strstr(failure->message, strerror(ENOSPC)) || strstr(failure->message, strerror(EDQUOT)));
}

/* Whether a later step, a later run or a repair has yet to read this metadata file. */
static bool is_needed(const collection *c, uint64_t number) {
    const char *pending = floe_metadata_property(c->head->metadata, FLOE_GC_PENDING);
    for (uint64_t listed; floe_pending_next(&pending, &listed);)
        if (listed == number) return true;
    return c->after_repair || (c->releases.first_witness && number >= c->releases.first_witness);
}

/* Frees more than the call before, or returns false. Partial uploads go first. Then the catalog lends the
 * space of old metadata files: the newest first, since they are the largest. The last two stay whole. */
static bool free_space(const collection *c, floe_space_loan *loan, floe_progress *uploads,
                       uint64_t *bytes_lent) {
    const floe_metadata_files *listed = &c->inventory.metadata;
    uint64_t aborted = uploads->bytes;
    if (!listed->last || abort_old_uploads(c, uploads, NULL)) return false;
    if (uploads->bytes > aborted) return true;

    floe_catalog *catalog = floe_store_catalog(c->store);
    size_t before = loan->count, goal = before ? before * LOAN_GROWTH : FIRST_LOAN;
    uint64_t head = c->head->metadata->number;
    for (uint64_t number = floe_min(head - floe_min(head, 2), listed->last); number && loan->count < goal;
         number--) {
        const floe_metadata_file *whole = floe_metadata_files_find(listed, number);
        if (whole && is_needed(c, number)) continue;
        floe_status s = floe_catalog_lend(catalog, loan, number);
        if (!s && whole) *bytes_lent += floe_metadata_file_excess(whole);
        if (s && s != FLOE_CORRUPT) break;
    }
    return loan->count > before || floe_catalog_lend_rest(catalog, loan);
}

/* A run that fails for lack of space is like one that was killed, so it simply starts over. Dropping packs
 * takes new manifests, so it first does all the rest, which makes room for those. */
static floe_status collect_despite_full_disk(collection *c, const floe_gc_options *options,
                                             floe_space_loan *loan, floe_gc_result *result, floe_error *err) {
    floe_progress uploads = {0};
    uint64_t bytes_lent = 0;
    floe_error failure;
    *result = (floe_gc_result){0};
    for (bool counted = false, kept_packs = false;;) {
        floe_status s = collect(c, options, &failure);
        if (!counted && (!s || c->committed)) {
            result->versions_expired += c->result.versions_expired;
            result->objects_removed += c->result.objects_removed;
            result->bytes_freed += c->result.bytes_freed + bytes_lent;
            bytes_lent = 0;
        }
        counted = s && (counted || c->committed);
        if (!s && !c->keep_packs) break;
        if (s && (c->dry_run || !disk_is_full(&failure))) return floe_error_copy(err, &failure);
        bool split = s && !kept_packs && c->dead.ids.count, keep_packs = split || (s && c->keep_packs);
        if (s && !split && !free_space(c, loan, &uploads, &bytes_lent)) return floe_error_copy(err, &failure);
        kept_packs |= split;
        release(c);
        *c = (collection){.store = c->store, .keep_packs = keep_packs};
    }
    FLOE_TRY(abort_old_uploads(c, &uploads, err));
    result->bases_kept = c->result.bases_kept;
    result->objects_removed += uploads.files;
    result->bytes_freed += uploads.bytes;
    return FLOE_OK;
}

floe_status floe_store_gc(floe_store *store, const floe_gc_options *options, floe_gc_result *out,
                          floe_error *err) {
    floe_gc_options o;
    FLOE_TRY(floe_options_take(&o, options, FLOE_MAINTENANCE_DRY_RUN, err));
    collection c = {.store = store, .dry_run = o.flags & FLOE_MAINTENANCE_DRY_RUN};
    floe_space_loan loan = {0};
    floe_gc_result result;
    floe_status s = collect_despite_full_disk(&c, &o, &loan, &result, err);
    /* Other engines need to see the head, so that has the first claim on free space. */
    if (s && loan.exhausted) floe_store_mend_catalog(store, NULL);
    if (!s && !c.dry_run) s = floe_store_mend_catalog(store, err);
    floe_catalog_take_back(floe_store_catalog(store), &loan);
    if (!s && c.after_repair)
        floe_store_warn(store, "a repair ran lately, so objects that no version reaches were kept: "
                               "--older-than 0s removes them");
    if (!s) floe_sized_return(out, &result);
    release(&c);
    return s;
}
