/* Where the hot tier lies and how large it may grow. */
#ifndef FLOE_IO_CACHE_SETTINGS_H
#define FLOE_IO_CACHE_SETTINGS_H

#include <floeberg/base.h>

typedef struct {
    char *directory;   /* the caller frees it with floe_free. NULL if there is to be no tier */
    uint64_t capacity; /* in bytes */
    bool named;        /* the caller or FLOEBERG_CACHE_DIR named the directory */
} floe_hot_tier_settings;

/* Settles where the tier lies and how large it may grow. An argument that is NULL or empty gives way to the
 * environment.
 * - `directory`, FLOEBERG_CACHE_DIR, $XDG_CACHE_HOME/floeberg, then ~/.cache/floeberg. "off" means no tier.
 * - `capacity`, FLOEBERG_CACHE_SIZE, then 10 GiB. It is read by floe_size_parse, and 0 means no tier. */
floe_status floe_hot_tier_settings_load(const char *directory, const char *capacity,
                                        floe_hot_tier_settings *out, floe_error *err);

#endif
