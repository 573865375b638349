/* floeberg upgrade */
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/maintenance.h>
#include <inttypes.h>

static void print_summary(const cli_call *call, const floe_upgrade_result *result) {
    if (result->format_before == result->format) {
        cli_printf("Nothing to change: the store has format %" PRIu64 "\n", result->format);
        return;
    }
    cli_printf("%s %s to format %" PRIu64 ": %s of %s",
               cli_has(call, FLAG_DRY_RUN) ? "Dry run: would upgrade" : "Upgraded",
               cli_count(result->versions_rewritten, "version").text, result->format,
               cli_count(result->packs_converted, "pack").text, cli_size(result->bytes_before).text);
    if (cli_has(call, FLAG_DRY_RUN))
        cli_print(", for which it needs up to as much space again\n");
    else
        cli_printf(", now %s. The next gc frees the old ones\n", cli_size(result->bytes_after).text);
}

static floe_status run(cli_call *call, floe_error *err) {
    floe_upgrade_options options = FLOE_UPGRADE_OPTIONS_INIT;
    floe_upgrade_result result = FLOE_UPGRADE_RESULT_INIT;
    options.flags = cli_maintenance_flags(call);
    if (cli_chose(call, FLAG_COMPRESS, "none")) options.flags |= FLOE_UPGRADE_NO_COMPRESSION;
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_upgrade(call->store, &options, &result, err));
    if (cli_begin_json_summary(call)) {
        cli_json_bool("upgraded", result.format_before != result.format);
        cli_json_uint("format", result.format);
        cli_json_bool("moved", result.moved);
        cli_json_uint("versions_rewritten", result.versions_rewritten);
        cli_json_uint("packs_converted", result.packs_converted);
        cli_json_uint("packs_resumed", result.packs_resumed);
        cli_json_uint("bytes_before", result.bytes_before);
        cli_json_uint("bytes_after", result.bytes_after);
        cli_json_uint("bytes_written", result.bytes_written);
        cli_json_end();
    }
    if (cli_wants_summary(call)) print_summary(call, &result);
    return FLOE_OK;
}

const cli_command cli_upgrade = {
    .name = "upgrade",
    .operands = {"STORE"},
    .flags = FLAG(COMPRESS) | FLAG(DRY_RUN) | FLAG(SINGLE_WRITER),
    .summary = "convert a store to the newest format",
    .description =
        "Converts every version of a store of format 1, which is read-only until then. History, tags,\n"
        "branches and labels stay. Earlier releases cannot open the store afterwards. If it is\n"
        "interrupted, run it again: it goes on where it was. The next gc frees the old packs.",
    .examples =
        {
            {"s3://bucket/photos --dry-run", "how much there is to convert"},
            {"s3://bucket/photos", "convert it"},
        },
    .run = run,
};
