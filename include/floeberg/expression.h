/* Filters: SQL conditions on a file's built-in columns and labels, such as
 *
 *     score > 0.8 and label in ('cat', 'dog') and path like 'train/%'
 *
 * docs/filters.md gives the language. Parse one here, and give it to a call such as floe_subset_select.
 */
#ifndef FLOEBERG_EXPRESSION_H
#define FLOEBERG_EXPRESSION_H

#include <floeberg/store.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FLOE_MAX_FILTER_BYTES (1 << 20) /* of the text, and again of the parameters */
#define FLOE_MAX_FILTER_DEPTH 64        /* of parentheses and `not` */
#define FLOE_MAX_FILTER_NAMES 256       /* different ones */

/* It never changes and belongs to no store, so threads and stores may share it. */
typedef struct floe_expression floe_expression;

/* FLOE_INVALID, with the place and the cause, for text that is empty or no condition.
 *
 * `parameters` is NULL, or JSON with the values that the text leaves open: an array for each `?` in turn, or
 * an object for each `:name`. A value may be an array after `in`. Pass all text that comes from users so,
 * since a parameter is never read as anything but a value. */
FLOE_API floe_status floe_expression_parse(const char *text, const char *parameters, floe_expression **out,
                                           floe_error *err);
FLOE_API void floe_expression_free(floe_expression *expression);

/* FLOE_INVALID if it has a name that no file of the store's version has, or compares a typed column with
 * what cannot be of its type. The calls that take an expression and a store check this themselves. */
FLOE_API floe_status floe_expression_check(const floe_expression *expression, floe_store *store,
                                           floe_error *err);

#ifdef __cplusplus
}
#endif
#endif
