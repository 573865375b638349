/* floeberg annotate */
#include "path_list.h"
#include "session.h"

static floe_status run(cli_call *call, floe_error *err) {
    unsigned flags = cli_has(call, FLAG_IGNORE_MISSING) ? FLOE_LABELS_IGNORE_MISSING : 0;
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(cli_read_table(call, call->operands.items[1], err));
    CLI_TRY(cli_begin(call, err));
    CLI_TRY(floe_txn_annotate_from(call->txn, call->labels, flags, err));
    return cli_commit(call, err);
}

const cli_command cli_annotate = {
    .name = "annotate",
    .operands = {"STORE", "TABLE"},
    .flags = FLAGS_OF_COMMITS | FLAGS_OF_TABLES | FLAG(IGNORE_MISSING),
    .summary = "set files' attributes from a table, in a new version",
    .description =
        "Merges TABLE into the files' attributes. TABLE is CSV, TSV, JSON Lines, a JSON array or Parquet,\n"
        "plain or compressed, or - for standard input. A column such as path or file_name names the file.\n"
        "An empty cell changes nothing, and a JSON null removes its key. Parquet's columns become typed\n"
        "columns. No content is read or written.",
    .examples =
        {
            {"store labels.csv", "a header such as path,label,split and a row for each file"},
            {"store train.csv --path-template 'train/{id}.jpg'",
             "where the column id has only part of the path"},
            {"store scores.parquet", "numbers, dates and embeddings keep their types"},
            {"store captions.jsonl --dry-run", "see which files would change"},
        },
    .run = run,
};
