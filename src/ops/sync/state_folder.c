/* Opens `.floeberg/` without following a link, locks it, and replaces its files in one step each. */
#include "ops/sync/state_folder.h"

#include "pack/path.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/text.h"

#include <floeberg/sync.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define STATE "state"
#define PENDING "pending"
#define UNFINISHED "unfinished"
#define INCOMING "incoming"
/* The subfolders of INCOMING, since a file system holds only some millions of names in one. */
#define SUBFOLDERS "0123456789abcdef"

enum { OWN_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };

static floe_status unusable(const floe_state_folder *f, int number, const char *name, floe_error *err) {
    return floe_fail_errno(err, number, "cannot use %s/%s in the folder %s", FLOE_STATE_FOLDER, name,
                           floe_quote(f->name));
}

/* `*fd` stays negative if there is no such thing. */
static floe_status open_own(const floe_state_folder *f, const char *name, int flags, int *fd,
                            floe_error *err) {
    if (f->own < 0) return FLOE_OK;
    *fd = openat(f->own, name, flags | OWN_FLAGS, 0666);
    return *fd >= 0 || (errno == ENOENT && !(flags & O_CREAT)) ? FLOE_OK : unusable(f, errno, name, err);
}

static floe_status open_folders(floe_state_folder *f, const char *name, bool read_only, bool may_be_missing,
                                floe_error *err) {
    *f = FLOE_NO_STATE_FOLDER;
    f->name = name;
    f->read_only = read_only;
    if (!name || !*name) return floe_fail(err, FLOE_INVALID, "the folder's name is empty");
    if (strstr(name, "://")) return floe_fail(err, FLOE_INVALID, "the folder must be a local one, not a URL");
    f->state_name = floe_format("%s/" FLOE_STATE_FOLDER "/" STATE, name);
    f->pending_name = floe_format("%s/" FLOE_STATE_FOLDER "/" PENDING, name);
    f->incoming_name = floe_format("%s/" FLOE_STATE_FOLDER "/" INCOMING, name);
    if (!f->state_name || !f->pending_name || !f->incoming_name) return floe_no_memory(err);

    int failure = may_be_missing && !read_only && access(name, F_OK) ? floe_make_folders(name, false) : 0;
    if (!failure && (f->root = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) failure = errno;
    if (failure == ENOENT && may_be_missing && read_only) return FLOE_OK;
    if (failure) return floe_fail_errno(err, failure, "cannot open the folder %s", floe_quote(name));
    if (!read_only && mkdirat(f->root, FLOE_STATE_FOLDER, 0777) && errno != EEXIST)
        return unusable(f, errno, "", err);
    f->own = openat(f->root, FLOE_STATE_FOLDER, O_RDONLY | O_DIRECTORY | OWN_FLAGS);
    return f->own >= 0 || (errno == ENOENT && read_only) ? FLOE_OK : unusable(f, errno, "", err);
}

floe_status floe_state_folder_open(floe_state_folder *f, const char *name, bool read_only,
                                   bool may_be_missing, floe_error *err) {
    FLOE_TRY(open_folders(f, name, read_only, may_be_missing, err));
    FLOE_TRY(open_own(f, FLOE_STATE_LOCK, read_only ? O_RDONLY : O_RDWR | O_CREAT, &f->lock, err));
    if (f->lock >= 0 && flock(f->lock, LOCK_NB | (read_only ? LOCK_SH : LOCK_EX)))
        return errno != EWOULDBLOCK
                   ? unusable(f, errno, FLOE_STATE_LOCK, err)
                   : floe_fail(err, FLOE_CONFLICT, "another pull, push or status is at work in %s",
                               floe_quote(name));
    FLOE_TRY(open_own(f, STATE, O_RDONLY, &f->state, err));
    FLOE_TRY(open_own(f, PENDING, O_RDONLY, &f->pending, err));
    return open_own(f, INCOMING, O_RDONLY | O_DIRECTORY, &f->incoming, err);
}

void floe_state_folder_close(floe_state_folder *f) {
    if (f->unfinished >= 0 && !f->read_only) unlinkat(f->own, UNFINISHED, 0);
    if (f->lock >= 0) flock(f->lock, LOCK_UN); /* a fork may have copied the descriptor */
    int all[] = {f->root, f->own, f->lock, f->state, f->pending, f->unfinished, f->incoming};
    for (size_t i = 0; i < FLOE_COUNT(all); i++) floe_close(all[i]);
    free(f->state_name);
    free(f->pending_name);
    free(f->incoming_name);
}

floe_status floe_sync_branch(const char *folder, char **branch, floe_error *err) {
    floe_state_folder f;
    floe_sync_reader reader = {0};
    floe_sync_header header = {0};
    *branch = NULL;
    floe_status s = open_folders(&f, folder, true, true, err);
    if (!s) s = open_own(&f, STATE, O_RDONLY, &f.state, err);
    if (!s) s = floe_sync_reader_begin(&reader, f.state, f.state_name, &header, err);
    if (!s && f.state >= 0 && !(*branch = strdup(floe_buf_string(&header.branch)))) s = floe_no_memory(err);
    floe_sync_header_release(&header);
    floe_sync_reader_release(&reader);
    floe_state_folder_close(&f);
    return s;
}

/* ---- The two files ---- */

floe_status floe_state_folder_begin(floe_state_folder *f, const floe_sync_header *header,
                                    floe_sync_writer *writer, floe_error *err) {
    if (!f->read_only) unlinkat(f->own, UNFINISHED, 0);
    floe_close(f->unfinished);
    f->unfinished = -1;
    FLOE_TRY(f->read_only ? floe_scratch_open(&f->unfinished, err)
                          : open_own(f, UNFINISHED, O_RDWR | O_CREAT | O_EXCL, &f->unfinished, err));
    const char *name = header->kind == FLOE_SYNC_STATE ? f->state_name : f->pending_name;
    return floe_sync_writer_begin(writer, f->unfinished, name, header, err);
}

static int rename_durably(const floe_state_folder *f, const char *name) {
    int failure = floe_sync_file(f->unfinished);
    if (failure || renameat(f->own, UNFINISHED, f->own, name)) return failure ? failure : errno;
    failure = floe_sync_file(f->own);
    return failure == EINVAL ? 0 : failure; /* this file system cannot sync a folder */
}

floe_status floe_state_folder_install(floe_state_folder *f, floe_sync_file_kind kind,
                                      floe_sync_writer *writer, floe_error *err) {
    const char *name = kind == FLOE_SYNC_STATE ? STATE : PENDING;
    int *fd = kind == FLOE_SYNC_STATE ? &f->state : &f->pending;
    FLOE_TRY(floe_sync_writer_finish(writer, err));
    int failure = f->read_only ? 0 : rename_durably(f, name);
    if (failure) return unusable(f, failure, name, err);
    floe_close(*fd);
    *fd = f->unfinished;
    f->unfinished = -1;
    return FLOE_OK;
}

/* One that stays behind does no harm: the next state has another id. */
void floe_state_folder_drop_pending(floe_state_folder *f) {
    if (!f->read_only) unlinkat(f->own, PENDING, 0);
    floe_close(f->pending);
    f->pending = -1;
}

/* ---- Incoming files ---- */

/* Their own paths would not do, since the file system may refuse one, or take two for the same. */
void floe_incoming_place(const floe_entry *entry, char out[FLOE_PLACE_SIZE]) {
    uint64_t name = floe_hash(floe_view_of(entry->path));
    snprintf(out, FLOE_PLACE_SIZE, "%c/%016" PRIx64 "%016" PRIx64, SUBFOLDERS[name % 16], name,
             entry->checksum);
}

floe_status floe_incoming_open(floe_state_folder *f, floe_error *err) {
    if (f->incoming >= 0) return FLOE_OK;
    if (mkdirat(f->own, INCOMING, 0777)) return unusable(f, errno, INCOMING, err);
    return open_own(f, INCOMING, O_RDONLY | O_DIRECTORY, &f->incoming, err);
}

void floe_incoming_remove(floe_state_folder *f) {
    if (f->incoming < 0) return;
    for (const char *digit = SUBFOLDERS; *digit; digit++) {
        const char name[] = {*digit, 0};
        int fd = openat(f->incoming, name, O_RDONLY | O_DIRECTORY | OWN_FLAGS);
        if (fd < 0) continue;
        floe_folder files = floe_folder_open(fd, ".");
        for (const char *file; (file = floe_folder_next(&files));) unlinkat(fd, file, 0);
        floe_folder_close(&files);
        close(fd);
        unlinkat(f->incoming, name, AT_REMOVEDIR);
    }
    unlinkat(f->own, INCOMING, AT_REMOVEDIR);
}
