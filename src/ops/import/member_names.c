/* Decodes names with iconv. */
#include "ops/import/member_names.h"

#include "util/text.h"

#include <floeberg/unpack.h>

#define YEN "\xc2\xa5"
#define OVERLINE "\xe2\x80\xbe"

enum { MOST_GROWTH = 12 }; /* one byte of TSCII is up to four characters */

static bool convert(floe_name_decoder *d, floe_view name, floe_buf *out) {
    size_t room = name.len * MOST_GROWTH;
    floe_buf_clear(out);
    if (!floe_buf_reserve(out, room)) return false;
    char *from = (char *)name.data, *to = (char *)out->data;
    iconv(d->converter, &from, &name.len, &to, &room);
    iconv(d->converter, NULL, NULL, &to, &room); /* gives a letter that waited for an accent */
    out->len = (size_t)(to - (char *)out->data);
    return !name.len;
}

floe_status floe_name_decoder_init(floe_name_decoder *d, const char *encoding, floe_error *err) {
    *d = (floe_name_decoder){0};
    if (!encoding) return FLOE_OK;
    if (!*encoding || (intptr_t)(d->converter = iconv_open("UTF-8", encoding)) == -1)
        return floe_fail(err, FLOE_INVALID, "%s is no known encoding of names: 'iconv -l' lists them",
                         floe_quote(encoding));
    d->encoding = encoding;
    floe_buf probe = {0};
    convert(d, floe_view_of("a/\\~"), &probe);
    d->has_yen = floe_view_equal(floe_buf_view(&probe), floe_view_of("a/" YEN OVERLINE));
    floe_status s = floe_buf_status(&probe, err);
    if (!s && !floe_view_starts(floe_buf_view(&probe), floe_view_of("a/")))
        s = floe_fail(err, FLOE_INVALID, "the names in an archive cannot be in %s", floe_quote(encoding));
    floe_buf_release(&probe);
    return s;
}

void floe_name_decoder_release(floe_name_decoder *d) {
    if (d->encoding) iconv_close(d->converter);
    d->encoding = NULL;
}

static void replace(floe_buf *text, const char *character, char by) {
    floe_view wanted = floe_view_of(character);
    size_t length = 0;
    for (floe_view rest = floe_buf_view(text); rest.len;) {
        bool found = floe_view_starts(rest, wanted);
        text->data[length++] = found ? (uint8_t)by : *rest.data;
        rest = floe_view_from(rest, found ? wanted.len : 1);
    }
    text->len = length;
}

bool floe_name_decode(floe_name_decoder *d, floe_view name, uint32_t flags, floe_buf *out) {
    bool is_utf8 = floe_utf8_valid_prefix(name) == name.len;
    bool converts = d->encoding && !(is_utf8 && flags & FLOE_MEMBER_UTF8);
    bool valid = converts ? convert(d, name, out) : is_utf8;
    if (!converts || !valid) floe_buf_set(out, name, NULL);
    if (valid && converts && d->has_yen) {
        replace(out, YEN, '\\');
        replace(out, OVERLINE, '~');
    }
    if (valid && flags & FLOE_MEMBER_BACKSLASHES) replace(out, "\\", '/');
    return valid;
}

floe_status floe_name_refuse(const floe_name_decoder *d, floe_error *err) {
    return floe_fail(
        err, FLOE_INVALID,
        "its name is not valid %s. Give the archive's encoding with --name-encoding: Windows uses "
        "cp437 or cp850 in the West, cp866 in Russia, cp932 (Shift-JIS) in Japan and gbk in China",
        d->encoding ? d->encoding : "UTF-8");
}
