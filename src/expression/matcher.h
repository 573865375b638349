/* The inside of a matcher, and the walk through a filter that rows and bounds share. */
#ifndef FLOE_EXPRESSION_MATCHER_H
#define FLOE_EXPRESSION_MATCHER_H

#include "expression/tree.h"

typedef struct {
    const floe_parquet_field *field; /* in the version. NULL for a label without a column */
    const floe_listing_cell *cells;  /* in the group at hand. NULL if its values are in the rows */
    floe_parquet_type cell_type;
    bool met; /* in the JSON of a row */
} floe_name_source;

struct floe_matcher {
    const floe_expression *expression;
    floe_typed_columns *typed;
    const floe_listing_group *group;
    bool needs_row, needs_json; /* for that group */
    bool matched;
    const floe_expression_name
        *misfit; /* a label that had a value of another type than it was compared with */
    floe_name_source sources[FLOE_MAX_FILTER_NAMES];
    floe_scalar values[FLOE_MAX_FILTER_NAMES];
    char checksum[sizeof "XXH3:0123456789abcdef"];
};

typedef floe_truth (*floe_leaf_judge)(void *context, const floe_node *leaf);

/* With `many`, truths are sets. */
floe_truth floe_node_truth(const floe_expression *e, const floe_node *node, bool many, floe_leaf_judge judge,
                           void *context);

#endif
