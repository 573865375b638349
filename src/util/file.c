/* Reads files and writes temporary ones, with messages for what fails. */
#include "util/file.h"

#include "util/bytes.h"
#include "util/cursor.h"
#include "util/hash.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

floe_status floe_read_exactly(int fd, const char *name, uint64_t offset, size_t length, void *data,
                              floe_error *err) {
    size_t got;
    int failure = floe_read_up_to(fd, offset, length, data, &got);
    if (failure)
        return floe_fail_errno(err, failure, "cannot read byte %" PRIu64 " of %s", offset + got,
                               floe_quote(name));
    if (got < length) return floe_damaged(err, name, offset + got, "the object is cut short");
    return FLOE_OK;
}

floe_status floe_scratch_open(int *fd, floe_error *err) {
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder) folder = "/tmp";
    *fd = -1;
    char *path = floe_format("%s/floeberg-XXXXXX", folder);
    if (!path) return floe_no_memory(err);
    *fd = mkostemp(path, O_CLOEXEC);
    int failure = errno;
    if (*fd >= 0) unlink(path);
    free(path);
    if (*fd >= 0) return FLOE_OK;
    floe_error_set_errno(err, failure, "%s", floe_quote(folder));
    return floe_wrap(err, FLOE_IO, "cannot make a temporary file; set TMPDIR to a folder with room");
}

floe_status floe_scratch_write(int fd, floe_view bytes, floe_error *err) {
    int failure = floe_write_all(fd, bytes);
    if (!failure) return FLOE_OK;
    return floe_fail_errno(err, failure, "cannot write a temporary file; set TMPDIR to a folder with room");
}

static floe_status write_to_descriptor(void *self, floe_view bytes, floe_error *err) {
    int failure = floe_write_all((int)(intptr_t)self, bytes);
    return failure ? floe_fail_errno(err, failure, "cannot write the output") : FLOE_OK;
}

floe_sink floe_sink_for_descriptor(int descriptor) {
    return (floe_sink){write_to_descriptor,
                       (void *)(intptr_t)descriptor}; // NOLINT(performance-no-int-to-ptr)
}

uint64_t floe_file_stamp(const struct stat *st) {
    uint64_t parts[] = {st->st_ino, floe_time_ns(st->st_ctim)};
    return floe_hash(floe_view_at(parts, sizeof parts));
}
