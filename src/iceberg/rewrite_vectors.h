/* Rewrites one Puffin file of deletion vectors. */
#ifndef FLOE_ICEBERG_REWRITE_VECTORS_H
#define FLOE_ICEBERG_REWRITE_VECTORS_H

#include "iceberg/rewrite.h"

/* Starts as {0}. The caller frees `moves`. */
typedef struct {
    char name[32]; /* of the new file */
    uint64_t size;
    struct floe_vector_move *moves;
    size_t count, cap;
} floe_moved_vectors;

/* The fate of the file at a stored path, and in `*new_path`, from malloc, its path from now on, or NULL if
 * that stays. `*name` points into `path`. A file outside the table stays as it is. */
floe_status floe_rewrite_path(const floe_rewrite_rules *rules, const char *path, const char **name,
                              floe_file_fate *fate, char **new_path, floe_error *err);

/* Writes a Puffin file with those vectors of `old`'s file whose data files get another path. */
floe_status floe_rewrite_vectors(const floe_rewrite_rules *rules, const floe_vector_place *old,
                                 floe_moved_vectors *out, floe_error *err);

/* Where the vector at `offset` went, with a cardinality of 0 if it was dropped. False if there was none. */
bool floe_moved_vector(const floe_moved_vectors *moved, uint64_t offset, floe_vector_place *out);

#endif
