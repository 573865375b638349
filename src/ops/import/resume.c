/* Adopts the packs that an earlier run of an import left, and finds their items. */
#include "ops/import/resume.h"

#include "io/schemes/url.h"
#include "ops/import/entry_table.h"
#include "ops/import/resume_journal.h"
#include "pack/suffix.h"
#include "table/mark.h"
#include "txn/commit.h"
#include "txn/copier.h"
#include "txn/fence.h"
#include "util/hash.h"
#include "util/sorter.h"

#include <stdlib.h>

enum { LOADING = 8, SORT_SHARE = 4, PACK_BYTES = 8, ITEM_BYTES = 4 };

typedef struct {
    uint64_t items, used_items;
    uint8_t used[]; /* a bit for each */
} leftover_pack;

typedef struct {
    floe_txn *txn;
    floe_packer *packer;
    floe_resume_journal journal;
    floe_map open_packs;     /* a floe_buf of hashes for each pack that is being written */
    floe_map leftovers;      /* a leftover_pack for each adopted one */
    floe_entry_table *items; /* theirs, the newest first */
    uint64_t item_count;
    floe_buf scratch;
} floe_resume;

static void close_resume(void *context, bool succeeded) {
    floe_resume *r = context;
    if (succeeded) floe_resume_journal_remove(&r->journal);
    floe_resume_journal_release(&r->journal);
    FLOE_EACH_VALUE (floe_buf, hashes, &r->open_packs) floe_buf_release(hashes);
    floe_map_release_all(&r->open_packs);
    floe_map_release_all(&r->leftovers);
    floe_entry_table_free(r->items);
    floe_buf_release(&r->scratch);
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

/* ---- Noting ---- */

static uint64_t hash_of(const floe_entry *file) {
    uint64_t parts[] = {floe_hash(floe_view_of(file->path)), (uint64_t)file->modified_us, file->mode};
    return floe_hash(floe_view_at(parts, sizeof parts));
}

static uint64_t mask_of(const floe_entry *item) {
    uint64_t parts[] = {item->checksum, item->pack, item->item};
    return floe_hash(floe_view_at(parts, sizeof parts));
}

static floe_status note_item(void *context, const floe_entry *file, floe_error *err) {
    floe_resume *r = context;
    floe_buf *hashes = floe_map_get(&r->open_packs, file->pack);
    if (!hashes && !(hashes = floe_map_put_new(&r->open_packs, file->pack, sizeof *hashes)))
        return floe_no_memory(err);
    /* The pack may have items from before the import. */
    while (hashes->len / FLOE_ITEM_HASH_BYTES < file->item && !hashes->failed)
        floe_buf_le(hashes, 0, FLOE_ITEM_HASH_BYTES);
    floe_buf_le(hashes, hash_of(file) ^ mask_of(file), FLOE_ITEM_HASH_BYTES);
    return floe_buf_status(hashes, err);
}

/* The pack that the commit finishes is noted only if others have been, so a short import makes no file. */
static bool note_pack(void *context, uint64_t id) {
    floe_resume *r = context;
    floe_buf *hashes = floe_map_get(&r->open_packs, id);
    if (!hashes) return false;
    bool noted = (!floe_txn_is_committing(r->txn) || r->journal.count) &&
                 floe_resume_journal_note(&r->journal, id, floe_fence_of(r->packer->began->metadata),
                                          floe_buf_view(hashes));
    floe_map_remove(&r->open_packs, id);
    floe_buf_release(hashes);
    free(hashes);
    return noted;
}

/* ---- Never committing a pack twice ---- */

static floe_status check_unclaimed(void *context, floe_state *head, floe_error *err) {
    const floe_resume *r = context;
    const floe_packer *packer = r->packer;
    if (!r->journal.count || head->metadata->number == packer->began->metadata->number) return FLOE_OK;
    floe_map claimed = {0};
    floe_status s = floe_packs_claimed(packer->store, head->metadata,
                                       (uint64_t)packer->began->metadata->last_sequence_number,
                                       &packer->packs.by_id, &claimed, err);
    for (size_t i = 0; !s && i < packer->packs.count; i++) {
        floe_new_object *pack = packer->packs.items[i];
        pack->stored_us = 0; /* that it exists only counts if it is seen after the claims */
        if (floe_map_get(&claimed, pack->id))
            s = floe_fail(err, FLOE_CONFLICT,
                          "another run of this import has committed %s, so this one committed nothing",
                          pack->file.name);
    }
    if (s == FLOE_CONFLICT) floe_store_advance(packer->store, head); /* or a new try would fail too */
    floe_map_release(&claimed);
    return s;
}

static floe_status find_claimed(const floe_resume *r, floe_map *claimed, floe_error *err) {
    floe_map noted = {0};
    uint64_t since = UINT64_MAX;
    floe_status s = FLOE_OK;
    for (floe_noted_pack *pack = r->journal.earlier; pack && pack < r->journal.earlier + r->journal.count;
         pack++) {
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
    floe_pack_suffix *suffix; /* NULL if maintenance may remove the pack */
} loading;

static void release_suffix(void *context, void *slot) {
    loading *l = slot;
    (void)context;
    floe_pack_suffix_free(l->suffix);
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
    FLOE_TRY(
        floe_backend_stat(floe_store_cold(store), floe_pack_name(l->noted.id, false, name), &object, err));
    uint64_t cutoff_s = floe_fence_cutoff_s(l->noted.fence, now);
    if (cutoff_s && floe_before_cutoff(object.modified_us, cutoff_s)) return FLOE_OK;
    floe_pack_wanted wanted = {l->noted.id, false, l->noted.items, object.size};
    FLOE_TRY(floe_pack_suffix_load(floe_store_tiered(store), wanted, 0, &l->suffix, err));
    const floe_pack_facts *facts = floe_pack_suffix_facts(l->suffix);
    return facts->file_size == object.size && facts->items == l->noted.items ? FLOE_OK : FLOE_CORRUPT;
}

/* Packs come in the order in which they were written, so the newest item of a path gets the least rank. */
static floe_status add_items(floe_resume *r, const floe_pack_suffix *suffix, floe_view hashes,
                             floe_error *err) {
    for (uint64_t i = 0; i < floe_pack_suffix_items(suffix); i++) {
        floe_pack_item item = floe_pack_suffix_item(suffix, i);
        floe_entry_record record = {.rank = ~r->item_count++};
        floe_entry_set_item(&record.entry, &item);
        record.hash = floe_load_le(hashes.data + i * FLOE_ITEM_HASH_BYTES, FLOE_ITEM_HASH_BYTES) ^
                      mask_of(&record.entry);
        FLOE_TRY(floe_entry_table_add(r->items, record, err));
    }
    return FLOE_OK;
}

static floe_status adopt(floe_resume *r, const loading *l, floe_error *err) {
    uint64_t id = l->noted.id;
    if (!l->suffix || floe_map_get(&r->packer->packs.by_id, id)) return FLOE_OK;
    if (!floe_resume_journal_hashes(&r->journal, &l->noted, &r->scratch))
        return floe_buf_status(&r->scratch, err);
    FLOE_TRY(add_items(r, l->suffix, floe_buf_view(&r->scratch), err));

    leftover_pack *leftover =
        floe_map_put_new(&r->leftovers, id, sizeof *leftover + (size_t)(l->noted.items + 7) / 8);
    if (!leftover) return floe_no_memory(err);
    leftover->items = l->noted.items;
    floe_new_file file;
    floe_new_object *pack;
    FLOE_TRY(floe_pack_suffix_describe(l->suffix, &r->scratch, &file, err));
    FLOE_TRY(floe_packer_adopt_pack(r->packer, id, &file, false, &pack, err));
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
    FLOE_TRY(floe_entry_table_new(floe_store_tuning(store)->sort_bytes, &r->items, err));
    floe_status s = floe_pipeline_new(r->packer->pool, &options, &loads, err);
    for (size_t i = 0; !s && i < r->journal.count; i++) {
        if (floe_map_get(claimed, r->journal.earlier[i].id)) continue;
        *(loading *)floe_pipeline_slot(loads) = (loading){.noted = r->journal.earlier[i]};
        s = floe_pipeline_submit(loads, 0, err);
    }
    if (!s) s = floe_pipeline_drain(loads, err);
    floe_pipeline_free(loads);
    floe_buf_release(&r->scratch);
    return s ? s : floe_entry_table_finish(r->items, err);
}

static floe_status adopt_leftovers(floe_resume *r, floe_error *err) {
    floe_map claimed = {0};
    floe_status s = find_claimed(r, &claimed, err);
    bool in_doubt = floe_is_damage(s) || s == FLOE_EXPIRED; /* then none is adopted */
    if (!s) s = adopt_unclaimed(r, &claimed, err);
    floe_map_release(&claimed);
    return in_doubt ? FLOE_OK : s;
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
    *r = (floe_resume){.txn = txn, .packer = packer};
    packer->hooks = (floe_txn_hooks){r, .item_added = note_item, .pack_finished = note_pack,
                                     .before_try = check_unclaimed, .close = close_resume};
    FLOE_TRY(floe_resume_journal_open(&r->journal, floe_store_cache_dir(store),
                                      floe_hash(floe_view_at(key, sizeof key)), err));
    if (r->journal.count) FLOE_TRY(adopt_leftovers(r, err));
    if (!r->leftovers.count) floe_resume_journal_remove(&r->journal);
    return FLOE_OK;
}

/* ---- Items ---- */

floe_status floe_resume_find(floe_txn *txn, floe_entry file, floe_entry *out, floe_error *err) {
    const floe_resume *r = resume_of(txn);
    const floe_entry_record *found = NULL;
    if (r && r->leftovers.count) FLOE_TRY(floe_entry_table_find(r->items, hash_of(&file), 0, &found, err));
    if (!found) return FLOE_OK;
    floe_pack_item item = floe_pack_item_of(&found->entry);
    *out = file;
    floe_entry_set_item(out, &item);
    return FLOE_OK;
}

void floe_resume_note_used(floe_txn *txn, const floe_entry *leftover) {
    leftover_pack *pack = floe_map_get(&resume_of(txn)->leftovers, leftover->pack);
    uint8_t *byte = &pack->used[leftover->item / 8], bit = (uint8_t)(1u << leftover->item % 8);
    pack->used_items += !(*byte & bit);
    *byte |= bit;
}

static bool is_partly_used(const leftover_pack *pack) {
    return pack && pack->used_items && pack->used_items < pack->items;
}

/* The key is the pack and the item, and the value the path. */
static floe_status sort_files_to_copy(const floe_resume *r, floe_journal_cursor *changes, floe_sorter *out,
                                      floe_error *err) {
    for (floe_status s = floe_journal_seek(changes, floe_view_of(""), err);;
         s = floe_journal_step(changes, err)) {
        if (s || !changes->at) return s;
        const floe_entry *file = changes->at->file;
        if (!file || !is_partly_used(floe_map_get(&r->leftovers, file->pack))) continue;
        uint8_t key[PACK_BYTES + ITEM_BYTES];
        floe_store_be(key, file->pack, PACK_BYTES);
        floe_store_be(key + PACK_BYTES, file->item, ITEM_BYTES);
        FLOE_TRY(floe_sorter_add(out, floe_view_at(key, sizeof key), changes->at->path, err));
    }
}

static floe_status copy_out(floe_txn *txn, floe_sorter *files, floe_error *err) {
    floe_copier copier = {.txn = txn};
    const floe_sorted *file;
    floe_status s = floe_sorter_rewind(files, err);
    while (!s && !(s = floe_sorter_next(files, &file, err)) && file)
        s = floe_copier_add_own(&copier, file->value, floe_load_be(file->key.data, PACK_BYTES),
                                (uint32_t)floe_load_be(file->key.data + PACK_BYTES, ITEM_BYTES), err);
    if (!s) s = floe_copier_flush(&copier, err);
    floe_copier_release(&copier);
    return s;
}

floe_status floe_resume_finish(floe_txn *txn, floe_error *err) {
    const floe_resume *r = resume_of(txn);
    bool needed = false;
    if (!r) return FLOE_OK;
    FLOE_EACH_VALUE (leftover_pack, pack, &r->leftovers) needed |= is_partly_used(pack);
    if (!needed) return FLOE_OK;
    floe_sorter *files;
    floe_journal_cursor changes = {.journal = r->packer->journal};
    FLOE_TRY(floe_sorter_new(floe_store_tuning(r->packer->store)->sort_bytes / SORT_SHARE, &files, err));
    floe_status s = sort_files_to_copy(r, &changes, files, err);
    floe_journal_cursor_release(&changes);
    if (!s) s = copy_out(txn, files, err);
    floe_sorter_free(files);
    return s;
}
