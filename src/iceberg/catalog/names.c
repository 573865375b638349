/* Spells and reads the names of metadata files. */
#include "iceberg/catalog/objects.h"

#include "util/text.h"

#include <stdio.h>

#define PLAIN_END ".metadata.json"
#define COMPRESSED_END ".gz" PLAIN_END

const char *floe_metadata_name(uint64_t number, char out[FLOE_METADATA_NAME_SIZE]) {
    snprintf(out, FLOE_METADATA_NAME_SIZE, FLOE_METADATA_NAME_START "%" PRIu64 PLAIN_END, number);
    return out;
}

const char *floe_metadata_compressed_name(uint64_t number, char out[FLOE_METADATA_NAME_SIZE]) {
    snprintf(out, FLOE_METADATA_NAME_SIZE, FLOE_METADATA_NAME_START "%" PRIu64 COMPRESSED_END, number);
    return out;
}

uint64_t floe_metadata_number(const char *name, bool compressed) {
    if (!floe_view_starts(floe_view_of(name), floe_view_of(FLOE_METADATA_NAME_START))) return 0;
    const char *digits = name + strlen(FLOE_METADATA_NAME_START);
    size_t length = strspn(digits, "0123456789");
    uint64_t number;
    bool good = *digits != '0' && !strcmp(digits + length, compressed ? COMPRESSED_END : PLAIN_END) &&
                floe_parse_decimal(floe_view_at(digits, length), &number) &&
                number <= FLOE_METADATA_NUMBER_MAX;
    return good ? number : 0;
}
