/* System calls on folders. */
#include "os/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int floe_sync_folder(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return errno;
    int failure = fsync(fd) && errno != EINVAL ? errno : 0; /* EINVAL: this file system has no such sync */
    close(fd);
    return failure;
}

static int make_folders(const char *path, mode_t mode, bool durable) {
    const char *slash = strrchr(path, '/');
    char *parent = slash ? strndup(path, slash == path ? 1 : (size_t)(slash - path)) : strdup(".");
    if (!parent) return ENOMEM;
    int failure = mkdir(path, mode) ? errno : 0;
    if (failure == ENOENT && slash && !(failure = make_folders(parent, mode, durable)))
        failure = mkdir(path, mode) ? errno : 0;
    /* Another process may have made the folder and not yet synced it. */
    if (!failure || failure == EEXIST) failure = durable ? floe_sync_folder(parent) : 0;
    free(parent);
    return failure;
}

int floe_make_folders(const char *path, bool durable) { return make_folders(path, 0777, durable); }

int floe_make_private_folders(const char *path) { return make_folders(path, 0700, false); }

floe_folder floe_folder_open(int from, const char *path) {
    floe_folder f = {.fd = openat(from, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (f.fd < 0 || !(f.stream = fdopendir(f.fd))) f.failure = errno;
    if (f.fd >= 0 && !f.stream) close(f.fd);
    return f;
}

const char *floe_folder_next(floe_folder *f) {
    if (f->failure) return NULL;
    while (errno = 0, (f->entry = readdir(f->stream)))
        if (strcmp(f->entry->d_name, ".") && strcmp(f->entry->d_name, "..")) return f->entry->d_name;
    f->failure = errno;
    return NULL;
}

bool floe_folder_at_subfolder(const floe_folder *f, bool follow_link) {
    struct stat st;
    unsigned char type = f->entry->d_type;
    if (type != DT_UNKNOWN && (type != DT_LNK || !follow_link)) return type == DT_DIR;
    return !fstatat(f->fd, f->entry->d_name, &st, follow_link ? 0 : AT_SYMLINK_NOFOLLOW) &&
           S_ISDIR(st.st_mode);
}

int floe_folder_close(floe_folder *f) {
    if (f->stream) closedir(f->stream);
    return f->failure;
}
