/* Checks the header of a 7z before libarchive acts on it. libarchive bounds no dictionary, does not check all
 * of the header's checksums, and composes the accents of names, which can make one file of two. */
#ifndef FLOE_ARCHIVE_SEVENZIP_HEADER_H
#define FLOE_ARCHIVE_SEVENZIP_HEADER_H

#include "window.h"

#define FLOE_7Z_MAGIC "7z\xbc\xaf\x27\x1c"

/* Sets `*names` to the members' names in UTF-8, each with a NUL after it, from malloc. NULL if they have
 * none. */
floe_status floe_7z_header_read(const floe_window *window, char **names, size_t *length, floe_error *err);

#endif
