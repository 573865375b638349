/* Looks for keys among the labels of files, and for each that none has, for the key that was probably meant.
 */
#ifndef FLOE_EXPRESSION_KEY_SEARCH_H
#define FLOE_EXPRESSION_KEY_SEARCH_H

#include "table/rows.h"

#include <floeberg/view.h>

typedef struct {
    const char *key; /* borrowed */
    bool found;
    unsigned distance;
    char nearest[FLOE_QUOTE_SIZE]; /* in quotes, or "" */
} floe_sought_key;

/* Starts as {0}. */
typedef struct {
    floe_sought_key *keys;
    size_t count, cap, missing;
    floe_map offered; /* by their hashes, the first so many keys that files have */
    floe_buf some;    /* a few of those, for a message */
    floe_buf text;
} floe_key_search;

floe_status floe_key_search_add(floe_key_search *search, const char *key, floe_error *err);
void floe_key_search_release(floe_key_search *search);

/* Offers a name that can be meant, but is no label. */
void floe_key_search_suggest(floe_key_search *search, floe_view name);
/* These offer keys: of typed columns, of one file, and of a version until all are found. */
floe_status floe_key_search_typed(floe_key_search *search, const floe_typed_columns *typed, floe_error *err);
floe_status floe_key_search_labels(floe_key_search *search, floe_view attributes, floe_error *err);
floe_status floe_key_search_state(floe_key_search *search, floe_store *store, floe_state *state,
                                  floe_error *err);

/* Sets `err` to FLOE_INVALID, and to a sentence on a key that was not found. */
void floe_key_search_describe(const floe_key_search *search, const floe_sought_key *key, floe_error *err);

/* Warns of each key of the conditions that no file of the version has. */
floe_status floe_conditions_warn(const floe_condition *where, size_t count, floe_store *store,
                                 floe_state *state, floe_error *err);

#endif
