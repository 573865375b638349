/* Reads several archives at once, and appends their members to the transaction. Each call starts and ends
 * between two files. */
#ifndef FLOE_OPS_IMPORT_UNPACKING_H
#define FLOE_OPS_IMPORT_UNPACKING_H

#include "ops/import/import.h"

typedef struct floe_unpacking floe_unpacking;

/* Every member is noted among the import's seen paths. */
floe_status floe_unpacking_new(floe_import *import, floe_unpacking **out, floe_error *err);
void floe_unpacking_free(floe_unpacking *unpacking);

/* Takes over `archive`, even on failure. */
floe_status floe_unpacking_add(floe_unpacking *unpacking, floe_found *archive, floe_error *err);
floe_status floe_unpacking_finish(floe_unpacking *unpacking, floe_error *err);

#endif
