/* What commands share in using a store: opening it by the call's flags, and committing. */
#include "session.h"

#include "human.h"
#include "json.h"
#include "output.h"
#include "process.h"
#include "report.h"

#include <floeberg/maintenance.h>
#include <inttypes.h>
#include <stdio.h>

floe_s3_options cli_s3_options(const cli_call *call) {
    floe_s3_options options = FLOE_S3_OPTIONS_INIT;
    options.anonymous = cli_has(call, FLAG_ANONYMOUS);
    return options;
}

floe_store_options cli_store_options(const cli_call *call, uint64_t flags, floe_s3_options *s3) {
    floe_store_options options = FLOE_STORE_OPTIONS_INIT;
    const char *branch = cli_value(call, FLAG_BRANCH);
    if (branch && strcmp(branch, "main"))
        flags &= ~(uint64_t)FLOE_STORE_CREATE; /* a new store has no other */
    options.flags = flags;
    if (cli_has(call, FLAG_SINGLE_WRITER)) options.flags |= FLOE_STORE_SINGLE_WRITER;
    if (cli_has(call, FLAG_DRY_RUN) && (flags & FLOE_STORE_CREATE)) options.flags |= FLOE_STORE_PRETEND;
    /* For a call that commits, --at says only where its source lies. */
    bool commits = branch || (call->command->flags & FLAG(MESSAGE) && call->operands.count > 1);
    options.at = commits ? branch : cli_value(call, FLAG_AT);
    *s3 = cli_s3_options(call);
    options.s3 = s3;
    options.warn = cli_warn;
    options.interrupted = cli_is_stopping;
    if (!cli_has(call, FLAG_QUIET) && cli_progress_is_possible()) options.progress = cli_progress_show;
    return options;
}

floe_status cli_open_store(cli_call *call, uint64_t flags, floe_error *err) {
    floe_s3_options s3;
    floe_store_options options = cli_store_options(call, flags, &s3);
    const char *branch = cli_value(call, FLAG_BRANCH);
    CLI_TRY(floe_store_open(call->operands.items[0], &options, &call->store, err));
    if (!branch || floe_store_branch(call->store)) return FLOE_OK;
    return floe_error_set(err, FLOE_INVALID,
                          "'%s' is not a branch, so it takes no commit: start a branch there", branch);
}

floe_status cli_select(cli_call *call, const char *path, floe_subset **out, floe_error *err) {
    floe_subset_filter filter = {.size = sizeof filter,
                                 .folder = path,
                                 .where = call->where,
                                 .where_count = call->values[FLAG_WHERE].count,
                                 .expression = call->filter};
    return floe_subset_select(call->store, &filter, out, err);
}

uint64_t cli_maintenance_flags(const cli_call *call) {
    return cli_has(call, FLAG_DRY_RUN) ? FLOE_MAINTENANCE_DRY_RUN : 0;
}

bool cli_begin_json_summary(const cli_call *call) {
    if (!cli_has(call, FLAG_JSON)) return false;
    cli_json_begin();
    cli_json_uint("version", floe_store_version(call->store));
    return true;
}

const char *cli_change_letter(floe_change_kind kind) {
    static const char *const letters[] = {
        [FLOE_CHANGE_ADDED] = "A", [FLOE_CHANGE_REPLACED] = "M", [FLOE_CHANGE_REMOVED] = "D"};
    return letters[kind];
}

void cli_print_change(void *context, floe_change_kind kind, const char *path) {
    if (cli_has(context, FLAG_JSON)) {
        cli_json_line("change", cli_change_letter(kind), "path", path);
    } else {
        cli_printf("%s\t", cli_change_letter(kind));
        cli_print_path(path);
        cli_write(cli_has(context, FLAG_NULL) && !cli_has(context, FLAG_DRY_RUN) ? "" : "\n", 1);
    }
}

floe_txn_options cli_txn_options(cli_call *call) {
    floe_txn_options options = FLOE_TXN_OPTIONS_INIT;
    options.message = cli_value(call, FLAG_MESSAGE);
    if (cli_chose(call, FLAG_COMPRESS, "none")) options.flags |= FLOE_TXN_NO_COMPRESSION;
    if (cli_has(call, FLAG_DRY_RUN)) {
        options.flags |= FLOE_TXN_DRY_RUN;
        options.changed = cli_print_change;
        options.context = call;
    }
    return options;
}

floe_status cli_begin(cli_call *call, floe_error *err) {
    floe_txn_options options = cli_txn_options(call);
    return floe_txn_begin(call->store, &options, &call->txn, err);
}

static void finish_commit_json(const floe_commit_result *result) {
    cli_json_bool("committed", result->version);
    cli_json_snapshot(result->version, result->snapshot_id);
    cli_json_uint("added", result->added);
    cli_json_uint("replaced", result->replaced);
    cli_json_uint("removed", result->removed);
    cli_json_uint("skipped", result->skipped);
    cli_json_uint("bytes_written", result->bytes_written);
    cli_json_end();
}

static void print_commit(cli_call *call, const floe_commit_result *result) {
    bool dry_run = cli_has(call, FLAG_DRY_RUN);
    if (!result->version && !result->added && !result->replaced && !result->removed &&
        !result->bytes_written) {
        cli_printf("Nothing to change: the store stays at version %" PRIu64 "\n",
                   floe_store_version(call->store));
        return;
    }
    if (dry_run)
        cli_print("Dry run:");
    else
        cli_printf("Version %" PRIu64 ":", result->version);
    if (result->added) cli_printf(" %s added,", cli_number(result->added).text);
    if (result->replaced) cli_printf(" %s replaced,", cli_number(result->replaced).text);
    if (result->removed) cli_printf(" %s removed,", cli_number(result->removed).text);
    if (result->skipped) cli_printf(" %s unchanged,", cli_number(result->skipped).text);
    cli_printf(" %s %s\n", cli_size(result->bytes_written).text, dry_run ? "would be written" : "written");
}

floe_status cli_commit(cli_call *call, floe_error *err) {
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    CLI_TRY(cli_check_stop(err));
    CLI_TRY(floe_txn_commit(call->txn, &result, err));
    return cli_print_commit(call, &result, err);
}

floe_status cli_print_commit(cli_call *call, const floe_commit_result *result, floe_error *err) {
    if (cli_begin_json_summary(call)) finish_commit_json(result);
    if (cli_wants_summary(call)) print_commit(call, result);

    floe_error cause;
    if (!result->version || !cli_output_flush(&cause)) return FLOE_OK;
    return floe_error_set(err, FLOE_IO, "version %" PRIu64 " was committed, but its summary is lost: %s",
                          result->version, cause.message);
}

void cli_print_problem(void *call, const char *path, const char *message) {
    if (cli_has(call, FLAG_JSON))
        cli_json_line("path", path, "problem", message);
    else
        cli_report("%s", message);
}

void cli_print_done(cli_call *call, const char *verb, const char *noun, const floe_progress *done,
                    const char *moved) {
    uint64_t version = floe_store_version(call->store);
    if (cli_begin_json_summary(call)) {
        char plural[32];
        snprintf(plural, sizeof plural, "%ss", noun);
        cli_json_uint(plural, done->files);
        cli_json_uint("bytes", done->bytes);
        cli_json_end();
    }
    if (!cli_wants_summary(call)) return;
    cli_printf("%s %s of version %" PRIu64 ": %s %s", verb, cli_count(done->files, noun).text, version,
               cli_size(done->bytes - done->skipped_bytes).text, moved);
    if (done->skipped_files) cli_printf(", %s already there", cli_count(done->skipped_files, noun).text);
    cli_print("\n");
}
