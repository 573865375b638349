/* Maps temporary files. */
#include "os/mapping.h"

#include "util/file.h"

#include <stdlib.h>
#include <sys/mman.h>

floe_mapping *floe_mapping_open(int fd) {
    struct stat st;
    floe_mapping *mapping = malloc(sizeof *mapping);
    bool fits = mapping && !fstat(fd, &st) && st.st_size > 0 &&
                (uint64_t)st.st_size < SIZE_MAX / 64; /* spares a 32-bit address space */
    void *data = fits ? mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    floe_close(fd);
    if (data == MAP_FAILED) {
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
