/* Examines and reads local files, and notices those that change meanwhile. */
#include "ops/import/disk.h"

#include "format/text/lines.h"
#include "os/clock.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

void floe_disk_way_release(floe_disk_way *way) {
    if (!way->source) return;
    floe_descent_release(&way->descent);
    close(way->descent.root);
    way->source = NULL;
}

static floe_status open_root(floe_disk_way *way, const floe_import_source *source, floe_error *err) {
    /* Files that are named one by one tend to lie side by side. */
    if (way->source && source->named && !strcmp(source->root, way->source->root)) return FLOE_OK;
    floe_disk_way_release(way);
    int fd = floe_open_place(*source->root ? source->root : ".");
    if (fd < 0) return floe_fail_errno(err, errno, "cannot read the folder %s", floe_quote(source->root));
    way->source = source;
    way->descent = floe_descent_from(fd);
    struct stat st;
    if (source->named || (!fstat(fd, &st) && floe_identity_is(((const floe_disk_source *)source)->root, &st)))
        return FLOE_OK;
    return floe_fail(err, FLOE_CONFLICT, "%s was replaced while it was being read", floe_quote(source->root));
}

floe_status floe_disk_way_enter(floe_disk_way *way, const floe_import_source *source, floe_view relative,
                                const char **name, floe_error *err) {
    if (!way->source || way->source != source) FLOE_TRY(open_root(way, source, err));
    size_t reached;
    way->descent.follows_links = floe_follows_links(source);
    int failure = floe_descent_enter(&way->descent, relative, false, &reached);
    *name = (const char *)relative.data + reached;
    if (!failure) return FLOE_OK;
    const char *folder = floe_quote_in(source, floe_view_at(relative.data, reached));
    if (failure != ENOENT && failure != ENOTDIR && failure != ELOOP)
        return floe_fail_errno(err, failure, "cannot read the folder %s", folder);
    return floe_fail(err, FLOE_CONFLICT, "the folder %s vanished while it was being read", folder);
}

static floe_status unreadable(const floe_found *file, int number, floe_error *err) {
    if (number == ENOENT) return floe_found_changed(file, "vanished", err);
    return floe_fail_errno(err, number, "cannot read %s", floe_found_quote(file));
}

static void describe(floe_found *file, const struct stat *st) {
    file->size = (uint64_t)st->st_size;
    file->modified_us = floe_modified_us(st);
    file->mode = st->st_mode;
    file->changed_ns = floe_time_ns(st->st_ctim);
    file->natural_time = file->changed_ns == floe_time_ns(st->st_mtim);
    file->stamp = floe_file_stamp(st);
}

floe_status floe_disk_examine_open(int fd, floe_found *file, floe_error *err) {
    struct stat st;
    if (fstat(fd, &st)) return unreadable(file, errno, err);
    if (!S_ISREG(st.st_mode)) return FLOE_OK;
    describe(file, &st);
    floe_wait_until_writes_show(file->changed_ns);
    return FLOE_OK;
}

static void drop_last_part(floe_view *path) {
    const uint8_t *slash = memrchr(path->data, '/', path->len);
    path->len = slash ? (size_t)(slash - path->data) : 0;
}

/* Goes by the text alone, as a reader of the store has to. */
static bool leads_out(const floe_found *link, floe_view target) {
    uint8_t bytes[FLOE_MAX_PATH + PATH_MAX + 2];
    if (link->relative.len > FLOE_MAX_PATH || floe_view_starts(target, floe_view_of("/"))) return true;
    floe_view path = floe_view_at(memcpy(bytes, link->relative.data, link->relative.len), link->relative.len);
    drop_last_part(&path);
    for (floe_view part; floe_text_take_until(&target, '/', &part);) {
        if (floe_view_equal(part, floe_view_of(".."))) {
            if (!path.len) return true;
            drop_last_part(&path);
        } else if (part.len && !floe_view_equal(part, floe_view_of("."))) {
            if (path.len) bytes[path.len++] = '/';
            memcpy(bytes + path.len, part.data, part.len);
            path.len += part.len;
        }
    }
    return path.len && !floe_filter_passes(&link->source->import->filter, path);
}

static floe_status cannot_examine(int folder, const char *name, const floe_found *file, floe_error *err) {
    char target[PATH_MAX];
    int failure = errno;
    ssize_t length = floe_follows_links(file->source) ? readlinkat(folder, name, target, sizeof target) : -1;
    if (length < 0) return unreadable(file, failure, err);
    return floe_fail_errno(err, failure, "cannot follow the link %s to %s (mend or exclude it)",
                           floe_found_quote(file), floe_quote_view(floe_view_at(target, (size_t)length)));
}

static floe_status examine(floe_disk_way *way, floe_found *file, floe_error *err) {
    const char *name;
    struct stat st;
    FLOE_TRY(floe_disk_way_enter(way, file->source, file->relative, &name, err));
    if (fstatat(way->descent.fd, name, &st, floe_follows_links(file->source) ? 0 : AT_SYMLINK_NOFOLLOW))
        return cannot_examine(way->descent.fd, name, file, err);
    if (S_ISDIR(st.st_mode)) return floe_found_changed(file, "was replaced", err);
    /* Some file systems give a link a size that is not the length of its target. */
    char target[PATH_MAX];
    if (S_ISLNK(st.st_mode) && (st.st_size = readlinkat(way->descent.fd, name, target, sizeof target)) < 0)
        return unreadable(file, errno, err);
    file->leads_out = S_ISLNK(st.st_mode) && leads_out(file, floe_view_at(target, (size_t)st.st_size));
    describe(file, &st);
    return FLOE_OK;
}

floe_status floe_disk_examine(floe_found *const *files, size_t count, floe_error *err) {
    floe_disk_way way = {0};
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < count; i++)
        if (floe_is_on_disk(files[i]->source) && !files[i]->archive) s = examine(&way, files[i], err);
    floe_disk_way_release(&way);
    for (size_t i = 0; !s && i < count; i++) floe_wait_until_writes_show(files[i]->changed_ns);
    return s;
}

static floe_status load_link(int folder, const char *name, const floe_file_range *range, floe_error *err) {
    ssize_t got = readlinkat(folder, name, (char *)range->data, range->length + 1);
    if (got < 0 && errno != EINVAL) return unreadable(range->file, errno, err);
    struct stat st;
    bool same = (size_t)got == range->length && !fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) &&
                floe_time_ns(st.st_ctim) == range->file->changed_ns;
    return same ? FLOE_OK : floe_found_changed(range->file, "was replaced", err);
}

/* The read that ends the file asks for a byte more, which shows that it does end there. */
static int read_range(int fd, const floe_file_range *range, size_t *got) {
    size_t room = range->length + (range->offset + range->length == range->file->size);
    for (*got = 0;;) {
        ssize_t n = pread(fd, range->data + *got, room - *got, (off_t)(range->offset + *got));
        if (n < 0 && errno != EINTR) return errno;
        if (n >= 0 && ((*got += (size_t)n) >= range->length || !n)) return 0;
    }
}

floe_status floe_disk_check(int fd, const floe_found *file, floe_error *err) {
    struct stat st;
    if (fstat(fd, &st)) return unreadable(file, errno, err);
    if (!S_ISREG(st.st_mode)) return floe_found_changed(file, "was replaced", err);
    if ((uint64_t)st.st_size != file->size)
        return floe_found_changed(file, (uint64_t)st.st_size > file->size ? "grew" : "shrank", err);
    /* A program can put the time of modification back, but not the ctime. */
    bool same = floe_modified_us(&st) == file->modified_us && floe_time_ns(st.st_ctim) == file->changed_ns;
    return same ? FLOE_OK : floe_found_changed(file, "changed", err);
}

/* Looking after the read covers the whole time since the file was examined. */
static floe_status load_open_file(int fd, const floe_file_range *range, floe_error *err) {
    const floe_found *file = range->file;
    size_t got;
    int failure = read_range(fd, range, &got);
    FLOE_TRY(floe_disk_check(fd, file, err));
    if (failure) return unreadable(file, failure, err);
    if (got == range->length) return FLOE_OK;
    return floe_fail(err, FLOE_IO, "%s holds %s than the %" PRIu64 " bytes that its file system reports",
                     floe_found_quote(file), got > range->length ? "more" : "less", file->size);
}

static floe_status open_found(floe_disk_way *way, const char *name, const floe_found *file, int *fd,
                              floe_error *err) {
    *fd = floe_open_source_file(way->descent.fd, name, floe_follows_links(file->source), &way->not_ours);
    if (*fd >= 0) return FLOE_OK;
    if (errno == ELOOP || errno == ENXIO) return floe_found_changed(file, "was replaced", err);
    return unreadable(file, errno, err);
}

floe_status floe_disk_open(const floe_found *file, int *fd, floe_error *err) {
    floe_disk_way way = {0};
    const char *name;
    *fd = -1;
    floe_status s = floe_disk_way_enter(&way, file->source, file->relative, &name, err);
    if (!s) s = open_found(&way, name, file, fd, err);
    floe_disk_way_release(&way);
    return s;
}

static floe_status load(floe_disk_way *way, const floe_file_range *range, floe_error *err) {
    const floe_found *file = range->file;
    const char *name;
    FLOE_TRY(floe_disk_way_enter(way, file->source, file->relative, &name, err));
    if (S_ISLNK(file->mode)) return load_link(way->descent.fd, name, range, err);
    int fd;
    FLOE_TRY(open_found(way, name, file, &fd, err));
    floe_status s = load_open_file(fd, range, err);
    close(fd);
    return s;
}

floe_status floe_disk_load(const floe_file_range *ranges, size_t count, floe_error *err) {
    floe_disk_way way = {0};
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < count; i++) s = load(&way, &ranges[i], err);
    floe_disk_way_release(&way);
    return s;
}
