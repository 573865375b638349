/* The linker's --wrap sends allocations here. */
#include "support/allocations.h"

#include <stddef.h>

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *memory, size_t size);

static _Thread_local uint64_t made, countdown;

uint64_t test_allocations(void) { return made; }

bool test_fail_allocation(uint64_t nth) {
    bool armed = countdown != 0;
    countdown = nth;
    return armed;
}

static bool allowed(void) {
    made++;
    return !countdown || --countdown;
}

void *__wrap_malloc(size_t size) { return allowed() ? __real_malloc(size) : NULL; }
void *__wrap_calloc(size_t count, size_t size) { return allowed() ? __real_calloc(count, size) : NULL; }
void *__wrap_realloc(void *memory, size_t size) { return allowed() ? __real_realloc(memory, size) : NULL; }
