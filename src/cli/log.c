/* floeberg log */
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/history.h>
#include <inttypes.h>

static floe_status print_as_json(void *unused, const floe_log_entry *entry, floe_error *err) {
    (void)unused;
    cli_json_begin();
    cli_json_uint("version", entry->version);
    cli_json_int("snapshot_id", entry->snapshot_id);
    cli_json_string("time", cli_exact_time(entry->time_us).text);
    cli_json_string("operation", entry->operation);
    cli_json_string("author", entry->author);
    cli_json_string("message", entry->message);
    cli_json_uint("added", entry->added);
    cli_json_uint("removed", entry->removed);
    if (entry->merged)
        cli_json_uint("merged", entry->merged);
    else
        cli_json_null("merged");
    cli_json_end();
    return cli_output_check(err);
}

static floe_status print_as_text(void *unused, const floe_log_entry *entry, floe_error *err) {
    (void)unused;
    int padding = (int)strlen("overwrite") - (int)strlen(entry->operation);
    cli_printf("%-4" PRIu64 " %s  ", entry->version, cli_time(entry->time_us).text);
    cli_print_safely(cli_view_of(entry->operation));
    cli_printf("%*s  +%" PRIu64 " -%" PRIu64, padding > 0 ? padding : 0, "", entry->added, entry->removed);
    if (entry->merged) cli_printf("  merged %" PRIu64, entry->merged);
    if (entry->author) {
        cli_print("  by ");
        cli_print_safely(cli_view_of(entry->author));
    }
    if (entry->message && *entry->message) {
        cli_print("  ");
        cli_print_safely(cli_view_of(entry->message));
    }
    cli_print("\n");
    return cli_output_check(err);
}

static floe_status run(cli_call *call, floe_error *err) {
    CLI_TRY(cli_open_store(call, 0, err));
    floe_status (*print)(void *, const floe_log_entry *, floe_error *) =
        cli_has(call, FLAG_JSON) ? print_as_json : print_as_text;
    if (call->operands.count == 1) return floe_store_log(call->store, print, NULL, err);
    return floe_store_log_path(call->store, call->operands.items[1], print, NULL, err);
}

const cli_command cli_log = {
    .name = "log",
    .operands = {"STORE", "[PATH]"},
    .flags = FLAGS_OF_READS,
    .summary = "list the versions",
    .description =
        "Lists the versions, newest first, with the files that each added and removed, its author and its\n"
        "message. A replaced file counts as both. With PATH, it lists those that changed that file or\n"
        "folder, under its older names too.",
    .examples =
        {
            {"store", "the whole history"},
            {"store photos/cat.jpg", "when this file came, changed and went"},
            {"store --at 5 --json", "up to version 5, for a script"},
        },
    .run = run,
};
