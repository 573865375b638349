/* floeberg rm */
#include "path_list.h"
#include "session.h"

static floe_status run(cli_call *call, floe_error *err) {
    bool has_paths = call->operands.count > 1 || cli_has(call, FLAG_FROM);
    if (!has_paths && !call->filter)
        return cli_misuse(call, err, "rm needs a PATH, --from LIST or --filter EXPR");
    unsigned flags = (cli_has(call, FLAG_RECURSIVE) ? FLOE_DELETE_RECURSIVE : 0) |
                     (cli_has(call, FLAG_IGNORE_MISSING) ? FLOE_DELETE_IGNORE_MISSING : 0);
    CLI_TRY(cli_gather_paths(call, 1, err));
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(cli_begin(call, err));
    const cli_words *paths = &call->paths;
    /* An empty LIST asks for nothing, not for everything. */
    if (call->filter && (paths->count || !has_paths))
        CLI_TRY(floe_txn_delete_matching(call->txn, call->filter, paths->items, paths->count, flags, err));
    else
        CLI_TRY(floe_txn_delete(call->txn, paths->items, paths->count, flags, err));
    return cli_commit(call, err);
}

const cli_command cli_rm = {
    .name = "rm",
    .operands = {"STORE", "[PATH...]"},
    .flags = FLAGS_OF_COMMITS | FLAG(RECURSIVE) | FLAG(FROM) | FLAG(FILTER) | FLAG(NULL) | FLAG(ENCODING) |
             FLAG(IGNORE_MISSING),
    .summary = "remove files, in a new version",
    .description =
        "Removes files in one commit, and rewrites no pack. Older versions keep them. If one path names\n"
        "nothing, none is removed. PATH is literal: * is a character like any other.\n"
        "--filter takes the matching files at any depth, and fails if one of them is changed meanwhile.",
    .examples =
        {
            {"store photos/blurry.jpg", "one file"},
            {"store -r photos/2019 --dry-run", "see what removing a folder would take"},
            {"store --from rejected.txt -m 'Drop rejects'", "the files of a list"},
            {"store --filter 'size = 0' --dry-run", "see which files a SQL condition would take"},
        },
    .run = run,
};
