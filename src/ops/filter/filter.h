/* Which files an import takes, and where they go. Threads may share a filter. */
#ifndef FLOE_OPS_FILTER_FILTER_H
#define FLOE_OPS_FILTER_FILTER_H

#include "util/buf.h"

#include <floeberg/store.h>

typedef struct {
    floe_add_options options; /* its strings are borrowed */
    floe_unpacker unpacker;   /* a copy of theirs, if they have one */
    floe_buf prefix;          /* "", or a folder and a slash */
    floe_view *paths;         /* the excluded ones below the prefix, without it, sorted */
    size_t path_count;
    bool excludes_all;
} floe_filter;

/* `options` has the size of this release. Release the filter after a failure too. */
floe_status floe_filter_init(floe_filter *filter, const floe_add_options *options, floe_error *err);
void floe_filter_release(floe_filter *filter);

/* Whether the file at `path`, which is relative to the prefix, is taken. For a folder, whose path ends in a
 * slash: whether it is entered. */
bool floe_filter_passes(const floe_filter *filter, floe_view path);
bool floe_filter_excludes(const floe_filter *filter, floe_view path);
/* Whether `path` comes after the range of names. */
bool floe_filter_is_past(const floe_filter *filter, floe_view path);
bool floe_filter_is_in_range(const floe_filter *filter, floe_view path);
/* Passing within that range, except that inclusions do not hold back what may be an archive: they pick its
 * members. A file that is `named` as a source may be one under any name. A mirror finds excluded archives
 * too, so that it can leave their members alone. */
bool floe_filter_lets_find(const floe_filter *filter, floe_view path, bool named);

#endif
