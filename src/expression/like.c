/* Steps through text by characters, and matches the patterns of `like`. */
#include "expression/scalar.h"

#include <locale.h>
#include <wctype.h>

enum { FIRST_HIGH = 0xd800, FIRST_LOW = 0xdc00, PAST_SURROGATES = 0xe000, UNIT_BYTES = 6 };

/* Takes a JSON escape of four hexadecimal digits. */
static bool take_unit(floe_view *text, uint32_t *out) {
    if (text->len < UNIT_BYTES || text->data[0] != '\\' || text->data[1] != 'u') return false;
    *out = 0;
    for (size_t i = 2; i < UNIT_BYTES; i++)
        *out = *out << 4 | ((text->data[i] + (text->data[i] > '9' ? 9u : 0u)) & 15);
    *text = floe_view_from(*text, UNIT_BYTES);
    return true;
}

static uint32_t take_escape(floe_view *text) {
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    uint32_t code, low;
    if (take_unit(text, &code)) {
        floe_view rest = *text;
        if (code < FIRST_HIGH || code >= FIRST_LOW || !take_unit(&rest, &low) || low < FIRST_LOW ||
            low >= PAST_SURROGATES)
            return code;
        *text = rest;
        return 0x10000 + ((code - FIRST_HIGH) << 10) + (low - FIRST_LOW);
    }
    code = text->data[1];
    *text = floe_view_from(*text, 2);
    const char *letter = strchr(letters, (int)code);
    return letter ? (uint32_t)meanings[letter - letters] : code;
}

uint32_t floe_take_character(floe_view *text, bool escaped) {
    uint32_t code = *text->data;
    if (escaped && code == '\\' && text->len > 1) return take_escape(text);
    size_t length = code < 0x80 ? 1 : (size_t)floe_max(floe_utf8_length(*text), 1);
    if (length > 1) code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) code = code << 6 | (text->data[i] & 0x3fU);
    *text = floe_view_from(*text, length);
    return code;
}

/* Past all characters. */
enum { ANY_TEXT = 0x200000, ANY_CHARACTER, LOOSE_END };

static uint32_t take_part(const floe_pattern *pattern, floe_view *rest) {
    uint32_t code = floe_take_character(rest, false);
    if (pattern->escape && code == pattern->escape)
        return rest->len ? floe_take_character(rest, false) : LOOSE_END;
    return code == '%' ? ANY_TEXT : code == '_' ? ANY_CHARACTER : code;
}

bool floe_pattern_is_whole(const floe_pattern *pattern) {
    for (floe_view rest = pattern->text; rest.len;)
        if (take_part(pattern, &rest) == LOOSE_END) return false;
    return true;
}

floe_view floe_pattern_prefix(const floe_pattern *pattern) {
    floe_view prefix = {pattern->text.data, 0}, rest = pattern->text;
    for (; rest.len && !pattern->ignores_case; prefix.len = pattern->text.len - rest.len) {
        uint32_t code = floe_take_character(&rest, false);
        if (code == '%' || code == '_' || code == pattern->escape) break;
    }
    return prefix;
}

static uint32_t lower(const floe_pattern *pattern, uint32_t code) {
    if (code < 0x80) return code >= 'A' && code <= 'Z' ? code + ('a' - 'A') : code;
    return pattern->locale ? (uint32_t)towlower_l((wint_t)code, (locale_t)pattern->locale) : code;
}

/* Only the latest % is ever tried again, so the time is at most the product of the two lengths. */
bool floe_pattern_matches(const floe_pattern *pattern, const floe_scalar *value) {
    floe_view rest = pattern->text, text = value->text, rest_again = {0}, text_again = {0};
    while (rest.len || text.len) {
        uint32_t part = rest.len ? take_part(pattern, &rest) : LOOSE_END;
        if (part == ANY_TEXT) {
            if (!rest.len) return true;
            rest_again = rest;
            text_again = text;
            continue;
        }
        if (!text.len) return false;
        uint32_t code = floe_take_character(&text, value->escaped);
        if (part == code || part == ANY_CHARACTER ||
            (pattern->ignores_case && part < ANY_TEXT && lower(pattern, part) == lower(pattern, code)))
            continue;
        if (!text_again.len) return false;
        floe_take_character(&text_again, value->escaped);
        rest = rest_again;
        text = text_again;
    }
    return true;
}
