/* The library's own temporary files, mapped into memory.
 *
 * They have no name, so nobody can cut them. Map no other file: touching a page that a file has lost raises
 * SIGBUS, and the library handles no signal. */
#ifndef FLOE_OS_MAPPING_H
#define FLOE_OS_MAPPING_H

#include <floeberg/base.h>

typedef struct {
    floe_view bytes;
} floe_mapping;

/* Maps all of a file from floe_scratch_open, and closes `fd`. NULL if that is not possible. */
floe_mapping *floe_mapping_open(int fd);
void floe_mapping_close(floe_mapping *mapping);
/* The pages that have been read no longer count as the process's memory. They can be read again. */
void floe_mapping_drop_pages(const floe_mapping *mapping);

/* These two give NULL and set errno on failure. The start of a file that the caller keeps open: */
void *floe_pages_of_file(int fd, size_t size);
/* Zeros that take memory only in the pages that are written. */
void *floe_pages_sparse(size_t size);
void floe_pages_free(void *memory, size_t size);

#endif
