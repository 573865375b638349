/* Whether a table is still the one that was opened.
 *
 * Its UUID does not tell: a store that is restored from a backup keeps it, and uses numbers again. */
#ifndef FLOE_ICEBERG_LINEAGE_H
#define FLOE_ICEBERG_LINEAGE_H

#include "iceberg/metadata.h"

#include <floeberg/backend.h>

/* FLOE_CONFLICT unless `head`, which is another file than `held`, descends from it. With `in_place`, the file
 * that has the number of `held` was seen to be that commit. Without, this reads it. */
floe_status floe_lineage_check(floe_backend *backend, const floe_metadata *held, const floe_metadata *head,
                               bool in_place, floe_error *err);

#endif
