/* The parts of http and https URLs, and their percent-encoding. */
#ifndef FLOE_IO_HTTP_URL_H
#define FLOE_IO_HTTP_URL_H

#include "util/buf.h"

/* An http or https URL in parts. */
typedef struct {
    bool tls;
    char host[320];  /* with the port, unless that is the scheme's own */
    char path[1024]; /* "" for none */
} floe_http_endpoint;

/* `what` names the setting in a message, which never shows the URL: it might hold a password. */
floe_status floe_http_endpoint_parse(const char *url, const char *what, floe_http_endpoint *out,
                                     floe_error *err);

/* Percent-encodes every byte but the unreserved ones, and in a path `/`. */
void floe_http_encode_path(floe_buf *out, floe_view text);
/* Appends "name=value", after a `&` unless it is the first. */
void floe_http_query_add(floe_buf *query, const char *name, floe_view value);
/* Turns each %XX into its byte, in place, and puts a NUL at the end. Returns the new length. */
size_t floe_http_decode(uint8_t *text, size_t length);

#endif
