/* Finds and lists a folder's children with the store's listings. */
#include "file_system.h"

#include "../report.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DOTS = 2, FOLDER_MODE = S_IFDIR | 0755 };

struct cli_folder {
    cli_file_system *system;
    cli_node node;
    floe_listing *listing;
    const floe_entry *entry; /* the listing's last */
    uint64_t position;       /* of that entry */
};

static int by_address(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void cli_folder_free(void *folder) {
    floe_listing_close(((cli_folder *)folder)->listing);
    free(folder);
}

static floe_status open_listing(const cli_file_system *system, const char *path, unsigned flags,
                                floe_listing **out, floe_error *err) {
    return system->shown ? floe_subset_list(system->shown, path, flags, out, err)
                         : floe_listing_open(system->store, path, flags, out, err);
}

static floe_status describe(cli_file_system *system, const floe_entry *entry, cli_child *out,
                            floe_error *err) {
    out->entry = *entry;
    out->entry.path = NULL;
    return cli_nodes_number(system->nodes, entry, &out->number, err);
}

floe_status cli_folders_find(cli_file_system *system, uint64_t parent, const char *name, cli_child *out,
                             floe_error *err) {
    cli_node node;
    out->number = 0;
    CLI_TRY(cli_nodes_get(system->nodes, parent, &node, err));
    size_t start = strlen(node.path), length = start + strlen(name);
    if (length > FLOE_MAX_PATH) return FLOE_OK;
    memcpy(node.path + start, name, length - start + 1);

    floe_listing *listing;
    const floe_entry *first = NULL;
    floe_status s = open_listing(system, node.path, FLOE_LISTING_RECURSIVE, &listing, err);
    if (s == FLOE_INVALID) return FLOE_OK; /* no file has a name that is not UTF-8 */
    if (!s) s = floe_listing_next(listing, &first, err);
    if (!s && first && first->path[length]) {
        memcpy(node.path + length, "/", 2);
        s = describe(system, &(floe_entry){.path = node.path, .mode = FOLDER_MODE}, out, err);
    } else if (!s && first) {
        s = describe(system, first, out, err);
    }
    floe_listing_close(listing);
    return s;
}

floe_status cli_folder_open(cli_file_system *system, uint64_t number, cli_folder **out, floe_error *err) {
    cli_folder *folder = calloc(1, sizeof *folder);
    if (!folder) return cli_no_memory(err);
    folder->system = system;
    floe_status s = cli_nodes_get(system->nodes, number, &folder->node, err);
    pthread_mutex_lock(&system->lock);
    if (!s && !tsearch(folder, &system->folders, by_address)) s = cli_no_memory(err);
    pthread_mutex_unlock(&system->lock);
    if (s) free(folder);
    *out = s ? NULL : folder;
    return s;
}

void cli_folder_close(cli_folder *folder) {
    pthread_mutex_lock(&folder->system->lock);
    tdelete(folder, &folder->system->folders, by_address);
    pthread_mutex_unlock(&folder->system->lock);
    cli_folder_free(folder);
}

static floe_status read_dots(cli_folder *folder, uint64_t position, cli_child *out, floe_error *err) {
    char path[sizeof folder->node.path];
    size_t length = strlen(folder->node.path);
    if (position && length) length--;
    while (position && length && folder->node.path[length - 1] != '/') length--;
    memcpy(path, folder->node.path, length);
    path[length] = 0;
    memcpy(out->name, position ? ".." : ".", position + 2);
    return describe(folder->system, &(floe_entry){.path = path, .mode = FOLDER_MODE}, out, err);
}

static const char *name_of(const cli_folder *folder, size_t *length) {
    const char *name = folder->entry->path + strlen(folder->node.path);
    *length = strcspn(name, "/");
    return name;
}

static floe_status step(cli_folder *folder, floe_error *err) {
    for (size_t length;;) {
        CLI_TRY(floe_listing_next(folder->listing, &folder->entry, err));
        if (!folder->entry) return FLOE_OK;
        name_of(folder, &length);
        if (length <= CLI_LONGEST_NAME) return FLOE_OK;
        cli_report("warning: left out '%.300s...': a name in a mount has at most %d bytes",
                   folder->entry->path, CLI_LONGEST_NAME);
    }
}

static floe_status go_to(cli_folder *folder, uint64_t position, floe_error *err) {
    if (!folder->listing || position < folder->position) {
        floe_listing_close(folder->listing);
        folder->position = DOTS;
        CLI_TRY(open_listing(folder->system, folder->node.path, 0, &folder->listing, err));
        CLI_TRY(step(folder, err));
    }
    for (; folder->entry && folder->position < position; folder->position++) CLI_TRY(step(folder, err));
    return FLOE_OK;
}

floe_status cli_folder_read(cli_folder *folder, uint64_t position, cli_child *out, floe_error *err) {
    out->number = 0;
    if (position < DOTS) return read_dots(folder, position, out, err);
    floe_status s = go_to(folder, position, err);
    if (s) folder->position = UINT64_MAX; /* so that the next call starts again */
    if (s || !folder->entry) return s;
    size_t length;
    const char *name = name_of(folder, &length);
    memcpy(out->name, name, length);
    out->name[length] = 0;
    return describe(folder->system, folder->entry, out, err);
}
