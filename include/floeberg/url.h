/* How floeberg reads a local location, for a store and for a source alike. */
#ifndef FLOEBERG_URL_H
#define FLOEBERG_URL_H

#include <floeberg/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Sets `*path` to the path that `url` names, for floe_free. A plain path is taken as it is. In
 * "file:///folder", "file://localhost/folder" and "file:/folder", %XX always stands for a byte, as RFC 8089
 * says, and all else for itself. Any other scheme is FLOE_UNSUPPORTED. */
FLOE_API floe_status floe_url_local_path(const char *url, char **path, floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
