/* An index record's value: an entry without its path. */
#ifndef FLOE_INDEX_VALUE_H
#define FLOE_INDEX_VALUE_H

#include "pack/format1/pack1.h"
#include "util/cursor.h"

#include <floeberg/store.h>

enum { FLOE_VALUE_MAX = 88 };

/* The result lies in `out`. */
floe_view floe_value_encode(const floe_entry *entry, uint8_t out[FLOE_VALUE_MAX]);
/* Leaves `out->path` alone. */
floe_status floe_value_decode(floe_cursor value, floe_entry *out, floe_error *err);

#endif
