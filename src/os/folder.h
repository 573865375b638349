/* Making, syncing and listing folders. A call that gives an int gives an errno value, or 0. */
#ifndef FLOE_OS_FOLDER_H
#define FLOE_OS_FOLDER_H

#include <dirent.h>
#include <stdbool.h>

/* Makes a folder and its missing parents. With `durable`, syncs each new entry. */
int floe_make_folders(const char *path, bool durable);
/* The same without syncing, where only the user may enter the new folders. */
int floe_make_private_folders(const char *path);
int floe_sync_folder(const char *path);

/* A pass over a folder's entries. A failure ends it, and closing tells the cause. */
typedef struct {
    int fd, failure;
    DIR *stream;
    const struct dirent *entry;
} floe_folder;

/* `path` is relative to the folder `from`, as for openat. */
floe_folder floe_folder_open(int from, const char *path);
/* Lends the next name other than `.` and `..`. NULL at the end. */
const char *floe_folder_next(floe_folder *folder);
/* Whether that name is a folder's. False if it cannot be looked at, so that examining it reports the cause.
 */
bool floe_folder_at_subfolder(const floe_folder *folder, bool follow_link);
int floe_folder_close(floe_folder *folder);

#endif
