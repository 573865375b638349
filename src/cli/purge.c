/* floeberg purge */
#include "human.h"
#include "json.h"
#include "output.h"
#include "path_list.h"
#include "process.h"
#include "report.h"
#include "session.h"

#include <floeberg/erasure.h>

#include <poll.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

enum { PATHS_SHOWN = 10 };

static void print_erased(void *context, const char *path) {
    if (cli_has(context, FLAG_JSON)) {
        cli_json_line("path", path);
    } else {
        cli_print_path(path);
        cli_write(cli_has(context, FLAG_NULL) ? "" : "\n", 1);
    }
}

static void report_copy(void *context, const char *path, const char *original) {
    (void)context;
    cli_report("'%.400s' is a copy of '%.400s'", path, original);
}

static void print_copy(void *context, const char *path, const char *original) {
    if (cli_has(context, FLAG_JSON))
        cli_json_line("copy", path, "of", original);
    else
        report_copy(context, path, original);
}

/* Says no more than was checked. */
static void print_conclusion(const floe_purge_result *r, bool keeps_copies) {
    if (r->resumed)
        cli_print("This finishes a purge that was cut short\n");
    else if (keeps_copies && r->copies_found)
        cli_printf("The names are gone. Kept %s with the same bytes\n",
                   cli_count(r->copies_found, "other file").text);
    else if (r->paths_missing)
        cli_printf("The names are gone. No version had %s, so copies of those bytes were not looked for\n",
                   cli_count(r->paths_missing, "given path").text);
    else if (!r->files)
        cli_print("No version had such a file\n");
    else
        cli_print("No trace is left in the store's listings, packs, indexes and manifests\n");
}

static void print_result(cli_call *call, const floe_purge_result *r, uint64_t copies) {
    bool dry_run = cli_has(call, FLAG_DRY_RUN);
    if (cli_begin_json_summary(call)) {
        cli_json_uint("files", r->files);
        cli_json_uint("copies", r->copies);
        cli_json_uint("bytes", r->bytes);
        cli_json_uint("nameless_bytes", r->nameless_bytes);
        cli_json_uint("listings_rewritten", r->listings_rewritten);
        cli_json_uint("packs_rewritten", r->packs_rewritten);
        cli_json_uint("packs_dropped", r->packs_dropped);
        cli_json_uint("bytes_written", r->bytes_written);
        cli_json_uint("versions_rewritten", r->versions_rewritten);
        cli_json_uint("objects_removed", r->objects_removed);
        cli_json_uint("uploads_aborted", r->uploads_aborted);
        cli_json_uint("old_versions_removed", r->old_versions_removed);
        cli_json_uint("copies_found", r->copies_found);
        cli_json_uint("paths_missing", r->paths_missing);
        cli_json_bool("resumed", r->resumed);
        cli_json_end();
    }
    if (!cli_wants_summary(call)) return;
    cli_printf(dry_run ? "Dry run: would erase %s (%s in all versions), rewrite %s, drop %s and write %s\n"
                       : "Erased %s (%s in all versions), rewrote %s, dropped %s and wrote %s\n",
               cli_count(r->files, "file").text, cli_size(r->bytes).text,
               cli_count(r->packs_rewritten, "pack").text, cli_count(r->packs_dropped, "pack").text,
               cli_size(r->bytes_written).text);
    if (r->nameless_bytes)
        cli_printf("%s %s of files whose names were gone already\n",
                   dry_run ? "Would also erase" : "Also erased", cli_size(r->nameless_bytes).text);
    if (dry_run) return;
    cli_printf("Rewrote %s and %s; removed %s, %s and %s\n", cli_count(r->versions_rewritten, "version").text,
               cli_count(r->listings_rewritten, "listing").text, cli_count(r->objects_removed, "object").text,
               cli_count(r->uploads_aborted, "partial upload").text,
               cli_count(r->old_versions_removed, "old object version").text);
    print_conclusion(r, copies == FLOE_COPIES_KEEP);
}

static void show_some(void *shown, const char *path) {
    if (++*(uint64_t *)shown <= PATHS_SHOWN) cli_report("to be erased: %s", path);
}

static bool is_answer_yes(void) {
    char answer[8] = "", byte;
    for (size_t length = 0; length < sizeof answer - 1;) {
        ssize_t got = read(STDIN_FILENO, &byte, 1);
        if (got < 0 && !cli_stop_signal() && cli_may_retry(STDIN_FILENO, POLLIN)) continue;
        if (got <= 0 || byte == '\n' || byte == '\r') break;
        answer[length++] = byte;
    }
    return !strcasecmp(answer, "y") || !strcasecmp(answer, "yes");
}

static floe_status confirm(cli_call *call, floe_purge_options options, floe_error *err) {
    floe_purge_result plan = FLOE_PURGE_RESULT_INIT;
    uint64_t shown = 0;
    options.flags |= FLOE_MAINTENANCE_DRY_RUN;
    options.erased = show_some;
    options.copy_found = report_copy;
    options.context = &shown;
    CLI_TRY(floe_store_purge(call->store, &options, &plan, err));
    cli_progress_hide();
    if (plan.resumed && !plan.files)
        fputs("Finish the purge that was cut short? [y/N] ", stderr);
    else if (plan.nameless_bytes)
        fprintf(stderr,
                "Erase %s (%s) from every version, branch and tag, and %s that no version needs, for good? "
                "[y/N] ",
                cli_count(plan.files, "file").text, cli_size(plan.bytes).text,
                cli_size(plan.nameless_bytes).text);
    else
        fprintf(stderr, "Erase %s (%s) from every version, branch and tag, for good? [y/N] ",
                cli_count(plan.files, "file").text, cli_size(plan.bytes).text);
    bool yes = is_answer_yes();
    if (!isatty(STDIN_FILENO)) fputc('\n', stderr);
    CLI_TRY(cli_check_stop(err));
    return yes ? FLOE_OK : floe_error_set(err, FLOE_DENIED, "nothing was erased: answer yes, or give --yes");
}

static floe_status run(cli_call *call, floe_error *err) {
    if (call->operands.count == 1 && !cli_has(call, FLAG_FROM) && !cli_selects(call))
        return cli_misuse(call, err, "purge needs a PATH, --from LIST, --where KEY=VALUE or --filter EXPR");
    if (cli_has(call, FLAG_CHANGED) && !call->filter)
        return cli_misuse(call, err, "--changed needs --filter");
    CLI_TRY(cli_gather_paths(call, 1, err));
    floe_purge_options options = {.size = sizeof options,
                                  .flags = cli_maintenance_flags(call),
                                  .paths = call->paths.items,
                                  .path_count = call->paths.count,
                                  .where = call->where,
                                  .where_count = call->values[FLAG_WHERE].count,
                                  .erased = print_erased,
                                  .survived = cli_print_problem,
                                  .context = call,
                                  .copy_found = print_copy,
                                  .expression = call->filter};
    floe_purge_result result = FLOE_PURGE_RESULT_INIT;
    if (cli_has(call, FLAG_RECURSIVE)) options.flags |= FLOE_PURGE_RECURSIVE;
    if (cli_has(call, FLAG_IGNORE_MISSING)) options.flags |= FLOE_PURGE_IGNORE_MISSING;
    if (cli_chose(call, FLAG_COPIES, "erase")) options.copies = FLOE_COPIES_ERASE;
    if (cli_chose(call, FLAG_COPIES, "keep")) options.copies = FLOE_COPIES_KEEP;
    if (cli_chose(call, FLAG_CHANGED, "erase")) options.changed = FLOE_CHANGED_ERASE;
    if (cli_chose(call, FLAG_CHANGED, "keep")) options.changed = FLOE_CHANGED_KEEP;
    if (!call->paths.count && cli_has(call, FLAG_FROM))
        return floe_error_set(err, FLOE_INVALID, "the LIST holds no path, so nothing was erased");
    CLI_TRY(cli_open_store(call, 0, err));
    if (!cli_has(call, FLAG_YES) && !cli_has(call, FLAG_DRY_RUN)) CLI_TRY(confirm(call, options, err));
    CLI_TRY(floe_store_purge(call->store, &options, &result, err));
    print_result(call, &result, options.copies);
    return FLOE_OK;
}

const cli_command cli_purge = {
    .name = "purge",
    .operands = {"STORE", "[PATH...]"},
    .flags = FLAG(RECURSIVE) | FLAG(FROM) | FLAG(WHERE) | FLAG(FILTER) | FLAG(CHANGED) | FLAG(NULL) |
             FLAG(ENCODING) | FLAG(YES) | FLAG(COPIES) | FLAG(IGNORE_MISSING) | FLAG(DRY_RUN) |
             FLAG(SINGLE_WRITER),
    .summary = "erase files from all history, for good",
    .description =
        "Removes the files' bytes and names from every version, branch and tag, and then searches the store\n"
        "for them. A moved file goes with its earlier names. It asks first. It changes nothing if a PATH or\n"
        "--where matches nothing, or if other files have the same bytes and --copies is not given. Writers\n"
        "that are at work meanwhile fail, and can try again. If it is cut short, run it again.\n"
        "--filter goes by the latest labels, so it spares a file that met it only before a relabelling.",
    .examples =
        {
            {"store -r people/1207", "a folder"},
            {"store --where owner=1207 --dry-run", "see which files ever had an attribute"},
            {"store --from takedowns.txt --yes", "the files of a list, without asking"},
            {"store raw/a.jpg --copies erase", "a file, and its bytes under any other name"},
        },
    .run = run,
};
