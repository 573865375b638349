/* Indexes as evidence: each knows the files of its version, and where their bytes lie. */
#ifndef FLOE_OPS_REPAIR_INDEXES_H
#define FLOE_OPS_REPAIR_INDEXES_H

#include "ops/repair/evidence.h"
#include "table/finder.h"

/* Whether all of the index with this root can be read. Notes the damage if not. */
floe_status floe_indexes_check(floe_evidence *evidence, const char *root, bool *sound, floe_error *err);

/* Visits the files of an index that is sound. */
floe_status floe_indexes_visit(floe_evidence *evidence, const char *root, floe_entry_visitor visit,
                               void *context, floe_error *err);

/* Visits every record that can be read of every listed index, whether or not a version names it. */
floe_status floe_indexes_visit_all(floe_evidence *evidence, floe_entry_visitor visit, void *context,
                                   floe_error *err);

/* The root that was stored last. It is left empty if that is not clear, or the index is damaged. */
floe_status floe_indexes_newest(floe_evidence *evidence, char root[FLOE_INDEX_NAME_SIZE], floe_error *err);

#endif
