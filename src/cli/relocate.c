/* floeberg relocate */
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/maintenance.h>

static void print_summary(const cli_call *call, const floe_relocate_result *result) {
    if (!result->moved)
        cli_print("Nothing to change: the store has not moved\n");
    else
        cli_printf(cli_has(call, FLAG_DRY_RUN) ? "Dry run: would relocate %s, and write %s\n"
                                               : "Relocated %s: %s written, and nothing freed until gc\n",
                   cli_count(result->versions_rewritten, "version").text,
                   cli_size(result->bytes_written).text);
}

static floe_status run(cli_call *call, floe_error *err) {
    floe_relocate_options options = FLOE_RELOCATE_OPTIONS_INIT;
    floe_relocate_result result = FLOE_RELOCATE_RESULT_INIT;
    options.flags = cli_maintenance_flags(call);
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_relocate(call->store, &options, &result, err));
    if (cli_begin_json_summary(call)) {
        cli_json_bool("moved", result.moved);
        cli_json_uint("versions_rewritten", result.versions_rewritten);
        cli_json_uint("bytes_written", result.bytes_written);
        cli_json_end();
    }
    if (cli_wants_summary(call)) print_summary(call, &result);
    return FLOE_OK;
}

const cli_command cli_relocate = {
    .name = "relocate",
    .operands = {"STORE"},
    .flags = FLAG(DRY_RUN) | FLAG(SINGLE_WRITER),
    .summary = "make a moved or copied store writable",
    .description =
        "Rewrites the absolute paths in a store's metadata for the place where it now lies, and gives it an\n"
        "identity of its own. It keeps all history, rewrites no pack, and never touches the original.",
    .examples =
        {
            {"s3://bucket/photos", "after copying a store's folder there"},
        },
    .run = run,
};
