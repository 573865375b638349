/* One try at a commit: everything but the packs, written for one base version. */
#ifndef FLOE_TXN_ATTEMPT_H
#define FLOE_TXN_ATTEMPT_H

#include "txn/txn.h"

/* Set the first three fields, and leave the others zero. */
typedef struct {
    floe_txn *txn;
    floe_state *base;
    floe_outbox *outbox;

    floe_commit_result counts;
    floe_metadata *next; /* NULL if nothing would change */
    floe_index *index;
    bool index_is_damaged; /* why it failed: it is worth a try with a rebuilt index */
} floe_attempt;

/* `index` is the base's. */
floe_status floe_attempt_write(floe_attempt *attempt, floe_index *index, floe_error *err);
void floe_attempt_release(floe_attempt *attempt);

#endif
