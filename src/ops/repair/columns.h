/* Brings typed columns back to a store that opens again. */
#ifndef FLOE_OPS_REPAIR_COLUMNS_H
#define FLOE_OPS_REPAIR_COLUMNS_H

#include "ops/repair/evidence.h"
#include "table/store.h"

typedef struct {
    floe_typed_columns *typed; /* those of the newest listing. The caller releases them */
    int64_t last_id;           /* of any listing */
} floe_found_columns;
floe_found_columns floe_columns_find(const floe_evidence *evidence);

/* Makes the columns again that only lost metadata had, as the newest listing names them, and converts the
 * rows that were mended or guessed into a head without the table's columns. What cannot be converted is a
 * warning. */
floe_status floe_columns_recover(floe_found_columns found, floe_store *store, floe_error *err);

#endif
