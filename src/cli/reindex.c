/* floeberg reindex */
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/maintenance.h>

static floe_status run(cli_call *call, floe_error *err) {
    floe_reindex_options options = FLOE_REINDEX_OPTIONS_INIT;
    floe_reindex_result result = FLOE_REINDEX_RESULT_INIT;
    options.flags = cli_maintenance_flags(call);
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_reindex(call->store, &options, &result, err));
    if (cli_begin_json_summary(call)) {
        cli_json_uint("versions_rebuilt", result.versions_rebuilt);
        cli_json_uint("versions_skipped", result.versions_skipped);
        cli_json_uint("bytes_written", result.bytes_written);
        cli_json_end();
    }
    if (cli_wants_summary(call))
        cli_printf(options.flags ? "Dry run: would rebuild the index of %s, and write at least %s\n"
                                 : "Rebuilt the index of %s: %s written, and nothing freed until gc\n",
                   cli_count(result.versions_rebuilt, "version").text, cli_size(result.bytes_written).text);
    return FLOE_OK;
}

const cli_command cli_reindex = {
    .name = "reindex",
    .operands = {"STORE"},
    .flags = FLAG(BRANCH) | FLAG(DRY_RUN) | FLAG(SINGLE_WRITER),
    .summary = "rebuild the index from the listings and packs",
    .description =
        "Rebuilds the index of the newest version, and of every other whose index is missing or damaged.\n"
        "It reads no file's content and makes no new version.",
    .examples =
        {
            {"store", "after a warning that the index is being rebuilt"},
        },
    .run = run,
};
