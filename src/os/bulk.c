/* Huge pages for large buffers. */
#include "os/bulk.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Shorter than a huge page, since neighbouring buffers can share one. */
enum { LEAST_BYTES = 1 << 20 };

void floe_bulk_advise(void *memory, size_t size) {
    if (!memory || size < LEAST_BYTES) return;
    size_t before = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - before, before + size, MADV_HUGEPAGE);
}

void *floe_bulk_malloc(size_t size) {
    void *memory = malloc(size);
    floe_bulk_advise(memory, size);
    return memory;
}
