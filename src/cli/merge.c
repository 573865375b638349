/* floeberg merge */
#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <floeberg/merge.h>

enum { LONGEST_VALUE = 60 };

typedef struct {
    cli_call *call;
    uint64_t conflicts;
} listing;

static void add_value(const char *name, const char *json) {
    if (json)
        cli_json_embed(name, json);
    else
        cli_json_null(name);
}

static void print_as_json(const floe_merge_conflict *c) {
    cli_json_begin();
    cli_json_string("conflict", floe_merge_conflict_name(c->kind));
    cli_json_string("path", c->path);
    cli_json_string("our_path", c->our_path);
    cli_json_string("their_path", c->their_path);
    cli_json_string("key", c->key);
    add_value("base", c->base_value);
    add_value("ours", c->our_value);
    add_value("theirs", c->their_value);
    cli_json_end();
}

/* An embedding would fill the screen. */
static void print_value(const char *before, const char *json) {
    floe_view text = cli_view_of(json ? json : "none");
    bool is_cut = text.len > LONGEST_VALUE;
    if (is_cut) text.len = LONGEST_VALUE;
    while (is_cut && text.len && (text.data[text.len] & 0xc0) == 0x80) text.len--;
    cli_print(before);
    cli_print_safely(text);
    if (is_cut) cli_print("...");
}

static void print_path(const char *before, const char *path) {
    cli_print(before);
    cli_print_safely(cli_view_of(path));
}

static void print_deletion(const floe_merge_conflict *c) {
    const char *kept = c->our_path ? c->our_path : c->their_path;
    cli_print(c->our_path ? "theirs deleted it, and ours " : "ours deleted it, and theirs ");
    if (strcmp(kept, c->path))
        print_path("moved it to ", kept);
    else
        cli_print("changed it");
}

static void print_cause(const floe_merge_conflict *c) {
    switch (c->kind) {
    case FLOE_MERGE_CONTENT: cli_print("both changed its content"); break;
    case FLOE_MERGE_ADDED: cli_print("both added it, with different content"); break;
    case FLOE_MERGE_MODE: cli_print("they gave it different permissions"); break;
    case FLOE_MERGE_PATH: cli_print("each put another file there"); break;
    case FLOE_MERGE_DELETED: print_deletion(c); break;
    case FLOE_MERGE_LABEL:
        print_path("label ", c->key);
        print_value(": ours has ", c->our_value);
        print_value(", theirs ", c->their_value);
        print_value(", the base ", c->base_value);
        break;
    case FLOE_MERGE_MOVED:
        print_path("ours has it at ", c->our_path);
        print_path(", and theirs at ", c->their_path);
        break;
    case FLOE_MERGE_FOLDER:
        cli_print(strcmp(c->path, c->our_path) ? "a folder in ours, and a file in theirs"
                                               : "a file in ours, and a folder in theirs");
        break;
    }
}

static void print_conflict(void *context, const floe_merge_conflict *conflict) {
    listing *l = context;
    l->conflicts++;
    if (conflict->kind == FLOE_MERGE_DELETED && !cli_has(l->call, FLAG_PREFER))
        l->call->advice =
            "a file also counts as deleted if one side has both moved it and changed its content";
    if (cli_has(l->call, FLAG_JSON)) {
        print_as_json(conflict);
    } else if (!cli_has(l->call, FLAG_PREFER) || cli_wants_summary(l->call)) {
        cli_print("C\t");
        cli_print_path(conflict->path);
        cli_print("\t");
        print_cause(conflict);
        cli_print("\n");
    }
}

static floe_status run(cli_call *call, floe_error *err) {
    listing listed = {.call = call};
    floe_merge_options options = {sizeof options, .base = cli_value(call, FLAG_BASE), print_conflict,
                                  &listed};
    floe_txn_options commit = cli_txn_options(call);
    floe_commit_result result = FLOE_COMMIT_RESULT_INIT;
    if (cli_chose(call, FLAG_PREFER, "ours")) options.flags = FLOE_MERGE_PREFER_OURS;
    if (cli_chose(call, FLAG_PREFER, "theirs")) options.flags = FLOE_MERGE_PREFER_THEIRS;
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_store_merge(call->store, call->operands.items[1], &options, &commit, &result, err));
    if (listed.conflicts && cli_wants_summary(call))
        cli_printf("%s %s in favour of %s\n", cli_has(call, FLAG_DRY_RUN) ? "Would settle" : "Settled",
                   cli_count(listed.conflicts, "conflict").text,
                   options.flags == FLOE_MERGE_PREFER_OURS ? "ours" : "theirs");
    return cli_print_commit(call, &result, err);
}

const cli_command cli_merge = {
    .name = "merge",
    .operands = {"STORE", "REF"},
    .flags = FLAGS_OF_COMMITS | FLAG(PREFER) | FLAG(BASE),
    .summary = "bring a branch's changes into main, or into another branch",
    .description =
        "Commits what REF (theirs) has changed since it parted from main or --branch (ours): file by file,\n"
        "label by label, and following moves. If both changed the same thing, it lists the conflicts and\n"
        "commits nothing, unless --prefer settles them. No content is read or written.",
    .examples =
        {
            {"store review --dry-run", "see what would change, or what conflicts"},
            {"store review --prefer theirs", "merge it, and let review win the conflicts"},
            {"store main --branch review", "bring the branch up to date"},
        },
    .run = run,
};
