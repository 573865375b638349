/* Ages as people write them. */
#include "util/bytes.h"
#include "util/error.h"
#include "util/text.h"

#include <floeberg/maintenance.h>

floe_status floe_age_parse(const char *text, uint64_t *seconds, floe_error *err) {
    static const struct {
        const char *name;
        uint64_t seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}};
    uint64_t count;
    size_t digits = strspn(text, "0123456789");
    *seconds = 0;
    if (!strcmp(text, "0")) return FLOE_OK;
    for (size_t i = 0; i < FLOE_COUNT(units); i++)
        if (!strcmp(text + digits, units[i].name) && floe_parse_decimal(floe_view_at(text, digits), &count) &&
            !__builtin_mul_overflow(count, units[i].seconds, seconds))
            return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "%s is not an age: give a whole number and s, m, h, d or w, as in 7d",
                     floe_quote(text));
}
