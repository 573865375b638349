/* Packs of format 1: Parquet files whose rows are files, with their names and their bytes. */
#ifndef FLOE_PACK_FORMAT1_H
#define FLOE_PACK_FORMAT1_H

#include "format/parquet/parquet.h"
#include "pack/pack.h"

typedef struct {
    floe_view path;
    uint64_t size;
    int64_t modified_us;
    uint64_t checksum;
    uint32_t mode;
    floe_view attributes; /* a JSON object, or empty for none */
    uint64_t offset;      /* of the content, in the pack */
    /* Row lineage, written out only in a pack that rows were moved to. Negative where it is inherited. */
    int64_t row_id, updated_sequence_number;
} floe_pack1_row;

/* A pack's decoded and checked suffix. It does not change, so threads may share it. */
typedef struct floe_pack1_suffix floe_pack1_suffix;

/* Decodes the suffix that fills `c`, whose seal has been checked. Paths and attributes are checked for their
 * length only. */
floe_status floe_pack1_suffix_decode(floe_cursor c, floe_pack1_suffix **out, floe_error *err);
void floe_pack1_suffix_free(floe_pack1_suffix *suffix);

uint64_t floe_pack1_suffix_rows(const floe_pack1_suffix *suffix);
/* The length of the whole pack, and where its suffix starts. */
uint64_t floe_pack1_suffix_file_size(const floe_pack1_suffix *suffix);
uint64_t floe_pack1_suffix_start(const floe_pack1_suffix *suffix);
/* The memory that it takes. */
size_t floe_pack1_suffix_footprint(const floe_pack1_suffix *suffix);
/* Moves the rows of an unshared suffix to a mapped temporary file, or returns false and changes nothing. */
bool floe_pack1_suffix_spill(floe_pack1_suffix *suffix);
/* The row's views last as long as the suffix. */
void floe_pack1_suffix_row(const floe_pack1_suffix *suffix, uint64_t index, floe_pack1_row *out);
/* The XXH3 of each chunk of a row's content. NULL, with a count of 0, for a file that has none. */
const uint64_t *floe_pack1_suffix_chunks(const floe_pack1_suffix *suffix, uint64_t index, size_t *count);

/* Gets a damaged row, or UINT64_MAX for damage to the framing between rows, which only other engines read.
 * Any status but FLOE_OK ends the check. Without a visitor, the first damage does, as FLOE_CORRUPT. */
typedef floe_status (*floe_pack1_damage_visitor)(void *context, uint64_t row, const floe_error *damage,
                                                 floe_error *err);
/* Told of each stretch of bytes that has been checked. Any status but FLOE_OK ends the check. May be NULL. */
typedef floe_status (*floe_pack1_progress)(void *context, uint64_t bytes, floe_error *err);

/* Streams everything before the suffix, with read-ahead and in bounded memory, and checks every byte: each
 * row against its checksums, the framing against what the writer would have written. */
floe_status floe_pack1_verify(floe_source *source, const floe_pack1_suffix *suffix,
                              floe_pack1_damage_visitor damaged, floe_pack1_progress progress, void *context,
                              floe_error *err);

#endif
