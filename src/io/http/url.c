/* Parses endpoints, and encodes and decodes the text of URLs. */
#include "io/http/url.h"

#include "util/text.h"

#include <ctype.h>
#include <strings.h>

#define ALPHANUMERIC "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

floe_status floe_http_endpoint_parse(const char *url, const char *what, floe_http_endpoint *out,
                                     floe_error *err) {
    *out = (floe_http_endpoint){.tls = !strncasecmp(url, "https://", 8)};
    if (!out->tls && strncasecmp(url, "http://", 7))
        return floe_fail(err, FLOE_INVALID, "%s must start with http:// or https://", what);
    const char *host = url + (out->tls ? 8 : 7);
    size_t length = strspn(host, ALPHANUMERIC "-_.:[]");
    const char *path = host + length;
    if (!length || length >= sizeof out->host || strlen(path) >= sizeof out->path ||
        (*path && *path != '/') || path[strspn(path, ALPHANUMERIC "-_.~/%")])
        return floe_fail(err, FLOE_INVALID, "%s must be of the form http[s]://host[:port][/path]", what);
    memcpy(out->host, host, length);
    memcpy(out->path, path, strlen(path) + 1);
    char *port = strrchr(out->host, ':');
    if (port && !strcmp(port, out->tls ? ":443" : ":80")) *port = 0;
    return FLOE_OK;
}

static void encode(floe_buf *out, floe_view text, bool keep_slashes) {
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.data[i];
        if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
            c == '.' || c == '_' || c == '~' || (c == '/' && keep_slashes))
            floe_buf_byte(out, c);
        else
            floe_buf_printf(out, "%%%02X", c);
    }
}

void floe_http_encode_path(floe_buf *out, floe_view text) { encode(out, text, true); }

void floe_http_query_add(floe_buf *query, const char *name, floe_view value) {
    floe_buf_printf(query, "%s%s=", query->len ? "&" : "", name);
    encode(query, value, false);
}

size_t floe_http_decode(uint8_t *text, size_t length) {
    size_t to = 0;
    for (size_t at = 0; at < length; at++) {
        uint64_t byte = text[at];
        if (byte == '%' && length - at > 2 && isxdigit(text[at + 1]) && isxdigit(text[at + 2])) {
            floe_parse_hex((floe_view){(uint8_t[]){text[at + 1] | 0x20, text[at + 2] | 0x20}, 2}, &byte);
            at += 2;
        }
        text[to++] = (uint8_t)byte;
    }
    text[to] = 0;
    return to;
}
