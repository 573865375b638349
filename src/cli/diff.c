/* floeberg diff */
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/history.h>

static void print_move(const cli_call *call, const floe_diff_entry *move) {
    if (cli_has(call, FLAG_JSON)) {
        cli_json_begin();
        cli_json_string("change", "R");
        cli_json_string("path", move->path);
        cli_json_string("from", move->from);
        cli_json_bool("replaced", move->kind == FLOE_CHANGE_REPLACED);
        cli_json_end();
        return;
    }
    /* A path may hold a tab, so only a NUL tells the two apart for certain. */
    cli_print("R\t");
    cli_print_path(move->from);
    cli_write(cli_has(call, FLAG_NULL) ? "" : "\t", 1);
    cli_print_path(move->path);
    cli_write(cli_has(call, FLAG_NULL) ? "" : "\n", 1);
}

static floe_status print_change(void *call, const floe_diff_entry *change, floe_error *err) {
    if (change->from)
        print_move(call, change);
    else
        cli_print_change(call, change->kind, change->path);
    return cli_output_check(err);
}

static floe_status run(cli_call *call, floe_error *err) {
    const cli_words *words = &call->operands;
    floe_diff_options options = FLOE_DIFF_OPTIONS_INIT;
    options.flags = cli_has(call, FLAG_NO_MOVES) ? FLOE_DIFF_NO_MOVES : 0;
    CLI_TRY(cli_open_store(call, 0, err));
    return floe_store_changes(call->store, words->items[1], words->count > 2 ? words->items[2] : NULL,
                              &options, print_change, call, err);
}

const cli_command cli_diff = {
    .name = "diff",
    .operands = {"STORE", "REF", "[REF]"},
    .flags = FLAGS_OF_READS | FLAG(NULL) | FLAG(NO_MOVES),
    .summary = "list the files that differ between two versions",
    .description =
        "Prints A (added), M (modified) or D (deleted), a tab and the path, for each change from the\n"
        "first REF to the second, which is main by default. A REF is a version, tag, branch or time.\n"
        "For a moved file it prints R, its old path and its new path.",
    .examples =
        {
            {"store train-v1", "what has changed since that tag"},
            {"store main review", "what publishing that branch would change"},
        },
    .run = run,
};
