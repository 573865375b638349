/* A parsed filter, as the files of this folder share it. */
#ifndef FLOE_EXPRESSION_TREE_H
#define FLOE_EXPRESSION_TREE_H

#include "expression/expression.h"
#include "expression/scalar.h"

/* SQL's three truth values. Of many rows, the set of those that some row may give, where unknown is not told.
 */
typedef enum { FLOE_UNKNOWN, FLOE_TRUE, FLOE_FALSE, FLOE_EITHER } floe_truth;

typedef struct {
    char *text;
    floe_view view;
    floe_listing_column column; /* FLOE_COLUMN_ATTRIBUTES for a label */
    bool may_be_text;           /* it stands where a value is usual, so its quotes may be wrong or missing */
} floe_expression_name;

/* An index of the names, or of the constants. */
typedef struct {
    bool is_name;
    uint32_t index;
} floe_operand;

/* Neighbouring constants. Long lists are sorted, to be searched by halves. */
typedef struct {
    uint32_t first, count;
    floe_scalar_kind sorted; /* the kind of all of them, or FLOE_SCALAR_NULL if they are not */
    bool has_null;           /* which is not among them */
} floe_constant_list;

typedef enum {
    FLOE_NODE_AND,
    FLOE_NODE_OR,
    FLOE_NODE_NOT,
    FLOE_NODE_IS,      /* whether the child has the truth `wanted` */
    FLOE_NODE_COMPARE, /* whether `left` has one of the orders `wanted` to `right` */
    FLOE_NODE_IS_NULL,
    FLOE_NODE_IN,       /* `left`, in `list` */
    FLOE_NODE_CONTAINS, /* `left`, in the list that `right` names */
    FLOE_NODE_LIKE
} floe_node_kind;

/* Nodes count from 1, so 0 is none. */
typedef struct {
    floe_node_kind kind;
    unsigned wanted;
    uint32_t child, sibling;
    floe_operand left, right;
    bool bare; /* a name alone, which is compared with true */
    floe_constant_list list;
    floe_pattern pattern;
    floe_view prefix; /* of the pattern */
} floe_node;

struct floe_expression {
    floe_node *nodes;
    size_t node_count, node_cap;
    uint32_t root;
    floe_scalar *constants;
    size_t constant_count, constant_cap;
    floe_expression_name names[FLOE_MAX_FILTER_NAMES];
    size_t name_count;

    const char *labels[FLOE_MAX_FILTER_NAMES];
    floe_keys keys, keys_apart;
    floe_columns columns;
    uint64_t hash;
    uint8_t *source; /* the text and then the parameters, with each string unescaped where it was */
    void *locale;
};

/* The built-in column that `name` spells, or else FLOE_COLUMN_ATTRIBUTES. */
floe_listing_column floe_built_in_column(floe_view name);

/* The column of a name, or NULL for a label that has none. */
static inline const floe_parquet_field *floe_name_field(const floe_expression_name *name,
                                                        const floe_typed_columns *typed) {
    return name->column == FLOE_COLUMN_ATTRIBUTES ? floe_typed_find(typed, name->view)
                                                  : &floe_listing_fields[name->column];
}

#endif
