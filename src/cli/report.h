/* Standard error: messages and the progress bar. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "call.h"

/* Prints one line after the command's name, with control characters escaped. */
void cli_report(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The line of --stats. */
void cli_report_traffic(const cli_call *call);

/* Whether standard error is a terminal that can show a bar. */
bool cli_progress_is_possible(void);
void cli_progress_show(void *unused, const floe_progress *progress);
/* Takes the bar away, before anything else is printed. */
void cli_progress_hide(void);
/* The same for good. From then on, any thread may report. */
void cli_progress_end(void);

/* Reports a warning, in the shape that the library takes. */
void cli_warn(void *unused, const char *message);

#endif
