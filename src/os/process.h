/* Starting another program, and who runs this one. */
#ifndef FLOE_OS_PROCESS_H
#define FLOE_OS_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* The program keeps the terminal for its prompts, but not this thread's blocked signals. It prints to
 * `*output`, a pipe that never blocks, which the caller closes after a failure too. Returns an errno value.
 */
int floe_process_start(char *const *words, pid_t *child, int *output);

/* From LOGNAME, USER or the list of users. False if there is none, as in many containers, or no room. */
bool floe_login_name(char *out, size_t size);

#endif
