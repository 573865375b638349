/* Hard links become copies. Their content may lie in the open pack, so they only point at it until all
 * archives are read, and are then copied together. */
#ifndef FLOE_OPS_IMPORT_HARD_LINKS_H
#define FLOE_OPS_IMPORT_HARD_LINKS_H

#include "ops/import/import.h"
#include "util/sorter.h"

/* Makes `*links` if it is NULL. */
floe_status floe_hard_link_add(floe_sorter **links, const floe_found *link, const floe_entry *target,
                               floe_error *err);
floe_status floe_hard_links_copy(floe_sorter *links, floe_import *import, floe_error *err);

#endif
