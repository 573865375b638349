/* Reads the Avro files of a table, many at a time. */
#ifndef FLOE_ICEBERG_FETCH_H
#define FLOE_ICEBERG_FETCH_H

#include "format/avro/avro.h"

#include <floeberg/backend.h>

typedef struct {
    const char *name; /* NULL to leave it out */
    uint64_t length;  /* 0 if it is not known */
} floe_avro_object;

/* Gets `objects[index]`, which messages call `url`. */
typedef floe_status (*floe_avro_visitor)(void *context, size_t index, const char *url,
                                         floe_avro_reader *reader, floe_error *err);

/* Visits the objects in order. A hot tier keeps them; one that seems damaged is read once more, from cold
 * storage. */
floe_status floe_fetch_avro(floe_backend *backend, const floe_avro_object *objects, size_t count,
                            const floe_avro_layout *layout, bool with_items, floe_avro_visitor visit,
                            void *context, floe_error *err);

#endif
