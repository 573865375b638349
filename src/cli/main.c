/* The floeberg command: runs one call, and turns its outcome into messages and an exit status. */
#include "call.h"
#include "help.h"
#include "output.h"
#include "process.h"
#include "report.h"

#include <signal.h>

/* In the order of the help. Each is defined as cli_NAME in NAME.c, or else in refs.c, sync.c or transfer.c.
 */
// clang-format off
#define COMMANDS(X) \
    X(add) X(ls) X(cat) X(get) X(stat) X(rm) X(mv) X(cp) X(annotate) X(column) \
    X(log) X(diff) X(tag) X(branch) X(merge) X(restore) X(info) \
    X(pull) X(push) X(status) \
    X(verify) X(compact) X(gc) X(purge) X(repair) X(reindex) X(relocate) X(upgrade) X(warm) \
    X(mount) X(inspect) X(completion) X(man)
// clang-format on

#define DECLARE(name) extern const cli_command cli_##name;
COMMANDS(DECLARE)
#define ADDRESS(name) &cli_##name,
static const cli_command *const commands[] = {COMMANDS(ADDRESS) NULL};

enum { EXIT_DONE, EXIT_FAILED, EXIT_WRONG_CALL };

static floe_status run(cli_call *call, floe_error *err) {
    if (cli_has(call, FLAG_HELP))
        cli_help(call);
    else if (cli_has(call, FLAG_VERSION))
        cli_printf("floeberg %s\n", floe_version());
    else
        return call->command->run(call, err);
    return FLOE_OK;
}

static void report_failure(const cli_call *call, floe_status status, const floe_error *err) {
    if (status != FLOE_INTERRUPTED)
        cli_report("%s", err->message);
    else if (cli_stop_signal() == SIGPIPE)
        return; /* the reader has had enough, as `head` does */
    else if (call->command && (call->command->flags & (FLAG(MESSAGE) | FLAG(SINGLE_WRITER))))
        cli_report("interrupted; nothing was committed");
    else
        cli_report("interrupted");
    if (call->advice) cli_report("%s", call->advice);
    if (call->misused) cli_help_briefly(call);
}

int main(int argc, char **argv) {
    cli_call call = {.commands = commands};
    floe_error err = {0};
    cli_process_prepare();
    floe_status s = cli_call_parse(&call, argc, argv, &err);
    if (!s) s = run(&call, &err);
    floe_txn_free(call.txn); /* now, since it may have objects to remove, and that counts as traffic */

    cli_progress_hide();
    if (!s)
        s = cli_output_flush(&err);
    else if (s != FLOE_INTERRUPTED) /* after Ctrl-C, a full pipe must not hold the command up */
        cli_output_flush(NULL);
    if (s) report_failure(&call, s, &err);
    if (cli_has(&call, FLAG_STATS) && !call.misused) cli_report_traffic(&call);

    cli_call_release(&call);
    if (!s) return EXIT_DONE;
    cli_obey_stop();
    return call.misused ? EXIT_WRONG_CALL : EXIT_FAILED;
}
