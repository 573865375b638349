/* What a repair has to tell, kept in bounded memory until it is known to be true. */
#ifndef FLOE_OPS_REPAIR_FINDINGS_H
#define FLOE_OPS_REPAIR_FINDINGS_H

#include "util/sorter.h"

#include <floeberg/maintenance.h>

/* Starts as {0}. A failure to keep a finding is remembered, so a caller adds freely. */
typedef struct {
    floe_sorter *sorter;
    floe_error failure;
} floe_findings;

void floe_findings_release(floe_findings *findings);

/* `name` is a file's path or an object's name, or empty. Of two findings with one kind and name, one is kept.
 */
void floe_findings_add(floe_findings *findings, floe_finding_kind kind, floe_view name, const char *format,
                       ...) __attribute__((format(printf, 4, 5)));

/* Visits them by kind, then by name. */
floe_status floe_findings_visit(floe_findings *findings, floe_finding_visitor visit, void *context,
                                floe_error *err);

#endif
