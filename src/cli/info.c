/* floeberg info */
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/maintenance.h>
#include <inttypes.h>

static void print_as_json(const floe_info *info) {
    cli_json_begin();
    cli_json_uint("version", info->version);
    cli_json_snapshot(info->version, info->snapshot_id);
    if (info->content_snapshot_id == -1)
        cli_json_null("content_snapshot_id");
    else
        cli_json_int("content_snapshot_id", info->content_snapshot_id);
    cli_json_uint("files", info->files);
    cli_json_uint("bytes", info->bytes);
    cli_json_uint("stored_bytes", info->stored_bytes);
    cli_json_uint("packs", info->packs);
    cli_json_string("metadata_location", info->metadata_location);
    cli_json_end();
}

static floe_status print_time(void *unused, const floe_log_entry *entry, floe_error *err) {
    (void)unused, (void)err;
    cli_printf(", committed %s", cli_time(entry->time_us).text);
    return FLOE_INTERRUPTED; /* the newest is enough */
}

/* Only the head of a branch that can be written to, in a store of the newest format, has an answer. */
static floe_status print_compaction(floe_store *store, const floe_info *info, floe_error *err) {
    floe_compact_options options = {.size = sizeof options, .flags = FLOE_MAINTENANCE_DRY_RUN};
    floe_compact_result result = FLOE_COMPACT_RESULT_INIT;
    floe_status s = floe_store_compact(store, &options, &result, err);
    bool of_format_1 = s == FLOE_UNSUPPORTED && info->content_snapshot_id == -1;
    if (s == FLOE_DENIED || of_format_1 || floe_store_version(store) != info->version) return FLOE_OK;
    if (s) return s;
    if (result.packs_replaced || result.listings_replaced)
        cli_printf("compact:  would rewrite %s and free %s\n",
                   (result.packs_replaced ? cli_count(result.packs_replaced, "pack")
                                          : cli_count(result.listings_replaced, "listing"))
                       .text,
                   result.bytes_freed ? cli_size(result.bytes_freed).text : "nothing");
    else
        cli_print("compact:  would free nothing\n");
    return FLOE_OK;
}

static floe_status print_as_text(floe_store *store, const floe_info *info, floe_error *err) {
    cli_printf("version:  %" PRIu64, info->version);
    floe_status s = floe_store_log(store, print_time, NULL, err);
    cli_print("\n");
    if (s && s != FLOE_INTERRUPTED) return s;
    if (info->version) cli_printf("snapshot: %" PRId64 "\n", info->snapshot_id);
    cli_printf("files:    %s\n", cli_number(info->files).text);
    cli_printf("size:     %s\n", cli_size(info->bytes).text);
    cli_printf("stored:   %s in %s\n", cli_size(info->stored_bytes).text,
               cli_count(info->packs, "pack").text);
    cli_print("metadata: ");
    cli_print_path(info->metadata_location);
    cli_print("\n");
    /* This one may take a while. */
    CLI_TRY(cli_output_flush(err));
    return print_compaction(store, info, err);
}

static floe_status run(cli_call *call, floe_error *err) {
    floe_info info = FLOE_INFO_INIT;
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_info(call->store, &info, err));
    floe_status s = FLOE_OK;
    if (cli_has(call, FLAG_JSON))
        print_as_json(&info);
    else
        s = print_as_text(call->store, &info, err);
    floe_free(info.metadata_location);
    return s;
}

const cli_command cli_info = {
    .name = "info",
    .operands = {"STORE"},
    .flags = FLAGS_OF_READS,
    .summary = "count a version's files, bytes and packs",
    .description =
        "Counts a version's files, bytes and packs, and names the metadata file that an Iceberg engine\n"
        "opens. Without --json, it also says how much space compact would free.",
    .examples =
        {
            {"store", "the newest version"},
            {"s3://bucket/photos --at 1 --json", "the first, for a script"},
        },
    .run = run,
};
