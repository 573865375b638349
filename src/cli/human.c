/* Numbers, times and modes as text, the same in every locale and time zone. */
#include "human.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

cli_text cli_number(uint64_t n) {
    cli_text out = {{0}};
    char digits[24], *next = out.text;
    int length = snprintf(digits, sizeof digits, "%" PRIu64, n);
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0) *next++ = ',';
        *next++ = digits[i];
    }
    return out;
}

cli_text cli_count(uint64_t n, const char *noun) {
    cli_text out;
    snprintf(out.text, sizeof out.text, "%.26s %s%s", cli_number(n).text, noun, n == 1 ? "" : "s");
    return out;
}

cli_text cli_size(uint64_t bytes) {
    cli_text out;
    if (bytes < 1024) {
        snprintf(out.text, sizeof out.text, "%" PRIu64 " B", bytes);
        return out;
    }
    const char *unit = "KMGTPE";
    double amount = (double)bytes / 1024;
    for (; amount >= 1023.95; unit++) amount /= 1024;
    snprintf(out.text, sizeof out.text, "%.1f %ciB", amount, *unit);
    return out;
}

static cli_text format_time(int64_t time_us, bool exact) {
    enum { MILLION = 1000000 };
    int micros = (int)(time_us % MILLION + MILLION) % MILLION;
    time_t seconds = (time_t)(time_us / MILLION - (time_us % MILLION < 0));
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    cli_text out;
    size_t used = (size_t)snprintf(out.text, sizeof out.text, "%04d", utc.tm_year + 1900);
    used += strftime(out.text + used, sizeof out.text - used, "-%m-%dT%H:%M:%S", &utc);
    snprintf(out.text + used, sizeof out.text - used, exact ? ".%06dZ" : "Z", micros);
    return out;
}

cli_text cli_time(int64_t time_us) { return format_time(time_us, false); }

cli_text cli_exact_time(int64_t time_us) { return format_time(time_us, true); }

cli_text cli_mode(uint32_t mode) {
    cli_text out = {"-rwxrwxrwx"};
    if (S_ISDIR(mode)) out.text[0] = 'd';
    if (S_ISLNK(mode)) out.text[0] = 'l';
    for (int i = 0; i < 9; i++)
        if (!(mode & 0400u >> i)) out.text[1 + i] = '-';
    if (mode & S_ISUID) out.text[3] = mode & S_IXUSR ? 's' : 'S';
    if (mode & S_ISGID) out.text[6] = mode & S_IXGRP ? 's' : 'S';
    if (mode & S_ISVTX) out.text[9] = mode & S_IXOTH ? 't' : 'T';
    return out;
}

cli_text cli_checksum(uint64_t checksum) {
    cli_text out;
    snprintf(out.text, sizeof out.text, "XXH3:%016" PRIx64, checksum);
    return out;
}
