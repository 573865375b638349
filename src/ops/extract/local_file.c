/* Examines and hashes one local file, and notices if it changes meanwhile. */
#include "ops/extract/local_file.h"

#include "pack/path.h"
#include "util/file.h"
#include "util/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { SMALL_BYTES = 32 << 10, PIECE_BYTES = 512 << 10 };

int floe_local_file_examine(int folder, const char *name, floe_local_file *out) {
    struct stat st;
    char target[PATH_MAX];
    *out = (floe_local_file){0};
    if (fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW)) return errno == ENOENT ? 0 : errno;
    /* Some file systems give a link a size that is not the length of its target. */
    if (S_ISLNK(st.st_mode) && (st.st_size = readlinkat(folder, name, target, sizeof target)) < 0)
        return errno == ENOENT ? 0 : errno;
    *out = (floe_local_file){.mode = st.st_mode,
                             .owner = st.st_uid,
                             .device = st.st_dev,
                             .size = (uint64_t)st.st_size,
                             .modified_us = floe_modified_us(&st),
                             .changed_ns = floe_time_ns(st.st_ctim),
                             .stamp = floe_file_stamp(&st)};
    return 0;
}

static bool is_as_examined(const floe_local_file *file, const struct stat *st) {
    return floe_file_stamp(st) == file->stamp && floe_modified_us(st) == file->modified_us;
}

static int hash_link(int folder, const char *name, floe_local_file *file) {
    char target[PATH_MAX];
    struct stat st;
    ssize_t length = readlinkat(folder, name, target, sizeof target);
    if (length < 0) return errno == ENOENT || errno == EINVAL ? 0 : errno;
    file->checksum = floe_hash(floe_view_at(target, (size_t)length));
    file->has_checksum = !fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) && is_as_examined(file, &st);
    return 0;
}

static int read_piece(int fd, uint64_t offset, size_t length, uint8_t *data, int copy, floe_view *out) {
    *out = floe_view_at(data, 0);
    int failure = floe_read_up_to(fd, offset, length, data, &out->len);
    return failure || copy < 0 ? failure : floe_write_all(copy, *out);
}

static int hash_small(int fd, floe_local_file *file, int copy) {
    uint8_t data[SMALL_BYTES];
    floe_view all;
    int failure = read_piece(fd, 0, (size_t)file->size, data, copy, &all);
    file->checksum = floe_hash(all);
    return failure;
}

static int hash_large(int fd, floe_local_file *file, int copy, const floe_env *env) {
    uint8_t *data = malloc((size_t)floe_min(file->size, PIECE_BYTES));
    floe_hasher *hasher = floe_hasher_new();
    int failure = data && hasher ? 0 : ENOMEM;
    if (!failure) floe_hasher_reset(hasher);
    for (uint64_t offset = 0; !failure && offset < file->size; offset += PIECE_BYTES) {
        floe_view piece;
        failure =
            read_piece(fd, offset, (size_t)floe_min(file->size - offset, PIECE_BYTES), data, copy, &piece);
        floe_hasher_update(hasher, piece);
        if (!failure && floe_check_interrupt(env, NULL)) failure = EINTR;
    }
    if (!failure) file->checksum = floe_hasher_digest(hasher);
    floe_hasher_free(hasher);
    free(data);
    return failure;
}

int floe_local_file_read(int folder, const char *name, floe_local_file *file, int copy, const floe_env *env) {
    file->has_checksum = false;
    if (!S_ISREG(file->mode) && !S_ISLNK(file->mode)) return 0;
    floe_wait_until_writes_show(file->changed_ns);
    if (S_ISLNK(file->mode)) return hash_link(folder, name, file);
    int fd = floe_open_source_file(folder, name, false, &(bool){false});
    if (fd < 0) return errno == ENOENT || errno == ELOOP || errno == ENXIO ? 0 : errno;
    struct stat st;
    int failure = file->size <= SMALL_BYTES ? hash_small(fd, file, copy) : hash_large(fd, file, copy, env);
    bool same = !fstat(fd, &st) && is_as_examined(file, &st) && (uint64_t)st.st_size == file->size;
    close(fd);
    file->has_checksum = same && !failure;
    return same ? failure : 0;
}

bool floe_has_sync_state(int folder) {
    struct stat st;
    return !fstatat(folder, FLOE_STATE_FOLDER "/" FLOE_STATE_LOCK, &st, AT_SYMLINK_NOFOLLOW);
}
