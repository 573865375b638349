/* Zip: whether all its members have been read, and names and modes as unzip gives them. */
#include "reader.h"

#include <inttypes.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The local header, from PKWARE's APPNOTE. */
#define HEADER_MAGIC "PK\3\4"
enum { FLAGS = 6, METHOD = 8, NAME_LENGTH = 26, EXTRA_LENGTH = 28, HEADER_BYTES = 30 };
/* Info-ZIP's extra field with the name in UTF-8, after a version and the checksum of the usual name. */
enum { EXTRA_HEADER_BYTES = 4, EXTRA_UNICODE = 0x7075, UNICODE_CRC = 1, UNICODE_NAME = 5 };
enum { FLAG_UTF8 = 1 << 11, METHOD_STORED = 0 };

bool floe_zip_starts(floe_view bytes) {
    return bytes.len >= FLOE_ZIP_MAGIC_BYTES && (floe_zip_has_magic(bytes.data, HEADER_MAGIC) ||
                                                 floe_zip_has_magic(bytes.data, FLOE_ZIP_END_MAGIC));
}

static floe_status start_slice(floe_archive_reader *r, floe_error *err) {
    FLOE_TRY(floe_zip_directory_advance(&r->directory, &r->packed, err));
    r->unpacked = (floe_window){floe_zip_directory_slice(&r->directory), true, .data = r->unpacked.data};
    r->window = &r->unpacked;
    return archive_read_support_format_zip_seekable(r->archive) ? floe_no_memory(err) : FLOE_OK;
}

floe_status floe_zip_check_whole(floe_archive_reader *r, floe_error *err) {
    r->packed.keeps_history = true;
    floe_zip_directory_find(&r->directory, &r->packed);
    if (!r->directory.split) return floe_window_status(&r->packed, err);
    return floe_error_set(
        err, FLOE_UNSUPPORTED,
        "it is the last part of a split zip: unpack it with '7z x NAME.zip', and add the folder");
}

static floe_status start_stream(floe_archive_reader *r, floe_error *err) {
    floe_window_seek(&r->packed, 0);
    return archive_read_support_format_zip_streamable(r->archive) ? floe_no_memory(err) : FLOE_OK;
}

/* A file without a directory is read as a stream, to find the member in which it is cut. */
static floe_status start(floe_archive_reader *r, floe_error *err) {
    floe_zip_directory *d = &r->directory;
    if (!d->found) FLOE_TRY(floe_zip_check_whole(r, err));
    FLOE_TRY(d->found ? start_slice(r, err) : start_stream(r, err));
    archive_read_set_format_option(r->archive, "zip", "mac-ext", NULL);
    return floe_window_feed(r->window, r->archive, d->found, err);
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

/* Empty unless the header has such a field, and no tool has renamed the member since. */
static floe_view unicode_name(const uint8_t *header, floe_view name) {
    const uint8_t *at = name.data + name.len, *end = header + header_length(header);
    for (size_t length; end - at >= EXTRA_HEADER_BYTES; at += length) {
        uint64_t id = floe_zip_number(at, 2);
        length = (size_t)floe_zip_number(at + 2, 2);
        if (length > (size_t)(end - (at += EXTRA_HEADER_BYTES))) break;
        if (id == EXTRA_UNICODE && length > UNICODE_NAME &&
            floe_zip_number(at + UNICODE_CRC, 4) == lzma_crc32(name.data, name.len, 0))
            return (floe_view){at + UNICODE_NAME, length - UNICODE_NAME};
    }
    return (floe_view){at, 0};
}

/* libarchive composes the accents of names that are flagged as UTF-8, which can make one file of two. It also
 * takes backslashes for separators, wherever the zip was made, and though in Shift-JIS or Big5 that byte may
 * be half of a character. */
static floe_status restore_spelling(floe_archive_reader *r, floe_member *m, floe_error *err) {
    size_t length;
    const uint8_t *header = find_header(r, S_ISLNK(m->mode), &length);
    if (!header) return FLOE_OK;
    floe_view name = {header + HEADER_BYTES, (size_t)floe_zip_number(header + NAME_LENGTH, 2)};
    floe_view unicode = unicode_name(header, name);
    if (unicode.len) name = unicode;
    if (unicode.len || floe_zip_number(header + FLAGS, 2) & FLAG_UTF8) m->flags |= FLOE_MEMBER_UTF8;
    if (!has_literal_name(m) && !memchr(name.data, '/', name.len)) m->flags |= FLOE_MEMBER_BACKSLASHES;
    if (!(m->name = keep(&r->name, name.data, name.len))) return floe_no_memory(err);

    if (!S_ISLNK(m->mode) || floe_zip_number(header + METHOD, 2) != METHOD_STORED) return FLOE_OK;
    if (!keep(&r->target, header + header_length(header), length - header_length(header)))
        return floe_no_memory(err);
    r->pending = (floe_view){(const uint8_t *)r->target, strlen(r->target)};
    return FLOE_OK;
}

static floe_status amend(floe_archive_reader *r, struct archive_entry *entry, floe_member *m,
                         floe_error *err) {
    if (has_literal_name(m) || !is_ascii(m->name) ||
        (S_ISLNK(m->mode) && !is_ascii(archive_entry_symlink(entry))))
        FLOE_TRY(restore_spelling(r, m, err));
    if (m->name && *m->name && m->name[strlen(m->name) - 1] == '/') m->mode = S_IFDIR;
    m->mode &= ~(uint32_t)(S_ISUID | S_ISGID | S_ISVTX);
    return FLOE_OK;
}

static floe_status check_end(floe_archive_reader *r, floe_error *err) {
    if (!r->directory.found)
        return floe_error_set(err, FLOE_CORRUPT,
                              "the archive is cut short or damaged: it ends at byte %" PRIu64
                              " without a whole directory",
                              r->packed.input.length);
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
                                             .seeks = true,
                                             .start = start,
                                             .check_content = floe_zip_check_memory,
                                             .amend = amend,
                                             .has_more = has_more,
                                             .check_end = check_end};
