/* Zip: whether all its members have been read, and names and modes as unzip gives them. */
#include "reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The local header, from PKWARE's APPNOTE. */
#define HEADER_MAGIC "PK\3\4"
enum { FLAGS = 6, METHOD = 8, NAME_LENGTH = 26, EXTRA_LENGTH = 28, HEADER_BYTES = 30 };
enum { FLAG_UTF8 = 1 << 11, METHOD_STORED = 0 };

bool floe_zip_starts(floe_view bytes) {
    return bytes.len >= FLOE_ZIP_MAGIC_BYTES && (floe_zip_has_magic(bytes.data, HEADER_MAGIC) ||
                                                 floe_zip_has_magic(bytes.data, FLOE_ZIP_END_MAGIC));
}

static floe_status start_slice(floe_archive_reader *r, floe_error *err) {
    floe_status s = floe_zip_directory_advance(&r->directory, &r->packed, err);
    if (s) return s;
    r->unpacked = (floe_window){floe_zip_directory_slice(&r->directory), true, .data = r->unpacked.data};
    r->window = &r->unpacked;
    return archive_read_support_format_zip_seekable(r->archive) ? floe_archive_no_memory(err) : FLOE_OK;
}

static floe_status start_stream(floe_archive_reader *r, floe_error *err) {
    const floe_archive_input *input = &r->packed.input;
    floe_window_seek(&r->packed, 0);
    if (input->length == FLOE_UNKNOWN_LENGTH)
        input->warn(input->self, "a zip has its modes at its end, so from a pipe all members become plain "
                                 "files of mode 644, links too");
    return archive_read_support_format_zip_streamable(r->archive) ? floe_archive_no_memory(err) : FLOE_OK;
}

/* A file without a directory is read as a stream, to find the member in which it is cut. */
static floe_status start(floe_archive_reader *r, floe_error *err) {
    floe_zip_directory *d = &r->directory;
    r->packed.keeps_history = true;
    if (!d->found && r->packed.input.length != FLOE_UNKNOWN_LENGTH) floe_zip_directory_find(d, &r->packed);
    floe_status s = floe_window_status(&r->packed, err);
    if (!s) s = d->found ? start_slice(r, err) : start_stream(r, err);
    if (s) return s;
    archive_read_set_format_option(r->archive, "zip", "mac-ext", NULL);
    return floe_window_feed(r->window, r->archive, d->found) ? floe_window_explain(r->window, r->archive, err)
                                                             : FLOE_OK;
}

static bool has_more(const floe_archive_reader *r) { return r->directory.next < r->directory.end; }

static bool is_ascii(const char *text) {
    while (text && *text > 0 && *text < 0x7f) text++;
    return text && !*text;
}

static size_t header_length(const uint8_t *header) {
    return (size_t)(HEADER_BYTES + floe_zip_number(header + NAME_LENGTH, 2) +
                    floe_zip_number(header + EXTRA_LENGTH, 2));
}

/* The header that libarchive has just read, with a link's target after it. `*length` covers both. */
static const uint8_t *find_header(const floe_archive_reader *r, bool link, size_t *length) {
    const floe_window *w = r->window;
    uint64_t end = (uint64_t)archive_filter_bytes(r->archive, 0) - w->start;
    for (*length = HEADER_BYTES; end <= w->length && *length <= end; ++*length) {
        const uint8_t *header = w->data + end - *length;
        if (!floe_zip_has_magic(header, HEADER_MAGIC)) continue;
        if (link ? header_length(header) <= *length : header_length(header) == *length) return header;
    }
    return NULL;
}

static const char *keep(char **kept, const uint8_t *text, size_t length) {
    free(*kept);
    return *kept = strndup((const char *)text, length);
}

static bool has_literal_name(const floe_member *m) { return m->mode & FLOE_ZIP_LITERAL_NAME; }

/* libarchive composes the accents of names that are flagged as UTF-8, which can make one file of two. It also
 * takes backslashes for separators, wherever the zip was made. */
static floe_status restore_spelling(floe_archive_reader *r, floe_member *m, floe_error *err) {
    size_t length;
    const uint8_t *header = find_header(r, S_ISLNK(m->mode), &length);
    if (!header || !(has_literal_name(m) || (floe_zip_number(header + FLAGS, 2) & FLAG_UTF8))) return FLOE_OK;
    bool from_windows = !has_literal_name(m) && m->name && !strchr(m->name, '\\');
    if (!(m->name = keep(&r->name, header + HEADER_BYTES, (size_t)floe_zip_number(header + NAME_LENGTH, 2))))
        return floe_archive_no_memory(err);
    for (char *at = r->name; from_windows && (at = strchr(at, '\\'));) *at = '/';

    if (!S_ISLNK(m->mode) || floe_zip_number(header + METHOD, 2) != METHOD_STORED) return FLOE_OK;
    if (!keep(&r->target, header + header_length(header), length - header_length(header)))
        return floe_archive_no_memory(err);
    r->pending = (floe_view){(const uint8_t *)r->target, strlen(r->target)};
    return FLOE_OK;
}

static floe_status amend(floe_archive_reader *r, struct archive_entry *entry, floe_member *m,
                         floe_error *err) {
    if (has_literal_name(m) || !is_ascii(m->name) ||
        (S_ISLNK(m->mode) && !is_ascii(archive_entry_symlink(entry)))) {
        floe_status s = restore_spelling(r, m, err);
        if (s) return s;
    }
    if (m->name && *m->name && m->name[strlen(m->name) - 1] == '/') m->mode = S_IFDIR;
    m->mode &= ~(uint32_t)(S_ISUID | S_ISGID | S_ISVTX);
    if (!r->directory.found && S_ISREG(m->mode)) m->mode = S_IFREG | 0644;
    return FLOE_OK;
}

static floe_status check_end(floe_archive_reader *r, floe_error *err) {
    floe_window *w = r->window;
    if (!r->directory.found) floe_zip_directory_find(&r->directory, w);
    if (!r->directory.found) {
        floe_status s = floe_window_status(w, err);
        return s ? s
                 : floe_error_set(err, FLOE_CORRUPT,
                                  "the archive is cut short or damaged: it ends at byte %" PRIu64
                                  " without a whole directory",
                                  w->start + w->length);
    }
    /* Writers without Zip64 let the count wrap, or stop it at its greatest value. */
    uint64_t most = UINT16_MAX;
    if (r->directory.listed == r->members ||
        (r->members > most && (r->directory.listed == most || r->directory.listed == (r->members & most))))
        return FLOE_OK;
    return floe_error_set(err, FLOE_CORRUPT,
                          "the archive is damaged: its directory lists %" PRIu64
                          " members, but it has %" PRIu64,
                          r->directory.listed, r->members);
}

const floe_archive_format floe_zip_format = {.locales = {"C.UTF-8", "en_US.UTF-8", "C"},
                                             .start = start,
                                             .amend = amend,
                                             .has_more = has_more,
                                             .check_end = check_end};
