/* Numbers from parquet.thrift, and short names for the rules by which its structs are read. */
#ifndef FLOE_FORMAT_PARQUET_CODES_H
#define FLOE_FORMAT_PARQUET_CODES_H

#include "format/parquet/thrift.h"

enum {
    TYPE_BOOLEAN = 0,
    TYPE_INT32 = 1,
    TYPE_INT64 = 2,
    TYPE_INT96 = 3,
    TYPE_FLOAT = 4,
    TYPE_DOUBLE = 5,
    TYPE_BYTE_ARRAY = 6,
    TYPE_FIXED = 7
};
enum { REPETITION_REQUIRED = 0, REPETITION_OPTIONAL = 1, REPETITION_REPEATED = 2 };
enum { CONVERTED_UTF8 = 0, CONVERTED_LIST = 3, CONVERTED_DATE = 6, CONVERTED_TIMESTAMP_MICROS = 10 };
enum {
    LOGICAL_STRING = 1,
    LOGICAL_LIST = 3,
    LOGICAL_DATE = 6,
    LOGICAL_TIMESTAMP = 8,
    UNIT_MICROS = 2,
    ORDER_BY_TYPE = 1
};
enum {
    ENCODING_PLAIN = 0,
    ENCODING_PLAIN_DICTIONARY = 2,
    ENCODING_RLE = 3,
    ENCODING_DELTA = 5,
    ENCODING_DELTA_LENGTHS = 6,
    ENCODING_DELTA_STRINGS = 7,
    ENCODING_DICTIONARY = 8,
    ENCODING_SPLIT = 9
};
enum { CODEC_NONE, CODEC_SNAPPY, CODEC_GZIP, CODEC_LZO, CODEC_BROTLI, CODEC_LZ4, CODEC_ZSTD, CODEC_LZ4_RAW };
enum { PAGE_DATA = 0, PAGE_DICTIONARY = 2, PAGE_DATA_2 = 3 };

enum {
    MAY_I32 = FLOE_THRIFT_I32 | FLOE_THRIFT_NATURAL,
    MAY_I64 = FLOE_THRIFT_I64 | FLOE_THRIFT_NATURAL,
    NEED_I32 = MAY_I32 | FLOE_THRIFT_REQUIRED,
    NEED_I64 = MAY_I64 | FLOE_THRIFT_REQUIRED,
    NEED_BINARY = FLOE_THRIFT_BINARY | FLOE_THRIFT_REQUIRED,
    NEED_LIST = FLOE_THRIFT_LIST | FLOE_THRIFT_REQUIRED,
    NEED_STRUCT = FLOE_THRIFT_STRUCT | FLOE_THRIFT_REQUIRED
};

/* FLOE_UNSUPPORTED, for Parquet beyond the part that is read here. */
#define floe_parquet_beyond(c, err, feature)                                                                 \
    floe_fail(err, FLOE_UNSUPPORTED, "cannot read %s at byte %" PRIu64 " of %s", feature,                    \
              (c)->base + (c)->pos, floe_quote((c)->object))

#endif
