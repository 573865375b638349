/* Reaches an s3:// URL that is not in the call's store. */
#include "remote.h"

#include "process.h"
#include "session.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SCHEME "s3://"

bool cli_is_s3_url(const char *url) { return !strncasecmp(url, SCHEME, strlen(SCHEME)); }

floe_status cli_bucket_open(const cli_call *call, const char *url, floe_backend **out, const char **key,
                            floe_error *err) {
    size_t length = strlen(SCHEME) + strcspn(url + strlen(SCHEME), "/");
    *out = NULL;
    *key = url + length + (url[length] == '/');
    char *root = strndup(url, length);
    if (!root) return cli_no_memory(err);
    floe_s3_options options = cli_s3_options(call);
    options.interrupted = cli_is_stopping;
    floe_status s = floe_backend_open_s3(root, &options, out, err);
    free(root);
    return s;
}

void cli_bucket_close(cli_call *call, floe_backend *bucket) {
    if (!bucket) return;
    floe_io_stats stats = floe_backend_io_stats(bucket);
    call->traffic.requests += stats.requests;
    call->traffic.bytes_read += stats.bytes_read;
    call->traffic.bytes_written += stats.bytes_written;
    floe_backend_close(bucket);
}
