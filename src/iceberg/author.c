/* Finds and checks the author of a commit. */
#include "iceberg/author.h"

#include "os/process.h"
#include "util/text.h"

#include <stdlib.h>

#define VARIABLE "FLOEBERG_AUTHOR"

/* Other engines print summaries as they are, so control characters are not even stored. */
static floe_status check(floe_view name, const char *source, floe_error *err) {
    if (name.len > FLOE_MAX_AUTHOR)
        return floe_fail(err, FLOE_INVALID, "%s has %zu bytes, past the limit of %d", source, name.len,
                         FLOE_MAX_AUTHOR);
    size_t valid = floe_utf8_valid_prefix(name);
    if (valid < name.len)
        return floe_fail(err, FLOE_INVALID, "%s is not valid UTF-8 at byte %zu", source, valid);
    for (size_t at = 0; at < name.len; at++) {
        uint8_t byte = name.data[at];
        if (byte < ' ' || byte == 0x7f || (byte == 0xc2 && name.data[at + 1] < 0xa0))
            return floe_fail(err, FLOE_INVALID, "%s has a control character at byte %zu", source, at);
    }
    return FLOE_OK;
}

static floe_status stated(const char *given, floe_view *out, floe_error *err) {
    bool is_given = given && *given;
    *out = floe_view_of(is_given ? given : getenv(VARIABLE));
    return check(*out, is_given ? "the author" : VARIABLE, err);
}

floe_status floe_author_check(const char *given, floe_error *err) {
    floe_view unused;
    return stated(given, &unused, err);
}

floe_status floe_author_find(const char *given, char out[FLOE_MAX_AUTHOR + 1], floe_error *err) {
    floe_view name;
    FLOE_TRY(stated(given, &name, err));
    if (name.len)
        memcpy(out, name.data, name.len + 1);
    else if (!floe_login_name(out, FLOE_MAX_AUTHOR + 1) || check(floe_view_of(out), "the login name", NULL))
        *out = 0;
    return FLOE_OK;
}
