/* Gathers options, variables and profiles, and looks them up. */
#include "io/s3/settings.h"

#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { FILE_LIMIT = 4 * FLOE_MIB, SECTION_LIMIT = 256 };

int floe_s3_read_available(int fd, size_t limit, floe_buf *out) {
    while (out->len <= limit) {
        if (!floe_buf_reserve(out, 4 * FLOE_KIB)) return ENOMEM;
        ssize_t n = read(fd, out->data + out->len, out->cap - out->len - 1);
        if (!n) return 0;
        if (n < 0 && errno != EINTR) return errno;
        if (n > 0) out->len += (size_t)n;
    }
    return EFBIG;
}

floe_status floe_s3_read_small_file(const char *path, size_t limit, floe_buf *out, floe_error *err) {
    floe_buf_clear(out);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int failure = fd < 0 ? errno : floe_s3_read_available(fd, limit, out);
    floe_close(fd);
    return failure ? floe_fail_errno(err, failure, "cannot read %s", floe_quote(path)) : FLOE_OK;
}

/* ---- Entries ---- */

static void add(floe_s3_settings *settings, floe_s3_origin origin, floe_view section, floe_view parent,
                floe_view key, floe_view value) {
    floe_buf *to = &settings->entries;
    floe_buf_byte(to, (uint8_t)origin);
    floe_buf_view_append(to, section);
    floe_buf_byte(to, 0);
    floe_buf_view_append(to, parent);
    if (parent.len) floe_buf_byte(to, '.');
    floe_buf_view_append(to, key);
    floe_buf_byte(to, 0);
    floe_buf_view_append(to, value);
    floe_buf_byte(to, 0);
}

static void add_plain(floe_s3_settings *settings, floe_s3_origin origin, floe_view key, const char *value) {
    if (value) add(settings, origin, floe_view_of(""), floe_view_of(""), key, floe_view_of(value));
}

static floe_s3_origin defaults_of(floe_s3_origin origin) {
    return origin == FLOE_S3_FROM_CREDENTIALS ? FLOE_S3_FROM_CREDENTIALS_DEFAULTS
                                              : FLOE_S3_FROM_CONFIG_DEFAULTS;
}

/* The last such value, even if it is empty. An entry without a key starts a section, which replaces any
 * earlier one of its name and has the values of the file's [DEFAULT] where it lacks its own. */
static const char *find(const floe_s3_settings *settings, floe_s3_origin origin, const char *section,
                        const char *key) {
    const char *found = NULL, *fallback = NULL;
    bool has_section = false;
    const char *all = (const char *)settings->entries.data;
    for (const char *at = all; at && at < all + settings->entries.len;) {
        const char *its_key = strchr(at, 0) + 1, *value = strchr(its_key, 0) + 1;
        bool in_section = *at == (char)origin && !strcmp(at + 1, section), is_key = !strcasecmp(its_key, key);
        if (in_section && !*its_key) has_section = true, found = NULL;
        if (in_section && is_key) found = value;
        if (*at == (char)defaults_of(origin) && is_key) fallback = value;
        at = strchr(value, 0) + 1;
    }
    return found || !has_section ? found : fallback;
}

const char *floe_s3_lookup(const floe_s3_settings *settings, floe_s3_origin origin, const char *section,
                           const char *key) {
    const char *value = find(settings, origin, section, key);
    return value && *value ? value : NULL;
}

const char *floe_s3_option(const floe_s3_settings *settings, const char *name) {
    return floe_s3_lookup(settings, FLOE_S3_FROM_OPTIONS, "", name);
}

const char *floe_s3_variable(const floe_s3_settings *settings, const char *name) {
    return floe_s3_lookup(settings, FLOE_S3_FROM_ENVIRONMENT, "", name);
}

const char *floe_s3_profile_value(const floe_s3_settings *settings, const char *profile, const char *key) {
    return floe_s3_either(floe_s3_lookup(settings, FLOE_S3_FROM_CREDENTIALS, profile, key),
                          floe_s3_lookup(settings, FLOE_S3_FROM_CONFIG, profile, key));
}

const char *floe_s3_profile_name(const floe_s3_settings *settings) {
    const char *name = floe_s3_option(settings, "profile");
    if (!name) name = floe_s3_variable(settings, "AWS_PROFILE");
    if (!name) name = floe_s3_variable(settings, "AWS_DEFAULT_PROFILE");
    return floe_s3_either(name, "default");
}

const char *floe_s3_setting(const floe_s3_settings *settings, const char *variable, const char *key) {
    return floe_s3_either(floe_s3_variable(settings, variable),
                          floe_s3_profile_value(settings, floe_s3_profile_name(settings), key));
}

bool floe_s3_is_true(const char *value) { return value && !strcasecmp(value, "true"); }

const char *floe_s3_configured_endpoint(const floe_s3_settings *settings, const char *service,
                                        const char *variable) {
    if (floe_s3_is_true(floe_s3_setting(settings, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                                        "ignore_configured_endpoint_urls")))
        return NULL;
    const char *url =
        floe_s3_either(floe_s3_variable(settings, variable), floe_s3_variable(settings, "AWS_ENDPOINT_URL"));
    const char *profile = floe_s3_profile_name(settings);
    const char *services = floe_s3_profile_value(settings, profile, "services");
    if (!url && services) {
        char key[32];
        snprintf(key, sizeof key, "%s.endpoint_url", service);
        url = floe_s3_lookup(settings, FLOE_S3_FROM_SERVICES, services, key);
    }
    return floe_s3_either(url, floe_s3_profile_value(settings, profile, "endpoint_url"));
}

/* ---- The files, as botocore reads them with Python's configparser ---- */

typedef struct {
    floe_s3_origin origin;
    bool wanted; /* whether the section is of a kind that matters here */
    floe_view section;
    floe_view key; /* the last one: lines that are indented more belong to it */
    size_t indent;
    bool is_parent; /* it had no value, so those lines have keys of their own */
} position;

static bool take_word(floe_view *text, const char *word) {
    size_t n = strlen(word);
    if (text->len <= n || memcmp(text->data, word, n) || !floe_is_space(text->data[n])) return false;
    *text = floe_view_trim(floe_view_from(*text, n));
    return true;
}

static position enter_section(floe_s3_origin file, floe_view name) {
    position at = {.origin = file, .wanted = true};
    if (floe_view_equal(name, floe_view_of("DEFAULT"))) {
        at.origin = defaults_of(file);
    } else if (file == FLOE_S3_FROM_CONFIG) {
        if (take_word(&name, "services"))
            at.origin = FLOE_S3_FROM_SERVICES;
        else
            at.wanted = take_word(&name, "profile") || floe_view_equal(name, floe_view_of("default"));
        if (name.len >= 2 && strchr("\"'", name.data[0]) && name.data[name.len - 1] == name.data[0])
            name = floe_view_at(name.data + 1, name.len - 2);
    }
    at.section = name;
    return at;
}

/* Splits at the first of the `marks`. */
static bool split(floe_view line, const char *marks, floe_view *key, floe_view *value) {
    size_t at = 0;
    while (at < line.len && !strchr(marks, line.data[at])) at++;
    if (!at || at == line.len) return false;
    *key = floe_view_trim(floe_view_at(line.data, at));
    *value = floe_view_trim(floe_view_from(line, at + 1));
    return key->len <= SECTION_LIMIT;
}

static bool continue_value(floe_s3_settings *settings, floe_view line, const position *at) {
    floe_buf *entries = &settings->entries;
    floe_view key, value;
    if (!at->wanted || entries->failed) return true;
    if (at->is_parent) {
        if (!split(line, "=", &key, &value)) return false;
        add(settings, at->origin, at->section, at->key, key, value);
        return true;
    }
    /* Only a command has use for several lines, and to it a line break is a space. */
    entries->data[entries->len - 1] = ' ';
    floe_buf_view_append(entries, line);
    floe_buf_byte(entries, 0);
    return true;
}

/* Only a whole line is a comment: a value may hold # and ;. */
static bool parse_line(floe_s3_settings *settings, floe_s3_origin file, floe_view raw, position *at) {
    const floe_view none = floe_view_of("");
    floe_view line = floe_view_trim(raw), value;
    if (!line.len || line.data[0] == '#' || line.data[0] == ';') return true;
    if (memchr(line.data, 0, line.len)) return false;
    size_t indent = (size_t)(line.data - raw.data);
    if (at->key.len && indent > at->indent) return continue_value(settings, line, at);
    const uint8_t *close = line.data[0] == '[' ? memrchr(line.data, ']', line.len) : NULL;
    if (close) {
        if (close - line.data > SECTION_LIMIT) return false;
        *at =
            enter_section(file, floe_view_trim(floe_view_at(line.data + 1, (size_t)(close - line.data) - 1)));
        if (at->wanted) add(settings, at->origin, at->section, none, none, none);
        return true;
    }
    if (!split(line, "=:", &at->key, &value)) return false;
    at->indent = indent;
    at->is_parent = !value.len;
    if (at->wanted) add(settings, at->origin, at->section, none, at->key, value);
    return true;
}

/* With its end: LF, CRLF or CR. */
static size_t line_length(floe_view text) {
    size_t length = 0;
    while (length < text.len && text.data[length] != '\r' && text.data[length] != '\n') length++;
    length += length < text.len && text.data[length] == '\r';
    return length + (length < text.len && text.data[length] == '\n');
}

floe_status floe_s3_settings_parse(floe_s3_settings *settings, floe_s3_origin file, floe_view text,
                                   const char *path, floe_error *err) {
    position at = {0};
    if (floe_view_starts(text, floe_view_of("\xef\xbb\xbf"))) text = floe_view_from(text, 3);
    for (size_t number = 1; text.len; number++) {
        size_t length = line_length(text);
        /* The line may hold a secret, so the message does not show it. */
        if (!parse_line(settings, file, floe_view_at(text.data, length), &at))
            return floe_fail(err, FLOE_INVALID, "line %zu of %s is neither [section] nor key = value", number,
                             floe_quote(path));
        text = floe_view_from(text, length);
    }
    return floe_buf_status(&settings->entries, err);
}

static floe_status read_file(floe_s3_settings *settings, floe_s3_origin file, const char *variable,
                             const char *usual, floe_error *err) {
    const char *name = floe_s3_either(floe_s3_variable(settings, variable), usual);
    const char *home = floe_s3_variable(settings, "HOME");
    bool in_home = !strncmp(name, "~/", 2);
    if (in_home && !home) return FLOE_OK;
    char *path = floe_format("%s%s", in_home ? home : "", name + in_home);
    if (!path) return floe_no_memory(err);
    floe_buf text = {0};
    floe_status s = floe_s3_read_small_file(path, FILE_LIMIT, &text, err);
    if (!s) s = floe_s3_settings_parse(settings, file, floe_buf_view(&text), path, err);
    floe_buf_release(&text);
    free(path);
    /* A service often runs with the HOME of another user. */
    return s == FLOE_NOT_FOUND || (s == FLOE_DENIED && name == usual) ? FLOE_OK : s;
}

static floe_status read_files(floe_s3_settings *settings, floe_error *err) {
    FLOE_TRY(floe_buf_status(&settings->entries, err));
    settings->files_from = settings->entries.len;
    FLOE_TRY(read_file(settings, FLOE_S3_FROM_CONFIG, "AWS_CONFIG_FILE", "~/.aws/config", err));
    FLOE_TRY(read_file(settings, FLOE_S3_FROM_CREDENTIALS, "AWS_SHARED_CREDENTIALS_FILE",
                       "~/.aws/credentials", err));
    const char *profile = floe_s3_profile_name(settings);
    if (!strcmp(profile, "default") || find(settings, FLOE_S3_FROM_CONFIG, profile, "") ||
        find(settings, FLOE_S3_FROM_CREDENTIALS, profile, ""))
        return FLOE_OK;
    return floe_fail(err, FLOE_INVALID,
                     "the AWS profile %s is in neither the config nor the credentials file",
                     floe_quote(profile));
}

floe_status floe_s3_settings_load(floe_s3_settings *settings, const floe_s3_options *options,
                                  floe_error *err) {
    const char *const given[][2] = {{"endpoint", options->endpoint},
                                    {"region", options->region},
                                    {"aws_access_key_id", options->access_key_id},
                                    {"aws_secret_access_key", options->secret_access_key},
                                    {"aws_session_token", options->session_token},
                                    {"profile", options->profile},
                                    {"anonymous", options->anonymous ? "true" : NULL}};
    for (size_t i = 0; i < FLOE_COUNT(given); i++)
        add_plain(settings, FLOE_S3_FROM_OPTIONS, floe_view_of(given[i][0]), given[i][1]);

    static const char *const starts[] = {"AWS_", "FLOEBERG_S3_", "SSL_CERT_", "HOME="};
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        for (size_t i = 0; equals && i < FLOE_COUNT(starts); i++)
            if (!strncmp(*entry, starts[i], strlen(starts[i])))
                add_plain(settings, FLOE_S3_FROM_ENVIRONMENT, floe_view_at(*entry, (size_t)(equals - *entry)),
                          equals + 1);
    }
    return read_files(settings, err);
}

floe_status floe_s3_settings_reload(floe_s3_settings *settings, const floe_s3_settings *from,
                                    floe_error *err) {
    floe_buf_append(&settings->entries, from->entries.data, from->files_from);
    return read_files(settings, err);
}

void floe_s3_settings_release(floe_s3_settings *settings) { floe_buf_release(&settings->entries); }
