/* Erases names from indexes. It replaces shards one by one, so that the runs keep their shape. */
#include "ops/purge/steps.h"

#include "index/run.h"
#include "util/hash.h"

#include <stdlib.h>

enum { INTERRUPT_EVERY = 1 << 14 };

typedef struct {
    floe_name *name;
    bool is_file; /* of a row that goes: neither a tombstone, nor what the path has held besides */
    uint64_t size;
} erased_record;

typedef struct {
    floe_index_fate fate;
    floe_run run; /* what takes its place */
    erased_record *erased;
    size_t count, cap;
} shard_outcome;

typedef struct {
    floe_index_fate fate;
    char name[FLOE_INDEX_NAME_SIZE];
} root_outcome;

struct floe_index_eraser {
    floe_search *search;
    const floe_item_places *places;
    floe_write_queue *write_queue;
    floe_index_io io;
    floe_map shards, roots; /* outcomes, by the hash of the name */
    uint64_t records;
};

floe_status floe_index_eraser_new(floe_search *search, const floe_item_places *places,
                                  floe_write_queue *write_queue, floe_index_eraser **out, floe_error *err) {
    floe_index_eraser *e = *out = calloc(1, sizeof *e);
    if (!e) return floe_no_memory(err);
    e->search = search;
    e->places = places;
    e->write_queue = write_queue;
    floe_index_io_init(&e->io, floe_store_env(search->store), floe_store_tuning(search->store)->index);
    e->io.backend = floe_store_tiered(search->store);
    return FLOE_OK;
}

void floe_index_eraser_free(floe_index_eraser *e) {
    if (!e) return;
    FLOE_EACH_VALUE (shard_outcome, o, &e->shards) {
        floe_run_release(&o->run);
        free(o->erased);
    }
    floe_map_release_all(&e->shards);
    floe_map_release_all(&e->roots);
    floe_index_io_release(&e->io);
    free(e);
}

/* The outcome under `name`, or else a zeroed one with `*is_new` set. NULL without memory. */
static void *outcome_of(floe_map *outcomes, const char *name, size_t size, bool *is_new) {
    uint64_t key = floe_hash(floe_view_of(name));
    void *outcome = floe_map_get(outcomes, key);
    *is_new = !outcome;
    return outcome ? outcome : floe_map_put_new(outcomes, key, size);
}

/* Turns a failure to read an index into its fate. */
static floe_status drop_if_damaged(floe_status s, const floe_error *failure, floe_index_fate *fate,
                                   floe_error *err) {
    if (floe_is_damage(s) || s == FLOE_UNSUPPORTED)
        *fate = FLOE_INDEX_DROPPED;
    else if (s)
        return floe_error_copy(err, failure);
    return FLOE_OK;
}

/* ---- Shards ---- */

static floe_status next_record(floe_index_eraser *e, floe_reftable_iter *stream,
                               const floe_reftable_entry **out, floe_error *err) {
    if (++e->records % INTERRUPT_EVERY == 0) FLOE_TRY(floe_check_interrupt(e->io.env, err));
    return floe_reftable_stream_next(stream, out, err);
}

static floe_status must_change(floe_index_eraser *e, floe_reftable_iter *stream, bool *out, floe_error *err) {
    FLOE_TRY(floe_reftable_stream_seek(stream, floe_view_of(""), err));
    for (*out = false; !*out;) {
        const floe_reftable_entry *record;
        FLOE_TRY(next_record(e, stream, &record, err));
        if (!record) break;
        const floe_entry *file = floe_run_file(record);
        *out = floe_selection_erases_name(e->search->selection, record->key) ||
               floe_selection_has_part_of(e->search->selection, record->key) ||
               (file && floe_search_changing_listing(e->search, file->listing));
    }
    return FLOE_OK;
}

/* `file` is what the record loses, or NULL. */
static floe_status note_loss(floe_index_eraser *e, floe_view path, const floe_entry *file, shard_outcome *o,
                             floe_error *err) {
    erased_record erased = {.is_file = file, .size = file ? file->size : 0};
    FLOE_TRY(floe_selection_name(e->search->selection, path, &erased.name, err));
    if (!floe_array_reserve(o->erased, o->cap, o->count + 1)) return floe_no_memory(err);
    o->erased[o->count++] = erased;
    return FLOE_OK;
}

static floe_status pass_on(const floe_index_eraser *e, const floe_reftable_entry *record,
                           floe_run_writer *writer, floe_error *err) {
    const floe_entry *file = floe_run_file(record);
    const floe_searched_listing *listing =
        file ? floe_search_changing_listing(e->search, file->listing) : NULL;
    /* A record whose listing is gone is hidden by a newer one in every version, so it may lead nowhere. */
    if (!listing) return floe_run_writer_add(writer, record->key, file, err);
    const floe_searched_pack *pack = floe_map_get(&e->search->packs, file->pack);
    if (file->row >= listing->file.rows || floe_bitmap_contains(listing->erased, file->row) ||
        (floe_pack_changes(pack) && !floe_bitmap_contains(pack->named, file->item)))
        return floe_fail(err, FLOE_CORRUPT, "the index names another file's row of %s", listing->name);
    floe_entry moved = *file;
    moved.listing = listing->replacement.object->id;
    moved.row = floe_listing_renumber(listing, file->row);
    if (floe_pack_changes(pack)) FLOE_TRY(floe_pack_move_entry(pack, e->places, &moved, err));
    return floe_run_writer_add(writer, record->key, &moved, err);
}

static floe_status copy_record(floe_index_eraser *e, const floe_reftable_entry *record, shard_outcome *o,
                               floe_run_writer *writer, floe_error *err) {
    const floe_selection *selection = e->search->selection;
    const floe_entry *file = floe_run_file(record);
    if (floe_selection_erases_name(selection, record->key)) return note_loss(e, record->key, file, o, err);
    if (!floe_selection_has_part_of(selection, record->key)) return pass_on(e, record, writer, err);
    const floe_searched_listing *listing =
        file ? floe_search_changing_listing(e->search, file->listing) : NULL;
    bool goes = listing && floe_bitmap_contains(listing->erased, file->row);
    FLOE_TRY(note_loss(e, record->key, goes ? file : NULL, o, err));
    /* Without a tombstone, the path's record in an older run would come back. */
    return goes ? floe_run_writer_add(writer, record->key, NULL, err) : pass_on(e, record, writer, err);
}

static floe_status copy_records(floe_index_eraser *e, floe_reftable_iter *stream, shard_outcome *o,
                                floe_error *err) {
    floe_run_writer *writer;
    const floe_reftable_entry *record;
    FLOE_TRY(floe_run_writer_new(&e->io, e->write_queue, &o->run, &writer, err));
    floe_status s = floe_reftable_stream_seek(stream, floe_view_of(""), err);
    while (!s && !(s = next_record(e, stream, &record, err)) && record)
        s = copy_record(e, record, o, writer, err);
    if (!s) s = floe_run_writer_cut(writer, err);
    floe_run_writer_free(writer);
    return s;
}

/* `*out` is NULL if the shard stays. */
static floe_status erase_from_shard(floe_index_eraser *e, floe_shard *shard, shard_outcome **out,
                                    floe_error *err) {
    uint64_t key = floe_hash(floe_view_of(shard->name));
    bool is_new, changes = true;
    *out = NULL;
    if (floe_map_get(&e->search->cleared, key)) return FLOE_OK;
    shard_outcome *o = outcome_of(&e->shards, shard->name, sizeof *o, &is_new);
    if (!o) return floe_no_memory(err);
    if (is_new) {
        floe_reftable_iter *stream;
        floe_error failure;
        FLOE_TRY(floe_runs_stream(&(floe_run){&shard, 1, 1}, 1, &stream, err));
        floe_status s = must_change(e, stream, &changes, &failure);
        if (!s && changes) s = copy_records(e, stream, o, &failure);
        floe_reftable_iter_free(stream);
        if (!s && !changes)
            return floe_map_put(&e->search->cleared, key, e->search) ? FLOE_OK : floe_no_memory(err);
        o->fate = FLOE_INDEX_REPLACED;
        FLOE_TRY(drop_if_damaged(s, &failure, &o->fate, err));
    }
    *out = o;
    return FLOE_OK;
}

/* ---- Roots ---- */

/* Runs come newest first, so the first record of a name says whether it was a live file. */
static void take_off_totals(floe_index *index, const shard_outcome *o, uint64_t stamp) {
    for (size_t i = 0; i < o->count; i++) {
        const erased_record *record = &o->erased[i];
        if (record->name->stamp == stamp) continue;
        record->name->stamp = stamp;
        index->files -= record->is_file;
        index->bytes -= record->size;
    }
}

static floe_status erase_from_runs(floe_index_eraser *e, const floe_index *old, floe_index *index,
                                   floe_index_fate *fate, floe_error *err) {
    uint64_t stamp = ++e->search->selection->stamps;
    for (const floe_run *run = old->runs; run && run < old->runs + old->run_count; run++) {
        floe_run *new_run = &index->runs[index->run_count++];
        for (size_t i = 0; i < run->count; i++) {
            shard_outcome *o;
            FLOE_TRY(erase_from_shard(e, run->shards[i], &o, err));
            if (o && (*fate = o->fate) == FLOE_INDEX_DROPPED) return FLOE_OK;
            if (o) take_off_totals(index, o, stamp);
            const floe_run *kept = o ? &o->run : &(floe_run){&run->shards[i], 1, 1};
            for (size_t k = 0; k < kept->count; k++)
                FLOE_TRY(floe_run_append(new_run, floe_shard_retain(kept->shards[k]), err));
        }
        index->run_count -= !new_run->count;
    }
    return FLOE_OK;
}

static floe_status erase_from_root(floe_index_eraser *e, const char *root, root_outcome *o, floe_error *err) {
    floe_index *old, *index = NULL;
    floe_error failure;
    floe_status s = floe_index_load(&e->io, root, &old, &failure);
    if (s) return drop_if_damaged(s, &failure, &o->fate, err);
    s = floe_index_load(&e->io, NULL, &index, err);
    if (!s && !(index->runs = calloc(old->run_count + 1, sizeof *index->runs))) s = floe_no_memory(err);
    if (!s) {
        index->files = old->files;
        index->bytes = old->bytes;
        s = erase_from_runs(e, old, index, &o->fate, err);
    }
    if (!s && o->fate == FLOE_INDEX_REPLACED) s = floe_index_save(index, e->write_queue, o->name, err);
    floe_index_free(index);
    floe_index_free(old);
    return s;
}

floe_status floe_index_erase(floe_index_eraser *e, floe_draft *draft, const floe_snapshot *snapshot,
                             floe_index_fate *out, floe_error *err) {
    const char *root;
    bool is_new;
    *out = FLOE_INDEX_STAYS;
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_INDEX, &root, err));
    if (!root) return FLOE_OK;
    root_outcome *o = outcome_of(&e->roots, root, sizeof *o, &is_new);
    if (!o) return floe_no_memory(err);
    if (is_new) FLOE_TRY(erase_from_root(e, root, o, err));
    if ((*out = o->fate) == FLOE_INDEX_STAYS) return FLOE_OK;
    floe_property name = {FLOE_SUMMARY_INDEX, o->fate == FLOE_INDEX_REPLACED ? o->name : NULL};
    return floe_draft_edit_snapshot(draft, snapshot, NULL, &name, 1, err);
}
