/* The storage that hot files lie on. Nothing here has an error to report: what fails is simply not there. */
#ifndef FLOE_IO_CACHE_STORAGE_H
#define FLOE_IO_CACHE_STORAGE_H

#include "io/backend.h"

#include <floeberg/hot_tier.h>

#include <stdatomic.h>

#define FLOE_HOT_DEFAULT_CAPACITY ((uint64_t)10 << 30)

enum { FLOE_HOT_LOCKS = 64, FLOE_HOT_RECORD_NUMBERS = 1 << 14 };

typedef struct {
    floe_backend *backend; /* NULL if there is no place for hot files */
    floe_backend *owned;
    uint64_t capacity;
    atomic_uint locks[FLOE_HOT_LOCKS];
} floe_hot_storage;

/* Does no more I/O than resolving the directory's name. Fails only for lack of memory. */
floe_status floe_hot_storage_init(floe_hot_storage *storage, const floe_hot_tier_options *options,
                                  floe_error *err);
void floe_hot_storage_release(floe_hot_storage *storage);

/* What a file counts against the capacity: disks hand out whole blocks. */
static inline uint64_t floe_hot_file_cost(uint64_t length) { return (length + 4095) / 4096 * 4096; }
/* Whether a file is small enough to keep. One that would push most others out is not. */
static inline bool floe_hot_file_fits(const floe_hot_storage *storage, uint64_t length) {
    return floe_hot_file_cost(length) <= storage->capacity / 2;
}

/* A record is a small file of numbers with a checksum, replaced as a whole. Reading one marks it as used.
 * The numbers come from malloc, and are NULL if the record is missing or damaged. */
uint64_t *floe_hot_record_read(floe_hot_storage *storage, const char *name, size_t *count);
bool floe_hot_record_write(floe_hot_storage *storage, const char *name, const uint64_t *numbers,
                           size_t count);
/* The length of a record's file. */
static inline size_t floe_hot_record_length(size_t count) { return (count + 1) * sizeof(uint64_t); }

/* `name` may be NULL. */
void floe_hot_file_remove(floe_hot_storage *storage, const char *name);

/* A thread locks a record to read, change and write it, and holds one lock at a time. Other processes are not
 * locked out: a change that one of them loses may cost a request, but never a result. */
atomic_uint *floe_hot_record_lock(floe_hot_storage *storage, const char *name);
static inline void floe_hot_record_unlock(atomic_uint *lock) { atomic_store(lock, 0); }

#endif
