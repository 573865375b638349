/* The search of a whole store for what is left of selected files. */
#ifndef FLOE_OPS_PURGE_ABSENCE_H
#define FLOE_OPS_PURGE_ABSENCE_H

#include "ops/purge/selection.h"
#include "table/inventory.h"

/* Set the first group of fields, and leave the others zero. */
typedef struct {
    floe_store *store;
    const floe_selection *selection;
    const floe_map *cleared; /* hashes of the names of objects that need no search. May be NULL */
    floe_trace_visitor found;
    void *context;
    /* If not NULL, a pack that this lacks may be that of a writer who began after the purge, and whose
     * listing is yet to come. Its items are judged by their checksums. */
    const floe_inventory *older;

    floe_progress done;
    floe_map searched, tainted; /* by the hash of the object's name and version */
    floe_map references;        /* of all listings that were searched, as in floe_object_search */
    uint64_t traces, nameless_bytes;
    floe_error first;
} floe_absence;

void floe_absence_release(floe_absence *absence);

/* Lists the objects and their old versions, searches those that it has not yet, and clears the store's caches
 * of objects that are gone. A trace is no failure. */
floe_status floe_absence_search(floe_absence *absence, floe_error *err);
/* FLOE_EXISTS if there was a trace. */
floe_status floe_absence_result(const floe_absence *absence, floe_error *err);

#endif
