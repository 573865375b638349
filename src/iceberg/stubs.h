/* Old metadata files shrink to stubs. They are never removed, or a stalled writer could take a number again.
 */
#ifndef FLOE_ICEBERG_STUBS_H
#define FLOE_ICEBERG_STUBS_H

#include "iceberg/metadata.h"

#include <floeberg/backend.h>

/* No table's metadata is this short. */
enum { FLOE_STUB_MAX = 256 };

/* Loads version `number`, which exists. `*out` is NULL if it is a stub. */
floe_status floe_version_load(floe_backend *backend, uint64_t number, floe_metadata **out, floe_error *err);
/* Replaces version `number`, which has a successor, with a stub that keeps its commit id. */
floe_status floe_version_stub(floe_backend *backend, uint64_t number, floe_error *err);

#endif
