/* The help, made from the tables of commands and flags. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "call.h"

/* Paragraphs that the manual page has too. */
extern const char cli_help_purpose[], cli_help_settings[];

/* Prints the help of the call's command or, if it names none, the overview. */
void cli_help(const cli_call *call);
/* Tells standard error how to use the call's command or, if it names none, which there are. */
void cli_help_briefly(const cli_call *call);

#endif
