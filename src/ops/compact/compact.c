/* Compaction: a transaction that writes the live rows of some listings anew, in the order of their bytes, and
 * copies the bytes of some packs on the way. Other writers go on meanwhile, so its commit takes a new row
 * only where the path still has the very row that it was made from. */
#include "ops/compact/plan.h"
#include "table/commit_loop.h"
#include "table/rows.h"
#include "txn/commit.h"
#include "txn/copier.h"
#include "util/options.h"

#include <floeberg/maintenance.h>
#include <stdlib.h>

enum { MOST_TRIES = 50, FIRST_WAIT_US = 4000, LONGEST_WAIT_US = 1000000 };
enum { BATCH_ROWS = 1 << 14, BATCH_BYTES = 8 << 20 };

/* A sorted row. Its key: whether its bytes move, since new packs come last; its pack's position; its item;
 * its path. Its value: its entry, its lineage and its attributes. */
enum { MOVES_AT = 0, POSITION_AT = 1, ITEM_AT = 5, PATH_AT = 9 };
typedef struct {
    int64_t row_id, updated_sequence_number;
} lineage;

typedef struct {
    size_t text_at; /* of its path, a NUL and its attributes */
    size_t attributes_length;
    lineage lineage;
    bool moves;
} batched_row;

typedef struct {
    floe_store *store;
    floe_txn *txn;
    floe_compaction plan;
    floe_row_set replaced;
    floe_sorter *sorted;
    floe_copier copier;
    floe_buf key, value, text;
    floe_entry *files; /* of one batch */
    batched_row *rows;
} rewriting;

/* ---- Sorting the rows ---- */

static floe_status sort_row(rewriting *r, const floe_row *row, const floe_entry *file, floe_error *err) {
    /* The plan has seen that the pack is there. */
    size_t position = (size_t)(floe_packs_find(r->plan.packs, row->pack) - r->plan.packs->packs);
    floe_buf_clear(&r->key);
    floe_buf_byte(&r->key, r->plan.moved[position]);
    floe_buf_be(&r->key, position, ITEM_AT - POSITION_AT);
    floe_buf_be(&r->key, row->item, PATH_AT - ITEM_AT);
    floe_buf_view_append(&r->key, row->path);
    floe_buf_set(&r->value, floe_entry_bytes(file), NULL);
    floe_buf_append(&r->value, &(lineage){row->row_id, row->updated_sequence_number}, sizeof(lineage));
    floe_buf_view_append(&r->value, row->attributes);
    FLOE_TRY(floe_buf_status(&r->key, err));
    FLOE_TRY(floe_buf_status(&r->value, err));
    return floe_sorter_add(r->sorted, floe_buf_view(&r->key), floe_buf_view(&r->value), err);
}

static floe_status sort_rows(void *context, const floe_loaded_rows *rows, floe_error *err) {
    rewriting *r = context;
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        if (!floe_rows_is_live(rows, i)) continue;
        FLOE_TRY(floe_rows_get(rows, i, &row, err));
        floe_entry file = floe_entry_of_row(&row, rows->listing, i);
        FLOE_TRY(floe_row_set_add(&r->replaced, &file, err));
        FLOE_TRY(sort_row(r, &row, &file, err));
    }
    return FLOE_OK;
}

/* ---- Writing them ---- */

static floe_status fill_batch(rewriting *r, size_t most, size_t *count, floe_error *err) {
    floe_buf_clear(&r->text);
    for (*count = 0; *count < most && r->text.len < BATCH_BYTES; ++*count) {
        const floe_sorted *record;
        FLOE_TRY(floe_sorter_next(r->sorted, &record, err));
        if (!record) break;
        floe_view attributes = floe_view_from(record->value, FLOE_ENTRY_BYTES + sizeof(lineage));
        batched_row *row = &r->rows[*count];
        *row = (batched_row){r->text.len, attributes.len, .moves = record->key.data[MOVES_AT]};
        memcpy(&row->lineage, record->value.data + FLOE_ENTRY_BYTES, sizeof(lineage));
        r->files[*count] = floe_entry_from_bytes(record->value.data, NULL);
        floe_buf_append(&r->text, record->key.data + PATH_AT, record->key.len - PATH_AT + 1);
        floe_buf_view_append(&r->text, attributes);
    }
    FLOE_TRY(floe_buf_status(&r->text, err));
    for (size_t i = 0; i < *count; i++) r->files[i].path = (const char *)r->text.data + r->rows[i].text_at;
    return FLOE_OK;
}

static floe_status write_batch(rewriting *r, size_t count, floe_error *err) {
    floe_content *content = floe_store_content(r->store);
    FLOE_TRY(floe_check_interrupt(floe_store_env(r->store), err));
    FLOE_TRY(floe_content_place(content, r->files, count, NULL, err));
    floe_cache_trim(&content->suffix_cache.in_memory); /* the packs come in order */
    for (size_t i = 0; i < count; i++) {
        const floe_entry *file = &r->files[i];
        const batched_row *batched = &r->rows[i];
        floe_row row = floe_row_of_entry(
            file, floe_view_at(file->path + strlen(file->path) + 1, batched->attributes_length));
        row.row_id = batched->lineage.row_id;
        row.updated_sequence_number = batched->lineage.updated_sequence_number;
        FLOE_TRY(batched->moves ? floe_copier_add(&r->copier, file, &row, err)
                                : floe_packer_refer(floe_txn_packer(r->txn), &row, file, err));
    }
    return FLOE_OK;
}

static floe_status write_rows(rewriting *r, floe_error *err) {
    const floe_compaction *plan = &r->plan;
    r->copier =
        (floe_copier){r->txn, .done = {.total_files = plan->moved_files, .total_bytes = plan->moved_bytes}};
    FLOE_TRY(floe_sorter_new(floe_store_tuning(r->store)->sort_bytes / 2, &r->sorted, err));
    FLOE_TRY(floe_files_walk(r->store, &plan->listings,
                             (floe_rows_walk){FLOE_WITH_ALL, .visit = sort_rows, .context = r}, err));
    uint64_t left = floe_sorter_count(r->sorted);
    size_t most = (size_t)floe_min(left, BATCH_ROWS);
    if (!(r->files = calloc(most + 1, sizeof *r->files)) || !(r->rows = calloc(most + 1, sizeof *r->rows)))
        return floe_no_memory(err);
    FLOE_TRY(floe_sorter_rewind(r->sorted, err));
    for (size_t count; left; left -= count) {
        FLOE_TRY(fill_batch(r, most, &count, err));
        FLOE_TRY(write_batch(r, count, err));
    }
    floe_sorter_free(r->sorted); /* the commit needs the memory */
    r->sorted = NULL;
    return floe_copier_flush(&r->copier, err);
}

static floe_status rewrite_and_commit(rewriting *r, floe_compact_result *out, floe_error *err) {
    floe_commit_result commit = FLOE_COMMIT_RESULT_INIT;
    uint64_t stored = r->plan.stored_bytes;
    FLOE_TRY(write_rows(r, err));
    FLOE_TRY(floe_txn_commit_plan(r->txn, &(floe_commit_plan){.only_rows = &r->replaced, .reorganises = true},
                                  &commit, err));
    const floe_packer *packer = floe_txn_packer(r->txn);
    out->version = commit.version;
    out->files_moved = 0;
    for (size_t i = 0; i < packer->packs.count; i++) out->files_moved += packer->packs.items[i]->live_rows;
    out->bytes_written = commit.bytes_written;
    out->bytes_freed = stored - floe_min(stored, floe_write_queue_bytes(packer->write_queue));
    return FLOE_OK;
}

static floe_status run(rewriting *r, bool dry_run, floe_compact_result *out, floe_error *err) {
    floe_state *base = floe_txn_base(r->txn);
    const floe_compaction *plan = &r->plan;
    const floe_files *files;
    floe_index *index;
    FLOE_TRY(floe_compaction_plan(r->store, base, &r->plan, err));
    *out = (floe_compact_result){.packs_replaced = plan->moved_packs,
                                 .files_moved = plan->moved_files,
                                 .bytes_written = plan->stored_bytes - plan->dead_bytes,
                                 .bytes_freed = plan->dead_bytes,
                                 .listings_replaced = plan->listings.count};
    if (dry_run) return FLOE_OK;
    FLOE_TRY(floe_state_files(r->store, base, &files, err));
    FLOE_TRY(floe_state_index(r->store, base, &index, err));
    bool scattered = index->run_count > 1 || index->rebuilt || floe_files_fit_fewer_manifests(files);
    return plan->listings.count || scattered ? rewrite_and_commit(r, out, err)
                                             : floe_store_mend_catalog(r->store, err);
}

static floe_status try_once(floe_store *store, const floe_compact_options *options, floe_compact_result *out,
                            floe_error *err) {
    floe_txn_options txn_options = {
        sizeof txn_options, options->flags & FLOE_COMPACT_NO_COMPRESSION ? FLOE_TXN_NO_COMPRESSION : 0,
        .message = options->message};
    rewriting r = {.store = store};
    floe_status s = floe_txn_begin(store, &txn_options, &r.txn, err);
    if (!s) s = run(&r, options->flags & FLOE_MAINTENANCE_DRY_RUN, out, err);
    /* The store's own explanation of a missing object fails if another thread has moved it on. */
    if (r.txn) s = floe_state_explain(store, floe_txn_base(r.txn), s, err);
    floe_txn_free(r.txn);
    floe_compaction_release(&r.plan);
    floe_row_set_release(&r.replaced);
    floe_sorter_free(r.sorted);
    floe_copier_release(&r.copier);
    floe_buf_release(&r.key);
    floe_buf_release(&r.value);
    floe_buf_release(&r.text);
    free(r.files);
    free(r.rows);
    return s;
}

floe_status floe_store_compact(floe_store *store, const floe_compact_options *options,
                               floe_compact_result *out, floe_error *err) {
    const floe_env *env = floe_store_env(store);
    floe_compact_options o;
    floe_compact_result result;
    FLOE_TRY(floe_options_take(&o, options, FLOE_MAINTENANCE_DRY_RUN | FLOE_COMPACT_NO_COMPRESSION, err));
    for (unsigned tries = 1;; tries++) {
        FLOE_TRY(floe_store_refresh(store, err));
        floe_status s = try_once(store, &o, &result, err);
        if (!s) floe_sized_return(out, &result);
        /* gc or purge has taken the packs that it was reading, or those that it wrote. */
        if ((s != FLOE_EXPIRED && s != FLOE_CONFLICT) || tries == MOST_TRIES) return s;
        FLOE_TRY(floe_sleep_us(env, floe_backoff_us(env, tries, FIRST_WAIT_US, LONGEST_WAIT_US), err));
    }
}
