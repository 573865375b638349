/* One version of a store as a file system. Threads may share everything here, but for an open folder. */
#ifndef CLI_MOUNT_FILE_SYSTEM_H
#define CLI_MOUNT_FILE_SYSTEM_H

#include "../call.h"
#include "libfuse.h"
#include "nodes.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    floe_store *store;
    floe_subset *shown; /* NULL for all files */
    cli_nodes *nodes;
    pthread_mutex_t lock;
    void *files, *folders;           /* trees of the open ones, under `lock` */
    atomic_uint_fast64_t held_bytes; /* of the small files that are open */
    uint64_t file_count, bytes;
    int64_t time_us; /* of the commit, which folders show as theirs */
    uid_t user;
    gid_t group;
} cli_file_system;

/* ---- operations.c ---- */

/* Release it even after a failure. That closes what is still open. */
floe_status cli_file_system_init(cli_file_system *system, floe_store *store, floe_subset *shown,
                                 floe_error *err);
void cli_file_system_release(cli_file_system *system);
/* The answers to the kernel's requests. Their context is a cli_file_system. */
extern const struct fuse_lowlevel_ops cli_operations;

/* ---- files.c: all who open a file share its state, as they share the kernel's cache of it ---- */

typedef struct cli_file cli_file;

floe_status cli_file_open(cli_file_system *system, uint64_t number, cli_file **out, floe_error *err);
void cli_file_close(cli_file *file);
/* `*got` is short only at the end of the file. */
floe_status cli_file_read(cli_file *file, uint64_t offset, size_t length, void *data, size_t *got,
                          floe_error *err);
/* For tdestroy. */
void cli_file_free(void *opaque);

/* ---- folders.c ---- */

/* The kernel refuses a whole listing that has a longer name. */
enum { CLI_LONGEST_NAME = 1024 };

/* It serves one thread at a time, which the kernel sees to. */
typedef struct cli_folder cli_folder;

typedef struct {
    uint64_t number;
    floe_entry entry; /* without its path */
    char name[CLI_LONGEST_NAME + 1];
} cli_child;

/* `out->number` is 0 if the folder has no such name. Leaves `out->name` alone. */
floe_status cli_folders_find(cli_file_system *system, uint64_t parent, const char *name, cli_child *out,
                             floe_error *err);

floe_status cli_folder_open(cli_file_system *system, uint64_t number, cli_folder **out, floe_error *err);
void cli_folder_close(cli_folder *folder);
/* The child at `position`: ".", "..", then the others in the store's order. `out->number` is 0 past the end.
 * The position of the last call, and the one after it, are cheap. */
floe_status cli_folder_read(cli_folder *folder, uint64_t position, cli_child *out, floe_error *err);
/* For tdestroy. */
void cli_folder_free(void *folder);

#endif
