/* Any number of entries, found by a hash. It is filled first, and searched afterwards with one read of a
 * temporary file at most. */
#ifndef FLOE_OPS_IMPORT_ENTRY_TABLE_H
#define FLOE_OPS_IMPORT_ENTRY_TABLE_H

#include <floeberg/store.h>

typedef struct floe_entry_table floe_entry_table;

typedef struct {
    uint64_t hash, rank; /* records are ordered by these */
    uint64_t stamps_key; /* see stamps.h */
    floe_entry entry;    /* without its path */
} floe_entry_record;

floe_status floe_entry_table_new(size_t memory, floe_entry_table **out, floe_error *err);
void floe_entry_table_free(floe_entry_table *table);

floe_status floe_entry_table_add(floe_entry_table *table, floe_entry_record record, floe_error *err);
/* Ends the adding, and frees most of the memory. */
floe_status floe_entry_table_finish(floe_entry_table *table, floe_error *err);
/* The first record with that hash and at least that rank, or NULL. It is lent until the next call. */
floe_status floe_entry_table_find(floe_entry_table *table, uint64_t hash, uint64_t rank,
                                  const floe_entry_record **out, floe_error *err);

#endif
