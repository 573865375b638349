/* floeberg compact */
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/maintenance.h>
#include <inttypes.h>

static void finish_json(const floe_compact_result *result) {
    cli_json_bool("committed", result->version);
    cli_json_uint("packs_replaced", result->packs_replaced);
    cli_json_uint("listings_replaced", result->listings_replaced);
    cli_json_uint("files_moved", result->files_moved);
    cli_json_uint("bytes_written", result->bytes_written);
    cli_json_uint("bytes_freed", result->bytes_freed);
    cli_json_end();
}

static void print_summary(cli_call *call, const floe_compact_result *result) {
    if (!result->listings_replaced) {
        if (result->version)
            cli_printf("Version %" PRIu64 ": merged the index and the manifests\n", result->version);
        else
            cli_printf("No pack needs rewriting: the store stays at version %" PRIu64 "\n",
                       floe_store_version(call->store));
        return;
    }
    if (result->version)
        cli_printf("Version %" PRIu64 ": rewrote ", result->version);
    else
        cli_printf("Dry run: would rewrite ");
    if (result->packs_replaced)
        cli_printf("%s with %s, and ", cli_count(result->packs_replaced, "pack").text,
                   cli_count(result->files_moved, "file").text);
    cli_printf("%s; %s%s written, %s freed once gc has run\n",
               cli_count(result->listings_replaced, "listing").text, result->version ? "" : "about ",
               cli_size(result->bytes_written).text, cli_size(result->bytes_freed).text);
}

static floe_status run(cli_call *call, floe_error *err) {
    floe_compact_options options = FLOE_COMPACT_OPTIONS_INIT;
    floe_compact_result result = FLOE_COMPACT_RESULT_INIT;
    options.flags = cli_maintenance_flags(call);
    if (cli_chose(call, FLAG_COMPRESS, "none")) options.flags |= FLOE_COMPACT_NO_COMPRESSION;
    options.message = cli_value(call, FLAG_MESSAGE);
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_compact(call->store, &options, &result, err));
    if (cli_begin_json_summary(call)) finish_json(&result);
    if (cli_wants_summary(call)) print_summary(call, &result);
    return FLOE_OK;
}

const cli_command cli_compact = {
    .name = "compact",
    .operands = {"STORE"},
    .flags = FLAGS_OF_COMMITS | FLAG(COMPRESS),
    .summary = "rewrite small or partly deleted packs and listings",
    .description =
        "Rewrites small packs and listings, and those of which 5% or more is deleted, and merges the\n"
        "index and the manifests, in one commit that changes no file. Other writers may go on. The old\n"
        "packs stay until gc expires the versions that use them.",
    .examples =
        {
            {"store --dry-run", "see what it would free"},
            {"store", "after many small commits or deletes; then run gc"},
        },
    .run = run,
};
