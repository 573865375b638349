/* The bytes of an archive: on a disk, on S3, or in a pipe. */
#ifndef FLOE_OPS_IMPORT_ARCHIVE_FILE_H
#define FLOE_OPS_IMPORT_ARCHIVE_FILE_H

#include "ops/import/import.h"

/* Serves one thread at a time, and stays in place. */
typedef struct {
    floe_archive_input input;
    const floe_found *file;
    int fd;
    uint64_t fd_start;
    floe_blob *blob;
    uint64_t bytes_read;
    bool starts_as_parquet; /* known once its first bytes have been read */
    floe_buf warnings;      /* each with its NUL */
} floe_archive_file;

/* Borrows `file`. Close it after a failure too. */
floe_status floe_archive_file_open(floe_archive_file *archive, const floe_found *file, floe_error *err);
void floe_archive_file_close(floe_archive_file *archive);
/* Reads the first bytes, unless it is a pipe. */
floe_status floe_archive_file_sniff(floe_archive_file *archive, floe_error *err);
/* FLOE_CONFLICT if it has changed since it was found. */
floe_status floe_archive_file_check(const floe_archive_file *archive, floe_error *err);

/* Settles `file->archive` and `file->is_parquet`, which may take a look at its first bytes. For Parquet,
 * parquet_kinds.h has the last word on the former. */
floe_status floe_found_classify(floe_found *file, floe_error *err);

/* The source "-", which is one archive. */
floe_status floe_standard_input_source_open(floe_import *import, floe_import_source **out, floe_error *err);
bool floe_is_standard_input(const floe_found *file);

#endif
