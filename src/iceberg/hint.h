/* The hint: the head's number, which floeberg checks and other engines trust. */
#ifndef FLOE_ICEBERG_HINT_H
#define FLOE_ICEBERG_HINT_H

#include "iceberg/versions.h"

enum { FLOE_HINT_MAX = 64 };

/* 0 if it is of no use. */
uint64_t floe_hint_parse(floe_view text);

/* Makes the hint name `newest`, which exists, or a later version that has come meanwhile. */
floe_status floe_hint_write(floe_backend *backend, uint64_t newest, floe_error *err);

#endif
