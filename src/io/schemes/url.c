/* The table of URL schemes, and the spellings of a local path. */
#include "io/schemes/url.h"

#include "io/http/url.h"
#include "io/s3/backend.h"
#include "util/bytes.h"
#include "util/error.h"

#include <stdlib.h>
#include <strings.h>

typedef struct {
    const char *start;
    floe_status (*open)(const char *url, const floe_s3_options *options, floe_backend **out, floe_error *err);
    const floe_abilities *abilities;
} bucket_scheme;

/* A new kind of storage needs a row here, and its name in the list for messages. */
static const bucket_scheme schemes[] = {{"s3://", floe_backend_open_s3, &floe_s3_abilities}};
#define KNOWN_SCHEMES "file:// or s3://"

static const bucket_scheme *scheme_of(const char *url) {
    for (size_t i = 0; i < FLOE_COUNT(schemes); i++)
        if (floe_view_starts(floe_view_of(url), floe_view_of(schemes[i].start))) return &schemes[i];
    return NULL;
}

bool floe_url_is_bucket(const char *url) { return scheme_of(url); }

floe_view floe_url_bucket(const char *url) {
    size_t start = strlen(scheme_of(url)->start);
    return floe_view_at(url, start + strcspn(url + start, "/"));
}

floe_status floe_url_local_path(const char *url, char **path, floe_error *err) {
    *path = NULL;
    if (!url || !*url) return floe_fail(err, FLOE_INVALID, "the location is empty");
    size_t scheme = strspn(url, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-");
    bool is_url = !strncasecmp(url, "file:/", 6);
    if (!is_url && scheme && !strncmp(url + scheme, "://", 3))
        return floe_fail(err, FLOE_UNSUPPORTED, "cannot use %.*s:// URLs: give a folder, " KNOWN_SCHEMES,
                         (int)floe_min(scheme, 20), url);
    const char *rest = is_url ? url + strlen("file:") : url;
    if (is_url && rest[1] == '/') rest += strncasecmp(rest, "//localhost/", 12) ? 2 : 11;
    if (is_url && *rest != '/')
        return floe_fail(err, FLOE_INVALID, "%s needs an absolute path, as in file:///data/store",
                         floe_quote(url));
    if (is_url && strstr(rest, "%00"))
        return floe_fail(err, FLOE_INVALID, "%s holds %%00, but no path has a NUL: write %% as %%25",
                         floe_quote(url));
    if (!(*path = strdup(rest))) return floe_no_memory(err);
    if (is_url) floe_http_decode((uint8_t *)*path, strlen(*path));
    return FLOE_OK;
}

floe_status floe_backend_open_url(const char *url, const floe_s3_options *s3, floe_backend **out,
                                  floe_error *err) {
    const bucket_scheme *scheme = scheme_of(url);
    if (scheme) return scheme->open(url, s3, out, err);
    char *path;
    *out = NULL;
    FLOE_TRY(floe_url_local_path(url, &path, err));
    floe_status s = floe_backend_open_local(path, out, err);
    free(path);
    return s;
}

/* A user's own backend cannot state abilities, so it gets those of the storage that its location names. */
floe_status floe_backend_open(const floe_backend_ops *ops, void *self, const char *location,
                              floe_backend **out, floe_error *err) {
    const bucket_scheme *scheme = scheme_of(location);
    bool folder = location && *location == '/';
    floe_abilities guessed = {.remote = !folder, .hides_absence = !folder, .folder = folder};
    return floe_backend_new(ops, self, location, scheme ? *scheme->abilities : guessed, out, err);
}
