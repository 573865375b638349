/* The manifest entries of what a change adds. */
#ifndef FLOE_ICEBERG_ENTRY_H
#define FLOE_ICEBERG_ENTRY_H

#include "iceberg/change.h"
#include "iceberg/manifest.h"

/* Starts as {0}, and serves for one entry after another. */
typedef struct {
    floe_avro_value values[FLOE_ENTRY_FIELDS];
    floe_buf items[FLOE_ENTRY_FIELDS];
} floe_new_entry;

void floe_new_entry_release(floe_new_entry *entry);

/* Both borrow the paths, which are as stored. */
floe_status floe_new_entry_of_file(floe_new_entry *entry, int64_t snapshot_id, const char *path,
                                   const floe_new_file *file, floe_error *err);
floe_status floe_new_entry_of_vector(floe_new_entry *entry, int64_t snapshot_id, const char *path,
                                     const char *data_path, const floe_vector_place *place, floe_error *err);

#endif
