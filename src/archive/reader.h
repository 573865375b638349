/* One archive being read, and what each format adds to libarchive's reading of it. */
#ifndef FLOE_ARCHIVE_READER_H
#define FLOE_ARCHIVE_READER_H

#include "codec.h"
#include "zip_directory.h"

#include <archive_entry.h>
#include <locale.h>

typedef struct floe_archive_reader floe_archive_reader;

typedef struct {
    /* libarchive converts names to the thread's locale: the first of these that exists. */
    const char *locales[3];
    bool seeks; /* so a stream has to be copied first */
    /* Opens `archive` on `window`. */
    floe_status (*start)(floe_archive_reader *reader, floe_error *err);
    /* If not NULL, puts right what libarchive made of a member. */
    floe_status (*amend)(floe_archive_reader *reader, struct archive_entry *entry, floe_member *member,
                         floe_error *err);
    /* If not NULL, comes before a member's content is read. */
    floe_status (*check_content)(floe_archive_reader *reader, floe_error *err);
    /* If not NULL, whether `start` has more members for a new `archive`. */
    bool (*has_more)(const floe_archive_reader *reader);
    /* After the last member: libarchive takes much for an end that is none. */
    floe_status (*check_end)(floe_archive_reader *reader, floe_error *err);
} floe_archive_format;

struct floe_archive_reader {
    floe_window packed, unpacked; /* the latter is what the codec or a zip's directory makes of the former */
    floe_codec *codec;
    int spool;           /* the copy of a stream, or -1 */
    floe_window *window; /* the one of the two that holds the format */
    const floe_archive_format *format;
    struct archive *archive;
    locale_t locale;
    uint64_t members;

    /* The member's content: zeros up to `pending_at`, then `pending`, then what libarchive has. */
    uint64_t size, position, pending_at;
    floe_view pending;
    bool begun, drained, encrypted;

    floe_zip_directory directory;
    char *name, *target;
    size_t names_length, next_name; /* of a 7z, whose names all lie in `name` */
};

extern const floe_archive_format floe_tar_format, floe_zip_format, floe_7z_format;

/* Whether the bytes start with a member's header. */
bool floe_tar_starts(floe_view bytes);
bool floe_zip_starts(floe_view bytes);
bool floe_7z_starts(floe_view bytes);
/* Whether they start as a tar without members does. */
bool floe_tar_is_empty(floe_view bytes);

/* Copies all of the stream, of which nothing has been used yet, to a nameless file. `packed` then reads that.
 */
floe_status floe_archive_spool(floe_archive_reader *reader, floe_error *err);
/* Sets `*names` to the members' names in UTF-8, each with a NUL after it, from malloc. NULL if they have
 * none. */
floe_status floe_7z_header_read(const floe_window *window, char **names, size_t *length, floe_error *err);
/* FLOE_UNSUPPORTED if the input is a part of a zip that was split by `zip -s` or its like. */
floe_status floe_zip_check_whole(floe_archive_reader *reader, floe_error *err);
/* FLOE_UNSUPPORTED if the member's compression is past FLOE_DICTIONARY_MAX. */
floe_status floe_zip_check_memory(floe_archive_reader *reader, floe_error *err);

#endif
