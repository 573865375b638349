/* floeberg mv and floeberg cp */
#include "session.h"

static floe_status begin(cli_call *call, floe_error *err) {
    CLI_TRY(cli_open_store(call, 0, err));
    return cli_begin(call, err);
}

static unsigned flags_of(const cli_call *call) { return cli_has(call, FLAG_FORCE) ? FLOE_TRANSFER_FORCE : 0; }

static floe_status finish(cli_call *call, floe_status s, floe_error *err) {
    if (s == FLOE_EXISTS && !cli_has(call, FLAG_FORCE))
        call->advice =
            "DEST is the new path itself, not a folder to go into. --force replaces files that are there";
    return s ? s : cli_commit(call, err);
}

static floe_status run_mv(cli_call *call, floe_error *err) {
    const char *const *words = call->operands.items;
    CLI_TRY(begin(call, err));
    return finish(call, floe_txn_move(call->txn, words[1], words[2], flags_of(call), err), err);
}

static floe_status run_cp(cli_call *call, floe_error *err) {
    const char *const *words = call->operands.items, *at = cli_value(call, FLAG_AT);
    CLI_TRY(begin(call, err));
    return finish(call, floe_txn_copy(call->txn, words[1], words[2], at, flags_of(call), err), err);
}

const cli_command cli_mv = {
    .name = "mv",
    .operands = {"STORE", "SOURCE", "DEST"},
    .operands_are_stored = true,
    .flags = FLAGS_OF_COMMITS | FLAG(FORCE),
    .summary = "rename a file or a folder, in a new version",
    .description =
        "Renames a file or a folder in one commit. Files keep their labels, times and modes, and no content\n"
        "is read or written. DEST is the new path itself, and must be free unless --force is given.",
    .examples =
        {
            {"store raw images", "a folder"},
            {"store new/cat.jpg photos/cat.jpg --force", "one file, over another"},
        },
    .run = run_mv,
};

const cli_command cli_cp = {
    .name = "cp",
    .operands = {"STORE", "SOURCE", "DEST"},
    .operands_are_stored = true,
    .flags = FLAGS_OF_COMMITS | FLAG(FORCE) | FLAG(AT),
    .summary = "copy a file or a folder, in a new version",
    .description =
        "Copies a file or a folder within the store, in one commit, with its labels, times and modes. The\n"
        "copies share the stored bytes, so no content is read or written. DEST is the new path itself, and\n"
        "must be free unless --force is given. --at takes SOURCE from another version.",
    .examples =
        {
            {"store model.bin best/model.bin", "one file, of any size"},
            {"store labels labels-v1 --at train-v1", "a folder as it was at a tag"},
        },
    .run = run_cp,
};
