/* Fits a transaction to the version that it is about to be committed on. */
#ifndef FLOE_TXN_REBASE_H
#define FLOE_TXN_REBASE_H

#include "txn/txn.h"

/* FLOE_CONFLICT or FLOE_EXISTS if `head` lacks something that the transaction relies on. Where labels can be
 * merged instead, it writes those files again, and finishes their pack. All other packs are finished before
 * the call. It may be called again, with a later version, unless it has left the transaction failed. */
floe_status floe_txn_rebase(floe_txn *txn, floe_state *head, floe_error *err);

/* The same verdict on one FLOE_RELY_ABSENT or FLOE_RELY_CHECKSUM. `now` is the file at `path`, or NULL. */
floe_status floe_reliance_check(const floe_reliance *condition, const char *path, const floe_entry *now,
                                floe_error *err);

#endif
