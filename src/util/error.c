/* Builds messages that are safe to show. */
#include "util/error.h"

#include "util/bytes.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* Writes as much of `text` as fits in `room` bytes, then a NUL. Returns the length. */
static size_t escape(char *out, size_t room, floe_view text) {
    size_t used = 0;
    while (text.len) {
        size_t n = floe_utf8_length(text);
        uint8_t first = text.data[0];
        bool c1_control = n == 2 && first == 0xc2 && text.data[1] < 0xa0;
        bool plain = n && first >= 0x20 && first != 0x7f && !c1_control;
        if (used + (plain ? n : 4) >= room) break;
        if (plain) {
            memcpy(out + used, text.data, n);
            used += n;
        } else {
            used += (size_t)snprintf(out + used, 5, "\\x%02x", first);
            n = 1;
        }
        text = floe_view_from(text, n);
    }
    out[used] = 0;
    return used;
}

static size_t escaped_length(floe_view text) {
    char scratch[FLOE_QUOTE_SIZE];
    return escape(scratch, sizeof scratch, text);
}

const char *floe_quote_into(char out[FLOE_QUOTE_SIZE], floe_view name) {
    enum { HALF = (FLOE_QUOTE_SIZE - 16) / 2 };
    size_t used = 1;
    out[0] = '\'';
    if (escaped_length(name) <= 2 * (size_t)HALF) {
        used += escape(out + used, FLOE_QUOTE_SIZE - 2, name);
    } else {
        used += escape(out + used, HALF, name);
        used += (size_t)snprintf(out + used, 4, "...");
        floe_view tail = floe_view_from(name, name.len > HALF ? name.len - HALF : 0);
        while (tail.len && (escaped_length(tail) >= HALF || (tail.data[0] & 0xc0) == 0x80))
            tail = floe_view_from(tail, 1);
        used += escape(out + used, HALF, tail);
    }
    out[used] = '\'';
    out[used + 1] = 0;
    return out;
}

const char *floe_quote_string_into(char out[FLOE_QUOTE_SIZE], const char *name) {
    return floe_quote_into(out, floe_view_of(name));
}

const char *floe_quote_joined_into(char out[FLOE_QUOTE_SIZE], const char *start, floe_view rest) {
    /* A quote shows less than this much of either end. */
    uint8_t name[4 * FLOE_QUOTE_SIZE], *end = name;
    const floe_view parts[] = {floe_view_of(start), rest};
    for (size_t i = 0; i < FLOE_COUNT(parts); i++) {
        size_t head = (size_t)floe_min(parts[i].len, FLOE_QUOTE_SIZE);
        size_t tail = (size_t)floe_min(parts[i].len - head, FLOE_QUOTE_SIZE);
        end = mempcpy(mempcpy(end, parts[i].data, head), parts[i].data + parts[i].len - tail, tail);
    }
    return floe_quote_into(out, (floe_view){name, (size_t)(end - name)});
}

__attribute__((format(printf, 4, 0))) static void set(floe_error *err, floe_status status, const char *cause,
                                                      const char *format, va_list args) {
    char raw[sizeof err->message];
    int n = vsnprintf(raw, sizeof raw, format, args);
    if (cause && n >= 0 && (size_t)n < sizeof raw) snprintf(raw + n, sizeof raw - (size_t)n, ": %s", cause);
    escape(err->message, sizeof err->message, floe_view_of(raw));
    err->status = status;
}

floe_status floe_error_set(floe_error *err, floe_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (err) set(err, status, NULL, format, args);
    va_end(args);
    return status;
}

void floe_error_prefix(floe_error *err, floe_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (err) set(err, status, err->message, format, args);
    va_end(args);
}

static floe_status status_of_errno(int number) {
    switch (number) {
    case ENOENT:
    case ENOTDIR: return FLOE_NOT_FOUND;
    case EEXIST: return FLOE_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS: return FLOE_DENIED;
    case ENOMEM: return FLOE_NO_MEMORY;
    default: return FLOE_IO;
    }
}

floe_status floe_error_set_errno(floe_error *err, int number, const char *format, ...) {
    floe_status status = status_of_errno(number);
    va_list args;
    va_start(args, format);
    if (err) set(err, status, strerror(number), format, args);
    va_end(args);
    return status;
}
