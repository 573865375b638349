/* Puts that wait for the labels of the files that they replace.
 *
 * Looking each one up at once would cost a round trip a put. So a put goes into the open pack without labels,
 * and gets them together with many others, before that pack is finished or anything looks at it. */
#ifndef FLOE_TXN_INHERIT_H
#define FLOE_TXN_INHERIT_H

#include "table/store.h"

/* Starts as {0}. */
typedef struct {
    struct floe_waiting_put *puts;
    size_t count, cap;
    floe_buf paths, labels;
} floe_waiting_puts;

void floe_waiting_puts_release(floe_waiting_puts *waiting);

/* The row that was just appended, for `path`, is to get the stored file's labels. */
floe_status floe_txn_inherit_later(floe_txn *txn, floe_view path, floe_error *err);
/* Gives all waiting rows their labels. A failure spoils the transaction. */
floe_status floe_txn_inherit_now(floe_txn *txn, floe_error *err);

#endif
