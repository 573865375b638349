/* Finds credentials where the AWS tools do. These calls block, so they run on a thread of their own. */
#ifndef FLOE_IO_S3_CREDENTIALS_H
#define FLOE_IO_S3_CREDENTIALS_H

#include "io/s3/config.h"
#include "io/s3/sign.h"

/* `*out` starts as {0}, and stays so, for anonymous requests, where no source has keys. Ends early once
 * `*stop` is set. */
floe_status floe_s3_find_keys(const floe_s3_config *config, const atomic_bool *stop, floe_s3_keys *out,
                              floe_error *err);

/* ---- The sources that issue temporary keys ---- */

typedef struct {
    const floe_s3_settings *settings; /* with the files as they are now */
    const floe_s3_config *config;
    const atomic_bool *stop;
    floe_s3_keys *keys; /* the result. A source that is not there leaves it alone */
} floe_s3_search;

typedef struct {
    const char *arn, *session_name, *external_id, *duration_s;
    const char *token_file; /* for a web identity. Without one, the search's keys sign the request */
} floe_s3_role;

floe_status floe_s3_keys_from_process(const floe_s3_search *search, const char *command, floe_error *err);
floe_status floe_s3_keys_from_role(const floe_s3_search *search, const floe_s3_role *role, floe_error *err);
floe_status floe_s3_keys_from_container(const floe_s3_search *search, floe_error *err);
floe_status floe_s3_keys_from_instance(const floe_s3_search *search, floe_error *err);

/* ---- Their formats ---- */

/* Checks and copies. The token and the time may be empty. */
floe_status floe_s3_keys_set(floe_s3_keys *keys, floe_view id, floe_view secret, floe_view token,
                             floe_view expiration, floe_error *err);
/* A process's output, or else the reply of a container's or an instance's service. */
floe_status floe_s3_keys_parse_json(floe_s3_keys *keys, floe_view text, bool of_process, floe_error *err);
floe_status floe_s3_keys_parse_sts(floe_s3_keys *keys, floe_view text, floe_error *err);
/* Whether a container's token may be sent there: by TLS, or to this machine or the container's agent. */
bool floe_s3_container_url_is_allowed(const char *url);

#endif
