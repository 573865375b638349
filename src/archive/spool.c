/* Copies a stream to a nameless file, and reads it from there. */
#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct floe_spool {
    int fd;
    floe_archive_input stream;
};

void floe_spool_close(floe_spool *spool) {
    if (spool && spool->fd >= 0) close(spool->fd);
    free(spool);
}

static const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static floe_status failure(floe_error *err) {
    return floe_error_set(err, FLOE_IO,
                          "a zip or a 7z from a pipe needs a temporary copy in '%.300s': %s. Set TMPDIR, or add "
                          "the archive as a file",
                          temporary_folder(), strerror(errno));
}

static floe_status read_copy(void *self, uint64_t offset, void *data, size_t length, size_t *got,
                             floe_error *err) {
    const floe_spool *spool = self;
    for (*got = 0; *got < length;) {
        ssize_t n = pread(spool->fd, (uint8_t *)data + *got, length - *got, (off_t)(offset + *got));
        if (!n) break;
        if (n < 0 && errno != EINTR) return failure(err);
        if (n > 0) *got += (size_t)n;
    }
    return FLOE_OK;
}

static void pass_warning_on(void *self, const char *message) {
    const floe_spool *spool = self;
    spool->stream.warn(spool->stream.self, message);
}

floe_status floe_spool_open(floe_window *w, floe_spool **out, floe_error *err) {
    char path[PATH_MAX];
    floe_spool *spool = *out = malloc(sizeof *spool);
    if (!spool) return floe_archive_no_memory(err);
    snprintf(path, sizeof path, "%s/floeberg-XXXXXX", temporary_folder());
    *spool = (floe_spool){mkostemp(path, O_CLOEXEC), w->input};
    if (spool->fd < 0 || unlink(path)) return failure(err);
    for (floe_view rest = floe_window_take(w); rest.len;) {
        ssize_t n = write(spool->fd, rest.data, rest.len);
        if (n < 0 && errno != EINTR) return failure(err);
        if (n > 0) rest = (floe_view){rest.data + n, rest.len - (size_t)n};
        if (!rest.len) rest = floe_window_take(w);
    }
    floe_status s = floe_window_status(w, err);
    *w = (floe_window){{w->start + w->length, read_copy, pass_warning_on, spool}, .data = w->data};
    return s;
}
