/* Reads the files that name paths: a LIST, and a TABLE. Either may be "-", for standard input. */
#ifndef CLI_PATH_LIST_H
#define CLI_PATH_LIST_H

#include "call.h"

/* Adds the paths of every LIST that `flag` names to `call->paths`. */
floe_status cli_read_lists(cli_call *call, cli_flag_id flag, floe_error *err);

/* The same for the operands from `first` on, then the paths of --from. */
floe_status cli_gather_paths(cli_call *call, size_t first, floe_error *err);

/* Reads `call->labels`. */
floe_status cli_read_table(cli_call *call, const char *file, floe_error *err);

#endif
