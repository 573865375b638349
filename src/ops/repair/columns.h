/* Brings typed columns back to a store that opens again. */
#ifndef FLOE_OPS_REPAIR_COLUMNS_H
#define FLOE_OPS_REPAIR_COLUMNS_H

#include "ops/repair/evidence.h"
#include "table/store.h"

/* Makes the columns again that only lost metadata had, as the newest listing names them, and converts the
 * rows that were mended or guessed into a head without the table's columns. What cannot be converted is a
 * warning. */
floe_status floe_columns_recover(const floe_evidence *evidence, floe_store *store, floe_error *err);

#endif
