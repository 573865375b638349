/* Unpackers, which let floe_txn_add read archives. libfloeberg has none of its own: libfloeberg-archive has
 * one for tar, zip and 7z, on libarchive. */
#ifndef FLOEBERG_UNPACK_H
#define FLOEBERG_UNPACK_H

#include <floeberg/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct floe_unpacker floe_unpacker;

/* From libfloeberg-archive. Reads zip, 7z, and tar that is plain or compressed with gzip, zstd, xz or bzip2.
 * NULL if it was built with FLOEBERG_ARCHIVES off. */
FLOE_API const floe_unpacker *floe_archive_unpacker(void);

/* ---- An unpacker of your own ---- */

/* An archive's bytes. Only the library makes one, so it may grow at its end. */
typedef struct {
    uint64_t length; /* FLOE_UNKNOWN_LENGTH for a stream, where each read starts at the end of the last */
    /* `*got` is short only at the end. */
    floe_status (*read)(void *self, uint64_t offset, void *data, size_t length, size_t *got, floe_error *err);
    void (*warn)(void *self, const char *message);
    void *self;
} floe_archive_input;

enum {
    FLOE_MEMBER_UTF8 = 1,       /* the archive says that its name is UTF-8: if it is, it is not decoded */
    FLOE_MEMBER_BACKSLASHES = 2 /* once its name is decoded, each backslash in it stands for a slash */
};

/* Its strings last until the next member is asked for. */
typedef struct {
    const char *name;    /* as the archive spells it. NULL after the last member */
    const char *same_as; /* for a hard link: the name of the member whose content, time and mode it has */
    uint64_t size;       /* or FLOE_UNKNOWN_LENGTH */
    int64_t modified_us;
    uint32_t mode; /* POSIX type and permission bits. A symbolic link's content is its target */
    uint32_t flags;
    uint32_t reserved[2];
} floe_member;

/* Many readers are at work at once, each on one thread at a time. The importer checks names and sizes, and
 * adds the archive's and the member's name to a message. */
struct floe_unpacker {
    size_t size;
    /* Whether a file's name, or else its first bytes, show it to be an archive. */
    bool (*claims_name)(const char *name);
    floe_status (*claims_content)(const floe_archive_input *input, bool *out, floe_error *err);

    /* `input` lasts until the reader is closed. */
    floe_status (*open)(const floe_archive_input *input, void **reader, floe_error *err);
    /* Passes over what is left of a member, and fills in `out`, which is all zeros. The end is reported only
     * if the archive is whole. */
    floe_status (*next)(void *reader, floe_member *out, floe_error *err);
    /* The member's next bytes. `*got` is short only at its end. */
    floe_status (*read)(void *reader, void *data, size_t length, size_t *got, floe_error *err);
    void (*close)(void *reader);
};
#define FLOE_UNPACKER_INIT FLOE_SIZED(floe_unpacker)

#ifdef __cplusplus
}
#endif
#endif
