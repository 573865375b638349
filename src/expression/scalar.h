/* One value that a filter compares: of a file, of a bound, or of the filter itself. Nothing here allocates
 * for long, and nothing fails. docs/filters.md gives the rules. */
#ifndef FLOE_EXPRESSION_SCALAR_H
#define FLOE_EXPRESSION_SCALAR_H

#include "format/parquet/parquet.h"

typedef enum {
    FLOE_SCALAR_NULL,
    FLOE_SCALAR_BOOLEAN, /* `whole` */
    FLOE_SCALAR_TIME,    /* `whole`, in microseconds */
    FLOE_SCALAR_LONG,    /* `whole` */
    FLOE_SCALAR_DOUBLE,  /* `real` */
    FLOE_SCALAR_FLOAT,   /* `real` */
    FLOE_SCALAR_DIGITS,  /* a number as it is spelled in `text`, and the nearest `real` */
    FLOE_SCALAR_TEXT,
    FLOE_SCALAR_JSON /* a list or an object, in `text` */
} floe_scalar_kind;

/* It borrows its text. All zeros is null. */
typedef struct {
    floe_scalar_kind kind;
    bool escaped; /* the text is a JSON string's, and has backslashes */
    /* After floe_scalar_prepare, text knows whether it spells `real`, or the time `whole`. */
    bool prepared, spells_number, spells_time;
    int64_t whole;
    double real;
    floe_view text;
} floe_scalar;

static inline floe_scalar floe_scalar_of_text(floe_view text) {
    return (floe_scalar){FLOE_SCALAR_TEXT, .text = text};
}
/* `number` is as in a floe_parquet_value. */
floe_scalar floe_scalar_of_typed(floe_parquet_type type, int64_t number, floe_view text);
/* A JSON value as it is spelled. `field` is the typed column of its key, or NULL. */
floe_scalar floe_scalar_of_json(floe_view json, const floe_parquet_field *field);
/* Null for an empty one. */
floe_scalar floe_scalar_of_bound(floe_parquet_type type, floe_view bound);

/* Spares a value that is compared often from being parsed each time. */
void floe_scalar_prepare(floe_scalar *value);
/* The nearest double, if it is a number or spells one. */
bool floe_scalar_number(const floe_scalar *value, double *out);

/* A comparison such as <= is a set of these. */
enum { FLOE_LESS = 1, FLOE_EQUAL = 2, FLOE_GREATER = 4, FLOE_ANY_ORDER = 7 };
/* One of the three, or 0 if either is null or their types do not go together. */
unsigned floe_scalar_compare(const floe_scalar *a, const floe_scalar *b);

/* ---- Characters (like.c) ---- */

/* Takes the first character off `*text`, which is not empty. Any bytes are safe. */
uint32_t floe_take_character(floe_view *text, bool escaped);

typedef struct {
    floe_view text;
    uint32_t escape; /* 0 for none */
    void *locale;    /* for `ilike`, or NULL */
    bool ignores_case;
} floe_pattern;

/* False if it ends in its escape character. */
bool floe_pattern_is_whole(const floe_pattern *pattern);
/* What every match starts with. */
floe_view floe_pattern_prefix(const floe_pattern *pattern);
bool floe_pattern_matches(const floe_pattern *pattern, const floe_scalar *text);

#endif
