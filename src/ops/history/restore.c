/* Restores a whole version: a new snapshot with its manifests and its index. */
#include "ops/history/restore.h"

#include "iceberg/revert.h"
#include "iceberg/schema.h"
#include "pack/schema.h"
#include "table/commit_loop.h"
#include "table/resolve.h"
#include "table/rows.h"
#include "txn/commit.h"
#include "util/options.h"

typedef struct {
    floe_store *store;
    const char *ref;
    const floe_txn_options *options;
    floe_error refusal;

    /* Of one try. */
    floe_state *head, *source;
    floe_files *files;
    floe_commit_result counts;
    floe_txn *conversion; /* if the source is encoded for other columns than the table has now */
} restoration;

static floe_status note_change(void *context, floe_change_kind kind, const char *path, floe_error *err) {
    restoration *r = context;
    if (r->options->flags & FLOE_TXN_DRY_RUN && r->options->changed)
        r->options->changed(r->options->context, kind, path);
    return floe_change_count(&r->counts, kind, path, err);
}

/* A head that cannot be read is the very thing to restore from, so it counts as replaced altogether. */
static floe_status count_changes(restoration *r, const floe_index *restored, floe_error *err) {
    floe_error failure;
    uint64_t rows = 0, deleted = 0;
    floe_status s =
        floe_states_diff(r->store, r->head, r->source, (const char *[]){""}, 1, note_change, r, &failure);
    if (!s) return FLOE_OK;
    if ((s != FLOE_UNSUPPORTED && !floe_is_damage(s)) || !r->head->snapshot)
        return floe_error_copy(err, &failure);
    floe_store_warn(r->store, "version %" PRIu64 " cannot be compared, so all its files count as removed: %s",
                    floe_state_version(r->head), failure.message);
    FLOE_TRY(floe_snapshot_figure(r->head->snapshot, "total-records", &rows, err));
    FLOE_TRY(floe_snapshot_figure(r->head->snapshot, "total-position-deletes", &deleted, err));
    r->counts = (floe_commit_result){.added = restored->files, .removed = rows - floe_min(deleted, rows)};
    return FLOE_OK;
}

/* The source's own root, unless it has none or its index has turned out to be damaged. */
static floe_status choose_root(restoration *r, floe_write_queue *write_queue, char name[FLOE_INDEX_NAME_SIZE],
                               const char **root, floe_error *err) {
    floe_index *index;
    FLOE_TRY(floe_state_index(r->store, r->source, &index, err));
    if (r->source->snapshot && !index->rebuilt)
        return floe_snapshot_summary(r->source->snapshot, FLOE_SUMMARY_INDEX, root, err);
    *root = name;
    return floe_index_save_whole(index, write_queue, name, err);
}

static floe_status propose(restoration *r, floe_write_queue *write_queue, floe_proposal *out,
                           floe_error *err) {
    floe_store *store = r->store;
    const floe_metadata *base = r->head->metadata;
    const char *message = r->options->message;
    char name[FLOE_INDEX_NAME_SIZE];
    floe_index *index;
    FLOE_TRY(floe_files_load(floe_store_backend(store), base, r->source->snapshot, &r->files, err));
    FLOE_TRY(floe_files_check_listings(r->files, err));
    if (!floe_metadata_check_schema(base, &floe_listing_schema, NULL) &&
        floe_snapshot_holds(floe_store_backend(store), base, r->head->snapshot, r->files))
        return FLOE_OK;
    FLOE_TRY(floe_state_index(store, r->source, &index, err));
    FLOE_TRY(count_changes(r, index, err));
    floe_property summary[] = {
        {FLOE_SUMMARY_INDEX, NULL},
        {FLOE_SUMMARY_ADDED, floe_decimal((int64_t)(r->counts.added + r->counts.replaced))},
        {FLOE_SUMMARY_REMOVED, floe_decimal((int64_t)(r->counts.removed + r->counts.replaced))},
        {FLOE_SUMMARY_MESSAGE, message}};
    floe_change change = {floe_store_branch(store), "overwrite", r->files, .summary = summary,
                          FLOE_COUNT(summary) - !(message && *message)};
    floe_change converted = {change.branch, change.operation, .summary = summary + 1,
                             change.summary_count - 1};
    FLOE_TRY(floe_txn_propose_converted(store, r->source, &converted, r->options->flags & FLOE_TXN_DRY_RUN,
                                        write_queue, out, &r->conversion, err));
    if (r->conversion) return FLOE_OK;
    FLOE_TRY(choose_root(r, write_queue, name, &summary[0].value, err));
    FLOE_TRY(floe_draft_init(&out->draft, base, floe_store_env(store), err));
    return floe_reversal_write(write_queue, &floe_listing_schema, &change, &out->draft, err);
}

/* REF is looked up in each try's base, so the commit reaches nothing that gc or purge has given up. */
static floe_status prepare(void *context, floe_state *base, floe_write_queue *write_queue, floe_proposal *out,
                           floe_error *err) {
    restoration *r = context;
    r->counts = (floe_commit_result){0};
    r->files = NULL;
    floe_txn_end_conversion(r->conversion, false);
    r->conversion = NULL;
    if (floe_ref_state(base->metadata, r->ref, &r->source, &r->refusal)) return FLOE_OK;
    floe_status s = floe_state_of(base->metadata, base->snapshot, &r->head, err); /* whatever the schema */
    if (!s) s = propose(r, write_queue, out, err);
    if (!s && !out->draft.root && !(r->options->flags & FLOE_TXN_DRY_RUN)) floe_store_advance(r->store, base);
    floe_files_free(r->files);
    floe_state_release(r->head);
    floe_state_release(r->source);
    return s;
}

static floe_status restore_version(floe_store *store, const char *ref, const floe_txn_options *options,
                                   floe_commit_result *out, floe_error *err) {
    restoration r = {store, ref, .options = options};
    floe_commit_loop loop = {.store = store,
                             .prepare = prepare,
                             .context = &r,
                             .dry_run = options->flags & FLOE_TXN_DRY_RUN,
                             .despite = FLOE_DESPITE_SCHEMA};
    FLOE_TRY(floe_message_check(options->message, err));
    floe_status s = floe_commit_loop_run(&loop, err);
    floe_txn_end_conversion(r.conversion, loop.may_have_committed);
    FLOE_TRY(s);
    *out = r.counts;
    out->bytes_written = loop.bytes_written;
    out->version = loop.committed ? floe_state_version(loop.committed) : 0;
    out->snapshot_id = loop.committed ? loop.committed->snapshot->id : FLOE_NO_SNAPSHOT;
    floe_state_release(loop.committed);
    return floe_error_copy(err, &r.refusal);
}

floe_status floe_store_restore(floe_store *store, const char *ref, const char *const *paths, size_t count,
                               const floe_txn_options *options, floe_commit_result *out, floe_error *err) {
    floe_txn_options o;
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    char own[FLOE_DECIMAL_SIZE];
    FLOE_TRY(floe_options_take(&o, options, FLOE_TXN_DRY_RUN, err));
    ref = floe_store_ref(store, ref, own);
    FLOE_TRY(paths ? floe_restore_paths(store, ref, paths, count, &o, &result, err)
                   : restore_version(store, ref, &o, &result, err));
    floe_sized_return(out, &result);
    return FLOE_OK;
}
