/* The names and contents of the benchmarks' files. */
#ifndef BENCH_FILES_H
#define BENCH_FILES_H

#include "util/bytes.h"
#include "util/hash.h"

#include <stdio.h>
#include <string.h>

enum { NAME_SIZE = 32 };

static inline uint64_t scramble(uint64_t number) { return floe_hash(floe_view_at(&number, sizeof number)); }

/* The same as name_of in suite/dataset.py. */
static inline void name_of(uint64_t number, char name[NAME_SIZE]) {
    memset(name, 0, NAME_SIZE);
    snprintf(name, NAME_SIZE, "class%05u/image%08u.jpg", (unsigned)(number / 1000 % 100000),
             (unsigned)(number % 100000000));
}

/* Incompressible, after the file's name. `size` is a multiple of 8. */
static inline void fill_file(uint64_t number, uint8_t *content, size_t size) {
    name_of(number, (char *)content);
    for (size_t at = NAME_SIZE; at < size; at += 8)
        floe_store_le(content + at, scramble(number * size + at), 8);
}

#endif
