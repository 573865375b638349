/* The process itself: its descriptors, limits and signals. */
#ifndef CLI_PROCESS_H
#define CLI_PROCESS_H

#include <floeberg/base.h>

/* Call it before anything is opened. */
void cli_process_prepare(void);

/* Asks the command to wind up, and then to end by `signal`. Only the first call counts. */
void cli_stop(int signal);
/* The signal that asked for a stop, or 0. */
int cli_stop_signal(void);
/* The same as the library asks it, and as a status. */
bool cli_is_stopping(void *unused);
floe_status cli_check_stop(floe_error *err);
/* Ends by the signal that asked for a stop, if one did, so that a shell's loop stops too. */
void cli_obey_stop(void);

/* After a read or write of `descriptor` failed with errno: whether to try again. It waits if the descriptor,
 * which others may share, is not blocking. */
bool cli_may_retry(int descriptor, short poll_events);

#endif
