/* System calls on files. */
#include "util/file.h"

#include "util/cursor.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int floe_write_all(int fd, floe_view bytes) {
    while (bytes.len) {
        ssize_t n = write(fd, bytes.data, bytes.len);
        if (n < 0 && errno != EINTR) return errno;
        if (n > 0) bytes = floe_view_from(bytes, (size_t)n);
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

floe_status floe_read_exactly(int fd, const char *name, uint64_t offset, size_t length, void *data,
                              floe_error *err) {
    size_t got;
    int failure = floe_read_up_to(fd, offset, length, data, &got);
    if (failure)
        return floe_fail_errno(err, failure, "cannot read byte %" PRIu64 " of %s", offset + got,
                               floe_quote(name));
    if (got < length) return floe_damaged(err, name, offset + got, "the object is cut short");
    return FLOE_OK;
}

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

floe_status floe_scratch_open(int *fd, floe_error *err) {
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder) folder = "/tmp";
    *fd = -1;
    char *path = floe_format("%s/floeberg-XXXXXX", folder);
    if (!path) return floe_no_memory(err);
    *fd = mkostemp(path, O_CLOEXEC);
    int failure = errno;
    if (*fd >= 0) unlink(path);
    free(path);
    if (*fd >= 0) return FLOE_OK;
    floe_error_set_errno(err, failure, "%s", floe_quote(folder));
    return floe_wrap(err, FLOE_IO, "cannot make a temporary file; set TMPDIR to a folder with room");
}

floe_status floe_scratch_write(int fd, floe_view bytes, floe_error *err) {
    int failure = floe_write_all(fd, bytes);
    if (!failure) return FLOE_OK;
    return floe_fail_errno(err, failure, "cannot write a temporary file; set TMPDIR to a folder with room");
}

bool floe_is_folder(DIR *parent, const struct dirent *entry) {
    struct stat st;
    if (entry->d_type != DT_UNKNOWN) return entry->d_type == DT_DIR;
    return !fstatat(dirfd(parent), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) && S_ISDIR(st.st_mode);
}

void floe_close(int fd) {
    if (fd >= 0) close(fd);
}

static floe_status write_to_descriptor(void *self, floe_view bytes, floe_error *err) {
    int failure = floe_write_all((int)(intptr_t)self, bytes);
    return failure ? floe_fail_errno(err, failure, "cannot write the output") : FLOE_OK;
}

floe_sink floe_sink_for_descriptor(int descriptor) {
    return (floe_sink){write_to_descriptor,
                       (void *)(intptr_t)descriptor}; // NOLINT(performance-no-int-to-ptr)
}
