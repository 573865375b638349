/* Checks the URL and the settings, and forms hosts and paths from them. */
#include "io/s3/config.h"

#include "io/trace.h"
#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERIC DIGITS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { DEFAULT_ATTEMPTS = 16, DEFAULT_TIMEOUT_MS = 5000 };

static bool made_of(const char *text, const char *characters) { return !text[strspn(text, characters)]; }

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

bool floe_s3_region_is_valid(const char *region) {
    return *region && strlen(region) < FLOE_S3_REGION_SIZE && made_of(region, ALPHANUMERIC "-_");
}

const char *floe_s3_amazon_domain(const char *region) {
    static const struct {
        const char *start, *domain;
    } partitions[] = {{"cn-", "amazonaws.com.cn"},    {"eusc-", "amazonaws.eu"},
                      {"us-iso-", "c2s.ic.gov"},      {"us-isob-", "sc2s.sgov.gov"},
                      {"us-isof-", "csp.hci.ic.gov"}, {"eu-isoe-", "cloud.adc-e.uk"}};
    for (size_t i = 0; i < FLOE_COUNT(partitions); i++)
        if (!strncmp(region, partitions[i].start, strlen(partitions[i].start))) return partitions[i].domain;
    return "amazonaws.com";
}

static floe_status parse_url(floe_s3_config *config, const char *url, floe_error *err) {
    if (!url || strncmp(url, "s3://", 5))
        return floe_fail(err, FLOE_INVALID, "an S3 location must start with s3://");
    const char *bucket = url + 5;
    size_t length = strspn(bucket, ALPHANUMERIC "-_.");
    /* Not shown, as some tools take keys in this place. */
    if (!length || length >= sizeof config->bucket || (bucket[length] && bucket[length] != '/') ||
        *bucket == '.')
        return floe_fail(err, FLOE_INVALID,
                         "s3:// must be followed by a bucket's name, of letters, digits, '.', '-' and '_'");
    memcpy(config->bucket, bucket, length);

    char *location = config->location = floe_format("%s", url);
    if (!location) return floe_no_memory(err);
    for (size_t n = strlen(location); location[n - 1] == '/'; n--) location[n - 1] = 0;
    config->prefix = location + 5 + length;
    if (*config->prefix) config->prefix++;
    floe_view prefix = floe_view_of(config->prefix);
    if (prefix.len >= FLOE_S3_KEY_LIMIT || floe_utf8_valid_prefix(prefix) != prefix.len)
        return floe_fail(err, FLOE_INVALID, "the prefix of %s must be UTF-8 of under %d bytes",
                         floe_quote(url), FLOE_S3_KEY_LIMIT);
    return FLOE_OK;
}

static floe_status choose_addressing(floe_s3_config *config, floe_s3_addressing style, floe_error *err) {
    if (style == FLOE_S3_ADDRESSING_AUTO) {
        const char *named =
            floe_s3_setting(&config->settings, "AWS_S3_ADDRESSING_STYLE", "s3.addressing_style");
        if (named && !strcmp(named, "path"))
            style = FLOE_S3_ADDRESSING_PATH;
        else if (named && !strcmp(named, "virtual"))
            style = FLOE_S3_ADDRESSING_VIRTUAL;
        else if (named && strcmp(named, "auto"))
            return floe_fail(err, FLOE_INVALID, "the addressing style must be auto, path or virtual, not %s",
                             floe_quote(named));
    }
    if ((unsigned)style > FLOE_S3_ADDRESSING_VIRTUAL)
        return floe_fail(err, FLOE_INVALID, "%d is no addressing style", (int)style);
    /* Amazon's certificates cover one label, so a name with a dot goes in the path. */
    bool is_label = strlen(config->bucket) < 64 && made_of(config->bucket, DIGITS LOWER_CASE "-");
    config->virtual_host =
        style == FLOE_S3_ADDRESSING_AUTO ? config->amazon && is_label : style == FLOE_S3_ADDRESSING_VIRTUAL;
    return FLOE_OK;
}

static floe_status choose_endpoint(floe_s3_config *config, floe_error *err) {
    const floe_s3_settings *settings = &config->settings;
    const char *region =
        floe_s3_either(floe_s3_option(settings, "region"), floe_s3_variable(settings, "AWS_REGION"));
    if (!region) region = floe_s3_setting(settings, "AWS_DEFAULT_REGION", "region");
    config->region = floe_s3_either(region, "us-east-1");
    if (!floe_s3_region_is_valid(config->region))
        return floe_fail(err, FLOE_INVALID, "%s is no region's name", floe_quote(config->region));
    config->fips = floe_s3_is_true(floe_s3_setting(settings, "AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint"));
    config->dual_stack =
        floe_s3_is_true(floe_s3_setting(settings, "AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint"));

    const char *url = floe_s3_either(floe_s3_option(settings, "endpoint"),
                                     floe_s3_configured_endpoint(settings, "s3", "AWS_ENDPOINT_URL_S3"));
    floe_http_endpoint *endpoint = &config->endpoint;
    endpoint->tls = true;
    if (url) FLOE_TRY(floe_http_endpoint_parse(url, "the S3 endpoint", endpoint, err));
    for (size_t n = strlen(endpoint->path); n && endpoint->path[n - 1] == '/'; n--) endpoint->path[n - 1] = 0;
    /* Customers' own servers have names under amazonaws.com too, but none of those starts like this. */
    config->amazon =
        !url || (!strncmp(endpoint->host, "s3.", 3) && ends_with(endpoint->host, ".amazonaws.com"));
    return FLOE_OK;
}

static floe_status parse_count(const char *text, const char *name, uint64_t most, uint64_t *out,
                               floe_error *err) {
    if (!text || (floe_parse_decimal(floe_view_of(text), out) && *out && *out <= most)) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s must be a number from 1 to %" PRIu64 ", not %s", name, most,
                     floe_quote(text));
}

floe_status floe_s3_config_load(floe_s3_config *config, const char *url, const floe_s3_options *options,
                                floe_error *err) {
    const floe_s3_settings *settings = &config->settings;
    FLOE_TRY(parse_url(config, url, err));
    FLOE_TRY(floe_s3_settings_load(&config->settings, options, err));
    if (!floe_s3_option(settings, "aws_access_key_id") != !floe_s3_option(settings, "aws_secret_access_key"))
        return floe_fail(err, FLOE_INVALID, "give both access_key_id and secret_access_key, or neither");
    FLOE_TRY(choose_endpoint(config, err));
    /* It has hosts and sessions of its own, and lists keys in no order. */
    if (config->amazon && ends_with(config->bucket, "--x-s3"))
        return floe_fail(err, FLOE_UNSUPPORTED, "%s is a directory bucket: use a general purpose bucket",
                         floe_quote(config->bucket));
    FLOE_TRY(choose_addressing(config, options->addressing, err));

    uint64_t attempts = DEFAULT_ATTEMPTS, timeout_ms = DEFAULT_TIMEOUT_MS;
    FLOE_TRY(parse_count(floe_s3_setting(settings, "AWS_MAX_ATTEMPTS", "max_attempts"), "AWS_MAX_ATTEMPTS",
                         1000000, &attempts, err));
    FLOE_TRY(parse_count(floe_s3_variable(settings, "FLOEBERG_S3_TIMEOUT_MS"), "FLOEBERG_S3_TIMEOUT_MS",
                         3600000, &timeout_ms, err));
    const char *bundle = floe_s3_setting(settings, "AWS_CA_BUNDLE", "ca_bundle");
    config->http =
        (floe_http_options){.ca_bundle = floe_s3_either(bundle, floe_s3_variable(settings, "SSL_CERT_FILE")),
                            .ca_folder = bundle ? NULL : floe_s3_variable(settings, "SSL_CERT_DIR"),
                            .max_attempts = (unsigned)attempts,
                            .timeout_us = (int64_t)timeout_ms * 1000};
    return floe_trace_wanted(&config->http.traced, err);
}

void floe_s3_config_release(floe_s3_config *config) {
    floe_s3_settings_release(&config->settings);
    free(config->location);
}

void floe_s3_config_host(const floe_s3_config *config, const char *region, char *out, size_t size) {
    const char *bucket = config->virtual_host ? config->bucket : "", *dot = config->virtual_host ? "." : "";
    if (*config->endpoint.host)
        snprintf(out, size, "%s%s%s", bucket, dot, config->endpoint.host);
    else
        snprintf(out, size, "%s%ss3%s%s.%s.%s", bucket, dot, config->fips ? "-fips" : "",
                 config->dual_stack ? ".dualstack" : "", region, floe_s3_amazon_domain(region));
}

void floe_s3_config_path(const floe_s3_config *config, const char *name, floe_buf *out) {
    floe_buf_text(out, config->endpoint.path);
    floe_buf_byte(out, '/');
    if (!config->virtual_host) floe_buf_text(out, config->bucket);
    if (!name) return;
    if (!config->virtual_host) floe_buf_byte(out, '/');
    floe_http_encode_path(out, floe_view_of(config->prefix));
    if (*config->prefix) floe_buf_byte(out, '/');
    floe_http_encode_path(out, floe_view_of(name));
}

floe_status floe_s3_config_check_name(const floe_s3_config *config, const char *name, floe_error *err) {
    floe_view text = floe_view_of(name);
    size_t length = text.len + (*config->prefix ? strlen(config->prefix) + 1 : 0);
    if (length <= FLOE_S3_KEY_LIMIT && floe_utf8_valid_prefix(text) == text.len) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s cannot be in %s: an S3 key is UTF-8 of at most %d bytes",
                     floe_quote(name), floe_quote(config->location), FLOE_S3_KEY_LIMIT);
}

void floe_s3_config_key(const floe_s3_config *config, const char *name, floe_buf *out) {
    floe_buf_text(out, config->prefix);
    if (*config->prefix) floe_buf_byte(out, '/');
    floe_buf_text(out, name);
}
