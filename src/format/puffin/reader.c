/* Reads a Puffin file: the footer from its tail, then blobs on demand. */
#include <floeberg/puffin.h>

#include "format/puffin/codec.h"
#include "format/puffin/footer.h"
#include "util/source.h"

#include <stdlib.h>

enum { DEFAULT_TAIL_LENGTH = 64 * FLOE_KIB };

struct floe_puffin {
    floe_source *source;
    floe_view tail; /* the end of the file: lent by the source, or held in `tail_copy` */
    floe_buf tail_copy;
    uint64_t tail_start, footer_start;
    bool compressed;
    floe_puffin_footer footer;
};

/* A range that is known to lie in the file, from the tail if it is there. */
static floe_status view_range(const floe_puffin *puffin, uint64_t offset, uint64_t length, floe_buf *scratch,
                              floe_cursor *out, floe_error *err) {
    *out = floe_cursor_at(floe_view_at(NULL, 0), puffin->source->name, offset);
    if (offset < puffin->tail_start)
        return floe_source_view(puffin->source, offset, length, scratch, &out->in, err);
    out->in = floe_view_at(puffin->tail.data + (offset - puffin->tail_start), (size_t)length);
    return FLOE_OK;
}

static floe_status take_magic(floe_cursor *c, const char *which, floe_error *err) {
    if (!floe_view_starts(floe_view_from(c->in, c->pos), floe_view_of(FLOE_PUFFIN_MAGIC)))
        return floe_cursor_fail(c, err, "the Puffin magic that %s is missing", which);
    c->pos += FLOE_PUFFIN_MAGIC_LENGTH;
    return FLOE_OK;
}

static floe_status read_tail(floe_puffin *puffin, uint64_t wanted, floe_error *err) {
    floe_source *source = puffin->source;
    if (source->length < 2 * FLOE_PUFFIN_MAGIC_LENGTH + FLOE_PUFFIN_TRAILER_LENGTH)
        return floe_damaged(err, source->name, source->length, "a Puffin file is cut short");
    uint64_t length = floe_min(floe_max(wanted, FLOE_PUFFIN_TRAILER_LENGTH), source->length);
    puffin->tail_start = source->length - length;
    FLOE_TRY(floe_source_view(source, puffin->tail_start, length, &puffin->tail_copy, &puffin->tail, err));
    if (puffin->tail_start && !source->ops.borrow) return FLOE_OK;
    floe_cursor head;
    FLOE_TRY(view_range(puffin, 0, FLOE_PUFFIN_MAGIC_LENGTH, NULL, &head, err));
    return take_magic(&head, "starts the file", err);
}

static floe_status parse_trailer(floe_puffin *puffin, floe_error *err) {
    const char *name = puffin->source->name;
    uint64_t start = puffin->source->length - FLOE_PUFFIN_TRAILER_LENGTH, length, flags;
    floe_cursor c;
    FLOE_TRY(view_range(puffin, start, FLOE_PUFFIN_TRAILER_LENGTH, NULL, &c, err));
    FLOE_TRY(floe_cursor_le(&c, 4, "the footer's length", &length, err));
    FLOE_TRY(floe_cursor_le(&c, 4, "the footer's flags", &flags, err));
    FLOE_TRY(take_magic(&c, "ends the file", err));
    if (length > INT32_MAX || length > start - 2 * FLOE_PUFFIN_MAGIC_LENGTH)
        return floe_damaged(err, name, start, "a footer of %" PRIu64 " bytes does not fit the file", length);
    if (length > FLOE_PUFFIN_MAX_FOOTER)
        return floe_fail(err, FLOE_INVALID,
                         "the footer length at byte %" PRIu64 " of %s is %" PRIu64 ", over the limit of %zu",
                         start, floe_quote(name), length, FLOE_PUFFIN_MAX_FOOTER);
    if (flags & ~(uint64_t)FLOE_PUFFIN_FLAG_COMPRESSED)
        return floe_fail(err, FLOE_UNSUPPORTED,
                         "unknown footer flags 0x%" PRIx64 " at byte %" PRIu64 " of %s", flags, start + 4,
                         floe_quote(name));
    puffin->compressed = flags != 0;
    puffin->footer_start = start - length - FLOE_PUFFIN_MAGIC_LENGTH;
    return FLOE_OK;
}

static floe_status parse_compressed(floe_puffin *puffin, const floe_cursor *frame, floe_error *err) {
    floe_buf json = {0};
    floe_status s =
        floe_puffin_decompress(floe_puffin_codec_named("lz4"), frame, FLOE_PUFFIN_MAX_FOOTER, &json, err);
    floe_cursor payload = floe_cursor_at(floe_buf_view(&json), "its content", 0);
    if (!s && (s = floe_puffin_footer_parse(&payload, puffin->footer_start, &puffin->footer, err)))
        floe_error_prefix(err, s, "in the compressed footer at byte %" PRIu64 " of %s", frame->base,
                          floe_quote(frame->object));
    floe_buf_release(&json);
    return s;
}

static floe_status read_footer(floe_puffin *puffin, floe_error *err) {
    uint64_t length = floe_puffin_footer_length(puffin) - FLOE_PUFFIN_TRAILER_LENGTH;
    floe_buf scratch = {0};
    floe_cursor c;
    floe_status s;
    if ((s = view_range(puffin, puffin->footer_start, length, &scratch, &c, err))) goto done;
    if ((s = take_magic(&c, "starts the footer", err))) goto done;
    c = floe_cursor_at(floe_view_from(c.in, c.pos), c.object, c.base + c.pos);
    s = puffin->compressed ? parse_compressed(puffin, &c, err)
                           : floe_puffin_footer_parse(&c, puffin->footer_start, &puffin->footer, err);
done:
    floe_buf_release(&scratch);
    return s;
}

floe_status floe_puffin_open(floe_source *source, const floe_puffin_options *options, floe_puffin **out,
                             floe_error *err) {
    floe_puffin_options known;
    floe_sized_copy(&known, options);
    *out = NULL;
    floe_puffin *puffin = calloc(1, sizeof *puffin);
    if (!puffin) return floe_no_memory(err);
    puffin->source = source;
    floe_status s = read_tail(puffin, known.tail_length ? known.tail_length : DEFAULT_TAIL_LENGTH, err);
    if (!s) s = parse_trailer(puffin, err);
    if (!s) s = read_footer(puffin, err);
    if (s)
        floe_puffin_close(puffin);
    else
        *out = puffin;
    return s;
}

void floe_puffin_close(floe_puffin *puffin) {
    if (!puffin) return;
    floe_puffin_footer_release(&puffin->footer);
    floe_buf_release(&puffin->tail_copy);
    free(puffin);
}

size_t floe_puffin_blob_count(const floe_puffin *puffin) { return puffin->footer.blob_count; }

const floe_puffin_blob *floe_puffin_blob_at(const floe_puffin *puffin, size_t index) {
    return index < puffin->footer.blob_count ? puffin->footer.blobs[index] : NULL;
}

const floe_puffin_property *floe_puffin_properties(const floe_puffin *puffin, size_t *count) {
    *count = puffin->footer.property_count;
    return puffin->footer.properties;
}

const char *floe_puffin_find_property(const floe_puffin_property *properties, size_t count, const char *key) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(properties[i].key, key)) return properties[i].value;
    return NULL;
}

uint64_t floe_puffin_footer_length(const floe_puffin *puffin) {
    return puffin->source->length - puffin->footer_start;
}

bool floe_puffin_footer_is_compressed(const floe_puffin *puffin) { return puffin->compressed; }

static floe_status read_content(const floe_puffin *puffin, const floe_puffin_blob *blob, size_t limit,
                                floe_buf *content, floe_error *err) {
    const char *name = puffin->source->name;
    const floe_puffin_codec *codec = blob->codec ? floe_puffin_codec_named(blob->codec) : NULL;
    if (blob->codec && !codec)
        return floe_fail(err, FLOE_UNSUPPORTED, "the blob at byte %" PRIu64 " of %s has the unknown codec %s",
                         blob->offset, floe_quote(name), floe_quote(blob->codec));
    /* A frame of incompressible bytes is a little longer than they are. */
    uint64_t overhead = codec ? blob->length / 8 + FLOE_KIB : 0;
    if (blob->length > overhead && blob->length - overhead > limit)
        return floe_fail(err, FLOE_INVALID,
                         "the blob at byte %" PRIu64 " of %s has %" PRIu64 " bytes, over the limit of %zu",
                         blob->offset, floe_quote(name), blob->length, limit);
    floe_cursor stored;
    if (!codec) {
        FLOE_TRY(view_range(puffin, blob->offset, blob->length, content, &stored, err));
        return content->data ? FLOE_OK : floe_buf_set(content, stored.in, err);
    }
    floe_buf scratch = {0};
    floe_status s = view_range(puffin, blob->offset, blob->length, &scratch, &stored, err);
    if (!s) s = floe_puffin_decompress(codec, &stored, limit, content, err);
    floe_buf_release(&scratch);
    return s;
}

floe_status floe_puffin_read(const floe_puffin *puffin, size_t index, size_t limit, uint8_t **data,
                             size_t *length, floe_error *err) {
    const floe_puffin_blob *blob = floe_puffin_blob_at(puffin, index);
    floe_buf content = {0};
    floe_status s = blob ? read_content(puffin, blob, limit, &content, err)
                         : floe_fail(err, FLOE_INVALID, "%s has no blob number %zu",
                                     floe_quote(puffin->source->name), index);
    if (s) floe_buf_release(&content);
    *data = content.data;
    *length = content.len;
    return s;
}
