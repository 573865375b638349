/* What an import does to go on from an earlier run of itself. */
#ifndef FLOE_OPS_IMPORT_RERUN_H
#define FLOE_OPS_IMPORT_RERUN_H

#include "ops/import/import.h"

/* A rerun has the same prefix and sources, however these are spelled or ordered. */
floe_status floe_rerun_begin(floe_import *import, const char *const *sources, size_t count, floe_error *err);
/* Copies the wanted files out of packs that also hold others. The content of a file that has been changed,
 * removed or excluded since must not get into the store. */
floe_status floe_rerun_finish(floe_import *import, floe_error *err);

#endif
