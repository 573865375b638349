/* Opens folders in one call where the kernel can refuse links for us, and else part by part. */
#include "os/descent.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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
    free(descent->path);
    descent->path = NULL;
    descent->length = 0;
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
    size_t length = *reached = slash ? (size_t)(slash + 1 - path.data) : 0;
    bool below = !d->length || (length >= d->length && !memcmp(path.data, d->path, d->length));
    if (!below || (d->follows_links && length > d->length)) floe_descent_release(d);
    if (length == d->length) return 0;
    char *text = realloc(d->path, length + 1);
    if (!text) return ENOMEM;
    d->path = memcpy(text, path.data, length);
    text[length] = 0;

    int fd = d->follows_links ? openat(d->fd, text, FOLDER_FLAGS & ~O_NOFOLLOW)
                              : open_at_once(d->fd, text + d->length);
    if (fd < 0 && d->follows_links) return errno;
    if (fd >= 0) {
        move_to(d, fd);
        d->length = length;
    }
    for (; d->length < length; d->length = *reached + 1) {
        *reached = d->length + strcspn(text + d->length, "/");
        text[*reached] = 0;
        int failure = step_down(d, text + d->length, create);
        text[*reached] = '/';
        if (failure) return failure;
    }
    *reached = length;
    return 0;
}
