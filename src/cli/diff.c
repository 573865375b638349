/* floeberg diff */
#include "output.h"
#include "session.h"

#include <floeberg/history.h>

static floe_status print_change(void *call, floe_change_kind kind, const char *path, floe_error *err) {
    cli_print_change(call, kind, path);
    return cli_output_check(err);
}

static floe_status run(cli_call *call, floe_error *err) {
    const cli_words *words = &call->operands;
    CLI_TRY(cli_open_store(call, 0, err));
    return floe_store_diff(call->store, words->items[1], words->count > 2 ? words->items[2] : NULL,
                           print_change, call, err);
}

const cli_command cli_diff = {
    .name = "diff",
    .operands = {"STORE", "REF", "[REF]"},
    .flags = FLAGS_OF_READS | FLAG(NULL),
    .summary = "list the files that differ between two versions",
    .description =
        "Prints A (added), M (modified) or D (deleted), a tab and the path, for each change from the\n"
        "first REF to the second, which is main by default. A REF is a version, tag, branch or time.",
    .examples =
        {
            {"store train-v1", "what has changed since that tag"},
            {"store main review", "what publishing that branch would change"},
        },
    .run = run,
};
