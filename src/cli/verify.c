/* floeberg verify */
#include "human.h"
#include "json.h"
#include "output.h"
#include "path_list.h"
#include "report.h"
#include "session.h"

#include <floeberg/erasure.h>

static void print_damage(void *context, const char *path, const char *message) {
    if (cli_has(context, FLAG_JSON) || !path || strstr(message, path))
        cli_print_problem(context, path, message);
    else
        cli_report("'%.400s' is damaged: %s", path, message);
    /* A message may shorten a path. A file or a pipe gets each in full, as a LIST for other commands. */
    if (path && !cli_has(context, FLAG_JSON) && !cli_output_is_terminal()) {
        cli_print(path);
        cli_print("\n");
    }
}

static floe_status prove_absence(cli_call *call, floe_error *err) {
    const cli_words *paths = &call->paths;
    floe_progress done = {0};
    if (cli_has(call, FLAG_AT))
        return cli_misuse(call, err, "--absent searches every version, so it takes no --at");
    CLI_TRY(cli_read_lists(call, FLAG_ABSENT, err));
    CLI_TRY(cli_open_store(call, 0, err));
    floe_absence_options options = {sizeof options, paths->items, paths->count, cli_print_problem, call};
    CLI_TRY(floe_store_verify_absent(call->store, &options, &done, err));
    if (cli_begin_json_summary(call)) {
        cli_json_uint("objects", done.files);
        cli_json_uint("bytes", done.bytes);
        cli_json_end();
    }
    if (cli_wants_summary(call))
        cli_printf("No trace of %s in the store: searched %s by name, and not for copies under other names\n",
                   cli_count(paths->count, "path").text, cli_count(done.files, "object").text);
    return FLOE_OK;
}

static floe_status run(cli_call *call, floe_error *err) {
    if (cli_has(call, FLAG_ABSENT)) return prove_absence(call, err);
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
    .flags = FLAGS_OF_READS | FLAG(ABSENT) | FLAG(NULL) | FLAG(ENCODING),
    .summary = "check every byte of a version",
    .description =
        "Reads a whole version, and checks every checksum, every reference to a pack, and the index against\n"
        "the listings and deletion vectors. It names each damaged file, and then exits with status 1. It "
        "also\n"
        "checks that no metadata file is missing, and warns of a stale hint. With --absent it searches "
        "every\n"
        "object of the store for the listed files and folders instead, and exits with 1 if one is left.",
    .examples =
        {
            {"store", "the newest version"},
            {"store -q > damaged.txt", "keep a list of the damaged files"},
            {"store --absent takedowns.txt", "prove that a purge is complete"},
        },
    .run = run,
};
