/* Decompresses a tar. libarchive checks no CRC of gzip and bounds no memory of xz, so it gets only the rest.
 */
#include "codec.h"

#include <archive_entry.h>
#include <inttypes.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_MAGIC = 0x1f, GZIP_ONLY = 16 };
/* The decoder needs a little beside its dictionary. */
enum { XZ_MEMORY_MAX = FLOE_DICTIONARY_MAX + (1 << 20) };

typedef struct {
    const char *name, *magic;
    floe_status (*start)(floe_codec *c, floe_error *err);
    floe_status (*read)(floe_codec *c, uint8_t *data, size_t length, size_t *got, floe_error *err);
    int (*enable)(struct archive *archive); /* if libarchive reads it */
} codec_kind;

struct floe_codec {
    const codec_kind *kind;
    floe_window *packed;
    bool ended;

    z_stream gzip;
    bool between_members; /* a gzip file may be several, joined */

    lzma_stream xz;

    struct archive *other;
    floe_view pending;
};

static floe_status damaged(const floe_codec *c, size_t unread, const char *cause, floe_error *err) {
    return floe_error_set(err, FLOE_CORRUPT, "the archive is damaged before byte %" PRIu64 ": %s",
                          c->packed->start + c->packed->used - unread,
                          cause ? cause : "it cannot be decoded");
}

static floe_status start_gzip(floe_codec *c, floe_error *err) {
    return inflateInit2(&c->gzip, MAX_WBITS + GZIP_ONLY) ? floe_no_memory(err) : FLOE_OK;
}

static floe_status read_gzip(floe_codec *c, uint8_t *data, size_t length, size_t *got, floe_error *err) {
    z_stream *z = &c->gzip;
    z->next_out = data;
    z->avail_out = (uInt)length;
    while (z->avail_out && !c->ended) {
        if (!z->avail_in) {
            floe_view block = floe_window_take(c->packed);
            z->next_in = block.data;
            z->avail_in = (uInt)block.len;
        }
        FLOE_TRY(floe_window_status(c->packed, err));
        /* gzip passes over what follows too. If that hides part of the tar, the tar lacks its end. */
        if ((c->ended = c->between_members && (!z->avail_in || *z->next_in != GZIP_MAGIC))) break;
        if (c->between_members) inflateReset(z);
        int result = inflate(z, Z_NO_FLUSH);
        *got = length - z->avail_out;
        c->between_members = result == Z_STREAM_END;
        if (result == Z_MEM_ERROR) return floe_no_memory(err);
        if (result == Z_BUF_ERROR) return floe_archive_cut(c->packed, err);
        if (result != Z_OK && result != Z_STREAM_END) return damaged(c, z->avail_in, z->msg, err);
    }
    return FLOE_OK;
}

static floe_status start_xz(floe_codec *c, floe_error *err) {
    return lzma_stream_decoder(&c->xz, XZ_MEMORY_MAX, LZMA_CONCATENATED) ? floe_no_memory(err) : FLOE_OK;
}

static floe_status read_xz(floe_codec *c, uint8_t *data, size_t length, size_t *got, floe_error *err) {
    lzma_stream *z = &c->xz;
    z->next_out = data;
    z->avail_out = length;
    while (z->avail_out && !c->ended) {
        if (!z->avail_in) {
            floe_view block = floe_window_take(c->packed);
            z->next_in = block.data;
            z->avail_in = block.len;
        }
        FLOE_TRY(floe_window_status(c->packed, err));
        lzma_ret result = lzma_code(z, z->avail_in ? LZMA_RUN : LZMA_FINISH);
        *got = length - z->avail_out;
        c->ended = result == LZMA_STREAM_END;
        if (result == LZMA_MEMLIMIT_ERROR) return floe_archive_too_greedy(c->kind->name, err);
        if (result == LZMA_MEM_ERROR) return floe_no_memory(err);
        if (result == LZMA_BUF_ERROR) return floe_archive_cut(c->packed, err);
        if (result == LZMA_OPTIONS_ERROR)
            return floe_error_set(err, FLOE_UNSUPPORTED, "it uses options of xz that this liblzma lacks");
        if (result != LZMA_OK && !c->ended) return damaged(c, z->avail_in, NULL, err);
    }
    return FLOE_OK;
}

static floe_status start_other(floe_codec *c, floe_error *err) {
    struct archive_entry *entry;
    if (!(c->other = archive_read_new()) || archive_read_support_format_raw(c->other))
        return floe_no_memory(err);
    /* Anything less than OK means that libarchive would run a program for it. */
    if (c->kind->enable(c->other))
        return floe_error_set(err, FLOE_UNSUPPORTED, "this libarchive was built without %s", c->kind->name);
    FLOE_TRY(floe_window_feed(c->packed, c->other, false, err));
    return archive_read_next_header(c->other, &entry) ? floe_window_explain(c->packed, c->other, err)
                                                      : FLOE_OK;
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
    return c->kind->read(c, data, length, got, err);
}

floe_archive_input floe_codec_output(floe_codec *c) {
    return (floe_archive_input){.length = FLOE_UNKNOWN_LENGTH, .read = read_plain, .self = c};
}

static const codec_kind kinds[] = {
    {"gzip", "\x1f\x8b\x08", start_gzip, read_gzip, NULL},
    {"xz", "\xfd\x37zXZ", start_xz, read_xz, NULL},
    {"zstd", "\x28\xb5\x2f\xfd", start_other, read_other, archive_read_support_filter_zstd},
    /* pzstd starts with a skippable frame. */
    {"zstd", "\x50\x2a\x4d\x18", start_other, read_other, archive_read_support_filter_zstd},
    {"bzip2", "BZh", start_other, read_other, archive_read_support_filter_bzip2}};

floe_status floe_codec_open(floe_window *packed, floe_codec **out, floe_error *err) {
    floe_view start = floe_window_peek(packed);
    *out = NULL;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        size_t length = strlen(kinds[i].magic);
        if (start.len < length || memcmp(start.data, kinds[i].magic, length)) continue;
        floe_codec *c = *out = calloc(1, sizeof *c);
        if (!c) return floe_no_memory(err);
        c->packed = packed;
        c->kind = &kinds[i];
        return c->kind->start(c, err);
    }
    return FLOE_OK;
}

void floe_codec_close(floe_codec *c) {
    if (!c) return;
    inflateEnd(&c->gzip);
    lzma_end(&c->xz);
    archive_read_free(c->other);
    free(c);
}
