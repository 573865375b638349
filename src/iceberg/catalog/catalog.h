/* A catalog says which metadata is a table's head, and replaces it atomically. Threads may share one.
 *
 * This one lives in the table's own metadata/ folder. How it names and finds its files is private: the rest
 * of the library includes only this header and upkeep.h. Repair, which mends those very files, also uses
 * objects.h. */
#ifndef FLOE_ICEBERG_CATALOG_CATALOG_H
#define FLOE_ICEBERG_CATALOG_CATALOG_H

#include "iceberg/metadata.h"

#include <floeberg/backend.h>

typedef struct floe_catalog floe_catalog;

/* Does no I/O, and borrows `backend` and `env`. With `single_writer`, commits do not rely on
 * FLOE_IF_ABSENT. */
floe_status floe_catalog_open(floe_backend *backend, const floe_env *env, bool single_writer,
                              floe_catalog **out, floe_error *err);
void floe_catalog_close(floe_catalog *catalog);

/* The head, which the caller releases. FLOE_NOT_FOUND means that there is no table.
 * `held` is an earlier head or NULL: if nothing has changed, it comes back retained, and if the table has
 * been removed or does not descend from it, the result is FLOE_CONFLICT. Without it, `known` is a guess at
 * the head's number, or 0. */
floe_status floe_catalog_load(floe_catalog *catalog, floe_metadata *held, uint64_t known, floe_metadata **out,
                              floe_error *err);

/* Where other engines can read `metadata`. From malloc, or NULL. */
char *floe_catalog_locate(const floe_catalog *catalog, const floe_metadata *metadata);

/* FLOE_UNSUPPORTED with the reason if the storage cannot keep two writers apart. Only the first success costs
 * a request. */
floe_status floe_catalog_check_swap(floe_catalog *catalog, floe_metadata *held, floe_error *err);

/* Checks that the parent of a commit is still the head. That takes a round trip, which can run beside the
 * commit's other work. A check serves one thread, for any number of tries. */
typedef struct floe_parent_check floe_parent_check;
floe_status floe_parent_check_new(floe_catalog *catalog, floe_parent_check **out, floe_error *err);
/* Names the parent, and starts early where that saves time. Call it again as the commit draws near. */
void floe_parent_check_start(floe_parent_check *check, floe_metadata *parent);
void floe_parent_check_free(floe_parent_check *check);

/* Makes `next` the head. FLOE_CONFLICT means that its parent is not the head: loading the head tells whether
 * that is a lost race or something worse. After FLOE_UNKNOWN_OUTCOME, delete nothing. After any other failure
 * the commit did not and will not happen. `check` was started on the parent. It is NULL if there is no
 * parent, or the caller has made sure of it.
 *
 * Here and below, `warning` starts as {0}, and gets a status if other engines do not see the head. */
floe_status floe_catalog_commit(floe_catalog *catalog, const floe_metadata *next, floe_parent_check *check,
                                floe_error *warning, floe_error *err);

/* Shows the head to other engines, if they do not see it. Fails as floe_catalog_load does. */
floe_status floe_catalog_mend(floe_catalog *catalog, floe_metadata *held, floe_error *warning,
                              floe_error *err);

/* For those who are about to delete: makes sure, by a listing, that no commit is hidden from
 * floe_catalog_load. */
floe_status floe_catalog_check_complete(floe_catalog *catalog, floe_error *err);

/* Finds the head and checks all that leads to it, and writes nothing. */
floe_status floe_catalog_audit(floe_catalog *catalog, floe_metadata *held, floe_error *warning,
                               floe_error *err);

#endif
