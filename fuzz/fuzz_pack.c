/* Fuzzes the reading, checking and walking of packs. The input is a byte of options, the sizes of some files,
 * and edits to the pack that holds them. The suffix is sealed again, and compressed pages get new CRCs, so
 * that edits get past those checksums. */
#include "edits.h"
#include "io/backend.h"
#include "pack/layout.h"
#include "pack/seal.h"
#include "pack/verify.h"
#include "pack/writer.h"
#include "util/crc32.h"

enum { DIVIDED = 1, TEXT = 2, IN_SUFFIX = 4, FILES_SHIFT = 3, ID = 0x1234567, STRIPE = 32 << 10 };

static floe_error error;

static void write_pack(uint8_t flags, floe_view sizes, floe_buf *out) {
    static uint8_t noise[4 * STRIPE], text[sizeof noise];
    for (size_t i = 0; !text[sizeof text - 1]; i++) {
        noise[i] = (uint8_t)floe_hash(floe_view_at(&i, sizeof i));
        text[i] = (uint8_t)('a' + i * i / 64 % 7);
    }
    floe_pack_options options = {
        .page_bytes = 100, .stripe_bytes = STRIPE, .divide_above = STRIPE, .short_groups = 1};
    floe_backend *backend;
    floe_upload *upload;
    floe_pack_writer *writer;
    floe_new_file file;
    must(floe_backend_open_memory(&backend, &error));
    must(floe_backend_create(backend, "pack", 0, &upload, &error));
    must(floe_pack_writer_new(upload, ID, &options, &writer, &error));
    for (size_t i = 0; i < sizes.len; i++) {
        size_t n = sizes.data[i], size = flags & DIVIDED ? STRIPE + 1 + n * 300 : n < 250 ? n : n * 70;
        floe_view bytes = {flags & TEXT && i % 3 != 2 ? text : noise, size};
        must(floe_pack_writer_add(writer, bytes, floe_hash(bytes), &error));
    }
    must(floe_pack_writer_finish(writer, &file, &error));
    must(floe_upload_finish(upload, &error));
    must(floe_backend_get(backend, "pack", 0, FLOE_MIB, out, &error));
    floe_pack_writer_free(writer);
    floe_upload_free(upload);
    floe_backend_close(backend);
}

static void renew_crcs(floe_buf *body) {
    for (size_t at = 0; at < body->len; at++) {
        floe_cursor c = {.in = floe_buf_view(body), .pos = at};
        floe_pack_header header;
        uint8_t renewed[FLOE_PACK_HEADER_MAX];
        if (body->data[at] != FLOE_PAGE_FIRST_BYTE || !floe_pack_header_read(&c, &header) ||
            !header.compressed || header.stored > floe_cursor_left(&c))
            continue;
        header.crc = floe_crc32((floe_view){body->data + c.pos, header.stored});
        if (floe_pack_header_write(header, renewed) == c.pos - at)
            memcpy(body->data + at, renewed, c.pos - at);
    }
}

static void edit_pack(floe_buf *pack, floe_view edits, bool in_suffix) {
    size_t length;
    floe_buf suffix = {0};
    must(floe_pack_seal_read(floe_cursor_at(floe_buf_view(pack), "pack", 0), &length, &error));
    pack->len -= length;
    must(floe_buf_set(&suffix, floe_view_at(pack->data + pack->len, length), &error));
    apply_edits(in_suffix ? &suffix : pack, edits);
    if (!in_suffix) renew_crcs(pack);
    floe_pack_seal(&suffix, pack->len);
    floe_buf_view_append(pack, floe_buf_view(&suffix));
    floe_buf_release(&suffix);
}

static floe_view range_of(floe_view pack, uint64_t offset, uint64_t length) {
    if (!floe_fits(offset, length, pack.len)) abort();
    return (floe_view){pack.data + offset, (size_t)length};
}

/* Whether an item that is not divided has its checksum. Its place must lie in `pack` in any case. */
static bool matches(floe_view pack, floe_pack_item item) {
    if (!floe_pack_item_is_possible(&item)) abort();
    floe_view bytes = range_of(pack, item.offset, floe_pack_item_stored(&item));
    if (!(item.flags & FLOE_ENTRY_COMPRESSED)) return floe_hash(bytes) == item.checksum;
    static floe_page_unpacker unpacker;
    floe_cursor page = floe_cursor_at(bytes, "pack", item.offset);
    size_t length;
    if (refused(floe_pack_page_length(page, floe_pack_page_limit(&item), &length, &error))) return false;
    uint8_t *plain = malloc(length + 1), *alone = malloc((size_t)item.size + 1);
    bool sound = plain && !refused(floe_pack_page_unpack(&unpacker, page, plain, length, &error)) &&
                 floe_pack_page_find((floe_view){plain, length}, &item, &bytes) &&
                 floe_hash(bytes) == item.checksum;
    if (alone) refused(floe_pack_page_unpack_alone(&unpacker, page, &item, alone, &error));
    free(plain);
    free(alone);
    return sound;
}

static bool is_sound(floe_view pack, const floe_pack_suffix *suffix, floe_pack_item item) {
    size_t pieces;
    bool sound = true;
    floe_pack_suffix_chunks(suffix, item.number, &pieces);
    for (size_t i = 0; item.flags & FLOE_ENTRY_COMPRESSED && i < pieces; i++)
        sound &= matches(pack, floe_pack_suffix_piece(suffix, i));
    for (uint64_t at = 0; !(item.flags & FLOE_ENTRY_COMPRESSED) && at < item.size;) {
        floe_pack_extent extent = floe_pack_item_extent(&item, at);
        range_of(pack, extent.table, extent.table_length);
        at += range_of(pack, extent.offset, extent.length).len;
    }
    return item.flags & FLOE_ENTRY_DIVIDED ? sound : matches(pack, item);
}

static floe_status count_damage(void *context, uint64_t item, const floe_error *damage, floe_error *err) {
    (void)item, (void)damage, (void)err;
    ++*(size_t *)context;
    return FLOE_OK;
}

/* The check must find each item that cannot be read. */
static size_t check_items(floe_source *source, floe_view pack, const floe_pack_suffix *suffix) {
    size_t unsound = 0, reports = 0;
    pack.len = (size_t)floe_pack_suffix_facts(suffix)->start;
    for (uint64_t i = 0; i < floe_pack_suffix_items(suffix); i++)
        unsound += !is_sound(pack, suffix, floe_pack_suffix_item(suffix, i));
    must(floe_pack_verify(source, suffix, count_damage, NULL, &reports, &error));
    if (reports < unsound) abort();
    return reports;
}

static floe_status check_value(void *pack, const floe_pack_item *found, floe_view bytes, floe_error *err) {
    (void)err;
    if (bytes.len != found->size || !matches(floe_buf_view(pack), *found)) abort();
    return FLOE_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t files = !size || data[0] & DIVIDED ? 1 : 1 + 2 * (size_t)(data[0] >> FILES_SHIFT);
    if (size < 1 + files) return 0;
    floe_view edits = {data + 1 + files, size - 1 - files};
    floe_buf pack = {0};
    floe_source *source;
    floe_pack_suffix *suffix;
    write_pack(data[0], (floe_view){data + 1, files}, &pack);
    edit_pack(&pack, edits, data[0] & IN_SUFFIX);
    must(floe_source_open_memory(floe_buf_view(&pack), "pack", &source, &error));
    bool damaged = refused(floe_pack_suffix_read(source, ID, &suffix, &error)) ||
                   check_items(source, floe_buf_view(&pack), suffix);
    if (damaged && edits.len < 3) abort();
    must(floe_pack_walk(source, ID, check_value, &pack, &error));
    floe_pack_suffix_free(suffix);
    floe_source_close(source);
    floe_buf_release(&pack);
    return 0;
}
