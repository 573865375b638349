/* Writes new rows for any number of files whose bytes exist. It takes them in any order, and works through
 * them by listing and row, so that it reads each row group once, in bounded memory. */
#ifndef FLOE_TXN_ROW_WRITER_H
#define FLOE_TXN_ROW_WRITER_H

#include "table/store.h"
#include "util/sorter.h"

#include <floeberg/dv.h>

typedef enum {
    FLOE_ROW_IDS_NEW,
    FLOE_ROW_IDS_KEPT, /* the transaction deletes the files' rows */
    /* The files are of another version than the base, and their paths have been removed for now. Each keeps
     * its id, unless that lives on at another path. */
    FLOE_ROW_IDS_REVIVED
} floe_row_ids_rule;

/* Set the first group of fields, and leave the rest zero. */
typedef struct {
    floe_txn *txn;
    floe_state *source; /* borrowed: the version that has those files which are not the transaction's */
    floe_row_ids_rule row_ids;
    bool reports; /* its progress, through the store */

    floe_sorter *files; /* NULL while there is none */
    floe_buf key, value;
    floe_progress done;
} floe_row_writer;

void floe_row_writer_release(floe_row_writer *writer);

/* Plans a row at `path` with the bytes, time and mode of `file`, and with its labels unless `labels` are
 * given. Borrows nothing, and changes nothing yet.  */
floe_status floe_row_writer_add(floe_row_writer *writer, floe_view path, const floe_entry *file,
                                const floe_view *labels, floe_error *err);
floe_status floe_row_writer_run(floe_row_writer *writer, floe_error *err);

#endif
