/* Packs of format 1: Parquet files whose rows are files, with their names and their bytes. */
#ifndef FLOE_PACK_FORMAT1_PACK1_H
#define FLOE_PACK_FORMAT1_PACK1_H

#include "format/parquet/parquet.h"
#include "pack/pack.h"

/* "data/<16 hex digits>.parquet". */
const char *floe_pack1_name(uint64_t id, char out[FLOE_PACK_NAME_SIZE]);
/* The reverse. False for any other name. */
bool floe_pack1_id(const char *name, uint64_t *id);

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

/* The entry for a row of a pack, without a path. */
floe_entry floe_pack1_entry_of_row(const floe_pack1_row *row, uint64_t pack, uint64_t index);
/* The reverse, for a new row: it has no offset and no lineage. */
floe_pack1_row floe_pack1_row_of_entry(const floe_entry *entry, floe_view attributes);

/* ---- Writing ---- */

typedef struct floe_pack1_writer floe_pack1_writer;

/* Whether a pack is under half of each limit, so that two such fit in one. `text` is the bytes of its paths
 * and attributes. */
bool floe_pack1_is_small(const floe_pack_options *options, uint64_t bytes, uint64_t rows, uint64_t text);

/* It has no name yet, and its bounds are lent by the writer. */
typedef struct {
    uint64_t rows, file_size, split_offset;
    uint64_t column_sizes[FLOE_TABLE_FIELDS], null_counts[FLOE_TABLE_FIELDS];
    floe_view lower_bounds[FLOE_TABLE_FIELDS], upper_bounds[FLOE_TABLE_FIELDS];
} floe_pack1_summary;

/* Holds a summary's bounds. */
typedef struct {
    uint64_t rows;
    floe_parquet_column columns[FLOE_TABLE_FIELDS + 2];
    size_t column_count;
} floe_pack1_footer;

/* Borrows `upload`, which is empty, and which the caller finishes after floe_pack1_writer_finish. After any
 * failure a writer can only be freed. */
floe_status floe_pack1_writer_new(floe_upload *upload, const floe_pack_options *options,
                                  floe_pack1_writer **out, floe_error *err);
void floe_pack1_writer_free(floe_pack1_writer *writer);

/* Whether `row` still belongs in this pack, by bytes, rows and the size of the suffix. True while empty. */
bool floe_pack1_writer_has_room(const floe_pack1_writer *writer, const floe_pack1_row *row);

/* Adds a file that lies in memory. The caller has checked the row, and has set its size and checksum. */
floe_status floe_pack1_writer_add(floe_pack1_writer *writer, const floe_pack1_row *row, floe_view content,
                                  floe_error *err);

/* Adds a file in pieces, without holding it, and computes its checksum. The pieces must add up to
 * `row->size`, except in a large pack, which takes the size from them. */
floe_status floe_pack1_writer_begin(floe_pack1_writer *writer, const floe_pack1_row *row, floe_error *err);
floe_status floe_pack1_writer_write(floe_pack1_writer *writer, floe_view piece, floe_error *err);
floe_status floe_pack1_writer_end(floe_pack1_writer *writer, floe_error *err);

/* How many of the rows added so far have their offset, which is known once their page is written. */
uint64_t floe_pack1_writer_placed(const floe_pack1_writer *writer);
/* Ends the open page, so that every row is placed. */
floe_status floe_pack1_writer_flush(floe_pack1_writer *writer, floe_error *err);
/* A placed row. Its views last until the next row is added, and also after floe_pack1_writer_finish. */
void floe_pack1_writer_row(const floe_pack1_writer *writer, uint64_t index, floe_pack1_row *out);

/* A row's attributes can change until the pack is finished. floe_pack1_writer_row shows that only then. */
bool floe_pack1_writer_can_amend(const floe_pack1_writer *writer, floe_view attributes);
floe_status floe_pack1_writer_amend(floe_pack1_writer *writer, uint64_t index, floe_view attributes,
                                    floe_error *err);
/* The latest attributes of any row, until the next change. */
floe_view floe_pack1_writer_attributes(const floe_pack1_writer *writer, uint64_t index);

/* Places all rows (at least one), marks the suffix on the upload and writes it. */
floe_status floe_pack1_writer_finish(floe_pack1_writer *writer, floe_pack1_summary *out, floe_error *err);

/* ---- Reading ---- */

/* A pack's decoded and checked suffix. It does not change, so threads may share it. */
typedef struct floe_pack1_suffix floe_pack1_suffix;

/* Reads the suffix in at most two requests, and leaves it in a hot tier, if `backend` has one. A suffix
 * that the tier holds costs no request. `flags` are added to the reads. A suffix that seems damaged is read
 * once more, from cold storage. Paths and attributes are checked for their length only. */
floe_status floe_pack1_suffix_load(floe_backend *backend, uint64_t id, unsigned flags,
                                   floe_pack1_suffix **out, floe_error *err);
/* The same for a pack whose rows and length are known. That mostly saves the second request. */
floe_status floe_pack1_suffix_load_known(floe_backend *backend, uint64_t id, unsigned flags, uint64_t rows,
                                         uint64_t file_size, floe_pack1_suffix **out, floe_error *err);
floe_status floe_pack1_suffix_read(floe_source *source, floe_pack1_suffix **out, floe_error *err);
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
