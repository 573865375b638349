/* Sizes as people write them. */
#include "util/bytes.h"
#include "util/error.h"
#include "util/text.h"

#include <strings.h>

#define DIGITS "0123456789"

enum { MOST_DECIMALS = 6 };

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

floe_status floe_size_parse(const char *text, uint64_t *bytes, floe_error *err) {
    if (parse_size(text, bytes)) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s is not a size such as 500M, 1.5G or 10GB", floe_quote(text));
}
