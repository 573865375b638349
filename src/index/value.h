/* An entry without its path, as bytes. A whole value stands alone. A short one, which only a shard has,
 * leaves out what it shares with one of that shard's templates. docs/index.md gives the layouts. */
#ifndef FLOE_INDEX_VALUE_H
#define FLOE_INDEX_VALUE_H

#include "util/buf.h"
#include "util/cursor.h"
#include "util/map.h"

#include <floeberg/store.h>

enum { FLOE_VALUE_MAX = 88 };

/* A whole value, which lies in `out`. */
floe_view floe_value_encode(const floe_entry *entry, uint8_t out[FLOE_VALUE_MAX]);
/* Leaves `out->path` alone. */
floe_status floe_value_decode(floe_cursor value, floe_entry *out, floe_error *err);

/* ---- In a shard ---- */

#define FLOE_TEMPLATES_TYPE "floeberg-value-templates-v1"

/* Those of a shard that is being written. Starts as {0}. */
typedef struct {
    floe_buf blob;
    floe_map by_hash; /* of what a value must share with one: its number */
} floe_templates;

/* Leaves them as they started. */
void floe_templates_release(floe_templates *templates);
/* A short value, for which it may add a template, or a whole one if there are too many. It lies in `room`. */
floe_status floe_templates_encode(floe_templates *templates, const floe_entry *entry,
                                  uint8_t room[FLOE_VALUE_MAX], floe_view *out, floe_error *err);
/* The templates in the blob that `bytes` starts with. Empty if it starts with anything else, as it does in a
 * shard of format 1. */
floe_view floe_templates_find(floe_view bytes);
/* Decodes a value of either kind, given what floe_templates_find gave. Leaves `out->path` alone. */
floe_status floe_templates_decode(floe_view templates, floe_view bytes, const char *object, floe_entry *out,
                                  floe_error *err);

#endif
