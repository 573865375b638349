/* Reads a LIST: a text file with one path a line. */
#ifndef CLI_PATH_LIST_H
#define CLI_PATH_LIST_H

#include "call.h"

/* Adds the paths of every LIST that `flag` names to `paths`.
 *
 * A LIST is UTF-8, or UTF-16 with a byte order mark. Its lines end in LF, CRLF or CR, and empty ones are left
 * out. With -0 it is any bytes, and paths end in NUL. */
floe_status cli_read_lists(const cli_call *call, cli_flag_id flag, cli_words *paths, floe_error *err);

/* The operands from `first` on, then the paths of --from. */
floe_status cli_gather_paths(const cli_call *call, size_t first, cli_words *paths, floe_error *err);

#endif
