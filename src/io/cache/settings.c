/* Where the hot tier lies and how large it may grow, from the caller and the environment. */
#include "io/cache/settings.h"

#include "io/cache/storage.h"
#include "util/text.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

static const char *unless_empty(const char *text) { return text && *text ? text : NULL; }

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
    if (capacity && floe_size_parse(capacity, &out->capacity, NULL))
        return floe_fail(err, FLOE_INVALID, "%s is %s, which is not a size such as 500M, 1.5G or 10GB", what,
                         floe_quote(capacity));
    if (!unless_empty(directory)) directory = unless_empty(getenv("FLOEBERG_CACHE_DIR"));
    if (!out->capacity || (directory && !strcmp(directory, "off"))) return FLOE_OK;
    if (!directory) return default_directory(&out->directory, err);
    out->named = true;
    out->directory = strdup(directory);
    return out->directory ? FLOE_OK : floe_no_memory(err);
}
