/* Shares a long loop of small steps among processors, since one alone mostly waits for memory. */
#ifndef FLOE_UTIL_PARALLEL_FOR_H
#define FLOE_UTIL_PARALLEL_FOR_H

#include <stddef.h>

/* Takes `count` steps from `first` on, on any thread, and returns how many succeeded before one failed. It
 * calls nothing of the program's: what failed is left for the caller to repeat and explain. */
typedef size_t (*floe_steps)(void *context, size_t first, size_t count);

/* Takes steps 0 to `count`, with a thread for every `worth_a_thread` of them, up to `most_threads`. That
 * counts the caller's own, and 0 means one for each processor. Returns how many steps, from the first on,
 * succeeded. Later ones may have been taken too. The threads have ended when it returns, so a fork breaks
 * nothing. */
size_t floe_parallel_for(size_t most_threads, size_t count, size_t worth_a_thread, floe_steps steps,
                         void *context);

#endif
