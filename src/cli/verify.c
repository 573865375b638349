/* floeberg verify */
#include "json.h"
#include "output.h"
#include "report.h"
#include "session.h"

static void print_damage(void *context, const char *path, const char *message) {
    if (cli_has(context, FLAG_JSON)) {
        cli_progress_hide();
        cli_json_begin();
        cli_json_string("path", path);
        cli_json_string("problem", message);
        cli_json_end();
    } else if (!path || strstr(message, path)) {
        cli_report("%s", message);
    } else {
        cli_report("'%.400s' is damaged: %s", path, message);
    }
    /* A message may shorten a path. A file or a pipe gets each in full, as a LIST for other commands. */
    if (path && !cli_has(context, FLAG_JSON) && !cli_output_is_terminal()) {
        cli_print(path);
        cli_print("\n");
    }
}

static floe_status run(cli_call *call, floe_error *err) {
    floe_verify_options options = FLOE_VERIFY_OPTIONS_INIT;
    options.damaged = print_damage;
    options.context = call;
    floe_progress done = {0};
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_verify(call->store, &options, &done, err));
    cli_print_done(call, "Verified", "file", &done, "read");
    return FLOE_OK;
}

const cli_command cli_verify = {
    .name = "verify",
    .operands = {"STORE"},
    .flags = FLAGS_OF_READS,
    .summary = "check every byte of a version",
    .description =
        "Reads a whole version, and checks every checksum and the index against the packs and deletion\n"
        "vectors. It names each damaged file, and then exits with status 1.",
    .examples =
        {
            {"store", "the newest version"},
            {"store -q > damaged.txt", "keep a list of the damaged files"},
        },
    .run = run,
};
