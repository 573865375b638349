/* Reaches an s3:// URL that is not in the call's store. */
#ifndef CLI_REMOTE_H
#define CLI_REMOTE_H

#include "call.h"

bool cli_is_s3_url(const char *url);

/* Opens the URL's bucket. `*key` is the rest of `url`, and may be empty. */
floe_status cli_bucket_open(const cli_call *call, const char *url, floe_backend **out, const char **key,
                            floe_error *err);
/* Adds its traffic to the call's. */
void cli_bucket_close(cli_call *call, floe_backend *bucket);

#endif
