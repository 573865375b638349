/* Starting another program. */
#ifndef FLOE_OS_PROCESS_H
#define FLOE_OS_PROCESS_H

#include <sys/types.h>

/* The program keeps the terminal for its prompts, but not this thread's blocked signals. It prints to
 * `*output`, a pipe that never blocks, which the caller closes after a failure too. Returns an errno value.
 */
int floe_process_start(char *const *words, pid_t *child, int *output);

#endif
