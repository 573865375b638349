/* Follows symbolic links within one version, as a file system would if the store were all that it held. */
#ifndef FLOE_TABLE_LINKS_H
#define FLOE_TABLE_LINKS_H

#include "table/finder.h"

/* floe_store_stat_many. With `links_above`, a path below a link gets the entry of that link. In lookup.c. */
floe_status floe_lookup_many(floe_finder *finder, const char *const *paths, size_t count, bool links_above,
                             floe_entry *out, floe_error *err);

/* For a `path` that is no file: finds the link that stands in place of one of its folders. */
floe_status floe_link_find_above(floe_finder *finder, floe_view path, floe_entry *out, bool *found,
                                 floe_error *err);

/* Replaces each entry that has the mode of a link with the file that its path leads to. The path stays. One
 * that leads to no stored file is left as it is if `may_dangle`, and is FLOE_NOT_FOUND otherwise. */
floe_status floe_links_follow(floe_finder *finder, floe_entry *entries, size_t count, bool may_dangle,
                              floe_error *err);

#endif
