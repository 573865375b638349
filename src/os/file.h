/* System calls on files, without short counts or EINTR. Unless it opens a file, a call that gives an int
 * gives an errno value, or 0. */
#ifndef FLOE_OS_FILE_H
#define FLOE_OS_FILE_H

#include <floeberg/base.h>

#include <sys/stat.h>

/* These two give a descriptor, or -1 and set errno.
 * The first follows links and takes a path of any length. Its descriptor serves only fstat and *at calls. */
int floe_open_place(const char *path);
/* Opens for reading, and leaves the time of access alone. `*not_ours` starts as false, and remembers that
 * this was refused, as it is for other people's files. */
int floe_open_source_file(int folder, const char *name, bool follow_link, bool *not_ours);
/* Closes `fd` unless it is negative. */
void floe_close(int fd);

int floe_write_all(int fd, floe_view bytes);
/* Stops short only at the end of the file. */
int floe_read_up_to(int fd, uint64_t offset, size_t length, void *data, size_t *got);
/* Hints: the kernel starts to fetch a range, or to write it to the disk, and the call does not wait. */
void floe_start_reading(int fd, uint64_t offset, uint64_t length);
void floe_start_syncing(int fd, uint64_t offset, uint64_t length);
int floe_sync_file(int fd);
/* Renames in one step, unless `to` exists. */
int floe_rename_if_absent(const char *from, const char *to);
/* The same within open folders. Where the file system cannot refuse by itself, it looks first. */
int floe_move_if_absent(int from_folder, const char *from, int to_folder, const char *to);
/* Swaps two names in one step. EOPNOTSUPP if the file system cannot. */
int floe_swap_names(int folder, const char *name, int other_folder, const char *other);
/* Makes all that was written to the file system of the folder durable. */
int floe_sync_file_system(int folder);
/* Whether some process has the file open for writing. False where that cannot be told. */
bool floe_is_open_for_writing(int folder, const char *name);

/* False on a network file system, where a read can stall, and on any that is not known. */
bool floe_is_on_local_disk(int fd);

static inline uint64_t floe_time_ns(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}
static inline int64_t floe_modified_us(const struct stat *st) {
    return (int64_t)((uint64_t)st->st_mtim.tv_sec * 1000000 + (uint64_t)st->st_mtim.tv_nsec / 1000);
}

#endif
