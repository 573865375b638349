/* floeberg info */
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <inttypes.h>

static void print_as_json(const floe_info *info) {
    cli_json_begin();
    cli_json_uint("version", info->version);
    if (info->version)
        cli_json_int("snapshot_id", info->snapshot_id);
    else
        cli_json_null("snapshot_id");
    cli_json_uint("files", info->files);
    cli_json_uint("bytes", info->bytes);
    cli_json_uint("stored_bytes", info->stored_bytes);
    cli_json_uint("packs", info->packs);
    cli_json_string("metadata_location", info->metadata_location);
    cli_json_end();
}

static void print_as_text(const floe_info *info) {
    cli_printf("version:  %" PRIu64 "\n", info->version);
    if (info->version) cli_printf("snapshot: %" PRId64 "\n", info->snapshot_id);
    cli_printf("files:    %s\n", cli_number(info->files).text);
    cli_printf("size:     %s\n", cli_size(info->bytes).text);
    cli_printf("stored:   %s in %s\n", cli_size(info->stored_bytes).text,
               cli_count(info->packs, "pack").text);
    cli_print("metadata: ");
    cli_print_path(info->metadata_location);
    cli_print("\n");
}

static floe_status run(cli_call *call, floe_error *err) {
    floe_info info = FLOE_INFO_INIT;
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_info(call->store, &info, err));
    (cli_has(call, FLAG_JSON) ? print_as_json : print_as_text)(&info);
    floe_free(info.metadata_location);
    return FLOE_OK;
}

const cli_command cli_info = {
    .name = "info",
    .operands = {"STORE"},
    .flags = FLAGS_OF_READS,
    .summary = "count a version's files, bytes and packs",
    .description =
        "Counts a version's files, bytes and packs, and names the metadata file that an Iceberg engine\n"
        "opens.",
    .examples =
        {
            {"store", "the newest version"},
            {"s3://bucket/photos --at 1 --json", "the first, for a script"},
        },
    .run = run,
};
