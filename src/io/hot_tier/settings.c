/* Where the hot tier lies and how large it may grow, from the caller and the environment. */
#include "io/hot_tier/shelf.h"
#include "util/text.h"

#include <pwd.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define DIGITS "0123456789"

enum { MOST_DECIMALS = 6 };

static const char *unless_empty(const char *text) { return text && *text ? text : NULL; }

/* The bytes in a unit such as "", "B", "M", "MiB" or "MB". 0 if it is none. */
static uint64_t parse_unit(const char *text) {
    static const char letters[] = "KkMmGgTt";
    if (!*text || !strcasecmp(text, "B")) return 1;
    const char *letter = strchr(letters, *text++);
    bool decimal = !strcasecmp(text, "B");
    if (!letter || (*text && !decimal && strcasecmp(text, "iB"))) return 0;
    uint64_t unit = 1;
    for (ptrdiff_t power = (letter - letters) / 2; power >= 0; power--) unit *= decimal ? 1000 : 1024;
    return unit;
}

static bool parse_size(const char *text, uint64_t *out) {
    uint64_t whole, fraction = 0, scale = 1;
    size_t digits = strspn(text, DIGITS);
    if (!floe_parse_decimal(floe_view_at(text, digits), &whole)) return false;
    text += digits;
    if (*text == '.') {
        digits = strspn(++text, DIGITS);
        if (digits > MOST_DECIMALS || !floe_parse_decimal(floe_view_at(text, digits), &fraction))
            return false;
        for (; digits; digits--, text++) scale *= 10;
    }
    uint64_t unit = parse_unit(text + (*text == ' '));
    if (!unit || (unit == 1 && scale > 1)) return false;
    return !__builtin_mul_overflow(whole, unit, out) &&
           !__builtin_add_overflow(*out, fraction * unit / scale, out);
}

/* Leaves `*out` NULL for a user without a home. */
static floe_status default_directory(char **out, floe_error *err) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = unless_empty(getenv("HOME"));
    struct passwd entry, *found = NULL;
    char text[4096];
    /* The XDG specification has a relative path ignored. */
    if (cache && *cache == '/') {
        *out = floe_format("%s/floeberg", cache);
    } else {
        if (!home && !getpwuid_r(geteuid(), &entry, text, sizeof text, &found) && found)
            home = unless_empty(found->pw_dir);
        if (!home) return FLOE_OK;
        *out = floe_format("%s/.cache/floeberg", home);
    }
    return *out ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_hot_tier_settings_load(const char *directory, const char *capacity,
                                        floe_hot_tier_settings *out, floe_error *err) {
    *out = (floe_hot_tier_settings){.capacity = FLOE_HOT_DEFAULT_CAPACITY};
    const char *what = unless_empty(capacity) ? "the cache size" : "FLOEBERG_CACHE_SIZE";
    if (!unless_empty(capacity)) capacity = unless_empty(getenv("FLOEBERG_CACHE_SIZE"));
    if (capacity && !parse_size(capacity, &out->capacity))
        return floe_fail(err, FLOE_INVALID, "%s is %s, which is not a size such as 500M, 1.5G or 10GB", what,
                         floe_quote(capacity));
    if (!unless_empty(directory)) directory = unless_empty(getenv("FLOEBERG_CACHE_DIR"));
    if (!out->capacity || (directory && !strcmp(directory, "off"))) return FLOE_OK;
    if (!directory) return default_directory(&out->directory, err);
    out->named = true;
    out->directory = strdup(directory);
    return out->directory ? FLOE_OK : floe_no_memory(err);
}
