/* Compares manifest entries with the footer of their Puffin file. */
#include "format/dv/footer_check.h"

#include <floeberg/puffin.h>

#include "format/dv/encoding.h"
#include "util/cursor.h"
#include "util/text.h"

#include <stdlib.h>

typedef const floe_puffin_blob *blob_ref;

static int by_place(const void *left, const void *right) {
    blob_ref a = *(const blob_ref *)left, b = *(const blob_ref *)right;
    return a->offset != b->offset ? floe_order(a->offset, b->offset) : floe_order(a->length, b->length);
}

static const char *property_of(blob_ref blob, const char *key) {
    const char *value = floe_puffin_find_property(blob->properties, blob->property_count, key);
    return value ? value : "";
}

static floe_status differs(const floe_dv_entry *entry, const char *what, const char *value, floe_error *err) {
    return floe_damaged(err, entry->puffin_file, (uint64_t)entry->offset,
                        "the footer gives another %s, %s, for the deletion vector", what, floe_quote(value));
}

static floe_status check_entry(const floe_dv_entry *entry, const blob_ref *sorted, size_t count,
                               floe_error *err) {
    blob_ref place =
        &(floe_puffin_blob){.offset = (uint64_t)entry->offset, .length = (uint64_t)entry->length};
    const blob_ref *found = bsearch(&place, sorted, count, sizeof(blob_ref), by_place);
    if (!found)
        return floe_damaged(err, entry->puffin_file, place->offset,
                            "the footer lists no blob of %" PRIu64 " bytes", place->length);
    blob_ref blob = *found;
    const char *data_file = property_of(blob, FLOE_DV_DATA_FILE_KEY);
    const char *digits = property_of(blob, FLOE_DV_CARDINALITY_KEY);
    uint64_t cardinality;
    if (strcmp(blob->type, FLOE_DV_BLOB_TYPE)) return differs(entry, "type", blob->type, err);
    if (blob->codec) return differs(entry, "codec", blob->codec, err);
    if (strcmp(data_file, entry->data_file)) return differs(entry, "data file", data_file, err);
    if (!floe_parse_decimal(floe_view_of(digits), &cardinality) ||
        cardinality != (uint64_t)entry->cardinality)
        return differs(entry, "cardinality", digits, err);
    return FLOE_OK;
}

floe_status floe_dv_check_footer(floe_source *source, const floe_dv_entry *const *entries, size_t count,
                                 floe_error *err) {
    floe_puffin *puffin;
    FLOE_TRY(floe_puffin_open(source, NULL, &puffin, err));
    size_t blob_count = floe_puffin_blob_count(puffin);
    blob_ref *sorted = calloc(blob_count + 1, sizeof(blob_ref));
    floe_status s = sorted ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < blob_count; i++) sorted[i] = floe_puffin_blob_at(puffin, i);
    if (!s) qsort(sorted, blob_count, sizeof(blob_ref), by_place);
    for (size_t i = 0; !s && i < count; i++) s = check_entry(entries[i], sorted, blob_count, err);
    free(sorted);
    floe_puffin_close(puffin);
    return s;
}
