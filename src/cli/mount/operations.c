/* Answers the kernel's requests. A version never changes, so the kernel may keep every answer for good. */
#include "file_system.h"

#include "../report.h"

#include <errno.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOREVER_SECONDS 1e9

enum { BLOCK_BYTES = 4096, READ_BYTES = 128 << 10, MILLION = 1000000 };

static floe_status note_time(void *system, const floe_log_entry *entry, floe_error *err) {
    (void)err;
    ((cli_file_system *)system)->time_us = entry->time_us;
    return FLOE_INTERRUPTED; /* the newest is enough */
}

floe_status cli_file_system_init(cli_file_system *system, floe_store *store, floe_subset *shown,
                                 floe_error *err) {
    floe_info info = FLOE_INFO_INIT;
    *system = (cli_file_system){.store = store,
                                .shown = shown,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .user = getuid(),
                                .group = getgid()};
    floe_status s = floe_store_log(store, note_time, system, err);
    if (!s || s == FLOE_INTERRUPTED) s = floe_store_info(store, &info, err);
    floe_free(info.metadata_location);
    system->file_count = shown ? floe_subset_count(shown) : info.files;
    system->bytes = info.bytes;
    if (!s) s = cli_nodes_new(info.files, &system->nodes, err);
    return s;
}

void cli_file_system_release(cli_file_system *system) {
    tdestroy(system->folders, cli_folder_free);
    tdestroy(system->files, cli_file_free);
    cli_nodes_free(system->nodes);
}

static cli_file_system *system_of(fuse_req_t request) { return cli_fuse.req_userdata(request); }

static void *handle_of(const struct fuse_file_info *info) {
    return (void *)(uintptr_t)info->fh; // NOLINT(performance-no-int-to-ptr): FUSE keeps it as a number
}

/* A program learns only the number, so the cause goes to standard error. */
static void reply_failure(fuse_req_t request, const floe_error *err) {
    if (err->status != FLOE_INTERRUPTED) cli_report("%s", err->message);
    cli_fuse.reply_err(request, err->status == FLOE_NO_MEMORY ? ENOMEM
                                : err->status == FLOE_DENIED  ? EACCES
                                                              : EIO);
}

static struct stat stat_of(const cli_file_system *system, uint64_t number, const floe_entry *entry) {
    int64_t time_us = S_ISDIR(entry->mode) ? system->time_us : entry->modified_us;
    struct timespec time = {.tv_sec = time_us / MILLION - (time_us % MILLION < 0),
                            .tv_nsec = (time_us % MILLION + MILLION) % MILLION * 1000};
    /* One link tells `find` that a folder's subfolders are not counted. Set-user-ID is hidden, or root's
     * `cp -a` would make a program that runs as root of whatever a user has added. */
    return (struct stat){.st_ino = number,
                         .st_mode = entry->mode & ~(mode_t)(S_ISUID | S_ISGID),
                         .st_nlink = 1,
                         .st_uid = system->user,
                         .st_gid = system->group,
                         .st_size = (off_t)entry->size,
                         .st_blksize = READ_BYTES,
                         .st_blocks = (blkcnt_t)((entry->size + 511) / 512),
                         .st_atim = time,
                         .st_mtim = time,
                         .st_ctim = time};
}

/* The number 0 tells the kernel that the name is absent. */
static struct fuse_entry_param answer_for(const cli_file_system *system, const cli_child *child) {
    struct fuse_entry_param answer = {
        .ino = child->number, .attr_timeout = FOREVER_SECONDS, .entry_timeout = FOREVER_SECONDS};
    if (child->number) answer.attr = stat_of(system, child->number, &child->entry);
    return answer;
}

static void on_init(void *system, struct fuse_conn_info *connection) {
    (void)system;
    /* A stream's reads must come in order, to keep their read-ahead. */
    connection->want &= ~(unsigned)(FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_AUTO_INVAL_DATA);
    connection->want |= connection->capable & FUSE_CAP_CACHE_SYMLINKS;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name) {
    cli_file_system *system = system_of(request);
    cli_child child;
    floe_error err;
    if (cli_folders_find(system, parent, name, &child, &err)) {
        reply_failure(request, &err);
        return;
    }
    struct fuse_entry_param answer = answer_for(system, &child);
    cli_fuse.reply_entry(request, &answer);
}

static void on_getattr(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    (void)info;
    cli_file_system *system = system_of(request);
    cli_node node;
    floe_error err;
    if (cli_nodes_get(system->nodes, number, &node, &err)) {
        reply_failure(request, &err);
        return;
    }
    struct stat facts = stat_of(system, number, &node.entry);
    cli_fuse.reply_attr(request, &facts, FOREVER_SECONDS);
}

static floe_status read_target(cli_file_system *system, uint64_t number, char **target, floe_error *err) {
    cli_node node;
    CLI_TRY(cli_nodes_get(system->nodes, number, &node, err));
    return floe_store_readlink(system->store, &node.entry, target, err);
}

static void on_readlink(fuse_req_t request, fuse_ino_t number) {
    char *target = NULL;
    floe_error err;
    if (read_target(system_of(request), number, &target, &err))
        reply_failure(request, &err);
    else
        cli_fuse.reply_readlink(request, target);
    floe_free(target);
}

static void on_open(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    cli_file *file;
    floe_error err;
    if (cli_file_open(system_of(request), number, &file, &err)) {
        reply_failure(request, &err);
        return;
    }
    info->fh = (uintptr_t)file;
    info->keep_cache = true;
    if (cli_fuse.reply_open(request, info)) cli_file_close(file);
}

static void on_read(fuse_req_t request, fuse_ino_t number, size_t length, off_t offset,
                    struct fuse_file_info *info) {
    (void)number;
    size_t got = 0;
    floe_error err;
    char *data = malloc(length + 1);
    if (data ? cli_file_read(handle_of(info), (uint64_t)offset, length, data, &got, &err)
             : cli_no_memory(&err))
        reply_failure(request, &err);
    else
        cli_fuse.reply_buf(request, data, got);
    free(data);
}

static void on_release(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    (void)number;
    cli_file_close(handle_of(info));
    cli_fuse.reply_err(request, 0);
}

static void on_opendir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    cli_folder *folder;
    floe_error err;
    if (cli_folder_open(system_of(request), number, &folder, &err)) {
        reply_failure(request, &err);
        return;
    }
    info->fh = (uintptr_t)folder;
    info->keep_cache = info->cache_readdir = true;
    if (cli_fuse.reply_open(request, info)) cli_folder_close(folder);
}

static void list(fuse_req_t request, cli_folder *folder, size_t room, off_t position, bool with_facts) {
    floe_error err;
    cli_child child;
    size_t used = 0;
    char *data = malloc(room);
    floe_status s = data ? FLOE_OK : cli_no_memory(&err);
    while (!s && !(s = cli_folder_read(folder, (uint64_t)position++, &child, &err)) && child.number) {
        struct fuse_entry_param answer = answer_for(system_of(request), &child);
        size_t needed = with_facts ? cli_fuse.add_direntry_plus(request, data + used, room - used, child.name,
                                                                &answer, position)
                                   : cli_fuse.add_direntry(request, data + used, room - used, child.name,
                                                           &answer.attr, position);
        if (needed > room - used) break;
        used += needed;
    }
    if (s)
        reply_failure(request, &err);
    else
        cli_fuse.reply_buf(request, data, used);
    free(data);
}

static void on_readdir(fuse_req_t request, fuse_ino_t number, size_t room, off_t position,
                       struct fuse_file_info *info) {
    (void)number;
    list(request, handle_of(info), room, position, false);
}

static void on_readdirplus(fuse_req_t request, fuse_ino_t number, size_t room, off_t position,
                           struct fuse_file_info *info) {
    (void)number;
    list(request, handle_of(info), room, position, true);
}

static void on_releasedir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    (void)number;
    cli_folder_close(handle_of(info));
    cli_fuse.reply_err(request, 0);
}

static void on_statfs(fuse_req_t request, fuse_ino_t number) {
    (void)number;
    const cli_file_system *system = system_of(request);
    cli_fuse.reply_statfs(request,
                          &(struct statvfs){.f_bsize = READ_BYTES,
                                            .f_frsize = BLOCK_BYTES,
                                            .f_blocks = (system->bytes + BLOCK_BYTES - 1) / BLOCK_BYTES,
                                            .f_files = system->file_count,
                                            .f_namemax = CLI_LONGEST_NAME});
}

const struct fuse_lowlevel_ops cli_operations = {
    .init = on_init,
    .lookup = on_lookup,
    .getattr = on_getattr,
    .readlink = on_readlink,
    .open = on_open,
    .read = on_read,
    .release = on_release,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .readdirplus = on_readdirplus,
    .releasedir = on_releasedir,
    .statfs = on_statfs,
};
