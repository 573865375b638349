/* A local file with a checksum for each page. Pages that are used often stay in memory, already checked.
 *
 * It does the work of a mapping, but a file that is cut or changed gives an error and never a signal. Threads
 * may share one. */
#ifndef FLOE_IO_PAGED_FILE_H
#define FLOE_IO_PAGED_FILE_H

#include <floeberg/base.h>

enum { FLOE_PAGE_BYTES = 4 << 10, FLOE_READS_TO_KEEP = 8 };

/* Checks `bytes`, which lie at `offset`. They start with a page, and end with one or with the file. */
floe_status floe_pages_check(const char *name, const uint8_t *checksums, uint64_t offset, floe_view bytes,
                             floe_error *err);

typedef struct floe_paged_file floe_paged_file;

/* Serves the first `length` bytes of `fd`. `checksums` has the XXH3-64 of each page, little-endian. Borrows
 * `fd`, `name` and `checksums`. NULL without memory. */
floe_paged_file *floe_paged_file_new(int fd, const char *name, uint64_t length, const uint8_t *checksums);
void floe_paged_file_free(floe_paged_file *file);

/* Ranges lie within the length. A loan lasts until the file is freed. It is NULL if the bytes are not worth
 * keeping, do not fit in memory or cannot be read: floe_paged_file_read then gives them, or the reason. */
const uint8_t *floe_paged_file_lend(floe_paged_file *file, uint64_t offset, size_t length);
floe_status floe_paged_file_read(floe_paged_file *file, uint64_t offset, size_t length, uint8_t *data,
                                 floe_error *err);

#endif
