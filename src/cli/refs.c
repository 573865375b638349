/* What tag and branch share. */
#include "refs.h"

#include "human.h"
#include "json.h"
#include "output.h"
#include "session.h"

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

floe_status cli_run_refs(cli_call *call, floe_ref_kind kind, floe_error *err) {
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
