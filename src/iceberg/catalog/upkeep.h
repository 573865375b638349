/* The metadata files before the head, as gc, purge and repair see them.
 *
 * An old file is retired, not removed: it shrinks to a stub that keeps its number and its commit id.
 * Otherwise a stalled writer could take that number again, or take its own commit for another's. */
#ifndef FLOE_ICEBERG_CATALOG_UPKEEP_H
#define FLOE_ICEBERG_CATALOG_UPKEEP_H

#include "iceberg/catalog/catalog.h"

/* ---- What a listing of the table shows (listing.c) ---- */

typedef struct {
    uint64_t number, size;
    int64_t stored_us;
} floe_metadata_file;

/* Starts as {0}. */
typedef struct {
    bool with_stubs;           /* whether `files` is to have those too */
    floe_metadata_file *files; /* by number, once sorted */
    size_t count, cap;
    uint64_t last, last_compressed; /* the highest numbers, stubs included, or 0 */
} floe_metadata_files;

/* Takes in an object of a listing, if it is a metadata file. */
floe_status floe_metadata_files_add(floe_metadata_files *list, const floe_object *object, floe_error *err);
void floe_metadata_files_sort(floe_metadata_files *list);
void floe_metadata_files_release(floe_metadata_files *list);

/* NULL unless it is among `files`. */
const floe_metadata_file *floe_metadata_files_find(const floe_metadata_files *list, uint64_t number);
/* The first number after `number` that is among `files`, or that was free when they were listed. */
uint64_t floe_metadata_files_next(const floe_metadata_files *list, uint64_t number);
/* FLOE_UNSUPPORTED if another engine has compressed the newest file. */
floe_status floe_metadata_files_check(const floe_metadata_files *list, const floe_backend *backend,
                                      floe_error *err);

/* How many bytes retiring the file frees, at least. 0 for a stub. */
uint64_t floe_metadata_file_excess(const floe_metadata_file *file);

/* Whether an object's name is that of a metadata file of this catalog, or of some other catalog. */
bool floe_catalog_owns(const char *name);
bool floe_other_catalog_owns(const char *name);

/* ---- Reading and retiring ---- */

/* Loads the file `number`, which exists. `*out` is NULL if it is retired. */
floe_status floe_catalog_load_old(floe_catalog *catalog, uint64_t number, floe_metadata **out,
                                  floe_error *err);

/* Tells, in one round trip, which of these files another engine wrote. */
enum { FLOE_CATALOG_BATCH = 16 };
floe_status floe_catalog_find_foreign(floe_catalog *catalog, const uint64_t *numbers, size_t count,
                                      bool *foreign, floe_error *err);

/* Retires a file that has a successor. */
floe_status floe_catalog_retire(floe_catalog *catalog, uint64_t number, floe_error *err);

/* ---- On a full disk ----
 *
 * Even a stub needs a free block. So the catalog lends space by emptying old files, which needs none and
 * keeps their numbers taken. No reader or writer needs their bytes, so that is safe at any time. */

/* Starts as {0}. */
typedef struct {
    struct floe_emptied_file *emptied;
    size_t count, cap;
    bool exhausted;
} floe_space_loan;

/* Lends the space of a file that could be retired. FLOE_CORRUPT if it is empty already. */
floe_status floe_catalog_lend(floe_catalog *catalog, floe_space_loan *loan, uint64_t number);
/* Lends what is left, and returns false if nothing is. Other engines may then miss the head until
 * floe_catalog_mend. */
bool floe_catalog_lend_rest(floe_catalog *catalog, floe_space_loan *loan);
/* Ends the loan: the emptied files become stubs, as far as those fit. */
void floe_catalog_take_back(floe_catalog *catalog, floe_space_loan *loan);

#endif
