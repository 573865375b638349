/* The values in a filter: its literals, and its parameters. */
#ifndef FLOE_EXPRESSION_CONSTANTS_H
#define FLOE_EXPRESSION_CONSTANTS_H

#include "expression/tree.h"
#include "util/map.h"

floe_status floe_constant_add(floe_expression *e, floe_scalar value, floe_operand *out, floe_error *err);
/* Makes a list of the constants from `first` on. */
floe_constant_list floe_constants_close_list(floe_expression *e, size_t first);

typedef struct {
    floe_operand value;
    bool is_list;
    floe_constant_list list;
} floe_parameter;

/* Starts as {0}. */
typedef struct {
    floe_map by_key; /* of floe_parameter */
    size_t in_order; /* how many an array has */
} floe_parameters;

/* `json` lies in the expression's source, and is changed. */
floe_status floe_parameters_read(floe_parameters *parameters, floe_expression *e, uint8_t *json,
                                 size_t length, floe_error *err);
void floe_parameters_release(floe_parameters *parameters);
/* By name, or if that is empty by place. NULL if there is none. */
const floe_parameter *floe_parameters_find(const floe_parameters *parameters, floe_view name, size_t place);

#endif
