/* Where the files of a table may be: in the transaction, or in the sources of an import. */
#ifndef FLOE_OPS_LABELS_PLACES_H
#define FLOE_OPS_LABELS_PLACES_H

#include "util/buf.h"

#include <floeberg/store.h>
#include <jansson.h>

enum { FLOE_PLACES_MOST_FOLDERS = 16 };

/* Set `txn` and `prefix`, and leave the rest zero. */
typedef struct {
    floe_txn *txn;
    floe_view prefix; /* the import's: "", or a folder and a slash */
    json_t *sources;  /* by each of their absolute names: true for a folder, false for a file */
    char *folders[FLOE_PLACES_MOST_FOLDERS]; /* the first local ones, which are looked into */
    size_t folder_count;
} floe_places;

floe_status floe_places_add_source(floe_places *places, const char *source, floe_error *err);
void floe_places_release(floe_places *places);

/* Whether a file at `path` of the store is known to exist, now or after the import. */
floe_status floe_places_have(floe_places *places, const char *path, bool *out, floe_error *err);

/* Where the absolute path or URL `name` lies below the prefix, if it lies in a source. Otherwise NULL.
 * The result points into `name`, which is changed only meanwhile. */
const char *floe_places_relative(const floe_places *places, char *name);

#endif
