/* Opens a LIST or a TABLE for the library to read. */
#include "path_list.h"

#include "process.h"
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The caller closes `*fd`. */
static floe_status open_text(const cli_call *call, const char *file, int *fd, floe_text_options *options,
                             floe_error *err) {
    bool is_input = !strcmp(file, "-");
    *options = (floe_text_options){.size = sizeof *options,
                                   .name = is_input ? "standard input" : file,
                                   .encoding = cli_value(call, FLAG_ENCODING),
                                   .warn = cli_warn,
                                   .interrupted = cli_is_stopping,
                                   .flags = FLOE_TEXT_NAME_FLAGS};
    *fd = is_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(file, O_RDONLY | O_CLOEXEC);
    if (*fd >= 0) return FLOE_OK;
    CLI_TRY(cli_check_stop(err));
    return floe_error_set(err, FLOE_IO, "cannot read %.200s: %s", options->name, strerror(errno));
}

static floe_status add_path(void *paths, const char *path, floe_error *err) {
    return cli_words_add(paths, path, err);
}

floe_status cli_read_lists(cli_call *call, cli_flag_id flag, floe_error *err) {
    unsigned flags = cli_has(call, FLAG_NULL) ? FLOE_PATH_LIST_NUL : 0;
    /* A path that is misread there would name nothing, and leave a file in that was meant to be out. */
    if (flag != FLAG_FROM || (!strcmp(call->command->name, "purge") && cli_has(call, FLAG_IGNORE_MISSING)))
        flags |= FLOE_PATH_LIST_STRICT;
    for (size_t i = 0; i < call->values[flag].count; i++) {
        floe_text_options options;
        int fd;
        CLI_TRY(open_text(call, call->values[flag].items[i], &fd, &options, err));
        floe_status s = floe_path_list_read(fd, flags, &options, add_path, &call->paths, err);
        close(fd);
        if (s) return s;
    }
    return FLOE_OK;
}

floe_status cli_gather_paths(cli_call *call, size_t first, floe_error *err) {
    for (size_t i = first; i < call->operands.count; i++)
        CLI_TRY(cli_words_add(&call->paths, call->operands.items[i], err));
    return cli_read_lists(call, FLAG_FROM, err);
}

floe_status cli_read_table(cli_call *call, const char *file, floe_error *err) {
    floe_text_options options;
    int fd;
    if (cli_has(call, FLAG_PATH_COLUMN) && cli_has(call, FLAG_PATH_TEMPLATE))
        return cli_misuse(call, err, "give --path-column or --path-template, not both");
    CLI_TRY(open_text(call, file, &fd, &options, err));
    options.path_column = cli_value(call, FLAG_PATH_COLUMN);
    options.path_template = cli_value(call, FLAG_PATH_TEMPLATE);
    options.path_root = cli_value(call, FLAG_PATH_ROOT);
    options.quotes = cli_value(call, FLAG_QUOTES);
    if (cli_has(call, FLAG_GATHER)) options.flags |= FLOE_TEXT_GATHER;
    floe_status s = floe_labels_read(fd, &options, &call->labels, err);
    close(fd);
    return s;
}
