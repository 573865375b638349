/* Old metadata files shrink to stubs. They are never removed, or a stalled writer could take a number again.
 */
#ifndef FLOE_ICEBERG_STUBS_H
#define FLOE_ICEBERG_STUBS_H

#include "iceberg/metadata.h"

#include <floeberg/backend.h>

/* No table's metadata is this short. */
enum { FLOE_STUB_MAX = 256 };

/* Loads version `number`, which exists. `*out` is NULL if it is a stub, or empty. */
floe_status floe_version_load(floe_backend *backend, uint64_t number, floe_metadata **out, floe_error *err);

/* Reads the commit id from the start of a file: empty if another engine wrote it. FLOE_CORRUPT if the file is
 * too short to tell. */
floe_status floe_version_commit_id(floe_backend *backend, uint64_t number, char out[FLOE_COMMIT_ID_SIZE],
                                   floe_error *err);
/* Replaces version `number`, which has a successor, with a stub that has this commit id. */
floe_status floe_version_write_stub(floe_backend *backend, uint64_t number, const char *commit_id,
                                    floe_error *err);
/* Both in turn. A file that is too short stays as it is. */
floe_status floe_version_stub(floe_backend *backend, uint64_t number, floe_error *err);

#endif
