/* Numbers for the files and folders that the kernel has been shown.
 *
 * The kernel may keep millions of them, so the table lies in a nameless file and not in memory. A path keeps
 * its number until the mount ends. Threads may share the table. */
#ifndef CLI_MOUNT_NODES_H
#define CLI_MOUNT_NODES_H

#include <floeberg/store.h>

typedef struct cli_nodes cli_nodes;

enum { CLI_ROOT_NODE = 1 };

typedef struct {
    uint64_t number;
    floe_entry entry; /* its path is the one below. A folder's ends in a slash, but the root's is empty */
    char path[FLOE_MAX_PATH + 1];
} cli_node;

/* `expected` is about how many paths there are. */
floe_status cli_nodes_new(uint64_t expected, cli_nodes **out, floe_error *err);
void cli_nodes_free(cli_nodes *nodes);

/* Gives the entry's path a number, unless it has one. */
floe_status cli_nodes_number(cli_nodes *nodes, const floe_entry *entry, uint64_t *out, floe_error *err);
floe_status cli_nodes_get(cli_nodes *nodes, uint64_t number, cli_node *out, floe_error *err);

#endif
