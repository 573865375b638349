/* Parquet's Thrift structs as any program writes them. What is read borrows from the cursor's bytes. Numbers
 * are those of parquet.thrift, which codes.h names. */
#ifndef FLOE_FORMAT_PARQUET_METADATA_H
#define FLOE_FORMAT_PARQUET_METADATA_H

#include "format/parquet/codes.h"
#include "format/parquet/parquet.h"

enum { FLOE_PARQUET_TRAILER_BYTES = FLOE_PARQUET_LENGTH_BYTES + FLOE_PARQUET_MAGIC_BYTES };
enum { FLOE_PARQUET_UNSET = -1 };

/* The calls below each take the next struct off one of its lists. */
typedef struct {
    floe_thrift_field schema, groups, keys;
    uint64_t rows;
    floe_view created_by;
    bool is_encrypted; /* in some columns */
} floe_parquet_metadata;

/* `tail` is the end of a file. */
floe_status floe_parquet_metadata_read(floe_cursor tail, floe_parquet_metadata *out, floe_error *err);

typedef struct {
    floe_view name;
    int32_t physical, converted; /* or FLOE_PARQUET_UNSET */
    int32_t repetition, children, id, length, scale;
    floe_thrift_field logical;
} floe_parquet_element;

floe_status floe_parquet_element_read(floe_thrift_field *schema, floe_parquet_element *out, floe_error *err);
floe_status floe_parquet_key_read(floe_cursor *keys, floe_parquet_key *out, floe_error *err);
floe_status floe_parquet_group_read(floe_cursor *groups, floe_thrift_field *chunks, uint64_t *rows,
                                    floe_error *err);

typedef struct {
    int32_t physical, codec;
    uint64_t offset, length; /* of its pages, a dictionary included */
    uint64_t values, plain_length, index_offset, index_length;
    floe_thrift_field statistics;
} floe_parquet_chunk;

floe_status floe_parquet_chunk_read(floe_cursor *chunks, floe_parquet_chunk *out, floe_error *err);

/* The header of a page of any kind. Fields that its kind lacks are zero. */
typedef struct {
    int32_t kind, encoding;
    uint32_t values, plain_length, stored_length;
    int32_t definition_encoding, repetition_encoding; /* version 1 */
    uint32_t definition_length, repetition_length;    /* version 2 */
    bool is_raw;                                      /* version 2: whatever the chunk's codec is */
    bool has_crc;
    uint32_t crc;
} floe_parquet_header;

floe_status floe_parquet_header_read(floe_cursor *c, floe_parquet_header *out, floe_error *err);

#endif
