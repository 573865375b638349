/* floeberg tag and floeberg branch */
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/history.h>
#include <inttypes.h>

static floe_status print_as_json(void *unused, const floe_ref_entry *ref, floe_error *err) {
    (void)unused;
    cli_json_begin();
    cli_json_string("name", ref->name);
    cli_json_uint("version", ref->version);
    cli_json_snapshot(ref->version, ref->snapshot_id);
    cli_json_string("time", ref->version ? cli_exact_time(ref->time_us).text : NULL);
    cli_json_end();
    return cli_output_check(err);
}

static floe_status print_as_text(void *unused, const floe_ref_entry *ref, floe_error *err) {
    (void)unused;
    cli_print_safely(cli_view_of(ref->name));
    cli_printf("\t%" PRIu64 "\t%s\n", ref->version, ref->version ? cli_time(ref->time_us).text : "-");
    return cli_output_check(err);
}

static void print_result(const cli_call *call, const char *name, uint64_t version) {
    if (cli_has(call, FLAG_JSON)) {
        cli_json_begin();
        cli_json_string("name", name);
        cli_json_uint("version", version);
        cli_json_end();
    }
    if (!cli_wants_summary(call)) return;
    bool dry_run = cli_has(call, FLAG_DRY_RUN), deleted = cli_has(call, FLAG_DELETE);
    const char *state = deleted ? (dry_run ? "would be deleted; it is" : "is deleted; it was")
                                : (dry_run ? "would be" : "is");
    cli_printf("%s %s ", dry_run ? "Dry run: the" : "The", call->command->name);
    cli_print_safely(cli_view_of(name));
    cli_printf(" %s at version %" PRIu64 "\n", state, version);
}

static floe_status check_call(cli_call *call, floe_error *err) {
    size_t given = call->operands.count - 1;
    if (cli_has(call, FLAG_DELETE) && cli_has(call, FLAG_FAST_FORWARD))
        return cli_misuse(call, err, "--delete and --fast-forward do not go together");
    if (cli_has(call, FLAG_DELETE) && given != 1) return cli_misuse(call, err, "--delete takes one NAME");
    if (cli_has(call, FLAG_FAST_FORWARD) && given != 2)
        return cli_misuse(call, err, "--fast-forward needs a NAME and a REF");
    return FLOE_OK;
}

static floe_status run(cli_call *call, floe_error *err) {
    floe_ref_kind kind = strcmp(call->command->name, "tag") ? FLOE_REF_BRANCH : FLOE_REF_TAG;
    const cli_words *words = &call->operands;
    CLI_TRY(check_call(call, err));
    CLI_TRY(cli_open_store(call, 0, err));
    if (words->count == 1)
        return floe_store_refs(call->store, kind, cli_has(call, FLAG_JSON) ? print_as_json : print_as_text,
                               NULL, err);
    const char *name = words->items[1], *ref = words->count > 2 ? words->items[2] : "main";
    unsigned flags = cli_has(call, FLAG_DRY_RUN) ? FLOE_REF_DRY_RUN : 0;
    uint64_t version;
    if (cli_has(call, FLAG_DELETE))
        CLI_TRY(floe_store_delete_ref(call->store, kind, name, flags, &version, err));
    else if (cli_has(call, FLAG_FAST_FORWARD))
        CLI_TRY(floe_store_fast_forward(call->store, name, ref, flags, &version, err));
    else
        CLI_TRY(floe_store_create_ref(call->store, kind, name, ref, flags, &version, err));
    print_result(call, name, version);
    return FLOE_OK;
}

const cli_command cli_tag = {
    .name = "tag",
    .operands = {"STORE", "[NAME]", "[REF]"},
    .flags = FLAG(DELETE) | FLAG(DRY_RUN) | FLAG(SINGLE_WRITER),
    .summary = "name a version and keep it, or list the tags",
    .description =
        "Gives a version a name, which never moves. gc keeps the version until the tag is deleted. REF is a\n"
        "version, a tag, a branch or a time; the default is main. Without NAME, it lists the tags.",
    .examples =
        {
            {"store train-v1", "tag the newest version"},
            {"store january 2025-01-31T23:59Z", "tag the version of that time"},
            {"store -d train-v1", "let gc have it"},
        },
    .run = run,
};

const cli_command cli_branch = {
    .name = "branch",
    .operands = {"STORE", "[NAME]", "[REF]"},
    .flags = FLAG(DELETE) | FLAG(FAST_FORWARD) | FLAG(DRY_RUN) | FLAG(SINGLE_WRITER),
    .summary = "start or publish a branch, or list the branches",
    .description =
        "Starts a line of commits at REF, and copies nothing. Commit to it with --branch NAME, and read it\n"
        "with --at NAME. The default REF is main. Without NAME, it lists the branches.",
    .examples =
        {
            {"store review", "start a branch at the newest version"},
            {"store --fast-forward main review", "publish it, unless main has moved meanwhile"},
            {"store -d review", "delete it"},
        },
    .run = run,
};
