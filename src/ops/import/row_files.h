/* Gives the rows of a Parquet file that has a column of bytes as the members of an archive. */
#ifndef FLOE_OPS_IMPORT_ROW_FILES_H
#define FLOE_OPS_IMPORT_ROW_FILES_H

#include "ops/import/archive_file.h"
#include "ops/labels/table_keys.h"

typedef struct floe_row_files floe_row_files;

/* Reads the footer, and tells whether a column holds files. */
floe_status floe_row_files_probe(floe_archive_file *archive, bool *out, floe_error *err);

/* Borrows `archive`. `folder` is where rows without a name go, and may be empty. Close `*out` after a failure
 * too. */
floe_status floe_row_files_open(floe_archive_file *archive, floe_view folder, floe_row_files **out,
                                floe_error *err);
/* Has `next`, `read` and `close`, for what that gives. */
extern const floe_unpacker floe_row_files_unpacker;

const floe_table_keys *floe_row_files_keys(const floe_row_files *files);
/* Those of the latest member: its labels, and the number of its row from 1. */
floe_view floe_row_files_labels(const floe_row_files *files);
uint64_t floe_row_files_row(const floe_row_files *files);

#endif
