/* Where settings come from: the caller's options, the environment and the two AWS configuration files. */
#ifndef FLOE_IO_S3_SETTINGS_H
#define FLOE_IO_S3_SETTINGS_H

#include "util/buf.h"

#include <floeberg/backend.h>

typedef enum {
    FLOE_S3_FROM_OPTIONS = 'o',
    FLOE_S3_FROM_ENVIRONMENT = 'e',
    FLOE_S3_FROM_CREDENTIALS = 'c',          /* a profile of ~/.aws/credentials */
    FLOE_S3_FROM_CONFIG = 'p',               /* a profile of ~/.aws/config */
    FLOE_S3_FROM_SERVICES = 's',             /* a services section of ~/.aws/config */
    FLOE_S3_FROM_CREDENTIALS_DEFAULTS = 'C', /* the section [DEFAULT] of either file */
    FLOE_S3_FROM_CONFIG_DEFAULTS = 'P'
} floe_s3_origin;

/* A snapshot, so that later changes of the environment neither count nor race. Starts as {0}. */
typedef struct {
    floe_buf entries;  /* each is an origin's letter, then a section, a key and a value as C strings */
    size_t files_from; /* where the files' entries begin */
} floe_s3_settings;

floe_status floe_s3_settings_load(floe_s3_settings *settings, const floe_s3_options *options,
                                  floe_error *err);
/* The options and variables of `from`, with the files as they are now. */
floe_status floe_s3_settings_reload(floe_s3_settings *settings, const floe_s3_settings *from,
                                    floe_error *err);
/* Adds the text of a credentials or config file. A nested key is named as in "s3.addressing_style". */
floe_status floe_s3_settings_parse(floe_s3_settings *settings, floe_s3_origin file, floe_view text,
                                   const char *path, floe_error *err);
void floe_s3_settings_release(floe_s3_settings *settings);

/* All of these give NULL for a value that is missing or empty. Options and variables are in section "". */
const char *floe_s3_lookup(const floe_s3_settings *settings, floe_s3_origin origin, const char *section,
                           const char *key);
const char *floe_s3_option(const floe_s3_settings *settings, const char *name);
const char *floe_s3_variable(const floe_s3_settings *settings, const char *name);
/* From either file. */
const char *floe_s3_profile_value(const floe_s3_settings *settings, const char *profile, const char *key);
/* The variable, or else the chosen profile's key. */
const char *floe_s3_setting(const floe_s3_settings *settings, const char *variable, const char *key);
/* The endpoint that is configured for `service` ("s3"), whose own variable is `variable`. */
const char *floe_s3_configured_endpoint(const floe_s3_settings *settings, const char *service,
                                        const char *variable);

const char *floe_s3_profile_name(const floe_s3_settings *settings);
bool floe_s3_is_true(const char *value);

static inline const char *floe_s3_either(const char *first, const char *second) {
    return first ? first : second;
}

/* Reads a file of at most `limit` bytes, which may be a pipe. */
floe_status floe_s3_read_small_file(const char *path, size_t limit, floe_buf *out, floe_error *err);
/* Reads until the end, or until there are more than `limit` bytes. Returns an errno value. */
int floe_s3_read_available(int fd, size_t limit, floe_buf *out);

#endif
