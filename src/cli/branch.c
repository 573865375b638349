/* floeberg branch */
#include "refs.h"

static floe_status run(cli_call *call, floe_error *err) { return cli_run_refs(call, FLOE_REF_BRANCH, err); }

const cli_command cli_branch = {
    .name = "branch",
    .operands = {"STORE", "[NAME]", "[REF]"},
    .flags = FLAG(DELETE) | FLAG(FAST_FORWARD) | FLAG(DRY_RUN) | FLAG(SINGLE_WRITER),
    .summary = "start or publish a branch, or list the branches",
    .description =
        "Starts a line of commits at REF, and copies nothing. Commit to it with --branch NAME, and read it\n"
        "with --at NAME. The default REF is main. Without NAME, it lists the branches.",
    .examples =
        {
            {"store review", "start a branch at the newest version"},
            {"store --fast-forward main review", "publish it, unless main has moved meanwhile"},
            {"store -d review", "delete it"},
        },
    .run = run,
};
