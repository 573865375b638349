/* The table of commands. Each is defined in the file of its name. */
#include "call.h"

extern const cli_command cli_add;
extern const cli_command cli_ls;
extern const cli_command cli_cat;
extern const cli_command cli_get;
extern const cli_command cli_stat;
extern const cli_command cli_rm;
extern const cli_command cli_annotate;
extern const cli_command cli_log;
extern const cli_command cli_diff;
extern const cli_command cli_tag;
extern const cli_command cli_branch;
extern const cli_command cli_restore;
extern const cli_command cli_info;
extern const cli_command cli_verify;
extern const cli_command cli_compact;
extern const cli_command cli_gc;
extern const cli_command cli_purge;
extern const cli_command cli_repair;
extern const cli_command cli_reindex;
extern const cli_command cli_relocate;
extern const cli_command cli_warm;
extern const cli_command cli_mount;
extern const cli_command cli_inspect;
extern const cli_command cli_completion;
extern const cli_command cli_man;

// clang-format off
const cli_command *const cli_commands[] = {
    &cli_add,
    &cli_ls,
    &cli_cat,
    &cli_get,
    &cli_stat,
    &cli_rm,
    &cli_annotate,
    &cli_log,
    &cli_diff,
    &cli_tag,
    &cli_branch,
    &cli_restore,
    &cli_info,
    &cli_verify,
    &cli_compact,
    &cli_gc,
    &cli_purge,
    &cli_repair,
    &cli_reindex,
    &cli_relocate,
    &cli_warm,
    &cli_mount,
    &cli_inspect,
    &cli_completion,
    &cli_man,
    NULL,
};
// clang-format on
