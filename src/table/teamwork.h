/* Shares a long run of small steps among processors, since one alone mostly waits for memory. */
#ifndef FLOE_TABLE_TEAMWORK_H
#define FLOE_TABLE_TEAMWORK_H

#include "table/store.h"

/* Takes `count` steps from `first` on, on any thread, and returns how many succeeded before one failed. It
 * calls nothing of the program's: what failed is left for the caller to repeat and explain. */
typedef size_t (*floe_steps)(void *context, size_t first, size_t count);

/* Takes steps 0 to `count`, with a thread for every `worth_a_thread` of them. Returns how many, from the
 * first on, succeeded. Later ones may have been taken too. The threads have ended when it returns. */
size_t floe_teamwork(const floe_store *store, size_t count, size_t worth_a_thread, floe_steps steps,
                     void *context);

#endif
