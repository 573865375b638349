/* floeberg mount */
#include "background.h"
#include "json.h"
#include "mount/server.h"
#include "output.h"
#include "report.h"
#include "session.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    cli_call *call;
    char folder[PATH_MAX];
} mounting;

/* A mount hides what the folder holds. If that were the store or the hot tier, it would wait for itself. */
static floe_status resolve_folder(const char *given, char out[PATH_MAX], floe_error *err) {
    DIR *folder = realpath(given, out) ? opendir(out) : NULL;
    if (!folder && errno == ENOTCONN)
        return floe_error_set(
            err, FLOE_IO, "'%.500s' has a mount whose process is gone: remove it with fusermount3 -u", given);
    if (!folder) return floe_error_set(err, FLOE_IO, "cannot mount on '%.500s': %s", given, strerror(errno));
    const struct dirent *child;
    while ((child = readdir(folder)) && (!strcmp(child->d_name, ".") || !strcmp(child->d_name, "..")))
        continue;
    bool is_empty = !child;
    closedir(folder);
    return is_empty ? FLOE_OK
                    : floe_error_set(err, FLOE_EXISTS, "cannot mount on '%.500s': it is not empty", given);
}

static floe_status announce(void *context, floe_error *err) {
    const mounting *m = context;
    uint64_t version = floe_store_version(m->call->store);
    if (cli_begin_json_summary(m->call)) {
        cli_json_string("folder", m->folder);
        cli_json_int("pid", getpid());
        cli_json_end();
    }
    if (cli_wants_summary(m->call)) {
        cli_printf("Mounted version %" PRIu64 " on ", version);
        cli_print_path(m->folder);
        cli_print("; fusermount3 -u unmounts it\n");
    }
    CLI_TRY(cli_output_flush(err));
    if (cli_has(m->call, FLAG_FOREGROUND)) return FLOE_OK;
    if (cli_has(m->call, FLAG_STATS)) cli_report_traffic(m->call);
    return cli_background_detach(err);
}

#ifndef FLOE_HAVE_FUSE
floe_status cli_serve(floe_store *store, const cli_serve_options *options, floe_error *err) {
    (void)store, (void)options;
    return floe_error_set(
        err, FLOE_UNSUPPORTED,
        "this floeberg was built without libfuse 3 (FLOEBERG_MOUNT is off), so it cannot mount");
}
#endif

static floe_status run(cli_call *call, floe_error *err) {
    mounting m = {.call = call};
    if (!cli_has(call, FLAG_FOREGROUND)) CLI_TRY(cli_background_begin(err));
    CLI_TRY(cli_open_store(call, 0, err));
    CLI_TRY(resolve_folder(call->operands.items[1], m.folder, err));
    cli_serve_options options = {
        .folder = m.folder, .allow_other = cli_has(call, FLAG_ALLOW_OTHER), .ready = announce, .context = &m};
    if (call->filter) CLI_TRY(cli_select(call, NULL, &options.shown, err));
    floe_status s = cli_serve(call->store, &options, err);
    floe_subset_close(options.shown);
    return s;
}

const cli_command cli_mount = {
    .name = "mount",
    .operands = {"STORE", "FOLDER"},
    .flags = FLAGS_OF_READS | FLAG(FILTER) | FLAG(FOREGROUND) | FLAG(ALLOW_OTHER),
    .summary = "show a version as a read-only folder",
    .description =
        "Mounts one version on an empty folder, through FUSE, and returns once any program can read it.\n"
        "Only the bytes that are read get fetched. 'fusermount3 -u FOLDER' unmounts it.\n"
        "With --filter it shows only the matching files, and the folders that hold one.",
    .examples =
        {
            {"s3://bucket/clips clips", "the newest version"},
            {"store old --at 1 --foreground", "the first, until Ctrl-C"},
        },
    .run = run,
};
