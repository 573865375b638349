/* The catalog's objects: their names, and the hint. Private, except to repair. */
#ifndef FLOE_ICEBERG_CATALOG_OBJECTS_H
#define FLOE_ICEBERG_CATALOG_OBJECTS_H

#include "util/env.h"

#include <floeberg/backend.h>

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

/* ---- The hint (hint.c): the head's number, which floeberg checks and other engines trust ---- */

enum { FLOE_HINT_MAX = 64 };

/* 0 if it is of no use. */
uint64_t floe_hint_parse(floe_view text);

/* 0 if it is missing or malformed. */
floe_status floe_hint_read(floe_backend *backend, uint64_t *out, floe_error *err);

/* `*hint` was read when `head` existed. If it lags and `head` is only moments old, its writer may be just
 * about to write the hint, so this waits for that and reads `*hint` again. */
floe_status floe_hint_await(floe_backend *backend, const floe_env *env, uint64_t head, uint64_t *hint,
                            floe_error *err);

/* Makes the hint name `newest`, which exists, or a later file that has come meanwhile. */
floe_status floe_hint_write(floe_backend *backend, uint64_t newest, floe_error *err);

#endif
