/* Runs actors on one thread, each on a stack of its own, in an order that a seed fixes. */
#ifndef TESTS_SUPPORT_SCHEDULER_H
#define TESTS_SUPPORT_SCHEDULER_H

#include <stddef.h>
#include <stdint.h>

enum { MOST_ACTORS = 16 };

/* Calls `act` with each number below `count`, and returns once all have. `between` runs after each turn. */
void scheduler_run(uint64_t seed, size_t count, void (*act)(size_t actor), void (*between)(size_t actor));
/* Ends the caller's turn. It gets no other until `turns` more have passed, or no one else is left. */
void scheduler_yield(uint64_t turns);

#endif
