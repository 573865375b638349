/* Small reads of metadata files and the hint, which travel together in one round trip. */
#ifndef FLOE_ICEBERG_LOOKUP_H
#define FLOE_ICEBERG_LOOKUP_H

#include "iceberg/metadata_text.h"
#include "iceberg/versions.h"

/* Starts as {0}, and is left out unless it is told what to read. It must not move once it is. */
typedef struct {
    floe_read read;
    char name[FLOE_VERSION_NAME_SIZE];
    uint8_t start[FLOE_METADATA_IDENTITY_SIZE];
    bool under_way, arrived;
    floe_error error;
} floe_lookup;

void floe_lookup_whole(floe_lookup *lookup, uint64_t number);
/* The start of a file, which has its commit id. */
void floe_lookup_commit_id(floe_lookup *lookup, uint64_t number);
/* Enough of the file that has the number of `metadata` to tell whether it still is that file. */
void floe_lookup_identity(floe_lookup *lookup, const floe_metadata *metadata);
/* Only whether the file exists. */
void floe_lookup_presence(floe_lookup *lookup, uint64_t number, bool compressed);
void floe_lookup_hint(floe_lookup *lookup);

void floe_lookups_start(floe_backend *backend, floe_lookup *lookups, size_t count);
/* A file that is absent or has an impossible size is an answer, and no failure. */
floe_status floe_lookups_wait(floe_backend *backend, floe_lookup *lookups, size_t count, floe_error *err);
/* Cancels what is under way, and frees what has arrived. */
void floe_lookups_release(floe_backend *backend, floe_lookup *lookups, size_t count);

/* Empty unless it has arrived. */
floe_view floe_lookup_bytes(const floe_lookup *lookup);
/* For floe_lookup_identity: whether it found that very file. */
bool floe_lookup_matches(const floe_lookup *lookup, const floe_metadata *metadata);

#endif
