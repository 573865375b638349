/* The rules for paths in a store. */
#ifndef FLOE_PACK_PATH_H
#define FLOE_PACK_PATH_H

#include "util/buf.h"

/* FLOE_INVALID with the reason. */
floe_status floe_path_check(floe_view path, floe_error *err);

/* FLOE_CORRUPT unless the symbolic link `path` can have `target`. */
floe_status floe_link_check(const char *path, floe_view target, floe_error *err);

/* Sets `out` to what the paths inside a folder start with: "" for the root, else the folder and one slash. */
floe_status floe_path_folder(const char *folder, floe_buf *out, floe_error *err);

/* Whether macOS puts such a file beside the user's: `.DS_Store`, `._name`, or anything in `__MACOSX`. */
bool floe_path_is_finders(floe_view path);

/* The folder in which pull and push keep their state, and a file that it always has. */
#define FLOE_STATE_FOLDER ".floeberg"
#define FLOE_STATE_LOCK "lock"
/* Whether a part of `path` is that folder's name, in any case. */
bool floe_path_is_sync_state(floe_view path);

/* Whether `path` lies inside the folder `folder`, which has no trailing slash. */
static inline bool floe_path_inside(floe_view path, floe_view folder) {
    return path.len > folder.len && path.data[folder.len] == '/' && floe_view_starts(path, folder);
}

#endif
