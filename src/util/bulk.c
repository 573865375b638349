/* Huge pages for large buffers. */
#include "util/bulk.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Shorter than a huge page, since neighbouring buffers can share one. */
enum { LEAST_BYTES = 1 << 20 };

void *floe_bulk_malloc(size_t size) {
    char *memory = malloc(size);
    if (!memory || size < LEAST_BYTES) return memory;
    size_t before = (uintptr_t)memory % (size_t)getpagesize();
    madvise(memory - before, before + size, MADV_HUGEPAGE);
    return memory;
}
