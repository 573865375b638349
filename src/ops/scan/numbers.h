/* A list of numbers that is written once and then read at random: in memory while it is short, and else in a
 * mapped temporary file. */
#ifndef FLOE_OPS_SCAN_NUMBERS_H
#define FLOE_OPS_SCAN_NUMBERS_H

#include "os/mapping.h"
#include "util/buf.h"

/* Starts as {0}. */
typedef struct {
    uint64_t count;
    floe_buf held;
    bool spilled; /* `fd` is open */
    int fd;
    floe_mapping *mapping;
} floe_numbers;

void floe_numbers_release(floe_numbers *numbers);

/* Spills once it holds `memory` bytes. */
floe_status floe_numbers_add(floe_numbers *numbers, uint64_t value, size_t memory, floe_error *err);
floe_status floe_numbers_finish(floe_numbers *numbers, floe_error *err);

static inline uint64_t floe_numbers_at(const floe_numbers *numbers, uint64_t index) {
    return floe_load_le((numbers->mapping ? numbers->mapping->bytes.data : numbers->held.data) + 8 * index,
                        8);
}

#endif
