/* The steps of a repair that need a store which opens. */
#ifndef FLOE_OPS_REPAIR_FINISH_H
#define FLOE_OPS_REPAIR_FINISH_H

#include <floeberg/maintenance.h>

typedef struct {
    const floe_store_options *options; /* with a backend */
    const char *message;               /* or NULL */
    bool needs_index;
    bool needs_spare; /* the metadata file before the head is not one to fall back on */
} floe_finishing;

/* Relocates the store if it was moved, rebuilds indexes, and records a loss in the log. Completes `result`.
 */
floe_status floe_repair_finish(const floe_finishing *finishing, floe_repair_result *result, floe_error *err);

#endif
