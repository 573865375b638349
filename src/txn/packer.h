/* Puts a transaction's files into packs, and notes in its journal where each one went. */
#ifndef FLOE_TXN_PACKER_H
#define FLOE_TXN_PACKER_H

#include "iceberg/change.h"
#include "table/store.h"
#include "txn/dependencies.h"
#include "txn/journal.h"

/* A finished pack that no version has yet. The transaction wrote it, or adopted it from another process. */
typedef struct {
    uint64_t id;
    char name[FLOE_PACK_NAME_SIZE];
    floe_new_file file; /* its name and bounds lie in this struct */
    floe_buf bounds;
    int64_t stored_us; /* its time on the storage, once a commit has asked; -1 if it is missing */
    bool shared;       /* another process knows of it and may commit it, so only gc may remove it */
    bool indexed; /* its rows are all live, and are listed in the commit plan's run, not in the journal */
    /* If not 0, this many packs from this one on were adopted together. Should the commit have no use for any
     * of them, its summary lists this one as superseded, which is how floeberg knows to refuse them later. */
    size_t group;
    uint64_t live_rows;
    uint8_t live[]; /* a bit for each row, set by the commit. An indexed pack has none */
} floe_new_pack;

/* Fills in a zeroed pack. The caller releases its bounds, on failure too. */
floe_status floe_new_pack_describe(floe_new_pack *pack, uint64_t id, const floe_pack1_summary *summary,
                                   floe_error *err);
/* A described pack on its own, for those who have no packer. Free `*out` on failure too. */
floe_status floe_new_pack_make(uint64_t id, const floe_pack1_summary *summary, floe_new_pack **out,
                               floe_error *err);
void floe_new_pack_free(floe_new_pack *pack);
/* FLOE_CONFLICT if a pack that was begun at `began` must not be committed on `head`. */
floe_status floe_new_pack_check(floe_store *store, floe_new_pack *pack, const floe_state *began,
                                const floe_state *head, floe_error *err);

/* A pack that is being written. Starts as {0}. All after `writer` is for the packer alone. */
typedef struct {
    uint64_t id;
    floe_upload *upload;
    floe_pack1_writer *writer;
    uint64_t rows, placed;
    floe_entry **unplaced; /* the journal's entries for the rows from `placed` on */
    size_t unplaced_cap;
} floe_open_pack;

/* Starts a pack under a random name. Drop it on failure too. */
floe_status floe_open_pack_start(floe_open_pack *pack, floe_write_queue *write_queue, const floe_env *env,
                                 floe_pack_options options, floe_error *err);
/* After floe_pack1_writer_finish: hands the upload to the write queue, and drops the rest. */
floe_status floe_open_pack_send(floe_open_pack *pack, floe_write_queue *write_queue, floe_error *err);
void floe_open_pack_drop(floe_open_pack *pack);

/* How an operation that adopts or shares packs takes part in a transaction. Any of the calls may be NULL. */
typedef struct {
    void *context;
    /* Called before a pack's upload ends. Returns whether the pack is shared from now on. */
    bool (*pack_finished)(void *context, uint64_t id);
    /* Called before each try at the commit. It may refuse `base`, adopt packs, or add changes. */
    floe_status (*before_try)(void *context, floe_state *base, floe_error *err);
    /* Says where the labels of an adopted row came from, as FLOE_DEP_INHERITED or FLOE_DEP_OWN_LABELS. That
     * may cost a lookup, so it is asked only after a race, and only for paths with labels. */
    floe_status (*find_origin)(void *context, const floe_entry *file, floe_dependency *out, floe_error *err);
    /* The last call: when the transaction has succeeded, or else when it is freed. */
    void (*close)(void *context, bool succeeded);
} floe_txn_hooks;

/* Set the first group of fields, which are borrowed. After a failure it can only be released. */
typedef struct {
    floe_task storage_check; /* first, so that the task finds the rest */
    floe_store *store;
    floe_state *began; /* the store's version before anything was written */
    floe_pool *pool;
    floe_write_queue *write_queue;
    floe_journal *journal;
    bool dry_run;

    floe_txn_hooks hooks;
    bool lineage;      /* its rows are moved ones, and keep their row ids */
    bool keep_uploads; /* a commit or another process names them, or may */

    enum { FLOE_CHECK_NOT_STARTED, FLOE_CHECK_STARTED, FLOE_CHECK_PASSED } check_state;
    floe_open_pack small, large, *streaming;
    floe_entry *streamed; /* the journal's entry for the file that is coming in pieces */
    uint64_t streamed_bytes;
    uint64_t content_bytes;
    floe_new_pack **packs;
    size_t pack_count, pack_cap;
    floe_map by_id;
} floe_packer;

/* Removes what it has uploaded, unless `keep_uploads` is set. */
void floe_packer_release(floe_packer *packer);

/* FLOE_UNSUPPORTED if the storage cannot keep two writers apart. The first change starts finding that out,
 * and no byte of a pack leaves the machine before the answer. */
floe_status floe_packer_check_storage(floe_packer *packer, floe_error *err);

/* Notes in the journal that `path` is now the existing row `file`, or is removed if that is NULL. */
floe_status floe_packer_point(floe_packer *packer, floe_view path, const floe_entry *file, floe_error *err);

/* As the floe_txn_append calls. */
floe_status floe_packer_add(floe_packer *packer, const floe_pack1_row *row, floe_view content,
                            floe_error *err);
floe_status floe_packer_begin(floe_packer *packer, const floe_pack1_row *row, floe_error *err);
floe_status floe_packer_write(floe_packer *packer, floe_view piece, floe_error *err);
floe_status floe_packer_end(floe_packer *packer, floe_error *err);
floe_status floe_packer_copy(floe_packer *packer, const floe_entry *file, const floe_pack1_row *row,
                             floe_error *err);

static inline bool floe_packer_is_open(const floe_packer *packer, const floe_entry *file) {
    return packer->small.writer && packer->small.id == file->pack;
}
/* Whether a record only undoes an earlier change, by naming the row that the store has. */
static inline bool floe_packer_is_undone(const floe_packer *packer, const floe_journal_record *noted) {
    return noted->file && !floe_map_get(&packer->by_id, noted->file->pack);
}
/* Replaces the attributes of a file as the journal has it, if its pack is open and has room for them. */
floe_status floe_packer_amend(floe_packer *packer, const floe_entry *file, floe_view attributes, bool *done,
                              floe_error *err);

/* Completes every entry in the journal. */
floe_status floe_packer_flush(floe_packer *packer, floe_error *err);
/* Also hands the open pack to the write queue. */
floe_status floe_packer_finish(floe_packer *packer, floe_error *err);

/* Adopts a pack that another process wrote, or finds it if it was adopted before. Borrows the bounds.
 * Packs keep the order of these calls in the manifest. One that ceases to be `indexed` counts as new. */
floe_status floe_packer_adopt(floe_packer *packer, uint64_t id, const floe_new_file *file, bool indexed,
                              floe_new_pack **out, floe_error *err);

/* Marks all rows dead, except in indexed packs. */
void floe_packer_clear_live(const floe_packer *packer);
void floe_packer_mark_live(const floe_packer *packer, const floe_entry *file);
/* Removes the packs that have no live row and are not shared, as far as the storage lets it. */
void floe_packer_remove_unused(const floe_packer *packer);

#endif
