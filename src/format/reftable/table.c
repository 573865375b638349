/* Opens a table: checks its header and footer, and finds its sections. */
#include "format/reftable/table.h"

#include "util/crc32.h"
#include "util/cursor.h"

#include <stdlib.h>

static floe_status parse_header(floe_reftable *table, const uint8_t *header, floe_error *err) {
    floe_reftable_info *info = &table->info;
    const char *name = table->source->name;
    if (memcmp(header, "REFT", 4)) return floe_damaged(err, name, 0, "the reftable magic is missing");
    info->version = header[4];
    if (info->version != 1 && info->version != 2)
        return floe_fail(err, FLOE_UNSUPPORTED, "reftable version %u is unknown at byte 4 of %s",
                         info->version, floe_quote(name));
    info->block_size = (uint32_t)floe_load_be(header + 5, 3);
    info->min_update_index = floe_load_be(header + 8, 8);
    info->max_update_index = floe_load_be(header + 16, 8);
    if (info->min_update_index > info->max_update_index)
        return floe_damaged(err, name, 8, "the lowest update index is above the highest");
    floe_view hash = floe_view_at(header + REFTABLE_HEADER_V1, 4);
    if (info->version == 1 || !memcmp(hash.data, "sha1", 4))
        info->hash = FLOE_REFTABLE_SHA1;
    else if (!memcmp(hash.data, "s256", 4))
        info->hash = FLOE_REFTABLE_SHA256;
    else
        return floe_fail(err, FLOE_UNSUPPORTED, "the hash %s is unknown at byte 24 of %s",
                         floe_quote_view(hash), floe_quote(name));
    return FLOE_OK;
}

static floe_status read_footer(floe_reftable *table, const uint8_t *header, uint64_t at, const uint8_t *known,
                               floe_error *err) {
    floe_reftable_info *info = &table->info;
    const char *name = table->source->name;
    uint8_t footer[REFTABLE_HEADER_V2 + REFTABLE_FOOTER_FIELDS];
    size_t copied = floe_reftable_header_length(info->version), length = copied + REFTABLE_FOOTER_FIELDS;
    if (known)
        memcpy(footer, known, length);
    else
        FLOE_TRY(floe_source_read(table->source, at, length, footer, err));
    if (memcmp(footer, header, copied))
        return floe_damaged(err, name, at, "the table is cut short or its footer differs from its header");
    if (floe_crc32((floe_view){footer, length - 4}) != floe_load_be(footer + length - 4, 4))
        return floe_damaged(err, name, at, "the footer's CRC is wrong");
    const uint8_t *fields = footer + copied;
    info->ref_index_position = floe_load_be(fields, 8);
    info->object_position = floe_load_be(fields + 8, 8) >> 5;
    info->object_id_length = fields[15] & 31;
    info->object_index_position = floe_load_be(fields + 16, 8);
    info->log_position = floe_load_be(fields + 24, 8);
    info->log_index_position = floe_load_be(fields + 32, 8);
    return FLOE_OK;
}

/* Sections are placed from the last to the first, each ending at `*end`, where the next one starts. */
static bool place(floe_reftable_section *section, uint8_t type, bool present, uint64_t start, uint64_t index,
                  uint64_t *end) {
    *section = (floe_reftable_section){.type = type};
    if (!present) return !index;
    if (start >= *end || (index && (index <= start || index >= *end))) return false;
    *section = (floe_reftable_section){type, start, *end, index};
    *end = start;
    return true;
}

/* `header` has the first block's type after it. `known` is the footer, or NULL if that has to be read. */
static floe_status read_layout(floe_reftable *table, const uint8_t *header, const uint8_t *known,
                               floe_error *err) {
    floe_reftable_info *info = &table->info;
    const char *name = table->source->name;
    FLOE_TRY(parse_header(table, header, err));
    size_t first = floe_reftable_header_length(info->version);
    info->length = table->source->length;
    if (info->length < 2 * first + REFTABLE_FOOTER_FIELDS)
        return floe_damaged(err, name, info->length, "the table is cut short");
    uint64_t footer = info->length - first - REFTABLE_FOOTER_FIELDS, end = footer;
    FLOE_TRY(read_footer(table, header, footer, known, err));

    bool empty = footer == first, only_logs = !empty && header[first] == LOG_BLOCK;
    info->has_refs = !empty && header[first] == REF_BLOCK;
    info->has_logs = only_logs || info->log_position;
    if (!empty && !info->has_refs && !(only_logs && info->log_position <= first))
        return floe_damaged(err, name, first, "the first block has the wrong type");
    bool objects = info->object_position;
    if (!place(&table->logs, LOG_BLOCK, info->has_logs, info->log_position, info->log_index_position, &end) ||
        !place(&table->objects, OBJECT_BLOCK, objects, info->object_position, info->object_index_position,
               &end) ||
        !place(&table->refs, REF_BLOCK, info->has_refs, 0, info->ref_index_position, &end) ||
        (objects && (!info->object_id_length || info->object_id_length > info->hash)))
        return floe_damaged(err, name, footer, "the footer's positions do not fit the table");
    return FLOE_OK;
}

static floe_status open_table(floe_source *source, const uint8_t *header, const uint8_t *footer,
                              floe_reftable **out, floe_error *err) {
    floe_reftable table = {.source = source};
    FLOE_TRY(read_layout(&table, header, footer, err));
    if (!(*out = malloc(sizeof table))) return floe_no_memory(err);
    **out = table;
    return FLOE_OK;
}

floe_status floe_reftable_open(floe_source *source, floe_reftable **out, floe_error *err) {
    uint8_t header[REFTABLE_HEADER_V2 + 1];
    *out = NULL;
    FLOE_TRY(floe_source_read(source, 0, sizeof header, header, err));
    return open_table(source, header, NULL, out, err);
}

floe_status floe_reftable_open_refs(floe_source *source, floe_view tail, floe_reftable **out,
                                    floe_error *err) {
    enum { FOOTER = REFTABLE_HEADER_V1 + REFTABLE_FOOTER_FIELDS };
    uint8_t header[REFTABLE_HEADER_V2 + 1] = {[REFTABLE_HEADER_V1] = REF_BLOCK};
    *out = NULL;
    const uint8_t *footer = tail.len < FOOTER ? NULL : tail.data + tail.len - FOOTER;
    if (footer) memcpy(header, footer, REFTABLE_HEADER_V1);
    if (header[4] != 1) return floe_damaged(err, source->name, source->length, "the table lacks its footer");
    return open_table(source, header, footer, out, err);
}

const floe_reftable_info *floe_reftable_describe(const floe_reftable *table) { return &table->info; }

void floe_reftable_close(floe_reftable *table) { free(table); }
