/* floeberg tag */
#include "refs.h"

static floe_status run(cli_call *call, floe_error *err) { return cli_run_refs(call, FLOE_REF_TAG, err); }

const cli_command cli_tag = {
    .name = "tag",
    .operands = {"STORE", "[NAME]", "[REF]"},
    .flags = FLAG(DELETE) | FLAG(DRY_RUN) | FLAG(SINGLE_WRITER),
    .summary = "name a version and keep it, or list the tags",
    .description =
        "Gives a version a name, which never moves. gc keeps the version until the tag is deleted. REF is a\n"
        "version, a tag, a branch or a time; the default is main. Without NAME, it lists the tags.",
    .examples =
        {
            {"store train-v1", "tag the newest version"},
            {"store january 2025-01-31T23:59Z", "tag the version of that time"},
            {"store -d train-v1", "let gc have it"},
        },
    .run = run,
};
