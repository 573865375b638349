/* floeberg get */
#include "output.h"
#include "path_list.h"
#include "session.h"

static floe_status limit_to_matches(cli_call *call, floe_extraction *extraction, floe_error *err) {
    floe_subset *matches;
    CLI_TRY(cli_select(call, call->paths.count == 1 ? call->paths.items[0] : NULL, &matches, err));
    floe_status s = floe_extraction_limit(extraction, matches, err);
    floe_subset_close(matches);
    return s;
}

static floe_status run(cli_call *call, floe_error *err) {
    const char *folder = call->operands.items[1];
    bool as_tar = !strcmp(folder, "-");
    if (strstr(folder, "://"))
        return cli_misuse(call, err, "DEST must be a local folder or -, not '%.200s'", folder);
    if (as_tar && cli_output_is_terminal())
        return cli_misuse(call, err, "a tar stream is not for a terminal: send it to a file or a pipe");
    if (as_tar && cli_has(call, FLAG_JSON))
        return cli_misuse(call, err, "--json and a tar stream cannot share standard output");

    floe_extraction *extraction;
    floe_progress done = {0};
    /* An empty LIST asks for nothing, not for everything. */
    bool everything = call->operands.count == 2 && !cli_has(call, FLAG_FROM);
    CLI_TRY(everything ? cli_words_add(&call->paths, "", err) : cli_gather_paths(call, 2, err));
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_extraction_new(call->store, &extraction, err));
    floe_status s;
    unsigned flags = cli_has(call, FLAG_SPECIAL_BITS) ? FLOE_EXTRACT_SPECIAL_BITS : 0;
    if ((s = floe_extraction_set_flags(extraction, flags, err))) goto done;
    if (cli_selects(call) && (s = limit_to_matches(call, extraction, err))) goto done;
    if ((s = floe_extraction_select(extraction, call->paths.items, call->paths.count, err))) goto done;
    s = as_tar ? floe_extraction_write_tar(extraction, cli_output_sink(), NULL, err)
               : floe_extraction_run(extraction, folder, &done, err);
    if (!s && !as_tar) cli_print_done(call, "Got", "file", &done, "written");
done:
    floe_extraction_free(extraction);
    return s;
}

const cli_command cli_get = {
    .name = "get",
    .operands = {"STORE", "DEST", "[PATH...]"},
    .flags = FLAGS_OF_READS | FLAG(FROM) | FLAG(WHERE) | FLAG(FILTER) | FLAG(NULL) | FLAG(ENCODING) |
             FLAG(SPECIAL_BITS),
    .summary = "write files to a local folder, or as a tar stream",
    .description =
        "Writes the named files and folders, or all, under the folder DEST at their full paths, with\n"
        "their times and modes. It replaces files that are there, and never writes outside DEST.\n"
        "A file that is there with the right content is not fetched again.\n"
        "No file becomes set-user-ID or set-group-ID without --special-bits. Of a damaged store it writes\n"
        "what is intact, names what is lost, and fails.\n"
        "With - as DEST, the files go to standard output as a tar stream.",
    .examples =
        {
            {"store out", "everything"},
            {"store - photos > photos.tar", "one folder as a tar archive"},
            {"store out photos/2024 --at 1", "one folder, as it was in version 1"},
            {"s3://bucket/photos out --from wanted.txt", "the files of a list"},
            {"store out --where label=cat", "the files with a label"},
        },
    .run = run,
};
