/* The hint: the head's number, which floeberg checks and other engines trust. Private, except to repair. */
#ifndef FLOE_ICEBERG_CATALOG_HINT_H
#define FLOE_ICEBERG_CATALOG_HINT_H

#include "iceberg/catalog/names.h"
#include "util/world.h"

#include <floeberg/backend.h>

enum { FLOE_HINT_MAX = 64 };

/* 0 if it is of no use. */
uint64_t floe_hint_parse(floe_view text);

/* 0 if it is missing or malformed. */
floe_status floe_hint_read(floe_backend *backend, uint64_t *out, floe_error *err);

/* `*hint` was read when `head` existed. If it lags and `head` is only moments old, its writer may be just
 * about to write the hint, so this waits for that and reads `*hint` again. */
floe_status floe_hint_await(floe_backend *backend, const floe_world *world, uint64_t head, uint64_t *hint,
                            floe_error *err);

/* Makes the hint name `newest`, which exists, or a later file that has come meanwhile. */
floe_status floe_hint_write(floe_backend *backend, uint64_t newest, floe_error *err);

#endif
