/* The table of commands. Each is defined in the file of its name. */
#include "call.h"

extern const cli_command cli_add, cli_ls, cli_cat, cli_get, cli_stat, cli_rm, cli_log, cli_info, cli_verify,
    cli_warm, cli_inspect;

const cli_command *const cli_commands[] = {
    &cli_add, &cli_ls,   &cli_cat,    &cli_get,  &cli_stat,    &cli_rm,
    &cli_log, &cli_info, &cli_verify, &cli_warm, &cli_inspect, NULL,
};
