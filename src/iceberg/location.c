/* Converts between stored paths and object names. */
#include "iceberg/location.h"

#include "util/bytes.h"
#include "util/error.h"
#include "util/text.h"

#include <limits.h>
#include <sys/stat.h>

/* A path without the parts that engines spell differently. */
typedef struct {
    bool on_s3;
    floe_view rest;
} place;

static place place_of(floe_view path) {
    static const struct {
        const char *start;
        size_t dropped;
        bool on_s3;
    } spellings[] = {{"file:///", 7, false},
                     {"file:/", 5, false},
                     {"s3://", 5, true},
                     {"s3a://", 6, true},
                     {"s3n://", 6, true}};
    while (path.len && path.data[path.len - 1] == '/') path.len--;
    for (size_t i = 0; i < FLOE_COUNT(spellings); i++)
        if (floe_view_starts(path, floe_view_of(spellings[i].start)))
            return (place){spellings[i].on_s3, floe_view_from(path, spellings[i].dropped)};
    return (place){false, path};
}

static bool stat_place(place p, struct stat *out) {
    char path[PATH_MAX];
    if (p.on_s3 || !floe_view_starts(p.rest, floe_view_of("/")) || p.rest.len >= sizeof path) return false;
    memcpy(path, p.rest.data, p.rest.len);
    path[p.rest.len] = 0;
    return !stat(path, out);
}

static bool same_place(place a, place b) {
    struct stat first, second;
    if (a.on_s3 == b.on_s3 && floe_view_equal(a.rest, b.rest)) return true;
    return stat_place(a, &first) && stat_place(b, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool floe_location_same(const char *a, const char *b) {
    return same_place(place_of(floe_view_of(a)), place_of(floe_view_of(b)));
}

static const char *fault_of(const char *location) {
    floe_view text = floe_view_of(location);
    if (location[0] != '/' && !strstr(location, "://")) return "it is neither an absolute path nor a URL";
    if (floe_utf8_valid_prefix(text) < text.len) return "it is not UTF-8";
    if (strchr(location, '#')) return "other engines take '#' for the end of a path";
    if (strchr(location, '?')) return "other engines take '?' for the end of a path";
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] < ' ') return "other engines drop control characters from a path";
    return NULL;
}

floe_status floe_location_check(const char *location, floe_error *err) {
    const char *fault = fault_of(location);
    if (!fault) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "a store cannot lie at %s: %s", floe_quote(location), fault);
}

char *floe_location_qualify(const char *location) {
    return floe_format("%s%s", location[0] == '/' ? "file://" : "", location);
}

char *floe_location_path(const char *location, const char *name) {
    size_t length = strlen(location);
    return floe_format("%s%s%s", location, length && location[length - 1] == '/' ? "" : "/", name);
}

static bool has_plain_parts(const char *name) {
    for (const char *part = name;; part++) {
        size_t n = strcspn(part, "/");
        if (n <= 2 && strspn(part, ".") >= n) return false;
        part += n;
        if (!*part) return true;
    }
}

/* Spark spells the paths of its manifests as it was told the table's, which may be through a link. */
static const char *name_behind_link(place root, place file) {
    for (int parts = 0; parts < 2; parts++) {
        const uint8_t *slash = memrchr(file.rest.data, '/', file.rest.len);
        if (!slash) return NULL;
        file.rest.len = (size_t)(slash - file.rest.data);
    }
    return same_place(root, file) ? (const char *)file.rest.data + file.rest.len + 1 : NULL;
}

floe_status floe_location_name(const char *location, const char *path, const char **name, floe_error *err) {
    place root = place_of(floe_view_of(location)), file = place_of(floe_view_of(path));
    bool inside = root.on_s3 == file.on_s3 && floe_view_starts(file.rest, root.rest) &&
                  file.rest.data[root.rest.len] == '/';
    *name = inside ? (const char *)file.rest.data + root.rest.len + 1 : name_behind_link(root, file);
    if (*name && has_plain_parts(*name)) return FLOE_OK;
    *name = NULL;
    return floe_fail(err, FLOE_UNSUPPORTED, "the table at %s refers to %s, which is not inside it",
                     floe_quote(location), floe_quote(path));
}
