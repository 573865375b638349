/* Compaction: a transaction that copies live rows into new packs. Its commit takes a copy only where the
 * path still has the row that was copied. */
#include "store/content.h"
#include "store/index/value.h"
#include "store/maintenance/compaction_plan.h"
#include "store/revision.h"
#include "store/rows.h"
#include "store/txn/txn.h"

#include <floeberg/maintenance.h>
#include <stdlib.h>

enum {
    BATCH_ROWS = 1 << 16,
    BATCH_TEXT_BYTES = 16 << 20,
    BATCH_BYTES = 256 << 20, /* of content, which streams */
    MOST_TRIES = 50,
    FIRST_WAIT_US = 4000,
    LONGEST_WAIT_US = 1000000
};

/* A row whose suffix is gone. Its path, a NUL and its attributes lie in the batch's text. */
typedef struct {
    floe_pack_row row;
    size_t text_at;
} waiting_row;

typedef struct {
    floe_txn *txn;
    floe_moves moves;
    floe_progress done;
    /* One batch spans many packs, so that small ones are read side by side. */
    floe_entry *entries;
    waiting_row *rows;
    size_t count, entry_cap, row_cap;
    uint64_t bytes;
    floe_buf text;
} copying;

static floe_status append(void *context, size_t index, floe_view content, floe_error *err) {
    copying *c = context;
    floe_pack_row row = c->rows[index].row;
    row.path.data = c->text.data + c->rows[index].text_at;
    row.attributes.data = row.path.data + row.path.len + 1;
    FLOE_TRY(floe_txn_append(c->txn, &row, content, err));
    c->done.files++;
    c->done.bytes += content.len;
    return floe_store_report(c->txn->store, &c->done, err);
}

static floe_status copy_batch(copying *c, floe_error *err) {
    if (!c->count) return FLOE_OK;
    for (size_t i = 0; i < c->count; i++)
        c->entries[i].path = (const char *)c->text.data + c->rows[i].text_at;
    FLOE_TRY(floe_content_read(c->txn->store, c->entries, c->count, NULL, append, c, err));
    c->count = c->bytes = 0;
    floe_buf_clear(&c->text);
    return FLOE_OK;
}

static floe_status queue_row(copying *c, const floe_loaded_pack *pack, uint64_t index, floe_error *err) {
    if (!floe_array_reserve(c->entries, c->entry_cap, c->count + 1) ||
        !floe_array_reserve(c->rows, c->row_cap, c->count + 1))
        return floe_no_memory(err);
    waiting_row *waiting = &c->rows[c->count];
    FLOE_TRY(floe_row_with_lineage(pack, index, &waiting->row, err));
    waiting->text_at = c->text.len;
    c->entries[c->count++] = floe_entry_of_row(&waiting->row, pack->id, index);
    c->bytes += waiting->row.size;
    floe_buf_view_append(&c->text, waiting->row.path);
    floe_buf_byte(&c->text, 0);
    floe_buf_view_append(&c->text, waiting->row.attributes);
    FLOE_TRY(floe_buf_status(&c->text, err));
    bool full = c->count == BATCH_ROWS || c->text.len >= BATCH_TEXT_BYTES || c->bytes >= BATCH_BYTES;
    return full ? copy_batch(c, err) : FLOE_OK;
}

static floe_status copy_pack(void *context, const floe_loaded_pack *pack, floe_error *err) {
    copying *c = context;
    if (pack->damage) return floe_error_copy(err, pack->damage);
    FLOE_TRY(floe_moves_add_pack(&c->moves, pack->id, pack->deleted, err));
    for (uint64_t i = 0; i < pack->file->rows; i++)
        if (!floe_bitmap_contains(pack->deleted, (int64_t)i)) FLOE_TRY(queue_row(c, pack, i, err));
    return FLOE_OK;
}

static floe_status copy_and_commit(copying *c, const floe_compaction_plan *plan, floe_compact_result *out,
                                   floe_error *err) {
    floe_txn *txn = c->txn;
    floe_commit_result commit = FLOE_COMMIT_RESULT_INIT;
    txn->moves = &c->moves;
    txn->packer.lineage = true;
    c->done = (floe_progress){.total_files = plan->live_files, .total_bytes = plan->live_bytes};
    FLOE_TRY(floe_packs_visit(txn->store, txn->store->backend, &plan->packs, 0, copy_pack, c, err));
    FLOE_TRY(copy_batch(c, err));
    FLOE_TRY(floe_txn_commit(txn, &commit, err));
    out->version = commit.version;
    out->files_moved = commit.replaced;
    out->bytes_written = commit.bytes_written;
    out->bytes_freed = plan->stored_bytes - floe_min(plan->stored_bytes, floe_outbox_bytes(txn->packs));
    return FLOE_OK;
}

static floe_status run(copying *c, const floe_files *files, bool dry_run, floe_compaction_plan *plan,
                       floe_compact_result *out, floe_error *err) {
    floe_store *store = c->txn->store;
    floe_index *index;
    FLOE_TRY(floe_files_check_packs(files, err));
    FLOE_TRY(floe_compaction_choose(store, files, plan, err));
    *out = (floe_compact_result){.packs_replaced = plan->packs.count,
                                 .files_moved = plan->live_files,
                                 .bytes_written = plan->stored_bytes - plan->dead_bytes,
                                 .bytes_freed = plan->dead_bytes};
    if (dry_run) return FLOE_OK;
    FLOE_TRY(floe_state_index(store, c->txn->base, &index, err));
    bool scattered = index->run_count > 1 || index->rebuilt || floe_files_fit_fewer_manifests(files);
    return plan->packs.count || scattered ? copy_and_commit(c, plan, out, err) : FLOE_OK;
}

static floe_status try_once(floe_store *store, const floe_compact_options *options, floe_compact_result *out,
                            floe_error *err) {
    floe_txn_options txn_options = {.size = sizeof txn_options, .message = options->message};
    copying c = {0};
    floe_files *files = NULL;
    floe_compaction_plan plan = {0};
    floe_status s = floe_store_refresh(store, err);
    if (!s) s = floe_txn_begin(store, &txn_options, &c.txn, err);
    if (!s) s = floe_files_load(store->backend, c.txn->base->metadata, c.txn->base->snapshot, &files, err);
    if (!s) s = run(&c, files, options->flags & FLOE_MAINTENANCE_DRY_RUN, &plan, out, err);
    /* The store's own explanation of a missing object fails if another thread has moved it on. */
    if (floe_is_damage(s) && c.txn && floe_state_check_kept(store, c.txn->base, err)) s = FLOE_EXPIRED;
    floe_txn_free(c.txn);
    floe_moves_release(&c.moves);
    floe_buf_release(&c.text);
    free(c.entries);
    free(c.rows);
    free(plan.packs.files);
    floe_files_free(files);
    return s;
}

floe_status floe_store_compact(floe_store *store, const floe_compact_options *options,
                               floe_compact_result *out, floe_error *err) {
    const floe_world *world = &store->tuning.world;
    floe_compact_options o;
    floe_compact_result result;
    floe_sized_copy(&o, options);
    for (unsigned tries = 1;; tries++) {
        floe_status s = try_once(store, &o, &result, err);
        if (!s) floe_sized_return(out, &result);
        /* gc or purge has taken the packs that it was reading, or those that it wrote. */
        if ((s != FLOE_EXPIRED && s != FLOE_CONFLICT) || tries == MOST_TRIES) return s;
        FLOE_TRY(floe_sleep_us(world, floe_backoff_us(world, tries, FIRST_WAIT_US, LONGEST_WAIT_US), err));
    }
}
