/* System calls on files. */
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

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

int floe_open_source_file(int folder, const char *name, bool follow_link, bool *not_ours) {
    /* O_NONBLOCK: the file may have been swapped for a FIFO. */
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (follow_link ? 0 : O_NOFOLLOW);
    for (;;) {
        int fd = openat(folder, name, flags | (*not_ours ? 0 : O_NOATIME));
        if (fd >= 0) return fd;
        if (errno == EPERM && !*not_ours)
            *not_ours = true;
        else if (errno == EWOULDBLOCK && (flags & O_NONBLOCK))
            flags &= ~O_NONBLOCK; /* a file server holds a lease on it, and has been asked to let go */
        else if (errno != EINTR)
            return -1;
    }
}

void floe_close(int fd) {
    if (fd >= 0) close(fd);
}

int floe_write_all(int fd, floe_view bytes) {
    while (bytes.len) {
        ssize_t n = write(fd, bytes.data, bytes.len);
        if (n < 0 && errno != EINTR) return errno;
        if (n > 0) bytes = (floe_view){bytes.data + n, bytes.len - (size_t)n};
    }
    return 0;
}

int floe_read_up_to(int fd, uint64_t offset, size_t length, void *data, size_t *got) {
    for (*got = 0; *got < length;) {
        ssize_t n = pread(fd, (uint8_t *)data + *got, length - *got, (off_t)(offset + *got));
        if (n == 0) break;
        if (n < 0 && errno != EINTR) return errno;
        if (n > 0) *got += (size_t)n;
    }
    return 0;
}

void floe_start_reading(int fd, uint64_t offset, uint64_t length) {
    posix_fadvise(fd, (off_t)offset, (off_t)length, POSIX_FADV_WILLNEED);
}

void floe_start_syncing(int fd, uint64_t offset, uint64_t length) {
    sync_file_range(fd, (off_t)offset, (off_t)length, SYNC_FILE_RANGE_WRITE);
}

int floe_sync_file(int fd) { return fsync(fd) ? errno : 0; }

int floe_rename_if_absent(const char *from, const char *to) {
    if (!link(from, to)) {
        unlink(from);
        return 0;
    }
    if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS) return errno;
    /* A file system without hard links, such as exFAT. */
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) ? errno : 0;
}

static bool is_unsupported(int failure) { return failure == EINVAL || failure == ENOSYS; }

int floe_move_if_absent(int from_folder, const char *from, int to_folder, const char *to) {
    struct stat st;
    if (!renameat2(from_folder, from, to_folder, to, RENAME_NOREPLACE)) return 0;
    if (!is_unsupported(errno)) return errno;
    if (!fstatat(to_folder, to, &st, AT_SYMLINK_NOFOLLOW)) return EEXIST;
    return renameat(from_folder, from, to_folder, to) ? errno : 0;
}

int floe_swap_names(int folder, const char *name, int other_folder, const char *other) {
    if (!renameat2(folder, name, other_folder, other, RENAME_EXCHANGE)) return 0;
    return is_unsupported(errno) ? EOPNOTSUPP : errno;
}

int floe_sync_file_system(int folder) {
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int failure = fd < 0 || syncfs(fd) ? errno : 0;
    floe_close(fd);
    return failure;
}

/* The kernel refuses a read lease on such a file, and a network file system on most others too. A writer that
 * comes while the lease is held has a signal sent, so that is set to one which is ignored by default. */
bool floe_is_open_for_writing(int folder, const char *name) {
    int fd = floe_open_source_file(folder, name, false, &(bool){true});
    bool asks = fd >= 0 && floe_is_on_local_disk(fd) && !fcntl(fd, F_SETSIG, SIGURG);
    bool refused = asks && fcntl(fd, F_SETLEASE, F_RDLCK) && errno == EAGAIN;
    if (asks && !refused) fcntl(fd, F_SETLEASE, F_UNLCK); /* a fork may have copied the descriptor */
    floe_close(fd);
    return refused;
}

bool floe_is_on_local_disk(int fd) {
    static const uint32_t kinds[] = {
        0xef53,     /* ext2, ext3, ext4 */
        0x58465342, /* XFS */
        0x9123683e, /* Btrfs */
        0x2fc12fc1, /* ZFS */
        0xf2f52010, /* F2FS */
        0xca451a4e, /* bcachefs */
        0x01021994, /* tmpfs */
        0x794c7630, /* overlayfs */
        0x73717368, /* SquashFS */
        0xe0f5e1e2, /* EROFS */
    };
    struct statfs fs;
    if (fstatfs(fd, &fs)) return false;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if ((uint32_t)fs.f_type == kinds[i]) return true;
    return false;
}
