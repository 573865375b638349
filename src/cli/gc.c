/* floeberg gc */
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/maintenance.h>

/* Points `*option` at `*seconds` if the flag was given. */
static floe_status read_age(cli_call *call, cli_flag_id flag, uint64_t *seconds, const uint64_t **option,
                            floe_error *err) {
    floe_error cause;
    if (!cli_has(call, flag)) return FLOE_OK;
    if (floe_age_parse(cli_value(call, flag), seconds, &cause))
        return cli_misuse(call, err, "--%s: %s", cli_flags[flag].name, cause.message);
    *option = seconds;
    return FLOE_OK;
}

static void print_result(cli_call *call, const floe_gc_result *result) {
    if (cli_begin_json_summary(call)) {
        cli_json_uint("versions_expired", result->versions_expired);
        cli_json_uint("objects_removed", result->objects_removed);
        cli_json_uint("bytes_freed", result->bytes_freed);
        cli_json_uint("bases_kept", result->bases_kept);
        cli_json_end();
    }
    if (cli_wants_summary(call))
        cli_printf(cli_has(call, FLAG_DRY_RUN) ? "Dry run: would expire %s, remove %s and free %s\n"
                                               : "Expired %s, removed %s and freed %s\n",
                   cli_count(result->versions_expired, "version").text,
                   cli_count(result->objects_removed, "object").text, cli_size(result->bytes_freed).text);
    if (cli_wants_summary(call) && result->bases_kept)
        cli_printf("%s %s where branches or tags part, for merging them: delete those that are done with\n",
                   cli_has(call, FLAG_DRY_RUN) ? "Would keep" : "Kept",
                   cli_count(result->bases_kept, "version").text);
}

static floe_status run(cli_call *call, floe_error *err) {
    floe_gc_options options = FLOE_GC_OPTIONS_INIT;
    floe_gc_result result = FLOE_GC_RESULT_INIT;
    uint64_t age, grace;
    options.flags = cli_maintenance_flags(call);
    CLI_TRY(read_age(call, FLAG_OLDER_THAN, &age, &options.older_than_s, err));
    CLI_TRY(read_age(call, FLAG_UNCOMMITTED_OLDER_THAN, &grace, &options.uncommitted_older_than_s, err));
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_gc(call->store, &options, &result, err));
    print_result(call, &result);
    return FLOE_OK;
}

const cli_command cli_gc = {
    .name = "gc",
    .operands = {"STORE"},
    .flags = FLAG(OLDER_THAN) | FLAG(UNCOMMITTED_OLDER_THAN) | FLAG(DRY_RUN) | FLAG(SINGLE_WRITER),
    .summary = "expire old versions and free their space",
    .description =
        "Expires the versions that no tag or branch names and no merge needs. It removes what only they\n"
        "used, and what failed writers left. It is safe beside other writers. A reader of an expired "
        "version\n"
        "gets an error, so tag what you train on. AGE is a whole number and s, m, h, d or w.",
    .examples =
        {
            {"store", "keep a week of history"},
            {"store --older-than 0s --dry-run", "see what dropping all untagged history would free"},
        },
    .run = run,
};
