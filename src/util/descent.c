/* Opens folders in one call where the kernel can refuse links for us, and else part by part. */
#include "util/descent.h"

#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(SYS_openat2) && __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#endif

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static void move_to(floe_descent *d, int fd) {
    if (d->fd != d->root) close(d->fd);
    d->fd = fd;
}

void floe_descent_release(floe_descent *descent) {
    move_to(descent, descent->root);
    floe_buf_release(&descent->path);
}

/* -1 for any reason at all: going part by part then works, or finds the cause. */
static int open_at_once(int from, const char *path) {
#ifdef RESOLVE_NO_SYMLINKS
    struct open_how how = {.flags = FOLDER_FLAGS, .resolve = RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH};
    return (int)syscall(SYS_openat2, from, path, &how, sizeof how);
#else
    (void)from, (void)path;
    return -1;
#endif
}

static int step_down(floe_descent *d, const char *name, bool create) {
    int fd = openat(d->fd, name, FOLDER_FLAGS);
    if (fd < 0 && errno == ENOENT && create && (!mkdirat(d->fd, name, 0777) || errno == EEXIST))
        fd = openat(d->fd, name, FOLDER_FLAGS);
    if (fd >= 0) {
        move_to(d, fd);
        return 0;
    }
    int failure = errno;
    struct stat st;
    bool link = failure == ENOTDIR && !fstatat(d->fd, name, &st, AT_SYMLINK_NOFOLLOW) && S_ISLNK(st.st_mode);
    return link ? ELOOP : failure;
}

int floe_descent_enter(floe_descent *d, floe_view path, bool create, size_t *reached) {
    const uint8_t *slash = memrchr(path.data, '/', path.len);
    floe_view folder = {path.data, slash ? (size_t)(slash + 1 - path.data) : 0};
    *reached = folder.len;
    if (!floe_view_starts(folder, floe_buf_view(&d->path))) {
        move_to(d, d->root);
        d->path.len = 0;
    }
    size_t at = d->path.len;
    if (at == folder.len) return 0;
    floe_buf_view_append(&d->path, floe_view_from(folder, at));
    if (d->path.failed) return ENOMEM;

    int fd = open_at_once(d->fd, floe_buf_string(&d->path) + at);
    if (fd >= 0) {
        move_to(d, fd);
        return 0;
    }
    for (char *text = (char *)d->path.data; at < folder.len;) {
        size_t end = at + strcspn(text + at, "/");
        text[end] = 0;
        int failure = step_down(d, text + at, create);
        text[end] = '/';
        if (failure) {
            d->path.len = at;
            *reached = end;
            return failure;
        }
        at = end + 1;
    }
    return 0;
}

int floe_open_place(const char *path) {
    char piece[PATH_MAX];
    for (int from = AT_FDCWD;;) {
        const char *cut = strnlen(path, PATH_MAX) < PATH_MAX ? NULL : memrchr(path, '/', PATH_MAX - 1);
        if (cut) *(char *)mempcpy(piece, path, (size_t)(cut + 1 - path)) = 0;
        int fd = openat(from, cut ? piece : path, O_PATH | O_CLOEXEC), failure = errno;
        floe_close(from);
        errno = failure;
        if (fd < 0 || !cut || !*(path = cut + strspn(cut, "/"))) return fd;
        from = fd;
    }
}
