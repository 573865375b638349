/* Rows and chunk checksums from the suffixes of format 1. */
#include "content/content.h"

#include <stdlib.h>

floe_status floe_content_row(floe_content *content, const floe_entry *entry, floe_cached **suffix,
                             floe_pack1_row *row, floe_error *err) {
    floe_status s = floe_suffix_get(&content->suffixes, entry->pack, suffix, err);
    if (s) return floe_content_failure(s, entry->path, err);
    if (entry->row < floe_pack1_suffix_rows((*suffix)->value)) {
        floe_pack1_suffix_row((*suffix)->value, entry->row, row);
        if (row->size == entry->size && row->checksum == entry->checksum) return FLOE_OK;
    }
    floe_suffix_drop(&content->suffixes, *suffix);
    char name[FLOE_PACK_NAME_SIZE];
    return floe_fail(err, FLOE_CORRUPT, "row %" PRIu32 " of %s is not %s, as the index says", entry->row,
                     floe_pack1_name(entry->pack, name), floe_quote(entry->path));
}

floe_status floe_content_chunks(floe_content *content, const floe_entry *entry, uint64_t *checksums,
                                size_t count, floe_error *err) {
    floe_cached *suffix;
    floe_pack1_row row;
    FLOE_TRY(floe_content_row(content, entry, &suffix, &row, err));
    size_t stored;
    const uint64_t *chunks = floe_pack1_suffix_chunks(suffix->value, entry->row, &stored);
    if (stored == count) memcpy(checksums, chunks, count * sizeof *checksums);
    floe_suffix_drop(&content->suffixes, suffix);
    if (stored == count) return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT, "the pack of %s lacks its chunk checksums", floe_quote(entry->path));
}
