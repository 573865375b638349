/* Decompresses gzip with zlib, because libarchive does not check its CRC, and the rest with libarchive. */
#include "codec.h"

#include <archive_entry.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_MAGIC = 0x1f, GZIP_ONLY = 16 };

struct floe_codec {
    floe_window *packed;
    bool ended;

    z_stream gzip;
    bool between_members; /* a gzip file may be several, joined */

    struct archive *other;
    floe_view pending;
};

static const struct {
    const char *name, *magic;
    int (*enable)(struct archive *archive); /* NULL for gzip */
} kinds[] = {{"gzip", "\x1f\x8b\x08", NULL},
             {"zstd", "\x28\xb5\x2f\xfd", archive_read_support_filter_zstd},
             {"zstd", "\x50\x2a\x4d\x18", archive_read_support_filter_zstd}, /* pzstd's skippable frame */
             {"xz", "\xfd\x37zXZ", archive_read_support_filter_xz},
             {"bzip2", "BZh", archive_read_support_filter_bzip2}};

static floe_status start_gzip(floe_codec *c, floe_error *err) {
    return inflateInit2(&c->gzip, MAX_WBITS + GZIP_ONLY) ? floe_archive_no_memory(err) : FLOE_OK;
}

static floe_status read_gzip(floe_codec *c, void *data, size_t length, size_t *got, floe_error *err) {
    z_stream *z = &c->gzip;
    z->next_out = data;
    z->avail_out = (uInt)length;
    while (z->avail_out && !c->ended) {
        if (!z->avail_in) {
            floe_view block = floe_window_take(c->packed);
            z->next_in = block.data;
            z->avail_in = (uInt)block.len;
        }
        floe_status s = floe_window_status(c->packed, err);
        if (s) return s;
        /* gzip passes over what follows too. If that hides part of the tar, the tar lacks its end. */
        if ((c->ended = c->between_members && (!z->avail_in || *z->next_in != GZIP_MAGIC))) break;
        if (c->between_members) inflateReset(z);
        int result = inflate(z, Z_NO_FLUSH);
        *got = length - z->avail_out;
        c->between_members = result == Z_STREAM_END;
        if (result == Z_MEM_ERROR) return floe_archive_no_memory(err);
        if (result == Z_BUF_ERROR) return floe_archive_cut(c->packed, err);
        if (result != Z_OK && result != Z_STREAM_END)
            return floe_error_set(err, FLOE_CORRUPT, "the archive is damaged before byte %" PRIu64 ": %s",
                                  c->packed->start + c->packed->used - z->avail_in,
                                  z->msg ? z->msg : "it cannot be decoded");
    }
    return FLOE_OK;
}

static floe_status start_other(floe_codec *c, size_t kind, floe_error *err) {
    struct archive_entry *entry;
    if (!(c->other = archive_read_new()) || archive_read_support_format_raw(c->other))
        return floe_archive_no_memory(err);
    /* Anything less than OK means that libarchive would run a program for it. */
    if (kinds[kind].enable(c->other))
        return floe_error_set(err, FLOE_UNSUPPORTED, "this libarchive was built without %s",
                              kinds[kind].name);
    if (floe_window_feed(c->packed, c->other, false) || archive_read_next_header(c->other, &entry))
        return floe_window_explain(c->packed, c->other, err);
    return FLOE_OK;
}

static floe_status read_other(floe_codec *c, uint8_t *data, size_t length, size_t *got, floe_error *err) {
    while (*got < length && !c->ended) {
        if (!c->pending.len) {
            const void *block;
            la_int64_t offset;
            int result = archive_read_data_block(c->other, &block, &c->pending.len, &offset);
            if ((c->ended = result == ARCHIVE_EOF)) break;
            if (result) return floe_window_explain(c->packed, c->other, err);
            c->pending.data = block;
        }
        size_t part = length - *got < c->pending.len ? length - *got : c->pending.len;
        memcpy(data + *got, c->pending.data, part);
        c->pending = (floe_view){c->pending.data + part, c->pending.len - part};
        *got += part;
    }
    return floe_window_status(c->packed, err);
}

static floe_status read_plain(void *self, uint64_t offset, void *data, size_t length, size_t *got,
                              floe_error *err) {
    (void)offset;
    floe_codec *c = self;
    *got = 0;
    return c->other ? read_other(c, data, length, got, err) : read_gzip(c, data, length, got, err);
}

floe_archive_input floe_codec_output(floe_codec *c) {
    return (floe_archive_input){.length = FLOE_UNKNOWN_LENGTH, .read = read_plain, .self = c};
}

floe_status floe_codec_open(floe_window *packed, floe_codec **out, floe_error *err) {
    floe_view start = floe_window_peek(packed);
    *out = NULL;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        size_t length = strlen(kinds[i].magic);
        if (start.len < length || memcmp(start.data, kinds[i].magic, length)) continue;
        floe_codec *c = calloc(1, sizeof *c);
        if (!c) return floe_archive_no_memory(err);
        c->packed = packed;
        floe_status s = kinds[i].enable ? start_other(c, i, err) : start_gzip(c, err);
        if (s)
            floe_codec_close(c);
        else
            *out = c;
        return s;
    }
    return FLOE_OK;
}

void floe_codec_close(floe_codec *c) {
    if (!c) return;
    inflateEnd(&c->gzip);
    archive_read_free(c->other);
    free(c);
}
