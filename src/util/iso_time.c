/* Reads and writes times in ISO 8601. */
#include "util/iso_time.h"

#include "util/bytes.h"
#include "util/text.h"

#include <stdio.h>
#include <strings.h>
#include <time.h>

static bool take_digits(floe_view *text, size_t count, uint64_t most, int *out) {
    uint64_t value;
    if (text->len < count || !floe_parse_decimal((floe_view){text->data, count}, &value) || value > most)
        return false;
    *out = (int)value;
    *text = floe_view_from(*text, count);
    return true;
}

static bool take_one_of(floe_view *text, const char *characters) {
    if (!text->len || !text->data[0] || !strchr(characters, text->data[0])) return false;
    *text = floe_view_from(*text, 1);
    return true;
}

/* Two digits after the separator, if there is one. Takes nothing if it fails. */
static bool take_part(floe_view *text, const char *separator, uint64_t most, int *out) {
    floe_view rest = *text;
    take_one_of(&rest, separator);
    if (!take_digits(&rest, 2, most, out)) return false;
    *text = rest;
    return true;
}

static bool take_date(floe_view *text, struct tm *t) {
    int year, month, day;
    if (!take_digits(text, 4, 9999, &year) || !take_part(text, "-", 12, &month) ||
        !take_part(text, "-", 31, &day))
        return false;
    *t = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    timegm(t); /* moves a day that does not exist into another month */
    return t->tm_mon == month - 1;
}

static bool take_time_of_day(floe_view *text, struct tm *t, int64_t *fraction_us) {
    if (!take_one_of(text, "Tt ") || !take_digits(text, 2, 23, &t->tm_hour)) return false;
    if (!take_part(text, ":", 59, &t->tm_min) || !take_part(text, ":", 60, &t->tm_sec) ||
        !take_one_of(text, ".,"))
        return true;
    size_t before = text->len;
    for (int digit, worth = 100000; take_digits(text, 1, 9, &digit); worth /= 10)
        *fraction_us += (int64_t)digit * worth;
    return text->len < before;
}

static bool parse_zone(floe_view text, int64_t *offset_s) {
    if (!text.len) return true;
    take_one_of(&text, " ");
    if (take_one_of(&text, "Zz")) return !text.len;
    if (text.len == 3 && !strncasecmp((const char *)text.data, "UTC", 3)) return true;
    int sign = take_one_of(&text, "-") ? -1 : take_one_of(&text, "+"), hours, minutes = 0;
    if (!sign || !take_digits(&text, 2, 23, &hours)) return false;
    take_part(&text, ":", 59, &minutes);
    *offset_s = (int64_t)sign * (hours * 3600 + minutes * 60);
    return !text.len;
}

bool floe_time_parse(floe_view text, int64_t *out_us) {
    struct tm t;
    int64_t fraction_us = 0, offset_s = 0;
    size_t length = text.len;
    if (!take_date(&text, &t) || (!text.len && length != strlen("2025-01-31"))) return false;
    if (text.len && !(take_time_of_day(&text, &t, &fraction_us) && parse_zone(text, &offset_s))) return false;
    *out_us = ((int64_t)timegm(&t) - offset_s) * 1000000 + fraction_us;
    return true;
}

const char *floe_time_into(char out[FLOE_TIME_SIZE], int64_t time_ms) {
    int rest_ms = (int)(time_ms % 1000 + 1000) % 1000;
    time_t seconds = (time_t)(time_ms / 1000 - (time_ms % 1000 < 0));
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    size_t used = strftime(out, FLOE_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", &utc);
    snprintf(out + used, FLOE_TIME_SIZE - used, ".%03dZ", rest_ms);
    return out;
}
