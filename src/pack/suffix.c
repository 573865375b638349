/* A pack's suffix in memory. This is also the adapter that shows a pack of format 1 as content. */
#include "pack/seal.h"
#include "pack/suffix_private.h"
#include "util/file.h"

#include <assert.h>
#include <stdlib.h>

static size_t guess_length(floe_pack_wanted pack) {
    /* An item takes 11 to 13 bytes of the table, and a row group about 400 of the footer. */
    enum {
        ITEM_BYTES = 14,
        FOOTER_BYTES = 48 << 10,
        PACK_SHARE = 16 << 10,
        OLD_ROW_BYTES = 32,
        OLD_PACK_SHARE = 64
    };
    uint64_t items = floe_min(pack.items, FLOE_PACK_MAX_ITEMS);
    if (pack.format_1) return (size_t)floe_min(items * OLD_ROW_BYTES, pack.file_size / OLD_PACK_SHARE);
    return (size_t)(items * ITEM_BYTES + FOOTER_BYTES + floe_min(pack.file_size / PACK_SHARE, 2 * FLOE_MIB));
}

static floe_status adapt(uint64_t id, floe_cursor bytes, floe_pack_suffix **out, floe_error *err) {
    floe_pack1_suffix *old;
    FLOE_TRY(floe_pack1_suffix_decode(bytes, &old, err));
    floe_pack_suffix *suffix = *out = calloc(1, sizeof *suffix);
    if (!suffix) {
        floe_pack1_suffix_free(old);
        return floe_no_memory(err);
    }
    suffix->format_1 = old;
    suffix->facts = (floe_pack_facts){.id = id,
                                      .format_1 = true,
                                      .items = floe_pack1_suffix_rows(old),
                                      .weight = floe_pack1_suffix_file_size(old),
                                      .rows = floe_pack1_suffix_rows(old),
                                      .row_groups = 1,
                                      .file_size = floe_pack1_suffix_file_size(old),
                                      .start = floe_pack1_suffix_start(old)};
    return FLOE_OK;
}

typedef struct {
    floe_pack_wanted pack;
    bool any; /* takes any pack, of either format */
    floe_pack_suffix **out;
} request;

static floe_status decode(void *context, floe_sealed *sealed, floe_error *err) {
    floe_cursor bytes = sealed->suffix;
    const request *r = context;
    /* The suffix of a listing or of an old pack starts with a page, and no item table does. */
    bool has_table = bytes.in.data[0] != FLOE_PAGE_FIRST_BYTE;
    if (r->any ? !has_table : r->pack.format_1) return adapt(r->pack.id, bytes, r->out, err);
    if (!has_table) return floe_cursor_fail(&bytes, err, "the item table is missing");
    floe_pack_suffix *suffix = calloc(1, sizeof *suffix);
    if (!suffix) return floe_no_memory(err);
    const floe_pack_layout *l = &suffix->layout;
    floe_status s = floe_item_table_read(bytes, &suffix->layout, err);
    if (!s && !r->any && l->id != r->pack.id)
        s = floe_cursor_fail(&bytes, err, "the suffix is that of another pack, %016" PRIx64 ",", l->id);
    if (s) {
        floe_pack_suffix_free(suffix);
        return s;
    }
    suffix->facts = (floe_pack_facts){.id = l->id,
                                      .items = l->item_count,
                                      .weight = l->weight,
                                      .rows = floe_layout_rows(l),
                                      .row_groups = l->group_count,
                                      .file_size = bytes.base + bytes.in.len,
                                      .start = bytes.base};
    *r->out = suffix;
    return FLOE_OK;
}

floe_status floe_pack_suffix_load(floe_backend *backend, floe_pack_wanted pack, unsigned flags,
                                  floe_pack_suffix **out, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    *out = NULL;
    return floe_sealed_load(backend, floe_pack_name(pack.id, pack.format_1, name), flags, guess_length(pack),
                            decode, &(request){pack, false, out}, err);
}

floe_status floe_pack_suffix_read(floe_source *source, uint64_t id, floe_pack_suffix **out, floe_error *err) {
    *out = NULL;
    return floe_sealed_read(source, decode, &(request){{.id = id}, true, out}, err);
}

void floe_pack_suffix_free(floe_pack_suffix *suffix) {
    if (!suffix) return;
    if (suffix->spilled) suffix->layout.items = NULL;
    floe_mapping_close(suffix->spilled);
    floe_pack_layout_release(&suffix->layout);
    floe_pack1_suffix_free(suffix->format_1);
    free(suffix);
}

const floe_pack_facts *floe_pack_suffix_facts(const floe_pack_suffix *suffix) { return &suffix->facts; }

floe_pack_item floe_pack_suffix_item(const floe_pack_suffix *suffix, uint64_t number) {
    if (!suffix->format_1) return floe_layout_placed_item(&suffix->layout, number);
    floe_pack1_row row;
    floe_pack1_suffix_row(suffix->format_1, number, &row);
    return (floe_pack_item){suffix->facts.id, (uint32_t)number, FLOE_ENTRY_FORMAT_1,
                            row.size,         row.checksum,     .offset = row.offset};
}

const uint64_t *floe_pack_suffix_chunks(const floe_pack_suffix *suffix, uint64_t number, size_t *count) {
    if (suffix->format_1) return floe_pack1_suffix_chunks(suffix->format_1, number, count);
    *count = suffix->layout.chunk_count;
    return suffix->layout.chunks;
}

floe_pack_item floe_pack_suffix_piece(const floe_pack_suffix *suffix, uint64_t index) {
    const floe_pack_layout *l = &suffix->layout;
    assert(index < l->chunk_count);
    const floe_layout_page *page = &l->pages[index];
    return (floe_pack_item){.pack = l->id,
                            .flags = FLOE_ENTRY_COMPRESSED,
                            .size = page->plain - FLOE_PARQUET_LENGTH_BYTES,
                            .checksum = l->chunks[index],
                            .offset = page->offset,
                            .place = {page->length, FLOE_PARQUET_LENGTH_BYTES}};
}

size_t floe_pack_suffix_footprint(const floe_pack_suffix *suffix) {
    const floe_pack_layout *l = &suffix->layout;
    return sizeof *suffix + (suffix->format_1 ? floe_pack1_suffix_footprint(suffix->format_1) : 0) +
           l->item_cap * sizeof *l->items + l->page_cap * sizeof *l->pages +
           l->group_cap * sizeof *l->groups + l->chunk_cap * sizeof *l->chunks;
}

bool floe_pack_suffix_spill(floe_pack_suffix *suffix) {
    if (suffix->format_1) return floe_pack1_suffix_spill(suffix->format_1);
    floe_pack_layout *l = &suffix->layout;
    int fd;
    floe_status s = floe_scratch_open(&fd, NULL);
    if (!s) s = floe_scratch_write(fd, floe_view_at(l->items, l->item_count * sizeof *l->items), NULL);
    if (s) floe_close(fd);
    if (s || !(suffix->spilled = floe_mapping_open(fd))) return false;
    free(l->items);
    l->items = (floe_layout_item *)suffix->spilled->bytes.data;
    return true;
}

floe_status floe_pack_suffix_describe(const floe_pack_suffix *suffix, floe_buf *storage, floe_new_file *out,
                                      floe_error *err) {
    assert(!suffix->format_1);
    return floe_layout_describe(&suffix->layout, suffix->facts.file_size, storage, out, err);
}
