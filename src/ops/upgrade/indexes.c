/* Rewrites the records of indexes, so that they name the new listings and the places in the new packs. */
#include "ops/upgrade/indexes.h"

#include "index/run.h"
#include "table/rows.h"

#include <stdlib.h>

enum { AT_ONCE = 16, BATCH_RECORDS = 1 << 14 };

typedef struct {
    bool damaged;
    floe_run run; /* takes its place */
    uint64_t bytes;
} shard_outcome;

typedef struct {
    floe_index *index;                /* NULL if it is damaged */
    char saved[FLOE_INDEX_NAME_SIZE]; /* the new root, in this try */
} root_outcome;

struct floe_index_converter {
    floe_store *store;
    const floe_map *packs;
    floe_index_io io;
    floe_suffix_cache suffixes;
    floe_pool *pool;
    floe_map shards, roots; /* outcomes, by the hash of the old name */
};

floe_status floe_index_converter_new(floe_store *store, const floe_map *packs, floe_index_converter **out,
                                     floe_error *err) {
    const floe_tuning *tuning = floe_store_tuning(store);
    floe_index_converter *c = *out = calloc(1, sizeof *c);
    if (!c) return floe_no_memory(err);
    c->store = store;
    c->packs = packs;
    floe_index_io_init(&c->io, &tuning->env, tuning->index);
    c->io.backend = floe_store_cold(store);
    floe_suffix_cache_init(&c->suffixes, c->io.backend, &tuning->env, tuning->suffix_bytes,
                           tuning->no_threads ? 0 : AT_ONCE);
    return floe_store_pool(store, AT_ONCE, &c->pool, err);
}

void floe_index_converter_free(floe_index_converter *c, bool discard) {
    const char **names = NULL;
    size_t count = 0, cap = 0;
    if (!c) return;
    FLOE_EACH_VALUE (const shard_outcome, o, &c->shards)
        for (size_t i = 0; discard && i < o->run.count && floe_array_reserve(names, cap, count + 1); i++)
            names[count++] = o->run.shards[i]->name;
    if (count) floe_backend_remove(c->io.backend, names, count, NULL);
    free(names);
    FLOE_EACH_VALUE (shard_outcome, o, &c->shards) floe_run_release(&o->run);
    FLOE_EACH_VALUE (root_outcome, o, &c->roots) floe_index_free(o->index);
    floe_map_release_all(&c->shards);
    floe_map_release_all(&c->roots);
    floe_pool_free(c->pool);
    floe_suffix_cache_release(&c->suffixes);
    floe_index_io_release(&c->io);
    free(c);
}

uint64_t floe_index_converter_bytes(const floe_index_converter *converter) {
    uint64_t bytes = 0;
    FLOE_EACH_VALUE (const shard_outcome, o, &converter->shards) bytes += o->bytes;
    return bytes;
}

static uint64_t key_of(const char *name) { return floe_hash(floe_view_of(name)); }

static bool is_unreadable(floe_status s) { return floe_is_damage(s) || s == FLOE_UNSUPPORTED; }

/* ---- Shards ---- */

/* Records wait here until their files have been placed together. */
typedef struct {
    floe_buf paths;
    size_t count, file_count;
    struct {
        uint32_t path_length;
        bool has_file;
    } records[BATCH_RECORDS];
    floe_entry files[BATCH_RECORDS];
} batch;

static void add_record(const floe_index_converter *c, batch *b, const floe_reftable_entry *record) {
    const floe_entry *file = floe_run_file(record);
    /* A record of a pack that no version has any more is hidden by a newer one, so a tombstone will do. */
    const floe_old_pack *pack = file ? floe_map_get(c->packs, file->pack) : NULL;
    floe_buf_view_append(&b->paths, record->key);
    b->records[b->count].path_length = (uint32_t)record->key.len;
    b->records[b->count++].has_file = pack;
    if (!pack) return;
    floe_entry *moved = &b->files[b->file_count++];
    *moved = *file;
    moved->path = NULL;
    moved->listing = pack->listing_id;
    moved->flags &= ~(uint32_t)FLOE_ENTRY_FORMAT_1;
}

static void describe_pack(void *packs, floe_pack_wanted *wanted) {
    const floe_old_pack *pack = floe_map_get(packs, wanted->id);
    wanted->items = pack->rows;
    wanted->file_size = pack->pack.file.file_size;
}

static floe_status write_batch(floe_index_converter *c, batch *b, floe_run_writer *writer, floe_error *err) {
    floe_suffix_options options = {.at_random = true, .context = (void *)c->packs, .describe = describe_pack};
    FLOE_TRY(floe_check_interrupt(c->io.env, err));
    FLOE_TRY(floe_buf_status(&b->paths, err));
    FLOE_TRY(floe_entries_place(&c->suffixes, b->files, b->file_count, &options, err));
    const floe_entry *file = b->files;
    for (size_t i = 0, at = 0; i < b->count; at += b->records[i++].path_length)
        FLOE_TRY(floe_run_writer_add(writer, floe_view_at(b->paths.data + at, b->records[i].path_length),
                                     b->records[i].has_file ? file++ : NULL, err));
    b->paths.len = b->count = b->file_count = 0;
    return FLOE_OK;
}

static floe_status copy_records(floe_index_converter *c, floe_shard *shard, batch *b, floe_run_writer *writer,
                                floe_error *err) {
    floe_run run = {&shard, 1, 1};
    floe_reftable_iter *stream;
    const floe_reftable_entry *record;
    FLOE_TRY(floe_runs_stream(&run, 1, &stream, err));
    floe_status s = floe_reftable_stream_seek(stream, floe_view_of(""), err);
    while (!s && !(s = floe_reftable_stream_next(stream, &record, err)) && record) {
        add_record(c, b, record);
        if (b->count == BATCH_RECORDS) s = write_batch(c, b, writer, err);
    }
    floe_reftable_iter_free(stream);
    if (!s) s = write_batch(c, b, writer, err);
    return s ? s : floe_run_writer_cut(writer, err);
}

/* What a slot of the pipeline holds: a root by its name, or a shard. */
typedef struct {
    const char *root;
    floe_shard *shard;
    void *outcome;
} task;

/* Each has a write queue of its own, since one serves only one thread. */
static floe_status convert_shard(floe_index_converter *c, floe_shard *shard, shard_outcome *o,
                                 floe_error *err) {
    floe_pool *pool = NULL;
    floe_write_queue *queue = NULL;
    floe_run_writer *writer = NULL;
    batch *b = calloc(1, sizeof *b);
    floe_status s = b ? floe_pool_new(0, c->io.env, &pool, err) : floe_no_memory(err);
    if (!s) s = floe_write_queue_new(c->io.backend, pool, &queue, err);
    if (!s) s = floe_run_writer_new(&c->io, queue, &o->run, &writer, err);
    if (!s) s = copy_records(c, shard, b, writer, err);
    floe_run_writer_free(writer);
    o->damaged = is_unreadable(s);
    if (!s) s = floe_write_queue_wait(queue, err);
    if (s) floe_run_release(&o->run);
    if (s && queue) floe_write_queue_discard(queue);
    o->bytes = s ? 0 : floe_write_queue_bytes(queue);
    floe_write_queue_free(queue);
    floe_pool_free(pool);
    if (b) floe_buf_release(&b->paths);
    free(b);
    return o->damaged ? FLOE_OK : s;
}

static floe_status work(void *context, void *slot, floe_error *err) {
    floe_index_converter *c = context;
    const task *t = slot;
    if (t->shard) return convert_shard(c, t->shard, t->outcome, err);
    floe_status s = floe_index_load(&c->io, t->root, &((root_outcome *)t->outcome)->index, err);
    return is_unreadable(s) ? FLOE_OK : s;
}

/* Starts the task unless its name has an outcome already. */
static floe_status start(floe_pipeline *pipeline, floe_map *outcomes, size_t outcome_size, task t,
                         floe_error *err) {
    uint64_t key = key_of(t.shard ? t.shard->name : t.root);
    if (floe_map_get(outcomes, key)) return FLOE_OK;
    if (!(t.outcome = floe_map_put_new(outcomes, key, outcome_size))) return floe_no_memory(err);
    *(task *)floe_pipeline_slot(pipeline) = t;
    return floe_pipeline_submit(pipeline, 0, err);
}

static floe_status start_shards(floe_index_converter *c, floe_pipeline *pipeline, const floe_index *index,
                                floe_error *err) {
    for (size_t r = 0; index && r < index->run_count; r++)
        for (size_t i = 0; i < index->runs[r].count; i++)
            FLOE_TRY(start(pipeline, &c->shards, sizeof(shard_outcome),
                           (task){.shard = index->runs[r].shards[i]}, err));
    return FLOE_OK;
}

/* ---- Roots ---- */

static floe_status replace_shards(const floe_index_converter *c, const floe_index *old, floe_index *index,
                                  bool *damaged, floe_error *err) {
    if (!(index->runs = calloc(old->run_count + 1, sizeof *index->runs))) return floe_no_memory(err);
    index->files = old->files;
    index->bytes = old->bytes;
    for (size_t r = 0; r < old->run_count; r++) {
        floe_run *run = &index->runs[index->run_count++];
        for (size_t i = 0; i < old->runs[r].count; i++) {
            const shard_outcome *o = floe_map_get(&c->shards, key_of(old->runs[r].shards[i]->name));
            *damaged |= o->damaged;
            for (size_t k = 0; k < o->run.count; k++)
                FLOE_TRY(floe_run_append(run, floe_shard_retain(o->run.shards[k]), err));
        }
    }
    return FLOE_OK;
}

/* Leaves `name` empty if a shard is damaged. */
static floe_status save(floe_index_converter *c, const floe_index *old, floe_write_queue *write_queue,
                        char name[FLOE_INDEX_NAME_SIZE], floe_error *err) {
    floe_index *index;
    bool damaged = false;
    FLOE_TRY(floe_index_load(&c->io, NULL, &index, err));
    floe_status s = replace_shards(c, old, index, &damaged, err);
    if (!s && !damaged) s = floe_index_save(index, write_queue, name, err);
    floe_index_free(index);
    return s;
}

static floe_status rebuild(floe_index_converter *c, floe_pipeline *pipeline, const floe_metadata *base,
                           const floe_snapshot *snapshot, floe_write_queue *write_queue,
                           char name[FLOE_INDEX_NAME_SIZE], floe_error *err) {
    floe_state *version;
    floe_index *old = NULL;
    floe_error failure;
    FLOE_TRY(floe_state_of((floe_metadata *)base, snapshot, &version, err));
    floe_status s = floe_rows_build_index(c->store, version, NULL, &old, &failure);
    floe_state_release(version);
    if (s) return is_unreadable(s) ? FLOE_OK : floe_error_copy(err, &failure);
    s = start_shards(c, pipeline, old, err);
    if (!s) s = floe_pipeline_drain(pipeline, err);
    if (s) floe_pipeline_reset(pipeline);
    if (!s) s = save(c, old, write_queue, name, err);
    floe_index_free(old);
    return s;
}

static bool has_ref(const floe_metadata *metadata, const floe_snapshot *snapshot) {
    for (floe_ref ref = {0}; floe_metadata_next_ref(metadata, &ref);)
        if (ref.snapshot == snapshot) return true;
    return false;
}

static floe_status give_index(floe_index_converter *c, floe_pipeline *pipeline, floe_draft *draft,
                              const floe_snapshot *snapshot, floe_write_queue *write_queue, uint64_t *lacking,
                              floe_error *err) {
    const char *root;
    root_outcome none = {0};
    FLOE_TRY(floe_snapshot_summary(snapshot, FLOE_SUMMARY_INDEX, &root, err));
    root_outcome *o = root ? floe_map_get(&c->roots, key_of(root)) : &none;
    if (o->index && !*o->saved) FLOE_TRY(save(c, o->index, write_queue, o->saved, err));
    if (!*o->saved && has_ref(draft->base, snapshot))
        FLOE_TRY(rebuild(c, pipeline, draft->base, snapshot, write_queue, o->saved, err));
    *lacking += !*o->saved;
    return floe_draft_edit_snapshot(
        draft, snapshot, NULL, &(floe_property){FLOE_SUMMARY_INDEX, *o->saved ? o->saved : NULL}, 1, err);
}

static floe_status convert_all(floe_index_converter *c, floe_pipeline *pipeline, floe_draft *draft,
                               floe_write_queue *write_queue, uint64_t *lacking, floe_error *err) {
    const floe_metadata *base = draft->base;
    for (size_t i = 0; i < base->snapshot_count; i++) {
        const char *root;
        FLOE_TRY(floe_snapshot_summary(&base->snapshots[i], FLOE_SUMMARY_INDEX, &root, err));
        if (root) FLOE_TRY(start(pipeline, &c->roots, sizeof(root_outcome), (task){.root = root}, err));
    }
    FLOE_TRY(floe_pipeline_drain(pipeline, err));
    /* In the order of the versions, so that ids do not depend on that of a map. */
    for (size_t i = 0; i < base->snapshot_count; i++) {
        const char *root;
        FLOE_TRY(floe_snapshot_summary(&base->snapshots[i], FLOE_SUMMARY_INDEX, &root, err));
        root_outcome *o = root ? floe_map_get(&c->roots, key_of(root)) : NULL;
        if (o) *o->saved = 0;
        if (o) FLOE_TRY(start_shards(c, pipeline, o->index, err));
    }
    FLOE_TRY(floe_pipeline_drain(pipeline, err));
    for (size_t i = 0; i < base->snapshot_count; i++)
        FLOE_TRY(give_index(c, pipeline, draft, &base->snapshots[i], write_queue, lacking, err));
    return FLOE_OK;
}

floe_status floe_indexes_convert(floe_index_converter *converter, floe_draft *draft,
                                 floe_write_queue *write_queue, uint64_t *lacking, floe_error *err) {
    floe_pipeline *pipeline;
    *lacking = 0;
    FLOE_TRY(floe_pipeline_new(converter->pool,
                               &(floe_pipeline_options){AT_ONCE, sizeof(task), .context = converter, work},
                               &pipeline, err));
    floe_status s = convert_all(converter, pipeline, draft, write_queue, lacking, err);
    floe_pipeline_free(pipeline);
    return s;
}
