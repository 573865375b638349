/* floeberg warm */
#include "session.h"

static floe_status run(cli_call *call, floe_error *err) {
    floe_progress done = {0};
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_warm(call->store, &done, err));
    cli_print_done(call, "Warmed", "object", &done, "of metadata");
    return FLOE_OK;
}

const cli_command cli_warm = {
    .name = "warm",
    .operands = {"STORE"},
    .flags = FLAGS_OF_READS,
    .summary = "fill the hot tier, so that each read is one request",
    .description =
        "Copies a version's metadata, and no content, to the hot tier in FLOEBERG_CACHE_DIR, so that\n"
        "every later read is one request. Without it, the tier fills as the store is used.",
    .examples = {{"s3://bucket/photos", "before a job that reads many files by name"}},
    .run = run,
};
