/* Ends a repair with ordinary commits: a move, new indexes, and a version that records the loss. */
#include "ops/repair/finish.h"

#include "iceberg/draft.h"
#include "iceberg/location.h"
#include "iceberg/revert.h"
#include "pack/schema.h"
#include "table/commit_loop.h"

#include <stdio.h>

typedef struct {
    floe_store *store;
    const char *message; /* NULL for a commit that makes no version */
} record;

/* A version with the files of its parent. */
static floe_status write_version(const record *r, floe_state *base, floe_outbox *outbox, floe_proposal *out,
                                 floe_error *err) {
    floe_files *files;
    const char *root;
    FLOE_TRY(floe_snapshot_summary(base->snapshot, FLOE_SUMMARY_INDEX, &root, err));
    FLOE_TRY(floe_files_load(floe_store_backend(r->store), base->metadata, base->snapshot, &files, err));
    floe_property summary[] = {{FLOE_SUMMARY_MESSAGE, r->message},
                               {FLOE_SUMMARY_ADDED, "0"},
                               {FLOE_SUMMARY_REMOVED, "0"},
                               {FLOE_SUMMARY_INDEX, root}};
    floe_reversal same = {floe_store_branch(r->store), files, summary, FLOE_COUNT(summary) - !root};
    floe_status s = floe_reversal_write(outbox, floe_store_world(r->store), &floe_table_schema,
                                        base->metadata, &same, &out->next, err);
    floe_files_free(files);
    return s;
}

static floe_status prepare(void *context, floe_state *base, floe_outbox *outbox, floe_proposal *out,
                           floe_error *err) {
    const record *r = context;
    if (r->message && base->snapshot && !base->refused_schema)
        return write_version(r, base, outbox, out, err);
    return floe_draft_init(&out->draft, base->metadata, floe_store_world(r->store), err);
}

static floe_status commit(floe_store *store, const char *message, floe_error *err) {
    floe_commit_loop loop = {.store = store,
                             .prepare = prepare,
                             .context = &(record){store, message},
                             .despite = FLOE_DESPITE_SCHEMA};
    floe_status s = floe_commit_loop_run(&loop, err);
    floe_state_release(loop.committed);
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

static floe_status finish(const floe_finishing *f, floe_store *store, const floe_repair_result *result,
                          floe_error *err) {
    char account[128];
    snprintf(account, sizeof account,
             "repair: files lost: %" PRIu64 ", labels lost: %" PRIu64 ", unsure: %" PRIu64,
             result->files_lost, result->labels_lost, result->files_unsure);
    bool changed_files = result->files_lost || result->labels_lost || result->files_unsure;
    const char *message = f->message && *f->message ? f->message : changed_files ? account : NULL;
    floe_error failure;
    floe_status s = f->needs_index ? floe_store_reindex(store, NULL, NULL, &failure) : FLOE_OK;
    if (s == FLOE_UNSUPPORTED) floe_store_warn(store, "no index was rebuilt: %s", failure.message);
    if (s && s != FLOE_UNSUPPORTED) return floe_error_copy(err, &failure);
    return message || f->needs_spare ? commit(store, message, err) : FLOE_OK;
}

floe_status floe_repair_finish(const floe_finishing *finishing, floe_repair_result *result, floe_error *err) {
    floe_store *store = NULL;
    floe_status s = open_in_place(finishing->options, &store, err);
    if (!s) s = finish(finishing, store, result, err);
    if (!s) result->version = floe_store_version(store);
    floe_store_close(store);
    return s ? floe_wrap(err, s, "the repair is not finished, so run it again") : FLOE_OK;
}
