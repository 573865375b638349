/* Adopts the packs that an earlier run of an import left, and finds their rows by path. */
#include "ops/import/resume.h"

#include "io/schemes/url.h"
#include "ops/import/resume_journal.h"
#include "pack/format1/layout.h"
#include "table/mark.h"
#include "txn/commit.h"
#include "txn/copier.h"
#include "txn/fence.h"
#include "util/hash.h"

#include <stdlib.h>

enum { LOADING = 8 };

typedef struct {
    floe_txn *txn;
    floe_packer *packer;
    floe_resume_journal journal;
    size_t first, count;      /* the leftovers, among the packer's packs */
    floe_journal_cursor rows; /* owns a journal of their rows, the newest for each path */
} floe_resume;

static void close_resume(void *context, bool succeeded) {
    floe_resume *r = context;
    if (succeeded) floe_resume_journal_remove(&r->journal);
    floe_resume_journal_release(&r->journal);
    floe_journal_cursor_release(&r->rows);
    floe_journal_free(r->rows.journal);
    free(r);
}

/* NULL unless floe_resume_begin was called. */
static floe_resume *resume_of(const floe_txn *txn) {
    const floe_txn_hooks *hooks = &floe_txn_packer((floe_txn *)txn)->hooks;
    return hooks->close == close_resume ? hooks->context : NULL;
}

bool floe_txn_can_resume(const floe_txn *txn) {
    const floe_resume *r = resume_of(txn);
    return r && r->journal.count;
}

/* ---- Never committing a pack twice ---- */

static floe_status check_unclaimed(void *context, floe_state *head, floe_error *err) {
    const floe_resume *r = context;
    const floe_packer *packer = r->packer;
    if (!r->journal.count || head->metadata->number == packer->began->metadata->number) return FLOE_OK;
    floe_map claimed = {0};
    floe_status s = floe_packs_claimed(packer->store, head->metadata,
                                       (uint64_t)packer->began->metadata->last_sequence_number,
                                       &packer->by_id, &claimed, err);
    for (size_t i = 0; !s && i < packer->pack_count; i++) {
        floe_new_pack *pack = packer->packs[i];
        pack->stored_us = 0; /* that it exists only counts if it is seen after the claims */
        if (floe_map_get(&claimed, pack->id))
            s = floe_fail(err, FLOE_CONFLICT,
                          "another run of this import has committed %s, so this one committed nothing",
                          pack->name);
    }
    if (s == FLOE_CONFLICT) floe_store_advance(packer->store, head); /* or a new try would fail too */
    floe_map_release(&claimed);
    return s;
}

static floe_status find_claimed(const floe_resume *r, floe_map *claimed, floe_error *err) {
    floe_map noted = {0};
    uint64_t since = UINT64_MAX;
    floe_status s = FLOE_OK;
    for (floe_noted_pack *pack = r->journal.earlier; pack < r->journal.earlier + r->journal.count; pack++) {
        since = floe_min(since, pack->fence.sequence_number);
        if (!floe_map_put(&noted, pack->id, pack)) s = floe_no_memory(err);
    }
    if (!s) s = floe_packs_claimed(r->packer->store, r->packer->began->metadata, since, &noted, claimed, err);
    floe_map_release(&noted);
    return s;
}

/* ---- Adopting ---- */

typedef struct {
    floe_noted_pack noted;
    floe_pack1_suffix *suffix; /* NULL if maintenance may remove the pack */
    floe_pack1_footer footer;
    floe_pack1_summary summary;
} loading;

static void release_suffix(void *context, void *slot) {
    loading *l = slot;
    (void)context;
    floe_pack1_suffix_free(l->suffix);
    l->suffix = NULL;
}

/* Applies the fence up to the transaction's start. The commit applies it from there on. */
static floe_status load_if_safe(void *context, void *slot, floe_error *err) {
    const floe_packer *packer = ((floe_resume *)context)->packer;
    loading *l = slot;
    const floe_metadata *now = packer->began->metadata;
    floe_store *store = packer->store;
    char name[FLOE_PACK_NAME_SIZE];
    floe_object object;
    if (l->noted.fence.purge_epoch != floe_fence_of(now).purge_epoch) return FLOE_OK;
    FLOE_TRY(floe_backend_stat(floe_store_cold(store), floe_pack1_name(l->noted.id, name), &object, err));
    uint64_t cutoff_s = floe_fence_cutoff_s(l->noted.fence, now);
    if (cutoff_s && floe_before_cutoff(object.modified_us, cutoff_s)) return FLOE_OK;
    FLOE_TRY(floe_pack1_suffix_load(floe_store_tiered(store), l->noted.id, 0, &l->suffix, err));
    if (floe_pack1_suffix_file_size(l->suffix) != object.size) return FLOE_CORRUPT;
    return floe_pack1_suffix_summarise(l->suffix, &l->footer, &l->summary, err);
}

/* Packs come in the order in which they were written, so the newest row of a path stays. */

static floe_status adopt(floe_resume *r, const loading *l, floe_error *err) {
    floe_new_pack *pack;
    if (!l->suffix || floe_map_get(&r->packer->by_id, l->noted.id)) return FLOE_OK;
    FLOE_TRY(floe_packer_adopt(r->packer, l->noted.id, &(floe_new_file){.rows = l->summary.rows}, false,
                               &pack, err));
    FLOE_TRY(floe_new_pack_describe(pack, pack->id, &l->summary, err));
    r->count++;
    for (uint64_t i = 0; i < l->summary.rows; i++) {
        floe_pack1_row row;
        floe_pack1_suffix_row(l->suffix, i, &row);
        floe_entry entry = floe_pack1_entry_of_row(&row, l->noted.id, i);
        if (floe_journal_is_full(r->rows.journal)) FLOE_TRY(floe_journal_spill(r->rows.journal, err));
        FLOE_TRY(floe_journal_set(r->rows.journal, row.path, &entry, NULL, err));
    }
    return floe_check_interrupt(floe_store_env(r->packer->store), err);
}

static floe_status take_loaded(void *context, void *slot, floe_status s, floe_error *err) {
    /* A pack that is missing or damaged is only of no use. */
    s = !s ? adopt(context, slot, err) : floe_is_damage(s) || s == FLOE_UNSUPPORTED ? FLOE_OK : s;
    release_suffix(context, slot);
    return s;
}

static floe_status adopt_unclaimed(floe_resume *r, const floe_map *claimed, floe_error *err) {
    floe_store *store = r->packer->store;
    floe_pipeline_options options = {LOADING,
                                     sizeof(loading),
                                     .context = r,
                                     .work = load_if_safe,
                                     .take = take_loaded,
                                     .release = release_suffix};
    floe_pipeline *loads;
    FLOE_TRY(floe_journal_new(floe_store_index_io(store), floe_store_tuning(store)->sort_bytes,
                              &r->rows.journal, err));
    floe_status s = floe_pipeline_new(r->packer->pool, &options, &loads, err);
    for (size_t i = 0; !s && i < r->journal.count; i++) {
        if (floe_map_get(claimed, r->journal.earlier[i].id)) continue;
        *(loading *)floe_pipeline_slot(loads) = (loading){.noted = r->journal.earlier[i]};
        s = floe_pipeline_submit(loads, 0, err);
    }
    if (!s) s = floe_pipeline_drain(loads, err);
    floe_pipeline_free(loads);
    return s || !r->count ? s : floe_journal_spill(r->rows.journal, err); /* the import needs the memory */
}

static floe_status adopt_leftovers(floe_resume *r, floe_error *err) {
    floe_map claimed = {0};
    floe_status s = find_claimed(r, &claimed, err);
    bool in_doubt = floe_is_damage(s) || s == FLOE_EXPIRED; /* then none is adopted */
    if (!s) s = adopt_unclaimed(r, &claimed, err);
    floe_map_release(&claimed);
    return in_doubt ? FLOE_OK : s;
}

/* The pack that the commit finishes is noted only if others have been, so a short import makes no file. */
static bool note_pack(void *context, uint64_t id) {
    floe_resume *r = context;
    if (floe_txn_is_committing(r->txn) && !r->journal.count) return false;
    return floe_resume_journal_note(&r->journal,
                                    (floe_noted_pack){id, floe_fence_of(r->packer->began->metadata)});
}

static floe_status hash_source(const char *source, uint64_t *out, floe_error *err) {
    char *path = NULL;
    if (!floe_url_is_bucket(source)) FLOE_TRY(floe_url_local_path(source, &path, err));
    /* A pipe's name differs from run to run. */
    char *real = path ? realpath(path, NULL) : NULL;
    floe_view name = floe_view_of(path ? real : source);
    if (name.len && name.data[name.len - 1] == '/') name.len--;
    *out = floe_hash(name);
    free(real);
    free(path);
    return FLOE_OK;
}

floe_status floe_resume_begin(floe_txn *txn, floe_view prefix, const char *const *sources, size_t count,
                              floe_error *err) {
    floe_packer *packer = floe_txn_packer(txn);
    floe_store *store = packer->store;
    uint64_t key[] = {floe_hash(prefix), floe_hash(floe_view_of(packer->began->metadata->uuid)),
                      floe_hash(floe_view_of(floe_store_branch(store)))};
    for (size_t i = 0; i < count; i++) {
        uint64_t hash;
        FLOE_TRY(hash_source(sources[i], &hash, err));
        key[0] += 2 * hash;
    }
    if (resume_of(txn) || !floe_store_cache_dir(store) || packer->dry_run) return FLOE_OK;
    floe_resume *r = malloc(sizeof *r);
    if (!r) return floe_no_memory(err);
    *r = (floe_resume){txn, packer, .first = packer->pack_count};
    packer->hooks = (floe_txn_hooks){r, note_pack, check_unclaimed, .close = close_resume};
    FLOE_TRY(floe_resume_journal_open(&r->journal, floe_store_cache_dir(store),
                                      floe_hash(floe_view_at(key, sizeof key)), err));
    if (r->journal.count) FLOE_TRY(adopt_leftovers(r, err));
    if (!r->count) floe_resume_journal_remove(&r->journal);
    return FLOE_OK;
}

/* ---- Rows ---- */

floe_status floe_resume_find_row(floe_txn *txn, floe_view path, floe_entry *out, bool *found,
                                 floe_error *err) {
    floe_resume *r = resume_of(txn);
    const char *name = out->path;
    *found = false;
    if (!r || !r->count) return FLOE_OK;
    FLOE_TRY(floe_journal_find(&r->rows, path, err));
    if ((*found = r->rows.at)) *out = *r->rows.at->file;
    out->path = name;
    return FLOE_OK;
}

floe_status floe_resume_use_row(floe_txn *txn, floe_view path, const floe_entry *row, floe_error *err) {
    floe_packer_mark_live(floe_txn_packer(txn), row);
    return floe_txn_point(txn, path, row, err);
}

static floe_status copy_out(floe_copier *copier, floe_store *store, uint64_t pack, floe_error *err) {
    floe_pack1_suffix *suffix;
    floe_status s = floe_pack1_suffix_load(floe_store_backend(store), pack, 0, &suffix, err);
    for (uint64_t i = 0; !s && i < floe_pack1_suffix_rows(suffix); i++) {
        floe_pack1_row row;
        floe_pack1_suffix_row(suffix, i, &row);
        s = floe_copier_add_own(copier, row.path, pack, i, row.attributes, err);
    }
    floe_pack1_suffix_free(suffix);
    return s;
}

floe_status floe_resume_finish(floe_txn *txn, floe_error *err) {
    const floe_resume *r = resume_of(txn);
    floe_copier copier = {.txn = txn};
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && r && i < r->count; i++) {
        const floe_new_pack *pack = r->packer->packs[r->first + i];
        if (pack->live_rows && pack->live_rows < pack->file.rows)
            s = copy_out(&copier, r->packer->store, pack->id, err);
    }
    if (!s) s = floe_copier_flush(&copier, err);
    floe_copier_release(&copier);
    return s;
}
