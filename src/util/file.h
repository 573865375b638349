/* System calls on files, without short counts or EINTR. */
#ifndef FLOE_UTIL_FILE_H
#define FLOE_UTIL_FILE_H

#include <floeberg/base.h>

#include <dirent.h>
#include <sys/stat.h>

/* These return an errno value, or 0. */
int floe_write_all(int fd, floe_view bytes);
/* Stops short only at the end of the file. */
int floe_read_up_to(int fd, uint64_t offset, size_t length, void *data, size_t *got);
/* Makes a folder and its missing parents. With `durable`, syncs each new entry. */
int floe_make_folders(const char *path, bool durable);
/* The same without syncing, where only the user may enter the new folders. */
int floe_make_private_folders(const char *path);
int floe_sync_folder(const char *path);

/* Reads exactly `length` bytes. A file that ends sooner is FLOE_CORRUPT. */
floe_status floe_read_exactly(int fd, const char *name, uint64_t offset, size_t length, void *data,
                              floe_error *err);

/* A nameless file in $TMPDIR or /tmp, gone when it is closed. */
floe_status floe_scratch_open(int *fd, floe_error *err);
floe_status floe_scratch_write(int fd, floe_view bytes, floe_error *err);

/* A link is no folder, and neither is what cannot be looked at, so that examining it reports the cause. */
bool floe_is_folder(DIR *parent, const struct dirent *entry);

/* Closes `fd` unless it is negative. */
void floe_close(int fd);

static inline int64_t floe_modified_us(const struct stat *st) {
    return (int64_t)((uint64_t)st->st_mtim.tv_sec * 1000000 + (uint64_t)st->st_mtim.tv_nsec / 1000);
}

#endif
