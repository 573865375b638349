/* The hint, and what it tells a writer: a number that is free need not follow the head. */
#ifndef FLOE_ICEBERG_HINT_H
#define FLOE_ICEBERG_HINT_H

#include "iceberg/versions.h"

enum { FLOE_HINT_MAX = 64 };

/* 0 if it is of no use. */
uint64_t floe_hint_parse(floe_view text);

/* A read of the hint that runs beside other work. Starts as {0}. One that fails tells nothing. */
typedef struct {
    floe_backend *backend;
    floe_read read;
    bool under_way;
    uint64_t number;
} floe_hint;

void floe_hint_start(floe_hint *hint, floe_backend *backend);
void floe_hint_cancel(floe_hint *hint);

/* Whether a commit may follow the version `base`. FLOE_CONFLICT if that has a successor, FLOE_CORRUPT for a
 * gap, and FLOE_UNSUPPORTED for compressed metadata. Costs no request unless the hint is past `base`. */
floe_status floe_hint_check(floe_hint *hint, uint64_t base, floe_error *err);

#endif
