/* Compaction: a transaction that copies the live rows of some packs into new ones. Other writers go on
 * meanwhile, so its commit takes a copy only where the path still has the very row that was copied. */
#include "table/commit_loop.h"
#include "table/rows.h"
#include "txn/commit.h"
#include "txn/copier.h"
#include "util/options.h"

#include <floeberg/maintenance.h>
#include <stdlib.h>

enum { MOST_TRIES = 50, FIRST_WAIT_US = 4000, LONGEST_WAIT_US = 1000000 };
enum { DEAD_ONE_IN = 20, ROW_OVERHEAD = 16 };

/* ---- Choosing packs: those with enough deleted rows, and small ones if there are several ---- */

typedef struct {
    floe_files packs; /* in the order they were written. Their strings are borrowed; free `packs.files` */
    uint64_t live_files, live_bytes;
    uint64_t stored_bytes; /* of those packs and their vectors */
    uint64_t dead_bytes;   /* about how much of that belongs to deleted rows */
} compaction_plan;

typedef struct {
    floe_store *store;
    compaction_plan *plan;
    bool has_waste;
} weighing;

static floe_status weigh(void *context, const floe_loaded_pack *pack, floe_error *err) {
    (void)err;
    weighing *w = context;
    const floe_data_file *file = pack->file;
    uint64_t weight = 0, dead_weight = 0, live_bytes = 0, text = 0;
    for (uint64_t i = 0; i < file->rows; i++) {
        floe_pack1_row row;
        floe_pack1_suffix_row(pack->suffix, i, &row);
        uint64_t own = row.size + row.path.len + row.attributes.len + ROW_OVERHEAD;
        text += row.path.len + row.attributes.len;
        weight += own;
        if (floe_bitmap_contains(pack->deleted, (int64_t)i))
            dead_weight += own;
        else
            live_bytes += row.size;
    }
    bool wasteful = dead_weight && dead_weight >= weight / DEAD_ONE_IN;
    if (!wasteful && !floe_pack1_is_small(&floe_store_tuning(w->store)->pack, file->size, file->rows, text))
        return FLOE_OK;

    compaction_plan *plan = w->plan;
    w->has_waste |= wasteful;
    plan->packs.files[plan->packs.count++] = *file;
    plan->live_files += file->rows - file->vector.cardinality;
    plan->live_bytes += live_bytes;
    plan->stored_bytes += file->size + file->vector.length;
    if (dead_weight)
        plan->dead_bytes +=
            (uint64_t)((double)file->size * (double)dead_weight / (double)weight) + file->vector.length;
    return FLOE_OK;
}

static int by_age(const void *left, const void *right) {
    const floe_data_file *a = left, *b = right;
    int order = floe_order((uint64_t)a->first_row_id, (uint64_t)b->first_row_id);
    return order ? order : strcmp(a->name, b->name);
}

/* Reads suffixes and vectors, and no content. The caller frees `out->packs.files`, on failure too. */
static floe_status choose(floe_store *store, const floe_files *files, compaction_plan *out, floe_error *err) {
    floe_files suspects = {.files = calloc(files->count + 1, sizeof(floe_data_file))};
    *out = (compaction_plan){.packs.files = calloc(files->count + 1, sizeof(floe_data_file))};
    floe_status s = suspects.files && out->packs.files ? FLOE_OK : floe_no_memory(err);
    for (const floe_data_file *file = files->files; !s && file && file < files->files + files->count; file++)
        if (file->vector.name ||
            floe_pack1_is_small(&floe_store_tuning(store)->pack, file->size, file->rows, 0))
            suspects.files[suspects.count++] = *file;
    if (!s) qsort(suspects.files, suspects.count, sizeof(floe_data_file), by_age);

    weighing w = {store, out, false};
    if (!s) s = floe_packs_visit(store, floe_store_backend(store), &suspects, false, weigh, &w, err);
    if (!w.has_waste && out->packs.count < 2) *out = (compaction_plan){.packs.files = out->packs.files};
    free(suspects.files);
    return s;
}

/* ---- Copying ---- */

typedef struct {
    floe_store *store;
    floe_txn *txn;
    floe_row_set copied;
    floe_copier copier;
} copying;

static floe_status copy_pack(void *context, const floe_loaded_pack *pack, floe_error *err) {
    copying *c = context;
    for (uint64_t i = 0; i < pack->file->rows; i++) {
        floe_pack1_row row;
        if (floe_bitmap_contains(pack->deleted, (int64_t)i)) continue;
        FLOE_TRY(floe_row_with_lineage(pack, i, &row, err));
        floe_entry file = floe_pack1_entry_of_row(&row, pack->id, i);
        FLOE_TRY(floe_row_set_add(&c->copied, &file, err));
        FLOE_TRY(floe_copier_add(&c->copier, &file, &row, err));
    }
    return FLOE_OK;
}

static floe_status copy_and_commit(copying *c, const compaction_plan *plan, floe_compact_result *out,
                                   floe_error *err) {
    floe_txn *txn = c->txn;
    floe_commit_result commit = FLOE_COMMIT_RESULT_INIT;
    floe_packer *packer = floe_txn_packer(txn);
    packer->lineage = true;
    c->copier =
        (floe_copier){txn, .done = {.total_files = plan->live_files, .total_bytes = plan->live_bytes}};
    FLOE_TRY(
        floe_packs_visit(c->store, floe_store_backend(c->store), &plan->packs, false, copy_pack, c, err));
    FLOE_TRY(floe_copier_flush(&c->copier, err));
    FLOE_TRY(floe_txn_commit_plan(txn, &(floe_commit_plan){.only_rows = &c->copied, .reorganises = true},
                                  &commit, err));
    out->version = commit.version;
    out->files_moved = commit.replaced;
    out->bytes_written = commit.bytes_written;
    out->bytes_freed =
        plan->stored_bytes - floe_min(plan->stored_bytes, floe_write_queue_bytes(packer->write_queue));
    return FLOE_OK;
}

static floe_status run(copying *c, const floe_files *files, bool dry_run, compaction_plan *plan,
                       floe_compact_result *out, floe_error *err) {
    floe_store *store = c->store;
    floe_index *index;
    FLOE_TRY(floe_files_check_packs(files, err));
    FLOE_TRY(choose(store, files, plan, err));
    *out = (floe_compact_result){.packs_replaced = plan->packs.count,
                                 .files_moved = plan->live_files,
                                 .bytes_written = plan->stored_bytes - plan->dead_bytes,
                                 .bytes_freed = plan->dead_bytes};
    if (dry_run) return FLOE_OK;
    FLOE_TRY(floe_state_index(store, floe_txn_base(c->txn), &index, err));
    bool scattered = index->run_count > 1 || index->rebuilt || floe_files_fit_fewer_manifests(files);
    return plan->packs.count || scattered ? copy_and_commit(c, plan, out, err)
                                          : floe_store_mend_catalog(store, err);
}

static floe_status try_once(floe_store *store, const floe_compact_options *options, floe_compact_result *out,
                            floe_error *err) {
    floe_txn_options txn_options = {.size = sizeof txn_options, .message = options->message};
    copying c = {.store = store};
    floe_files *files = NULL;
    compaction_plan plan = {0};
    floe_status s = floe_txn_begin(store, &txn_options, &c.txn, err);
    if (!s)
        s = floe_files_load(floe_store_backend(store), floe_txn_base(c.txn)->metadata,
                            floe_txn_base(c.txn)->snapshot, &files, err);
    if (!s) s = run(&c, files, options->flags & FLOE_MAINTENANCE_DRY_RUN, &plan, out, err);
    /* The store's own explanation of a missing object fails if another thread has moved it on. */
    if (c.txn) s = floe_state_explain(store, floe_txn_base(c.txn), s, err);
    floe_txn_free(c.txn);
    floe_row_set_release(&c.copied);
    floe_copier_release(&c.copier);
    free(plan.packs.files);
    floe_files_free(files);
    return s;
}

floe_status floe_store_compact(floe_store *store, const floe_compact_options *options,
                               floe_compact_result *out, floe_error *err) {
    const floe_env *env = floe_store_env(store);
    floe_compact_options o;
    floe_compact_result result;
    FLOE_TRY(floe_options_take(&o, options, FLOE_MAINTENANCE_DRY_RUN, err));
    for (unsigned tries = 1;; tries++) {
        FLOE_TRY(floe_store_refresh(store, err));
        floe_status s = try_once(store, &o, &result, err);
        if (!s) floe_sized_return(out, &result);
        /* gc or purge has taken the packs that it was reading, or those that it wrote. */
        if ((s != FLOE_EXPIRED && s != FLOE_CONFLICT) || tries == MOST_TRIES) return s;
        FLOE_TRY(floe_sleep_us(env, floe_backoff_us(env, tries, FIRST_WAIT_US, LONGEST_WAIT_US), err));
    }
}
