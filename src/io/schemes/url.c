/* Tells folders, file: URLs and s3: URLs apart. */
#include "io/schemes/url.h"

#include "util/bytes.h"
#include "util/error.h"
#include "util/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

bool floe_url_is_s3(const char *url) { return url && !strncmp(url, "s3://", 5); }

static void decode_escapes(char *path) {
    char *to = path;
    for (const char *from = path; *from; from++) {
        uint8_t digits[2] = {0};
        uint64_t byte;
        if (from[0] == '%' && from[1]) {
            digits[0] = (uint8_t)tolower((uint8_t)from[1]);
            digits[1] = (uint8_t)tolower((uint8_t)from[2]);
        }
        bool escape = floe_parse_hex((floe_view){digits, 2}, &byte);
        *to++ = (char)(escape ? (char)byte : *from);
        if (escape) from += 2;
    }
    *to = 0;
}

floe_status floe_url_local_path(const char *url, char **path, floe_error *err) {
    *path = NULL;
    if (!url || !*url) return floe_fail(err, FLOE_INVALID, "the location is empty");
    size_t scheme = strspn(url, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-");
    bool is_url = !strncasecmp(url, "file:/", 6);
    if (!is_url && scheme && !strncmp(url + scheme, "://", 3))
        return floe_fail(err, FLOE_UNSUPPORTED, "cannot use %.*s:// URLs: give a folder, file:// or s3://",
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
    if (is_url) decode_escapes(*path);
    return FLOE_OK;
}

floe_status floe_backend_open_url(const char *url, const floe_s3_options *s3, floe_backend **out,
                                  floe_error *err) {
    if (floe_url_is_s3(url)) return floe_backend_open_s3(url, s3, out, err);
    char *path;
    *out = NULL;
    FLOE_TRY(floe_url_local_path(url, &path, err));
    floe_status s = floe_backend_open_local(path, out, err);
    free(path);
    return s;
}
