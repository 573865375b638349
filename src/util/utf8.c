/* Tells valid UTF-8 from other bytes. */
#include "util/text.h"

size_t floe_utf8_length(floe_view text) {
    if (!text.len) return 0;
    uint8_t first = text.data[0];
    if (first < 0x80) return 1;
    if (first < 0xc2 || first > 0xf4) return 0;
    size_t n = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    if (text.len < n) return 0;
    /* The second byte rules out overlong forms, surrogates and values past U+10FFFF. */
    uint8_t low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    uint8_t high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    if (text.data[1] < low || text.data[1] > high) return 0;
    for (size_t i = 2; i < n; i++)
        if ((text.data[i] & 0xc0) != 0x80) return 0;
    return n;
}

size_t floe_utf8_valid_prefix(floe_view text) {
    size_t at = 0;
    while (text.len - at >= 8 && !(floe_load_le(text.data + at, 8) & UINT64_C(0x8080808080808080))) at += 8;
    while (at < text.len) {
        size_t n = text.data[at] < 0x80 ? 1 : floe_utf8_length(floe_view_from(text, at));
        if (!n) break;
        at += n;
    }
    return at;
}

bool floe_is_ascii(floe_view text) {
    uint8_t bits = 0;
    for (size_t i = 0; i < text.len; i++) bits |= text.data[i];
    return bits < 0x80;
}
