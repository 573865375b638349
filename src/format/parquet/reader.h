/* Reads the Parquet that other programs write, row by row. It holds the footer, and for each column that is
 * read one page and its dictionary. docs/labels.md lists what it reads, and docs/limits.md its limits. */
#ifndef FLOE_FORMAT_PARQUET_READER_H
#define FLOE_FORMAT_PARQUET_READER_H

#include "util/dataframe.h"

enum { FLOE_PARQUET_SIGN_BYTES = 8 };

/* Whether a file's first bytes are those of Parquet, and not of a text that starts with the same letters. */
bool floe_parquet_is_start(floe_view start);
/* Whether a name ends in .parquet, in any case. */
bool floe_parquet_is_name(const char *name);

/* Borrows `source`, and reads its footer. Damage is FLOE_CORRUPT, and encryption FLOE_UNSUPPORTED. `*out` is
 * NULL on failure. */
floe_status floe_parquet_open(floe_source *source, floe_dataframe **out, floe_error *err);

#endif
