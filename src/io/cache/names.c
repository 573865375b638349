/* Makes the names of hot files, and tells them from anybody else's. */
#include "io/cache/names.h"

#include "io/local/local.h"
#include "util/hash.h"
#include "util/text.h"

#define NOTES ".notes/"
#define EPOCH_PATH FLOE_HOT_ROOT "%s/%016" PRIx64

enum { HEX_DIGITS = 16 };

bool floe_hot_key_valid(floe_view key) {
    for (size_t i = 0; i < key.len; i++) {
        uint8_t c = key.data[i], lower = c | 0x20;
        if (!(lower >= 'a' && lower <= 'z') && !(c >= '0' && c <= '9') && c != '-' && c != '_') return false;
    }
    return key.len && key.len <= FLOE_HOT_KEY_MAX;
}

char *floe_hot_key_folder(const char *key) { return floe_format(FLOE_HOT_ROOT "%s/", key); }

char *floe_hot_epoch_mark(const char *key, uint64_t epoch) {
    return floe_format(EPOCH_PATH ".epoch", key, epoch);
}

char *floe_hot_stem(const char *key, uint64_t epoch, const char *object) {
    return floe_format(EPOCH_PATH "/%s", key, epoch, object);
}

char *floe_hot_list_name(const char *stem) { return floe_format("%s.pieces", stem); }

char *floe_hot_piece_name(const char *stem, floe_piece piece) {
    if (piece.suffix) return floe_format("%s.meta.%" PRIu64, stem, piece.start);
    return floe_format("%s.part.%" PRIu64 "-%" PRIu64, stem, piece.start, piece.end);
}

char *floe_hot_note_name(const char *location) {
    return floe_format(FLOE_HOT_ROOT NOTES "%016" PRIx64 ".note", floe_hash(floe_view_of(location)));
}

/* Each of these takes something off one end of `rest`, if it is there. */

static bool skip_text(floe_view *rest, const char *text) {
    bool found = floe_view_starts(*rest, floe_view_of(text));
    if (found) *rest = floe_view_from(*rest, strlen(text));
    return found;
}

static bool skip_hex(floe_view *rest) {
    uint64_t value;
    bool found = rest->len >= HEX_DIGITS && floe_parse_hex((floe_view){rest->data, HEX_DIGITS}, &value);
    if (found) *rest = floe_view_from(*rest, HEX_DIGITS);
    return found;
}

static bool skip_key(floe_view *rest) {
    const uint8_t *slash = memchr(rest->data, '/', rest->len);
    size_t length = slash ? (size_t)(slash - rest->data) : 0;
    bool found = floe_hot_key_valid((floe_view){rest->data, length});
    if (found) *rest = floe_view_from(*rest, length + 1);
    return found;
}

static bool trim_text(floe_view *rest, const char *text) {
    size_t length = strlen(text);
    bool found = rest->len >= length && !memcmp(rest->data + rest->len - length, text, length);
    if (found) rest->len -= length;
    return found;
}

static bool trim_digits(floe_view *rest) {
    size_t length = rest->len;
    while (rest->len && rest->data[rest->len - 1] >= '0' && rest->data[rest->len - 1] <= '9') rest->len--;
    return rest->len < length;
}

static bool trim_ending(floe_view *rest) {
    if (!trim_digits(rest)) return trim_text(rest, ".pieces");
    if (!trim_text(rest, "-")) return trim_text(rest, ".meta.");
    return trim_digits(rest) && trim_text(rest, ".part.");
}

static bool is_finished(floe_view rest, floe_view *object) {
    if (skip_text(&rest, NOTES)) return skip_hex(&rest) && floe_view_equal(rest, floe_view_of(".note"));
    if (!skip_key(&rest) || !skip_hex(&rest)) return false;
    if (!skip_text(&rest, "/")) return floe_view_equal(rest, floe_view_of(".epoch"));
    if (!trim_ending(&rest) || !rest.len) return false;
    *object = rest;
    return true;
}

floe_hot_kind floe_hot_name_parse(const char *name, floe_view *object) {
    floe_view rest = floe_view_of(name);
    *object = floe_view_of("");
    if (!skip_text(&rest, FLOE_HOT_ROOT)) return FLOE_HOT_FOREIGN;
    floe_view last = floe_view_of(strrchr(name, '/') + 1);
    if (skip_text(&last, FLOE_LOCAL_PARTIAL_PREFIX) && skip_hex(&last) && !last.len)
        return FLOE_HOT_UNFINISHED;
    return is_finished(rest, object) ? FLOE_HOT_FINISHED : FLOE_HOT_FOREIGN;
}
