/* From what a user calls a place to its backend. */
#ifndef FLOE_IO_URL_H
#define FLOE_IO_URL_H

#include <floeberg/backend.h>

bool floe_url_is_s3(const char *url);

/* The path that a plain path or a file: URL names, from malloc. Any other scheme is FLOE_UNSUPPORTED. */
floe_status floe_url_local_path(const char *url, char **path, floe_error *err);

floe_status floe_backend_open_url(const char *url, const floe_s3_options *s3, floe_backend **out,
                                  floe_error *err);

#endif
