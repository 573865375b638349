/* Local writes: an object is written under a temporary name, synced, and only then given its own. */
#include "io/local.h"

#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A block that is written whole can become one huge page of the page cache, which readers map at a fraction
 * of the cost. An object's first block is written as it comes, so small objects need no buffer. */
enum { BLOCK_BYTES = 2 << 20, WRITEBACK_STEP = 4 << 20 };

typedef struct {
    char *path, *folder, *partial;
    int fd;
    unsigned flags;
    bool durable, partial_exists;
    uint64_t written, handed_to_disk;
    floe_buf block; /* the start of the one at `written` */
} local_upload;

void floe_local_upload_free(void *upload) {
    local_upload *u = upload;
    floe_close(u->fd);
    if (u->partial_exists) unlink(u->partial);
    free(u->path);
    free(u->folder);
    free(u->partial);
    floe_buf_release(&u->block);
    free(u);
}

static int open_partial(local_upload *u) {
    u->fd = open(u->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    u->partial_exists = u->fd >= 0;
    return u->partial_exists ? 0 : errno;
}

static floe_status begin(local_upload *u, const floe_local *local, const char *name, floe_error *err) {
    FLOE_TRY(floe_local_path(local, name, &u->path, err));
    if (!(u->folder = strndup(u->path, (size_t)(strrchr(u->path, '/') - u->path))) ||
        !(u->partial =
              floe_format("%s/" FLOE_LOCAL_PARTIAL_PREFIX "%016" PRIx64, u->folder, floe_random(NULL))))
        return floe_no_memory(err);
    int failure = open_partial(u);
    if (failure == ENOENT) {
        failure = u->durable ? floe_make_folders(u->folder, true) : floe_make_private_folders(u->folder);
        if (!failure) failure = open_partial(u);
    }
    return failure ? floe_fail_errno(err, failure, "cannot create %s", floe_quote(u->path)) : FLOE_OK;
}

floe_status floe_local_create(void *self, const char *name, unsigned flags, void **upload, floe_error *err) {
    const floe_local *local = self;
    local_upload *u = malloc(sizeof *u);
    if (!u) return floe_no_memory(err);
    *u = (local_upload){.fd = -1, .flags = flags, .durable = local->durable};
    floe_status s = begin(u, local, name, err);
    if (s)
        floe_local_upload_free(u);
    else
        *upload = u;
    return s;
}

static floe_status write_out(local_upload *u, floe_view bytes, floe_error *err) {
    int failure = floe_write_all(u->fd, bytes);
    if (failure)
        return floe_fail_errno(err, failure, "cannot write byte %" PRIu64 " of %s", u->written,
                               floe_quote(u->path));
    u->written += bytes.len;
    /* Let the disk work while we do, so that little is left for the final sync, which reports any error. */
    uint64_t ready = u->written - u->written % WRITEBACK_STEP;
    if (u->durable && ready > u->handed_to_disk) {
        sync_file_range(u->fd, (off_t)u->handed_to_disk, (off_t)(ready - u->handed_to_disk),
                        SYNC_FILE_RANGE_WRITE);
        u->handed_to_disk = ready;
    }
    return FLOE_OK;
}

static floe_status write_block(local_upload *u, floe_error *err) {
    floe_view bytes = floe_buf_view(&u->block);
    u->block.len = 0;
    return write_out(u, bytes, err);
}

floe_status floe_local_upload_write(void *upload, floe_view bytes, floe_error *err) {
    local_upload *u = upload;
    for (size_t taken; bytes.len; bytes = floe_view_from(bytes, taken)) {
        taken = (size_t)floe_min(bytes.len, BLOCK_BYTES - u->written % BLOCK_BYTES - u->block.len);
        if (u->written < BLOCK_BYTES || taken == BLOCK_BYTES) {
            FLOE_TRY(write_out(u, (floe_view){bytes.data, taken}, err));
            continue;
        }
        floe_buf_append(&u->block, bytes.data, taken);
        FLOE_TRY(floe_buf_status(&u->block, err));
        if (u->block.len == BLOCK_BYTES) FLOE_TRY(write_block(u, err));
    }
    return FLOE_OK;
}

static int give_name(local_upload *u) {
    if (!(u->flags & FLOE_IF_ABSENT)) return rename(u->partial, u->path) ? errno : 0;
    if (!link(u->partial, u->path)) {
        unlink(u->partial);
        return 0;
    }
    if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS) return errno;
    /* A file system without hard links, such as exFAT. */
    return renameat2(AT_FDCWD, u->partial, AT_FDCWD, u->path, RENAME_NOREPLACE) ? errno : 0;
}

floe_status floe_local_upload_finish(void *upload, floe_error *err) {
    local_upload *u = upload;
    FLOE_TRY(write_block(u, err));
    int failure = u->durable && fsync(u->fd) ? errno : 0;
    if (close(u->fd) && !failure) failure = errno;
    u->fd = -1;
    if (failure) return floe_fail_errno(err, failure, "cannot write %s to the disk", floe_quote(u->path));
    if ((failure = give_name(u)) == ENOENT) return floe_upload_aborted(u->path, err);
    if (failure) return floe_fail_errno(err, failure, "cannot create %s", floe_quote(u->path));
    u->partial_exists = false;
    if (!u->durable || !(failure = floe_sync_folder(u->folder))) return FLOE_OK;
    floe_status s =
        floe_fail_errno(err, failure, "cannot write the folder %s to the disk", floe_quote(u->folder));
    /* Others can see the object, so a conditional create must not seem to have had no effect. */
    return u->flags & FLOE_IF_ABSENT ? floe_wrap(err, FLOE_UNKNOWN_OUTCOME, "the object may not last") : s;
}

/* A file server's clock is not ours, so this looks at a new file's time. */
floe_status floe_local_now(void *self, int64_t *now_us, floe_error *err) {
    void *upload;
    FLOE_TRY(floe_local_create(self, "clock", 0, &upload, err));
    local_upload *u = upload;
    struct stat st;
    floe_status s = FLOE_OK;
    if (fstat(u->fd, &st))
        s = floe_fail_errno(err, errno, "cannot read the clock of %s", floe_quote(u->folder));
    else
        *now_us = floe_modified_us(&st);
    floe_local_upload_free(u);
    return s;
}
