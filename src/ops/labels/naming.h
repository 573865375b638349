/* Which columns of a table name the file, and how its path is put together from them. */
#ifndef FLOE_OPS_LABELS_NAMING_H
#define FLOE_OPS_LABELS_NAMING_H

#include "format/text/lines.h"

enum { FLOE_NAMING_MOST_FIELDS = 16 };

/* How well a column's name fits. Of the columns that fit best, there must be only one. */
typedef enum { FLOE_FIT_NONE, FLOE_FIT_ID, FLOE_FIT_USUAL, FLOE_FIT_ANY_CASE, FLOE_FIT_EXACT } floe_fit;

typedef struct {
    floe_view before; /* the template's text, with its doubled braces */
    uint64_t width;   /* zeros fill the value up to this */
    floe_buf name;    /* empty until a column is chosen, if the options name none */
    size_t column;
    floe_buf value; /* the parser sets this for each row */
} floe_naming_field;

/* Without a template there is one field, and its column is no label. */
typedef struct {
    floe_naming_field fields[FLOE_NAMING_MOST_FIELDS];
    size_t count;
    floe_view after;
    bool is_template, is_given; /* the latter: by the options */
    bool is_id;                 /* the column was chosen for want of a better one */
    floe_buf path;
} floe_naming;

/* Borrows the options' strings. Release it after a failure too. */
floe_status floe_naming_init(floe_naming *naming, const floe_text_options *options, floe_error *err);
void floe_naming_release(floe_naming *naming);

/* For the first field. */
floe_fit floe_naming_fit(const floe_naming *naming, floe_view name);
/* Finds each field's column among `names`, and takes over its spelling. */
floe_status floe_naming_choose(floe_naming *naming, const floe_view *names, size_t count,
                               const floe_lines *lines, uint64_t line, floe_error *err);
/* Whether the fields are all numbers, as for a table without a header. If so, sets their columns. */
bool floe_naming_by_number(floe_naming *naming);

/* Lends the path that the fields' values give. */
floe_status floe_naming_path(floe_naming *naming, floe_view *path, floe_error *err);

#endif
