/* What a URL and the settings come to: the bucket, the way to it, and how patient to be. */
#ifndef FLOE_IO_S3_CONFIG_H
#define FLOE_IO_S3_CONFIG_H

#include "io/http/libcurl.h"
#include "io/http/url.h"
#include "io/s3/settings.h"

enum { FLOE_S3_REGION_SIZE = 64, FLOE_S3_KEY_LIMIT = 1024 };

/* Never changes once it is loaded. */
typedef struct {
    floe_s3_settings settings;
    char *location;     /* s3://bucket/prefix */
    const char *prefix; /* within `location`, without a slash at either end */
    char bucket[256];
    const char *region;          /* the first guess */
    floe_http_endpoint endpoint; /* without a host, Amazon's for the region */
    bool amazon, virtual_host, fips, dual_stack;
    floe_http_options http;
} floe_s3_config;

/* `config` starts as {0}, and is released after a failure too. */
floe_status floe_s3_config_load(floe_s3_config *config, const char *url, const floe_s3_options *options,
                                floe_error *err);
void floe_s3_config_release(floe_s3_config *config);

/* The bucket's host in `region`. */
void floe_s3_config_host(const floe_s3_config *config, const char *region, char *out, size_t size);
/* Appends the encoded path of an object, or with NULL that of the bucket. */
void floe_s3_config_path(const floe_s3_config *config, const char *name, floe_buf *out);
/* Refuses a name whose key S3 cannot have. */
floe_status floe_s3_config_check_name(const floe_s3_config *config, const char *name, floe_error *err);
/* Appends the key of an object. */
void floe_s3_config_key(const floe_s3_config *config, const char *name, floe_buf *out);

/* Whether `region` is safe in a host name and a header. */
bool floe_s3_region_is_valid(const char *region);
const char *floe_s3_amazon_domain(const char *region);

#endif
