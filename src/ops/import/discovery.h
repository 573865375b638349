/* The files of all sources as one sorted stream, examined ahead of their use. */
#ifndef FLOE_OPS_IMPORT_DISCOVERY_H
#define FLOE_OPS_IMPORT_DISCOVERY_H

#include "ops/import/import.h"

typedef struct floe_discovery floe_discovery;

/* Makes the import's pool. Fails if a source is missing. Changes nothing. Close it after a failure too. */
floe_status floe_discovery_open(floe_import *import, const char *const *sources, size_t count,
                                floe_discovery **out, floe_error *err);
/* Frees the pool too, so every other task of the import must have ended. */
void floe_discovery_close(floe_discovery *discovery);

enum { FLOE_BATCH_FILES = 256 };

/* The files' paths are checked and unique, unless they are archives. The visitor may take a file over, by
 * leaving NULL in its place. */
typedef floe_status (*floe_found_visitor)(void *context, floe_found **files, size_t count, floe_error *err);
/* Visits all files, in batches. Special files are warned about and left out. */
floe_status floe_discovery_run(floe_discovery *discovery, floe_found_visitor visit, void *context,
                               floe_error *err);

/* After the last file. Unless the options say what to do with links, it refuses a folder that is made of
 * links to places outside it, and warns of a few. */
floe_status floe_discovery_check_links(const floe_discovery *discovery, floe_error *err);

#endif
