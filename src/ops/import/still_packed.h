/* Says so when an import that unpacks archives meets one that it does not unpack. */
#ifndef FLOE_OPS_IMPORT_STILL_PACKED_H
#define FLOE_OPS_IMPORT_STILL_PACKED_H

#include "ops/import/import.h"

/* FLOE_UNSUPPORTED, with what to do, if the file's name is that of a part of a split archive. */
floe_status floe_refuse_archive_part(const floe_found *file, floe_error *err);

/* Warns if a file that is being stored looks like an archive, by its name or by `start`, its first bytes. */
void floe_warn_if_packed(floe_import *import, const floe_found *file, floe_view start);
/* Counts those that were too many to name. */
void floe_warn_of_other_packed(const floe_import *import);

#endif
