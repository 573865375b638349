/* Finds the Parquet files whose rows are files, which `unpack` treats as archives. Only a footer tells. */
#ifndef FLOE_OPS_IMPORT_PARQUET_KINDS_H
#define FLOE_OPS_IMPORT_PARQUET_KINDS_H

#include "ops/import/import.h"

/* Comes after floe_found_classify. Sets `archive` for those among the files that it took for Parquet, and
 * reads their footers side by side. */
floe_status floe_parquet_kinds_settle(floe_import *import, floe_found **files, size_t count, floe_error *err);

#endif
