/* floeberg repair */
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/maintenance.h>
#include <inttypes.h>

static void print_finding(void *call, floe_finding_kind kind, const char *name, const char *message) {
    if (cli_has(call, FLAG_JSON)) {
        cli_json_line("kind", floe_finding_kind_name(kind), "name", name, "message", message);
        return;
    }
    cli_printf("%s\t", floe_finding_kind_name(kind));
    if (name) cli_print_path(name);
    cli_printf("\t%s\n", message);
}

static void print_as_json(const floe_repair_result *result) {
    cli_json_begin();
    cli_json_uint("version", result->version);
    cli_json_bool("repaired", result->repaired);
    cli_json_uint("objects_damaged", result->objects_damaged);
    cli_json_uint("versions_mended", result->versions_mended);
    cli_json_uint("versions_lost", result->versions_lost);
    cli_json_uint("files_lost", result->files_lost);
    cli_json_uint("files_lost_elsewhere", result->files_lost_elsewhere);
    cli_json_uint("labels_lost", result->labels_lost);
    cli_json_uint("files_unsure", result->files_unsure);
    cli_json_uint("bytes_written", result->traffic.bytes_written);
    cli_json_end();
}

static void print_summary(const cli_call *call, const floe_repair_result *result) {
    if (!result->repaired) {
        cli_printf("Nothing to repair: the store stays at version %" PRIu64 "\n", result->version);
        return;
    }
    if (cli_has(call, FLAG_DRY_RUN))
        cli_print("Dry run:");
    else
        cli_printf("Repaired, now at version %" PRIu64 ":", result->version);
    cli_printf(" %s missing or damaged, %s lost", cli_count(result->objects_damaged, "object").text,
               cli_count(result->files_lost, "file").text);
    if (result->files_lost_elsewhere)
        cli_printf(", %s lost from other versions", cli_number(result->files_lost_elsewhere).text);
    if (result->labels_lost)
        cli_printf(", the labels of %s lost", cli_count(result->labels_lost, "file").text);
    if (result->versions_lost) cli_printf(", %s lost", cli_count(result->versions_lost, "version").text);
    if (result->files_unsure)
        cli_printf(", %s may have come back", cli_count(result->files_unsure, "file").text);
    cli_print("\n");
}

static floe_status run(cli_call *call, floe_error *err) {
    floe_s3_options s3;
    floe_store_options store_options = cli_store_options(call, 0, &s3);
    floe_repair_options options = {sizeof options, cli_maintenance_flags(call), cli_value(call, FLAG_MESSAGE),
                                   print_finding, call};
    floe_repair_result result = FLOE_REPAIR_RESULT_INIT;
    floe_status s = floe_repair(call->operands.items[0], &store_options, &options, &result, err);
    call->traffic = result.traffic;
    /* It commits in several steps, so the usual words would be untrue. */
    if (s == FLOE_INTERRUPTED) return floe_error_set(err, FLOE_IO, "interrupted: run it again to finish");
    CLI_TRY(s);
    if (cli_has(call, FLAG_JSON)) print_as_json(&result);
    if (cli_wants_summary(call)) print_summary(call, &result);
    return FLOE_OK;
}

const cli_command cli_repair = {
    .name = "repair",
    .operands = {"STORE"},
    .flags = FLAGS_OF_COMMITS,
    .summary = "make a damaged store usable from what is intact",
    .description =
        "Checks every byte of every version, and rebuilds what is missing or damaged from what survives,\n"
        "down to the data files alone. It lists what is lost and what may have come back, and deletes\n"
        "nothing. A healthy store is left as it is.",
    .examples =
        {
            {"store --dry-run", "see what is damaged, and what would be lost"},
            {"store > report.tsv", "repair it, and keep the findings"},
        },
    .run = run,
};
