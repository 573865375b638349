/* The names of the catalog's objects. Private, except to repair. */
#ifndef FLOE_ICEBERG_CATALOG_NAMES_H
#define FLOE_ICEBERG_CATALOG_NAMES_H

#include <floeberg/base.h>

#define FLOE_HINT_NAME "metadata/version-hint.text"
#define FLOE_METADATA_NAME_START "metadata/v"

/* Java reads the number as an int. */
enum { FLOE_METADATA_NUMBER_MAX = INT32_MAX, FLOE_METADATA_NAME_SIZE = 48 };

/* "metadata/v<number>.metadata.json". Returns `out`. */
const char *floe_metadata_name(uint64_t number, char out[FLOE_METADATA_NAME_SIZE]);
/* The name that another engine gives the file when it compresses it. */
const char *floe_metadata_compressed_name(uint64_t number, char out[FLOE_METADATA_NAME_SIZE]);

/* The reverse of either. 0 for any other name. */
uint64_t floe_metadata_number(const char *name, bool compressed);

#endif
