/* The unpacker's calls: tells the formats apart, and turns libarchive's entries into members. */
#include "reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static bool claims_name(const char *name) {
    static const char *const endings[] = {".tar",  ".tar.gz", ".tgz", ".tar.zst", ".tar.zstd",
                                          ".tzst", ".tar.xz", ".txz", ".tar.bz2", ".tbz2",
                                          ".tbz",  ".zip",    ".whl", ".7z"};
    const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
    size_t length = strlen(base);
    if (!strncmp(base, "._", 2)) return false; /* macOS keeps a file's attributes under such a name */
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (length > strlen(endings[i]) && !strcasecmp(base + length - strlen(endings[i]), endings[i]))
            return true;
    return false;
}

static void close_reader(void *reader) {
    floe_archive_reader *r = reader;
    if (!r) return;
    archive_read_free(r->archive);
    floe_codec_close(r->codec);
    if (r->spool >= 0) close(r->spool);
    free(r->packed.data);
    free(r->unpacked.data);
    if (r->locale) freelocale(r->locale);
    free(r->directory.slice);
    free(r->name);
    free(r->target);
    free(r);
}

/* Leaves the format NULL unless a member shows it. The caller closes the reader, after a failure too. */
static floe_status recognise(const floe_archive_input *input, floe_archive_reader **out, floe_error *err) {
    floe_archive_reader *r = *out = calloc(1, sizeof *r);
    if (!r) return floe_no_memory(err);
    r->packed.input = *input;
    r->spool = -1;
    r->window = &r->packed;
    /* Tar comes first, since its first member's name may read as another format's magic. */
    floe_view start = floe_window_peek(r->window);
    if (!floe_tar_starts(start)) FLOE_TRY(floe_codec_open(&r->packed, &r->codec, err));
    if (r->codec) {
        r->unpacked.input = floe_codec_output(r->codec);
        start = floe_window_peek(r->window = &r->unpacked);
    }
    if (floe_tar_starts(start))
        r->format = &floe_tar_format;
    else if (!r->codec && floe_zip_starts(start))
        r->format = &floe_zip_format;
    else if (!r->codec && floe_7z_starts(start))
        r->format = &floe_7z_format;
    if (r->format || !r->window->failure.status) return FLOE_OK;
    if (err) *err = r->window->failure;
    return r->window->failure.status;
}

static floe_status claims_content(const floe_archive_input *input, bool *out, floe_error *err) {
    floe_archive_reader *r;
    floe_status s = recognise(input, &r, err);
    *out = !s && r->format;
    close_reader(r);
    return s;
}

static floe_status start_archive(floe_archive_reader *r, floe_error *err) {
    archive_read_free(r->archive);
    return (r->archive = archive_read_new()) ? r->format->start(r, err) : floe_no_memory(err);
}

static floe_status refuse_unknown(floe_archive_reader *r, floe_error *err) {
    if (!floe_window_peek(r->window).len) return floe_error_set(err, FLOE_CORRUPT, "it is empty");
    if (r->packed.input.length != FLOE_UNKNOWN_LENGTH) FLOE_TRY(floe_zip_check_whole(r, err));
    return floe_error_set(err, FLOE_CORRUPT,
                          "it is neither tar nor zip nor 7z, or its start is cut or damaged");
}

static floe_status start_format(floe_archive_reader *r, floe_error *err) {
    if (!r->format && floe_tar_is_empty(floe_window_peek(r->window))) r->format = &floe_tar_format;
    if (!r->format) return refuse_unknown(r, err);
    if (r->format->seeks && r->packed.input.length == FLOE_UNKNOWN_LENGTH)
        FLOE_TRY(floe_archive_spool(r, err));
    for (size_t i = 0; !r->locale && i < sizeof r->format->locales / sizeof(char *) && r->format->locales[i];
         i++)
        r->locale = newlocale(LC_CTYPE_MASK, r->format->locales[i], (locale_t)0);
    if (!r->locale) return floe_no_memory(err);
    locale_t before = uselocale(r->locale);
    floe_status s = start_archive(r, err);
    uselocale(before);
    return s;
}

static floe_status open_reader(const floe_archive_input *input, void **reader, floe_error *err) {
    floe_archive_reader *r;
    floe_status s = recognise(input, &r, err);
    if (!s) s = start_format(r, err);
    if (s) close_reader(r);
    *reader = s ? NULL : r;
    return s;
}

static int64_t time_of(struct archive_entry *entry) {
    int64_t seconds = archive_entry_mtime(entry), most = INT64_MAX / 1000000 - 1;
    if (seconds > most || seconds < -most) return INT64_MAX;
    return seconds * 1000000 + archive_entry_mtime_nsec(entry) / 1000;
}

static floe_status describe(floe_archive_reader *r, struct archive_entry *entry, floe_member *m,
                            floe_error *err) {
    m->name = archive_entry_pathname(entry);
    m->same_as = archive_entry_hardlink(entry);
    m->size = archive_entry_size_is_set(entry) ? (uint64_t)archive_entry_size(entry) : FLOE_UNKNOWN_LENGTH;
    m->modified_us = time_of(entry);
    m->mode = archive_entry_mode(entry);
    const char *target = S_ISLNK(m->mode) ? archive_entry_symlink(entry) : NULL;
    r->pending = (floe_view){(const uint8_t *)target, target ? strlen(target) : 0};
    floe_status s = r->format->amend ? r->format->amend(r, entry, m, err) : FLOE_OK;
    if (!m->name) m->name = "";
    if ((r->drained = S_ISLNK(m->mode))) {
        m->mode = S_IFLNK | 0777;
        m->size = r->pending.len;
    }
    r->size = m->size;
    r->position = r->pending_at = 0;
    r->begun = false;
    r->members++;
    r->encrypted = archive_entry_is_encrypted(entry);
    return s;
}

/* Of all warnings, only that about a name outside the locale leaves the member as it should be. */
static bool is_harmless(struct archive *archive, int result) {
    const char *warning = result == ARCHIVE_WARN ? archive_error_string(archive) : NULL;
    return result == ARCHIVE_OK || (warning && strstr(warning, "current locale"));
}

static floe_status next_in_locale(floe_archive_reader *r, floe_member *out, floe_error *err) {
    struct archive_entry *entry;
    int result;
    while ((result = archive_read_next_header(r->archive, &entry)) == ARCHIVE_EOF) {
        if (!r->format->has_more || !r->format->has_more(r)) return r->format->check_end(r, err);
        FLOE_TRY(start_archive(r, err));
    }
    return is_harmless(r->archive, result) ? describe(r, entry, out, err)
                                           : floe_window_explain(r->window, r->archive, err);
}

static floe_status next_member(void *reader, floe_member *out, floe_error *err) {
    floe_archive_reader *r = reader;
    locale_t before = uselocale(r->locale);
    floe_status s = next_in_locale(r, out, err);
    uselocale(before);
    return s;
}

static floe_status next_block(floe_archive_reader *r, floe_error *err) {
    const void *block = NULL;
    la_int64_t offset = 0;
    if (!r->begun && r->format->check_content) FLOE_TRY(r->format->check_content(r, err));
    r->begun = true;
    int result = archive_read_data_block(r->archive, &block, &r->pending.len, &offset);
    if (result != ARCHIVE_OK && result != ARCHIVE_EOF) return floe_window_explain(r->window, r->archive, err);
    r->pending.data = block;
    r->drained = result == ARCHIVE_EOF;
    if (r->drained) r->pending.len = 0;
    /* A sparse file may end in a hole. */
    if (r->drained && r->format == &floe_tar_format) r->pending_at = r->size;
    if (r->pending.len) r->pending_at = (uint64_t)offset;
    if (r->pending_at >= r->position && r->pending_at <= r->size) return FLOE_OK;
    return floe_error_set(err, FLOE_CORRUPT,
                          "the archive is damaged: the member's content does not fit its size");
}

static floe_status read_member(void *reader, void *data, size_t length, size_t *got, floe_error *err) {
    floe_archive_reader *r = reader;
    *got = 0;
    if (r->encrypted) return floe_error_set(err, FLOE_UNSUPPORTED, "it is encrypted");
    while (*got < length) {
        uint64_t hole = r->pending_at - r->position, ready = hole ? hole : r->pending.len;
        size_t part = ready < length - *got ? (size_t)ready : length - *got;
        if (hole) {
            memset((uint8_t *)data + *got, 0, part);
        } else if (part) {
            memcpy((uint8_t *)data + *got, r->pending.data, part);
            r->pending = (floe_view){r->pending.data + part, r->pending.len - part};
            r->pending_at += part;
        } else if (r->drained) {
            break;
        } else {
            FLOE_TRY(next_block(r, err));
        }
        r->position += part;
        *got += part;
    }
    return FLOE_OK;
}

const floe_unpacker *floe_archive_unpacker(void) {
    static const floe_unpacker unpacker = {sizeof unpacker, claims_name, claims_content, open_reader,
                                           next_member,     read_member, close_reader};
    return &unpacker;
}
