/* Makes a moved or copied store a table of its own, at the place where it now lies. */
#include "iceberg/location.h"
#include "iceberg/rewrite.h"
#include "table/commit_loop.h"
#include "util/options.h"

#include <floeberg/maintenance.h>
#include <stdlib.h>

static floe_status rewrite_snapshots(floe_store *store, floe_rewriter *rewriter, floe_draft *draft,
                                     floe_write_queue *write_queue, floe_error *err) {
    floe_progress done = {.total_files = draft->base->snapshot_count};
    bool unused;
    while (done.files < done.total_files) {
        FLOE_TRY(floe_rewrite_snapshot(rewriter, draft, &draft->base->snapshots[done.files++], &unused, err));
        done.bytes = floe_write_queue_bytes(write_queue);
        FLOE_TRY(floe_store_report(store, &done, err));
    }
    const floe_snapshot *content = draft->base->content;
    return content ? floe_rewrite_snapshot(rewriter, draft, content, &unused, err) : FLOE_OK;
}

typedef struct {
    floe_store *store;
    char *location; /* the new one */
    floe_relocate_result result;
} relocation;

/* It reads past the hot tier, which the original may have filled with objects that the copy lacks. */
static floe_status prepare(void *context, floe_state *base, floe_write_queue *write_queue, floe_proposal *out,
                           floe_error *err) {
    relocation *r = context;
    floe_rewrite_rules rules = {floe_store_cold(r->store), write_queue, floe_store_env(r->store),
                                base->metadata, .location = r->location};
    floe_rewriter *rewriter = NULL;
    if (floe_location_same(base->metadata->location, rules.location)) return FLOE_OK;
    r->result = (floe_relocate_result){.moved = true, .versions_rewritten = base->metadata->snapshot_count};
    floe_status s = floe_draft_init(&out->draft, base->metadata, rules.env, err);
    if (!s) s = floe_draft_move(&out->draft, rules.location, err);
    if (!s) s = floe_rewriter_new(&rules, &rewriter, err);
    if (!s) s = rewrite_snapshots(r->store, rewriter, &out->draft, write_queue, err);
    floe_rewriter_free(rewriter);
    return s;
}

floe_status floe_store_relocate(floe_store *store, const floe_relocate_options *options,
                                floe_relocate_result *out, floe_error *err) {
    floe_relocate_options o;
    FLOE_TRY(floe_options_take(&o, options, FLOE_MAINTENANCE_DRY_RUN, err));
    relocation r = {.store = store, .location = floe_location_qualify(floe_store_location(store))};
    if (!r.location) return floe_no_memory(err);
    floe_commit_loop loop = {.store = store,
                             .prepare = prepare,
                             .context = &r,
                             .dry_run = o.flags & FLOE_MAINTENANCE_DRY_RUN,
                             .stay = true,
                             .despite = FLOE_DESPITE_MOVE | FLOE_DESPITE_SCHEMA};
    floe_status s = floe_commit_loop_run(&loop, err);
    free(r.location);
    if (s) return s;
    /* No purge of the new table would reach the hot files of the old UUID. */
    floe_state *old = floe_store_state(store);
    if (loop.committed) floe_storage_forget_table(floe_store_storage(store), old->metadata);
    floe_state_release(old);
    floe_state_release(loop.committed);
    r.result.bytes_written = loop.bytes_written;
    floe_sized_return(out, &r.result);
    return FLOE_OK;
}
