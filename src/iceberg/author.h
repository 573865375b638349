/* Who makes a version. */
#ifndef FLOE_ICEBERG_AUTHOR_H
#define FLOE_ICEBERG_AUTHOR_H

#include "util/error.h"

#include <floeberg/store.h>

/* A key of a snapshot's summary. */
#define FLOE_SUMMARY_AUTHOR "floeberg.author"

/* FLOE_INVALID if `given`, or else FLOEBERG_AUTHOR, cannot be an author. Empty counts as not given. */
floe_status floe_author_check(const char *given, floe_error *err);
/* The same, and sets `out` to it, or else to the login name. `out` is empty if there is no usable one. */
floe_status floe_author_find(const char *given, char out[FLOE_MAX_AUTHOR + 1], floe_error *err);

#endif
