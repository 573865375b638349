/* Puts a transaction's bytes into packs and its rows into listings, and notes in its journal where each file
 * went. */
#ifndef FLOE_TXN_PACKER_H
#define FLOE_TXN_PACKER_H

#include "table/store.h"
#include "txn/dependencies.h"
#include "txn/journal.h"
#include "txn/output.h"

/* In the order in which they were finished or adopted, which they keep in the manifests. */
typedef struct {
    floe_new_object **items;
    size_t count, cap;
    floe_map by_id;
} floe_new_objects;

/* A pack that is being written. */
typedef struct {
    floe_pack_output output;
    uint64_t placed;       /* items, when `unplaced` was last looked through */
    floe_entry **unplaced; /* the journal's entries that wait for the place of an item */
    size_t unplaced_count, unplaced_cap;
} floe_packer_pack;

/* How an operation that adopts or shares packs takes part in a transaction. Any of the calls may be NULL. */
typedef struct {
    void *context;
    /* Called once a file's bytes are in a pack. It has its path, but maybe not yet its place. */
    floe_status (*item_added)(void *context, const floe_entry *file, floe_error *err);
    /* Called before a pack's upload ends. Returns whether the pack is shared from now on. */
    bool (*pack_finished)(void *context, uint64_t id);
    /* Called before each try at the commit. It may refuse `base`, adopt objects, or add changes. */
    floe_status (*before_try)(void *context, floe_state *base, floe_error *err);
    /* Says where the labels of an adopted row came from, as FLOE_DEP_INHERITED or FLOE_DEP_OWN_LABELS. That
     * may cost a lookup, so it is asked only after a race. */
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
    floe_pack_options options;
    bool dry_run;
    const char *branch;

    floe_typed_columns *typed; /* for new rows. They change only while no listing is open */
    bool converts;             /* as for floe_new_object, of the listings that it writes now */
    bool has_conversions;
    floe_buf labels;
    floe_txn_hooks hooks;
    bool keep_uploads;     /* a commit or another process names them all, or may */
    bool refers_to_store;  /* some row may refer to a pack that is not among `packs` */
    bool refers_to_unseen; /* and that pack may have left the store before the transaction began */

    enum { FLOE_CHECK_NOT_STARTED, FLOE_CHECK_STARTED, FLOE_CHECK_PASSED } check_state;
    bool shares_packs;                       /* that it wrote */
    floe_packer_pack small, large, *filling; /* a large file has a pack of its own */
    floe_listing_output listing;
    floe_listing_output closed; /* the listing before, while the pool encodes it. Not yet in `listings` */
    floe_entry *added;          /* the journal's entry for the latest bytes, until the next change */
    uint64_t streamed_bytes;
    uint64_t content_bytes;
    floe_new_objects packs, listings;
    floe_map referred; /* the other packs that live rows refer to, by id. Set by the commit */
} floe_packer;

/* Removes what it has uploaded, unless that is shared or `keep_uploads` is set. */
void floe_packer_release(floe_packer *packer);

/* FLOE_UNSUPPORTED if the storage cannot keep two writers apart. The first change starts finding that out,
 * and no byte of a pack or a listing leaves the machine before the answer. */
floe_status floe_packer_check_storage(floe_packer *packer, floe_error *err);

/* Notes in the journal that `path` is now the existing row `file`, or is removed if that is NULL. */
floe_status floe_packer_point(floe_packer *packer, floe_view path, const floe_entry *file, floe_error *err);

/* Writes a row for the bytes of `file`. Of `row` it takes all but what tells of the bytes. */
floe_status floe_packer_refer(floe_packer *packer, const floe_row *row, const floe_entry *file,
                              floe_error *err);
/* Gives a file other attributes: in place if its listing is open and has room, and else in a new row with
 * `row_id`. `file` has its path, and is the one that the transaction shows there. The attributes are as
 * floe_labels_conform leaves them. The other calls that write a row see to that themselves. */
floe_status floe_packer_relabel(floe_packer *packer, const floe_entry *file, floe_view attributes,
                                int64_t row_id, floe_error *err);

/* As the floe_txn_append calls. */
floe_status floe_packer_add(floe_packer *packer, const floe_row *row, floe_view content, floe_error *err);
floe_status floe_packer_begin(floe_packer *packer, const floe_row *row, floe_error *err);
floe_status floe_packer_write(floe_packer *packer, floe_view piece, floe_error *err);
floe_status floe_packer_end(floe_packer *packer, floe_error *err);

static inline bool floe_packer_row_is_open(const floe_packer *packer, const floe_entry *file) {
    return packer->listing.writer && packer->listing.id == file->listing;
}
static inline bool floe_packer_pack_is_open(const floe_packer *packer, const floe_entry *file) {
    return packer->small.output.writer && packer->small.output.id == file->pack;
}
static inline bool floe_packer_owns_row(const floe_packer *packer, const floe_entry *file) {
    return floe_packer_row_is_open(packer, file) ||
           (packer->closed.writer && packer->closed.id == file->listing) ||
           floe_map_get(&packer->listings.by_id, file->listing);
}
static inline bool floe_packer_owns_bytes(const floe_packer *packer, const floe_entry *file) {
    return floe_packer_pack_is_open(packer, file) || floe_map_get(&packer->packs.by_id, file->pack);
}
static inline bool floe_packer_row_is_adopted(const floe_packer *packer, const floe_entry *file) {
    const floe_new_object *listing = floe_map_get(&packer->listings.by_id, file->listing);
    return listing && listing->shared;
}
static inline bool floe_packer_is_conversion(const floe_packer *packer, const floe_journal_record *noted) {
    if (!packer->has_conversions || !noted->file) return false;
    if (packer->closed.writer && packer->closed.id == noted->file->listing) return packer->closed.converts;
    const floe_new_object *listing = floe_map_get(&packer->listings.by_id, noted->file->listing);
    return listing ? listing->converts : packer->converts && floe_packer_row_is_open(packer, noted->file);
}
/* Whether a record leaves the store's file as it is: it undoes an earlier change by naming the row that the
 * store has, or it only converts that row. */
static inline bool floe_packer_is_undone(const floe_packer *packer, const floe_journal_record *noted) {
    return noted->file &&
           (!floe_packer_owns_row(packer, noted->file) || floe_packer_is_conversion(packer, noted));
}

/* Hands the closed listing, if there is one, to the write queue. Its rows cannot be read before that. */
floe_status floe_packer_send_closed(floe_packer *packer, floe_error *err);
/* Hands the open pack to the write queue, which completes every entry in the journal. */
floe_status floe_packer_finish_pack(floe_packer *packer, floe_error *err);
floe_status floe_packer_finish_listing(floe_packer *packer, floe_error *err);
/* Both. */
floe_status floe_packer_finish(floe_packer *packer, floe_error *err);

/* Each adopts an object that another process wrote, or finds it if it was adopted before. `file` needs no
 * name. A pack is committed if a live row refers to it, or if it is `indexed`. An object that
 * ceases to be `indexed` counts as new. */
floe_status floe_packer_adopt_pack(floe_packer *packer, uint64_t id, const floe_new_file *file, bool indexed,
                                   floe_new_object **out, floe_error *err);
floe_status floe_packer_adopt_listing(floe_packer *packer, uint64_t id, const floe_new_file *file,
                                      bool indexed, floe_new_object **out, floe_error *err);

/* Marks all rows dead and all packs unused, except those that are indexed. */
void floe_packer_clear_live(floe_packer *packer);
/* Marks a row of the transaction, and the pack that it refers to. */
floe_status floe_packer_mark_live(floe_packer *packer, const floe_entry *file, floe_error *err);
/* Removes the objects that no live row needs and that are not shared, as far as the storage lets it. */
void floe_packer_remove_unused(const floe_packer *packer);

#endif
