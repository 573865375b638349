/* What the tier holds of one object: pieces, and a record that lists them. The record has a name that follows
 * from the object's, so one read finds every piece and no process needs to remember anything. */
#ifndef FLOE_IO_CACHE_COPY_H
#define FLOE_IO_CACHE_COPY_H

#include "io/cache/piece.h"

typedef struct {
    floe_hot_storage *storage;
    const char *stem;
    uint64_t object_size; /* 0 if it is not known */
    floe_piece *pieces;   /* by their start. They may overlap, and their files may be gone */
    size_t count, cap;
} floe_hot_copy;

/* Borrows both. The copy is empty if its record is missing or damaged. */
floe_hot_copy floe_hot_copy_load(floe_hot_storage *storage, const char *stem);
void floe_hot_copy_release(floe_hot_copy *copy);

/* The length of the longest piece that ends where the object does, or 0. */
uint64_t floe_hot_copy_suffix_length(const floe_hot_copy *copy);

/* Fills what it can of `range` from both ends, and returns the rest. Pieces that fail are removed. */
floe_range floe_hot_copy_read(floe_hot_copy *copy, floe_range range);

/* Finishes a piece, and adds it in place of those that it covers. */
void floe_hot_copy_add(const char *stem, floe_piece_writer *writer);
/* Removes the record and the pieces that it lists. */
void floe_hot_copy_drop(floe_hot_storage *storage, const char *stem);

#endif
