/* Reads the structs of parquet.thrift. */
#include "format/parquet/metadata.h"

/* Narrows `c` from the end of a file to its footer. */
static floe_status find_footer(floe_cursor *c, floe_error *err) {
    if (floe_cursor_left(c) < FLOE_PARQUET_TRAILER_BYTES)
        return floe_cursor_fail(c, err, "the footer is cut short");
    size_t end = c->in.len - FLOE_PARQUET_TRAILER_BYTES, room = end - c->pos;
    uint64_t length = floe_load_le(c->in.data + end, FLOE_PARQUET_LENGTH_BYTES);
    c->pos = end;
    if (!floe_view_equal(floe_view_from(c->in, end + FLOE_PARQUET_LENGTH_BYTES),
                         floe_view_of(FLOE_PARQUET_MAGIC)))
        return floe_cursor_fail(c, err, "the Parquet trailer is missing");
    if (length > room) return floe_cursor_fail(c, err, "the footer's length is too great");
    c->pos = end - (size_t)length;
    c->in.len = end;
    return FLOE_OK;
}

floe_status floe_parquet_metadata_read(floe_cursor tail, floe_parquet_metadata *out, floe_error *err) {
    enum { SCHEMA = 2, ROWS = 3, GROUPS = 4, KEYS = 5, CREATED_BY = 6, ENCRYPTION = 8, FIELDS };
    static const uint8_t shape[] = {[SCHEMA] = NEED_LIST,
                                    [ROWS] = NEED_I64,
                                    [GROUPS] = NEED_LIST,
                                    [KEYS] = FLOE_THRIFT_LIST,
                                    [CREATED_BY] = FLOE_THRIFT_BINARY,
                                    [ENCRYPTION] = FLOE_THRIFT_STRUCT};
    floe_thrift_field f[FIELDS];
    FLOE_TRY(find_footer(&tail, err));
    FLOE_TRY(floe_thrift_read(&tail, "the footer", shape, FIELDS, f, err));
    *out = (floe_parquet_metadata){.schema = f[SCHEMA],
                                   .groups = f[GROUPS],
                                   .keys = f[KEYS],
                                   .rows = (uint64_t)f[ROWS].number,
                                   .created_by = floe_thrift_bytes(&f[CREATED_BY]),
                                   .is_encrypted = f[ENCRYPTION].present};
    return FLOE_OK;
}

floe_status floe_parquet_element_read(floe_thrift_field *schema, floe_parquet_element *out, floe_error *err) {
    enum { TYPE = 1, LENGTH, REPETITION, NAME, CHILDREN, CONVERTED, SCALE, ID = 9, LOGICAL, FIELDS };
    static const uint8_t shape[] = {[TYPE] = MAY_I32,
                                    [LENGTH] = FLOE_THRIFT_I32,
                                    [REPETITION] = MAY_I32,
                                    [NAME] = FLOE_THRIFT_BINARY,
                                    [CHILDREN] = MAY_I32,
                                    [CONVERTED] = MAY_I32,
                                    [SCALE] = FLOE_THRIFT_I32,
                                    [ID] = FLOE_THRIFT_I32,
                                    [LOGICAL] = FLOE_THRIFT_STRUCT};
    floe_thrift_field f[FIELDS];
    if (schema->number <= 0) return floe_cursor_fail(&schema->body, err, "the schema is cut short");
    schema->number--;
    FLOE_TRY(floe_thrift_read(&schema->body, "the schema", shape, FIELDS, f, err));
    *out = (floe_parquet_element){.name = floe_thrift_bytes(&f[NAME]),
                                  .physical = f[TYPE].present ? (int32_t)f[TYPE].number : FLOE_PARQUET_UNSET,
                                  .converted = f[CONVERTED].present ? (int32_t)f[CONVERTED].number
                                                                    : FLOE_PARQUET_UNSET,
                                  .repetition = (int32_t)f[REPETITION].number,
                                  .children = (int32_t)f[CHILDREN].number,
                                  .id = (int32_t)f[ID].number,
                                  .length = (int32_t)f[LENGTH].number,
                                  .scale = (int32_t)f[SCALE].number,
                                  .logical = f[LOGICAL]};
    return FLOE_OK;
}

floe_status floe_parquet_key_read(floe_cursor *keys, floe_parquet_key *out, floe_error *err) {
    enum { KEY = 1, VALUE = 2, FIELDS };
    static const uint8_t shape[] = {[KEY] = NEED_BINARY, [VALUE] = FLOE_THRIFT_BINARY};
    floe_thrift_field f[FIELDS];
    FLOE_TRY(floe_thrift_read(keys, "a key-value pair", shape, FIELDS, f, err));
    *out = (floe_parquet_key){floe_thrift_bytes(&f[KEY]), floe_thrift_bytes(&f[VALUE])};
    return FLOE_OK;
}

floe_status floe_parquet_group_read(floe_cursor *groups, floe_thrift_field *chunks, uint64_t *rows,
                                    floe_error *err) {
    enum { COLUMNS = 1, ROWS = 3, FIELDS };
    static const uint8_t shape[] = {[COLUMNS] = NEED_LIST, [ROWS] = NEED_I64};
    floe_thrift_field f[FIELDS];
    FLOE_TRY(floe_thrift_read(groups, "a row group", shape, FIELDS, f, err));
    *chunks = f[COLUMNS];
    *rows = (uint64_t)f[ROWS].number;
    return FLOE_OK;
}

floe_status floe_parquet_chunk_read(floe_cursor *chunks, floe_parquet_chunk *out, floe_error *err) {
    enum { FILE_PATH = 1, META = 3, INDEX_OFFSET = 4, INDEX_LENGTH = 5, CHUNK_FIELDS };
    enum {
        TYPE = 1,
        CODEC = 4,
        VALUES,
        PLAIN_LENGTH,
        LENGTH,
        OFFSET = 9,
        DICTIONARY = 11,
        STATISTICS,
        FIELDS
    };
    static const uint8_t chunk_shape[] = {[FILE_PATH] = FLOE_THRIFT_BINARY,
                                          [META] = NEED_STRUCT,
                                          [INDEX_OFFSET] = MAY_I64,
                                          [INDEX_LENGTH] = MAY_I32};
    static const uint8_t shape[] = {[TYPE] = NEED_I32,
                                    [CODEC] = NEED_I32,
                                    [VALUES] = NEED_I64,
                                    [PLAIN_LENGTH] = NEED_I64,
                                    [LENGTH] = NEED_I64,
                                    [OFFSET] = NEED_I64,
                                    [DICTIONARY] = FLOE_THRIFT_I64,
                                    [STATISTICS] = FLOE_THRIFT_STRUCT};
    floe_thrift_field chunk[CHUNK_FIELDS], f[FIELDS];
    FLOE_TRY(floe_thrift_read(chunks, "a column chunk", chunk_shape, CHUNK_FIELDS, chunk, err));
    if (floe_thrift_bytes(&chunk[FILE_PATH]).len)
        return floe_parquet_beyond(&chunk[FILE_PATH].body, err, "a column that lies in another file");
    FLOE_TRY(floe_thrift_read(&chunk[META].body, "a column's metadata", shape, FIELDS, f, err));
    /* Writers put 0 for a page that the chunk lacks. */
    int64_t dictionary = f[DICTIONARY].number, data = f[OFFSET].number;
    *out = (floe_parquet_chunk){
        .physical = (int32_t)f[TYPE].number,
        .codec = (int32_t)f[CODEC].number,
        .offset = (uint64_t)(dictionary > 0 && (dictionary < data || !data) ? dictionary : data),
        .length = (uint64_t)f[LENGTH].number,
        .values = (uint64_t)f[VALUES].number,
        .plain_length = (uint64_t)f[PLAIN_LENGTH].number,
        .index_offset = (uint64_t)chunk[INDEX_OFFSET].number,
        .index_length = (uint64_t)chunk[INDEX_LENGTH].number,
        .statistics = f[STATISTICS]};
    return FLOE_OK;
}

/* ---- Pages ---- */

/* A dictionary's header starts as that of a page of version 1 does. */
static floe_status read_version_1(floe_cursor *c, floe_parquet_header *out, floe_error *err) {
    enum { VALUES = 1, ENCODING, DEFINITIONS, REPETITIONS, FIELDS };
    static const uint8_t shape[] = {
        [VALUES] = NEED_I32, [ENCODING] = NEED_I32, [DEFINITIONS] = NEED_I32, [REPETITIONS] = MAY_I32};
    floe_thrift_field f[FIELDS];
    bool is_data = out->kind == PAGE_DATA;
    FLOE_TRY(floe_thrift_read(c, is_data ? "a data page header" : "a dictionary's header", shape,
                              is_data ? FIELDS : DEFINITIONS, f, err));
    out->values = (uint32_t)f[VALUES].number;
    out->encoding = (int32_t)f[ENCODING].number;
    if (is_data) out->definition_encoding = (int32_t)f[DEFINITIONS].number;
    if (is_data) out->repetition_encoding = (int32_t)f[REPETITIONS].number;
    return FLOE_OK;
}

static floe_status read_version_2(floe_cursor *c, floe_parquet_header *out, floe_error *err) {
    enum { VALUES = 1, ENCODING = 4, DEFINITIONS, REPETITIONS, IS_COMPRESSED, FIELDS };
    static const uint8_t shape[] = {[VALUES] = NEED_I32,
                                    [ENCODING] = NEED_I32,
                                    [DEFINITIONS] = NEED_I32,
                                    [REPETITIONS] = NEED_I32,
                                    [IS_COMPRESSED] = FLOE_THRIFT_BOOL};
    floe_thrift_field f[FIELDS];
    FLOE_TRY(floe_thrift_read(c, "a data page header", shape, FIELDS, f, err));
    out->values = (uint32_t)f[VALUES].number;
    out->encoding = (int32_t)f[ENCODING].number;
    out->definition_length = (uint32_t)f[DEFINITIONS].number;
    out->repetition_length = (uint32_t)f[REPETITIONS].number;
    out->is_raw = f[IS_COMPRESSED].present && !f[IS_COMPRESSED].number;
    return FLOE_OK;
}

floe_status floe_parquet_header_read(floe_cursor *c, floe_parquet_header *out, floe_error *err) {
    enum { TYPE = 1, PLAIN_LENGTH, STORED_LENGTH, CRC, DATA, DICTIONARY = 7, DATA_2, FIELDS };
    static const uint8_t shape[] = {[TYPE] = NEED_I32,
                                    [PLAIN_LENGTH] = NEED_I32,
                                    [STORED_LENGTH] = NEED_I32,
                                    [CRC] = FLOE_THRIFT_I32,
                                    [DATA] = FLOE_THRIFT_STRUCT,
                                    [DICTIONARY] = FLOE_THRIFT_STRUCT,
                                    [DATA_2] = FLOE_THRIFT_STRUCT};
    floe_thrift_field f[FIELDS];
    FLOE_TRY(floe_thrift_read(c, "a page header", shape, FIELDS, f, err));
    *out = (floe_parquet_header){.kind = (int32_t)f[TYPE].number,
                                 .plain_length = (uint32_t)f[PLAIN_LENGTH].number,
                                 .stored_length = (uint32_t)f[STORED_LENGTH].number,
                                 .has_crc = f[CRC].present,
                                 .crc = (uint32_t)f[CRC].number};
    switch (out->kind) {
    case PAGE_DATA: return read_version_1(&f[DATA].body, out, err);
    case PAGE_DICTIONARY: return read_version_1(&f[DICTIONARY].body, out, err);
    case PAGE_DATA_2: return read_version_2(&f[DATA_2].body, out, err);
    default: return FLOE_OK;
    }
}
