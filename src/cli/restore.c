/* floeberg restore */
#include "session.h"

#include <floeberg/history.h>

static floe_status run(cli_call *call, floe_error *err) {
    const cli_words *words = &call->operands;
    floe_txn_options options = cli_txn_options(call);
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_restore(call->store, words->items[1], words->count > 2 ? words->items + 2 : NULL,
                               words->count - 2, &options, &result, err));
    return cli_print_commit(call, &result, err);
}

const cli_command cli_restore = {
    .name = "restore",
    .operands = {"STORE", "REF", "[PATH...]"},
    .flags = FLAGS_OF_COMMITS,
    .summary = "bring back an earlier version's files, in a new version",
    .description =
        "Makes the store, or the named files and folders, as they were at REF: files that came later go.\n"
        "It is one more commit, so it can be undone. No content is read or written.",
    .examples =
        {
            {"store 41 --dry-run", "see what going back to version 41 would change"},
            {"store train-v1 photos/cat.jpg labels", "one file and one folder, from a tag"},
        },
    .run = run,
};
