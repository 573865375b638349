/* Maps temporary files, and memory that is mostly left unused. */
#include "os/mapping.h"

#include "os/file.h"

#include <stdlib.h>
#include <sys/mman.h>

void *floe_pages_of_file(int fd, size_t size) {
    void *memory = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

floe_mapping *floe_mapping_open(int fd) {
    struct stat st;
    floe_mapping *mapping = malloc(sizeof *mapping);
    bool fits = mapping && !fstat(fd, &st) && st.st_size > 0 &&
                (uint64_t)st.st_size < SIZE_MAX / 64; /* spares a 32-bit address space */
    void *data = fits ? floe_pages_of_file(fd, (size_t)st.st_size) : NULL;
    floe_close(fd);
    if (!data) {
        free(mapping);
        return NULL;
    }
    mapping->bytes = (floe_view){data, (size_t)st.st_size};
    return mapping;
}

void floe_mapping_close(floe_mapping *mapping) {
    if (mapping) munmap((void *)mapping->bytes.data, mapping->bytes.len);
    free(mapping);
}

void floe_mapping_drop_pages(const floe_mapping *mapping) {
    madvise((void *)mapping->bytes.data, mapping->bytes.len, MADV_DONTNEED);
}

void *floe_pages_sparse(size_t size) {
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return NULL;
    madvise(memory, size, MADV_NOHUGEPAGE); /* or one page that is written could take 2 MiB */
    return memory;
}

void floe_pages_free(void *memory, size_t size) { munmap(memory, size); }
