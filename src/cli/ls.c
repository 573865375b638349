/* floeberg ls */
#include "entry.h"
#include "json.h"
#include "output.h"
#include "session.h"

#include <inttypes.h>

static floe_status print_entry(cli_call *call, const floe_entry *entry, const char *attributes,
                               floe_error *err) {
    if (cli_has(call, FLAG_JSON)) {
        cli_json_begin();
        cli_entry_as_json(entry, attributes);
        cli_json_end();
    } else {
        if (cli_has(call, FLAG_LONG)) cli_entry_as_columns(entry);
        cli_print_path(entry->path);
        cli_write(cli_has(call, FLAG_NULL) ? "" : "\n", 1);
    }
    return cli_output_check(err);
}

static floe_status print_listed(cli_call *call, const floe_entry *entry, floe_error *err) {
    char *attributes = NULL;
    if (cli_has(call, FLAG_JSON) && (entry->flags & FLOE_ENTRY_HAS_ATTRIBUTES))
        CLI_TRY(floe_store_attributes(call->store, entry, &attributes, err));
    floe_status s = print_entry(call, entry, attributes, err);
    floe_free(attributes);
    return s;
}

static floe_status print_matches(cli_call *call, const char *path, floe_error *err) {
    bool details = cli_has(call, FLAG_JSON) || cli_has(call, FLAG_LONG);
    floe_scan_options options = {.size = sizeof options,
                                 .flags = details ? FLOE_SCAN_LISTING : FLOE_SCAN_PATHS_ONLY,
                                 .order = FLOE_SCAN_BY_PATH};
    floe_subset *matches;
    floe_scan *scan;
    const floe_batch *batch;
    CLI_TRY(cli_select(call, path, &matches, err));
    floe_status s = floe_scan_open(matches, &options, &scan, err);
    while (!s && !(s = floe_scan_next(scan, 0, &batch, err)) && batch)
        for (size_t i = 0; !s && i < batch->files; i++)
            s = batch->entries[i].flags & FLOE_ENTRY_MORE_ATTRIBUTES
                    ? print_listed(call, &batch->entries[i], err)
                    : print_entry(call, &batch->entries[i], batch->attributes[i], err);
    floe_scan_close(scan);
    floe_subset_close(matches);
    return s;
}

/* NULL for the root, which people also spell as they would in a shell. */
static const char *path_to_list(const cli_call *call) {
    const char *path = call->operands.count > 1 ? call->operands.items[1] : "/";
    return !strcmp(path, "/") || !strcmp(path, ".") ? NULL : path;
}

static floe_status run(cli_call *call, floe_error *err) {
    const char *path = path_to_list(call);
    floe_listing *listing;
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(floe_listing_open(call->store, path, cli_has(call, FLAG_RECURSIVE) ? FLOE_LISTING_RECURSIVE : 0,
                              &listing, err));
    const floe_entry *entry;
    floe_status s = floe_listing_next(listing, &entry, err);
    if (!s && !entry && path)
        s = floe_error_set(err, FLOE_NOT_FOUND, "no file or folder '%.500s' in version %" PRIu64, path,
                           floe_store_version(call->store));
    if (!s && cli_selects(call))
        s = print_matches(call, path, err);
    else
        while (!s && entry && !(s = print_listed(call, entry, err)))
            s = floe_listing_next(listing, &entry, err);
    floe_listing_close(listing);
    return s;
}

const cli_command cli_ls = {
    .name = "ls",
    .operands = {"STORE", "[PATH]"},
    .flags = FLAGS_OF_READS | FLAG(RECURSIVE) | FLAG(LONG) | FLAG(NULL) | FLAG(WHERE) | FLAG(FILTER),
    .summary = "list files and folders",
    .description =
        "Lists one level of a folder, or with -r every file below it. Paths are in full and in byte\n"
        "order, and a folder ends in a slash. PATH is literal: * is a character like any other.\n"
        "--where and --filter list matching files at any depth.",
    .examples =
        {
            {"store", "the top level"},
            {"store photos/2024 -rl", "every file of a folder, with sizes and times"},
            {"store --where label=cat --where split=train", "the files with both attributes"},
            {"store --filter \"size < 1000 and path like '%.jpg'\"", "the files that meet a SQL condition"},
            {"store -r --json --at 1", "the first version, for a script"},
        },
    .run = run,
};
