/* Checks a caller's options and flags against what this release knows. */
#include "util/options.h"

#include "util/bytes.h"

floe_status floe_flags_check(uint64_t flags, uint64_t known, floe_error *err) {
    return flags & ~known ? floe_fail(err, FLOE_INVALID, "unknown flags 0x%" PRIx64, flags & ~known)
                          : FLOE_OK;
}

floe_status floe_options_take_bytes(void *to, size_t size, const void *from, size_t flags_at,
                                    uint64_t known_flags, floe_error *err) {
    floe_sized_copy_bytes(to, size, from);
    size_t given = from ? *(const size_t *)from : size;
    if (given < sizeof given)
        return floe_fail(err, FLOE_INVALID, "the options have no size: start from their _INIT macro");
    for (size_t at = size; at < given; at++)
        if (((const uint8_t *)from)[at])
            return floe_fail(err, FLOE_INVALID, "the option at byte %zu is unknown to floeberg %s", at,
                             floe_version());
    uint64_t flags;
    memcpy(&flags, (const uint8_t *)to + flags_at, sizeof flags);
    return floe_flags_check(flags, known_flags, err);
}
