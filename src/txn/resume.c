/* Decides which noted packs are safe to commit, and finds their rows by path. */
#include "txn/resume.h"

#include "index/value.h"
#include "pack/layout.h"
#include "table/claims.h"
#include "table/properties.h"
#include "table/rows.h"
#include "txn/resume_journal.h"
#include "txn/txn.h"
#include "util/hash.h"
#include "util/sorter.h"

#include <stdlib.h>

enum { LOADING = 8, AGE_BYTES = 8 };

struct floe_resume {
    floe_txn *txn;
    floe_resume_journal journal;
    bool near_end, has_noted;
    size_t candidates;   /* the journal's first packs, which no version has had */
    size_t first, count; /* the leftovers, among the packer's packs */
    floe_index *rows;    /* theirs */
    floe_index_cursor *cursor;
};

void floe_resume_free(floe_resume *r) {
    if (!r) return;
    floe_resume_journal_release(&r->journal);
    floe_index_cursor_free(r->cursor);
    floe_index_free(r->rows);
    free(r);
}

bool floe_resume_has_noted(const floe_resume *r) { return r && r->has_noted; }

void floe_resume_near_end(floe_resume *r) {
    if (r) r->near_end = true;
}

void floe_resume_done(floe_resume *r) {
    if (r) floe_resume_journal_remove(&r->journal);
}

bool floe_txn_can_resume(const floe_txn *txn) { return txn->resume && txn->resume->journal.count; }

/* ---- Never twice ---- */

floe_status floe_resume_check(const floe_resume *r, const floe_state *head, floe_error *err) {
    if (!floe_resume_has_noted(r) || head->metadata->number == r->txn->began->metadata->number)
        return FLOE_OK;
    const floe_packer *packer = &r->txn->packer;
    uint64_t *ids = calloc(packer->pack_count, sizeof *ids);
    bool *claimed = calloc(packer->pack_count, sizeof *claimed);
    floe_status s = ids && claimed ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < packer->pack_count; i++) {
        ids[i] = packer->packs[i]->id;
        packer->packs[i]->stored_us = 0; /* that it exists only counts if it is seen after the claims */
    }
    if (!s)
        s = floe_packs_claimed(r->txn->store, head->metadata,
                               (uint64_t)r->txn->began->metadata->last_sequence_number, ids,
                               packer->pack_count, claimed, err);
    for (size_t i = 0; !s && i < packer->pack_count; i++)
        if (claimed[i])
            s = floe_fail(err, FLOE_CONFLICT,
                          "another run of this import has committed %s, so this one committed nothing",
                          packer->packs[i]->name);
    if (s == FLOE_CONFLICT)
        floe_store_advance(r->txn->store, (floe_state *)head); /* or a new try would fail too */
    free(ids);
    free(claimed);
    return s;
}

/* Forgets the packs that a version has had. */
static floe_status drop_claimed(floe_resume *r, floe_error *err) {
    floe_resume_journal *j = &r->journal;
    uint64_t *ids = calloc(j->count, sizeof *ids), since = UINT64_MAX;
    bool *claimed = calloc(j->count, sizeof *claimed);
    floe_status s = ids && claimed ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < j->count; i++) {
        ids[i] = j->earlier[i].id;
        since = floe_min(since, j->earlier[i].since);
    }
    if (!s)
        s = floe_packs_claimed(r->txn->store, r->txn->began->metadata, since, ids, j->count, claimed, err);
    for (size_t i = 0; !s && i < j->count; i++)
        if (!claimed[i]) j->earlier[r->candidates++] = j->earlier[i];
    free(ids);
    free(claimed);
    return floe_is_damage(s) || s == FLOE_EXPIRED ? FLOE_OK : s; /* in doubt, none is taken up */
}

/* ---- Taking up ---- */

typedef struct {
    floe_noted_pack noted;
    floe_pack_suffix *suffix; /* NULL if the pack is of no use */
    floe_parquet_footer footer;
    floe_pack_summary summary;
} loading;

typedef struct {
    floe_resume *resume;
    floe_sorter *rows;
} taking_up;

static void release_suffix(void *context, void *slot) {
    loading *l = slot;
    (void)context;
    floe_pack_suffix_free(l->suffix);
    l->suffix = NULL;
}

/* The rules of freshness.c, up to the transaction's start. The commit applies them from there on. */
static floe_status load_if_fresh(const floe_txn *txn, loading *l, floe_error *err) {
    const floe_metadata *now = txn->began->metadata;
    floe_store *store = txn->store;
    char name[FLOE_PACK_NAME_SIZE];
    floe_object object;
    if (l->noted.purge_epoch != floe_property_number(now, FLOE_PURGE_EPOCH)) return FLOE_OK;
    FLOE_TRY(floe_backend_stat(floe_store_cold(store), floe_pack_name(l->noted.id, name), &object, err));
    if (l->noted.gc_runs != floe_property_number(now, FLOE_GC_RUNS) &&
        floe_before_cutoff(object.modified_us, floe_property_number(now, FLOE_GC_CUTOFF)))
        return FLOE_OK;
    FLOE_TRY(floe_pack_suffix_load(floe_store_tiered(store), l->noted.id, 0, &l->suffix, err));
    if (floe_pack_suffix_file_size(l->suffix) != object.size) return FLOE_CORRUPT;
    return floe_pack_suffix_summarise(l->suffix, &l->footer, &l->summary, err);
}

static floe_status load(void *context, void *slot, floe_error *err) {
    floe_status s = load_if_fresh(((taking_up *)context)->resume->txn, slot, err);
    if (!floe_is_damage(s) && s != FLOE_UNSUPPORTED) return s;
    release_suffix(context, slot);
    return FLOE_OK;
}

/* Of a path's rows, the newest sorts first. */
static floe_status take_up(floe_resume *r, const loading *l, floe_sorter *rows, floe_error *err) {
    if (!l->suffix || floe_map_get(&r->txn->packer.by_id, l->noted.id)) return FLOE_OK;
    FLOE_TRY(floe_packer_take_up(&r->txn->packer, l->noted.id, &l->summary, err));
    r->count++;
    for (uint64_t i = 0; i < l->summary.rows; i++) {
        uint8_t value[AGE_BYTES + FLOE_VALUE_MAX];
        floe_pack_row row;
        floe_pack_suffix_row(l->suffix, i, &row);
        floe_entry entry = floe_entry_of_row(&row, l->noted.id, i);
        floe_view encoded = floe_value_encode(&entry, value + AGE_BYTES);
        memmove(value + AGE_BYTES, encoded.data, encoded.len);
        floe_store_be(value, ~floe_sorter_count(rows), AGE_BYTES);
        FLOE_TRY(floe_sorter_add(rows, row.path, floe_view_at(value, AGE_BYTES + encoded.len), err));
    }
    return floe_check_interrupt(floe_store_world(r->txn->store), err);
}

static floe_status take_loaded(void *context, void *slot, floe_status s, floe_error *err) {
    const taking_up *t = context;
    if (!s) s = take_up(t->resume, slot, t->rows, err);
    release_suffix(context, slot);
    return s;
}

static floe_status take_up_all(floe_resume *r, floe_sorter *rows, floe_error *err) {
    floe_pipeline_options options = {LOADING, sizeof(loading), .context = &(taking_up){r, rows},
                                     load,    take_loaded,     release_suffix};
    floe_pipeline *loads;
    floe_status s = floe_pipeline_new(r->txn->pool, &options, &loads, err);
    for (size_t i = 0; !s && i < r->candidates; i++) {
        *(loading *)floe_pipeline_slot(loads) = (loading){.noted = r->journal.earlier[i]};
        s = floe_pipeline_submit(loads, 0, err);
    }
    if (!s) s = floe_pipeline_drain(loads, err);
    floe_pipeline_free(loads);
    return s;
}

static floe_status index_newest(floe_sorter *rows, floe_index_update *update, floe_error *err) {
    floe_buf previous = {0};
    const floe_sorted *record;
    floe_status s = floe_sorter_rewind(rows, err);
    while (!s && !(s = floe_sorter_next(rows, &record, err)) && record) {
        floe_entry entry = {0};
        if (floe_view_equal(record->key, floe_buf_view(&previous))) continue;
        s = floe_rows_decode(&(floe_sorted){record->key, floe_view_from(record->value, AGE_BYTES)}, &entry,
                             err);
        if (!s) s = floe_buf_set(&previous, record->key, err);
        if (!s) s = floe_index_update_set(update, record->key, NULL, &entry, err);
    }
    floe_buf_release(&previous);
    return s;
}

static floe_status index_leftovers(floe_resume *r, floe_error *err) {
    floe_store *store = r->txn->store;
    floe_index empty = {.home = floe_store_index_home(store)};
    floe_sorter *rows = NULL;
    floe_index_update *update = NULL;
    r->first = r->txn->packer.pack_count;
    floe_status s = floe_sorter_new(floe_store_tuning(store)->sort_bytes, &rows, err);
    if (!s) s = take_up_all(r, rows, err);
    if (!s) s = floe_index_update_new(&empty, (floe_index_extent){0}, NULL, &update, err);
    if (!s) s = index_newest(rows, update, err);
    if (!s) s = floe_index_update_finish(update, &r->rows, err);
    floe_index_update_free(update);
    floe_sorter_free(rows);
    return s ? s : floe_index_cursor_new(r->rows, &r->cursor, err);
}

static void note_pack(void *context, uint64_t id) {
    floe_resume *r = ((floe_txn *)context)->resume;
    const floe_metadata *began = r->txn->began->metadata;
    if (r->near_end && !r->journal.count) return;
    r->has_noted |= floe_resume_journal_note(
        &r->journal, (floe_noted_pack){id, (uint64_t)began->last_sequence_number,
                                       floe_property_number(began, FLOE_GC_RUNS),
                                       floe_property_number(began, FLOE_PURGE_EPOCH)});
}

floe_status floe_txn_resume(floe_txn *txn, uint64_t key, floe_error *err) {
    floe_store *store = txn->store;
    if (txn->resume || !floe_store_cache_dir(store) || floe_txn_is_dry_run(txn)) return FLOE_OK;
    floe_resume *r = txn->resume = calloc(1, sizeof *r);
    if (!r) return floe_no_memory(err);
    r->txn = txn;
    uint64_t parts[] = {key, floe_hash(floe_view_of(txn->began->metadata->uuid)),
                        floe_hash(floe_view_of(floe_store_branch(store)))};
    FLOE_TRY(floe_resume_journal_open(&r->journal, floe_store_cache_dir(store),
                                      floe_hash(floe_view_at(parts, sizeof parts)), err));
    txn->packer.finished = note_pack;
    if (r->journal.count) FLOE_TRY(drop_claimed(r, err));
    if (r->candidates) FLOE_TRY(index_leftovers(r, err));
    if (!(r->has_noted = r->count)) floe_resume_journal_remove(&r->journal);
    return FLOE_OK;
}

/* ---- Rows ---- */

floe_status floe_txn_find_leftover(floe_txn *txn, floe_view path, floe_entry *out, bool *found,
                                   floe_error *err) {
    const floe_resume *r = txn->resume;
    *found = false;
    return r && r->cursor ? floe_index_find(r->cursor, path, out, found, err) : FLOE_OK;
}

floe_status floe_txn_take_leftover(floe_txn *txn, floe_view path, const floe_entry *row, floe_error *err) {
    floe_packer_mark_live(&txn->packer, row);
    return floe_txn_point(txn, path, row, err);
}

bool floe_txn_next_mixed_leftover(floe_txn *txn, size_t *at, uint64_t *id) {
    const floe_resume *r = txn->resume;
    while (r && *at < r->count) {
        const floe_new_pack *pack = txn->packer.packs[r->first + (*at)++];
        *id = pack->id;
        if (pack->live_rows && pack->live_rows < pack->file.rows) return true;
    }
    return false;
}
