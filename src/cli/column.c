/* floeberg column */
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/columns.h>

static floe_status print_column(void *call, const char *key, const char *type, floe_error *err) {
    if (cli_has(call, FLAG_JSON)) {
        cli_json_line("name", key, "type", type);
    } else {
        cli_print_safely(cli_view_of(key));
        cli_printf("\t%s\n", type);
    }
    return cli_output_check(err);
}

static floe_status run(cli_call *call, floe_error *err) {
    const cli_words *words = &call->operands;
    bool deletes = cli_has(call, FLAG_DELETE);
    if (deletes && words->count == 1) return cli_misuse(call, err, "--delete needs a KEY");
    if (deletes && words->count > 2) return cli_misuse(call, err, "--delete takes a KEY, and no TYPE");
    if (!deletes && words->count == 2)
        return cli_misuse(call, err, "the KEY needs a TYPE, such as string, long, double or float[]");
    if (words->count > 1 && cli_has(call, FLAG_AT))
        return cli_misuse(call, err, "--at only lists the columns of a version");
    CLI_TRY(cli_open_store(call, 0, err));
    if (words->count == 1) return floe_store_columns(call->store, print_column, call, err);
    floe_txn_options options = cli_txn_options(call);
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    CLI_TRY(floe_store_set_column(call->store, words->items[1], deletes ? NULL : words->items[2], &options,
                                  &result, err));
    return cli_print_commit(call, &result, err);
}

const cli_command cli_column = {
    .name = "column",
    .operands = {"STORE", "[KEY]", "[TYPE]"},
    .flags = FLAGS_OF_COMMITS | FLAG(DELETE) | FLAG(AT),
    .summary = "give a label a typed column, or list the columns",
    .description =
        "Moves a key of the attributes into a column of its own, which engines filter and prune on. TYPE is\n"
        "string, long, double, float, boolean, date, timestamp, or a list of one, as float[]. The values on\n"
        "all branches are converted in one commit; one that does not fit fails it, and is named. --delete\n"
        "moves them back into the JSON. Without KEY, it lists the typed columns.",
    .examples =
        {
            {"store score double", "from now on a number, also when it comes from CSV"},
            {"store embedding 'float[]'", "four bytes a number, and fetched only when it is used"},
            {"store score -d", "keep the values, as JSON"},
        },
    .run = run,
};
