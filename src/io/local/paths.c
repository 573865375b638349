/* The paths of a local backend's objects. */
#include "io/local/local.h"

#include "util/text.h"

#include <stdlib.h>
#include <sys/stat.h>

floe_status floe_local_refuse_link(const char *path, floe_error *err) {
    return floe_fail(err, FLOE_DENIED,
                     "%s is a symbolic link, and none is followed inside a store: put what it names in its "
                     "place, or mount that there",
                     floe_quote(path));
}

floe_status floe_local_path(const floe_local *local, const char *name, char **out, floe_error *err) {
    char *path = *out = floe_format("%s/%s", local->root, name);
    if (!path) return floe_no_memory(err);
    for (char *slash = path + strlen(local->root); local->durable && (slash = strchr(slash + 1, '/'));) {
        struct stat st;
        *slash = 0;
        if (!lstat(path, &st) && S_ISLNK(st.st_mode)) {
            floe_status s = floe_local_refuse_link(path, err);
            free(path);
            *out = NULL;
            return s;
        }
        *slash = '/';
    }
    return FLOE_OK;
}

bool floe_local_is_partial(const char *path) {
    return floe_view_starts(floe_view_of(floe_base_name(path)), floe_view_of(FLOE_LOCAL_PARTIAL_PREFIX));
}
