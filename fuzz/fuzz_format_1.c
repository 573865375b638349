/* Fuzzes the reading of a pack of format 1, as content and as a listing. The input is a byte of options, and
 * edits to a pack. It is sealed again, so that they get past its checksum. */
#include "../tests/compatibility/format_1_packs.h"
#include "edits.h"
#include "pack/listing.h"
#include "pack/seal.h"
#include "pack/verify.h"

enum { LARGE = 1, UNSEALED = 2 };

static floe_error error;

static floe_status count_damage(void *context, uint64_t item, const floe_error *damage, floe_error *err) {
    (void)item, (void)damage, (void)err;
    ++*(size_t *)context;
    return FLOE_OK;
}

/* Items must lie in order before the suffix, and the check must find each one that does not match. */
static size_t check_items(floe_source *source, floe_view pack, const floe_pack_suffix *suffix) {
    size_t mismatches = 0, reports = 0;
    for (uint64_t i = 0, end = 0;
         floe_pack_suffix_facts(suffix)->format_1 && i < floe_pack_suffix_items(suffix); i++) {
        floe_pack_item item = floe_pack_suffix_item(suffix, i);
        if (item.offset < end || !floe_fits(item.offset, item.size, floe_pack_suffix_facts(suffix)->start))
            abort();
        end = item.offset + item.size;
        mismatches += floe_hash((floe_view){pack.data + item.offset, (size_t)item.size}) != item.checksum;
    }
    must(floe_pack_verify(source, suffix, count_damage, NULL, &reports, &error));
    if (reports < mismatches) abort();
    return reports;
}

static bool read_rows(floe_source *source) {
    floe_listing_footer *footer;
    floe_listing_group *group = NULL;
    if (refused(floe_listing_footer_read(source, 1, &footer, &error))) return false;
    bool read =
        !refused(floe_listing_groups_read(source, footer, &(size_t){0}, 1, FLOE_WITH_ALL, &group, &error));
    for (uint32_t i = 0; read && i < group->end; i++) {
        floe_row row;
        floe_listing_group_row(group, i, &row);
        if (!row.path.len || row.path.len > FLOE_PATH_MAX || row.attributes.len > FLOE_ATTRIBUTES_MAX)
            abort();
    }
    floe_listing_group_free(group);
    floe_listing_footer_free(footer);
    return read;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    floe_view edits = {data + 1, size - 1};
    floe_buf pack = {0};
    floe_source *source;
    floe_pack_suffix *suffix;
    size_t length;
    must(floe_buf_set(&pack, format_1_sample(data[0] & LARGE), &error));
    must(floe_pack_seal_read(floe_cursor_at(floe_buf_view(&pack), "pack", 0), &length, &error));
    size_t start = pack.len - length;
    apply_edits(&pack, edits);
    if (!(data[0] & UNSEALED) && pack.len > start)
        floe_pack_seal(&(floe_buf){.data = pack.data + start, .len = pack.len - start}, start);
    must(floe_source_open_memory(floe_buf_view(&pack), "pack", &source, &error));
    bool damaged = refused(floe_pack_suffix_read(source, 1, &suffix, &error)) ||
                   check_items(source, floe_buf_view(&pack), suffix);
    if ((!read_rows(source) || damaged) && edits.len < 3) abort();
    floe_pack_suffix_free(suffix);
    floe_source_close(source);
    floe_buf_release(&pack);
    return 0;
}
