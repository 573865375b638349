/* Between the absolute paths that Iceberg stores and the object names that a backend takes.
 * `location` is the one in the table's metadata, which is not the backend's if the store was moved. */
#ifndef FLOE_ICEBERG_LOCATION_H
#define FLOE_ICEBERG_LOCATION_H

#include <floeberg/base.h>

/* FLOE_INVALID with the reason if other engines could not read a table there. */
floe_status floe_location_check(const char *location, floe_error *err);

/* A backend's location as a table states it, from malloc, or NULL. Iceberg wants a scheme, and no escapes. */
char *floe_location_qualify(const char *location);

/* The path to store for an object, from malloc, or NULL. */
char *floe_location_path(const char *location, const char *name);

/* The reverse: `*name` points into `path`. A path outside `location`, or with an empty, `.` or `..` part,
 * is FLOE_UNSUPPORTED. */
floe_status floe_location_name(const char *location, const char *path, const char **name, floe_error *err);

/* Whether two locations are one place, however they are spelled or linked. */
bool floe_location_same(const char *a, const char *b);

#endif
