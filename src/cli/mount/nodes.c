/* A chained hash table in a file: the chains' heads, then the records. A record's number tells its offset. */
#include "nodes.h"

#include "../call.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WORD = sizeof(uint64_t) };

typedef struct {
    uint64_t next;    /* in its chain, or 0 */
    floe_entry entry; /* its path is the one below */
    uint32_t path_length;
    char path[FLOE_MAX_PATH + WORD];
} record;

enum { HEAD = offsetof(record, path), USUAL_PATH = 256 };

struct cli_nodes {
    int fd;
    uint64_t chains;
    pthread_mutex_t lock; /* for adding */
    uint64_t next_number;
};

static off_t offset_of(const cli_nodes *nodes, uint64_t number) {
    return (off_t)((nodes->chains + number - CLI_ROOT_NODE) * WORD);
}

static floe_status failure(floe_error *err) {
    floe_error_set(err, FLOE_IO, "cannot use a temporary file; set TMPDIR to a folder with room: %s",
                   strerror(errno));
    return FLOE_IO;
}

static floe_status put(cli_nodes *nodes, const void *data, size_t length, off_t offset, floe_error *err) {
    errno = ENOSPC; /* for a short write */
    return pwrite(nodes->fd, data, length, offset) == (ssize_t)length ? FLOE_OK : failure(err);
}

static floe_status load(cli_nodes *nodes, uint64_t number, record *r, floe_error *err) {
    errno = EIO;
    ssize_t got = pread(nodes->fd, r, HEAD + USUAL_PATH, offset_of(nodes, number));
    if (got >= HEAD && r->path_length > USUAL_PATH)
        got = pread(nodes->fd, r, sizeof *r, offset_of(nodes, number));
    return got >= HEAD && got - HEAD >= r->path_length ? FLOE_OK : failure(err);
}

static floe_status append(cli_nodes *nodes, const floe_entry *entry, uint64_t next, uint64_t *out,
                          floe_error *err) {
    size_t length = strlen(entry->path);
    record r = {.next = next, .entry = *entry, .path_length = (uint32_t)length};
    memcpy(r.path, entry->path, length);
    size_t words = (HEAD + length + WORD - 1) / WORD;
    CLI_TRY(put(nodes, &r, words * WORD, offset_of(nodes, nodes->next_number), err));
    *out = nodes->next_number;
    nodes->next_number += words;
    return FLOE_OK;
}

static floe_status open_nameless(int *fd, floe_error *err) {
    const char *folder = getenv("TMPDIR");
    char *name;
    if (asprintf(&name, "%s/floeberg-XXXXXX", folder && *folder ? folder : "/tmp") < 0)
        return cli_no_memory(err);
    *fd = mkostemp(name, O_CLOEXEC);
    floe_status s = *fd < 0 || unlink(name) ? failure(err) : FLOE_OK;
    free(name);
    return s;
}

floe_status cli_nodes_new(uint64_t expected, cli_nodes **out, floe_error *err) {
    cli_nodes *nodes = malloc(sizeof *nodes);
    *out = NULL;
    if (!nodes) return cli_no_memory(err);
    *nodes = (cli_nodes){.fd = -1, .chains = expected + 1024, .next_number = CLI_ROOT_NODE};
    pthread_mutex_init(&nodes->lock, NULL);
    uint64_t root;
    floe_status s = open_nameless(&nodes->fd, err);
    if (!s) s = append(nodes, &(floe_entry){.path = "", .mode = S_IFDIR | 0755}, 0, &root, err);
    if (s)
        cli_nodes_free(nodes);
    else
        *out = nodes;
    return s;
}

void cli_nodes_free(cli_nodes *nodes) {
    if (!nodes) return;
    if (nodes->fd >= 0) close(nodes->fd);
    pthread_mutex_destroy(&nodes->lock);
    free(nodes);
}

/* FNV-1a. */
static uint64_t hash_of(const char *path) {
    uint64_t hash = UINT64_C(14695981039346656037);
    while (*path) hash = (hash ^ (uint8_t)*path++) * UINT64_C(1099511628211);
    return hash ^ hash >> 32;
}

static floe_status find_or_add(cli_nodes *nodes, const floe_entry *entry, uint64_t *out, floe_error *err) {
    off_t chain = (off_t)(hash_of(entry->path) % nodes->chains * WORD);
    size_t length = strlen(entry->path);
    uint64_t head;
    record r;
    if (pread(nodes->fd, &head, WORD, chain) != WORD) return failure(err);
    for (*out = head; *out; *out = r.next) {
        CLI_TRY(load(nodes, *out, &r, err));
        if (r.path_length == length && !memcmp(r.path, entry->path, length)) return FLOE_OK;
    }
    CLI_TRY(append(nodes, entry, head, out, err));
    return put(nodes, out, WORD, chain, err);
}

floe_status cli_nodes_number(cli_nodes *nodes, const floe_entry *entry, uint64_t *out, floe_error *err) {
    *out = CLI_ROOT_NODE;
    if (!*entry->path) return FLOE_OK;
    pthread_mutex_lock(&nodes->lock);
    floe_status s = find_or_add(nodes, entry, out, err);
    pthread_mutex_unlock(&nodes->lock);
    return s;
}

floe_status cli_nodes_get(cli_nodes *nodes, uint64_t number, cli_node *out, floe_error *err) {
    record r;
    CLI_TRY(load(nodes, number, &r, err));
    memcpy(out->path, r.path, r.path_length);
    out->path[r.path_length] = 0;
    out->number = number;
    out->entry = r.entry;
    out->entry.path = out->path;
    return FLOE_OK;
}
