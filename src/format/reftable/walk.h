/* A position in one section of a table, with a loaded block for each level of its index. */
#ifndef FLOE_REFTABLE_WALK_H
#define FLOE_REFTABLE_WALK_H

#include "format/reftable/block.h"

/* Starts as {.table = ..., .section = ...}, and is sought before anything else. */
typedef struct {
    const floe_reftable *table;
    const floe_reftable_section *section;
    floe_block *levels; /* from the top of the index down */
    size_t count, cap;
    floe_block *leaf;    /* the level that holds the section's own records. NULL before the first seek */
    size_t index_levels; /* 0 until it is known */
    size_t unfinished;   /* the level at which a seek that has begun goes on, or 0 */
    uint64_t child, child_extent; /* the block that it goes on in */
    bool pending;                 /* the leaf's current record is the next to hand out */
    bool ended;
} floe_walk;

/* A seek in two halves. The first stops short of the leaf, which then has time to reach the cache. */
floe_status floe_walk_begin_seek(floe_walk *w, floe_view key, floe_error *err);
floe_status floe_walk_end_seek(floe_walk *w, floe_view key, floe_error *err);
static inline floe_status floe_walk_seek(floe_walk *w, floe_view key, floe_error *err) {
    FLOE_TRY(floe_walk_begin_seek(w, key, err));
    return floe_walk_end_seek(w, key, err);
}
/* Moves to the first record of the block at `offset`. */
floe_status floe_walk_jump(floe_walk *w, uint64_t offset, floe_error *err);
/* As floe_reftable_iter_locate. */
floe_status floe_walk_locate(floe_walk *w, floe_view key, uint64_t *offset, size_t *length, floe_error *err);
floe_status floe_walk_leave_block(floe_walk *w, floe_error *err);
/* After a failure: nothing that is loaded is trusted again. */
void floe_walk_forget(floe_walk *w);
void floe_walk_release(floe_walk *w);

/* Makes the next record the leaf's current one, or sets `ended`. */
static inline floe_status floe_walk_next(floe_walk *w, floe_error *err) {
    if (w->pending || w->ended) {
        w->pending = false;
        return FLOE_OK;
    }
    return w->leaf->next < w->leaf->end ? floe_block_step(w->leaf, err) : floe_walk_leave_block(w, err);
}

#endif
