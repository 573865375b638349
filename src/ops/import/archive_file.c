/* Tells archives from other files, and reads them for an unpacker. */
#include "ops/import/archive_file.h"

#include "format/parquet/reader.h"
#include "ops/import/bucket.h"
#include "ops/import/disk.h"
#include "ops/import/still_packed.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { POLL_MS = 100 };

/* ---- Standard input ---- */

static floe_status next_input(floe_import_source *source, floe_found **out, floe_error *err) {
    *out = NULL;
    if (source->files++) return FLOE_OK;
    if (!(*out = floe_found_new(source, floe_view_of(""), floe_view_of("standard input"), NULL)))
        return floe_no_memory(err);
    (*out)->archive = true;
    (*out)->mode = S_IFIFO;
    return floe_disk_examine_open(STDIN_FILENO, *out, err);
}

static void close_input(floe_import_source *source) { free(source); }

floe_status floe_standard_input_source_open(floe_import *import, floe_import_source **out, floe_error *err) {
    static char no_root[1];
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    **out = (floe_import_source){import, .root = no_root, .next = next_input, .close = close_input};
    return FLOE_OK;
}

bool floe_is_standard_input(const floe_found *file) { return file->source->next == next_input; }

/* ---- Reading ---- */

static floe_status check_stop(const floe_archive_file *a, floe_error *err) {
    return floe_check_interrupt(floe_store_env(a->file->source->import->store), err);
}

/* Signals do not reach the pool's threads, so this one never waits for long. */
static floe_status read_pipe(floe_archive_file *a, uint8_t *data, size_t length, size_t *got,
                             floe_error *err) {
    while (*got < length) {
        FLOE_TRY(check_stop(a, err));
        if (poll(&(struct pollfd){.fd = a->fd, .events = POLLIN}, 1, POLL_MS) <= 0) continue;
        ssize_t n = read(a->fd, data + *got, length - *got);
        if (!n) break;
        if (n > 0)
            *got += (size_t)n;
        else if (errno != EINTR && errno != EAGAIN)
            return floe_fail_errno(err, errno, "cannot read byte %" PRIu64, a->bytes_read + *got);
    }
    return FLOE_OK;
}

static floe_status read_at(floe_archive_file *a, uint64_t offset, void *data, size_t length, size_t *got,
                           floe_error *err) {
    FLOE_TRY(check_stop(a, err));
    length = (size_t)floe_min(length, a->input.length - floe_min(offset, a->input.length));
    if (!a->blob) {
        int failure = floe_read_up_to(a->fd, a->fd_start + offset, length, data, got);
        return failure ? floe_fail_errno(err, failure, "cannot read byte %" PRIu64, offset + *got) : FLOE_OK;
    }
    FLOE_TRY(floe_blob_seek(a->blob, (int64_t)offset, FLOE_SEEK_START, err));
    floe_status s = floe_blob_read(a->blob, data, length, got, err);
    return s && !a->file->source->store ? floe_bucket_failure(s, a->file, err) : s;
}

static floe_status on_read(void *self, uint64_t offset, void *data, size_t length, size_t *got,
                           floe_error *err) {
    floe_archive_file *a = self;
    *got = 0;
    floe_status s = a->input.length == FLOE_UNKNOWN_LENGTH ? read_pipe(a, data, length, got, err)
                                                           : read_at(a, offset, data, length, got, err);
    a->bytes_read += *got;
    if (!offset && *got >= FLOE_PARQUET_SIGN_BYTES)
        a->starts_as_parquet = floe_parquet_is_start(floe_view_at(data, *got));
    return s;
}

floe_status floe_archive_file_sniff(floe_archive_file *a, floe_error *err) {
    uint8_t start[FLOE_PARQUET_SIGN_BYTES];
    size_t got;
    return a->input.length == FLOE_UNKNOWN_LENGTH ? FLOE_OK : on_read(a, 0, start, sizeof start, &got, err);
}

static void on_warning(void *self, const char *message) {
    floe_buf_append(&((floe_archive_file *)self)->warnings, message, strlen(message) + 1);
}

/* A file that the shell has put there can be read anywhere, as a zip needs. */
static floe_status open_standard_input(floe_archive_file *a, floe_error *err) {
    if ((a->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) < 0)
        return floe_fail_errno(err, errno, "cannot read it");
    off_t start = S_ISREG(a->file->mode) ? lseek(a->fd, 0, SEEK_CUR) : 0;
    if (start > 0) a->input.length -= a->fd_start = floe_min((uint64_t)start, a->file->size);
    return FLOE_OK;
}

floe_status floe_archive_file_open(floe_archive_file *a, const floe_found *file, floe_error *err) {
    a->input =
        (floe_archive_input){S_ISREG(file->mode) ? file->size : FLOE_UNKNOWN_LENGTH, on_read, on_warning, a};
    a->file = file;
    a->fd = -1;
    if (floe_is_standard_input(file)) return open_standard_input(a, err);
    return floe_is_on_disk(file->source) ? floe_disk_open(file, &a->fd, err)
                                         : file->source->open_blob(file, &a->blob, err);
}

void floe_archive_file_close(floe_archive_file *a) {
    if (a->file) floe_close(a->fd);
    floe_blob_close(a->blob);
    floe_buf_release(&a->warnings);
}

floe_status floe_archive_file_check(const floe_archive_file *a, floe_error *err) {
    return a->fd >= 0 && S_ISREG(a->file->mode) ? floe_disk_check(a->fd, a->file, err) : FLOE_OK;
}

/* ---- Which files are archives ---- */

static floe_status look_inside(floe_found *file, floe_error *err) {
    floe_archive_file a = {0};
    floe_status s = floe_archive_file_open(&a, file, err);
    if (a.blob) floe_blob_set_buffer_size(a.blob, 0);
    if (!s && (s = file->source->import->filter.unpacker.claims_content(&a.input, &file->archive, err)))
        s = floe_wrap(err, s, "cannot unpack %s", floe_found_quote(file));
    file->is_parquet = !file->archive && a.starts_as_parquet;
    floe_archive_file_close(&a);
    return s;
}

/* Inside a folder only the name counts, since .docx, .npz and many other files are zips too. */
floe_status floe_found_classify(floe_found *file, floe_error *err) {
    const floe_import *import = file->source->import;
    if (!import->filter.options.unpacker || file->archive) return FLOE_OK;
    const char *name = (const char *)file->relative.data;
    bool by_name = import->filter.unpacker.claims_name(name),
         parquet = !by_name && floe_parquet_is_name(name);
    file->excluded = floe_filter_excludes(&import->filter, file->relative);
    if ((by_name || parquet) && S_ISLNK(file->mode) && !file->excluded)
        floe_store_warn(
            import->store,
            "%s is a symbolic link: to unpack what it leads to, give --links follow or name it as a source",
            floe_found_quote(file));
    if (S_ISREG(file->mode) && floe_filter_passes(&import->filter, file->relative))
        FLOE_TRY(floe_refuse_archive_part(file, err));
    file->archive =
        S_ISREG(file->mode) ? by_name : S_ISFIFO(file->mode) && file->source->named && !file->excluded;
    if ((file->is_parquet = parquet && S_ISREG(file->mode))) return FLOE_OK;
    return !file->archive && S_ISREG(file->mode) && file->source->named ? look_inside(file, err) : FLOE_OK;
}
