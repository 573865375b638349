/* Reading what packs hold, for the rest of the store. */
#ifndef FLOE_STORE_CONTENT_H
#define FLOE_STORE_CONTENT_H

#include "io/planner.h"
#include "store/store.h"

/* Reads whole files through the planner and checks them. Each goes to `data[i]` if `data` is not NULL, and
 * to `visit` if that is not NULL. */
floe_status floe_content_read(floe_store *store, const floe_entry *entries, size_t count, void *const *data,
                              floe_range_visitor visit, void *context, floe_error *err);

/* Adds the file's path to a failure to read it. A missing pack is damage, not a missing file. */
floe_status floe_content_failure(floe_status s, const char *path, floe_error *err);

void floe_content_unmap(floe_store *store);

#endif
