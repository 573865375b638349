/* A zip's central directory. libarchive keeps all of one in memory, so it is shown a slice at a time. */
#ifndef FLOE_ARCHIVE_ZIP_DIRECTORY_H
#define FLOE_ARCHIVE_ZIP_DIRECTORY_H

#include "window.h"

#include <string.h>
#include <sys/stat.h>

#define FLOE_ZIP_END_MAGIC "PK\5\6"
enum { FLOE_ZIP_MAGIC_BYTES = 4 };

/* Starts as {0}. */
typedef struct {
    bool found, split;
    uint64_t listed;    /* members */
    uint64_t next, end; /* where the entries lie that no slice has had */

    const floe_archive_input *whole;
    uint64_t start; /* of the slice */
    uint8_t *slice; /* its entries, and the records that close it. The owner frees it */
    size_t length;
} floe_zip_directory;

/* The entries of a slice have the modes that unzip gives, which never have this bit. It marks a name in which
 * a backslash is no separator. */
#define FLOE_ZIP_LITERAL_NAME S_ISVTX

/* Looks at the end of the archive. */
void floe_zip_directory_find(floe_zip_directory *directory, floe_window *window);
/* Moves on to the next slice. Borrows `window`. */
floe_status floe_zip_directory_advance(floe_zip_directory *directory, floe_window *window, floe_error *err);
/* The archive as it would be if it listed only the members of the slice. */
floe_archive_input floe_zip_directory_slice(floe_zip_directory *directory);

static inline bool floe_zip_has_magic(const uint8_t *bytes, const char *magic) {
    return !memcmp(bytes, magic, FLOE_ZIP_MAGIC_BYTES);
}

static inline uint64_t floe_zip_number(const uint8_t *bytes, size_t width) {
    uint64_t value = 0;
    while (width--) value = value << 8 | bytes[width];
    return value;
}

#endif
