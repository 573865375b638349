/* Turns the schema of any Parquet file into types, with the levels that tell their nulls and lists apart. */
#ifndef FLOE_FORMAT_PARQUET_TREE_H
#define FLOE_FORMAT_PARQUET_TREE_H

#include "format/parquet/metadata.h"
#include "util/dataframe.h"

/* How a type is stored. A leaf is a type without children, and has a chunk in each row group. */
typedef struct {
    uint32_t defined;  /* from this definition level on it is not null. A list has elements above it */
    uint32_t repeated; /* the repetition level of a list's later elements, or a leaf's highest */
    size_t first_leaf, end_leaf;
    int32_t physical; /* these three for a leaf */
    size_t width;     /* 0 for booleans and byte arrays */
    bool is_unsigned;
} floe_parquet_node;

typedef struct {
    floe_data_type *types;    /* the first is a struct of the columns */
    floe_parquet_node *nodes; /* one for each type */
    size_t count, cap, leaves;
} floe_parquet_tree;

/* The names borrow from `schema`. Release `out` after a failure too. */
floe_status floe_parquet_tree_read(floe_thrift_field schema, floe_parquet_tree *out, floe_error *err);
void floe_parquet_tree_release(floe_parquet_tree *tree);

static inline floe_parquet_node *floe_parquet_node_of(const floe_parquet_tree *tree,
                                                      const floe_data_type *type) {
    return &tree->nodes[type - tree->types];
}

#endif
