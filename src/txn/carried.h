/* Files that a commit adds beside its journal's: others have written their packs and their index shards. */
#ifndef FLOE_TXN_CARRIED_H
#define FLOE_TXN_CARRIED_H

#include "iceberg/stage.h"
#include "index/run.h"
#include "txn/reliances.h"

typedef struct floe_carried {
    /* Called before each try. It sets the other fields, and may add to the transaction's journal and packs.
     * Those packs are others' too, so they are never removed. */
    floe_status (*prepare)(struct floe_carried *carried, floe_state *base, floe_error *err);
    /* Called once the try has marked the live rows. Appends the value of FLOE_SUMMARY_SUPERSEDED, if any. */
    void (*list_superseded)(const struct floe_carried *carried, floe_buf *out);
    /* Says where the labels of a journal's file came from: FLOE_RELY_INHERITED or FLOE_RELY_OWN_LABELS. */
    floe_status (*find_origin)(struct floe_carried *carried, const floe_entry *file, floe_reliance *out,
                               floe_error *err);
    bool raced;     /* some files took their labels from another version than the try's */
    floe_run run;   /* of paths that neither the base nor the journal has, and that clash with none */
    uint64_t bytes; /* of those files */
    const floe_new_file **packs; /* all their rows are live */
    size_t pack_count;
} floe_carried;

#endif
