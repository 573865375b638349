/* Sources in a bucket: one object, or all below a prefix. */
#ifndef FLOE_OPS_IMPORT_BUCKET_H
#define FLOE_OPS_IMPORT_BUCKET_H

#include "ops/import/import.h"

floe_status floe_bucket_source_open(floe_import *import, const char *url, floe_import_source **out,
                                    floe_error *err);
/* Comes after all sources are closed, and adds their traffic to the store's. */
void floe_buckets_close(floe_import *import);

/* Explains the failure of a read of `file`. */
floe_status floe_bucket_failure(floe_status s, const floe_found *file, floe_error *err);

#endif
