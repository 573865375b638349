/* The conditions that a caller states. */
#ifndef FLOE_TXN_CONDITIONS_H
#define FLOE_TXN_CONDITIONS_H

#include "txn/txn.h"

/* Checks a put's FLOE_RELY_ABSENT or FLOE_RELY_CHECKSUM against the files as the transaction sees them, and
 * notes it for the commit. A refusal changes nothing. `*replaced` gets the file that met a checksum. */
floe_status floe_txn_state_condition(floe_txn *txn, const char *path, const floe_reliance *condition,
                                     floe_entry *replaced, floe_error *err);

#endif
