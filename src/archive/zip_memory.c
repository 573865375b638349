/* Finds how much memory a zip member takes to decompress. libarchive allocates whatever it asks for. */
#include "reader.h"

#include <lzma.h>
#include <stdlib.h>
#include <string.h>

/* Before the data of LZMA, in PKWARE's APPNOTE: a version, a length, and a byte of other settings. */
enum { LZMA_DICTIONARY_AT = 5 };
/* The first byte of a chunk of LZMA2. */
enum { CHUNK_END = 0, CHUNK_COMPRESSED = 0x80, CHUNK_NEW_SETTINGS = 0xc0, CHUNK_HEADER_BYTES = 5 };

static floe_status lzma_memory(const floe_window *w, uint64_t at, uint64_t *out, floe_error *err) {
    uint8_t size[4];
    floe_status s = floe_window_copy(w, at + LZMA_DICTIONARY_AT, size, sizeof size, err);
    *out = s ? 0 : floe_zip_number(size, sizeof size);
    return s;
}

static floe_status ppmd_memory(const floe_window *w, uint64_t at, uint64_t *out, floe_error *err) {
    uint8_t settings[2];
    floe_status s = floe_window_copy(w, at, settings, sizeof settings, err);
    *out = s ? 0 : ((floe_zip_number(settings, sizeof settings) >> 4 & 0xff) + 1) << 20;
    return s;
}

/* Moves `*at` past the chunks of a block. Their headers give their lengths. */
static floe_status pass_chunks(const floe_window *w, uint64_t *at, floe_error *err) {
    for (uint8_t chunk[CHUNK_HEADER_BYTES];;) {
        floe_status s = floe_window_copy(w, *at, chunk, sizeof chunk, err);
        ++*at;
        if (s || *chunk == CHUNK_END) return s;
        if (*chunk < CHUNK_COMPRESSED)
            *at += 2 + ((uint64_t)chunk[1] << 8 | chunk[2]) + 1;
        else
            *at += 4 + (*chunk >= CHUNK_NEW_SETTINGS) + ((uint64_t)chunk[3] << 8 | chunk[4]) + 1;
    }
}

/* 0 if the header is damaged, which the decoder then reports. */
static uint64_t block_dictionary(const uint8_t *header, lzma_check check) {
    lzma_filter filters[LZMA_FILTERS_MAX + 1];
    lzma_block block = {
        .header_size = lzma_block_header_size_decode(*header), .check = check, .filters = filters};
    uint64_t size = 0;
    if (lzma_block_header_decode(&block, NULL, header)) return 0;
    for (lzma_filter *f = filters; f->id != LZMA_VLI_UNKNOWN; f++) {
        if (f->id == LZMA_FILTER_LZMA2) size = ((lzma_options_lzma *)f->options)->dict_size;
        free(f->options);
    }
    return size;
}

/* Each block of a stream states a dictionary of its own. */
static floe_status xz_memory(const floe_window *w, uint64_t start, uint64_t *out, floe_error *err) {
    uint8_t header[LZMA_BLOCK_HEADER_SIZE_MAX];
    lzma_stream_flags flags;
    floe_status s = floe_window_copy(w, start, header, LZMA_STREAM_HEADER_SIZE, err);
    if (s || lzma_stream_header_decode(&flags, header)) return s;
    for (uint64_t at = start + LZMA_STREAM_HEADER_SIZE;;) {
        if ((s = floe_window_copy(w, at, header, 1, err)) || !*header) return s; /* 0 starts the index */
        size_t length = lzma_block_header_size_decode(*header);
        if ((s = floe_window_copy(w, at, header, length, err))) return s;
        *out = block_dictionary(header, flags.check);
        if (!*out || *out > FLOE_DICTIONARY_MAX) return FLOE_OK;
        at += length;
        if ((s = pass_chunks(w, &at, err))) return s;
        at += (start - at) % 4 + lzma_check_size(flags.check);
    }
}

floe_status floe_zip_check_memory(floe_archive_reader *r, floe_error *err) {
    static const struct {
        const char *name; /* as libarchive has it */
        floe_status (*find)(const floe_window *w, uint64_t at, uint64_t *out, floe_error *err);
    } methods[] = {{"(lzma)", lzma_memory}, {"(xz)", xz_memory}, {"(ppmd-1)", ppmd_memory}};
    uint64_t bytes = 0;
    floe_status s = FLOE_OK;
    for (size_t i = 0; r->size && i < sizeof methods / sizeof *methods; i++)
        if (strstr(archive_format_name(r->archive), methods[i].name))
            s = methods[i].find(r->window, (uint64_t)archive_filter_bytes(r->archive, 0), &bytes, err);
    return s || bytes <= FLOE_DICTIONARY_MAX ? s : floe_archive_too_greedy("7z", err);
}
