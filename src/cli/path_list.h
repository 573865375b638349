/* Reads the files that name paths: a LIST, and a TABLE. Either may be "-", for standard input. */
#ifndef CLI_PATH_LIST_H
#define CLI_PATH_LIST_H

#include "call.h"

#include <floeberg/labels.h>

/* Adds the paths of every LIST that `flag` names to `paths`. */
floe_status cli_read_lists(const cli_call *call, cli_flag_id flag, cli_words *paths, floe_error *err);

/* The operands from `first` on, then the paths of --from. */
floe_status cli_gather_paths(const cli_call *call, size_t first, cli_words *paths, floe_error *err);

floe_status cli_read_table(cli_call *call, const char *file, floe_labels **out, floe_error *err);

#endif
