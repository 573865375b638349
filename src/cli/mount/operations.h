/* The answers to the kernel's requests. */
#ifndef CLI_MOUNT_OPERATIONS_H
#define CLI_MOUNT_OPERATIONS_H

#include "files.h"
#include "folders.h"
#include "libfuse.h"

/* One version of a store, as the operations see it. */
typedef struct {
    floe_store *store;
    cli_nodes *nodes;
    cli_files files;
    cli_folders folders;
    uint64_t file_count, bytes;
    int64_t time_us; /* of the commit, which folders show as theirs */
    uid_t user;
    gid_t group;
} cli_file_system;

/* Release it even after a failure. */
floe_status cli_file_system_init(cli_file_system *system, floe_store *store, floe_error *err);
void cli_file_system_release(cli_file_system *system);

/* Their context is a cli_file_system. */
extern const struct fuse_lowlevel_ops cli_operations;

#endif
