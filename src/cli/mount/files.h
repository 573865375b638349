/* The open files of a mount. All who open a file share its state, as they share the kernel's cache of it.
 * Threads may share everything here. */
#ifndef CLI_MOUNT_FILES_H
#define CLI_MOUNT_FILES_H

#include "nodes.h"

#include <pthread.h>

typedef struct {
    floe_store *store;
    cli_nodes *nodes;
    pthread_mutex_t lock;
    void *tree; /* by number */
} cli_files;

typedef struct cli_file cli_file;

void cli_files_init(cli_files *files, floe_store *store, cli_nodes *nodes);
/* Closes what is still open. */
void cli_files_release(cli_files *files);

floe_status cli_file_open(cli_files *files, uint64_t number, cli_file **out, floe_error *err);
void cli_file_close(cli_file *file);
/* `*got` is short only at the end of the file. */
floe_status cli_file_read(cli_file *file, uint64_t offset, size_t length, void *data, size_t *got,
                          floe_error *err);

#endif
