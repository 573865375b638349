/* Lists a store's typed columns, and changes one in a commit of its own. txn/columns.c explains how. */
#include "table/columns.h"
#include "txn/commit.h"

#include <floeberg/columns.h>

floe_status floe_store_columns(floe_store *store, floe_column_visitor visit, void *context, floe_error *err) {
    floe_state *state = floe_store_state(store);
    floe_typed_columns *typed;
    floe_status s = floe_state_typed(store, state, &typed, err);
    for (size_t i = 0; !s && i < floe_typed_count(typed); i++)
        s = visit(context, typed->fields[i].name, floe_typed_name(&typed->fields[i]), err);
    floe_typed_release(typed);
    floe_state_release(state);
    return s;
}

floe_status floe_store_set_column(floe_store *store, const char *key, const char *type,
                                  const floe_txn_options *options, floe_commit_result *out, floe_error *err) {
    enum { MOST_TRIES = 50 };
    for (unsigned tries = 1;; tries++) {
        floe_txn *txn = NULL;
        floe_status s = floe_store_refresh(store, err);
        if (!s) s = floe_txn_begin(store, options, &txn, err);
        if (!s) s = floe_txn_set_column(txn, key, type, err);
        if (!s) s = floe_txn_commit_plan(txn, &(floe_commit_plan){0}, out, err);
        floe_txn_free(txn);
        /* gc or purge has taken the listings that it was reading, or those that it wrote. */
        if ((s != FLOE_EXPIRED && s != FLOE_CONFLICT) || tries == MOST_TRIES) return s;
    }
}
