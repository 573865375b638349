/* Prints a file's entry, the same way in every command. */
#ifndef CLI_ENTRY_H
#define CLI_ENTRY_H

#include <floeberg/store.h>

/* Adds the keys of `ls --json` to the open object. A folder has null for all but its path and mode. */
void cli_entry_as_json(const floe_entry *entry, const char *attributes);
/* Prints what `ls -l` has before the path. */
void cli_entry_as_columns(const floe_entry *entry);

#endif
