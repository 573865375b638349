/* Copies a stream to a nameless file, and reads it from there. Zip and 7z say at their end what their members
 * are, so they cannot be read from a pipe as it flows. */
#include "reader.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static floe_status failure(floe_error *err) {
    return floe_error_set(
        err, FLOE_IO,
        "a zip or a 7z from a pipe needs a temporary copy in '%.300s': %s. Set TMPDIR, or add "
        "the archive as a file",
        temporary_folder(), strerror(errno));
}

static floe_status read_copy(void *self, uint64_t offset, void *data, size_t length, size_t *got,
                             floe_error *err) {
    for (*got = 0; *got < length;) {
        ssize_t n = pread(*(int *)self, (uint8_t *)data + *got, length - *got, (off_t)(offset + *got));
        if (!n) break;
        if (n < 0 && errno != EINTR) return failure(err);
        if (n > 0) *got += (size_t)n;
    }
    return FLOE_OK;
}

floe_status floe_archive_spool(floe_archive_reader *r, floe_error *err) {
    floe_window *w = &r->packed;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/floeberg-XXXXXX", temporary_folder());
    if ((r->spool = mkostemp(path, O_CLOEXEC)) < 0 || unlink(path)) return failure(err);
    for (floe_view rest = floe_window_take(w); rest.len;) {
        ssize_t n = write(r->spool, rest.data, rest.len);
        if (n < 0 && errno != EINTR) return failure(err);
        if (n > 0) rest = (floe_view){rest.data + n, rest.len - (size_t)n};
        if (!rest.len) rest = floe_window_take(w);
    }
    floe_status s = floe_window_status(w, err);
    *w = (floe_window){{w->start + w->length, read_copy, .self = &r->spool}, .data = w->data};
    return s;
}
