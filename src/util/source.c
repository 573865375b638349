/* Sources, and the two plain kinds: memory and a file. */
#include "util/source.h"

#include "util/cursor.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

floe_status floe_source_open(const floe_source_ops *ops, void *self, const char *name, uint64_t length,
                             floe_source **out, floe_error *err) {
    floe_source_ops known;
    floe_sized_copy(&known, ops);
    floe_view label = floe_view_of(name);
    bool complete = known.read && !known.start == !known.wait && !known.start == !known.cancel;
    floe_source *source = *out = complete ? calloc(1, sizeof *source + label.len + 1) : NULL;
    if (!source) {
        if (known.close) known.close(self);
        if (complete) return floe_no_memory(err);
        return floe_fail(err, FLOE_INVALID, "a source needs read, and all or none of start, wait and cancel");
    }
    source->ops = known;
    source->self = self;
    source->length = length;
    memcpy(source->name, label.data, label.len);
    return FLOE_OK;
}

void floe_source_close(floe_source *source) {
    if (source && source->ops.close) source->ops.close(source->self);
    free(source);
}

uint64_t floe_source_length(const floe_source *source) { return source->length; }

const char *floe_source_name(const floe_source *source) { return source->name; }

floe_status floe_source_check(const floe_source *source, uint64_t offset, uint64_t length, floe_error *err) {
    if (floe_fits(offset, length, source->length)) return FLOE_OK;
    return floe_damaged(err, source->name, offset,
                        "the object is cut short: it has %" PRIu64 " bytes, but %" PRIu64 " are needed",
                        source->length, length);
}

floe_status floe_source_read(floe_source *source, uint64_t offset, size_t length, void *data,
                             floe_error *err) {
    FLOE_TRY(floe_source_check(source, offset, length, err));
    return length ? source->ops.read(source->self, &(floe_range){offset, length, data}, 1, err) : FLOE_OK;
}

floe_status floe_source_view(floe_source *source, uint64_t offset, uint64_t length, floe_buf *scratch,
                             floe_view *out, floe_error *err) {
    FLOE_TRY(floe_source_check(source, offset, length, err));
    *out = floe_view_at(NULL, (size_t)length);
    if (!length) return FLOE_OK;
    if (source->ops.borrow) return source->ops.borrow(source->self, offset, out->len, &out->data, err);
    floe_buf_clear(scratch);
    uint8_t *data = floe_buf_extend(scratch, out->len);
    if (!data) return floe_no_memory(err);
    out->data = data;
    return source->ops.read(source->self, &(floe_range){offset, out->len, data}, 1, err);
}

static floe_status read_memory(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    (void)err;
    for (size_t i = 0; i < count; i++)
        memcpy(ranges[i].data, (const uint8_t *)self + ranges[i].offset, ranges[i].length);
    return FLOE_OK;
}

static floe_status borrow_memory(void *self, uint64_t offset, size_t length, const uint8_t **out,
                                 floe_error *err) {
    (void)length, (void)err;
    *out = (const uint8_t *)self + offset;
    return FLOE_OK;
}

floe_status floe_source_open_memory(floe_view bytes, const char *name, floe_source **out, floe_error *err) {
    static const floe_source_ops ops = {.size = sizeof ops, .read = read_memory, .borrow = borrow_memory};
    return floe_source_open(&ops, (void *)bytes.data, name, bytes.len, out, err);
}

typedef struct {
    int fd;
    char path[];
} file_source;

static floe_status read_file(void *self, const floe_range *ranges, size_t count, floe_error *err) {
    file_source *file = self;
    for (size_t i = 0; i < count; i++)
        FLOE_TRY(
            floe_read_exactly(file->fd, file->path, ranges[i].offset, ranges[i].length, ranges[i].data, err));
    return FLOE_OK;
}

static uint64_t file_merge_gap(void *self) {
    (void)self;
    return 4 * FLOE_KIB;
}

static void close_file(void *self) {
    floe_close(((file_source *)self)->fd);
    free(self);
}

floe_status floe_source_open_file(const char *path, floe_source **out, floe_error *err) {
    static const floe_source_ops ops = {
        .size = sizeof ops, .read = read_file, .merge_gap = file_merge_gap, .close = close_file};
    *out = NULL;
    size_t size = strlen(path) + 1;
    file_source *file = malloc(sizeof *file + size);
    if (!file) return floe_no_memory(err);
    memcpy(file->path, path, size);
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* or a FIFO would block */
    struct stat st;
    floe_status s;
    if (file->fd < 0 || fstat(file->fd, &st))
        s = floe_fail_errno(err, errno, "cannot open %s", floe_quote(path));
    else if (!S_ISREG(st.st_mode))
        s = floe_fail(err, FLOE_INVALID, "%s is not a regular file", floe_quote(path));
    else /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): on failure, `ops` closes the file */
        return floe_source_open(&ops, file, path, (uint64_t)st.st_size, out, err);
    close_file(file);
    return s;
}
