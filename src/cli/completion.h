/* Scripts for shells' completion, made from the tables of commands and flags. */
#ifndef CLI_COMPLETION_H
#define CLI_COMPLETION_H

#include "call.h"

/* What to offer for a value that the help calls `name`: "files", "folders", "paths" (of the store), "shells"
 * or "nothing". `name` may have the brackets and dots of an operand. */
const char *cli_completion_kind(const char *name, bool is_operand);

void cli_print_bash_completion(const cli_command *const *commands);
void cli_print_zsh_completion(const cli_command *const *commands);

#endif
