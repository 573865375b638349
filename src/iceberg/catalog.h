/* A catalog says which metadata is a table's head, and replaces it atomically. Threads may share one. */
#ifndef FLOE_ICEBERG_CATALOG_H
#define FLOE_ICEBERG_CATALOG_H

#include "iceberg/metadata.h"

#include <floeberg/backend.h>

typedef struct floe_catalog floe_catalog;

/* An implementation starts with this struct. */
struct floe_catalog {
    floe_status (*load)(floe_catalog *self, floe_metadata *held, uint64_t known, floe_metadata **out,
                        floe_error *err);
    floe_status (*check_swap)(floe_catalog *self, floe_metadata *head, floe_error *err);
    floe_status (*swap)(floe_catalog *self, const floe_metadata *next, floe_error *warning, floe_error *err);
    floe_status (*mend)(floe_catalog *self, floe_metadata *held, floe_error *warning, floe_error *err);
    floe_status (*audit)(floe_catalog *self, floe_metadata *held, floe_error *warning, floe_error *err);
    void (*close)(floe_catalog *self);
};

/* The catalog that a table's own metadata/ folder makes. Does no I/O, and borrows `backend` and `world`.
 * With `single_writer`, commits do not rely on FLOE_IF_ABSENT. */
floe_status floe_catalog_open(floe_backend *backend, const floe_world *world, bool single_writer,
                              floe_catalog **out, floe_error *err);

/* The head, which the caller releases. FLOE_NOT_FOUND means that there is no table.
 * `held` is an earlier head or NULL: if nothing has changed, it comes back retained, and if the table has
 * been removed or does not descend from it, the result is FLOE_CONFLICT. Without it, `known` is a guess at
 * the head's number, or 0. */
static inline floe_status floe_catalog_load(floe_catalog *catalog, floe_metadata *held, uint64_t known,
                                            floe_metadata **out, floe_error *err) {
    return catalog->load(catalog, held, known, out, err);
}

/* FLOE_UNSUPPORTED with the reason if the storage cannot keep two writers apart. */
static inline floe_status floe_catalog_check_swap(floe_catalog *catalog, floe_metadata *head,
                                                  floe_error *err) {
    return catalog->check_swap(catalog, head, err);
}

/* Makes `next` the head, unless its number is taken: then FLOE_CONFLICT. The caller has proved its parent
 * (see parent.h). After FLOE_UNKNOWN_OUTCOME, delete nothing. After any other failure the commit did not and
 * will not happen.
 *
 * Here and below, `warning` starts as {0}, and gets a status if other engines do not see the head. */
static inline floe_status floe_catalog_commit(floe_catalog *catalog, const floe_metadata *next,
                                              floe_error *warning, floe_error *err) {
    return catalog->swap(catalog, next, warning, err);
}

/* The same without the warning. */
static inline floe_status floe_catalog_swap(floe_catalog *catalog, const floe_metadata *next,
                                            floe_error *err) {
    return floe_catalog_commit(catalog, next, &(floe_error){0}, err);
}

/* Shows the head to other engines, if they do not see it. Fails as floe_catalog_load does. */
static inline floe_status floe_catalog_mend(floe_catalog *catalog, floe_metadata *held, floe_error *warning,
                                            floe_error *err) {
    return catalog->mend(catalog, held, warning, err);
}

/* Finds the head and checks all that leads to it, and writes nothing. */
static inline floe_status floe_catalog_audit(floe_catalog *catalog, floe_metadata *held, floe_error *warning,
                                             floe_error *err) {
    return catalog->audit(catalog, held, warning, err);
}

static inline void floe_catalog_close(floe_catalog *catalog) {
    if (catalog) catalog->close(catalog);
}

#endif
