/* Exact reads and temporary files. */
#ifndef FLOE_UTIL_FILE_H
#define FLOE_UTIL_FILE_H

#include "os/file.h"
#include "os/folder.h"

/* Reads exactly `length` bytes. A file that ends sooner is FLOE_CORRUPT. */
floe_status floe_read_exactly(int fd, const char *name, uint64_t offset, size_t length, void *data,
                              floe_error *err);

/* A hash of what changes with every write, and that no program can set: the inode and the ctime. */
uint64_t floe_file_stamp(const struct stat *st);

/* A nameless file in $TMPDIR or /tmp, gone when it is closed. */
floe_status floe_scratch_open(int *fd, floe_error *err);
floe_status floe_scratch_write(int fd, floe_view bytes, floe_error *err);

#endif
