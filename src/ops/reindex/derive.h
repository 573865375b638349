/* The index of a version from its parent's, at the cost of the packs that changed. */
#ifndef FLOE_OPS_REINDEX_DERIVE_H
#define FLOE_OPS_REINDEX_DERIVE_H

#include "table/store.h"

/* `index` is that of `before`. Writes the one of `after` to `outbox`, and gives its root. */
floe_status floe_index_derive(floe_store *store, floe_index *index, const floe_files *before,
                              const floe_files *after, floe_outbox *outbox, char root[FLOE_INDEX_NAME_SIZE],
                              floe_error *err);

#endif
