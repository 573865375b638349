/* Matches patterns without recursion, in time that is at most the product of the two lengths. */
#include "util/glob.h"

#include "util/bytes.h"

/* Takes one character. A byte that is no valid UTF-8 counts as one. Values order as code points do. */
static uint32_t take_character(floe_view *text) {
    size_t n = (size_t)floe_max(floe_utf8_length(*text), 1);
    uint32_t value = 0;
    for (size_t i = 0; i < n; i++) value = value << 8 | text->data[i];
    *text = floe_view_from(*text, n);
    return value;
}

static uint32_t take_literal(floe_view *pattern) {
    if (pattern->len > 1 && pattern->data[0] == '\\') *pattern = floe_view_from(*pattern, 1);
    return take_character(pattern);
}

/* Takes a set such as `[!a-z]`. False if it is never closed, which makes the bracket a plain character. */
static bool take_set(floe_view *pattern, uint32_t c, bool *matches) {
    floe_view rest = floe_view_from(*pattern, 1);
    bool negated = rest.len && (rest.data[0] == '!' || rest.data[0] == '^'), found = false;
    rest = floe_view_from(rest, negated);
    for (bool first = true; rest.len && (first || rest.data[0] != ']'); first = false) {
        uint32_t low = take_literal(&rest), high = low;
        if (rest.len > 1 && rest.data[0] == '-' && rest.data[1] != ']') {
            rest = floe_view_from(rest, 1);
            high = take_literal(&rest);
        }
        found |= low <= c && c <= high;
    }
    if (!rest.len) return false;
    *pattern = floe_view_from(rest, 1);
    *matches = found != negated;
    return true;
}

static bool take_one(floe_view *pattern, uint32_t c) {
    bool matches;
    if (pattern->data[0] == '[' && take_set(pattern, c, &matches)) return matches;
    bool any = pattern->data[0] == '?';
    return take_literal(pattern) == c || any;
}

static bool part_matches(floe_view pattern, floe_view name) {
    floe_view after_star = {0}, retry = {0};
    while (name.len) {
        if (pattern.len && pattern.data[0] == '*') {
            after_star = pattern = floe_view_from(pattern, 1);
            retry = name;
        } else if (!pattern.len || !take_one(&pattern, take_character(&name))) {
            if (!retry.data) return false;
            take_character(&retry);
            pattern = after_star;
            name = retry;
        }
    }
    while (pattern.len && pattern.data[0] == '*') pattern = floe_view_from(pattern, 1);
    return !pattern.len;
}

/* Takes a part and the slash after it. */
static floe_view take_part(floe_view *path, bool *is_folder) {
    const uint8_t *slash = memchr(path->data, '/', path->len);
    floe_view part = {path->data, slash ? (size_t)(slash - path->data) : path->len};
    *is_folder = slash != NULL;
    *path = floe_view_from(*path, part.len + *is_folder);
    return part;
}

bool floe_glob_covers(const char *text, floe_view path) {
    const char *slash = strchr(text, '/');
    bool anywhere = !slash || !slash[1];
    floe_view pattern = floe_view_of(text + (text[0] == '/' ? 1 : strncmp(text, "./", 2) ? 0 : 2));
    if (!pattern.len) return false;
    floe_view after_stars = pattern, retry = anywhere ? path : (floe_view){0};
    while (pattern.len) {
        if (!path.len) return false;
        bool wants_folder, is_folder;
        floe_view part = take_part(&pattern, &wants_folder);
        if (floe_view_equal(part, floe_view_of("**"))) {
            after_stars = pattern;
            retry = path;
        } else if (!part_matches(part, take_part(&path, &is_folder)) || (wants_folder && !is_folder)) {
            if (!retry.data) return false;
            take_part(&retry, &is_folder);
            pattern = after_stars;
            path = retry;
        }
    }
    return true;
}
