/* Shell-style patterns over paths, the same in every locale. */
#ifndef FLOE_UTIL_GLOB_H
#define FLOE_UTIL_GLOB_H

#include <floeberg/base.h>

/* Whether `pattern` picks the file at `path`, or a folder above it.
 *
 * `*`, `?` and `[a-z]` stay within one part of the path. A part that is `**` stands for any number of parts.
 * A backslash makes the next character plain. A pattern with no slash before its end may match at any depth;
 * any other starts at the root. One that ends in a slash matches only folders. A folder's `path` ends in a
 * slash. */
bool floe_glob_covers(const char *pattern, floe_view path);

#endif
