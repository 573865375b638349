/* The arguments that say how to open a store. */
#ifndef FLOE_EXTENSION_OPENING_H
#define FLOE_EXTENSION_OPENING_H

#include "extension.h"

/* Borrows its strings from the tuple. `options` points to `s3`, so it cannot be copied. */
typedef struct {
    const char *url;
    floe_s3_options s3;
    floe_store_options options;
} ext_opening;

/* An O& converter for the tuple of Settings.arguments. */
int ext_opening_arg(PyObject *tuple, void *out);

#endif
