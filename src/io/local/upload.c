/* Local writes: an object is written under a temporary name, synced, and only then given its own. */
#include "io/local/local.h"

#include "io/local/writer.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    char *path, *folder, *partial;
    unsigned flags;
    bool partial_exists;
    floe_local_writer file;
} local_upload;

void floe_local_upload_free(void *upload) {
    local_upload *u = upload;
    floe_local_writer_release(&u->file);
    floe_close(u->file.fd);
    if (u->partial_exists) unlink(u->partial);
    free(u->path);
    free(u->folder);
    free(u->partial);
    free(u);
}

static int open_partial(local_upload *u) {
    u->file.fd = open(u->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, u->file.durable ? 0666 : 0600);
    u->partial_exists = u->file.fd >= 0;
    return u->partial_exists ? 0 : errno;
}

static floe_status begin(local_upload *u, floe_local *local, const char *name, floe_error *err) {
    FLOE_TRY(floe_local_path(local, name, &u->path, err));
    if (!(u->folder = strndup(u->path, (size_t)(strrchr(u->path, '/') - u->path))) ||
        !(u->partial =
              floe_format("%s/" FLOE_LOCAL_PARTIAL_PREFIX "%016" PRIx64, u->folder, floe_random(NULL))))
        return floe_no_memory(err);
    u->file.path = u->path;
    int failure = open_partial(u);
    if (failure == ENOENT) {
        if (local->durable && local->root_seen && access(local->root, F_OK))
            return floe_fail(err, FLOE_CONFLICT,
                             "the folder %s has been removed or replaced since it was opened",
                             floe_quote(local->root));
        failure = u->file.durable ? floe_make_folders(u->folder, true) : floe_make_private_folders(u->folder);
        if (!failure) failure = open_partial(u);
    }
    if (!failure) local->root_seen = true;
    return failure ? floe_fail_errno(err, failure, "cannot create %s", floe_quote(u->path)) : FLOE_OK;
}

floe_status floe_local_create(void *self, const char *name, unsigned flags, void **upload, floe_error *err) {
    floe_local *local = self;
    local_upload *u = malloc(sizeof *u);
    if (!u) return floe_no_memory(err);
    *u = (local_upload){.flags = flags, .file = {.fd = -1, .durable = local->durable}};
    floe_status s = begin(u, local, name, err);
    if (s)
        floe_local_upload_free(u);
    else
        *upload = u;
    return s;
}

floe_status floe_local_upload_write(void *upload, floe_view bytes, floe_error *err) {
    return floe_local_writer_add(&((local_upload *)upload)->file, bytes, err);
}

static int give_name(local_upload *u) {
    if (!(u->flags & FLOE_IF_ABSENT)) return rename(u->partial, u->path) ? errno : 0;
    return floe_rename_if_absent(u->partial, u->path);
}

floe_status floe_local_upload_finish(void *upload, floe_error *err) {
    local_upload *u = upload;
    FLOE_TRY(floe_local_writer_flush(&u->file, err));
    int failure = u->file.durable ? floe_sync_file(u->file.fd) : 0;
    if (close(u->file.fd) && !failure) failure = errno;
    u->file.fd = -1;
    if (failure) return floe_fail_errno(err, failure, "cannot write %s to the disk", floe_quote(u->path));
    if ((failure = give_name(u)) == ENOENT) return floe_upload_aborted(u->path, err);
    if (failure) return floe_fail_errno(err, failure, "cannot create %s", floe_quote(u->path));
    u->partial_exists = false;
    if (!u->file.durable || !(failure = floe_sync_folder(u->folder))) return FLOE_OK;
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
    if (fstat(u->file.fd, &st))
        s = floe_fail_errno(err, errno, "cannot read the clock of %s", floe_quote(u->folder));
    else
        *now_us = floe_modified_us(&st);
    floe_local_upload_free(u);
    return s;
}
