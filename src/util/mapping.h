/* Files mapped into memory, which survive being cut. */
#ifndef FLOE_UTIL_MAPPING_H
#define FLOE_UTIL_MAPPING_H

#include <floeberg/base.h>

#include <stdatomic.h>

/* Touching a page that the file no longer has, or that the disk cannot read, raises SIGBUS. A handler then
 * turns the whole mapping into zeros and marks it. So read first, and ask floe_mapping_intact afterwards.
 * Faults elsewhere go to the handler that was there before. */
typedef struct floe_mapping {
    floe_view bytes;
    atomic_bool broken;
    /* For the handler, which may run at any time. */
    _Atomic(const uint8_t *) start;
    atomic_size_t length;
    struct floe_mapping *next, *next_free;
} floe_mapping;

/* Maps the whole file, and closes `fd`. NULL if that is not possible: read the file instead. */
floe_mapping *floe_mapping_open(int fd);
void floe_mapping_close(floe_mapping *mapping);
/* Lets go of the file as that handler does, while other threads may be reading. */
bool floe_mapping_blank(floe_mapping *mapping);
/* Opening puts the handler in place. So does this, once in each child of a fork, where a framework may have
 * replaced it. It costs next to nothing otherwise. */
void floe_mappings_rewatch(void);

static inline bool floe_mapping_intact(const floe_mapping *mapping) {
    atomic_signal_fence(memory_order_seq_cst);
    return !atomic_load_explicit(&mapping->broken, memory_order_acquire);
}

/* FLOE_IO if what was read so far from a mapped temporary file may be zeros. NULL is fine. */
floe_status floe_scratch_check(const floe_mapping *mapping, floe_error *err);

#endif
