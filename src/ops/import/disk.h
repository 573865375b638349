/* Sources on a local disk. No descriptor is kept between tasks, so their number follows the threads alone. */
#ifndef FLOE_OPS_IMPORT_DISK_H
#define FLOE_OPS_IMPORT_DISK_H

#include "ops/import/import.h"
#include "os/descent.h"

#include <sys/stat.h>

/* `url` is a path or a file: URL, of a folder or of anything else. */
floe_status floe_disk_source_open(floe_import *import, const char *url, floe_import_source **out,
                                  floe_error *err);

/* These two run in tasks. The first passes over the files of other kinds of source. */
floe_status floe_disk_examine(floe_found *const *files, size_t count, floe_error *err);
floe_status floe_disk_load(const floe_file_range *ranges, size_t count, floe_error *err);

/* For a reader that keeps the file open. The caller closes `*fd`, after a failure too. */
floe_status floe_disk_open(const floe_found *file, int *fd, floe_error *err);
/* FLOE_CONFLICT unless the open file is still as it was examined. */
floe_status floe_disk_check(int fd, const floe_found *file, floe_error *err);
/* Notes in `file` what that check needs. Returns once any further write would show. */
floe_status floe_disk_examine_open(int fd, floe_found *file, floe_error *err);

/* ---- Between the walk and the reads ---- */

typedef struct {
    dev_t device;
    ino_t inode;
} floe_identity;

static inline bool floe_identity_is(floe_identity identity, const struct stat *st) {
    return identity.device == st->st_dev && identity.inode == st->st_ino;
}

typedef struct {
    floe_import_source source; /* a named file lies in its root, and may be a link to the file itself */
    floe_identity root;        /* of a folder */
} floe_disk_source;

static inline bool floe_follows_links(const floe_import_source *source) {
    return source->named || source->import->filter.options.flags & FLOE_ADD_FOLLOW_LINKS;
}

/* A task's way to the files. Starts as {0}. */
typedef struct {
    const floe_import_source *source;
    floe_descent descent;
    bool not_ours; /* for floe_open_source_file */
} floe_disk_way;

/* Opens the folder that holds `relative` as `way->descent.fd`, and finds the name in it. */
floe_status floe_disk_way_enter(floe_disk_way *way, const floe_import_source *source, floe_view relative,
                                const char **name, floe_error *err);
void floe_disk_way_release(floe_disk_way *way);

#endif
