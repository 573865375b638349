/* Puts a transaction's files into packs, and notes in its journal where each one went. */
#ifndef FLOE_TXN_PACKER_H
#define FLOE_TXN_PACKER_H

#include "iceberg/stage.h"
#include "table/store.h"
#include "txn/journal.h"

/* A pack that has been handed to the outbox. */
typedef struct {
    uint64_t id;
    char name[FLOE_PACK_NAME_SIZE];
    floe_new_file file; /* its name and bounds lie in this struct */
    floe_buf bounds;
    int64_t stored_us; /* its time on the storage, once a commit has asked; -1 if it is missing */
    uint64_t live_rows;
    uint8_t live[]; /* a bit for each row, set by the commit */
} floe_new_pack;

/* Fills in a zeroed pack. The caller releases its bounds, on failure too. */
floe_status floe_new_pack_describe(floe_new_pack *pack, uint64_t id, const floe_pack_summary *summary,
                                   floe_error *err);
/* FLOE_CONFLICT if a pack that was begun at `began` must not be committed on `head`. */
floe_status floe_new_pack_check(floe_store *store, floe_new_pack *pack, const floe_state *began,
                                const floe_state *head, floe_error *err);

typedef struct {
    uint64_t id;
    floe_upload *upload;
    floe_pack_writer *writer;
    uint64_t rows, placed;
    floe_entry **unplaced; /* the journal's entries for the rows from `placed` on */
    size_t unplaced_cap;
} floe_open_pack;

/* Set the first fields, and leave the others zero. After a failure it can only be released. */
typedef struct {
    floe_store *store;
    floe_outbox *outbox;
    floe_journal *journal;
    bool dry_run;
    /* Asked before a pack's bytes can leave the machine. */
    floe_status (*may_upload)(void *context, floe_error *err);
    /* If not NULL, told of each pack that is handed to the outbox. */
    void (*finished)(void *context, uint64_t id);
    void *context;
    bool lineage; /* its rows are moved ones, and keep their row ids */

    floe_open_pack small, large, *streaming;
    floe_entry *streamed; /* the journal's entry for the file that is coming in pieces */
    uint64_t streamed_bytes;
    uint64_t content_bytes;
    floe_new_pack **packs;
    size_t pack_count, pack_cap;
    floe_map by_id;
} floe_packer;

void floe_packer_release(floe_packer *packer);

/* As the floe_txn_append calls. */
floe_status floe_packer_add(floe_packer *packer, const floe_pack_row *row, floe_view content,
                            floe_error *err);
floe_status floe_packer_begin(floe_packer *packer, const floe_pack_row *row, floe_error *err);
floe_status floe_packer_write(floe_packer *packer, floe_view piece, floe_error *err);
floe_status floe_packer_end(floe_packer *packer, floe_error *err);

static inline bool floe_packer_is_open(const floe_packer *packer, const floe_entry *file) {
    return packer->small.writer && packer->small.id == file->pack;
}
/* Whether a change in the journal is none: it names a row that the store had, in place of an earlier change.
 */
static inline bool floe_packer_is_taken_back(const floe_packer *packer, const floe_noted *noted) {
    return noted->file && !floe_map_get(&packer->by_id, noted->file->pack);
}
/* Replaces the attributes of a file as the journal has it, if its pack is open and has room for them. */
floe_status floe_packer_amend(floe_packer *packer, const floe_entry *file, floe_view attributes, bool *done,
                              floe_error *err);

/* Completes every entry in the journal. */
floe_status floe_packer_flush(floe_packer *packer, floe_error *err);
/* Also hands the open pack to the outbox. */
floe_status floe_packer_finish(floe_packer *packer, floe_error *err);

/* Takes a finished pack that another process wrote, unless it has it already. Borrows the bounds. */
floe_status floe_packer_adopt(floe_packer *packer, uint64_t id, const floe_new_file *file, floe_error *err);
/* The same from a summary, which it copies. */
floe_status floe_packer_take_up(floe_packer *packer, uint64_t id, const floe_pack_summary *summary,
                                floe_error *err);
void floe_packer_mark_live(const floe_packer *packer, const floe_entry *file);
/* Removes the packs with no row marked live, as far as the storage lets it. */
void floe_packer_remove_unused(const floe_packer *packer);

#endif
