/* The linker's --wrap sends allocations here. */
#include "support/allocations.h"

#include <malloc.h>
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

/* A sanitizer has an allocator of its own. */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

uint64_t test_heap_bytes(void) {
    if (__sanitizer_get_current_allocated_bytes) return __sanitizer_get_current_allocated_bytes();
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static bool allowed(void) {
    made++;
    return !countdown || --countdown;
}

void *__wrap_malloc(size_t size) { return allowed() ? __real_malloc(size) : NULL; }
void *__wrap_calloc(size_t count, size_t size) { return allowed() ? __real_calloc(count, size) : NULL; }
void *__wrap_realloc(void *memory, size_t size) { return allowed() ? __real_realloc(memory, size) : NULL; }
