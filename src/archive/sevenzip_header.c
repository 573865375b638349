/* Walks the header of a 7z, as 7zFormat.txt in the LZMA SDK describes it, before libarchive acts on it.
 * libarchive bounds no dictionary, does not check all of the header's checksums, and composes the accents of
 * names, which can make one file of two. */
#include "reader.h"

#include <iconv.h>
#include <inttypes.h>
#include <lzma.h>
#include <stdlib.h>

enum { START_CRC = 8, NEXT_OFFSET = 12, NEXT_SIZE = 20, NEXT_CRC = 28, START_BYTES = 32, CRC_BYTES = 4 };
enum {
    ID_END,
    ID_HEADER,
    ID_ARCHIVE_PROPERTIES,
    ID_ADDITIONAL_STREAMS,
    ID_MAIN_STREAMS,
    ID_FILES,
    ID_PACK_INFO,
    ID_UNPACK_INFO,
    ID_SUBSTREAMS,
    ID_SIZES,
    ID_CRCS,
    ID_FOLDERS,
    ID_UNPACK_SIZES,
    ID_STREAM_COUNTS,
    ID_NAMES = 0x11,
    ID_ENCODED_HEADER = 0x17
};
enum { CODER_ID_BYTES = 0xf, CODER_COMPLEX = 0x10, CODER_HAS_SETTINGS = 0x20 };
enum { METHOD_LZMA2 = 0x21, METHOD_LZMA = 0x030101, METHOD_PPMD = 0x030401, METHOD_AES = 0x06f10701 };
enum { HEADER_MAX = 256 << 20 };

/* Once it has failed it gives zeros, so that a walk needs to look at `failed` only in loops and at its end.
 */
typedef struct {
    floe_view rest;
    bool failed;
} cursor;

/* Bits for a number of items, or NULL if all are set. */
typedef const uint8_t *bits;

/* What a list of streams says. The fields in the middle are those of the last, for a list of one. */
typedef struct {
    uint64_t folders, coders, most_memory;
    bool encrypted;

    uint64_t pack_at, pack_size, unpack_size, method;
    floe_view settings, crcs;

    bool has_crcs;
    bits crc_is_given;
} streams;

static floe_view take(cursor *c, uint64_t length) {
    if ((c->failed |= length > c->rest.len)) return (floe_view){c->rest.data, 0};
    floe_view taken = {c->rest.data, (size_t)length};
    c->rest = (floe_view){c->rest.data + length, c->rest.len - (size_t)length};
    return taken;
}

static uint8_t take_byte(cursor *c) {
    floe_view byte = take(c, 1);
    return byte.len ? *byte.data : 0;
}

/* The leading ones of the first byte count the bytes that follow it. */
static uint64_t take_number(cursor *c) {
    uint64_t first = take_byte(c), value = 0;
    for (unsigned i = 0; i < 8; i++) {
        if (!(first & 0x80u >> i)) return value | (first & 0x7fu >> i) << 8 * i;
        value |= (uint64_t)take_byte(c) << 8 * i;
    }
    return value;
}

/* Returns the last. */
static uint64_t take_numbers(cursor *c, uint64_t count) {
    uint64_t last = 0;
    while (count-- && !c->failed) last = take_number(c);
    return last;
}

static bool take_if(cursor *c, uint8_t id) { return c->rest.len && *c->rest.data == id && take(c, 1).len; }
static void expect(cursor *c, uint8_t id) { c->failed |= !take_if(c, id); }
static bool is_set(bits b, uint64_t i) { return !b || b[i / 8] & 0x80 >> i % 8; }

static floe_view take_crcs(cursor *c, uint64_t count, bits *given) {
    bool all = take_byte(c);
    c->failed |= count / 8 > c->rest.len;
    *given = all ? NULL : take(c, (count + 7) / 8).data;
    uint64_t present = 0;
    for (uint64_t i = 0; i < count && !c->failed; i++) present += is_set(*given, i);
    return take(c, present * CRC_BYTES);
}

static uint64_t memory_of(uint64_t method, floe_view settings) {
    if ((method == METHOD_LZMA || method == METHOD_PPMD) && settings.len >= 5)
        return floe_zip_number(settings.data + 1, 4);
    if (method != METHOD_LZMA2 || !settings.len) return 0;
    return *settings.data >= 40 ? UINT32_MAX
                                : (uint64_t)(2 | (*settings.data & 1)) << (*settings.data / 2 + 11);
}

/* A folder is a chain of coders. Returns how many streams come out of them. */
static uint64_t take_folder(cursor *c, streams *s) {
    uint64_t in = 0, out = 0;
    for (uint64_t left = take_number(c); left && !c->failed; left--, s->coders++) {
        uint8_t flags = take_byte(c);
        s->method = 0;
        for (int i = 0; i < (flags & CODER_ID_BYTES); i++) s->method = s->method << 8 | take_byte(c);
        in += flags & CODER_COMPLEX ? take_number(c) : 1;
        out += flags & CODER_COMPLEX ? take_number(c) : 1;
        s->settings = take(c, flags & CODER_HAS_SETTINGS ? take_number(c) : 0);
        uint64_t memory = memory_of(s->method, s->settings);
        if (memory > s->most_memory) s->most_memory = memory;
        s->encrypted |= s->method == METHOD_AES;
    }
    c->failed |= !out || in < out || in > c->rest.len;
    take_numbers(c, 2 * (out - 1));              /* which stream feeds which coder */
    if (in > out) take_numbers(c, in - out + 1); /* the packed streams, if there are several */
    return out;
}

static void take_pack_info(cursor *c, streams *s) {
    bits given;
    s->pack_at = take_number(c);
    uint64_t count = take_number(c);
    if (take_if(c, ID_SIZES)) s->pack_size = take_numbers(c, count);
    if (take_if(c, ID_CRCS)) take_crcs(c, count, &given);
    expect(c, ID_END);
}

static void take_unpack_info(cursor *c, streams *s) {
    uint64_t outputs = 0;
    expect(c, ID_FOLDERS);
    s->folders = take_number(c);
    expect(c, 0); /* they follow here, and lie in no other stream */
    for (uint64_t i = 0; i < s->folders && !c->failed; i++) outputs += take_folder(c, s);
    expect(c, ID_UNPACK_SIZES);
    s->unpack_size = take_numbers(c, outputs);
    if ((s->has_crcs = take_if(c, ID_CRCS))) s->crcs = take_crcs(c, s->folders, &s->crc_is_given);
    expect(c, ID_END);
}

/* The files within each folder. The last size of each follows from the others, and a folder of one file may
 * have given its checksum already. */
static void take_substreams(cursor *c, const streams *s) {
    bool counted = take_if(c, ID_STREAM_COUNTS);
    uint64_t sizes = 0, crcs = 0;
    bits given;
    for (uint64_t i = 0; i < s->folders && !c->failed; i++) {
        uint64_t files = counted ? take_number(c) : 1;
        c->failed |= files > HEADER_MAX;
        sizes += files ? files - 1 : 0;
        crcs += files == 1 && s->has_crcs && is_set(s->crc_is_given, i) ? 0 : files;
    }
    if (take_if(c, ID_SIZES)) take_numbers(c, sizes);
    if (take_if(c, ID_CRCS)) take_crcs(c, crcs, &given);
    expect(c, ID_END);
}

static floe_status damaged(uint64_t at, floe_error *err) {
    return floe_fail(err, FLOE_CORRUPT, "the archive's header at byte %" PRIu64 " is damaged", at);
}

static floe_status take_streams(cursor *c, uint64_t at, streams *s, floe_error *err) {
    *s = (streams){0};
    if (take_if(c, ID_PACK_INFO)) take_pack_info(c, s);
    if (take_if(c, ID_UNPACK_INFO)) take_unpack_info(c, s);
    if (take_if(c, ID_SUBSTREAMS)) take_substreams(c, s);
    expect(c, ID_END);
    if (c->failed) return damaged(at, err);
    return s->most_memory > FLOE_DICTIONARY_MAX ? floe_archive_too_greedy("7z", err) : FLOE_OK;
}

static floe_status allocate(uint64_t length, uint8_t **out, floe_error *err) {
    if (length <= HEADER_MAX) return (*out = malloc((size_t)length + 1)) ? FLOE_OK : floe_no_memory(err);
    return floe_fail(err, FLOE_UNSUPPORTED,
                     "its list of members is past the limit of %d bytes: decompress it with 7z first",
                     HEADER_MAX);
}

/* `at` counts from the end of the start header. */
static floe_status load(const floe_window *w, uint64_t at, uint64_t length, uint8_t **out, floe_error *err) {
    uint64_t room = w->input.length - START_BYTES;
    if (at > room || length > room - at) {
        floe_archive_cut_at(w->input.length, err);
        return FLOE_CORRUPT;
    }
    floe_status s = allocate(length, out, err);
    return s ? s : floe_window_copy(w, START_BYTES + at, *out, (size_t)length, err);
}

static lzma_ret decompress(const streams *s, const uint8_t *packed, uint8_t *out) {
    lzma_filter filters[] = {{s->method == METHOD_LZMA ? LZMA_FILTER_LZMA1 : LZMA_FILTER_LZMA2, NULL},
                             {LZMA_VLI_UNKNOWN, NULL}};
    lzma_stream z = {
        .next_in = packed, .avail_in = s->pack_size, .next_out = out, .avail_out = s->unpack_size};
    lzma_ret result = lzma_properties_decode(filters, NULL, s->settings.data, s->settings.len);
    if (!result) result = lzma_raw_decoder(&z, filters);
    while (!result && z.avail_out) result = lzma_code(&z, LZMA_RUN);
    lzma_end(&z);
    free(filters->options);
    return z.avail_out ? result : LZMA_OK;
}

/* Moves the cursor from the description of a compressed header to that header, which it puts in `*out`. */
static floe_status decode(const floe_window *w, cursor *c, uint64_t at, uint8_t **out, floe_error *err) {
    streams list;
    FLOE_TRY(take_streams(c, at, &list, err));
    if (list.encrypted) return floe_error_set(err, FLOE_UNSUPPORTED, "it is encrypted");
    if (list.coders != 1 || (list.method != METHOD_LZMA && list.method != METHOD_LZMA2))
        return floe_error_set(err, FLOE_UNSUPPORTED,
                              "its header has an unusual compression: decompress it with 7z first");
    uint8_t *packed = NULL;
    floe_status s = load(w, list.pack_at, list.pack_size, &packed, err);
    if (!s) s = allocate(list.unpack_size, out, err);
    lzma_ret result = s ? LZMA_OK : decompress(&list, packed, *out);
    free(packed);
    if (s || result == LZMA_MEM_ERROR) return s ? s : floe_no_memory(err);
    *c = (cursor){{*out, (size_t)list.unpack_size}, false};
    bool differs = !result && list.crcs.len &&
                   lzma_crc32(*out, c->rest.len, 0) != floe_zip_number(list.crcs.data, CRC_BYTES);
    return result || differs ? damaged(START_BYTES + list.pack_at, err) : FLOE_OK;
}

static floe_status convert_names(floe_view utf16, char **names, size_t *length, floe_error *err) {
    size_t room = utf16.len / 2 * 3;
    char *from = (char *)utf16.data, *to = *names = calloc(1, room + 1);
    if (!to) return floe_no_memory(err);
    iconv_t converter = iconv_open("UTF-8", "UTF-16LE");
    if ((intptr_t)converter == -1) return floe_no_memory(err);
    iconv(converter, &from, &utf16.len, &to, &room);
    iconv_close(converter);
    *length = (size_t)(to - *names);
    return utf16.len ? floe_error_set(err, FLOE_CORRUPT, "the name of a member is not valid UTF-16")
                     : FLOE_OK;
}

static floe_status walk(cursor *c, uint64_t at, char **names, size_t *length, floe_error *err) {
    streams list;
    cursor utf16 = {0};
    expect(c, ID_HEADER);
    if (take_if(c, ID_ARCHIVE_PROPERTIES))
        while (take_byte(c)) take(c, take_number(c));
    if (take_if(c, ID_MAIN_STREAMS)) FLOE_TRY(take_streams(c, at, &list, err));
    if (take_if(c, ID_FILES)) {
        c->failed |= take_number(c) > c->rest.len; /* libarchive allocates for so many files at once */
        for (uint8_t id; (id = take_byte(c));) {
            floe_view property = take(c, take_number(c));
            if (id != ID_NAMES) continue;
            utf16 = (cursor){property, false};
            expect(&utf16, 0); /* they follow here */
        }
    }
    expect(c, ID_END);
    if (c->failed || utf16.failed) return damaged(at, err);
    return utf16.rest.len ? convert_names(utf16.rest, names, length, err) : FLOE_OK;
}

floe_status floe_7z_header_read(const floe_window *w, char **names, size_t *length, floe_error *err) {
    uint8_t start[START_BYTES], *header = NULL, *decoded = NULL;
    FLOE_TRY(floe_window_copy(w, 0, start, sizeof start, err));
    if (lzma_crc32(start + NEXT_OFFSET, START_BYTES - NEXT_OFFSET, 0) !=
        floe_zip_number(start + START_CRC, 4))
        return damaged(0, err);
    uint64_t offset = floe_zip_number(start + NEXT_OFFSET, 8), size = floe_zip_number(start + NEXT_SIZE, 8);
    if (!size) return FLOE_OK;
    uint64_t at = START_BYTES + offset;
    floe_status s = load(w, offset, size, &header, err);
    if (!s && lzma_crc32(header, (size_t)size, 0) != floe_zip_number(start + NEXT_CRC, CRC_BYTES))
        s = damaged(at, err);
    cursor c = {{header, (size_t)size}, false};
    if (!s && take_if(&c, ID_ENCODED_HEADER)) s = decode(w, &c, at, &decoded, err);
    if (!s) s = walk(&c, at, names, length, err);
    free(header);
    free(decoded);
    return s;
}
