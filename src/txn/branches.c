/* Converts versions other than the one that a transaction changes: the heads of other branches when the
 * columns change, and an old version that is to become a head. Each gets a transaction of its own, which
 * holds only conversions and never commits. It adds its version to the draft of the commit that it serves. */
#include "iceberg/new_file.h"
#include "table/properties.h"
#include "txn/fence.h"
#include "txn/txn.h"
#include "util/json.h"

#include <stdlib.h>

static floe_status begin(floe_store *store, floe_state *version, const char *branch, uint64_t flags,
                         floe_txn **out, floe_error *err) {
    FLOE_TRY(floe_txn_begin_on(store, version, &(floe_txn_options){sizeof(floe_txn_options), .flags = flags},
                               out, err));
    (*out)->phase = FLOE_TXN_COMMITTING;
    return ((*out)->packer.branch = (*out)->columns.branch = strdup(branch)) ? FLOE_OK : floe_no_memory(err);
}

/* `*converted` is false if no row needs it. */
static floe_status propose(floe_txn *txn, floe_state *version, const floe_change *change,
                           floe_write_queue *write_queue, floe_proposal *out, bool *converted,
                           floe_error *err) {
    floe_commit_result counts;
    *converted = false;
    if (txn->phase == FLOE_TXN_FAILED)
        return floe_fail(err, FLOE_CONFLICT,
                         "gc or purge ran meanwhile, so nothing was committed: try again");
    FLOE_TRY(floe_txn_convert(txn, version, err));
    if (!(*converted = txn->columns.converted.by_listing.count)) {
        floe_packer_clear_live(&txn->packer);
        return FLOE_OK;
    }
    floe_status s =
        floe_txn_apply(txn, &(floe_commit_plan){.converts = change}, version, write_queue, out, &counts, err);
    floe_index_free(out->index); /* which is not that of the store's branch */
    out->index = NULL;
    return s;
}

static floe_status check_listings(floe_txn *txn, const floe_state *base, floe_error *err) {
    FLOE_TRY(floe_write_queue_wait(txn->packer.write_queue, err));
    return floe_fence_check_packs(&txn->packer, base, err);
}

/* ---- The other branches of a transaction's store ---- */

floe_status floe_branches_follow(floe_draft *draft, const floe_snapshot *head, const char *leader,
                                 const char *except, floe_error *err) {
    int64_t id =
        floe_json_integer(json_object_get(json_object_get(draft->root, "refs"), leader), "snapshot-id", 0);
    for (floe_ref ref = {0}; floe_metadata_next_ref(draft->base, &ref);)
        if (ref.is_branch && ref.snapshot == head && strcmp(ref.name, except))
            FLOE_TRY(floe_draft_set_ref(draft, ref.name, id, true, err));
    return FLOE_OK;
}

/* Branches with one head share its conversion, so that one can still be fast-forwarded to another. */
static bool leads(const floe_metadata *table, const floe_ref *branch, const char *own) {
    for (floe_ref ref = {0}; floe_metadata_next_ref(table, &ref);)
        if (ref.is_branch && ref.snapshot == branch->snapshot && strcmp(ref.name, own))
            return !strcmp(ref.name, branch->name);
    return false;
}

static floe_status find_or_begin(floe_txn *txn, floe_state *head, const char *branch, floe_txn **out,
                                 floe_error *err) {
    floe_column_changes *c = &txn->columns;
    for (size_t i = 0; i < c->branch_count; i++)
        if (!strcmp((*out = c->branches[i])->packer.branch, branch)) return FLOE_OK;
    if (!floe_array_reserve(c->branches, c->branch_cap, c->branch_count + 1)) return floe_no_memory(err);
    floe_status s = begin(txn->store, head, branch, txn->options.flags, out, err);
    if (s)
        floe_txn_free(*out);
    else
        c->branches[c->branch_count++] = *out;
    return s;
}

static floe_status convert_branch(floe_txn *txn, floe_metadata *table, const floe_ref *branch,
                                  floe_write_queue *write_queue, floe_proposal *out, floe_error *err) {
    floe_property summary[] = {
        {FLOE_SUMMARY_ADDED, "0"}, {FLOE_SUMMARY_REMOVED, "0"}, {FLOE_SUMMARY_MESSAGE, txn->options.message}};
    floe_change change = {branch->name, "replace", .summary = summary,
                          FLOE_COUNT(summary) - !txn->options.message};
    floe_state *head;
    floe_txn *own;
    bool converted = false;
    FLOE_TRY(floe_state_of(table, branch->snapshot, &head, err));
    floe_status s = find_or_begin(txn, head, branch->name, &own, err);
    if (!s) floe_txn_use_columns(own, txn->packer.typed);
    if (!s && !own->columns.wanted) own->columns.wanted = floe_typed_retain(txn->columns.wanted);
    if (!s) s = propose(own, head, &change, write_queue, out, &converted, err);
    if (!s && converted)
        s = floe_branches_follow(&out->draft, branch->snapshot, branch->name, txn->packer.branch, err);
    floe_state_release(head);
    return s;
}

floe_status floe_txn_convert_branches(floe_txn *txn, floe_state *base, bool follow,
                                      floe_write_queue *write_queue, floe_proposal *out, floe_error *err) {
    for (floe_ref ref = {0}; floe_metadata_next_ref(base->metadata, &ref);)
        if (ref.is_branch && !(follow && ref.snapshot == base->snapshot) &&
            leads(base->metadata, &ref, txn->packer.branch))
            FLOE_TRY(convert_branch(txn, base->metadata, &ref, write_queue, out, err));
    return FLOE_OK;
}

floe_status floe_txn_check_branches(floe_txn *txn, const floe_state *base, floe_error *err) {
    for (size_t i = 0; i < txn->columns.branch_count; i++)
        FLOE_TRY(check_listings(txn->columns.branches[i], base, err));
    return FLOE_OK;
}

/* ---- An old version ---- */

/* Spares nearly every call a look at the listings. `repair` may have guessed a version's schema. */
static floe_status is_surely_encoded(const floe_state *version, bool *out, floe_error *err) {
    const floe_metadata *table = version->metadata;
    floe_typed_columns *typed;
    if ((*out = !version->snapshot || table->last_column_id <= FLOE_LAST_FIELD_ID)) return FLOE_OK;
    FLOE_TRY(floe_snapshot_typed(table, version->snapshot, &typed, err));
    *out = floe_typed_equal(typed, table->typed) && !floe_metadata_property(table, FLOE_REPAIRED);
    floe_typed_release(typed);
    return FLOE_OK;
}

floe_status floe_txn_propose_converted(floe_store *store, floe_state *version, const floe_change *change,
                                       bool dry_run, floe_write_queue *write_queue, floe_proposal *out,
                                       floe_txn **txn, floe_error *err) {
    bool encoded, converted = false;
    *txn = NULL;
    FLOE_TRY(is_surely_encoded(version, &encoded, err));
    if (encoded) return FLOE_OK;
    floe_status s = begin(store, version, change->branch, dry_run ? FLOE_TXN_DRY_RUN : 0, txn, err);
    if (!s) s = propose(*txn, version, change, write_queue, out, &converted, err);
    if (!s && converted && !dry_run) s = check_listings(*txn, version, err);
    if (!s && converted) return FLOE_OK;
    floe_txn_free(*txn);
    *txn = NULL;
    return s;
}

void floe_txn_end_conversion(floe_txn *txn, bool may_have_committed) {
    if (txn) txn->packer.keep_uploads = may_have_committed;
    floe_txn_free(txn);
}
