/* The table properties in which maintenance leaves word for writers and for its own next run. */
#ifndef FLOE_TABLE_PROPERTIES_H
#define FLOE_TABLE_PROPERTIES_H

#include "iceberg/metadata.h"
#include "util/text.h"

#include <stdio.h>

/* Grows with each commit of gc. */
#define FLOE_GC_RUNS "floeberg.gc-runs"
/* In seconds by the storage's clock. gc may remove an older object that no version reaches. Never falls. */
#define FLOE_GC_CUTOFF "floeberg.gc-cutoff"
/* The numbers, between commas, of metadata files whose dropped snapshots and packs may still have objects. */
#define FLOE_GC_PENDING "floeberg.gc-pending"
/* Grows with each commit of purge, which may remove any object written before it that no version reaches. */
#define FLOE_PURGE_EPOCH "floeberg.purge-epoch"
/* When `repair` last ran, in seconds by the storage's clock. gc keeps what it left for a while. */
#define FLOE_REPAIRED "floeberg.repaired"
/* Followed by a snapshot's id: when, in milliseconds, a ref last left it other than by a commit. */
#define FLOE_RELEASED_PREFIX "floeberg.released."

enum { FLOE_RELEASED_KEY_SIZE = sizeof FLOE_RELEASED_PREFIX + FLOE_DECIMAL_SIZE };
static inline const char *floe_released_key(int64_t snapshot_id, char out[FLOE_RELEASED_KEY_SIZE]) {
    snprintf(out, FLOE_RELEASED_KEY_SIZE, FLOE_RELEASED_PREFIX "%" PRId64, snapshot_id);
    return out;
}

static inline bool floe_before_cutoff(int64_t modified_us, uint64_t cutoff_s) {
    return modified_us < 0 || (uint64_t)modified_us / 1000000 < cutoff_s;
}

/* 0 if the property is absent. */
static inline uint64_t floe_property_number(const floe_metadata *metadata, const char *key) {
    uint64_t number;
    return floe_parse_decimal(floe_view_of(floe_metadata_property(metadata, key)), &number) ? number : 0;
}

static inline bool floe_property_differs(const floe_metadata *a, const floe_metadata *b, const char *key) {
    return floe_property_number(a, key) != floe_property_number(b, key);
}

/* Whether a commit of gc or purge lies between the two, after which objects may have been removed. */
static inline bool floe_sweeps_differ(const floe_metadata *a, const floe_metadata *b) {
    return floe_property_differs(a, b, FLOE_GC_RUNS) || floe_property_differs(a, b, FLOE_PURGE_EPOCH);
}

#endif
