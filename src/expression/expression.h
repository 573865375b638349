/* Filters, as the rest of the library uses them: on one row, on a row group, and on bounds.
 *
 * `typed` is always the typed columns of the rows' version, or NULL. They say how a label compares. */
#ifndef FLOE_EXPRESSION_EXPRESSION_H
#define FLOE_EXPRESSION_EXPRESSION_H

#include "expression/key_search.h"

#include <floeberg/expression.h>

/* What it needs of a row. */
floe_columns floe_expression_columns(const floe_expression *e);
const floe_keys *floe_expression_keys(const floe_expression *e);
/* Of its text and its parameters. */
uint64_t floe_expression_hash(const floe_expression *e);

/* ---- Rows (evaluate.c) ---- */

/* Whether it is true, and so neither false nor unknown. */
bool floe_expression_holds(const floe_expression *e, const floe_typed_columns *typed, const floe_row *row);

/* Tests the rows of many row groups, on one thread, and notes what it meets. */
typedef struct floe_matcher floe_matcher;

/* Borrows `e`. */
floe_status floe_matcher_new(const floe_expression *e, const floe_state *state, floe_matcher **out,
                             floe_error *err);
void floe_matcher_free(floe_matcher *m);
/* The keys to load row groups with, so that typed columns do not pass through JSON. */
const floe_keys *floe_matcher_keys(const floe_matcher *m);
/* Borrows the group until the next such call. */
void floe_matcher_enter(floe_matcher *m, const floe_listing_footer *footer, const floe_listing_group *group);
/* For a live row of that group. */
bool floe_matcher_holds(floe_matcher *m, uint32_t row);

/* ---- Bounds (bounds.c). False if the filter is true of none of the rows ---- */

bool floe_matcher_wants_listing(const floe_matcher *m, const floe_data_file *file);
bool floe_matcher_wants_group(const floe_matcher *m, const floe_listing_footer *footer, size_t group);

/* ---- Mistakes (check.c, types.c) ---- */

/* floe_expression_check, where a name must be in one of the versions, and types are those of the last. */
floe_status floe_expression_check_states(const floe_expression *e, floe_store *store,
                                         floe_state *const *states, size_t count, floe_error *err);
/* The part of it that needs no rows. */
floe_status floe_expression_check_types(const floe_expression *e, const floe_typed_columns *typed,
                                        floe_error *err);
/* The other part, for a caller who offers the keys itself in between. */
floe_status floe_expression_seek_labels(const floe_expression *e, floe_key_search *search, floe_error *err);
floe_status floe_expression_check_found(const floe_expression *e, floe_key_search *search, floe_error *err);
/* The same after a matcher's last row: reads only if a label has not been met. If no row matched,
 * warns of what may be the cause. */
floe_status floe_matcher_conclude(const floe_matcher *m, floe_store *store, floe_state *state,
                                  floe_error *err);

#endif
