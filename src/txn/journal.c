/* The journal: a skip list in front of a stack of temporary runs. */
#include "txn/journal.h"

#include "index/run.h"

#include <stdlib.h>

enum { LEVELS = 12, CHUNK_BYTES = 64 << 10, STEPS_RESIDENT = 1 << 17 };

typedef struct floe_journal_node {
    floe_entry file; /* its path lies after `next` */
    uint32_t path_length;
    bool removed;
    struct floe_journal_node *next[];
} node;

typedef struct chunk {
    struct chunk *older;
    size_t used;
    _Alignas(node) uint8_t bytes[CHUNK_BYTES];
} chunk;

struct floe_journal {
    floe_index_io *io;
    size_t memory, used;
    uint64_t count;
    chunk *chunks;
    node *first[LEVELS];
    node *last[LEVELS]; /* an import adds in ascending order, which takes no search */
    floe_run *runs;     /* newest first */
    size_t run_count, run_cap;
};

floe_status floe_journal_new(floe_index_io *io, size_t memory, floe_journal **out, floe_error *err) {
    if (!(*out = malloc(sizeof **out))) return floe_no_memory(err);
    **out = (floe_journal){.io = io, .memory = memory};
    return FLOE_OK;
}

static void empty_list(floe_journal *j) {
    for (chunk *older; j->chunks; j->chunks = older) {
        older = j->chunks->older;
        free(j->chunks);
    }
    memset(j->first, 0, sizeof j->first);
    memset(j->last, 0, sizeof j->last);
    j->used = 0;
}

void floe_journal_free(floe_journal *j) {
    if (!j) return;
    empty_list(j);
    for (size_t i = 0; i < j->run_count; i++) floe_run_release(&j->runs[i]);
    free(j->runs);
    free(j);
}

static floe_view path_of(const node *n) { return floe_view_at(n->file.path, n->path_length); }

static node **link_after(floe_journal *j, node *before, size_t level) {
    return before ? &before->next[level] : &j->first[level];
}

/* The first node at or after `path`. `before` gets the node that precedes it on each level, or NULL. */
static node *search(floe_journal *j, floe_view path, node *before[LEVELS]) {
    if (!j->last[0] || floe_view_compare(path_of(j->last[0]), path) < 0) {
        memcpy(before, j->last, sizeof j->last);
        return NULL;
    }
    node *at = NULL, *next = NULL;
    for (size_t level = LEVELS; level--; before[level] = at)
        while ((next = *link_after(j, at, level)) && floe_view_compare(path_of(next), path) < 0) at = next;
    return next;
}

/* Each level has a quarter of the nodes of the one below, picked by a scrambled count. */
static size_t height_for(uint64_t count) {
    uint64_t bits = (count + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (size_t)floe_min(1 + (uint64_t)__builtin_clzll(bits | 1) / 2, LEVELS);
}

static node *insert(floe_journal *j, floe_view path, node *const before[LEVELS]) {
    size_t height = height_for(j->count);
    size_t bytes = (sizeof(node) + height * sizeof(node *) + path.len + _Alignof(node)) & -_Alignof(node);
    if (!j->chunks || bytes > CHUNK_BYTES - j->chunks->used) {
        chunk *fresh = malloc(sizeof *fresh);
        if (!fresh) return NULL;
        fresh->older = j->chunks;
        fresh->used = 0;
        j->chunks = fresh;
    }
    node *n = (node *)(j->chunks->bytes + j->chunks->used);
    j->chunks->used += bytes;
    j->used += bytes;
    j->count++;
    char *text = memcpy(n->next + height, path.data, path.len);
    text[path.len] = 0;
    n->file = (floe_entry){.path = text};
    n->path_length = (uint32_t)path.len;
    for (size_t level = 0; level < height; level++) {
        node **link = link_after(j, before[level], level);
        if (!(n->next[level] = *link)) j->last[level] = n;
        *link = n;
    }
    return n;
}

floe_status floe_journal_set(floe_journal *j, floe_view path, const floe_entry *file, floe_entry **kept,
                             floe_error *err) {
    node *before[LEVELS], *n = search(j, path, before);
    if ((!n || !floe_view_equal(path_of(n), path)) && !(n = insert(j, path, before)))
        return floe_no_memory(err);
    const char *own = n->file.path;
    if (file) n->file = *file;
    n->file.path = own;
    n->removed = !file;
    if (kept) *kept = &n->file;
    return FLOE_OK;
}

uint64_t floe_journal_count(const floe_journal *j) { return j->count; }

bool floe_journal_is_full(const floe_journal *j) { return j->used >= j->memory; }

floe_status floe_journal_spill(floe_journal *j, floe_error *err) {
    if (!floe_array_reserve(j->runs, j->run_cap, j->run_count + 1)) return floe_no_memory(err);
    floe_run run = {0};
    floe_run_writer *writer;
    floe_status s = floe_run_writer_new(j->io, NULL, &run, &writer, err);
    for (const node *n = j->first[0]; !s && n; n = n->next[0])
        s = floe_run_writer_add(writer, path_of(n), n->removed ? NULL : &n->file, err);
    if (!s) s = floe_run_writer_cut(writer, err);
    floe_run_writer_free(writer);
    if (s) {
        floe_run_release(&run);
        return s;
    }
    memmove(j->runs + 1, j->runs, j->run_count++ * sizeof *j->runs);
    j->runs[0] = run;
    empty_list(j);
    return FLOE_OK;
}

/* ---- Cursors ---- */

void floe_journal_cursor_release(floe_journal_cursor *c) {
    floe_reftable_iter_free(c->spilled);
    *c = (floe_journal_cursor){.journal = c->journal};
}

static floe_status see_all_spills(floe_journal_cursor *c, floe_error *err) {
    if (c->spills == c->journal->run_count) return FLOE_OK;
    floe_journal_cursor_release(c);
    FLOE_TRY(floe_runs_stream(c->journal->runs, c->journal->run_count, &c->spilled, err));
    c->spills = c->journal->run_count;
    return FLOE_OK;
}

/* Negative if the list has the lesser path, positive if the runs have. */
static int order_of(const floe_journal_cursor *c) {
    const floe_reftable_entry *record = c->spilled_record;
    return !record ? -1 : !c->node ? 1 : floe_view_compare(path_of(c->node), record->key);
}

static void show_least(floe_journal_cursor *c, const floe_reftable_entry *record) {
    c->spilled_record = record;
    c->at = c->node || record ? &c->current : NULL;
    if (record && order_of(c) > 0)
        c->current = (floe_journal_record){record->key, floe_run_file(record)};
    else if (c->node)
        c->current = (floe_journal_record){path_of(c->node), c->node->removed ? NULL : &c->node->file};
}

floe_status floe_journal_seek(floe_journal_cursor *c, floe_view path, floe_error *err) {
    node *before[LEVELS];
    const floe_reftable_entry *record = NULL;
    FLOE_TRY(see_all_spills(c, err));
    c->node = search(c->journal, path, before);
    if (c->spilled) {
        FLOE_TRY(floe_reftable_stream_seek(c->spilled, path, err));
        FLOE_TRY(floe_reftable_stream_next(c->spilled, &record, err));
    }
    show_least(c, record);
    return FLOE_OK;
}

/* The runs are mapped, so a pass over them would otherwise end with all of them counted as the process's
 * memory. */
static void drop_pages(const floe_journal *j) {
    for (const floe_run *run = j->runs; run && run < j->runs + j->run_count; run++)
        for (size_t i = 0; i < run->count; i++) floe_mapping_drop_pages(run->shards[i]->open->mapping);
}

floe_status floe_journal_step(floe_journal_cursor *c, floe_error *err) {
    if (++c->steps % STEPS_RESIDENT == 0) drop_pages(c->journal);
    const floe_reftable_entry *record = c->spilled_record;
    int order = order_of(c);
    if (order <= 0 && c->node) c->node = c->node->next[0];
    if (order >= 0) FLOE_TRY(floe_reftable_stream_next(c->spilled, &record, err));
    show_least(c, record);
    return FLOE_OK;
}

floe_status floe_journal_find(floe_journal_cursor *c, floe_view path, floe_error *err) {
    node *before[LEVELS];
    const floe_reftable_entry *record = NULL;
    FLOE_TRY(see_all_spills(c, err));
    c->node = search(c->journal, path, before);
    if (c->node && !floe_view_equal(path_of(c->node), path)) c->node = NULL;
    if (!c->node && c->spilled) FLOE_TRY(floe_reftable_stream_find(c->spilled, path, &record, err));
    show_least(c, record);
    return FLOE_OK;
}
