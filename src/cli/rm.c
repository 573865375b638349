/* floeberg rm */
#include "path_list.h"
#include "session.h"

static floe_status run(cli_call *call, floe_error *err) {
    if (call->operands.count == 1 && !cli_has(call, FLAG_FROM))
        return cli_misuse(call, err, "rm needs a PATH, or --from LIST");
    unsigned flags = (cli_has(call, FLAG_RECURSIVE) ? FLOE_DELETE_RECURSIVE : 0) |
                     (cli_has(call, FLAG_IGNORE_MISSING) ? FLOE_DELETE_IGNORE_MISSING : 0);
    CLI_TRY(cli_gather_paths(call, 1, err));
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(cli_begin(call, err));
    CLI_TRY(floe_txn_delete(call->txn, call->paths.items, call->paths.count, flags, err));
    return cli_commit(call, err);
}

const cli_command cli_rm = {
    .name = "rm",
    .operands = {"STORE", "[PATH...]"},
    .flags =
        FLAGS_OF_COMMITS | FLAG(RECURSIVE) | FLAG(FROM) | FLAG(NULL) | FLAG(ENCODING) | FLAG(IGNORE_MISSING),
    .summary = "remove files, in a new version",
    .description =
        "Removes files in one commit, and rewrites no pack. Older versions keep them. If one path names\n"
        "nothing, none is removed. PATH is literal: * is a character like any other.",
    .examples =
        {
            {"store photos/blurry.jpg", "one file"},
            {"store -r photos/2019 --dry-run", "see what removing a folder would take"},
            {"store --from rejected.txt -m 'Drop rejects'", "the files of a list"},
        },
    .run = run,
};
