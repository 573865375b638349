/* Counts and fails the library's own calls to malloc, calloc and realloc, on the calling thread. */
#ifndef TESTS_SUPPORT_ALLOCATIONS_H
#define TESTS_SUPPORT_ALLOCATIONS_H

#include <stdbool.h>
#include <stdint.h>

uint64_t test_allocations(void);

/* Makes the Nth allocation from now fail, once. 0 disarms. Returns whether one was still armed. */
bool test_fail_allocation(uint64_t nth);

/* What the whole process holds from the allocator now. */
uint64_t test_heap_bytes(void);

#endif
