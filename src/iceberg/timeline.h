/* The snapshot log: when the main branch came to each snapshot. */
#ifndef FLOE_ICEBERG_TIMELINE_H
#define FLOE_ICEBERG_TIMELINE_H

#include "iceberg/metadata.h"

/* The log as a JSON array, which the caller releases. */
floe_status floe_timeline_parse(const floe_metadata *metadata, json_t **out, floe_error *err);

/* The head of main at a time. FLOE_NOT_FOUND before the first commit, and FLOE_EXPIRED where the log no
 * longer reaches. */
floe_status floe_timeline_find(const floe_metadata *metadata, int64_t time_ms, const floe_snapshot **out,
                               floe_error *err);

#endif
