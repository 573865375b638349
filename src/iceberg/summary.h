/* The summary of a new snapshot. */
#ifndef FLOE_ICEBERG_SUMMARY_H
#define FLOE_ICEBERG_SUMMARY_H

#include "iceberg/effect.h"

/* Iceberg's standard counts and totals, then the change's own values. `parent` may be NULL. */
floe_status floe_summary_new(const floe_snapshot *parent, const floe_change *change,
                             const floe_effect *effect, json_t **out, floe_error *err);

#endif
