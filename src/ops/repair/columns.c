/* A column that is made again gets a new field id, since the listings cannot prove which ids were given out.
 */
#include "ops/repair/columns.h"

#include "ops/repair/listings.h"
#include "table/commit_loop.h"

#include <floeberg/columns.h>

static int64_t last_id_of(const floe_typed_columns *typed, int64_t last) {
    for (size_t i = 0; i < floe_typed_count(typed); i++)
        if (last < typed->fields[i].id + typed->fields[i].list)
            last = typed->fields[i].id + typed->fields[i].list;
    return last;
}

static bool is_later(const floe_listing_origin *a, const floe_listing_origin *b) {
    return a->after != b->after ? a->after > b->after : a->written_us > b->written_us;
}

static floe_status reserve_ids(void *last_id, floe_draft *draft, floe_error *err) {
    int64_t last = *(int64_t *)last_id;
    if (last <= draft->base->last_column_id) return FLOE_OK;
    return json_object_set_new(draft->root, "last-column-id", json_integer(last)) ? floe_no_memory(err)
                                                                                  : FLOE_OK;
}

static floe_status set_columns(floe_txn *txn, const floe_typed_columns *typed, int64_t above_id,
                               floe_error *err) {
    for (size_t i = 0; i < floe_typed_count(typed); i++)
        if (typed->fields[i].id > above_id)
            FLOE_TRY(
                floe_txn_set_column(txn, typed->fields[i].name, floe_typed_name(&typed->fields[i]), err));
    return FLOE_OK;
}

static floe_status commit_columns(floe_store *store, const floe_metadata *known,
                                  const floe_typed_columns *found, floe_error *err) {
    floe_txn *txn;
    floe_error failure;
    floe_txn_options options = {sizeof options, .message = "repair: typed columns"};
    floe_status s = floe_txn_begin(store, &options, &txn, &failure);
    if (!s) s = set_columns(txn, known->typed, 0, &failure);
    if (!s) s = set_columns(txn, found, known->last_column_id, &failure);
    if (!s) s = floe_txn_commit(txn, NULL, &failure);
    floe_txn_free(txn);
    if (s != FLOE_INVALID && s != FLOE_UNSUPPORTED) return s ? floe_error_copy(err, &failure) : FLOE_OK;
    floe_store_warn(store, "engines may miss some labels until floeberg column is run for their keys: %s",
                    failure.message);
    return FLOE_OK;
}

floe_found_columns floe_columns_find(const floe_evidence *evidence) {
    const floe_known_listing *newest = NULL;
    int64_t last_id = 0;
    FLOE_EACH_VALUE (const floe_known_listing, listing, &evidence->listings) {
        if (!listing->held || !listing->origin.branch) continue;
        last_id = last_id_of(listing->typed, last_id);
        if (!newest || is_later(&listing->origin, &newest->origin)) newest = listing;
    }
    return (floe_found_columns){newest ? floe_typed_retain(newest->typed) : NULL, last_id};
}

floe_status floe_columns_recover(floe_found_columns found, floe_store *store, floe_error *err) {
    floe_state *known = floe_store_state(store);
    floe_commit_loop loop = {
        .store = store, .edit = reserve_ids, .context = &found.last_id, .despite = FLOE_DESPITE_SCHEMA};
    bool lost = found.last_id > known->metadata->last_column_id;
    floe_status s = lost ? floe_commit_loop_run(&loop, err) : FLOE_OK;
    floe_state_release(loop.committed);
    if (!s && (lost || known->metadata->typed)) s = commit_columns(store, known->metadata, found.typed, err);
    floe_state_release(known);
    return s;
}
