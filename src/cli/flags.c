/* The rows of flag_table.h, by id. */
#include "flags.h"

const cli_flag cli_flags[FLAG_COUNT] = {
#define CLI_FLAG(id, ...) {__VA_ARGS__},
#include "flag_table.h"
};
