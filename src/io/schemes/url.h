/* From what a user calls a place to its backend. */
#ifndef FLOE_IO_SCHEMES_URL_H
#define FLOE_IO_SCHEMES_URL_H

#include <floeberg/backend.h>
#include <floeberg/url.h>

/* Whether `url` has the form SCHEME://BUCKET/KEY, with a scheme that floeberg has a backend for. Anything
 * else is for floe_url_local_path. */
bool floe_url_is_bucket(const char *url);
/* The start of such a URL that names the whole bucket. The key follows it, after a slash. */
floe_view floe_url_bucket(const char *url);

floe_status floe_backend_open_url(const char *url, const floe_s3_options *s3, floe_backend **out,
                                  floe_error *err);

#endif
