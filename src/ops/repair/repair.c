/* floe_repair: find the history, check and mend its versions, and commit the result as the next metadata
 * file.
 *
 * Nothing is removed or replaced but the hint, and one conditional write publishes everything. So a run that
 * is killed before it leaves only objects that no version reaches, and a run that loses a race starts over.
 * What remains to do afterwards, the next run can tell from the store. */
#include "iceberg/author.h"
#include "iceberg/catalog/objects.h"
#include "iceberg/location.h"
#include "iceberg/revert.h"
#include "io/backend.h"
#include "ops/repair/columns.h"
#include "ops/repair/contents.h"
#include "ops/repair/metadata_files.h"
#include "ops/repair/versions.h"
#include "pack/schema.h"
#include "table/commit_loop.h"
#include "table/properties.h"
#include "util/options.h"

enum { THREADS = 16 };

typedef struct {
    floe_store_options store_options;
    floe_repair_options options;
    const char *branch;
    bool dry_run;
    floe_env env;
    floe_storage storage;
    floe_index_io index_io;
    floe_evidence evidence;
    floe_write_queue *copies, *write_queue;
    floe_metadata *evidence_of; /* the head that the evidence was gathered on, unless that was rebuilt */
    bool has_evidence, may_have_committed;

    /* Of one try. */
    floe_history history;
    floe_findings notes;
    floe_mending mending;
    bool has_gaps, bad_hint, commits;
} repair;

static void forget_evidence(repair *r) {
    floe_evidence_forget(&r->evidence);
    if (r->copies && !r->may_have_committed) floe_write_queue_discard(r->copies);
    r->has_evidence = false;
}

static void end_try(repair *r) {
    floe_mending_release(&r->mending);
    floe_findings_release(&r->notes);
    floe_metadata_release(r->history.metadata);
    if (r->write_queue && !r->may_have_committed) floe_write_queue_discard(r->write_queue);
    r->history = (floe_history){0};
    r->mending = (floe_mending){0};
}

/* What earlier tries have checked and copied stays good until gc or purge commits, or another repair or an
 * upgrade. */
static bool outdates(const floe_metadata *now, const floe_metadata *then) {
    return floe_sweeps_differ(then, now) || floe_property_differs(then, now, FLOE_REPAIRED) ||
           then->format != now->format;
}

static floe_status find_history(repair *r, floe_error *err) {
    FLOE_TRY(floe_evidence_list(&r->evidence, err));
    FLOE_TRY(floe_history_recover(&r->evidence, &r->notes, &r->history, err));
    if (r->has_evidence &&
        (!r->evidence_of || r->history.rebuilt || outdates(r->history.metadata, r->evidence_of))) {
        end_try(r);
        forget_evidence(r);
        return find_history(r, err);
    }
    floe_metadata_release(r->evidence_of);
    r->evidence_of = r->history.rebuilt ? NULL : floe_metadata_retain(r->history.metadata);
    r->has_evidence = true;
    return FLOE_OK;
}

static floe_status check_hint(repair *r, uint64_t head, floe_error *err) {
    floe_evidence *e = &r->evidence;
    if (e->hint != head) FLOE_TRY(floe_hint_read(e->backend, &e->hint, err));
    FLOE_TRY(floe_hint_await(e->backend, &r->env, head, &e->hint, err));
    bool good = head && e->hint == head;
    if (e->hint > head) FLOE_TRY(floe_metadata_file_exists(e, e->hint, &good, err));
    if ((r->bad_hint = !good))
        floe_findings_add(&r->notes, FLOE_FINDING_DAMAGED, floe_view_of(FLOE_HINT_NAME),
                          e->hint ? "it does not name the newest metadata file"
                                  : "it is missing or malformed");
    return FLOE_OK;
}

static floe_status plan(repair *r, floe_error *err) {
    floe_evidence *e = &r->evidence;
    bool is_branch;
    FLOE_TRY(find_history(r, err));
    uint64_t number = r->history.metadata->number;
    floe_metadata_ref(r->history.metadata, r->branch, &is_branch);
    if (!is_branch && strcmp(r->branch, FLOE_MAIN_BRANCH))
        return floe_fail(err, FLOE_INVALID, "there is no branch %s", floe_quote(r->branch));
    if ((r->has_gaps = e->objects.metadata.count < number))
        FLOE_TRY(floe_metadata_gaps(e, number, false, err));
    r->mending = (floe_mending){e, &r->history, r->branch, r->copies, r->write_queue, .notes = &r->notes};
    FLOE_TRY(check_hint(r, number, err));
    r->mending.dry_run = r->dry_run;
    r->mending.has_other_damage = r->bad_hint;
    FLOE_TRY(floe_mend_versions(&r->mending, err));
    r->commits = r->history.rebuilt || r->history.spare_damaged || r->mending.changes;
    return FLOE_OK;
}

/* The check needs a file that exists, and the head may not. */
static floe_status check_swap(repair *r, floe_error *err) {
    const floe_evidence *e = &r->evidence;
    char name[FLOE_METADATA_NAME_SIZE];
    if (!e->objects.metadata.count) return FLOE_OK;
    floe_metadata last = {.number = e->objects.metadata.last};
    floe_status s = floe_backend_get(e->backend, floe_metadata_name(last.number, name), 0, FLOE_METADATA_MAX,
                                     &last.text, err);
    if (!s) s = floe_catalog_check_swap(r->storage.catalog, &last, err);
    floe_buf_release(&last.text);
    return s;
}

static floe_status compare_file(void *context, const floe_object *object, floe_error *err) {
    floe_metadata_file *file = context;
    (void)err;
    if (object->size == file->size && object->modified_us == file->stored_us) file->number = 0;
    return FLOE_OK;
}

/* A repair can take hours, and the store may have been restored or made anew meanwhile. Its last metadata
 * file may be damaged, so the proof is what the storage says of it. */
static floe_status prove_parent(repair *r, floe_error *err) {
    const floe_evidence *e = &r->evidence;
    char name[FLOE_METADATA_NAME_SIZE];
    if (!e->objects.metadata.count) return FLOE_OK;
    floe_metadata_file unseen = e->objects.metadata.files[e->objects.metadata.count - 1];
    floe_list_options options = {
        .size = sizeof options, .prefix = floe_metadata_name(unseen.number, name), .limit = 1};
    FLOE_TRY(floe_backend_list(e->backend, &options, compare_file, &unseen, err));
    if (!unseen.number) return FLOE_OK;
    floe_metadata_release(r->evidence_of);
    r->evidence_of = NULL; /* the next try trusts nothing of this one */
    return floe_fail(err, FLOE_CONFLICT, "%s has changed", name);
}

static floe_status set_properties(repair *r, floe_error *err) {
    floe_draft *draft = &r->mending.draft;
    int64_t now_us;
    FLOE_TRY(floe_backend_now(r->evidence.backend, &now_us, err));
    FLOE_TRY(floe_draft_set_property(draft, FLOE_REPAIRED, floe_decimal(now_us / 1000000), err));
    if (!r->history.lacks_commits && !r->mending.guessed) return FLOE_OK;
    /* A lost commit may have been that of gc or purge, and an object that was taken up may be that of a
     * writer at work. An epoch past any that a lost file can have had stops all that began before. */
    uint64_t epoch = floe_property_number(draft->base, FLOE_PURGE_EPOCH) + draft->base->number + 1;
    return floe_draft_set_property(draft, FLOE_PURGE_EPOCH, floe_decimal((int64_t)epoch), err);
}

static floe_status commit(repair *r, floe_error *err) {
    floe_metadata *next;
    FLOE_TRY(set_properties(r, err));
    FLOE_TRY(floe_check_interrupt(&r->env, err));
    FLOE_TRY(floe_draft_finish(&r->mending.draft, &next, err));
    floe_status s = floe_catalog_commit(r->storage.catalog, next, NULL, &(floe_error){0}, err);
    r->may_have_committed = !s || s == FLOE_UNKNOWN_OUTCOME;
    floe_metadata_release(next);
    return s;
}

/* Stubs come first: while one of them is the last file, no writer can commit. */
static floe_status apply(repair *r, floe_error *err) {
    floe_evidence *e = &r->evidence;
    uint64_t number = r->history.metadata->number;
    if (!r->has_gaps && !r->commits) return FLOE_OK;
    FLOE_TRY(floe_write_queue_wait(r->copies, err));
    FLOE_TRY(floe_write_queue_wait(r->write_queue, err));
    FLOE_TRY(prove_parent(r, err));
    FLOE_TRY(check_swap(r, err));
    if (r->has_gaps) FLOE_TRY(floe_metadata_gaps(e, number, true, err));
    return r->commits ? commit(r, err) : FLOE_OK;
}

static floe_status keep_trying(repair *r, floe_error *err) {
    for (unsigned tries = 0; tries < FLOE_COMMIT_TRIES; tries++) {
        bool moved = false;
        floe_metadata *seen;
        floe_status s = plan(r, err);
        if (!s && !r->dry_run) s = apply(r, err);
        if (r->may_have_committed) return s;
        bool found_damage = s ? floe_is_damage(s) : r->commits || r->mending.needs_index;
        /* What looks like damage may be the work of a gc or a purge that has committed since. */
        if (found_damage && r->history.metadata)
            FLOE_TRY(floe_metadata_file_exists(&r->evidence, r->history.metadata->number + 1, &moved, err));
        if (s != FLOE_CONFLICT && !moved) return s;
        if (!s && tries && r->evidence_of && !floe_catalog_load(r->storage.catalog, NULL, 0, &seen, NULL)) {
            bool swept = outdates(seen, r->evidence_of);
            floe_metadata_release(seen);
            if (!swept) return FLOE_OK; /* a run without a commit need not outrun writers */
        }
        if (floe_is_damage(s)) forget_evidence(r);
        end_try(r);
        FLOE_TRY(floe_commit_back_off(&r->env, tries, err));
    }
    return floe_fail(err, FLOE_CONFLICT, "other writers committed first %d times in a row",
                     FLOE_COMMIT_TRIES);
}

/* ---- Once the store opens again: ordinary commits for a move, new indexes and a record of the loss ---- */

typedef struct {
    floe_store *store;
    const char *message; /* NULL for a commit that makes no version */
} record;

/* A version with the files of its parent. */
static floe_status prepare_record(void *context, floe_state *base, floe_write_queue *write_queue,
                                  floe_proposal *out, floe_error *err) {
    const record *r = context;
    floe_files *files;
    const char *root;
    FLOE_TRY(floe_draft_init(&out->draft, base->metadata, floe_store_env(r->store), err));
    if (!r->message || !base->snapshot || base->refused_schema) return FLOE_OK;
    FLOE_TRY(floe_snapshot_summary(base->snapshot, FLOE_SUMMARY_INDEX, &root, err));
    FLOE_TRY(floe_files_load(floe_store_backend(r->store), base->metadata, base->snapshot, &files, err));
    floe_property summary[] = {{FLOE_SUMMARY_MESSAGE, r->message},
                               {FLOE_SUMMARY_ADDED, "0"},
                               {FLOE_SUMMARY_REMOVED, "0"},
                               {FLOE_SUMMARY_INDEX, root}};
    floe_change same = {floe_store_branch(r->store), "overwrite", files, .summary = summary,
                        FLOE_COUNT(summary) - !root};
    floe_status s = floe_reversal_write(write_queue, &floe_listing_schema, &same, &out->draft, err);
    floe_files_free(files);
    return s;
}

static floe_status open_in_place(const floe_store_options *options, floe_store **out, floe_error *err) {
    FLOE_TRY(floe_store_open("", options, out, err));
    floe_state *state = floe_store_state(*out);
    bool in_place = floe_location_same(state->metadata->location, floe_store_location(*out));
    floe_state_release(state);
    if (in_place) return FLOE_OK;
    FLOE_TRY(floe_store_relocate(*out, NULL, NULL, err));
    floe_store_warn(*out, "the store was moved or copied, and has been relocated too");
    floe_store_close(*out);
    return floe_store_open("", options, out, err);
}

static floe_status finish(const repair *r, floe_found_columns columns, floe_store *store, floe_error *err) {
    const floe_repair_result *counts = &r->mending.counts;
    floe_error failure;
    floe_status s = r->mending.needs_index ? floe_store_reindex(store, NULL, NULL, &failure) : FLOE_OK;
    if (s == FLOE_UNSUPPORTED) floe_store_warn(store, "no index was rebuilt: %s", failure.message);
    if (s && s != FLOE_UNSUPPORTED) return floe_error_copy(err, &failure);
    FLOE_TRY(floe_columns_recover(columns, store, err));

    char account[128];
    snprintf(account, sizeof account,
             "repair: files lost: %" PRIu64 ", labels lost: %" PRIu64 ", unsure: %" PRIu64,
             counts->files_lost, counts->labels_lost, counts->files_unsure);
    bool changed_files = counts->files_lost || counts->labels_lost || counts->files_unsure;
    const char *given = r->options.message, *message = given && *given ? given
                                                       : changed_files ? account
                                                                       : NULL;
    /* After repair's own commit, the file before the head is not one to fall back on. One more commit makes
     * it so. */
    if (!message && !r->commits) return FLOE_OK;
    floe_commit_loop loop = {store, prepare_record, .context = &(record){store, message},
                             .despite = FLOE_DESPITE_SCHEMA};
    s = floe_commit_loop_run(&loop, err);
    floe_state_release(loop.committed);
    return s;
}

static void pass_on(void *context, floe_finding_kind kind, const char *name, const char *message) {
    repair *r = context;
    r->mending.counts.objects_damaged += kind == FLOE_FINDING_DAMAGED;
    if (r->options.found) r->options.found(r->options.context, kind, name, message);
}

static floe_status conclude(repair *r, floe_error *err) {
    floe_repair_result *counts = &r->mending.counts;
    FLOE_TRY(floe_findings_visit(&r->evidence.damage, pass_on, r, err));
    FLOE_TRY(floe_findings_visit(&r->notes, pass_on, r, err));
    counts->repaired = r->commits || r->mending.needs_index || counts->objects_damaged;
    counts->version = floe_snapshot_version(floe_metadata_ref(r->history.metadata, r->branch, NULL));
    if (*r->evidence.unfinished_purge && r->store_options.warn)
        r->store_options.warn(r->store_options.context, "a purge has not finished: run it again");
    if (r->dry_run || !counts->repaired) return FLOE_OK;
    if (r->bad_hint)
        FLOE_TRY(floe_hint_write(r->evidence.backend, r->history.metadata->number + r->commits, err));
    floe_found_columns columns = floe_columns_find(&r->evidence);
    floe_evidence_forget(&r->evidence); /* new indexes need the memory */
    floe_store_options options = r->store_options;
    options.backend = r->evidence.backend;
    options.at = r->branch;
    floe_store *store;
    floe_status s = open_in_place(&options, &store, err);
    if (!s) s = finish(r, columns, store, err);
    floe_typed_release(columns.typed);
    if (!s) counts->version = floe_store_version(store);
    floe_store_close(store);
    return s ? floe_wrap(err, s, "the repair is not finished, so run it again") : FLOE_OK;
}

static floe_status start(repair *r, const char *url, floe_error *err) {
    const floe_store_options *o = &r->store_options;
    floe_evidence *e = &r->evidence;
    r->branch = o->at ? o->at : FLOE_MAIN_BRANCH;
    r->dry_run = r->options.flags & FLOE_MAINTENANCE_DRY_RUN;
    r->env = (floe_env){.interrupted = o->interrupted, .interrupted_context = o->context, o->author};
    FLOE_TRY(floe_author_check(o->author, err));
    FLOE_TRY(floe_message_check(r->options.message, err));
    FLOE_TRY(floe_storage_open(&r->storage, url, o, &r->env, err));
    *e =
        (floe_evidence){r->storage.cold, &r->env, o, .index_io = &r->index_io, .catalog = r->storage.catalog};
    r->index_io.backend = e->backend;
    FLOE_TRY(floe_pool_new(THREADS, &r->env, &e->pool, err));
    FLOE_TRY(floe_write_queue_new(r->dry_run ? NULL : e->backend, e->pool, &r->copies, err));
    return floe_write_queue_new(r->dry_run ? NULL : e->backend, e->pool, &r->write_queue, err);
}

floe_status floe_repair(const char *url, const floe_store_options *store_options,
                        const floe_repair_options *options, floe_repair_result *out, floe_error *err) {
    repair r = {0};
    FLOE_TRY(floe_options_take(&r.store_options, store_options, FLOE_STORE_SINGLE_WRITER, err));
    FLOE_TRY(floe_options_take(&r.options, options, FLOE_MAINTENANCE_DRY_RUN, err));
    floe_index_io_init(&r.index_io, &r.env, (floe_index_limits){0});
    floe_status s = start(&r, url, err);
    if (!s) s = keep_trying(&r, err);
    if (!s) s = conclude(&r, err);
    floe_repair_result result = s ? (floe_repair_result){0} : r.mending.counts;
    end_try(&r);
    forget_evidence(&r);
    if (r.evidence.backend) result.traffic = floe_backend_io_stats(r.evidence.backend);
    floe_sized_return(out, &result);
    floe_metadata_release(r.evidence_of);
    floe_inventory_release(&r.evidence.objects);
    floe_write_queue_free(r.copies);
    floe_write_queue_free(r.write_queue);
    floe_pool_free(r.evidence.pool);
    floe_index_io_release(&r.index_io);
    floe_storage_close(&r.storage);
    return s;
}
