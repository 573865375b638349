/* The numbered metadata files of a table, and the hint that points among them. */
#ifndef FLOE_ICEBERG_VERSIONS_H
#define FLOE_ICEBERG_VERSIONS_H

#include "iceberg/metadata.h"
#include "io/backend.h"

#define FLOE_HINT_NAME "metadata/version-hint.text"
/* Java reads a version's number as an int. */
enum { FLOE_VERSION_MAX = INT32_MAX, FLOE_VERSION_NAME_SIZE = 48 };

/* "metadata/v<number>.metadata.json". Returns `out`. */
const char *floe_version_name(uint64_t number, char out[FLOE_VERSION_NAME_SIZE]);

/* The name that another engine gives it when it compresses it. */
const char *floe_compressed_version_name(uint64_t number, char out[FLOE_VERSION_NAME_SIZE]);

/* The reverse of floe_version_name. False for any other name. */
bool floe_version_number(const char *name, uint64_t *number);

/* Whether a read that ended in `s` found nothing. Without the right to list, S3 says 403 for that. */
bool floe_version_is_absent(const floe_backend *backend, floe_status s);

/* Moves `*number`, which exists, on to a version whose successor did not exist when it was probed. Takes one
 * request if it is there already, and otherwise round trips that grow with the distance's logarithm. */
floe_status floe_versions_advance(floe_backend *backend, uint64_t *number, floe_error *err);

/* The checks that follow fail with FLOE_CORRUPT for a gap in the numbers, with FLOE_UNSUPPORTED if the newest
 * file is compressed, and with FLOE_DENIED for a file that exists but may not be read. */

/* Checks that `number` exists, as it must since `later` does. */
floe_status floe_versions_check_no_gap(floe_backend *backend, uint64_t number, uint64_t later,
                                       floe_error *err);
/* Checks, in one round trip, that no file hides just behind `head`, whose successor seemed absent. */
floe_status floe_versions_look_past(floe_backend *backend, uint64_t head, floe_error *err);
/* After a 403 for `number`: checks by a listing, if that is allowed, that there is no such file. */
floe_status floe_versions_check_denial(floe_backend *backend, uint64_t number, floe_error *err);
/* Checks all numbers from the lowest to the highest, by a listing. */
floe_status floe_versions_check_all(floe_backend *backend, floe_error *err);

/* What the names of a listing tell. Starts as {0}. */
typedef struct {
    uint64_t highest, highest_gzipped;
} floe_version_census;
void floe_version_census_add(floe_version_census *census, const char *name);
/* FLOE_UNSUPPORTED if the newest version is compressed. */
floe_status floe_version_census_check(const floe_version_census *census, const floe_backend *backend,
                                      floe_error *err);

/* The highest number in a listing, or 0. It checks only for compression. */
floe_status floe_versions_list(floe_backend *backend, uint64_t *out, floe_error *err);

/* As floe_catalog_load. `hint`, unless it is NULL, gets the hint's number, or 0 if that is of no use. */
floe_status floe_versions_load_head(floe_backend *backend, floe_metadata *held, uint64_t known,
                                    floe_metadata **out, uint64_t *hint, floe_error *err);

#endif
