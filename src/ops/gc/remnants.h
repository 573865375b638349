/* Removes what storage holds beside a store's objects: partial uploads, and old versions in a bucket. */
#ifndef FLOE_OPS_GC_REMNANTS_H
#define FLOE_OPS_GC_REMNANTS_H

#include "table/store.h"

enum {
    FLOE_UPLOADS_ALL = 1, /* also those whose names are not of floeberg's making */
    FLOE_UPLOADS_DRY_RUN = 2
};

/* Aborts the partial uploads from before `cutoff_s`, and adds them to `done`. */
floe_status floe_uploads_abort(floe_store *store, uint64_t cutoff_s, unsigned flags, floe_progress *done,
                               floe_error *err);

/* Removes the old versions of the table's objects, and adds them to `*removed`. Those of an object that
 * `*head` reaches stay, since one may be the last sound copy. It may move `*head` on, as floe_mark_head
 * does. */
floe_status floe_old_versions_remove(floe_store *store, floe_state **head, uint64_t *removed,
                                     floe_error *err);

#endif
