/* The rules for paths in a store. */
#include "pack/path.h"

#include "util/text.h"

#include <limits.h>
#include <strings.h>

#include <floeberg/store.h>

static const char *flaw_of(floe_view path) {
    if (!path.len) return "is empty";
    if (floe_utf8_valid_prefix(path) != path.len) return "is not valid UTF-8";
    if (path.data[0] == '/') return "starts with a slash, but paths are relative to the store's root";
    if (memchr(path.data, 0, path.len)) return "holds a NUL";
    for (size_t start = 0, end; start <= path.len; start = end + 1) {
        const uint8_t *slash = memchr(path.data + start, '/', path.len - start);
        end = slash ? (size_t)(slash - path.data) : path.len;
        if (end == start) return end == path.len ? "ends in a slash" : "has an empty part";
        if (end - start <= 2 && path.data[start] == '.' && path.data[end - 1] == '.')
            return "has a '.' or '..' part";
    }
    return NULL;
}

floe_status floe_path_check(floe_view path, floe_error *err) {
    if (path.len > FLOE_MAX_PATH)
        return floe_fail(err, FLOE_INVALID, "the path %s has %zu bytes, past the limit of %d",
                         floe_quote_view(path), path.len, FLOE_MAX_PATH);
    const char *flaw = flaw_of(path);
    return flaw ? floe_fail(err, FLOE_INVALID, "the path %s %s", floe_quote_view(path), flaw) : FLOE_OK;
}

floe_status floe_path_folder(const char *folder, floe_buf *out, floe_error *err) {
    floe_view name = floe_view_of(folder);
    floe_buf_clear(out);
    if (!name.len) return FLOE_OK;
    if (name.len > 1 && name.data[name.len - 1] == '/') name.len--;
    FLOE_TRY(floe_path_check(name, err));
    floe_buf_view_append(out, name);
    floe_buf_byte(out, '/');
    return floe_buf_status(out, err);
}

bool floe_path_is_finders(floe_view path) {
    for (const uint8_t *slash; (slash = memchr(path.data, '/', path.len));
         path = floe_view_from(path, (size_t)(slash + 1 - path.data)))
        if (floe_view_starts(path, floe_view_of("__MACOSX/"))) return true;
    return floe_view_starts(path, floe_view_of("._")) || floe_view_equal(path, floe_view_of(".DS_Store"));
}

bool floe_path_is_sync_state(floe_view path) {
    const size_t length = sizeof FLOE_STATE_FOLDER - 1;
    for (floe_view part; path.len >= length;) {
        bool last = !floe_view_split(&path, '/', &part);
        if (last) part = path;
        if (part.len == length && !strncasecmp((const char *)part.data, FLOE_STATE_FOLDER, length))
            return true;
        if (last) break;
    }
    return false;
}

floe_status floe_link_check(const char *path, floe_view target, floe_error *err) {
    if (target.len && target.len < PATH_MAX && !memchr(target.data, 0, target.len)) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT,
                     "%s is a symbolic link whose target is empty, too long or holds a NUL",
                     floe_quote(path));
}
