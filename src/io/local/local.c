/* The backend on a local folder: opening it, and reading and removing objects. */
#include "io/local/local.h"

#include "io/trace.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { ADVISE_FROM = 128 << 10, TOUCH_EVERY_US = 10000 };

static int open_for_reading(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK); /* or a FIFO would block */
}

static floe_status cannot_read(const char *path, floe_error *err) {
    if (errno == ELOOP) return floe_local_refuse_link(path, err);
    return floe_fail_errno(err, errno, "cannot read %s", floe_quote(path));
}

/* The read itself happens in the wait. Until then the kernel fetches a long range in the background. */
static floe_status read_start(void *self, floe_read *read, floe_error *err) {
    char *path;
    FLOE_TRY(floe_local_path(self, read->name, &path, err));
    read->state = path;
    int fd = read->kind == FLOE_READ_RANGE && read->length >= ADVISE_FROM ? open_for_reading(path) : -1;
    if (fd >= 0) floe_start_reading(fd, read->offset, read->length);
    floe_close(fd);
    return FLOE_OK;
}

static floe_status read_open_file(int fd, const char *path, floe_read *read, floe_error *err) {
    struct stat st;
    if (fd < 0 || fstat(fd, &st)) return cannot_read(path, err);
    if (!S_ISREG(st.st_mode)) return floe_fail(err, FLOE_NOT_FOUND, "%s is not a file", floe_quote(path));
    FLOE_TRY(floe_read_resolve(read, (uint64_t)st.st_size, path, err));
    /* A touch costs more than a read, so a busy file is not touched every time. */
    if ((read->flags & FLOE_READ_TOUCH) &&
        (uint64_t)floe_now_us(NULL) - (uint64_t)floe_modified_us(&st) >= TOUCH_EVERY_US)
        futimens(fd, NULL);
    floe_status s = floe_read_exactly(fd, path, read->offset, read->length, read->data, err);
    if (s && read->kind == FLOE_READ_WHOLE) {
        free(read->data);
        read->data = NULL;
    }
    return s;
}

static floe_status read_wait(void *self, floe_read *read, floe_error *err) {
    (void)self;
    int fd = open_for_reading(read->state);
    floe_status s = read_open_file(fd, read->state, read, err);
    floe_close(fd);
    free(read->state);
    return s;
}

static void read_cancel(void *self, floe_read *read) {
    (void)self;
    free(read->state);
}

static floe_status stat_object(void *self, const char *name, floe_object *out, floe_error *err) {
    char *path;
    FLOE_TRY(floe_local_path(self, name, &path, err));
    struct stat st;
    floe_status s = FLOE_OK;
    if (lstat(path, &st))
        s = floe_fail_errno(err, errno, "cannot look at %s", floe_quote(path));
    else if (S_ISLNK(st.st_mode))
        s = floe_local_refuse_link(path, err);
    else if (!S_ISREG(st.st_mode))
        s = floe_fail(err, FLOE_NOT_FOUND, "%s is not a file", floe_quote(path));
    else
        *out =
            (floe_object){.name = name, .size = (uint64_t)st.st_size, .modified_us = floe_modified_us(&st)};
    free(path);
    return s;
}

/* Cuts `path` as it goes up. */
static void remove_empty_folders(const floe_local *local, char *path) {
    for (char *slash; (slash = strrchr(path, '/')) > path + strlen(local->root);) {
        *slash = 0;
        if (rmdir(path)) return;
    }
}

static bool share_folder(const char *a, const char *b) {
    const char *slash = strrchr(a, '/');
    size_t length = slash ? (size_t)(slash + 1 - a) : 0;
    return !strncmp(a, b, length) && !strchr(b + length, '/');
}

/* Or a power cut could bring back what was erased. Cuts `path`. */
static floe_status sync_removal(char *path, floe_error *err) {
    *strrchr(path, '/') = 0;
    int failure = floe_sync_folder(path);
    if (!failure || failure == ENOENT || failure == ENOTDIR) return FLOE_OK;
    return floe_fail_errno(err, failure, "cannot write the folder %s to the disk", floe_quote(path));
}

static floe_status remove_objects(void *self, const char *const *names, size_t count, floe_error *err) {
    const floe_local *local = self;
    floe_status s = FLOE_OK;
    for (size_t i = 0; i < count && !s; i++) {
        char *path;
        FLOE_TRY(floe_local_path(local, names[i], &path, err));
        if (unlink(path) && errno != ENOENT && errno != ENOTDIR)
            s = floe_fail_errno(err, errno, "cannot remove %s", floe_quote(path));
        else if (!local->durable)
            remove_empty_folders(local, path);
        else if (i + 1 == count || !share_folder(names[i], names[i + 1]))
            s = sync_removal(path, err);
        free(path);
    }
    return s;
}

static floe_status remove_remnants(void *self, floe_remnant_kind kind, const char *const *names,
                                   const char *const *ids, size_t count, floe_error *err) {
    (void)ids;
    for (size_t i = 0; i < count; i++)
        if (kind != FLOE_REMNANT_PARTIAL_UPLOAD || !floe_local_is_partial(names[i]))
            return floe_fail(err, FLOE_INVALID, "%s is no partial upload", floe_quote(names[i]));
    return remove_objects(self, names, count, err);
}

/* A read costs about what copying this much does. */
static uint64_t merge_gap(void *self) {
    (void)self;
    return 16 * FLOE_KIB;
}

static floe_status open_mappable(void *self, const char *name, int *descriptor, floe_error *err) {
    char *path;
    FLOE_TRY(floe_local_path(self, name, &path, err));
    int fd = open_for_reading(path);
    floe_status s = fd < 0 ? cannot_read(path, err) : FLOE_OK;
    if (!s && floe_is_on_local_disk(fd))
        *descriptor = fd;
    else
        floe_close(fd);
    free(path);
    return s;
}

/* Like realpath, for a path whose last parts need not exist yet. Sets errno. */
static char *absolute_path(const char *path) {
    char *resolved = realpath(path, NULL);
    if (resolved || errno != ENOENT || !strcmp(path, ".")) return resolved;
    const char *slash = strrchr(path, '/'), *last = slash ? slash + 1 : path;
    if (!strcmp(last, "..")) return NULL;
    char *parent = slash ? strndup(path, slash == path ? 1 : (size_t)(slash - path)) : strdup(".");
    char *base = parent ? absolute_path(parent) : NULL;
    free(parent);
    if (!base || !*last || !strcmp(last, ".")) return base;
    resolved = floe_format("%s/%s", strcmp(base, "/") ? base : "", last);
    free(base);
    return resolved;
}

floe_status floe_local_open(const char *folder, bool durable, floe_backend **out, floe_error *err) {
    static const floe_backend_ops ops = {.size = sizeof ops,
                                         .read_start = read_start,
                                         .read_wait = read_wait,
                                         .read_cancel = read_cancel,
                                         .create = floe_local_create,
                                         .upload_write = floe_local_upload_write,
                                         .upload_finish = floe_local_upload_finish,
                                         .upload_free = floe_local_upload_free,
                                         .stat = stat_object,
                                         .list = floe_local_list,
                                         .remove = remove_objects,
                                         .now = floe_local_now,
                                         .close = free,
                                         .merge_gap = merge_gap,
                                         .open_mappable = open_mappable,
                                         .list_remnants = floe_local_list_remnants,
                                         .remove_remnants = remove_remnants};
    *out = NULL;
    if (!folder || !*folder) return floe_fail(err, FLOE_INVALID, "the folder's name is empty");
    char *root = absolute_path(folder);
    if (!root) return floe_fail_errno(err, errno, "cannot use the folder %s", floe_quote(folder));
    floe_local *local = malloc(sizeof *local + strlen(root) + 1);
    if (local) {
        *local = (floe_local){durable, !access(root, F_OK)};
        memcpy(local->root, root, strlen(root) + 1);
    }
    free(root);
    if (!local) return floe_no_memory(err);
    return floe_backend_new(&ops, local, local->root, (floe_abilities){.folder = true}, out, err);
}

floe_status floe_backend_open_local(const char *folder, floe_backend **out, floe_error *err) {
    bool traced;
    *out = NULL;
    FLOE_TRY(floe_trace_wanted(&traced, err));
    FLOE_TRY(floe_local_open(folder, true, out, err));
    if (traced) floe_backend_trace(*out);
    return FLOE_OK;
}
