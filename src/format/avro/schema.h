/* The schema in a file's header, matched with the layout that its reader wants. */
#ifndef FLOE_FORMAT_AVRO_SCHEMA_H
#define FLOE_FORMAT_AVRO_SCHEMA_H

#include "format/avro/avro.h"
#include "util/cursor.h"

/* Avro's types, as far as their encodings differ. */
typedef enum {
    FLOE_AVRO_NODE_NULL,
    FLOE_AVRO_NODE_BOOLEAN,
    FLOE_AVRO_NODE_NUMBER,
    FLOE_AVRO_NODE_BYTES,
    FLOE_AVRO_NODE_FIXED,
    FLOE_AVRO_NODE_RECORD,
    FLOE_AVRO_NODE_UNION,
    FLOE_AVRO_NODE_ARRAY,
    FLOE_AVRO_NODE_MAP
} floe_avro_node_type;

/* A type. Its children follow it in the array, each followed by its own. */
typedef struct {
    floe_avro_node_type type;
    size_t span;   /* the nodes that it takes, itself included */
    size_t height; /* 1 if it has no children */
    uint64_t size; /* the bytes of a fixed type, or the number of children */
    int64_t field_id;
    const floe_avro_field *field; /* what its value is for, or NULL to skip it */
    size_t slot;                  /* the position of `field` among its fellows */
} floe_avro_node;

/* `*out` is the root, from malloc. Depth and size are limited, and no type contains itself. */
floe_status floe_avro_schema_parse(floe_cursor json, const floe_avro_layout *layout, floe_avro_node **out,
                                   floe_error *err);

#endif
