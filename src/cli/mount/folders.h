/* The folders of a mount: finding a name in one, and reading one by position. */
#ifndef CLI_MOUNT_FOLDERS_H
#define CLI_MOUNT_FOLDERS_H

#include "nodes.h"

#include <pthread.h>

/* The kernel refuses a whole listing that has a longer name. */
enum { CLI_LONGEST_NAME = 1024 };

/* Threads may share it. */
typedef struct {
    floe_store *store;
    cli_nodes *nodes;
    pthread_mutex_t lock;
    void *tree; /* of the open ones */
} cli_folders;

/* It serves one thread at a time, which the kernel sees to. */
typedef struct cli_folder cli_folder;

typedef struct {
    uint64_t number;
    floe_entry entry; /* without its path */
    char name[CLI_LONGEST_NAME + 1];
} cli_child;

void cli_folders_init(cli_folders *folders, floe_store *store, cli_nodes *nodes);
/* Closes what is still open. */
void cli_folders_release(cli_folders *folders);

/* `out->number` is 0 if the folder has no such name. Leaves `out->name` alone. */
floe_status cli_folders_find(cli_folders *folders, uint64_t parent, const char *name, cli_child *out,
                             floe_error *err);

floe_status cli_folder_open(cli_folders *folders, uint64_t number, cli_folder **out, floe_error *err);
void cli_folder_close(cli_folder *folder);
/* The child at `position`: ".", "..", then the others in the store's order. `out->number` is 0 past the end.
 * The position of the last call, and the one after it, are cheap. */
floe_status cli_folder_read(cli_folder *folder, uint64_t position, cli_child *out, floe_error *err);

#endif
