/* Measures how far two texts are apart by what is left between their common start and their common end. That
 * takes one pass, and covers a slip of the finger and the two ways to spell an accent. */
#include "ops/purge/near.h"

#include "util/json_scan.h"

enum { SAME, ALIKE, ONE_SLIP, FAR = ONE_SLIP + 3 };

static uint8_t folded(uint8_t byte) {
    return byte == '\\' ? '/' : byte >= 'A' && byte <= 'Z' ? (uint8_t)(byte - 'A' + 'a') : byte;
}

static bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

/* Without the spaces around it, and for a number without the zeros that say nothing. */
static floe_view plain(floe_view text) {
    while (text.len && text.data[0] == ' ') text = floe_view_from(text, 1);
    while (text.len && text.data[text.len - 1] == ' ') text.len--;
    size_t points = 0;
    for (size_t i = 0; i < text.len; i++) {
        points += text.data[i] == '.';
        if (!is_digit(text.data[i]) && text.data[i] != '.' && (i || text.data[i] != '-')) return text;
    }
    if (points > 1) return text;
    while (points && text.data[text.len - 1] == '0') text.len--;
    if (points && text.data[text.len - 1] == '.') text.len--;
    while (text.len > 1 && text.data[0] == '0' && is_digit(text.data[1])) text = floe_view_from(text, 1);
    return text;
}

static unsigned distance(floe_view a, floe_view b) {
    if (floe_view_equal(a, b)) return SAME;
    a = plain(a);
    b = plain(b);
    size_t shorter = floe_min(a.len, b.len), start = 0, end = 0;
    while (start < shorter && folded(a.data[start]) == folded(b.data[start])) start++;
    while (start + end < shorter && folded(a.data[a.len - 1 - end]) == folded(b.data[b.len - 1 - end])) end++;
    size_t rest = floe_max(a.len, b.len) - start - end;
    return rest > start + end ? FAR : (unsigned)floe_min(ALIKE + rest, FAR);
}

static bool has_room(const floe_nearest *n, unsigned far) {
    return !n->count || far < n->distance || (far == n->distance && n->count < FLOE_COUNT(n->quoted));
}

static void keep(floe_nearest *n, unsigned far, const char *quoted) {
    if (far != n->distance) n->count = 0;
    n->distance = far;
    for (size_t i = 0; i < n->count; i++)
        if (!strcmp(n->quoted[i], quoted)) return;
    memcpy(n->quoted[n->count++], quoted, strlen(quoted) + 1);
}

void floe_nearest_describe(const floe_nearest *n, floe_buf *out) {
    for (size_t i = 0; i < n->count; i++)
        floe_buf_printf(out, "%s%s", i ? ", " : " (nearest: ", n->quoted[i]);
    if (n->count) floe_buf_byte(out, ')');
}

/* ---- Paths ---- */

/* Whether `whole` is `part` with folders before it, or with an extension after it. */
static bool extends(floe_view whole, floe_view part) {
    if (whole.len <= part.len) return false;
    size_t more = whole.len - part.len;
    return (whole.data[more - 1] == '/' && floe_view_equal(floe_view_from(whole, more), part)) ||
           (whole.data[part.len] == '.' && floe_view_starts(whole, part));
}

void floe_nearest_offer_path(floe_nearest *n, floe_view typed, floe_view path) {
    for (size_t end = 1; end <= path.len; end++) {
        if (end < path.len && path.data[end] != '/') continue;
        floe_view start = floe_view_at(path.data, end);
        unsigned far = extends(start, typed) || extends(typed, start) ? ALIKE : distance(typed, start);
        if (far < FAR && has_room(n, far)) keep(n, far, floe_quote_view(start));
    }
}

/* ---- Labels ---- */

typedef struct {
    floe_nearest *nearest;
    floe_view key, value;
    floe_buf text;
    unsigned value_distance; /* the least, of the label in hand */
    bool alike;
} offer;

static floe_status measure_value(void *context, const char *key, floe_cursor *c, floe_error *err) {
    offer *o = context;
    floe_json_scan_space(c);
    floe_cursor start = *c;
    FLOE_TRY(floe_json_scan_any(c, err));
    floe_view value = floe_view_at(c->in.data + start.pos, c->pos - start.pos);
    if (value.data[0] == '[') return floe_json_scan_list(&start, "a label", measure_value, o, err);
    floe_buf_clear(&o->text);
    if (value.data[0] == '"' && !floe_json_scan_string(&start, "a label", &o->text, err))
        value = floe_view_at(o->text.data, o->text.len - 1);
    /* No condition is met by a member of a list, which has no key, or by an object. */
    unsigned least = !key || c->in.data[c->pos - 1] == '}' ? ALIKE : SAME;
    o->value_distance = (unsigned)floe_min(o->value_distance, floe_max(distance(o->value, value), least));
    return FLOE_OK;
}

static floe_status offer_label(void *context, const char *key, floe_cursor *c, floe_error *err) {
    offer *o = context;
    unsigned key_distance = distance(o->key, floe_view_of(key));
    /* The right key with any value is nearer than a strange key with the right one. */
    unsigned far = key_distance == FAR ? 2 * FAR : key_distance;
    if (key_distance > ALIKE && !has_room(o->nearest, far)) return floe_json_scan_any(c, err);
    floe_json_scan_space(c);
    size_t start = c->pos;
    o->value_distance = FAR;
    FLOE_TRY(measure_value(o, key, c, err));
    o->alike |= key_distance <= ALIKE && o->value_distance <= ALIKE;
    far += o->value_distance;
    if (!has_room(o->nearest, far)) return FLOE_OK;
    size_t quotes = c->in.data[start] == '"';
    floe_buf_clear(&o->text);
    floe_buf_printf(&o->text, "%s=", key);
    floe_buf_append(&o->text, c->in.data + start + quotes, c->pos - start - 2 * quotes);
    keep(o->nearest, far, floe_quote_view(floe_buf_view(&o->text)));
    return FLOE_OK;
}

bool floe_nearest_offer_labels(floe_nearest *nearest, floe_condition typed, floe_view attributes) {
    offer o = {nearest, floe_view_of(typed.key), .value = floe_view_of(typed.value)};
    floe_cursor c = floe_cursor_at(attributes, "a file's attributes", 0);
    /* Labels that cannot be read only cost a hint. */
    (void)floe_json_scan_object(&c, "the attributes", offer_label, &o, NULL);
    floe_buf_release(&o.text);
    return o.alike;
}
