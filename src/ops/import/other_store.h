/* Another store as a source: the files of its newest version, with their labels. */
#ifndef FLOE_OPS_IMPORT_OTHER_STORE_H
#define FLOE_OPS_IMPORT_OTHER_STORE_H

#include "ops/import/import.h"

/* `root` is a folder or an S3 prefix, and ends in a slash. `*out` is NULL if no store lies there. */
floe_status floe_other_store_open(floe_import *import, const char *root, floe_import_source **out,
                                  floe_error *err);

/* Every store has objects in this folder. Only its packs sort after them. */
#define FLOE_METADATA_FOLDER "metadata/"
/* Whether a store may have an object of this name. */
bool floe_is_store_object(const char *name);

#endif
