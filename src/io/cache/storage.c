/* Opens the hot tier's storage, and reads and writes its records. */
#include "io/cache/storage.h"

#include "io/local/local.h"
#include "os/lock.h"
#include "util/hash.h"

#include <stdlib.h>
#include <unistd.h>

enum { NUMBER_BYTES = sizeof(uint64_t), LOCK_PAUSE_US = 50 };

floe_status floe_hot_storage_init(floe_hot_storage *storage, const floe_hot_tier_options *options,
                                  floe_error *err) {
    floe_hot_tier_options o;
    floe_sized_copy(&o, options);
    *storage = (floe_hot_storage){.backend = o.storage,
                                  .capacity = o.capacity ? o.capacity : FLOE_HOT_DEFAULT_CAPACITY};
    if (o.storage || !o.directory) return FLOE_OK;
    if (floe_local_open(o.directory, false, &storage->owned, NULL) == FLOE_NO_MEMORY)
        return floe_no_memory(err);
    storage->backend = storage->owned;
    return FLOE_OK;
}

void floe_hot_storage_release(floe_hot_storage *storage) { floe_backend_close(storage->owned); }

/* The name counts too, so that a record in the wrong place is damaged. */
static uint64_t checksum_of(const char *name, const uint8_t *bytes, size_t count) {
    return floe_hash((floe_view){bytes, count * NUMBER_BYTES}) ^ floe_hash(floe_view_of(name));
}

uint64_t *floe_hot_record_read(floe_hot_storage *storage, const char *name, size_t *count) {
    floe_read read = {.name = name,
                      .kind = FLOE_READ_WHOLE,
                      .flags = FLOE_READ_TOUCH,
                      .length = floe_hot_record_length(FLOE_HOT_RECORD_NUMBERS)};
    *count = 0;
    if (!name || floe_backend_read(storage->backend, &read, NULL)) return NULL;
    uint64_t *numbers = read.data;
    size_t n = read.length / NUMBER_BYTES - 1;
    if (!read.length || read.length % NUMBER_BYTES ||
        floe_load_le(&numbers[n], NUMBER_BYTES) != checksum_of(name, read.data, n)) {
        free(numbers);
        return NULL;
    }
    for (size_t i = 0; i < n; i++) numbers[i] = floe_load_le(&numbers[i], NUMBER_BYTES);
    *count = n;
    return numbers;
}

bool floe_hot_record_write(floe_hot_storage *storage, const char *name, const uint64_t *numbers,
                           size_t count) {
    size_t length = floe_hot_record_length(count);
    uint8_t *bytes = name ? calloc(1, length) : NULL;
    if (!bytes) return false;
    for (size_t i = 0; i < count; i++) floe_store_le(bytes + i * NUMBER_BYTES, numbers[i], NUMBER_BYTES);
    floe_store_le(bytes + count * NUMBER_BYTES, checksum_of(name, bytes, count), NUMBER_BYTES);
    floe_status s = floe_backend_put(storage->backend, name, 0, (floe_view){bytes, length}, NULL);
    free(bytes);
    return !s;
}

void floe_hot_file_remove(floe_hot_storage *storage, const char *name) {
    if (name) floe_backend_remove(storage->backend, &name, 1, NULL);
}

/* Not a floe_lock, since its holder does I/O. A lock says in which process it was taken, so the child of a
 * fork does not wait for a thread that it lacks. */
atomic_uint *floe_hot_record_lock(floe_hot_storage *storage, const char *name) {
    atomic_uint *lock = &storage->locks[floe_hash(floe_view_of(name)) % FLOE_HOT_LOCKS];
    unsigned here = floe_fork_generation() + 1;
    while (atomic_exchange(lock, here) == here) usleep(LOCK_PAUSE_US);
    return lock;
}
