/* Cuts the text of a filter into tokens, and names the cause of what is no token. */
#include "expression/tokens.h"

#include "util/text.h"

enum { SHOWN_CHARACTERS = 24 };

static bool continues_character(uint8_t byte) { return (byte & 0xc0) == 0x80; }

void floe_tokens_blame(const floe_tokens *t, size_t at, floe_error *err) {
    size_t place = 1, start = at, end = at;
    for (size_t i = 0; i < at; i++) place += !continues_character(t->source.data[i]);
    for (size_t shown = 0; start && shown < SHOWN_CHARACTERS;)
        shown += !continues_character(t->source.data[--start]);
    for (size_t shown = 0; end < t->source.len; end++)
        if (!continues_character(t->source.data[end]) && shown++ == SHOWN_CHARACTERS) break;
    floe_error_prefix(err, FLOE_INVALID, "the filter has a mistake at character %zu (%s%.*s<here>%.*s%s)",
                      place, start ? "..." : "", (int)(at - start), (const char *)t->source.data + start,
                      (int)(end - at), (const char *)t->source.data + at, end < t->source.len ? "..." : "");
}

static uint8_t byte_at(const floe_tokens *t, size_t at) {
    return at < t->source.len ? t->source.data[at] : 0;
}
static bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

static bool starts_with(const floe_tokens *t, size_t at, const char *text) {
    return floe_view_starts(floe_view_from(t->source, at), floe_view_of(text));
}

/* Text that is pasted from a page or a document has no-break spaces, and a byte order mark. */
static size_t space_length(const floe_tokens *t, size_t at) {
    static const char *const spaces[] = {"\u00a0", "\u202f", "\u2009", "\u200b", "\u3000", "\ufeff"};
    if (byte_at(t, at) < 0x80) return floe_is_space(byte_at(t, at));
    for (size_t i = 0; i < FLOE_COUNT(spaces); i++)
        if (starts_with(t, at, spaces[i])) return strlen(spaces[i]);
    return 0;
}

#define CURLY "this is a curly quote, as word processors make them: type a straight one, ' for text"
#define NO_ARITHMETIC "a filter has no arithmetic. A name that has this character goes in double quotes"

/* What people type that SQL lacks. */
static const char *advice_at(const floe_tokens *t, size_t at) {
    static const char *const advice[][2] = {
        {"\u2018", CURLY},
        {"\u2019", CURLY},
        {"\u201a", CURLY},
        {"\u201c", CURLY},
        {"\u201d", CURLY},
        {"\u201e", CURLY},
        {"\u00ab", CURLY},
        {"\u00bb", CURLY},
        {"\u00b4", CURLY},
        {"\u2264", "write <="},
        {"\u2265", "write >="},
        {"\u2260", "write !="},
        {"\u2212", "write a plain minus sign, -"},
        {"\u2013", "write a plain minus sign, -"},
        {"===", "write ="},
        {"!==", "write !="},
        {"=>", "write >="},
        {"=<", "write <="},
        {"=~", "there are no regular expressions: use like"},
        {"&", "write and"},
        {"|", "write or"},
        {"~", "write not, or like for a pattern"},
        {"::", "there are no casts: text that spells a number is compared as one with a number"},
        {"--", "a filter has no comments"},
        {"/*", "a filter has no comments"},
        {"->", "a filter cannot look into an object"},
        {";", "a filter is one condition, without a semicolon"},
        {"%", "a pattern goes in single quotes, as in path like 'train/%'"},
        {"\\", "a backslash escapes nothing: double a quote inside text, as in 'it''s'"},
        {"*", NO_ARITHMETIC ", and text in single ones"},
        {"/", NO_ARITHMETIC ", and text in single ones"},
    };
    for (size_t i = 0; i < FLOE_COUNT(advice); i++)
        if (byte_at(t, at) == (uint8_t)*advice[i][0] && starts_with(t, at, advice[i][0])) return advice[i][1];
    return NULL;
}

static bool is_of_word(const floe_tokens *t, size_t at) {
    uint8_t byte = byte_at(t, at);
    if (byte >= 0x80) return !space_length(t, at) && !advice_at(t, at);
    return is_digit(byte) || byte == '_' || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static void take(floe_tokens *t, floe_token_kind kind, size_t from, size_t end) {
    t->token.kind = kind;
    t->token.text = (floe_view){t->copy + from, end - from};
    t->at = end;
}

/* A quote inside is doubled. */
static floe_status take_quoted(floe_tokens *t, floe_token_kind kind, floe_error *err) {
    size_t start = t->at, length = 0, at = start + 1;
    uint8_t quote = byte_at(t, start);
    for (; byte_at(t, at) != quote || byte_at(t, ++at) == quote; at++) {
        if (at >= t->source.len)
            return floe_tokens_fail(t, start, err, "this quote is not closed by a straight %c%s", quote,
                                    quote == '\'' ? ". Double a quote inside text, as in 'it''s'" : "");
        t->copy[start + length++] = t->source.data[at];
    }
    take(t, kind, start, start + length);
    t->at = at;
    if (quote == '\'' && length && t->copy[start + length - 1] == '\\' && is_of_word(t, at))
        return floe_tokens_fail(t, at - 2, err, "%s", advice_at(t, at - 2));
    return FLOE_OK;
}

static size_t end_of_digits(const floe_tokens *t, size_t at) {
    while (is_digit(byte_at(t, at))) at++;
    return at;
}

static floe_status take_number(floe_tokens *t, size_t digits, floe_error *err) {
    size_t start = t->at, end = end_of_digits(t, digits);
    if (end == start + 4 && byte_at(t, end) == '-' && is_digit(byte_at(t, end + 1)))
        return floe_tokens_fail(t, start, err, "a date goes in single quotes, as in '2025-01-31'");
    if (byte_at(t, end) == '.') end = end_of_digits(t, end + 1);
    if ((byte_at(t, end) | 0x20) == 'e') {
        size_t exponent = end + 1 + (byte_at(t, end + 1) == '-' || byte_at(t, end + 1) == '+');
        if (is_digit(byte_at(t, exponent))) end = end_of_digits(t, exponent);
    }
    if (is_of_word(t, end) || byte_at(t, end) == '.')
        return floe_tokens_fail(
            t, start, err,
            "this is no plain number. Sizes are in bytes, text goes in single quotes, and "
            "a name that starts with a digit in double quotes");
    take(t, FLOE_TOKEN_NUMBER, start, end);
    return FLOE_OK;
}

static size_t end_of_word(const floe_tokens *t, size_t at) {
    while (is_of_word(t, at) || byte_at(t, at) == '.') at++;
    return at;
}

static bool take_comparison(floe_tokens *t) {
    static const struct {
        const char *text;
        unsigned orders;
    } comparisons[] = {{"<=", FLOE_LESS | FLOE_EQUAL},
                       {">=", FLOE_GREATER | FLOE_EQUAL},
                       {"<>", FLOE_LESS | FLOE_GREATER},
                       {"!=", FLOE_LESS | FLOE_GREATER},
                       {"==", FLOE_EQUAL},
                       {"=", FLOE_EQUAL},
                       {"<", FLOE_LESS},
                       {">", FLOE_GREATER}};
    for (size_t i = 0; i < FLOE_COUNT(comparisons); i++) {
        if (!starts_with(t, t->at, comparisons[i].text)) continue;
        t->token.orders = comparisons[i].orders;
        take(t, FLOE_TOKEN_COMPARISON, t->at, t->at + strlen(comparisons[i].text));
        return true;
    }
    return false;
}

floe_status floe_tokens_next(floe_tokens *t, floe_error *err) {
    for (size_t length; (length = space_length(t, t->at));) t->at += length;
    size_t at = t->at;
    uint8_t byte = byte_at(t, at);
    size_t digits = at + (byte == '-' || byte == '+');
    const char *advice = advice_at(t, at);
    t->token = (floe_token){FLOE_TOKEN_END, at, .text = floe_view_of("")};
    if (!byte) return FLOE_OK;
    if (advice) return floe_tokens_fail(t, at, err, "%s", advice);
    if (byte == '\'') return take_quoted(t, FLOE_TOKEN_STRING, err);
    if (byte == '"' || byte == '`') return take_quoted(t, FLOE_TOKEN_QUOTED_NAME, err);
    if (is_digit(byte_at(t, digits + (byte_at(t, digits) == '.')))) return take_number(t, digits, err);
    if (is_of_word(t, at))
        take(t, FLOE_TOKEN_WORD, at, end_of_word(t, at));
    else if (byte == '?')
        take(t, FLOE_TOKEN_PARAMETER, at + 1, at + 1);
    else if (byte == ':' && is_of_word(t, at + 1))
        take(t, FLOE_TOKEN_PARAMETER, at + 1, end_of_word(t, at + 1));
    else if (strchr("()[],", byte))
        take(t, FLOE_TOKEN_MARK, at, at + 1);
    else if (!take_comparison(t))
        return floe_tokens_fail(t, at, err, "%s",
                                byte == '!' ? "write not"
                                : digits != at
                                    ? NO_ARITHMETIC
                                    : "this character belongs in quotes: single ones for text, and "
                                      "double ones for a name");
    return FLOE_OK;
}
