/* Serves a store as a file system. */
#ifndef CLI_MOUNT_SERVER_H
#define CLI_MOUNT_SERVER_H

#include <floeberg/view.h>

typedef struct {
    const char *folder; /* an absolute path */
    bool allow_other;
    floe_subset *shown; /* NULL for all files */
    /* Called once programs can read the mount. A failure unmounts it. */
    floe_status (*ready)(void *context, floe_error *err);
    void *context;
} cli_serve_options;

/* Returns when the folder has been unmounted: by someone else, or because the command is to stop. */
floe_status cli_serve(floe_store *store, const cli_serve_options *options, floe_error *err);

#endif
