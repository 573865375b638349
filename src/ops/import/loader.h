/* Reads files on the pool, and appends them to the transaction in the order given, in bounded memory. */
#ifndef FLOE_OPS_IMPORT_LOADER_H
#define FLOE_OPS_IMPORT_LOADER_H

#include "ops/import/import.h"

typedef struct floe_loader floe_loader;

floe_status floe_loader_new(floe_import *import, floe_loader **out, floe_error *err);
void floe_loader_free(floe_loader *loader);

/* Takes up to FLOE_BATCH_FILES files, of which any may be NULL, out of the array, and loads those whose bytes
 * cannot be reused. Pause first, which its lookups need. The transaction may be left in the middle of a file.
 */
floe_status floe_loader_add_batch(floe_loader *loader, floe_found **files, size_t count, floe_error *err);
/* Goes on until the transaction is between two files, where it takes other calls. */
floe_status floe_loader_pause(floe_loader *loader, floe_error *err);
/* Goes on until every file is appended. */
floe_status floe_loader_finish(floe_loader *loader, floe_error *err);

#endif
