/* Lets a command go on in the background once it is ready. */
#ifndef CLI_BACKGROUND_H
#define CLI_BACKGROUND_H

#include "call.h"

/* Forks, so call it before any thread starts. Only the child returns. The parent waits: it ends with status 0
 * once the child detaches, and otherwise as the child does. */
floe_status cli_background_begin(floe_error *err);
/* Lets go of the terminal and the standard streams, except for a standard error that is a file. */
floe_status cli_background_detach(floe_error *err);

#endif
