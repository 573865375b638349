/* floeberg add */
#include "path_list.h"
#include "remote.h"
#include "session.h"

#include <errno.h>
#include <floeberg/url.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static floe_status note_object(void *found, const floe_object *object, floe_error *err) {
    (void)object, (void)err;
    *(bool *)found = true;
    return FLOE_OK;
}

/* FLOE_NOT_FOUND unless `key` is an object, or a folder that holds one. */
static floe_status find_key(floe_backend *bucket, const char *key, floe_error *err) {
    bool is_folder = !*key || key[strlen(key) - 1] == '/', found = false;
    char *prefix;
    if (asprintf(&prefix, "%s%s", key, is_folder ? "" : "/") < 0) return cli_no_memory(err);
    floe_list_options options = FLOE_LIST_OPTIONS_INIT;
    options.prefix = prefix;
    options.limit = 2; /* asked for one key, MinIO gives the folder's marker and says that nothing follows */
    floe_status s = floe_backend_list(bucket, &options, note_object, &found, err);
    free(prefix);
    if (found) return s;
    /* Whoever may not list a bucket may still read an object of it. */
    if (!is_folder && (!s || s == FLOE_DENIED)) return floe_backend_stat(bucket, key, &(floe_object){0}, err);
    return s ? s
             : floe_error_set(err, FLOE_NOT_FOUND, "there is nothing under '%s/%.500s'",
                              floe_backend_location(bucket), key);
}

static floe_status check_s3_source(cli_call *call, const char *url, floe_error *err) {
    floe_backend *bucket;
    const char *key;
    floe_status s = cli_bucket_open(call, url, &bucket, &key, err);
    if (!s) s = find_key(bucket, key, err);
    cli_bucket_close(call, bucket);
    return s;
}

static floe_status check_local_source(const char *source, floe_error *err) {
    char *path;
    CLI_TRY(floe_url_local_path(source, &path, err));
    int failure = access(path, R_OK) ? errno : 0;
    floe_free(path);
    return failure ? floe_error_set(err, FLOE_IO, "cannot read the source '%.500s': %s", source,
                                    strerror(failure))
                   : FLOE_OK;
}

static bool is_standard_input(const char *word) { return !strcmp(word, "-"); }

/* A mistyped source must not leave a new, empty store behind. Checking an s3:// source takes requests, so
 * that is done only where there is no store yet. */
static floe_status open_or_create(cli_call *call, floe_error *err) {
    const cli_words *operands = &call->operands;
    bool any_on_s3 = false;
    for (size_t i = 1; i < operands->count; i++) {
        const char *source = operands->items[i];
        if (cli_is_s3_url(source))
            any_on_s3 = true;
        else if (!is_standard_input(source))
            CLI_TRY(check_local_source(source, err));
    }
    if (any_on_s3) {
        floe_status s = cli_open_store(call, 0, err);
        if (s != FLOE_NOT_FOUND) return s;
        for (size_t i = 1; i < operands->count; i++)
            if (cli_is_s3_url(operands->items[i])) CLI_TRY(check_s3_source(call, operands->items[i], err));
    }
    return cli_open_store(call, FLOE_STORE_CREATE, err);
}

static size_t count_standard_input(const char *const *words, size_t count) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) found += is_standard_input(words[i]);
    return found;
}

static bool unpacks(const cli_call *call) {
    return cli_has(call, FLAG_UNPACK) || cli_has(call, FLAG_UNPACK_INTO_FOLDERS);
}

static floe_status check_standard_input(cli_call *call, floe_error *err) {
    size_t uses = count_standard_input(call->operands.items + 1, call->operands.count - 1);
    if (!uses) return FLOE_OK;
    if (!unpacks(call))
        return cli_misuse(call, err, "the source - is an archive on standard input, which needs --unpack");
    for (int id = 0; id < FLAG_COUNT; id++)
        if (cli_flags[id].value &&
            (!strcmp(cli_flags[id].value, "LIST") || !strcmp(cli_flags[id].value, "TABLE")))
            uses += count_standard_input(call->values[id].items, call->values[id].count);
    if (uses > 1) return cli_misuse(call, err, "standard input can be read only once");
    return isatty(STDIN_FILENO) ? cli_misuse(call, err, "standard input is a terminal, not an archive")
                                : FLOE_OK;
}

static floe_status read_unpack_flags(cli_call *call, floe_add_options *options, floe_error *err) {
    const char *limit = cli_value(call, FLAG_UNPACK_LIMIT);
    CLI_TRY(check_standard_input(call, err));
    if ((options->name_encoding = cli_value(call, FLAG_NAME_ENCODING)) && !unpacks(call))
        return cli_misuse(call, err, "--name-encoding needs --unpack");
    if (!unpacks(call)) return limit ? cli_misuse(call, err, "--unpack-limit needs --unpack") : FLOE_OK;
    if (limit && (floe_size_parse(limit, &options->unpack_limit, NULL) || !options->unpack_limit))
        return cli_misuse(call, err, "--unpack-limit takes a size above 0, such as 500M or 2T, not '%.200s'",
                          limit);
    if ((options->unpacker = floe_archive_unpacker())) return FLOE_OK;
    return floe_error_set(
        err, FLOE_UNSUPPORTED,
        "this floeberg was built without libarchive (FLOEBERG_ARCHIVES is off), so it cannot unpack");
}

static floe_status read_attributes(cli_call *call, floe_add_options *options, floe_error *err) {
    const char *table = cli_value(call, FLAG_ATTRIBUTES);
    if (table) return cli_read_table(call, table, err);
    uint64_t needs_table = (FLAGS_OF_TABLES | FLAG(IGNORE_MISSING)) & ~FLAG(ENCODING);
    if (unpacks(call)) {
        needs_table &= ~(FLAG(PATH_COLUMN) | FLAG(PATH_TEMPLATE));
        options->path_column = cli_value(call, FLAG_PATH_COLUMN);
        options->path_template = cli_value(call, FLAG_PATH_TEMPLATE);
        if (options->path_column && options->path_template)
            return cli_misuse(call, err, "give --path-column or --path-template, not both");
    }
    for (int id = 0; id < FLAG_COUNT; id++)
        if (cli_flag_is_in(id, needs_table & call->given))
            return cli_misuse(call, err, "--%s is for the rows of --attributes", cli_flags[id].name);
    return FLOE_OK;
}

static const char *advice_after(const floe_txn *txn, floe_status s) {
    if (txn && floe_txn_can_resume(txn))
        return "the finished packs are kept: run the command again to go on, or leave them to gc";
    return s == FLOE_INTERRUPTED ? "run the command again to start over" : NULL;
}

static floe_add_options options_of(const cli_call *call) {
    floe_add_options options = FLOE_ADD_OPTIONS_INIT;
    options.flags = FLOE_ADD_RESUME;
    if (cli_has(call, FLAG_MIRROR)) options.flags |= FLOE_ADD_MIRROR;
    if (cli_has(call, FLAG_CHECKSUM)) options.flags |= FLOE_ADD_CHECKSUM;
    if (cli_has(call, FLAG_IGNORE_MISSING)) options.flags |= FLOE_ADD_IGNORE_MISSING;
    if (cli_has(call, FLAG_UNPACK_INTO_FOLDERS)) options.flags |= FLOE_ADD_UNPACK_INTO_FOLDERS;
    if (cli_chose(call, FLAG_LINKS, "keep")) options.flags |= FLOE_ADD_KEEP_LINKS;
    if (cli_chose(call, FLAG_LINKS, "follow")) options.flags |= FLOE_ADD_FOLLOW_LINKS;
    options.prefix = cli_value(call, FLAG_PREFIX);
    options.include = call->values[FLAG_INCLUDE].items;
    options.include_count = call->values[FLAG_INCLUDE].count;
    options.exclude = call->values[FLAG_EXCLUDE].items;
    options.exclude_count = call->values[FLAG_EXCLUDE].count;
    return options;
}

static floe_status add(cli_call *call, floe_error *err) {
    floe_add_options options = options_of(call);
    CLI_TRY(read_unpack_flags(call, &options, err));
    CLI_TRY(cli_read_lists(call, FLAG_EXCLUDE_FROM, err));
    CLI_TRY(read_attributes(call, &options, err));
    CLI_TRY(open_or_create(call, err));
    CLI_TRY(cli_begin(call, err));
    options.labels = call->labels;
    options.exclude_paths = call->paths.items;
    options.exclude_path_count = call->paths.count;
    CLI_TRY(floe_txn_add(call->txn, call->operands.items + 1, call->operands.count - 1, &options, err));
    return cli_commit(call, err);
}

static floe_status run(cli_call *call, floe_error *err) {
    floe_status s = add(call, err);
    if (s) call->advice = advice_after(call->txn, s);
    return s;
}

const cli_command cli_add = {
    .name = "add",
    .operands = {"STORE", "SOURCE..."},
    .flags = FLAGS_OF_COMMITS | FLAG(PREFIX) | FLAG(INCLUDE) | FLAG(EXCLUDE) | FLAG(EXCLUDE_FROM) |
             FLAG(ATTRIBUTES) | FLAG(IGNORE_MISSING) | FLAG(MIRROR) | FLAG(CHECKSUM) | FLAG(UNPACK) |
             FLAG(UNPACK_LIMIT) | FLAG(UNPACK_INTO_FOLDERS) | FLAG(NAME_ENCODING) | FLAG(LINKS) |
             FLAG(COMPRESS) | FLAGS_OF_TABLES | FLAG(NULL),
    .summary = "add files and folders, in a new version",
    .description =
        "Adds files, folders, s3:// prefixes and other stores in one commit, and makes the store if its\n"
        "place is empty. A folder or a store gives its contents, and a file goes under its base name.\n"
        "A file that has not changed is skipped; if all are, nothing is committed.\n"
        "No content is written for a file whose bytes are the same, or that a mirror finds moved.\n"
        "Run again after an interruption, it uploads only what is left.",
    .examples =
        {
            {"store photos/", "a folder's contents, at the root"},
            {"s3://bucket/photos new/ --prefix 2025 --include '*.jpg'", "only JPEGs, into the folder 2025"},
            {"store shards/ --unpack", "the files in a folder's archives and Parquet; - is standard input"},
            {"store photos/ --attributes labels.csv", "with labels, from a header such as path,label"},
            {"store photos/ --mirror --dry-run", "see what it takes to make the store match a folder"},
        },
    .run = run,
};
