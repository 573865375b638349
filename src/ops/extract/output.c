/* Creates files and links in folders that were reached without following a link. */
#include "ops/extract/output.h"

#include "pack/path.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TEMPORARY_PREFIX FLOE_STATE_FOLDER "-"

floe_status floe_destination_open(floe_destination *d, const char *folder, floe_error *err) {
    *d = (floe_destination){.fd = -1};
    if (!folder || !*folder) return floe_fail(err, FLOE_INVALID, "the destination's name is empty");
    if (!(d->name = floe_format("%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/")))
        return floe_no_memory(err);
    int failure = (d->fd = floe_open_place(d->name)) < 0 ? errno : 0;
    if (failure == ENOENT && !(failure = floe_make_folders(folder, false)))
        failure = (d->fd = floe_open_place(d->name)) < 0 ? errno : 0;
    return failure ? floe_fail_errno(err, failure, "cannot write to the folder %s", floe_quote(folder))
                   : FLOE_OK;
}

void floe_destination_close(floe_destination *d) {
    floe_close(d->fd);
    free(d->name);
}

floe_output floe_output_in(floe_destination *destination) {
    floe_output o = {.destination = destination, .descent = floe_descent_from(destination->fd), .fd = -1};
    snprintf(o.temporary, sizeof o.temporary, TEMPORARY_PREFIX "%016" PRIx64, floe_random(NULL));
    return o;
}

void floe_output_release(floe_output *o) { floe_descent_release(&o->descent); }

bool floe_is_temporary_name(const char *name) {
    const size_t length = sizeof TEMPORARY_PREFIX - 1;
    return !strncmp(name, TEMPORARY_PREFIX, length) && strlen(name) == length + 16 &&
           floe_parse_hex(floe_view_of(name + length), &(uint64_t){0});
}

#define quote_target(o) floe_quote_joined((o)->destination->name, floe_view_of((o)->entry->path))

static floe_status unwritable(const floe_output *o, int number, floe_error *err) {
    return floe_fail_errno(err, number, "cannot write %s", quote_target(o));
}

static floe_status take_entry(floe_output *o, const floe_entry *entry, floe_view *path, floe_error *err) {
    *path = floe_view_of(entry->path);
    o->entry = entry;
    /* Anyone may have written the store. */
    if (floe_path_check(*path, err)) return floe_wrap(err, FLOE_CORRUPT, "the store is damaged");
    if (!o->destination->place) return FLOE_OK;
    o->destination->place(entry, o->place);
    *path = floe_view_of(o->place);
    return FLOE_OK;
}

static floe_status enter_folder(floe_output *o, const floe_entry *entry, floe_error *err) {
    floe_view path;
    size_t reached;
    FLOE_TRY(take_entry(o, entry, &path, err));
    int failure = floe_descent_enter(&o->descent, path, true, &reached);
    o->name = (const char *)path.data + reached;
    if (failure != ELOOP && failure != ENOTDIR) return failure ? unwritable(o, failure, err) : FLOE_OK;
    return floe_fail(err, FLOE_EXISTS, "cannot write %s: %s is %s, not a folder", quote_target(o),
                     floe_quote_joined(o->destination->name, floe_view_at(path.data, reached)),
                     failure == ELOOP ? "a symbolic link" : "a file");
}

/* Makes a link to `target`, or an open file if that is NULL. Neither call follows a link at the name. */
static floe_status create(floe_output *o, const char *target, floe_error *err) {
    int result = target ? symlinkat(target, o->descent.fd, o->temporary)
                        : (o->fd = openat(o->descent.fd, o->temporary,
                                          O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, o->entry->mode & 0777));
    return result < 0 ? unwritable(o, errno, err) : FLOE_OK;
}

/* On a file of our own, a refusal means a file system without such things, such as FAT. */
static int unless_unsupported(floe_output *o, int result) {
    if (!result) return 0;
    if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS) return errno;
    o->destination->lost_detail = true;
    return 0;
}

static int restore_details(floe_output *o) {
    int64_t seconds = o->entry->modified_us / 1000000, rest = o->entry->modified_us % 1000000;
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT},
                                      {seconds - (rest < 0), (rest < 0 ? rest + 1000000 : rest) * 1000}};
    if (o->fd < 0)
        return unless_unsupported(o, utimensat(o->descent.fd, o->temporary, times, AT_SYMLINK_NOFOLLOW));
    /* The mode is mostly right already, and looking costs less than changing. */
    struct stat st;
    mode_t mode = o->entry->mode & 07777;
    bool right = !fstat(o->fd, &st) && (st.st_mode & 07777) == mode;
    int failure = right ? 0 : unless_unsupported(o, fchmod(o->fd, mode));
    return failure ? failure : unless_unsupported(o, futimens(o->fd, times));
}

floe_status floe_output_end(floe_output *o, floe_status s, floe_error *err) {
    int folder = o->descent.fd, failure = s ? 0 : restore_details(o);
    if (o->fd >= 0 && close(o->fd) && !failure) failure = errno;
    o->fd = -1;
    if (!s && !failure && renameat(folder, o->temporary, folder, o->name)) failure = errno;
    if (!s && failure == EISDIR)
        s = floe_fail(err, FLOE_EXISTS, "cannot write %s: a folder has that name", quote_target(o));
    if (!s && failure) s = unwritable(o, failure, err);
    if (s) unlinkat(folder, o->temporary, 0);
    return s;
}

floe_status floe_output_write(floe_output *o, floe_view piece, floe_error *err) {
    int failure = floe_write_all(o->fd, piece);
    return failure ? unwritable(o, failure, err) : FLOE_OK;
}

static floe_status put_link(floe_output *o, floe_view content, floe_error *err) {
    char target[PATH_MAX];
    FLOE_TRY(floe_link_check(o->entry->path, content, err));
    *(char *)mempcpy(target, content.data, content.len) = 0;
    FLOE_TRY(create(o, target, err));
    return floe_output_end(o, FLOE_OK, err);
}

floe_status floe_output_put(floe_output *o, const floe_entry *entry, floe_view content, floe_error *err) {
    FLOE_TRY(enter_folder(o, entry, err));
    if (S_ISLNK(entry->mode)) return put_link(o, content, err);
    FLOE_TRY(create(o, NULL, err));
    return floe_output_end(o, floe_output_write(o, content, err), err);
}

floe_status floe_output_begin(floe_output *o, const floe_entry *entry, floe_error *err) {
    if (S_ISLNK(entry->mode)) return floe_link_check(entry->path, floe_view_of(""), err);
    FLOE_TRY(enter_folder(o, entry, err));
    return create(o, NULL, err);
}

/* ---- Content that is on this disk already ---- */

static bool has_content(const floe_local_file *file, const floe_entry *entry) {
    return file->has_checksum && file->size == entry->size && file->checksum == entry->checksum;
}

floe_status floe_output_copy(floe_output *o, const floe_entry *entry, int folder, const char *name,
                             floe_local_file *source, const floe_env *env, bool *copied, floe_error *err) {
    *copied = false;
    if (!S_ISREG(entry->mode) || !S_ISREG(source->mode) || source->size != entry->size) return FLOE_OK;
    FLOE_TRY(floe_output_begin(o, entry, err));
    int failure = floe_local_file_read(folder, name, source, o->fd, env);
    if ((*copied = has_content(source, entry))) return floe_output_end(o, FLOE_OK, err);
    /* Any other failure comes again, with its message, when the store's bytes are written. */
    floe_output_end(o, FLOE_CONFLICT, NULL);
    return failure == EINTR ? floe_fail(err, FLOE_INTERRUPTED, "interrupted") : FLOE_OK;
}

static bool has_details(const floe_local_file *file, const floe_entry *entry) {
    return (file->mode == entry->mode || S_ISLNK(file->mode)) && file->modified_us == entry->modified_us &&
           file->owner == geteuid();
}

floe_status floe_output_keep(floe_output *o, const floe_entry *entry, const floe_env *env, bool *kept,
                             floe_error *err) {
    floe_view path;
    size_t reached;
    floe_local_file file;
    *kept = false;
    if (take_entry(o, entry, &path, NULL) || floe_descent_enter(&o->descent, path, false, &reached))
        return FLOE_OK;
    const char *name = (const char *)path.data + reached;
    if (floe_local_file_examine(o->descent.fd, name, &file) || !file.mode) return FLOE_OK;
    if (file.size == entry->size && !((file.mode ^ entry->mode) & S_IFMT) &&
        floe_local_file_read(o->descent.fd, name, &file, -1, env) == EINTR)
        return floe_fail(err, FLOE_INTERRUPTED, "interrupted");
    /* Whatever lies at such a place is taken for the entry, even if that turns out to be damaged. */
    if (o->destination->place && !has_content(&file, entry)) unlinkat(o->descent.fd, name, 0);
    if (!has_content(&file, entry) || (*kept = has_details(&file, entry))) return FLOE_OK;
    /* A change in place would reach the file's other hard links, which may lie outside the destination. */
    return floe_output_copy(o, entry, o->descent.fd, name, &file, env, kept, err);
}
