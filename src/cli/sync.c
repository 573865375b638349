/* floeberg pull, floeberg push and floeberg status */
#include "human.h"
#include "json.h"
#include "output.h"
#include "path_list.h"
#include "report.h"
#include "session.h"

#include <errno.h>
#include <floeberg/sync.h>
#include <inttypes.h>
#include <sys/stat.h>

static const char *folder_of(const cli_call *call) { return call->operands.items[1]; }

/* Without --branch or --at, the call is as if it named the branch that the folder follows. Only a folder that
 * follows no store yet may make one. */
static floe_status open_store(cli_call *call, uint64_t flags, floe_error *err) {
    char *branch;
    if (cli_has(call, FLAG_BRANCH) && cli_has(call, FLAG_AT))
        return cli_misuse(call, err, "give --branch or --at, not both");
    if (strstr(folder_of(call), "://"))
        return cli_misuse(call, err, "FOLDER must be a local folder, not a URL");
    CLI_TRY(floe_sync_branch(folder_of(call), &branch, err));
    floe_status s = FLOE_OK;
    bool recalled = branch && !cli_has(call, FLAG_BRANCH) && !cli_has(call, FLAG_AT);
    if (recalled) s = cli_words_add(&call->values[FLAG_BRANCH], branch, err);
    if (!s) s = cli_open_store(call, branch ? 0 : flags, err);
    if (s == FLOE_NOT_FOUND && recalled && strcmp(branch, "main"))
        call->advice = "if the folder's branch is gone, --branch NAME --switch makes it follow another";
    floe_free(branch);
    return s;
}

static floe_status print_change(void *context, const floe_sync_change *change, floe_error *err) {
    static const char *const sides[] = {
        [FLOE_SYNC_FOLDER] = "folder", [FLOE_SYNC_STORE] = "store", [FLOE_SYNC_BOTH] = "both"};
    static const char *const letters[] = {
        [FLOE_CHANGE_ADDED] = "A", [FLOE_CHANGE_REPLACED] = "M", [FLOE_CHANGE_REMOVED] = "D"};
    const cli_call *call = context;
    const char *letter = change->reason ? "C" : letters[change->kind];
    bool is_status = !strcmp(call->command->name, "status");
    if (cli_has(call, FLAG_JSON)) {
        cli_json_begin();
        cli_json_string("change", letter);
        cli_json_string("path", change->path);
        cli_json_string("side", sides[change->side]);
        if (change->reason) cli_json_string("reason", change->reason);
        cli_json_end();
    } else if (change->reason && !is_status) {
        cli_report("conflict: '%s': %s", change->path, change->reason);
    } else {
        if (is_status) cli_printf("%s\t", sides[change->side]);
        cli_printf("%s\t", letter);
        cli_print_path(change->path);
        cli_write(cli_has(call, FLAG_NULL) && is_status ? "" : "\n", 1);
    }
    return cli_output_check(err);
}

static floe_sync_options options_of(cli_call *call) {
    floe_sync_options options = FLOE_SYNC_OPTIONS_INIT;
    if (cli_has(call, FLAG_DRY_RUN)) options.flags |= FLOE_SYNC_DRY_RUN;
    if (cli_chose(call, FLAG_PREFER, "ours")) options.flags |= FLOE_SYNC_PREFER_OURS;
    if (cli_chose(call, FLAG_PREFER, "theirs")) options.flags |= FLOE_SYNC_PREFER_THEIRS;
    if (cli_has(call, FLAG_SWITCH)) options.flags |= FLOE_SYNC_SWITCH;
    if (cli_has(call, FLAG_RESELECT)) options.flags |= FLOE_SYNC_RESELECT;
    if (cli_has(call, FLAG_FORCE)) options.flags |= FLOE_SYNC_FORCE;
    if (cli_chose(call, FLAG_COMPRESS, "none")) options.flags |= FLOE_SYNC_NO_COMPRESSION;
    options.filter = cli_value(call, FLAG_FILTER);
    options.message = cli_value(call, FLAG_MESSAGE);
    options.visit = print_change;
    options.context = call;
    return options;
}

static void end_json_summary(const floe_sync_result *result) {
    cli_json_uint("to_push", result->to_push);
    cli_json_uint("to_pull", result->to_pull);
    cli_json_uint("conflicts", result->conflicts);
    cli_json_end();
}

static void print_pull(const cli_call *call, const floe_sync_result *result) {
    bool dry_run = cli_has(call, FLAG_DRY_RUN);
    if (cli_begin_json_summary(call)) {
        cli_json_uint("added", result->added);
        cli_json_uint("replaced", result->replaced);
        cli_json_uint("removed", result->removed);
        cli_json_uint("bytes", result->bytes);
        end_json_summary(result);
    }
    if (!cli_wants_summary(call)) return;
    if (result->added || result->replaced || result->removed) {
        cli_printf("%s version %" PRIu64 ":", dry_run ? "Dry run of" : "Pulled", result->version);
        if (result->added) cli_printf(" %s added,", cli_number(result->added).text);
        if (result->replaced) cli_printf(" %s replaced,", cli_number(result->replaced).text);
        if (result->removed) cli_printf(" %s removed,", cli_number(result->removed).text);
        cli_printf(" %s %s", cli_size(result->bytes).text, dry_run ? "would be written" : "written");
    } else {
        cli_printf("Nothing to pull from version %" PRIu64, result->version);
    }
    if (result->to_push) cli_printf("; %s to push", cli_count(result->to_push, "change").text);
    cli_print("\n");
}

static floe_status run_pull(cli_call *call, floe_error *err) {
    floe_sync_options options = options_of(call);
    floe_sync_result result = FLOE_SYNC_RESULT_INIT;
    CLI_TRY(cli_gather_paths(call, 2, err));
    CLI_TRY(open_store(call, 0, err));
    options.paths = call->paths.items;
    options.path_count = call->paths.count;
    floe_status s = floe_store_pull(call->store, folder_of(call), &options, &result, err);
    if (!s || (s == FLOE_CONFLICT && (result.added || result.replaced || result.removed)))
        print_pull(call, &result);
    if (s == FLOE_INTERRUPTED) call->advice = "run the command again to go on";
    return s;
}

static floe_status run_push(cli_call *call, floe_error *err) {
    floe_sync_options options = options_of(call);
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    struct stat st;
    /* A mistyped folder must not leave a new, empty store behind. */
    int failure = stat(folder_of(call), &st) ? errno : S_ISDIR(st.st_mode) ? 0 : ENOTDIR;
    if (failure && !strstr(folder_of(call), "://"))
        return floe_error_set(err, FLOE_IO, "cannot open the folder '%.500s': %s", folder_of(call),
                              strerror(failure));
    CLI_TRY(open_store(call, FLOE_STORE_CREATE, err));
    floe_status s = floe_store_push(call->store, folder_of(call), &options, &result, err);
    if (s == FLOE_INTERRUPTED || s == FLOE_UNKNOWN_OUTCOME) call->advice = "run the command again to go on";
    return s ? s : cli_print_commit(call, &result, err);
}

static floe_status run_status(cli_call *call, floe_error *err) {
    floe_sync_options options = options_of(call);
    floe_sync_result result = FLOE_SYNC_RESULT_INIT;
    CLI_TRY(open_store(call, 0, err));
    CLI_TRY(floe_store_status(call->store, folder_of(call), &options, &result, err));
    if (cli_begin_json_summary(call)) end_json_summary(&result);
    if (!cli_wants_summary(call) || cli_has(call, FLAG_NULL)) return FLOE_OK;
    if (result.to_push || result.to_pull || result.conflicts)
        cli_printf("Against version %" PRIu64 ": %s to push, %s to pull, %s in conflict\n", result.version,
                   cli_number(result.to_push).text, cli_number(result.to_pull).text,
                   cli_number(result.conflicts).text);
    else
        cli_printf("The folder is in step with version %" PRIu64 "\n", result.version);
    return FLOE_OK;
}

const cli_command cli_pull = {
    .name = "pull",
    .operands = {"STORE", "FOLDER", "[PATH...]"},
    .flags = FLAGS_OF_READS | FLAG(BRANCH) | FLAG(DRY_RUN) | FLAG(FILTER) | FLAG(PREFER) | FLAG(SWITCH) |
             FLAG(RESELECT),
    .idle_flags = FLAG(MESSAGE),
    .summary = "bring a branch's changes into a local folder",
    .description =
        "Writes the files that have changed in the store into FOLDER, and removes those that are gone.\n"
        "It never overwrites an edit that was not pushed: a file that has changed on both sides is a\n"
        "conflict, and stays as it is. FOLDER/.floeberg remembers the branch, the PATHs and the filter.\n"
        "Later PATHs are added to those, and a later filter replaces the old one.",
    .examples =
        {
            {"s3://bucket/photos work", "everything at first, and later only the changes"},
            {"store work train --filter \"label = 'cat'\"", "follow only a part of the store"},
            {"store work --prefer theirs", "discard the folder's copy of each conflict"},
        },
    .run = run_pull,
};

const cli_command cli_push = {
    .name = "push",
    .operands = {"STORE", "FOLDER"},
    .flags = FLAGS_OF_COMMITS | FLAG(PREFER) | FLAG(SWITCH) | FLAG(FORCE) | FLAG(COMPRESS),
    .summary = "commit the changes of a local folder",
    .description =
        "Commits the files that were added, changed, moved or deleted in FOLDER since it was last pulled\n"
        "or pushed. Files keep their labels, and those that the folder never had are left alone.\n"
        "If one of them has changed in the store too, that is a conflict, and nothing is committed.\n"
        "The first push makes the store if its place is empty.",
    .examples =
        {
            {"s3://bucket/photos work -m 'Crop the blurry ones'", "commit to the folder's branch"},
            {"store work --branch review --switch", "go on on another branch"},
            {"store work --prefer ours", "send the folder's copy of each conflict"},
        },
    .run = run_push,
};

const cli_command cli_status = {
    .name = "status",
    .operands = {"STORE", "FOLDER"},
    .flags = FLAGS_OF_READS | FLAG(BRANCH) | FLAG(SWITCH) | FLAG(NULL),
    .idle_flags = FLAG(MESSAGE) | FLAG(DRY_RUN),
    .summary = "list what pull and push would change",
    .description =
        "Prints a line for each file that differs between FOLDER and its branch: where it has changed\n"
        "(folder, store or both), then A (added), M (modified), D (deleted) or C (conflict), and the path.",
    .examples = {{"s3://bucket/photos work", "what there is to pull and to push"}},
    .run = run_status,
};
